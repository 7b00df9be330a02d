"""The rows that pass from the linker to the later stages: one for each track in each frame."""

import numpy as np
from numpy.typing import NDArray

from unmingle.video.tracking.observations import Records

LOOK = 9  # Numbers of an appearance: the mean colour of the top, the middle and the bottom.

MOMENT = np.dtype(
    [("step", "i8"), ("frame", "i8"), ("time", "f8"), ("clock", "f8"), ("activity", "f8")]
)
"""A frame that was observed. `step` counts those, and `clock` is the time that motion goes by."""

SIGHTING = np.dtype(
    [
        *((name, "i8") for name in ("track", "step", "frame", "partner")),
        *((name, "f8") for name in ("time", "clock", "centre_x", "centre_y", "distance")),
        *((name, "f4") for name in ("seen_x", "seen_y", "size", "x", "y", "width", "height")),
        *((name, "f4") for name in ("area", "stir_x", "stir_y")),
        ("look", "f4", LOOK),
        ("stirs", "?"),
    ],
    align=True,
)


def by_track(rows: Records) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each track starts and stops in rows that are ordered by track."""
    edges = np.flatnonzero(np.diff(rows["track"], prepend=-1, append=-1))
    return edges[:-1], edges[1:]


def in_order(rows: Records, first: str = "track", then: str = "step") -> Records:
    return rows.take(np.lexsort((rows[then], rows[first])))


def joined(parts: list[Records]) -> Records:
    """As `np.concatenate`, which would compare the dtypes and copy field by field."""
    return np.frombuffer(bytearray().join(part.data for part in parts), parts[0].dtype)
