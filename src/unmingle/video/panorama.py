"""The panorama that a moving camera's recording opens with, stitched from its first canvases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from unmingle.media import Image
from unmingle.video.camera.canvas import bounds, out_of
from unmingle.video.camera.homography import Homography, footprint, translation, warp
from unmingle.video.filters import erode
from unmingle.video.grid import Grid, Mask
from unmingle.video.shots import Shot

CANVASES = 4  # The most that are stitched, since each has to be fitted before the first frame.
LARGEST = 2.0  # Times their pixels that it may have. Beyond that, the view has turned too far.


@dataclass(frozen=True)
class _Piece:
    plate: Image
    known: Mask
    placement: Homography
    """From the first frame's pixels to the plate's."""


def stitch(shots: Iterable[Shot]) -> tuple[Image, Homography]:
    """The panorama of consecutive canvases, and the transform to it from their first frame."""
    pieces = list(islice(_pieces(shots), CANVASES))
    while len(pieces) > 1:
        plane = pieces[len(pieces) // 2].placement
        moves = [piece.placement @ np.linalg.inv(plane) for piece in pieces]
        grids = [Grid(*piece.known.shape) for piece in pieces]
        low, high = zip(*map(bounds, moves, grids), strict=True)
        origin = np.floor(np.min(low, axis=0))
        sides = np.ceil(np.max(high, axis=0)) - origin + 1
        if sides.prod() <= LARGEST * sum(grid.pixels for grid in grids):
            onto, offset = Grid(*sides[::-1].astype(int).tolist()), translation(*origin)
            return _painted(pieces, [x @ offset for x in moves], onto), translation(
                *-origin
            ) @ plane
        pieces.pop()
    return pieces[0].plate, pieces[0].placement


def _pieces(shots: Iterable[Shot]) -> Iterator[_Piece]:
    pose = None  # From the recording's first frame to the picture of the canvas's first.
    for shot in shots:
        canvas, grids, panorama = shot.canvas, shot.scene.grids, shot.scene.panorama
        assert canvas
        assert panorama
        pose = np.linalg.inv(out_of(canvas.picture)) if pose is None else pose
        placement = np.linalg.inv(grids.enlarge(canvas.transform(shot.frames.start))) @ pose
        yield _Piece(shot.scene.plate, grids.plate.resample_mask(panorama.known), placement)
        if shot.frames.stop not in canvas.frames:  # The path ends here.
            return
        pose = grids.enlarge(canvas.transform(shot.frames.stop)) @ placement


def _painted(pieces: list[_Piece], transforms: list[Homography], onto: Grid) -> Image:
    """The earliest is on top."""
    first = pieces[0].plate
    picture = np.zeros((onto.height, onto.width, *first.shape[2:]), first.dtype)
    for piece, transform in zip(pieces[::-1], transforms[::-1], strict=True):
        plate = Grid(*piece.known.shape)
        shown = footprint(transform, plate, onto, erode(piece.known, 5))
        moved = warp(plate.resample(piece.plate), transform, onto, back=True)
        picture[shown] = moved.reshape(picture.shape)[shown]
    return picture
