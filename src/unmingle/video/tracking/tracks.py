"""Tracks as users see them: a position in each frame, and a summary of each track."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmingle.video.regions import Regions


class Position(NamedTuple):
    """Where one track is in one frame, in pixels from the frame's top left pixel.

    Attributes
    ----------
    track : int
        The identity, counted from 1.
    frame : int
        The frame's number in the source.
    time : float
        The frame's time in seconds.
    centre_x, centre_y : float
        The smoothed centroid.
    x, y, width, height : int
        The bounding box.
    area : int
        The number of pixels. It is 0 where the object is hidden, and its place interpolated.
    distance : float
        The length of the track's path so far, over the scene if the camera moves.
    region : str
        The names of the regions that hold the centre, with ";" between them.
    """

    track: int
    frame: int
    time: float
    centre_x: float
    centre_y: float
    x: int
    y: int
    width: int
    height: int
    area: int
    distance: float
    region: str


Positions = NDArray[np.void]
"""A structured array with the fields of `Position`."""


def as_positions(rows: NDArray[Any], regions: Regions) -> Positions:
    """From a structured array that has all the fields but `region`."""
    names = regions.label(rows["centre_x"], rows["centre_y"])
    kinds = Position.__annotations__ | {"region": names.dtype}
    positions = np.empty(len(rows), list(kinds.items()))
    for name in kinds:
        values = names if name == "region" else rows[name]
        positions[name] = values.round() if kinds[name] is int else values
    return positions


def each_position(positions: Positions) -> Iterator[Position]:
    for start in range(0, len(positions), 1000):
        yield from map(Position._make, positions[start : start + 1000].tolist())


@dataclass(frozen=True)
class Stay:
    """A track's time in one region.

    Attributes
    ----------
    seconds : float
        The time inside.
    entries : int
        How often it came in. To begin inside counts as one entry.
    """

    seconds: float = 0.0
    entries: int = 0

    def __add__(self, other: "Stay") -> "Stay":
        return Stay(self.seconds + other.seconds, self.entries + other.entries)


@dataclass(frozen=True)
class Track:
    """One individual's whole path.

    Attributes
    ----------
    track : int
        The identity, counted from 1.
    first_frame, last_frame : int
        Where it was first and last seen.
    start, end : float
        The times of those frames, in seconds.
    distance : float
        The length of its path over the scene, in pixels.
    regions : dict
        A `Stay` for the name of each region that it entered.
    """

    track: int
    first_frame: int
    last_frame: int
    start: float
    end: float
    distance: float
    regions: Mapping[str, Stay] = field(default_factory=dict)

    @property
    def duration(self) -> float:
        """Seconds from its first frame to its last."""
        return self.end - self.start

    @property
    def speed(self) -> float:
        """The mean, in pixels a second."""
        return self.distance / self.duration if self.duration else 0.0
