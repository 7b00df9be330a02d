"""What the network is shown of a window. Training and separation both come through here.

Everything is at half of the working size, with the four pixels of each 2 × 2 square as planes of
their own where edges need them. All values are in levels.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.background import Background
from unmingle.video.background.model import BLACK, BLOCK, ceiling
from unmingle.video.background.variation import normal_residuals
from unmingle.video.filters import OPPONENT, brightness, halve
from unmingle.video.grid import Box, Floats
from unmingle.video.methods.network import kernels
from unmingle.video.methods.network.kernels import REACH
from unmingle.video.plan import overlap

PLANES, CELLS = 32, 8  # Channels at half of the working size, and at a quarter.
GROUP = 12_000  # Half-size pixels that are described at once, so that they stay in the cache.
SMALLEST = 16  # Cells along a side that the optical flow needs.
NOISE_FLOOR = 1.0  # Levels. Rounding and compression leave this much where a frame shows none.
PROBES = 2048  # Pairs of pixels from which a frame's noise is measured,
PROBE_GAP = 3  # this far apart, since a camera's grain is coarser than a pixel.
BUSY = 0.85  # The quantile of a pixel's residuals that says how far it often strays.


@dataclass(frozen=True)
class Inputs:
    """The arguments of `MaskedRPCANet`, but for the neighbours."""

    planes: NDArray[np.int8]
    cells: Floats


def neighbours(count: int) -> NDArray[np.int64]:
    """Each frame's predecessor and successor. At an end, its one neighbour is both."""
    places, last = np.arange(count), count - 1
    return np.array([abs(places - 1), last - abs(last - 1 - places)], np.int64).clip(0, last)


def padded(length: int) -> int:
    """The network takes whole blocks."""
    return length + -length % BLOCK


