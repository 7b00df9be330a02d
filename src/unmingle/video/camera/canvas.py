"""The canvas of a moving camera: a picture, larger than a frame, in which the scene is still."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.homography import (
    Homography,
    Points,
    adjugate,
    displacement,
    footprint,
    outline,
    project,
    scaling,
    translation,
    warp,
    zoom,
)
from unmingle.video.camera.path import Path
from unmingle.video.grid import Box, Grid, Mask

# A canvas may have this many pixels, which bounds a fit's memory; but between so many frames.
PIXELS, FEWEST_FRAMES, MOST_FRAMES = 1_000_000, 2.5, 4
ZOOM = 2.0  # Times by which its frames may differ in scale. Beyond that, they differ in sharpness.
SHORTEST = 4  # Frames. A faster move is not divided further, and overflows its canvas.
# Its samples have this share of the pixels of its frames, so that a fit's time follows their
# number; but at least so many pixels, which take a second, and so many samples.
SAMPLED, CHEAP, FEWEST_SAMPLES = 0.6, 10_000_000, 24
AROUND = 0.5  # Share of its own frames, before and after them, that may show it too.


@dataclass(frozen=True)
class Grids:
    """The sizes of a shot's pictures."""

    full: Grid
    frame: Grid
    """The working grid."""
    canvas: Grid | None = None
    """That of the model, if the camera moves."""

    @property
    def model(self) -> Grid:
        return self.canvas or self.frame

    @property
    def factor(self) -> int:
        return round(math.sqrt(self.full.pixels / self.frame.pixels))

    @property
    def plate(self) -> Grid:
        """The model's grid at the full size."""
        if self.canvas is None:
            return self.full
        return Grid(self.factor * self.canvas.height, self.factor * self.canvas.width)

    def enlarge(self, transform: Homography) -> Homography:
        """A transform from the model to a frame, for both at the full size."""
        return scaling(self.frame, self.full) @ transform @ scaling(self.plate, self.model)

    def at_full_size(self, transform: Homography | None) -> Homography | None:
        return None if transform is None else self.enlarge(transform)


@dataclass(frozen=True, eq=False)
class Canvas:
    grid: Grid
    frame: Grid
    """The working grid of its frames."""
    frames: range
    """Its own, and those around them that show some of it."""
    transforms: Homography
    """(T, 3, 3): from it to each of these, on the working grid."""
    picture: Box | None = None
    """The part of a full-size frame that the working grid covers, if there are bars around it."""
    captions: Mask | None = None
    """Where text or a logo is burnt into that part, on a coarse grid."""

    def transform(self, index: int) -> Homography:
        """To a frame, or to the nearest that it has."""
        place = min(max(index - self.frames.start, 0), len(self.frames) - 1)
        return np.asarray(self.transforms[place])

    def choose(self, most: int) -> list[int]:
        """Frames to fit it to, spread over time and travel, with those that reach furthest."""
        back, frame = np.linalg.inv(self.transforms), self.frame
        affordable = max(SAMPLED * len(back) * frame.pixels, CHEAP) / self.grid.pixels
        count = int(np.clip(affordable, FEWEST_SAMPLES, most))
        travel = np.append(0, displacement(self.transforms[1:] @ back[:-1], frame))
        progress = np.cumsum(travel + travel.mean() + 1e-9)
        even = np.searchsorted(progress, np.linspace(progress[0], progress[-1], count)[:-1])
        corners = project(back, outline(frame)).clip(0, outline(self.grid)[2])
        reach = corners @ np.array([[1, 1, 1, 0], [1, -1, 0, 1]])
        furthest = *reach.max(axis=1).argmax(axis=0), *reach.min(axis=1).argmin(axis=0)
        return [self.frames[place] for place in sorted({*even, *furthest, len(back) - 1})]


