"""Hold the frames of a shaking camera still against one another."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Floats
from unmingle.video.motion import Affine, Landmarks, travel, warp
from unmingle.video.sketch import TEXTURED, View, sketch

PROBES = 12  # Samples from which it is decided whether the camera shakes.
SHAKING = 0.5  # Pixels by which a sixth of them must have moved.
IN_PLACE = 0.8  # Correlation with the plate's corners above which a frame has not moved.
FARTHEST = 0.15  # Share of the picture's side beyond which a motion is no shake.


@dataclass(frozen=True)
class Steadier:
    """Finds where the camera points in each frame, against the middle of its shaking."""

    landmarks: Landmarks

    @classmethod
    def on(cls, reference: NDArray[Any]) -> Self:
        return cls(Landmarks.of(reference))

    @classmethod
    def if_needed(cls, samples: Sequence[NDArray[Any]], pool: Executor) -> Self | None:
        probes = samples[:: max(1, len(samples) // PROBES)]
        first = cls.on(probes[len(probes) // 2])
        motions = list(pool.map(first.locate, probes))
        found = [motion for motion in motions if motion is not None]
        if 2 * len(found) < len(probes):
            return None
        middle = np.linalg.inv(np.vstack([np.median(found, axis=0), [0, 0, 1]]))
        if not strays([motion @ middle for motion in found], probes[0].shape):
            return None
        # The median of the steadied probes has no objects, whose corners would mislead.
        steadied = [
            warp(probe, motion @ middle, back=True)
            for probe, motion in zip(probes, motions, strict=True)
            if motion is not None
        ]
        before, after = (View(list(map(sketch, x))).likeness[0] for x in (probes, steadied))
        # Otherwise it was an object or a stream that moved.
        return cls.on(np.median(steadied, axis=0)) if after > max(before, TEXTURED) else None

    def locate(self, frame: NDArray[Any]) -> Affine | None:
        motion = self.landmarks.locate(frame)
        near = motion is not None and travel(motion, frame.shape) < FARTHEST * max(frame.shape)
        return motion if near else None


def strays(motions: Sequence[Affine | None], shape: tuple[int, ...]) -> bool:
    """Whether frames with these motions are worth steadying."""
    distances = [0 if motion is None else travel(motion, shape) for motion in motions]
    return bool(np.quantile(distances, 5 / 6) > SHAKING)


class Sentry:
    """Steadies the odd frame of a camera that is mostly still, such as when a lorry passes."""

    def __init__(self, plate: NDArray[Any]) -> None:
        self._steadier = Steadier.on(plate)
        landmarks, (height, width) = self._steadier.landmarks, plate.shape[:2]
        x, y = (landmarks.corners * (width / landmarks.relief.shape[1])).astype(int).T
        around = np.arange(-2, 3)
        rows = (y[:, None, None] + around[:, None]).clip(0, height - 1)
        self._patches = rows * width + (x[:, None, None] + around).clip(0, width - 1)
        self._expected = self._pattern(plate)

    def locate(self, frame: NDArray[Any]) -> Affine | None:
        if not self._patches.size or self._match(frame) > IN_PLACE:
            return None
        motion = self._steadier.locate(frame)
        restored = strays([motion], frame.shape) and self._match(warp(frame, motion, back=True))
        return motion if restored > IN_PLACE else None

    def _match(self, frame: NDArray[Any]) -> float:
        return float(np.sum(self._pattern(frame) * self._expected))

    def _pattern(self, image: NDArray[Any]) -> Floats:
        """The patches around the corners, without their means and of length 1 together."""
        pixels = image.reshape(-1, image.shape[2])[self._patches, image.shape[2] // 2]
        pattern = pixels - pixels.mean(axis=(1, 2), keepdims=True)
        return np.asarray(pattern / (np.sqrt(np.square(pattern).sum()) or 1), np.float32)
