"""Calcium traces in `Frame.residual`, and particles as objects beside trackpy's."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trackpy
from harness import Benchmark, Row
from scipy import ndimage, signal, sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

import unmingle
from unmingle.media import open_clip
from unmingle.video.frame import Frame
from unmingle.video.pipeline import Separation

METHODS = ("refrpca-net", "lowrank")
WATER = "video/unscored/trackpy_bulk_water/input.mp4"
DIAMETER = 11  # Pixels, as in trackpy's walkthrough of this recording.
NOISE_MASS = 110  # trackpy's masses have two modes, and this is the valley between them.
REACH = 3  # Pixels from a particle to the centre of the object that stands for it.
RANGES = [(0, 12), (0, 6), (2, 4), (8, 9), (2.6, 3), (11, 11.2)]  # Seconds.


@dataclass(frozen=True)
class Cells:
    """Discs that fire at random, on a ground that bleaches with them, under shot noise."""

    frames: int = 600
    side: int = 128
    count: int = 16
    radius: float = 5
    rates: tuple[float, ...] = (0.004, 0.015, 0.05)
    """Spikes in a frame. The cells take them in turn."""
    decay: float = 10
    """Frames."""
    spike: float = 300
    """Photons at a pixel, as are the next two."""
    resting: float = 500
    ground: float = 300
    bleaching: float = 0.45
    """The share of the light that is lost in the end."""
    own_bleaching: bool = False
    synchronous: bool = False
    neuropil: float = 0
    """The deviation of the ground's brightness, as a share of it. `flicker` is of all light."""
    flicker: float = 0
    haze: float = 0
    """That of cells out of focus, in photons. Each patch of it has its own course."""
    haze_width: float = 3
    """The blur of those patches, in radii."""
    dtype: str = "uint16"

    def film(self, seed: int) -> tuple[np.ndarray, ...]:
        """The stack, the light that firing adds to it, its shot noise, and each cell's core."""
        rng, t = np.random.default_rng(seed), np.arange(self.frames)[:, None] / self.frames
        y, x = np.mgrid[: self.side, : self.side]
        centres = np.empty((0, 2))
        while len(centres) < self.count:
            place = rng.uniform(self.radius, self.side - self.radius, (1, 2))
            if (cdist(place, centres) > 2 * self.radius).all():
                centres = np.concatenate([centres, place])
        distances = np.array([np.hypot(y - a, x - b) for a, b in centres]) / self.radius
        shapes = (0.5 - 0.5 * np.tanh(3 * (distances - 1))).astype(np.float32)
        draws = rng.random((self.frames, 1 if self.synchronous else self.count))
        spikes = draws < np.resize(self.rates, self.count)
        sure = rng.integers(self.frames // 8, 3 * self.frames // 4, draws.shape[1])
        spikes[sure, np.arange(self.count)] = True
        traces = signal.lfilter([1], [1, -np.exp(-1 / self.decay)], spikes, axis=0)
        waves = ndimage.gaussian_filter1d(rng.normal(size=(self.frames, 2)), 4, axis=0)
        waves = 1 + waves / waves.std(axis=0) * (self.neuropil, self.flicker)
        lives = 0.4 * np.exp(self.own_bleaching * rng.uniform(-1, 1.5, 1 + self.count))
        fading = (1 - self.bleaching * (1 - np.exp(-t / lives))) * waves[:, 1:]
        firing = np.tensordot(np.float32(self.spike * traces * fading[:, 1:]), shapes, 1)
        ground = self.ground * (1 + 0.5 * np.sin(x / 23) * np.cos(y / 31))
        light = firing + np.tensordot(np.float32(self.resting * fading[:, 1:]), shapes, 1)
        light += np.multiply.outer(fading[:, 0] * waves[:, 0], ground)
        if self.haze:
            light += fading[:, :1, None] * self._haze(rng)
        scale, offset = {"uint8": (1, 5), "uint16": (1, 100), "float32": (1e-4, 0)}[self.dtype]
        stack = scale * (offset + rng.poisson(light))
        stack = stack.clip(max=255) if self.dtype == "uint8" else stack
        noise = np.float32(stack - scale * (offset + light))
        return stack.astype(self.dtype), scale * firing, noise, shapes > 0.8

    def _haze(self, rng: np.random.Generator) -> np.ndarray:
        width = self.haze_width * self.radius
        places = rng.uniform(-width, self.side + width, (2, 60, 1))
        down, across = np.exp(-(((np.arange(self.side) - places) / width) ** 2) / 2)
        spikes = rng.random((self.frames, 60)) < 0.03
        traces = signal.lfilter([1], [1, -np.exp(-1 / self.decay)], spikes, axis=0)
        haze = (traces[:, None] * down.T) @ across
        return haze * self.haze / haze.std(axis=0).mean()


CELLS = {
    "16 cells": Cells(),
    "Twice as busy": Cells(rates=(0.1,)),
    "Fast decay": Cells(decay=2, rates=(0.02, 0.2)),
    "Slow decay": Cells(decay=30, rates=(0.005, 0.02)),
    "Radius 2": Cells(radius=2, count=40),
    "Radius 14": Cells(radius=14, count=6),
    "One cell": Cells(count=1, rates=(0.05,)),
    "80 cells": Cells(count=80),
    "Synchronous": Cells(synchronous=True, rates=(0.04,)),
    "Neuropil": Cells(neuropil=0.15),
    "Haze": Cells(haze=100),
    "Fine haze": Cells(haze=100, haze_width=2),
    "Haze over faint spikes": Cells(haze=40, spike=60),
    "Synchronous, 60 cells": Cells(synchronous=True, rates=(0.04,), count=60),
    "Flickering lamp": Cells(flicker=0.05),
    "Each bleaches at its own rate": Cells(own_bleaching=True),
    "No bleaching": Cells(bleaching=0),
    "Dark at rest": Cells(resting=0, ground=10),
    "Spikes as large as the noise": Cells(spike=28),
    "8 bits": Cells(spike=25, resting=40, ground=25, dtype="uint8"),
    "Floats": Cells(dtype="float32"),
    "100 frames": Cells(frames=100),
    "6,000 frames": Cells(frames=6000, side=64, count=6),
}


@dataclass(frozen=True)
class Suspension:
    """Gaussian spots in Brownian motion, on an unevenly lit ground with noise of 2 levels."""

    frames: int = 100
    count: int = 150
    width: float = 1.8
    """A spot's deviation in pixels, as `step` is of its motion in a frame."""
    step: float = 0.7
    drift: float = 0
    contrast: float = -30
    """That of the strongest. The faintest have a third of it."""

    def film(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The frames, of 320 × 240 pixels, and each particle's x and y in them."""
        rng, size = np.random.default_rng(seed), np.array([320, 240])
        steps = rng.normal((self.drift, 0), self.step, (self.frames, self.count, 2))
        places = (rng.uniform(0, size, (self.count, 2)) + steps.cumsum(axis=0)) % size
        across, down = (
            np.exp(-((np.arange(side) - places[..., n, None]) ** 2) / (2 * self.width**2))
            for n, side in enumerate(size)
        )
        contrasts = self.contrast * rng.uniform(1 / 3, 1, (self.count, 1))
        ground = 110 + 20 * np.outer(np.hanning(size[1]), np.hanning(size[0]))
        frames = rng.normal(ground + (contrasts * down).swapaxes(1, 2) @ across, 2)
        return np.rint(frames).clip(0, 255).astype(np.uint8), places


SUSPENSIONS = {
    "150 dark": Suspension(),
    "Bright": Suspension(contrast=60),
    "Faint": Suspension(contrast=-10),
    "20": Suspension(count=20),
    "600": Suspension(count=600),
    "Small": Suspension(width=1),
    "Large": Suspension(width=4, count=50),
    "Slow": Suspension(step=0.1),
    "Fast": Suspension(step=4),
    "Drifting": Suspension(drift=0.5),
    "10 frames": Suspension(frames=10),
}


def cells(options: Namespace) -> list[Row]:
    """Of the worst cell: the share of its firing in `residual`, and its baseline in spikes."""
    rows = []
    for name, scene in CELLS.items():
        stack, firing, noise, cores = scene.film(options.seed)
        row: dict[str, object] = {"Scene": name}
        spike = scene.spike * (1e-4 if scene.dtype == "float32" else 1)
        for method in options.methods:
            found = np.array([x.residual for x in unmingle.separate_video(stack, method=method)])
            slopes, baselines = _lines(firing, found, cores)
            row[f"Kept, {method}"] = float(slopes.min())
            row[f"Baseline, {method}"] = float(max(baselines, key=abs) / spike)
        row["Kept, true baseline"] = float(_lines(firing, firing + noise, cores)[0].min())
        rows.append(row)
    return rows


def _lines(firing: np.ndarray, found: np.ndarray, cores: np.ndarray) -> np.ndarray:
    """The slopes and the intercepts of each cell's residual against its firing."""
    lines = [np.polyfit(firing[:, at].mean(1), found[:, at].mean(1), 1) for at in cores]
    return np.transpose(lines)


def water(options: Namespace) -> list[Row]:
    """The share of trackpy's particles in trackpy_bulk_water that have an object of their own."""
    path, rows = options.data / WATER, []
    clip = open_clip(path)
    for start, end in RANGES:
        row: dict[str, object] = {"Seconds": f"{start} to {end}"}
        for method in options.methods:
            frames = _some(unmingle.separate_video(path, method=method, start=start, end=end))
            greens = [next(clip.read(range(x.index, x.index + 1))).image[..., 1] for x in frames]
            features, particles = zip(*map(_located, greens), strict=True)
            row["trackpy"], row["Above its noise"] = map(_mean_count, (features, particles))
            row[f"Objects, {method}"] = _mean_count([x.objects for x in frames])
            row[f"Found, {method}"] = _matches(particles, frames) / sum(map(len, particles))
        rows.append(row)
    return rows


def suspensions(options: Namespace) -> list[Row]:
    """The share of generated particles that have an object of their own, and of objects that do."""
    rows = []
    for name, scene in SUSPENSIONS.items():
        stack, places = scene.film(options.seed)
        row: dict[str, object] = {"Particles": name}
        for method in options.methods:
            frames = _some(unmingle.separate_video(stack, method=method))
            matches = _matches([places[frame.index] for frame in frames], frames)
            row[f"Recall, {method}"] = matches / (len(frames) * scene.count)
            row[f"Precision, {method}"] = matches / max(sum(len(x.objects) for x in frames), 1)
        rows.append(row)
    return rows


def _some(separation: Separation) -> list[Frame]:
    """Five frames, from the first to the last."""
    numbers = np.linspace(separation.frames[0], separation.frames[-1], 5).astype(int).tolist()
    return [frame for n in numbers for frame in separation.part(range(n, n + 1))]


def _located(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of all trackpy's dark features, and of those above its noise.

    Its other settings are the defaults. The lower mode of masses is of maxima in the empty ground.
    """
    found = trackpy.locate(image, DIAMETER, invert=True)
    places = found[["x", "y"]].to_numpy()
    return places, places[found["mass"] > NOISE_MASS]


def _matches(particles: Iterable[np.ndarray], frames: Iterable[Frame]) -> int:
    """The most pairs of a particle and an object, in which neither is used twice."""
    total = 0
    for places, frame in zip(particles, frames, strict=True):
        centres = np.reshape([(x.centre_x, x.centre_y) for x in frame.objects], (-1, 2))
        near = sparse.csr_array(cdist(places, centres) <= REACH)
        total += int((maximum_bipartite_matching(near) >= 0).sum())
    return total


def _mean_count(groups: Sequence[Sequence[object]]) -> int:
    return round(sum(map(len, groups)) / len(groups))


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"cells": cells, "water": water, "suspensions": suspensions})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/unscored")
    option("--methods", nargs="+", default=METHODS)
    option("--seed", type=int, default=7, help="of the generated scenes")
    benchmark.run()
