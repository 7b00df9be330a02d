"""What tracking needs of a frame: its blobs, each as a few dozen coloured cells.

An observation depends on its own frame alone, so segments can be observed in any order.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.media import Image
from unmingle.video.camera.homography import Homography
from unmingle.video.filters import OPPONENT, occupied, regions
from unmingle.video.grid import Mask
from unmingle.video.tracking.objects import Object
from unmingle.video.tracking.outlines import judge_outlines, lattice

Records = NDArray[Any]
"""A structured array. Compiled kernels read the fields of its items as attributes."""
Record = Any

CELLS = 36  # A blob's area is divided into about this many squares, enough to split it among a few.
LEAST_CELL = 2  # Pixels a side.
HUGE = np.float32(1e15)  # Colours are cut off here, so that their squares stay finite.
GREY = np.eye(1, 3)
SIZEABLE = 0.04  # The share of the frame's side from which a blob's size has its outline judged,
LEGIBLE = 150  # and the pixels that it takes to show one.
CEILINGS = frozenset(2**bits - 1 for bits in (1, 8, 10, 12, 14, 16))
CLIPPED = 0.96  # The share of the camera's range from which a pixel is clipped, after coding,
GLARE = 0.6  # and the share of such pixels in a light. A mask takes in some of its halo too.

BLOB = np.dtype(
    [
        *((name, "i4") for name in ("left", "top", "right", "bottom", "area")),
        *((name, "i4") for name in ("side", "start", "stop")),
        ("sharpness", "f4"),  # Near 1 for a plain thing in focus, and 0 for a blur or a small one.
        ("bright", "i4"),  # Whether it is brighter than its surroundings, if it is not small,
        ("glaring", "i2"),  # and whether it is so bright that the camera has clipped it.
        ("lit", "i2"),  # Whether it is light that is added in place, as a firing cell's is.
    ]
)
"""The box around a connected region, of which `right` and `bottom` are outside, and its cells."""
CELL = np.dtype([*((name, "f4") for name in ("x", "y", "area")), ("colour", "f4", 3)])
"""The centroid and the number of a blob's pixels in one square, and the colour there.

That of a lit blob is only the light that it adds.
"""

STILL = np.eye(3)

_HEADER = struct.Struct("<qd??iiii")


class Masked(Protocol):
    """What is read of a `Frame`, besides its `transform` and added light if it has those."""

    @property
    def index(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def cut(self) -> bool: ...
    @property
    def image(self) -> Image: ...
    @property
    def mask(self) -> Mask: ...


@dataclass(frozen=True)
class Observation:
    index: int
    time: float
    cut: bool
    shape: tuple[int, ...]
    """The frame's height and width, or zeros if they are not known."""
    blobs: Records
    cells: Records
    transform: Homography | None = None
    """To the frame before, if the camera has moved."""

    @property
    def activity(self) -> float:
        """The share of the frame that is foreground."""
        return float(self.cells["area"].sum(dtype=float)) / (math.prod(self.shape) or math.nan)

    @property
    def blob_of_cell(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.blobs)), self.blobs["stop"] - self.blobs["start"])

    def write(self, file: BinaryIO) -> None:
        counts = *self.shape, len(self.blobs), len(self.cells)
        moved = b"" if self.transform is None else self.transform.tobytes()
        file.write(_HEADER.pack(self.index, self.time, self.cut, bool(moved), *counts) + moved)
        file.write(self.blobs.data)
        file.write(self.cells.data)


def read_observations(file: BinaryIO) -> Iterator[Observation]:
    while header := file.read(_HEADER.size):
        index, time, cut, moved, height, width, *counts = _HEADER.unpack(header)
        transform = np.frombuffer(file.read(STILL.nbytes)).reshape(3, 3).copy() if moved else None
        blobs, cells = (
            np.frombuffer(bytearray(file.read(count * dtype.itemsize)), dtype)
            for count, dtype in zip(counts, (BLOB, CELL), strict=True)
        )
        yield Observation(index, time, cut, (height, width), blobs, cells, transform)


