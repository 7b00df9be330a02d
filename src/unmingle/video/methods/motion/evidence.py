"""What the motion network is shown of each frame. Training and separation both come through here.

No plane has a direction, so a mirrored clip gives mirrored planes. Flows are in pixels a frame.
"""

import math
from concurrent.futures import Executor
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import OPPONENT, blur, edges, magnitude
from unmingle.video.grid import Bytes, Floats, Grid
from unmingle.video.methods.motion.flow import Flow, length
from unmingle.video.methods.network.kernels import compand

PIXELS = 224 * 128  # Frames are reduced or enlarged to about this many.
FIXED, REFERRED = 24, 4  # Planes that come from the frames, and from the S of the last iteration.
SPANS = (1, 2, 4, 8)  # Frames away, at which the aligned neighbours are compared.
DECAY = 0.8  # For each frame along a pixel's path.
FLOW_UNIT = 24  # Flows are multiplied by this before they are companded.
# A frame's strong motion is this quantile of what the camera leaves, but at least so many pixels.
STRONG, WEAKEST = 0.985, 0.08
UNSEEN = 255.0  # The difference from a neighbour that does not show the place.
BINS = (14, 11, 11, 3)  # Of brightness, the two colour differences and texture.
SURROUNDINGS = 41  # Pixels along the side of the square in which an object is told from its ground.

Planes = NDArray[np.int8]


def motion_grid(frame: Grid) -> Grid:
    scale = math.sqrt(PIXELS / frame.pixels)
    return Grid(*(2 * max(round(side * scale / 2), 16) for side in (frame.height, frame.width)))


def stretched(images: NDArray[Any]) -> Bytes:
    """(T, h, w, channels) frames of any depth as 8-bit RGB that fills its range."""
    low, high = np.quantile(images[:, ::4, ::4], [0.001, 0.999])
    scale = 255 / (float(high) - float(low) or 1)
    frames = (cv2.convertScaleAbs(x.clip(low, high) - low, alpha=scale) for x in images)
    return np.array([cv2.cvtColor(x, cv2.COLOR_GRAY2RGB) if x.ndim == 2 else x for x in frames])


