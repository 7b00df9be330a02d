"""Homographies, which relate the views of a camera that turns and zooms, and warping by them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Grid, Mask

Homography = NDArray[np.floating[Any]]
"""(3, 3): takes a point (x, y, 1) of one picture to its place in another."""

Points = NDArray[np.floating[Any]]
"""(..., N, 2): x and y, which are whole numbers at the middles of pixels."""


def translation(x: float, y: float) -> Homography:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def scaling(old: Grid, new: Grid) -> Homography:
    """From a picture on one grid to the same picture on another."""
    x, y = new.width / old.width, new.height / old.height
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def rescale(transform: Homography, old: Grid, new: Grid) -> Homography:
    """The same transform, between pictures that are both resized as from `old` to `new`."""
    return scaling(old, new) @ transform @ scaling(new, old)


def project(transforms: Homography, points: Points) -> Points:
    """Where one transform takes the points, or each of (..., 3, 3)."""
    moved = points @ transforms[..., :2].swapaxes(-1, -2) + transforms[..., None, :, 2]
    return np.asarray(moved[..., :2] / moved[..., 2:])


def outline(grid: Grid) -> Points:
    """The middles of the four corner pixels."""
    right, bottom = grid.width - 1, grid.height - 1
    return np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]], np.float64)


def displacement(transforms: Homography, grid: Grid) -> NDArray[np.float64]:
    """How many pixels a picture moves, on average over the middles of its quarters."""
    points = (outline(grid) + outline(grid)[2] / 2) / 2
    return np.asarray(np.linalg.norm(project(transforms, points) - points, axis=-1).mean(axis=-1))


def zoom(transforms: Homography, grid: Grid) -> NDArray[np.float64]:
    """How many times as large the middle of a picture on this grid is as its source."""
    x, y = outline(grid)[2] / 2
    cross = project(adjugate(transforms), np.array([[x, y], [x + 1, y], [x, y + 1]]))
    return np.asarray(np.abs(np.linalg.det(cross[..., 1:, :] - cross[..., :1, :])) ** -0.5)


def adjugate(transforms: Homography) -> Homography:
    """The inverse up to a factor, which a homography ignores. Unlike `inv`, it never raises."""
    columns = transforms.swapaxes(-1, -2)
    return np.cross(np.roll(columns, -1, axis=-2), np.roll(columns, -2, axis=-2))


def step_back(transform: Homography | None, before: Homography | None) -> Homography:
    """From a frame to the one `before`, given the transforms to both from one picture."""
    now, then = (np.eye(3) if each is None else each for each in (transform, before))
    step = then @ np.linalg.inv(now)
    return np.asarray(step / step[2, 2])


def warp(
    image: NDArray[Any],
    transform: Homography | None,
    onto: Grid | None = None,
    *,
    back: bool = False,
    interpolation: int = cv2.INTER_LINEAR,
) -> NDArray[Any]:
    """Move an image as `transform` says, or `back`. Beyond its `footprint` the edge is repeated."""
    if transform is None:
        return image
    height, width = (onto.height, onto.width) if onto else image.shape[:2]
    values = image.view(np.uint8) if image.dtype == np.bool_ else image
    flags = interpolation | (cv2.WARP_INVERSE_MAP if back else 0)
    moved = cv2.warpPerspective(
        values, transform, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return moved.view(image.dtype).reshape(height, width, *image.shape[2:])


def footprint(
    transform: Homography | None, picture: Grid, onto: Grid, part: Mask | None = None
) -> Mask:
    """The pixels of `onto` that `transform` takes into a `picture`, or into a `part` of it."""
    if transform is None:
        return np.ones((onto.height, onto.width), bool)
    part = np.ones((picture.height, picture.width), bool) if part is None else part
    size, flags = (onto.width, onto.height), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(part.view(np.uint8), transform, size, flags=flags).view(bool)
