"""What a separation returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Stems:
    """The two parts of a song. ``voice + music`` is the mix, and each has its shape and units."""

    voice: Samples = field(repr=False)
    """The singing voice."""
    music: Samples = field(repr=False)
    """Everything else."""
    rate: float
    """The sampling rate, in Hz."""