class Evidence:
    """Describes two or more consecutive (h, w, 3) frames.

    Attributes
    ----------
    planes : (T, FIXED + REFERRED, h, w)
        The network's input, whose last planes `refer_to` writes.
    """

    def __init__(self, images: Bytes, pool: Executor) -> None:
        self._images, self._flow = images, Flow.of(images, pool)
        count, height, width, _ = images.shape
        self.planes: Planes = np.empty((count, FIXED + REFERRED, height, width), np.int8)
        self._bins = np.empty((count, height, width), np.int16)
        motions = np.array(list(pool.map(self._motion, range(count))))
        before, after = self._flow.sums(motions, DECAY)
        before += after
        start = np.array(list(pool.map(self._describe, range(count), motions, before)))
        border = np.pad(np.zeros((height - 16, width - 16)), 8, constant_values=1)
        unusual = np.log(self._histogram(np.broadcast_to(border, start.shape)) + 1e-5 * start.size)
        self._write(FIXED - 1, 4 * (math.log(start.size / 100) - unusual))
        self.refer_to(start)

    def refer_to(self, shares: Floats) -> None:
        """Give each frame the foreground of the others: along the flow, and by its colours."""
        sides = [x[..., 0] / (x[..., 1] + 0.1) for x in self._flow.sums(shares[..., None], DECAY)]
        sides[0][0], sides[1][-1] = sides[1][0], sides[0][-1]
        self.planes[:, FIXED] = 64 * np.minimum(*sides)
        self.planes[:, FIXED + 1] = 64 * np.maximum(*sides)
        around = np.array([blur(each, SURROUNDINGS) for each in shares])
        inside = self._histogram(shares)
        for place, rest in enumerate((1 - shares, (1 - shares) * (8 * around).clip(max=1))):
            self._write(FIXED + 2 + place, 4 * np.log((inside + 3) / (self._histogram(rest) + 10)))

    def _motion(self, t: int) -> Floats:
        """The flow that the camera leaves and its length, the whole flow, and the trust in it."""
        onward, back = self._flow.onward[t : t + 1], self._flow.back[max(t - 1, 0) : t]
        steps = [(1, step) for step in onward] + [(-1, step) for step in back]
        left = [sign * (step.flow - step.camera_flow) for sign, step in steps]
        sizes = list(map(length, left))
        self._put(t, 0, FLOW_UNIT * np.minimum(sizes[0], sizes[-1]))
        self._put(t, 1, FLOW_UNIT * np.maximum(sizes[0], sizes[-1]))
        image = self._images[t]
        changes = [_difference(image, x.fetch(self._images[t + sign])) for sign, x in steps]
        self._put(t, 2, np.minimum(changes[0], changes[-1]))
        whole = [sign * step.flow for sign, step in steps]
        trusts = [step.trust for _, step in steps]
        return np.asarray(cv2.merge([x[0] + x[-1] for x in (left, sizes, whole, trusts)]) / 2)

    def _describe(self, t: int, own: Floats, sums: Floats) -> Floats:
        """Write a frame's planes. Returns a first guess at its foreground, from 0 to 1."""
        *totals, weight = cv2.split(sums)
        x, y, restless, across, down, trust = (
            (total + each) / (weight + 1)
            for total, each in zip(totals, cv2.split(own), strict=True)
        )
        now, lasting = length(own[..., :2]), cv2.magnitude(x, y)
        unit = np.float32(1 / max(np.quantile(restless[::3, ::3], STRONG), WEAKEST))
        camera_x, camera_y = across - x, down - y
        camera = cv2.magnitude(camera_x, camera_y)
        along = (x * camera_x + y * camera_y) / (camera + WEAKEST)
        aside = np.abs(x * camera_y - y * camera_x) / (camera + WEAKEST)
        outline = cv2.magnitude(*(edges(own[..., n, None].copy()) for n in range(2)))
        relative = now, lasting, restless, along, aside, 4 * outline
        colours = cv2.split(cv2.transform(self._images[t].astype(np.float32), OPPONENT))
        texture = blur(edges(colours[0][..., None]), 3)
        rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in now.shape)
        linear = [
            *(48 * unit * each for each in relative),
            64 * trust,
            32 * np.log((cv2.magnitude(across, down) + WEAKEST) / (camera + WEAKEST)),
            (colours[0] - 128) / 2,
            32 * (rows[:, None] + columns),
        ]
        for place, plane in enumerate(linear, 3):
            self.planes[t, place] = plane.clip(-127, 127)
        speeds = FLOW_UNIT * lasting, FLOW_UNIT / 4 * camera
        others = [*speeds, *colours[1:], texture, *self._compare(t)]
        for place, plane in enumerate(others, 3 + len(linear)):
            self._put(t, place, plane)
        self._bins[t] = self._bin(t, colours[0])
        return np.asarray((2 * unit * lasting - 0.5).clip(0, 1))

    def _compare(self, t: int) -> list[Floats]:
        """How a frame differs from its neighbours, once the camera's motion is taken out."""
        near, *far = ([self._aligned(t, t + side * n) for side in (-1, 1)] for n in SPANS)
        ordered = np.sort([each for pair in far for each in pair], axis=0)
        seen = [np.minimum(*near), np.maximum(*near), np.minimum(*far[0]), ordered[0], ordered[2]]
        return [np.where(each < UNSEEN, each, np.float32(-4)) for each in seen]

    def _aligned(self, t: int, other: int) -> Floats:
        image = self._images[t]
        if not 0 <= other < len(self._images):
            return np.full(image.shape[:2], UNSEEN, np.float32)
        warp = partial(
            cv2.warpPerspective,
            M=self._flow.camera(t, other),
            dsize=image.shape[1::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        )
        difference = _difference(image, warp(self._images[other]))
        difference[warp(np.full(image.shape[:2], 255, np.uint8)) < 255] = UNSEEN
        return difference

    def _bin(self, t: int, brightness: Floats) -> NDArray[np.intp]:
        first, second, texture = self.planes[t, 15:18].astype(np.intp)
        bins = (brightness * (BINS[0] / 256)).astype(int), (first + 88) // 16, (second + 88) // 16
        return np.asarray(np.ravel_multi_index((*bins, texture // 24), BINS, "clip"))

    def _histogram(self, weights: NDArray[Any]) -> NDArray[Any]:
        """The sum of (T, h, w) weights for each appearance, over every other row and column."""
        sparse = np.s_[:, ::2, ::2]
        return np.bincount(self._bins[sparse].ravel(), weights[sparse].ravel(), math.prod(BINS))

    def _write(self, place: int, table: NDArray[Any]) -> None:
        """Write what each appearance stands for."""
        self.planes[:, place] = (4 * table).clip(-127, 127).astype(np.int8).take(self._bins)

    def _put(self, t: int, place: int, plane: NDArray[Any]) -> None:
        compand(np.ascontiguousarray(plane[None], np.float32), self.planes[t : t + 1], place)


def _difference(one: NDArray[Any], other: NDArray[Any]) -> Floats:
    return magnitude(cv2.absdiff(one, other).astype(np.float32))
