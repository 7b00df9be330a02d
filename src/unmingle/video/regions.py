"""Parts of the picture: where to look, what to ignore, and the names of places."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.video.grid import Mask

SEPARATOR = ";"  # Between the names of regions that overlap.

Pixels = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Circle:
    """A round region, such as an arena or a well.

    Parameters
    ----------
    x, y, radius : float
        The centre and the radius, in pixels from the frame's top left pixel.
    """

    x: float
    y: float
    radius: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x + self.y) and 0 < self.radius < math.inf):
            raise InputError(f"{self} must have a finite centre and a radius above 0")

    def __str__(self) -> str:
        return f"the circle {self.x:g},{self.y:g},{self.radius:g}"

    def contains(self, x: Pixels, y: Pixels) -> Mask:
        return np.asarray(np.square(x - self.x) <= self.radius**2 - np.square(y - self.y))


@dataclass(frozen=True)
class Rectangle:
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"the box {self.x},{self.y},{self.width},{self.height}"

    def contains(self, x: Pixels, y: Pixels) -> Mask:
        across = (self.x <= x) & (x < self.x + self.width)
        return np.asarray(across & ((self.y <= y) & (y < self.y + self.height)))


@dataclass(frozen=True, eq=False)
class Polygon:
    corners: NDArray[np.float64]

    def __str__(self) -> str:
        return "the polygon " + ",".join(f"{number:g}" for number in self.corners.flat)

    def contains(self, x: Pixels, y: Pixels) -> Mask:
        """By the even-odd rule. As in a box, the right and lower edges are outside."""
        inside = np.zeros(np.broadcast_shapes(x.shape, y.shape), bool)
        for (x0, y0), (x1, y1) in zip(self.corners, np.roll(self.corners, 1, 0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


@dataclass(frozen=True, eq=False)
class Bitmap:
    pixels: Mask
    file: str | None = None

    def __str__(self) -> str:
        return "the mask" if self.file is None else f"the white part of {self.file}"

    def contains(self, x: Pixels, y: Pixels) -> Mask:
        height, width = self.pixels.shape
        return np.asarray(self.pixels[y.clip(0, height - 1), x.clip(0, width - 1)])


Shape = Circle | Rectangle | Polygon | Bitmap
Region = Shape | NDArray[Any] | Sequence[Any]
"""A mask, a box (x, y, width, height), a polygon's corners, a `Circle`, or a list of these."""
NamedRegion = Region | Mapping[str, Region]


@dataclass(frozen=True)
class Regions:
    """Where to look. With no shapes, that is everywhere."""

    shapes: Mapping[str, Sequence[Shape]] = field(default_factory=dict)
    """By their names. Those without one are under the empty name."""

    def __post_init__(self) -> None:
        for name in self.shapes:
            if not isinstance(name, str) or SEPARATOR in name or not name.isprintable():
                raise InputError(
                    f"a region's name must be printable text without {SEPARATOR!r}, not {name!r}"
                )

    @classmethod
    def of(cls, region: "NamedRegion | Regions | None") -> "Regions":
        if isinstance(region, Regions):
            return region
        named = region if isinstance(region, Mapping) else {"": region}
        shapes = {name: found for name, each in named.items() if (found := _shapes(each))}
        if empty := [name for name in named if name and name not in shapes]:
            raise InputError(f"the region {empty[0]!r} is empty")
        return cls(shapes)

    @property
    def names(self) -> list[str]:
        return [name for name in self.shapes if name]

    def contain(self, x: NDArray[Any], y: NDArray[Any]) -> Mask:
        """(names, points): whether each named region holds the pixel of each point."""
        columns, rows = np.rint(x).astype(int), np.rint(y).astype(int)
        inside = [_union(self.shapes[name], columns, rows) for name in self.names]
        return np.array(inside, bool).reshape(len(inside), len(x))

    def watch(self, x: NDArray[Any], y: NDArray[Any], frame: tuple[int, ...]) -> Mask:
        """Whether each point is looked at, in a frame of this shape. Zeros stand for any shape."""
        columns, rows = np.rint(x).astype(int), np.rint(y).astype(int)
        inside = Rectangle(0, 0, frame[1], frame[0]).contains(columns, rows) | (not frame[0])
        shapes = [shape for shapes in self.shapes.values() for shape in shapes]
        return inside & _union(shapes, columns, rows) if shapes else inside

    def label(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.str_]:
        """For each point, the names of the regions that hold it."""
        if not self.names or not len(x):
            return np.full(len(x), "")
        kinds, which = np.unique(self.contain(x, y), axis=1, return_inverse=True)
        labels = [SEPARATOR.join(compress(self.names, kind)) for kind in kinds.T]
        return np.array(labels)[which.ravel()]

    def masks(self, shape: tuple[int, ...]) -> dict[str, Mask]:
        """The pixels of each region in a frame of this shape."""
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        return {name: _union(shapes, columns, rows) for name, shapes in self.shapes.items()}


