"""Stabilisation: align the frames of a shaking camera with one reference picture."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.registration import Affine, Keypoints, displacement, warp
from unmingle.video.camera.signatures import TEXTURED, ShotSignature, signature
from unmingle.video.grid import Floats

PROBES = 12  # Samples from which it is decided whether the camera shakes.
SHAKING = 0.5  # Pixels by which a sixth of them must have moved.
IN_PLACE = 0.8  # Correlation with the plate's corners above which a frame has not moved.
FARTHEST = 0.15  # Share of the picture's side beyond which a motion is no shake.


class Stabiliser:
    """Registers every frame."""

    def __init__(self, reference: NDArray[Any]) -> None:
        self.keypoints = Keypoints.of(reference)

    @classmethod
    def if_needed(cls, samples: Sequence[NDArray[Any]], pool: Executor) -> Self | None:
        """If these samples shake, a stabiliser onto the middle of their positions."""
        probes = samples[:: max(1, len(samples) // PROBES)]
        first = cls(probes[len(probes) // 2])
        transforms = list(pool.map(first.register, probes))
        found = [transform for transform in transforms if transform is not None]
        if 2 * len(found) < len(probes):
            return None
        middle = np.linalg.inv(np.vstack([np.median(found, axis=0), [0, 0, 1]]))
        if not is_shaking([transform @ middle for transform in found], probes[0].shape):
            return None
        # The median of the aligned probes has no objects, whose corners would mislead.
        aligned = [
            warp(probe, transform @ middle, back=True)
            for probe, transform in zip(probes, transforms, strict=True)
            if transform is not None
        ]
        before = ShotSignature(list(map(signature, probes))).similarity[0]
        after = ShotSignature(list(map(signature, aligned))).similarity[0]
        # Otherwise it was an object or a stream that moved.
        return cls(np.median(aligned, axis=0)) if after > max(before, TEXTURED) else None

    def register(self, frame: NDArray[Any]) -> Affine | None:
        transform = self.keypoints.register(frame)
        if transform is None or displacement(transform, frame.shape) >= FARTHEST * max(frame.shape):
            return None
        return transform


def is_shaking(transforms: Sequence[Affine | None], shape: tuple[int, ...]) -> bool:
    """Whether frames with these transforms are worth aligning."""
    distances = [0 if each is None else displacement(each, shape) for each in transforms]
    return bool(np.quantile(distances, 5 / 6) > SHAKING)


class SelectiveStabiliser:
    """For a steady camera: registers only the frames that have shifted, as when a lorry passes."""

    def __init__(self, plate: NDArray[Any]) -> None:
        self._stabiliser = Stabiliser(plate)
        keypoints, (height, width) = self._stabiliser.keypoints, plate.shape[:2]
        x, y = (keypoints.corners * (width / keypoints.contrast.shape[1])).astype(int).T
        around = np.arange(-2, 3)
        rows = (y[:, None, None] + around[:, None]).clip(0, height - 1)
        pixels = rows * width + (x[:, None, None] + around).clip(0, width - 1)
        channels = plate.shape[2]
        self._patches = pixels.reshape(-1, around.size**2) * channels + channels // 2
        self._expected = self._pattern(plate)

    def register(self, frame: NDArray[Any]) -> Affine | None:
        if not self._patches.size or self._match(frame) > IN_PLACE:
            return None
        transform = self._stabiliser.register(frame)
        if not is_shaking([transform], frame.shape):
            return None
        return transform if self._match(warp(frame, transform, back=True)) > IN_PLACE else None

    def _match(self, frame: NDArray[Any]) -> float:
        return float(np.einsum("pi,pi", self._pattern(frame), self._expected))

    def _pattern(self, image: NDArray[Any]) -> Floats:
        """The patches around the corners, without their means and of length 1 together."""
        pattern: Floats = image.take(self._patches).astype(np.float32)
        pattern -= np.einsum("pi->p", pattern)[:, None] / pattern.shape[1]
        pattern /= np.sqrt(np.einsum("pi,pi", pattern, pattern)) or 1
        return pattern


AnyStabiliser = Stabiliser | SelectiveStabiliser


def stabiliser_on(reference: NDArray[Any], *, shaking: bool) -> AnyStabiliser:
    return Stabiliser(reference) if shaking else SelectiveStabiliser(reference)
