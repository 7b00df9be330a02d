"""What a separation returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Stems:
    """``voice + music`` is the mix. Each has its shape and its units."""

    voice: Samples = field(repr=False)
    music: Samples = field(repr=False)
    rate: float
    """Samples a second."""
