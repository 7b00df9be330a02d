"""Stabilisers, which find the transform from a shot's plate to each of its frames.

There is one for each kind of camera: still, shaking and moving.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.canvas import Canvas
from unmingle.video.camera.homography import (
    Homography,
    displacement,
    rescale,
    scaling,
    translation,
    warp,
)
from unmingle.video.camera.registration import (
    BLURRED,
    CLOSE,
    CONVINCING,
    FEWEST,
    Keypoints,
    Match,
    local_contrast,
    tracking_grid,
)
from unmingle.video.grid import Bytes, Floats, Grid, Mask

SHAKING = 0.5  # Pixels by which a sixth of the frames must have moved.
IN_PLACE = 0.8  # Correlation with the plate's corners above which a frame has not moved.
FARTHEST = 0.15  # Share of the picture's side beyond which a frame is not aligned with a plate.
DISTINCT = 0.8  # Lowe's ratio of a descriptor's distances from its two nearest.
NOWHERE = translation(1e6, 1e6)
"""The transform to a frame that shows nothing of a panorama."""

Images = Sequence[NDArray[Any]]


class Stabiliser:
    """For a shaking camera: registers every frame."""

    def __init__(self, plate: NDArray[Any]) -> None:
        self.grid = Grid(*plate.shape[:2])
        self._small = tracking_grid(self.grid)
        self.keypoints = Keypoints.of(local_contrast(plate, self._small))

    def search(self, frame: NDArray[Any], *, blurred: bool = False) -> Match | None:
        """However far it has moved. None if it cannot be found."""
        contrast = local_contrast(frame, self._small)
        match = self.keypoints.search(contrast)
        if blurred and not (match and match.support > CONVINCING):
            match = self.keypoints.search(contrast, BLURRED) or match
        return match and replace(match, transform=rescale(match.transform, self._small, self.grid))

    def register(self, frame: NDArray[Any]) -> Homography | None:
        """None for a frame that is best left as it is."""
        match, farthest = self.search(frame, blurred=True), FARTHEST * max(frame.shape)
        return (
            match.transform
            if match and displacement(match.transform, self.grid) < farthest
            else None
        )

    def register_all(self, frames: Images, indices: Sequence[int]) -> Sequence[Homography | None]:
        """Consecutive frames, which have these numbers."""
        return list(map(self.register, frames))


def is_shaking(transforms: Sequence[Homography | None], grid: Grid) -> bool:
    """Whether frames with these transforms are worth aligning."""
    distances = [0 if each is None else float(displacement(each, grid)) for each in transforms]
    return bool(np.quantile(distances, 5 / 6) > SHAKING)


class StillStabiliser(Stabiliser):
    """Registers only the frames that have shifted, as when a lorry passes."""

    def __init__(self, plate: NDArray[Any]) -> None:
        super().__init__(plate)
        height, width, channels = plate.shape
        x, y = (self.keypoints.corners * (width / self._small.width)).astype(int).T
        around = np.arange(-2, 3)
        rows = (y[:, None, None] + around[:, None]).clip(0, height - 1)
        pixels = rows * width + (x[:, None, None] + around).clip(0, width - 1)
        self._patches = pixels.reshape(-1, around.size**2) * channels + channels // 2
        self._expected = self._pattern(plate)

    def register(self, frame: NDArray[Any]) -> Homography | None:
        if not self._patches.size or self._likeness(frame) > IN_PLACE:
            return None
        transform = super().register(frame)
        if not is_shaking([transform], self.grid):
            return None
        return transform if self._likeness(warp(frame, transform, back=True)) > IN_PLACE else None

    def _likeness(self, frame: NDArray[Any]) -> float:
        return float(np.einsum("pi,pi", self._pattern(frame), self._expected))

    def _pattern(self, image: NDArray[Any]) -> Floats:
        """The patches around the corners, without their means and of length 1 together."""
        pattern: Floats = image.take(self._patches).astype(np.float32)
        pattern -= np.einsum("pi->p", pattern)[:, None] / pattern.shape[1]
        pattern /= np.sqrt(np.einsum("pi,pi", pattern, pattern)) or 1
        return pattern


class MovingStabiliser(Stabiliser):
    """Refines the transforms of a `canvas` against its panorama, of which a part is `known`.

    Without a canvas, it finds the frames in the panorama by their SIFT descriptors.
    """

    def __init__(
        self, panorama: NDArray[Any], known: Mask, frame: Grid, canvas: Canvas | None = None
    ) -> None:
        self.grid, self._small, self.canvas = frame, tracking_grid(frame), canvas
        whole = Grid(*known.shape)
        reduced = whole.scaled(self._small.width / frame.width)
        contrast = local_contrast(panorama, reduced)
        self.keypoints = Keypoints.of(contrast, self._small, reduced.resample_mask(known))
        self._from_frame, self._to_whole = scaling(frame, self._small), scaling(reduced, whole)

    def register(self, frame: NDArray[Any]) -> Homography:
        contrast = local_contrast(frame, self._small)
        (sources, known), (targets, seen) = self._descriptors, _describe(contrast)
        if min(len(sources), len(targets)) < FEWEST:
            return NOWHERE
        nearest = cv2.BFMatcher().knnMatch(seen, known, 2)
        pairs = [(a.trainIdx, a.queryIdx) for a, b in nearest if a.distance < DISTINCT * b.distance]
        if len(pairs) < FEWEST:
            return NOWHERE
        there, here = np.transpose(pairs)
        rough, _ = cv2.findHomography(sources[there], targets[here], cv2.RANSAC)
        if rough is None:
            return NOWHERE
        match = self.keypoints.match(contrast, rough.astype(np.float64), refines=True)
        return self._enlarged(match.transform) if match else NOWHERE

    def register_all(self, frames: Images, indices: Sequence[int]) -> list[Homography]:
        found = list[Homography]()
        for frame, index in zip(frames, indices, strict=True):
            if self.canvas:
                transform, _ = self.refine(frame, self.canvas.transform(index))
            else:
                transform, match = self.refine(frame, found[-1] if found else NOWHERE)
                transform = (
                    transform if match and match.support > CONVINCING else self.register(frame)
                )
            found.append(transform)
        return found

    def refine(self, frame: NDArray[Any], guess: Homography) -> tuple[Homography, Match | None]:
        """A better transform if a match is convincing, and else the guess; and that match."""
        contrast = local_contrast(frame, self._small)
        reduced = self._from_frame @ guess @ self._to_whole
        match = self.keypoints.match(contrast, reduced, CLOSE, refines=True)
        return self._enlarged(
            match.transform
        ) if match and match.support > CONVINCING else guess, match

    def _enlarged(self, transform: Homography) -> Homography:
        return np.asarray(
            np.linalg.inv(self._from_frame) @ transform @ np.linalg.inv(self._to_whole)
        )

    @cached_property
    def _descriptors(self) -> tuple[Floats, Floats]:
        return _describe(self.keypoints.contrast)


def is_placed(transform: Homography | None) -> bool:
    """False for `NOWHERE`, from any part of the panorama."""
    return transform is None or bool(transform[0, 2] / transform[2, 2] < NOWHERE[0, 2] / 2)


def stabiliser_on(plate: NDArray[Any], *, shaking: bool) -> Stabiliser:
    return Stabiliser(plate) if shaking else StillStabiliser(plate)


def _describe(contrast: Bytes) -> tuple[Floats, Floats]:
    """The places of a picture's SIFT features, and their descriptors."""
    features, descriptors = cv2.SIFT.create().detectAndCompute(contrast, None)
    return np.array([one.pt for one in features], np.float32), np.asarray(descriptors, np.float32)
