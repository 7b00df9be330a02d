"""The rows that pass from the linker to the later stages: one for each track in each frame."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmingle.video.tracking.observations import Records

LOOK = 9  # Numbers of an appearance: the mean colour of the top, the middle and the bottom.


def floats(*names: str) -> list[Any]:
    return [(name, "f8") for name in names]


class Moment(NamedTuple):
    """A frame that was observed."""

    step: int
    """Counts those frames."""
    frame: int
    time: float
    clock: float
    """The time by which motion is judged, and in which every constant here gives its seconds."""
    shift: complex
    """The sum of the steps by which the scene has moved through the middle of the picture."""
    activity: float


MOMENT = np.dtype(list(Moment.__annotations__.items()))

SIGHTING = np.dtype(
    [
        *MOMENT.descr[:5],
        ("track", "i8"),
        ("label", "i8"),  # The provisional identity, or 0 while the target may be a flicker.
        *floats("seen_x", "seen_y", "size", "x", "y", "width", "height", "area"),
        *floats("glide_x", "glide_y"),  # Its step from the last frame, or 0 if that was no glide.
        ("slide", "c16"),  # How far the camera has moved its track. The rest is over the scene.
        *floats("centre_x", "centre_y", "distance", "stir_x", "stir_y"),  # Set by smoothing.
        ("sway", "f4"),  # Above 1 if, over these seconds, it seems to be tied to its place.
        ("look", "f4", LOOK),  # Of the target, over the last seconds.
        ("glimpse", "f4", LOOK),  # Of this frame alone.
        ("glides", "?"),
        ("shared", "?"),  # Its blob holds others too.
        ("unsure", "?"),  # It is shared, or far from its usual area.
        ("at_edge", "?"),  # It touches the frame's border.
        ("satellite", "?"),  # It is next to something much larger.
        ("lit", "?"),  # It has lit up in place. Between its rows it is dark, and not hidden.
        ("stirs", "?"),  # It has shifted since it last stirred.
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
    return np.frombuffer(
        bytearray().join(part.view(np.uint8).data for part in parts), parts[0].dtype
    )
