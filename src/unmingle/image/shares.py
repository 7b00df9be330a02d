"""The share of impulses, from counts of samples that stand alone."""

from scipy.special import pdtr

OPEN_SIDE = 9  # Pixels across an open area. The dot of an i is nearer than this to other ink.
OPEN_SPREAD = 48  # Levels within which it lies: less than ink and paper, more than JPEG's ripples.
MOST_DOTS = 0.005  # Share of samples. Not even small print has more that stand alone.
DOUBTFUL = 0.01  # How rarely chance alone may leave the open areas so empty.


def share_of(seen: float, chances: float, seen_in_open: float, chances_in_open: float) -> float:
    """Noise falls in open areas as often as anywhere. What avoids them is dots and glints."""
    if not seen:
        return 0
    share = seen / chances
    if share < MOST_DOTS and pdtr(seen_in_open, share * chances_in_open) < DOUBTFUL:
        return seen_in_open / chances_in_open
    return share
