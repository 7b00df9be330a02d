"""One random recording: a kind of place, its troubles, its foreground and its camera."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.metrics import BACKGROUND
from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes import backdrops, camera, dynamics, specimens, weather
from unmingle.training.scenes.actors import Cast, Labels, Troupe
from unmingle.training.scenes.textures import (
    Effect,
    Library,
    Shape,
    flat,
    floats,
    log_uniform,
    mix,
    rgb,
    softened,
)

Maker = Callable[[Generator, Shape, int], Effect]
Foreground = Callable[[Pixels, float, float | None], tuple[Pixels, Labels]]

MIXED = {
    "person": 0.4,
    "vehicle": 0.25,
    "boat": 0.04,
    "animal": 0.1,
    "blob": 0.1,
    "box": 0.08,
    "body": 0.03,
}
PASSERS = Troupe(MIXED, (12, 130), (1, 6))
CLOSE = Troupe({"person": 0.6, "vehicle": 0.1, "box": 0.15, "blob": 0.15}, (110, 420), (1, 3))
CROWD = Troupe({"person": 1.0}, (9, 50), (3, 20), lingering=0.1)
TRAFFIC = Troupe({"vehicle": 0.7, "box": 0.15, "body": 0.15}, (4, 40), (3, 18), lingering=0)
CARS = Troupe({"vehicle": 0.85, "box": 0.15}, (20, 100), (1, 5), lingering=0)
AFLOAT = Troupe(
    {"person": 0.25, "boat": 0.3, "animal": 0.25, "blob": 0.15, "box": 0.05},
    (8, 75),
    (1, 4),
    lingering=0.35,
)
AT_LENS = Troupe({"blob": 0.9, "animal": 0.1}, (70, 240), (2, 10), lingering=0.9, defocus=0.05)
ANIMALS = Troupe(
    {"body": 0.8, "blob": 0.2}, (2.5, 40), (1, 12), from_above=True, lingering=0.6, companions=0.55
)
SPOTS = Troupe(
    {"body": 1.0},
    (2.5, 10),
    (2, 14),
    from_above=True,
    lingering=0.5,
    defocus=0.6,
    opacity=0.15,
    companions=0.55,
)
SHAPES = Troupe(
    {"box": 0.5, "body": 0.25, "blob": 0.08, "vehicle": 0.12, "person": 0.05},
    (6, 40),
    (1, 10),
    drawn=True,
)
DOTS = Troupe({"box": 1.0}, (0.8, 3), (1, 6), drawn=True)
SCREENS = Troupe({"box": 0.8, "body": 0.2}, (60, 300), (1, 2), drawn=True)
WHEELS = Troupe({"wheel": 1.0}, (14, 90), (1, 3), lingering=0.05)
PAIRS = replace(
    ANIMALS, figures={"body": 1.0}, heights=(5, 16), lanes=(2, 5), lingering=0.1, companions=1
)
BODIES = replace(ANIMALS, heights=(5, 25), lanes=(1, 10), drawn=True, lingering=0.3)

CAST_SHADOWS = {"none": 0.1, "ground": 0.36, "under": 0.24, "wall": 0.18, "mirror": 0.12}
OUTDOORS: dict[Maker, float] = {
    dynamics.shimmer: 0.12,
    dynamics.machinery: 0.08,
    dynamics.clouds: 0.3,
    dynamics.lamp: 0.15,
}


@dataclass(frozen=True)
class Genre:
    odds: float
    troupes: Sequence[Troupe]
    """One is drawn."""
    behind: dict[Maker, float] = field(default_factory=OUTDOORS.copy)
    """Effects on the empty scene, each with its chance."""
    before: dict[Maker, float] = field(default_factory=dict)
    """The same for what is in front of the foreground."""
    shadows: dict[str, float] = field(default_factory=CAST_SHADOWS.copy)
    plain: float = 0.1
    """The chance of a bare ground."""
    grey: float = 0.25
    noise: float = 6.0
    """The most, in levels."""
    glow: bool = False
    """Whether things are bright on dark, as in thermal and fluorescence imagery."""
    coarse: bool = False
    """Whether the grain and the compression are those of a poor camera."""
    backlit: Callable[[Generator, Shape, int], Foreground] | None = None
    """Makes a foreground that takes the troupe's place."""


