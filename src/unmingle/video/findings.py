"""Reasons to doubt a result. Stages return them as data, and only the public interface warns."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unmingle.errors import UnmingleWarning
from unmingle.video.grid import Mask

FLOODED = 0.75  # Share of a frame above which its mask is more likely a failure than an object.


@dataclass(frozen=True)
class Finding:
    kind: Literal["camera moves", "other view", "flooded"]
    message: str

    def warn(self) -> None:
        warnings.warn(self.message, UnmingleWarning, stacklevel=3)


def is_flooded(mask: Mask) -> bool:
    return bool(np.count_nonzero(mask) > FLOODED * mask.size)


def flooding(name: str, flooded: int, count: int) -> Finding | None:
    """What to say, if anything, when `flooded` of `count` masks are over `FLOODED`."""
    if flooded <= count / 10:
        return None
    return Finding(
        "flooded",
        f"{name}: most of the picture is foreground in {flooded} of {count} frames;"
        " something may be in front of the lens, or the camera may be moving",
    )
