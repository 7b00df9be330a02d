"""Generated crowds with known identities, and IDF1, which scores tracks against them."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

HEIGHT, WIDTH = 240, 320


def idf1(truth: np.ndarray, positions: np.ndarray) -> float:
    """`truth` has rows of frame, identity, x, y, width and height.

    A position matches a true box if it lies within a quarter of the box's diagonal of its centre.
    """
    _, identities = np.unique(truth[:, 1], return_inverse=True)
    _, tracks = np.unique(positions["track"], return_inverse=True)
    centres, radii = truth[:, 2:4] + truth[:, 4:6] / 2, np.hypot(*truth[:, 4:6].T) / 4
    points = np.c_[positions["centre_x"], positions["centre_y"]]
    matches = np.zeros((identities.max() + 1, tracks.max(initial=0) + 1))
    for frame in np.unique(truth[:, 0]):
        true = np.flatnonzero(truth[:, 0] == frame)
        found = slice(*positions["frame"].searchsorted([frame, frame + 1]))
        near = np.linalg.norm(centres[true, None] - points[found], axis=2) <= radii[true, None]
        matches[np.ix_(identities[true], tracks[found])] += near
    hits = matches[linear_sum_assignment(matches, maximize=True)].sum()
    return float(2 * hits / (len(truth) + len(positions)))


@dataclass(frozen=True)
class Crowd:
    """Ellipses that wander in a box and pass over one another, as masks with a few faults."""

    count: int = 8
    axes: tuple[float, float] = (10, 4)
    speed: float = 2.0
    """Pixels a frame."""
    turning: float = 0.1
    """The deviation of a frame's change of heading, in radians."""
    rate: float = 25
    upright: bool = False
    """Whether they stand, in clothes of their own. Otherwise they are alike and face their way."""
    pillar: int = 0
    """The width of something in the middle that hides them."""
    frames: int = 400

    def film(self, seed: int) -> tuple[list[SimpleNamespace], np.ndarray]:
        """Frames as `unmingle.track` takes them, and the truth as `idf1` does."""
        random, frames, truth = np.random.default_rng(seed), [], []
        clothes = random.integers(20, 160, (self.count, 2, 1)) + random.integers(
            40, size=(self.count, 2, 3)
        )
        colours = (clothes if self.upright else np.full_like(clothes, 60)).tolist()
        axes = np.outer(random.uniform(0.9, 1.1, self.count), self.axes)
        for index, (places, headings) in enumerate(self._walk(random)):
            image, mask = (
                np.zeros((HEIGHT, WIDTH, 3), np.uint8),
                np.zeros((HEIGHT, WIDTH), np.uint8),
            )
            for n in np.argsort(places[:, 1]):
                angle = 90 if self.upright else np.degrees(headings[n])
                outline = np.rint(places[n]).astype(int), np.rint(axes[n]).astype(int), angle
                for half, colour in enumerate(colours[n]):
                    cv2.ellipse(image, *outline, 180 * half - 90, 180 * half + 90, colour, -1)
                if random.random() > 0.02:
                    cv2.ellipse(mask, *outline, 0, 360, 1, -1)
                truth.append([index, n, *(places[n] - axes[n]), *(2 * axes[n])])
            for x, y in random.integers((WIDTH, HEIGHT), size=(12, 2)):
                mask[y : y + 2, max(x - 12, 0) : x + 12] = 0
            x, y = random.integers((WIDTH, HEIGHT))
            mask[y : y + 3, x : x + 3] = 1
            mask[:, WIDTH // 2 : WIDTH // 2 + self.pillar] = 0
            frames.append(_frame(index, self.rate, image, mask, random))
        return frames, np.array(truth)

    def _walk(self, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        middle = np.array([WIDTH, HEIGHT]) / 2
        room = middle - self.axes[0] - 10
        places = random.uniform(-room, room, (self.count, 2))
        headings, paces = random.uniform(0, 7, self.count), np.zeros(self.count)
        for _ in range(self.frames):
            inwards = np.arctan2(-places[:, 1], -places[:, 0]) - headings
            headings = headings + random.normal(0, self.turning, self.count)
            headings += 0.15 * self.speed * np.sign(np.sin(inwards)) * (abs(places) > room).any(1)
            paces = 0.95 * paces + random.normal(0, 0.12, self.count)
            steps = self.speed * np.exp(paces) * [np.cos(headings), np.sin(headings)]
            places = (places + steps.T).clip(-room - 10, room + 10)
            yield places + middle, headings


@dataclass(frozen=True)
class Road:
    """Vehicles that drive through the view in two lanes, whose traffic overlaps in passing."""

    speed: float = 5.0
    rate: float = 25
    frames: int = 600
    apart: int = 20
    """Pixels between the lanes. Vehicles are 20 to 32 high."""

    def film(self, seed: int) -> tuple[list[SimpleNamespace], np.ndarray]:
        random, frames, truth, vehicles = np.random.default_rng(seed), [], [], []
        for way, y in ((-1, 100), (1, 100 + self.apart)):
            behind = 0
            while behind < self.speed * self.frames:
                length, height = random.integers((40, 20), (80, 32))
                behind += length + 12 + random.exponential(120)
                vehicles.append((way, behind, y, length, height, random.integers(20, 220, 3)))
        for index in range(self.frames):
            image, mask = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.zeros((HEIGHT, WIDTH), bool)
            for n, (way, behind, y, length, height, colour) in enumerate(vehicles):
                along = np.arange(length) + round(self.speed * index - behind)
                if len(along := along[(along >= 0) & (along < WIDTH)]):
                    columns = along if way > 0 else WIDTH - 1 - along
                    image[y : y + height, columns], mask[y : y + height, columns] = colour, True
                    if random.random() < 0.3:  # Its windows are missed, and it falls in two.
                        mask[y : y + height, columns[len(columns) // 3 :][:4]] = False
                    truth.append([index, n, columns.min(), y, len(columns), height])
            frames.append(_frame(index, self.rate, image, mask, random))
        return frames, np.array(truth)


def _frame(
    index: int, rate: float, image: np.ndarray, mask: np.ndarray, random: np.random.Generator
) -> SimpleNamespace:
    image = image + random.integers(30, size=image.shape, dtype=np.uint8)
    return SimpleNamespace(index=index, time=index / rate, cut=False, image=image, mask=mask > 0)


CROWDS = {
    "8 flies": Crowd(),
    "6 fast beetles": Crowd(6, (9, 7), speed=5, turning=0.2),
    "6 walkers and a pillar": Crowd(6, (24, 8), speed=1.5, turning=0.06, upright=True, pillar=24),
    "30 particles": Crowd(30, (3, 3), speed=1, turning=2),
    "5 slow mice": Crowd(5, (22, 11), speed=1, turning=0.08, rate=30, frames=800),
    "A road": Road(apart=45),
    "The same at 10 frames a second": Road(speed=18, rate=10, frames=300, apart=45),
    "A road whose lanes overlap": Road(),
    "Time lapse of 10 cells": Crowd(10, (8, 6), speed=3, turning=0.6, rate=1 / 60),
}