class Features:
    """Describes frames against one background."""

    def __init__(self, background: Background) -> None:
        self._model = model = background.model
        height, width = model.noise.shape
        self.whole: Box = np.s_[0 : padded(height), 0 : padded(width)]
        self._rows = np.pad(np.arange(height), (0, padded(height) - height), "symmetric")
        self._columns = np.pad(np.arange(width), (0, padded(width) - width), "symmetric")
        self._basis = np.array([self._squares(image) for image in model.images])
        variance = self._squares(np.moveaxis(model.fit.variance, 0, -1)).mean(axis=1)
        self._deviations = np.sqrt(variance + np.float32(NOISE_FLOOR**2))

        residuals = background.residuals
        residuals = normal_residuals(model) if residuals is None else residuals
        luma = brightness(residuals)
        luma.sort(axis=0)
        self._median = self._extended(luma[len(luma) // 2], 0)
        np.abs(luma, out=luma).sort(axis=0)
        self._busy = self._extended(luma[int(BUSY * len(luma))], 0)
        plate = halve(model.images[0])
        self._plate = self._extended(_opponent(plate), 0)
        self._samples = np.array([self._extended(_opponent(plate + x), REACH) for x in residuals])
        # Each sample is also read at one offset, on a spiral that fills the neighbourhood evenly.
        order = np.arange(len(residuals))
        spiral = np.sqrt(1 + (REACH**2 - 1) * order / len(order)) * np.exp(2.4j * order)
        self._offsets = np.rint([spiral.real, spiral.imag]).astype(np.intp) + REACH

        rng = np.random.default_rng(0)
        y, x = (rng.integers(max(side - PROBE_GAP, 1), size=PROBES) for side in (height, width))
        others = (y + PROBE_GAP).clip(max=height - 1), (x + PROBE_GAP).clip(max=width - 1)
        pairs = np.ravel_multi_index(np.stack([(y, x), others], axis=1), (height, width))
        self._probes = pairs[:, np.argsort(pairs[0])].ravel()  # In order, for the cache.
        self._probed = brightness(_at(model.images, self._probes))

    def noise(self, frames: NDArray[Any], coefficients: Floats) -> Floats:
        """Each frame's own noise, from the differences between nearby residuals."""
        residuals = brightness(self._model.levels.of(_at(frames, self._probes)))
        residuals -= np.einsum("tk,kp->tp", coefficients[:, :-1], self._probed)
        sizes = np.abs(residuals[:, :PROBES] - residuals[:, PROBES:])
        # The median size of a difference of two normal variables is 0.954 σ.
        return np.asarray(np.partition(sizes, PROBES // 2)[:, PROBES // 2] / np.float32(0.954))

    def __call__(
        self,
        frames: NDArray[Any],
        coefficients: Floats,
        noise: Floats,
        box: Box,
        own: slice = np.s_[:],
    ) -> Inputs:
        """Describe a `box` of whole blocks in consecutive (T, H, W, channels) frames.

        Only those that are `own` are described. Their neighbours show how they change.
        """
        places = range(len(frames))[own]
        near = slice(max(places.start - 1, 0), places.stop + 1)
        frames, coefficients, noise = frames[near], coefficients[near], noise[near]
        own = slice(places.start - near.start, places.stop - near.start)
        count, (height, width) = len(frames), ((side.stop - side.start) // 2 for side in box)
        planes = np.empty((count, PLANES, height, width), np.int8)
        cells = np.empty((count, CELLS, height // 2, width // 2), np.float32)
        changes, step = np.empty((count, height, width), np.float32), GROUP // (height * width) + 1
        places = range(count)[own]
        for start in range(0, count, step):
            group = slice(start, start + step)
            wanted = planes[group] if overlap(places, range(count)[group]) else None
            changes[group] = self._describe(
                frames[group], coefficients[group], noise[group], box, wanted, cells[group]
            )
        before, after = (np.abs(changes[own] - changes[x]) for x in neighbours(count)[:, own])
        kernels.compand(np.minimum(before, after), planes[own], PLANES - 2)
        kernels.compand(np.maximum(before, after), planes[own], PLANES - 1)
        _optical_flow(cells[:, :3].mean(axis=1) * cells[:, 3], cells[own, 4:], places)
        return Inputs(planes[own], cells[own])

    def _describe(
        self,
        frames: NDArray[Any],
        coefficients: Floats,
        noise: Floats,
        box: Box,
        planes: NDArray[np.int8] | None,
        cells: Floats,
    ) -> Floats:
        """Write what needs no other frame, and return the residual's brightness."""
        model, count, shape = self._model, len(frames), [2 * side for side in cells.shape[2:]]
        top, left = box[0].start // 2, box[1].start // 2
        half = np.s_[..., top : top + shape[0], left : left + shape[1]]
        squares = np.empty((3, 4, count, *shape), np.float32)
        means = np.empty((2, 3, count, *shape), np.float32)
        kernels.subtract_background(
            frames, self._rows[box[0]], self._columns[box[1]], np.float32(1 / model.levels.step),
            ceiling(frames), self._basis, model.from_zero(coefficients), top, left, squares, means,
        )  # fmt: skip
        luma, colour, expected = squares
        black = np.float32(model.levels.black / model.levels.step)
        means[1] -= black
        change, behind = (OPPONENT @ means.reshape(2, 3, -1)).reshape(means.shape)
        floor = np.hypot(noise, np.float32(NOISE_FLOOR))[:, None, None]
        deviation = np.maximum(self._deviations[0][half], floor)
        precision, colour_precision = 1 / deviation, 1 / self._deviations[1][half]
        plate, light = self._plate[half][:, None], np.abs(behind[0]) + np.float32(BLACK)
        small_change, small_behind = _halved(means).swapaxes(1, 2)
        cells[:, :3] = (small_change / (np.abs(small_behind) + np.float32(BLACK))).clip(-4, 4)
        cells[:, 3] = _halved(light * precision).clip(max=1e4)
        if planes is None:
            return np.asarray(change[0])
        ratio, (gain, offset) = change[0] / light, coefficients.T[[0, -1], :, None, None]
        own_distance, other_distance, density = kernels.match_samples(
            plate + change, change, floor.ravel(), self._samples, self._offsets, top, left
        )
        expected -= kernels.blurred(behind[0]) + black
        seen = expected + luma - kernels.blurred(change[0])
        described = [
            *(luma * precision),
            *(colour * colour_precision),
            *seen,
            *_compare_texture(seen, expected, ratio, floor * floor),
            # A shadow scales all channels alike, so this is the colour that it cannot explain.
            *((change[1:] - ratio * behind[1:]) * colour_precision),
            *((change[1:] + behind[1:]) / 2),
            16 * ratio,
            (change[0] - self._median[half]) * precision,
            (behind[0] - gain * plate[0] - offset) * precision,
            16 * density,
            light / 8,
            deviation,
            np.broadcast_to(floor, ratio.shape).copy(),
            np.broadcast_to(self._busy[half], ratio.shape).copy(),
            own_distance,
            other_distance,
        ]
        for place, plane in enumerate(described):
            kernels.compand(plane, planes, place)
        return np.asarray(change[0])

    def _squares(self, image: Floats) -> Floats:
        """An (H, W, channels) image as (channels, 4, H / 2, W / 2), padded to whole blocks."""
        image = image[self._rows][:, self._columns]
        squares = image.reshape(len(image) // 2, 2, -1, 2, image.shape[2]).transpose(4, 1, 3, 0, 2)
        return np.ascontiguousarray(squares).reshape(-1, 4, *squares.shape[3:])

    def _extended(self, planes: Floats, margin: int) -> Floats:
        """Half-size planes, padded to whole blocks and by a margin besides."""
        sides = zip((self._rows, self._columns), planes.shape[-2:], strict=True)
        widths = [(margin, margin + len(whole) // 2 - side) for whole, side in sides]
        return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + widths, "symmetric")


def _at(images: NDArray[Any], pixels: NDArray[np.intp]) -> NDArray[Any]:
    return images.reshape(len(images), -1, images.shape[-1]).take(pixels, axis=1)


def _halved(planes: Floats) -> Floats:
    *others, height, width = planes.shape
    return halve(planes.reshape(-1, width)).reshape(*others, height // 2, width // 2)


def _compare_texture(seen: Floats, expected: Floats, ratio: Floats, noise: Floats) -> list[Floats]:
    """From the fine detail of a frame and of its background, whether that shows through.

    Light and shade scale texture as they scale brightness. An object brings edges of its own, and
    a ghost has them only in the background. `noise` is a variance.
    """
    pairs = (seen, seen), (expected, expected), (seen, expected)
    products = [np.einsum("p...,p...->...", *pair) / np.float32(4) for pair in pairs]
    own, behind, shared = map(kernels.blurred, products)
    own, behind = own + noise, np.abs(behind) + noise
    return [
        16 * shared / np.sqrt(np.abs(own) * behind),
        8 * (shared - (1 + ratio) * (behind - noise)) / behind,
        np.sqrt(products[0]) - np.sqrt(products[1]),
        np.sqrt(behind),
    ]


def _opponent(image: Floats) -> Floats:
    """(H, W, channels) as three planes."""
    matrix = OPPONENT if image.shape[2] == 3 else np.array([[1], [0], [0]], np.float32)
    return np.asarray(np.tensordot(matrix, image, (1, 2)), np.float32)


def _optical_flow(z_scores: Floats, flow: Floats, own: range) -> None:
    """Write the residual's motion from each `own` frame towards its neighbours among them.

    It is in pixels of the working grid. A lone frame has its motion towards one of the others.
    """
    pictures = (128.5 + 127 * z_scores / (np.abs(z_scores) + 16)).astype(np.uint8)
    _, height, width = pictures.shape
    margins = [(0, max(SMALLEST - side, 0)) for side in (height, width)]
    if np.any(margins):
        pictures = np.pad(pictures, [(0, 0), *margins], constant_values=128)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchStride(6)
    search.setGradientDescentIterations(8)
    search.setUseMeanNormalization(False)
    pairs = own.start + neighbours(len(own)) if len(own) > 1 else neighbours(len(pictures))[:, own]
    for t, (before, after) in enumerate(pairs.T):
        found = search.calc(pictures[own[t]], pictures[after], None)  # type: ignore[call-overload]
        flow[t, 2:] = 4 * np.moveaxis(found[:height, :width], 2, 0)
        flow[t, :2] = flow[t, 2:] if before == after else -flow[t, 2:]  # Speed changes slowly.