def observe(frame: Masked) -> Observation:
    image, mask = np.atleast_3d(frame.image), frame.mask
    blobs, cells = np.zeros(0, BLOB), np.zeros(0, CELL)
    if part := occupied(mask):
        count, labels = regions(packed := mask[part])
        blobs = np.zeros(count - 1, BLOB)
        _outline(labels, blobs)
        cells = np.empty(np.count_nonzero(packed), CELL)
        cells = cells[: _divide(labels, part[0], part[1].start, blobs, cells)].copy()
        y, x = (cells["y"] + 0.5).astype(int), (cells["x"] + 0.5).astype(int)
        cells["colour"] = _colours(image[y, x])
        if (added := getattr(frame, "_added_light", None)) is not None:
            blobs["lit"] = np.add.reduceat(added[y, x], blobs["start"]) > 0
            lit = np.repeat(blobs["lit"] > 0, blobs["stop"] - blobs["start"])
            cells["colour"][lit] = _colours(added[y, x, None][lit])
        if (large := blobs["area"] >= max(SIZEABLE**2 * mask.size, LEGIBLE)).any():
            blobs[large] = _judged(blobs[large], image, mask)
    transform = np.ascontiguousarray(getattr(frame, "transform", STILL), np.float64)
    moved = None if np.array_equal(transform, STILL) else transform
    return Observation(frame.index, frame.time, frame.cut, mask.shape, blobs, cells, moved)


def observe_objects(index: int, time: float, objects: Sequence[Object]) -> Observation:
    """Each object is taken for a grey ellipse in its box."""
    spots = np.mgrid[-5:6:2, -5:6:2].reshape(2, -1) / 12
    across, down = spots[:, np.hypot(*spots) < 0.5]
    blobs, cells = np.zeros(len(objects), BLOB), np.zeros((len(objects), len(across)), CELL)
    for n, (one, own) in enumerate(zip(objects, cells, strict=True)):
        corners = one.x, one.y, one.x + one.width, one.y + one.height
        side, start = max(one.width, one.height), n * len(own)
        blobs[n] = *corners, one.area, side, start, start + len(own), 0, False, False, False
        own["x"], own["y"] = one.centre_x + one.width * across, one.centre_y + one.height * down
        own["area"] = one.area / len(own)
    return Observation(index, time, False, (0, 0), blobs, cells.ravel())


def _judged(blobs: Records, image: Image, mask: Mask) -> Records:
    y = lattice(blobs["top"], blobs["bottom"], mask.shape[0])[:, :, None]
    x = lattice(blobs["left"], blobs["right"], mask.shape[1])[:, None, :]
    pixels, inside = image[y, x], mask[y, x]
    judge_outlines(_colours(pixels), inside, blobs)
    if top := _ceiling(pixels):
        clipped = np.any(pixels >= CLIPPED * top, axis=-1) & inside
        blobs["glaring"] = clipped.sum((1, 2)) > GLARE * inside.sum((1, 2))
    return blobs


def _ceiling(pixels: Image) -> float | None:
    """The value at which the camera clips. It may have fewer bits than their type."""
    if (highest := float(pixels.max())) in CEILINGS and (highest > 1 or pixels.dtype.kind == "f"):
        return highest
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else None


def _colours(pixels: Image) -> NDArray[np.float32]:
    """Brightness and two opponent colours."""
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels.clip(-HUGE, HUGE))
    return np.asarray(pixels @ (OPPONENT.T if pixels.shape[-1] == 3 else GREY), np.float32)


@compiled
def _outline(labels: NDArray[Any], blobs: Records) -> None:
    """Set each blob's box and area. They start as zeros."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                blob = blobs[labels[y, x] - 1]
                if not blob.area:
                    blob.left, blob.top = x, y
                blob.left, blob.right = min(blob.left, x), max(blob.right, x + 1)
                blob.bottom, blob.area = y + 1, blob.area + 1


@compiled
def _divide(
    labels: NDArray[Any], lines: NDArray[np.intp], left: int, blobs: Records, cells: Records
) -> int:
    """Fill in the cells, and return their number. `labels` has those `lines`, from `left` on."""
    used = 0
    for n in range(len(blobs)):
        blob = blobs[n]
        side = max(round(math.sqrt(blob.area / CELLS)), LEAST_CELL)
        down = lines[blob.top] - blob.top
        blob.side, blob.start = side, used
        for upper in range(blob.top, blob.bottom, side):
            for first in range(blob.left, blob.right, side):
                area = xs = ys = 0
                for y in range(upper, min(upper + side, blob.bottom)):
                    for x in range(first, min(first + side, blob.right)):
                        if labels[y, x] == n + 1:
                            area, xs, ys = area + 1, xs + x, ys + y
                if area:
                    cell, used = cells[used], used + 1
                    cell.area, cell.x, cell.y = area, left + xs / area, down + ys / area
        blob.left, blob.right, blob.stop = blob.left + left, blob.right + left, used
        blob.top, blob.bottom = blob.top + down, blob.bottom + down
    return used