GENRES = {
    "street": Genre(24, [PASSERS, PASSERS, CROWD, TRAFFIC, CARS]),
    "room": Genre(
        13, [CLOSE], shadows={"none": 0.1, "wall": 0.5, "ground": 0.2, "ambient": 0.2}, plain=0.2
    ),
    "lens": Genre(8, [AT_LENS], shadows={"none": 0.85, "wall": 0.15}, grey=0.1),
    "trees": Genre(17, [PASSERS, PASSERS, TRAFFIC, CLOSE], {dynamics.trees: 1, **OUTDOORS}),
    "water": Genre(
        26,
        [AFLOAT, AFLOAT, AFLOAT, PASSERS, CROWD],
        {dynamics.water: 1, dynamics.tree: 0.1, dynamics.clouds: 0.2},
        shadows={"none": 0.5, "mirror": 0.2, "wake": 0.3},
        grey=0.55,
    ),
    "fog": Genre(
        6, [TRAFFIC, TRAFFIC, CROWD, PASSERS], before={weather.fog: 1}, grey=0.6, noise=2.5
    ),
    "rain": Genre(11, [PASSERS, TRAFFIC], before={weather.rain: 1, weather.fog: 0.1}, grey=0.5),
    "snow": Genre(3, [PASSERS, TRAFFIC], before={weather.snow: 1, weather.fog: 0.3}),
    "arena": Genre(
        14,
        [ANIMALS, ANIMALS, ANIMALS, SPOTS],
        {dynamics.clouds: 0.15},
        shadows={"none": 0.7, "wall": 0.3},
        plain=0.7,
        grey=0.5,
    ),
    "thermal": Genre(
        4,
        [PASSERS, CROWD, CLOSE],
        {dynamics.shimmer: 0.2, dynamics.clouds: 0.2},
        shadows={"none": 0.75, "mirror": 0.25},
        grey=1,
        glow=True,
    ),
    "fluorescence": Genre(
        20,
        [SPOTS, SPOTS, SPOTS, ANIMALS],
        {dynamics.bleaching: 0.85},
        shadows={"none": 1},
        plain=1,
        grey=1,
        noise=9,
        glow=True,
    ),
    "escalator": Genre(3, [PASSERS, CROWD], {dynamics.conveyor: 1}, grey=0.5),
    "tank": Genre(
        8, [ANIMALS], {dynamics.clouds: 0.1}, plain=0.9, grey=0.7, backlit=specimens.Swimmers
    ),
    "colloid": Genre(
        4,
        [ANIMALS],
        {specimens.slide: 0.85},
        plain=1,
        grey=0.6,
        noise=2,
        backlit=specimens.Particles,
    ),
    "pairs": Genre(
        4, [PAIRS, replace(PAIRS, drawn=True)], {}, shadows={"none": 1}, plain=1, grey=0.7
    ),
    "wheels": Genre(
        3, [WHEELS, replace(WHEELS, drawn=True)], {}, shadows={"none": 0.7, "ground": 0.3}
    ),
    "bare": Genre(
        8,
        [replace(PASSERS, lanes=(1, 2)), replace(ANIMALS, heights=(8, 40), lanes=(1, 2))],
        {specimens.slide: 0.6},
        plain=0.9,
        grey=0.6,
        noise=10,
        coarse=True,
    ),
    "floor": Genre(
        6,
        [replace(PASSERS, heights=(14, 80)), replace(SHAPES, drawn=False, lanes=(1, 4))],
        {specimens.slide: 0.5},
        shadows={"ground": 0.45, "wall": 0.3, "drop": 0.25},
        plain=1,
        grey=0.6,
    ),
    "drawn": Genre(
        40,
        [*[SHAPES] * 8, *[BODIES] * 3, DOTS, DOTS, SCREENS],
        {dynamics.lamp: 0.15, dynamics.clouds: 0.1},
        {weather.rain: 0.06, weather.fog: 0.12},
        shadows={"none": 0.35, "wall": 0.1, "drop": 0.55},
        plain=0.75,
        noise=9,
    ),
}
CLOCK, SHAKE, POLES, INTERLACED, TIME_LAPSE = 0.15, 0.2, 0.15, 0.04, 0.04  # The chance of each.


