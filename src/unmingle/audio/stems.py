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
    """The singing or speaking voice."""
    music: Samples = field(repr=False)
    """Everything else."""
    rate: float
    """The sampling rate, in Hz."""

    @property
    def voice_found(self) -> bool:
        """Whether anyone sings or speaks. If not, `voice` is silent and `music` is the mix."""
        return bool(self.voice.any())
