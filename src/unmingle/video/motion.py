"""How the camera has moved between two pictures, from corners that are followed across."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Floats, Grid, blur, brightness
from unmingle.video.kernels import Bytes

PIXELS = 320 * 240  # Corners are followed on a grid of at most this many.
CORNERS = 96
PATCH = 21  # Side of the patch that is followed around each, and over which light is evened out.
AGREEMENT = 2.0  # Pixels within which a corner must be where the camera's motion puts it,
AGREEING, FEWEST = 0.25, 8  # and the share and number of the corners that must be there.
# Share of the picture that they must be spread over: a moving object has corners that agree too.
SPREAD = 0.2

Affine = NDArray[np.float64]
"""(2, 3): takes a point (x, y, 1) of one picture to its place in another."""


@dataclass(frozen=True)
class Landmarks:
    """The corners of a picture."""

    relief: Bytes
    corners: Floats
    """(N, 2), on the grid of `relief`."""

    @classmethod
    def of(cls, image: NDArray[Any]) -> Self:
        relief = _relief(image)
        apart = np.sqrt(relief.size / CORNERS) / 2
        corners = cv2.goodFeaturesToTrack(relief, CORNERS, 0.02, apart, blockSize=5)
        return cls(relief, np.array([] if corners is None else corners, np.float32).reshape(-1, 2))

    def locate(self, image: NDArray[Any]) -> Affine | None:
        """Where the landmarks' picture lies in `image`, or None if too few corners agree."""
        if len(self.corners) < FEWEST:
            return None
        relief = _relief(image)
        motion = self._follow(relief, (0, 0))
        if motion is None:  # It may be too far for the corners to find their way.
            shift, _ = cv2.phaseCorrelate(self.relief - np.float32(128), relief - np.float32(128))
            motion = self._follow(relief, shift)
        return rescale(motion, Grid(*relief.shape), Grid(*image.shape[:2]))

    def _follow(self, relief: Bytes, shift: Sequence[float]) -> Affine | None:
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(
            self.relief,
            relief,
            self.corners,
            self.corners + np.array(shift, np.float32),
            winSize=(PATCH, PATCH),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        kept, needed = followed[:, 0] > 0, max(FEWEST, AGREEING * len(self.corners))
        if kept.sum() < needed:
            return None
        before, after = self.corners[kept], np.asarray(moved, np.float32)[kept]
        rough, votes = cv2.estimateAffine2D(
            before, after, ransacReprojThreshold=AGREEMENT, maxIters=300
        )
        if rough is None or (agree := votes[:, 0] > 0).sum() < needed:
            return None
        if np.linalg.det(np.cov(before[agree].T)) < (SPREAD * self.relief.size / 12) ** 2:
            return None
        return _refit(before[agree], after[agree])


def rescale(motion: Affine | None, old: Grid, new: Grid) -> Affine | None:
    """The same motion, in the pixels of another grid."""
    if motion is None or old == new:
        return motion
    scale = np.array([new.width / old.width, new.height / old.height])
    enlarge = np.vstack([np.column_stack([np.diag(scale), (scale - 1) / 2]), [0, 0, 1]])
    rescaled: Affine = enlarge[:2] @ np.vstack([motion, [0, 0, 1]]) @ np.linalg.inv(enlarge)
    return rescaled


def travel(motion: Affine, shape: tuple[int, ...]) -> float:
    """How many pixels the picture moves, on average over the middles of its quarters."""
    points = np.array([[x * shape[1] / 4, y * shape[0] / 4, 1] for x in (1, 3) for y in (1, 3)])
    return float(np.linalg.norm(points @ motion.T - points[:, :2], axis=1).mean())


def warp(
    image: NDArray[Any], motion: Affine | None, *, back: bool = False, nearest: bool = False
) -> NDArray[Any]:
    """Move an image as `motion` says, or `back`. What comes in from outside repeats the edge."""
    if motion is None:
        return image
    flags = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    flags |= cv2.WARP_INVERSE_MAP if back else 0
    size = image.shape[1], image.shape[0]
    moved = cv2.warpAffine(image, motion, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return moved.reshape(image.shape)


def _relief(image: NDArray[Any]) -> Bytes:
    """Fine detail against its local strength, which neither the light nor the depth changes."""
    grid = Grid(*image.shape[:2])
    grey = brightness(grid.scaled(np.sqrt(PIXELS / grid.pixels)).resample(image))
    detail = grey - blur(grey, PATCH)
    size = np.abs(detail)
    strength = blur(size, 2 * PATCH + 1) + size.mean() + np.float32(1e-30)
    return np.asarray((128 + 64 * detail / strength).clip(0, 255), np.uint8)


def _refit(before: Floats, after: Floats) -> Affine:
    """Reweighted least squares, since corners beside an object are dragged along a little."""
    points, shifts = np.insert(before, 2, 1, axis=1).astype(np.float64), after - before
    misses = np.linalg.norm(shifts - np.median(shifts, axis=0), axis=1)
    for _ in range(3):
        weights = 1 / np.hypot(misses, 2 * np.median(misses) + 0.01)[:, None] ** 2
        change = np.linalg.lstsq(points * weights, shifts * weights)[0]
        misses = np.linalg.norm(shifts - points @ change, axis=1)
    return np.asarray(np.eye(2, 3) + change.T, np.float64)