class Scene:
    """A recording of `length` frames, of one of the `genres` or of a random one.

    If it is `settling`, most of its things come to rest by half of its length.
    """

    def __init__(
        self,
        rng: Generator,
        shape: Shape,
        length: int,
        library: Library,
        genre: str | None = None,
        settling: bool = False,
        genres: Mapping[str, Genre] = GENRES,
    ) -> None:
        odds = np.array([each.odds for each in genres.values()], float)
        self.genre = genre or str(rng.choice(list(genres), p=odds / odds.sum()))
        self._rng, kind = rng, genres[self.genre]
        self._coarse = kind.coarse

        self._lapse = int(log_uniform(rng, 3, 20)) if rng.random() < TIME_LAPSE else 1
        length *= self._lapse

        def drawn(chances: dict[Maker, float]) -> list[Effect]:
            return [make(rng, shape, length) for make, p in chances.items() if rng.random() < p]

        plain = rng.random() < kind.plain
        picture = backdrops.ground(rng, shape) if plain else backdrops.street(rng, shape, library)
        self._heat = rng.uniform(130, 255) if kind.glow else None
        self._picture = picture * (rng.uniform(0.05, 0.3 if plain else 0.7) if kind.glow else 1)
        self._behind = drawn(kind.behind)
        troupe = kind.troupes[int(rng.integers(len(kind.troupes)))]
        if troupe.from_above and plain and not kind.glow and rng.random() < 0.7:  # A pale floor.
            self._picture += rng.uniform(160, 225) - self._picture.mean(axis=(0, 1))
        self._perfect = troupe.drawn and rng.random() < 0.6  # No lens, no shake and no codec.
        empty = _applied(self._behind, self._picture, 0)
        self._cast: Foreground = (
            kind.backlit(rng, shape, length)
            if kind.backlit
            else Cast(rng, troupe, empty, length, library, kind.shadows, settling)
        )
        self._poles = _poles(rng, shape) if rng.random() < POLES and not plain else None
        self._grey = rng.random() < kind.grey
        dim = log_uniform(rng, 0.2, 0.7) if rng.random() < 0.1 else rng.uniform(0.85, 1.25)
        self._before = [
            *drawn(kind.before),
            lambda picture, t: picture * dim,
            *drawn({camera.exposure: 0.5, camera.lens: not self._perfect}),
        ]
        self._sensor = [
            camera.grain(rng, shape, length, kind.noise, grey=self._grey, coarse=kind.coarse)
        ]
        self._sensor += drawn({camera.clock: CLOCK})
        self._shake = log_uniform(rng, 0.15, 6) if rng.random() < SHAKE and not self._perfect else 0
        self._interlaced, self._repeats = rng.random(2) < INTERLACED * (not self._perfect)

    def film(self, numbers: Sequence[int]) -> tuple[NDArray[Any], Labels]:
        """These frames as a file would give them, and their labels."""
        rng = self._rng
        pictures, labels = zip(*map(self._frame, numbers), strict=True)
        if rng.random() < (
            0.7 if self.genre == "fluorescence" else 0.2 if self._perfect else 0.02
        ):  # A scientific camera.
            step, offset = log_uniform(rng, 0.5, 20), log_uniform(rng, 50, 30_000)
            deep = (np.array(pictures) * step + offset).clip(0, 65535).astype(np.uint16)
            return deep, np.array(labels)
        frames = np.array([cv2.convertScaleAbs(np.maximum(picture, 0)) for picture in pictures])
        for codec, chance in (camera.jpeg, 0.25), (camera.h264, 0.65):
            if rng.random() < chance and not self._perfect:
                frames = codec(rng, frames, self._coarse)
        return frames, np.array(labels)

    def _frame(self, number: int) -> tuple[Pixels, Labels]:
        t = self._lapse * (number - number % 2 if self._repeats else number)
        empty = _applied(self._behind, self._picture, t)
        picture, labels = self._cast(empty, t, self._heat)
        if self._interlaced:
            picture[::2] = self._cast(empty, t + 0.4, self._heat)[0][::2]
        if self._poles is not None:
            picture, labels[self._poles[1] > 0.5] = mix(picture, *self._poles), BACKGROUND
        picture = _applied(self._before, picture, t)
        if self._shake:
            picture, labels = self._shaken(picture, labels)
        if self._grey:
            picture = rgb(floats(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)))
        picture = _applied(self._sensor, picture, t)
        return (picture[..., 0].copy() if self._grey else picture), labels

    def _shaken(self, picture: Pixels, labels: Labels) -> tuple[Pixels, Labels]:
        rng, size = self._rng, labels.shape[::-1]
        move = self._shake * rng.normal(0, (0.0015, 0.0015, 1), (2, 3)) + np.eye(2, 3)
        smear = (1 + rng.exponential(0.5 + self._shake / 2, 2)).astype(int) | 1
        moved = cv2.warpAffine(picture, move, size, None, cv2.INTER_LINEAR, cv2.BORDER_REFLECT)
        marks = cv2.warpAffine(labels, move, size, None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
        return floats(cv2.blur(moved, tuple(smear.tolist()))), np.asarray(marks, np.uint8)


def _applied(effects: Sequence[Effect], picture: Pixels, t: float) -> Pixels:
    for effect in effects:
        picture = effect(picture, t)
    return picture


def _poles(rng: Generator, shape: Shape) -> tuple[Pixels, Pixels]:
    """Posts and rails that stand in front of the foreground: their colour and their cover."""
    cover = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 5)):
        ends = rng.uniform(0, shape[::-1]) + np.outer([-1, 1], rng.normal(0, (25, 90)))
        start, end = ends.astype(int).tolist()
        cv2.line(cover, start, end, (1,), int(log_uniform(rng, 2, 25)))
    return flat(shape, [rng.uniform(20, 200)] * 3), softened(cover, 0.6)
