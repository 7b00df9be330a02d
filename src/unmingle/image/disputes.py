"""A second opinion on salt and pepper that passed for the edge of a white or black area."""

import numpy as np
from scipy.special import stdtr

from unmingle.image.filters import correlate
from unmingle.image.samples import TOP, Floats, Mask
from unmingle.image.smooth import SURFACE
from unmingle.image.strays import Strays
from unmingle.image.survey import Observed
from unmingle.image.verdict import TAILS, Belief, Prediction, judge

DISPUTED = 16  # Levels off the surface through its neighbours, from which a sample is questioned.


def offsets(observed: Observed, belief: Belief) -> Floats:
    """How far each disputed sample is from the surface, and zero for all others."""
    offset = np.abs(correlate(belief.estimate, SURFACE) - observed.levels)
    return np.where((observed.suspicion > 0) & (offset > DISPUTED), offset, 0)


def overruled(observed: Observed, disputed: Mask, prediction: Prediction) -> Mask:
    """Where noise is likelier to have made the extreme than the picture is to reach that far."""
    without = judge(observed.losing(disputed), prediction, Strays())
    distance = np.abs(without.estimate.clip(0, TOP) - observed.levels)
    reached: Floats = stdtr(TAILS, -distance / np.sqrt(without.risk.clip(1)))
    return disputed & (reached < observed.suspicion)
