"""The density of impulses, from counts of isolated samples."""

from scipy.special import pdtr

OPEN_SIDE = 9  # Pixels across an open area. The dot of an i is nearer than this to other ink.
OPEN_SPREAD = 48  # Its range in levels: less than ink on paper, more than JPEG's ringing.
MAX_DOTS = 0.005  # Not even small print has a larger share of isolated samples.
SIGNIFICANCE = 0.01  # The level of the Poisson test.


def estimate_density(
    seen: float, chances: float, seen_in_open: float, chances_in_open: float
) -> float:
    """The share of samples that are impulses, from the number seen and the chances to see one.

    Noise is as frequent in open (featureless) areas as elsewhere. If a Poisson test finds too few
    impulses there, the others are real dots and glints, and only the open areas are counted.
    """
    if not seen:
        return 0
    density = seen / chances
    if density < MAX_DOTS and pdtr(seen_in_open, density * chances_in_open) < SIGNIFICANCE:
        return seen_in_open / chances_in_open
    return density
