"""How well masks agree with labelled ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError

BACKGROUND, FOREGROUND, UNSCORED = 0, 1, 2
"""The labels of a true mask."""


@dataclass(frozen=True)
class Score:
    """Pixel counts. Add the scores of frames to get a clip's, as changedetection.net does.

    A ratio of nothing to nothing is 1: an empty mask raises no false alarm, and an empty scene
    holds nothing to miss. So F is 1 only without errors, and 0 with errors but no hits.

    Attributes
    ----------
    hits, false_alarms, misses : int
        The true positives, the false positives and the false negatives.
    """

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.hits + other.hits,
            self.false_alarms + other.false_alarms,
            self.misses + other.misses,
        )

    @property
    def precision(self) -> float:
        """The share of the flagged pixels that are foreground."""
        return _share(self.hits, self.false_alarms)

    @property
    def recall(self) -> float:
        """The share of the foreground pixels that are flagged."""
        return _share(self.hits, self.misses)

    @property
    def f_measure(self) -> float:
        """The harmonic mean of precision and recall."""
        return _share(2 * self.hits, self.false_alarms + self.misses)


def score_masks(masks: NDArray[Any], truth: NDArray[Any]) -> Score:
    """Compare one mask, or a stack of them, with labels of the same shape, and return a `Score`.

    Whatever is not zero in `masks` counts as flagged. `truth` holds this module's `BACKGROUND` (0),
    `FOREGROUND` (1) and `UNSCORED` (2). Unscored pixels are left out.
    """
    if masks.shape != truth.shape:
        raise InputError(f"the masks have shape {masks.shape}, but the truth has {truth.shape}")
    flagged, foreground = masks.astype(bool, copy=False), truth == FOREGROUND
    hits = int(np.count_nonzero(flagged & foreground))
    return Score(
        hits=hits,
        false_alarms=int(np.count_nonzero(flagged & (truth == BACKGROUND))),
        misses=int(np.count_nonzero(foreground)) - hits,
    )


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if wrong else 1.0