def pixels_to_ignore(
    source: str, frame: tuple[int, ...], ignore: Region | None, regions: Regions
) -> Mask | None:
    """What is ignored or outside all regions, in a frame of the shape `frame`."""
    ignored = _draw(source, frame, _shapes(ignore, frame[:2]), may_be_blank=True)
    watched = _draw(source, frame, [x for shapes in regions.shapes.values() for x in shapes])
    if watched is None:
        return ignored
    return ~watched if ignored is None else ignored | ~watched


def _draw(
    source: str, frame: tuple[int, ...], shapes: Sequence[Shape], may_be_blank: bool = False
) -> Mask | None:
    height, width = frame[:2]
    rows, columns = np.ogrid[:height, :width]
    union = np.zeros((height, width), bool)
    for shape in shapes:
        if isinstance(shape, Bitmap) and (found := shape.pixels.shape) != (height, width):
            raise InputError(
                f"{shape.file}: is {found[1]} × {found[0]} pixels,"
                f" but the frames of {source} are {width} × {height}"
                if shape.file
                else f"{source}: a region needs a mask of shape {(height, width)}, not {found}"
            )
        pixels = shape.contains(columns, rows)
        if not (pixels.any() or (may_be_blank and isinstance(shape, Bitmap))):
            raise InputError(f"{source}: {shape} covers nothing of a {width} × {height} frame")
        union |= pixels
    return union if shapes else None


def _union(shapes: Iterable[Shape], x: Pixels, y: Pixels) -> Mask:
    return np.asarray(np.logical_or.reduce([shape.contains(x, y) for shape in shapes]))


def _shapes(region: Region | None, frame: tuple[int, ...] | None = None) -> list[Shape]:
    if region is None or isinstance(region, Shape):
        return [] if region is None else [region]
    try:
        array = np.atleast_1d(region)
    except ValueError:  # Its parts differ in length.
        array = np.empty(1, object)
    if array.ndim == 3 and array.shape[1:] == (1, 2):  # OpenCV's form of a contour.
        array = array[:, 0]
    kind, last = array.dtype.kind, array.shape[-1]
    if not len(array):
        return []
    if isinstance(region, Sequence | np.ndarray) and (kind == "O" or array.ndim == 3):
        return [shape for part in region for shape in _shapes(part, frame)]
    if kind in "biuf" and array.ndim == 2 and (kind == "b" or last > 4 or array.shape == frame):
        return [Bitmap(array.astype(bool))]
    if kind in "iu" and array.ndim <= 2 and last == 4:
        return [Rectangle(*box) for box in array.reshape(-1, 4).tolist()]
    if kind in "iuf" and array.ndim == last == 2 and len(array) > 2 and np.isfinite(array).all():
        return [Polygon(array.astype(float))]
    raise InputError(
        "a region must be a mask, whole-number boxes of four numbers (x, y, width, height),"
        f" polygons of three or more points (x, y), or a Circle, not of shape {array.shape}"
    )
