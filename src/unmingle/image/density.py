"""The density of impulses, from counts of isolated samples."""

from scipy.special import pdtr

OPEN_SIDE = 9  # Pixels across an open area. The dot of an i is nearer than this to other ink.
OPEN_SPREAD = 48  # Its range in levels: less than ink on paper, more than JPEG's ringing.
MAX_DOTS = 0.005  # Not even small print has a larger share of isolated samples.
SPARSE = 0.02  # A density below which impulses stand alone, as a sensor's defects do.
ALIKE = 4  # The greatest ratio of bright to dark impulses, or the reverse, in two-sided noise.
MIN_IN_OPEN = 4  # Impulses. Fewer in the open may be stray dots, if a page has many others.
SIGNIFICANCE = 0.01  # The level of the Poisson test.


def estimate_density(
    seen: float, chances: float, seen_in_open: float, chances_in_open: float, *, is_page: bool
) -> float:
    """The share of samples that are impulses, from the number seen and the chances to see one.

    Noise is as frequent in open (featureless) areas as elsewhere. If a Poisson test finds too few
    impulses there, the others are real dots and glints, and only the open areas are counted. A page
    is expected to have dots, so there noise has to show in the open.
    """
    if not seen:
        return 0
    density = seen / chances
    if density >= MAX_DOTS:
        return density
    if is_page and seen_in_open < min(MIN_IN_OPEN, seen / 2):
        return 0
    too_few = pdtr(seen_in_open, density * chances_in_open) < SIGNIFICANCE
    return seen_in_open / chances_in_open if too_few else density


def are_alike(darker: float, brighter: float) -> bool:
    return max(darker, brighter) < ALIKE * min(darker, brighter)
