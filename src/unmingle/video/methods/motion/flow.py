"""Optical flow between consecutive frames, and the part of it that the camera explains."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.homography import Homography, translation
from unmingle.video.grid import Bytes, Floats, Grid

POINTS = 18  # Along each side. The camera's motion is fitted to the flow at these.
# A point agrees with it within so many pixels, and this share of the usual flow besides.
AGREEMENT, AGREEING_SHARE = 0.2, 0.06
# A flow is trusted by half if the flow back misses its start by so many pixels, and this share.
RETURN, RETURN_SHARE = 0.4, 0.12


@dataclass(frozen=True)
class Step:
    """From a frame to one of its neighbours."""

    flow: Floats
    """(h, w, 2): how far each pixel moves, across and down."""
    camera: Homography
    trust: Floats
    """(h, w), from 0 to 1. It is low where a pixel is hidden next, leaves, or is water or smoke."""

    def fetch(self, values: NDArray[Any]) -> NDArray[Any]:
        """The neighbour's values, at the place of each pixel of this frame."""
        return _fetch(values, self.flow)

    @property
    def camera_flow(self) -> Floats:
        places = _places(*self.trust.shape)
        return np.asarray(cv2.perspectiveTransform(places, self.camera) - places, np.float32)


@dataclass(frozen=True)
class Flow:
    """Step n leads from frame n to frame n + 1 in `onward`, and the other way in `back`."""

    onward: Sequence[Step]
    back: Sequence[Step]

    @classmethod
    def of(cls, images: Bytes, pool: Executor) -> Self:
        """Of two or more (h, w, 3) frames."""
        greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
        onward, back = zip(*pool.map(_steps, greys, greys[1:]), strict=True)
        return cls(onward, back)

    def camera(self, start: int, end: int) -> Homography:
        """From the pixels of one frame to those of another."""
        chained: Homography = np.eye(3)
        for step in self.onward[start:end] if start < end else self.back[end:start][::-1]:
            chained = step.camera @ chained
        return chained

    def sums(self, values: Floats, decay: float) -> tuple[Floats, Floats]:
        """Along each pixel's path, the sums of (T, h, w, c) values in the frames before and after.

        Each further frame counts less by `decay`, and less still where the flow is not trusted.
        A last channel is added, which has the sum of these weights.
        """
        ones = np.ones(values.shape[1:3], np.float32)
        before, after = np.zeros((2, *values.shape[:3], values.shape[3] + 1), np.float32)

        def carry(sums: Floats, step: Step, source: int, target: int) -> None:
            fetched = step.fetch(sums[source] + cv2.merge([values[source], ones]))
            cv2.multiply(fetched, cv2.merge([step.trust] * sums.shape[3]), sums[target], decay)

        for n in range(len(self.back)):
            carry(before, self.back[n], n, n + 1)
            carry(after, self.onward[-1 - n], -1 - n, -2 - n)
        return before, after


def length(vectors: Floats) -> Floats:
    return np.asarray(cv2.magnitude(*cv2.split(vectors)), np.float32)


def _steps(one: NDArray[Any], other: NDArray[Any]) -> tuple[Step, Step]:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    onward, back = (search.calc(*pair, None) for pair in ((one, other), (other, one)))  # type: ignore[call-overload]
    camera = _camera(onward)
    return (
        Step(onward, camera, _trust(onward, back)),
        Step(back, np.linalg.inv(camera), _trust(back, onward)),
    )


def _camera(flow: Floats) -> Homography:
    """The points crowd towards the borders, since what a camera follows is in the middle."""
    even = (np.arange(POINTS) + 0.5) / POINTS
    spaced = (even + np.sin(np.pi / 2 * even) ** 2) / 2
    at = np.ix_(*((spaced * side).astype(int) for side in flow.shape[:2]))
    points, shifts = _places(*flow.shape[:2])[at].reshape(-1, 2), flow[at].reshape(-1, 2)
    usual = np.median(shifts, axis=0)
    tolerance = AGREEMENT + AGREEING_SHARE * float(np.hypot(*usual))
    found, _ = cv2.findHomography(points, points + shifts, cv2.RANSAC, tolerance, maxIters=100)
    if found is None or not 0.5 < np.linalg.det(found) < 2:
        return translation(*usual)
    return np.asarray(found, np.float64)


def _trust(flow: Floats, back: Floats) -> Floats:
    missed = length(flow + _fetch(back, flow)) / (RETURN + RETURN_SHARE * length(flow))
    inside = _fetch(np.ones(flow.shape[:2], np.float32), flow, cv2.BORDER_CONSTANT)
    return np.asarray(inside / (1 + missed * missed), np.float32)


def _fetch(values: NDArray[Any], flow: Floats, border: int = cv2.BORDER_REPLICATE) -> NDArray[Any]:
    targets = _places(*flow.shape[:2]) + flow
    return cv2.remap(values, targets, None, cv2.INTER_LINEAR, borderMode=border)


@cache
def _places(height: int, width: int) -> Floats:
    return Grid(height, width).points.copy()
