"""Image registration: the affine transform between two pictures, from tracked corners."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness
from unmingle.video.grid import Bytes, Floats, Grid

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
class Keypoints:
    """The corners of a picture."""

    contrast: Bytes
    """The picture's local contrast, on a grid of at most `PIXELS`."""
    corners: Floats
    """(N, 2), on the grid of `contrast`."""

    @classmethod
    def of(cls, image: NDArray[Any]) -> Self:
        contrast = _local_contrast(image)
        apart = np.sqrt(contrast.size / CORNERS) / 2
        corners = cv2.goodFeaturesToTrack(contrast, CORNERS, 0.02, apart, blockSize=5)
        points = np.array([] if corners is None else corners, np.float32)
        return cls(contrast, points.reshape(-1, 2))

    def register(self, image: NDArray[Any]) -> Affine | None:
        """The transform from this picture to `image`, or None if too few corners agree on one."""
        if len(self.corners) < FEWEST:
            return None
        contrast = _local_contrast(image)
        transform = self._follow(contrast, (0, 0))
        if transform is None:  # The shift may be too large for optical flow.
            middle = np.float32(128)
            shift, _ = cv2.phaseCorrelate(self.contrast - middle, contrast - middle)
            transform = self._follow(contrast, shift)
        return rescale(transform, Grid(*contrast.shape), Grid(*image.shape[:2]))

    def _follow(self, contrast: Bytes, shift: Sequence[float]) -> Affine | None:
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(
            self.contrast,
            contrast,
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
        if np.linalg.det(np.cov(before[agree].T)) < (SPREAD * self.contrast.size / 12) ** 2:
            return None
        return _refit(before[agree], after[agree])


def rescale(transform: Affine | None, old: Grid, new: Grid) -> Affine | None:
    """The same transform, in the pixels of another grid."""
    if transform is None or old == new:
        return transform
    scale = np.array([new.width / old.width, new.height / old.height])
    enlarge = np.vstack([np.column_stack([np.diag(scale), (scale - 1) / 2]), [0, 0, 1]])
    rescaled: Affine = enlarge[:2] @ np.vstack([transform, [0, 0, 1]]) @ np.linalg.inv(enlarge)
    return rescaled


def step_back(
    transform: Affine | None, before: Affine | None, grid: Grid, full: Grid
) -> NDArray[np.float64]:
    """From a frame's full-size pixels to those of the one `before`, given both on the grid."""
    now, then = (
        np.eye(3) if each is None else np.vstack([each, [0, 0, 1]])
        for each in (rescale(transform, grid, full), rescale(before, grid, full))
    )
    return np.asarray(then @ np.linalg.inv(now))


def displacement(transform: Affine, shape: tuple[int, ...]) -> float:
    """How many pixels the picture moves, on average over the middles of its quarters."""
    points = np.array([[x * shape[1] / 4, y * shape[0] / 4, 1] for x in (1, 3) for y in (1, 3)])
    return float(np.linalg.norm(points @ transform.T - points[:, :2], axis=1).mean())


def warp(
    image: NDArray[Any], transform: Affine | None, *, back: bool = False, nearest: bool = False
) -> NDArray[Any]:
    """Move an image as `transform` says, or `back`. What comes in from outside repeats the edge."""
    if transform is None:
        return image
    flags = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    flags |= cv2.WARP_INVERSE_MAP if back else 0
    size = image.shape[1], image.shape[0]
    moved = cv2.warpAffine(image, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return moved.reshape(image.shape)


def _local_contrast(image: NDArray[Any]) -> Bytes:
    """Detail divided by its local strength, which neither the light nor the bit depth changes."""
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