def divide(path: Path, frame: Grid, frames: range | None = None) -> dict[range, Canvas]:
    """Canvases for a path, and the frames of each: one, or else those of its two halves."""
    frames = frames or path.frames
    middle, margin = len(frames) // 2, math.ceil(AROUND * len(frames))
    start, stop = max(frames.start - margin, path.frames.start), frames.stop + margin
    around = range(start, min(stop, path.frames.stop))
    own = slice(frames.start - start, frames.stop - start)
    with np.errstate(all="ignore"):  # A long path overflows, and is then divided.
        transforms = path.part(around).from_frame(frames[middle])
        zooms = zoom(transforms, frame)
        usual = float(np.median(zooms[own]))
        transforms, zooms = transforms @ np.diag([1 / usual, 1 / usual, 1]), zooms / usual
        low, high = bounds(transforms, frame)
        sides = high[own].max(axis=0) - low[own].min(axis=0)
        most = np.clip(PIXELS / frame.pixels, FEWEST_FRAMES, MOST_FRAMES) * frame.pixels
        fits, is_even = sides.prod() <= most, zooms[own].max() <= ZOOM * zooms[own].min()
    if not (fits and is_even) and len(frames) >= 2 * SHORTEST:
        return divide(path, frame, frames[:middle]) | divide(path, frame, frames[middle:])
    extent = own if fits else np.s_[own.start + middle, None]
    origin, end = np.floor(low[extent].min(axis=0)), np.ceil(high[extent].max(axis=0))
    shows = ((low < end) & (high > origin)).all(axis=1) & (np.abs(np.log(zooms)) < np.log(ZOOM))
    shows[max(own.start - 1, 0) : own.stop + 1] = True  # They link it to its neighbours.
    first = own.start - int(np.argmin([*shows[: own.start][::-1], False]))
    last = own.stop + int(np.argmin([*shows[own.stop :], False]))
    width, height = (end - origin + 1).astype(int).tolist()
    transforms = transforms[first:last] @ translation(*origin)
    return {frames: Canvas(Grid(height, width), frame, around[first:last], transforms)}


def box_seen(transforms: Sequence[Homography], frame: Grid, canvas: Grid, step: int = 1) -> Box:
    """The part of a canvas that these frames see, in whole steps, and never empty."""
    low, high = bounds(np.array(transforms), frame)
    last = outline(canvas)[2]
    starts = low.min(axis=0).clip(0, np.maximum(last - step, 0)) // step * step
    stops = np.minimum((high.max(axis=0).clip(starts, last) // step + 1) * step, last + 1)
    columns, rows = (slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))
    return rows, columns


def out_of(box: Box | None) -> Homography:
    """The transform from a box to the picture around it."""
    return translation(box[1].start, box[0].start) if box else np.eye(3)


@dataclass(frozen=True)
class Patch:
    """A frame in its place on a canvas."""

    box: Box
    image: NDArray[Any]
    seen: Mask

    @classmethod
    def of(
        cls, image: NDArray[Any], transform: Homography, canvas: Grid, interpolation: int
    ) -> "Patch":
        frame = Grid(*image.shape[:2])
        box = box_seen([transform], frame, canvas)
        grid, offset = Grid.of(box), out_of(box)
        moved = warp(image, transform @ offset, grid, back=True, interpolation=interpolation)
        return cls(box, moved, footprint(transform @ offset, frame, grid))

    def paint(self, picture: NDArray[Any]) -> NDArray[Any]:
        cv2.copyTo(self.image, self.seen.view(np.uint8), picture[self.box])
        return picture


def bounds(transforms: Homography, frame: Grid) -> tuple[Points, Points]:
    """The least and the greatest x and y that each takes into a frame. Infinite at a horizon."""
    back = adjugate(transforms)
    depths = back[..., 2, :] @ np.insert(outline(frame), 2, 1, axis=1).T
    corners, ahead = project(back, outline(frame)), (depths > 0).all(axis=-1, keepdims=True)
    low, high = corners.min(axis=-2), corners.max(axis=-2)
    return np.where(ahead, low, -np.inf), np.where(ahead, high, np.inf)
