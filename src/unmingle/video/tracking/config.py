"""What the user says about tracks and events."""

import math
from dataclasses import dataclass
from numbers import Integral

from unmingle.errors import InputError


@dataclass(frozen=True)
class TrackingConfig:
    """The options of `unmingle.track`, which describes them."""

    count: int | None = None
    min_event: float = 0.0
    event_padding: float = 0.0
    event_gap: float = 1.0

    def __post_init__(self) -> None:
        if self.count is not None and not (isinstance(self.count, Integral) and self.count > 0):
            raise InputError(f"count must be a whole number above 0, not {self.count!r}")
        for name in ("min_event", "event_padding", "event_gap"):
            if not 0 <= (seconds := getattr(self, name)) < math.inf:
                raise InputError(f"{name} must be 0 or more seconds, not {seconds}")
