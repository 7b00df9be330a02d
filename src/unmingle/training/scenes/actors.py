"""The foreground: things that cross a scene or linger in it, with their shadows."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.metrics import FOREGROUND
from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.shadows import Point, Projection
from unmingle.training.scenes.sprites import MARGIN, TALLEST, draw_sprite
from unmingle.training.scenes.textures import (
    Library,
    Shape,
    floats,
    log_uniform,
    rgb,
    softened,
    wobble,
)

SHADOW = 3  # The label of a cast shadow, beside those of `unmingle.metrics`.
VISIBLE_SHADE = 0.1  # The share of the light that a shadow must take to have that label.
LOOKS = 4  # Sprites that take turns in one lane.

Labels = NDArray[np.uint8]


@dataclass(frozen=True)
class Troupe:
    """The kind of foreground that a scene has."""

    figures: dict[str, float]
    """Names in `figures.FIGURES`, with their odds."""
    heights: tuple[float, float]
    lanes: tuple[float, float]
    """The fewest and the most, each of which holds one thing at a time."""
    from_above: bool = False
    """Whether things turn to face where they go."""
    lingering: float = 0.2
    """The share of the lanes whose thing stays in view."""
    defocus: float = 0.0
    """The most blur, as a share of the height."""
    opacity: float = 1.0
    """The least. What glows and is not opaque adds its light to the scene's."""
    companions: float = 0.1
    """The share of the lanes that hold two things, with a gap of a pixel or a few."""
    drawn: bool = False
    """Whether things are plain, rigid and sharp, as in an animation or a simulation."""


class Lane:
    """One thing after another."""

    def __init__(
        self,
        rng: Generator,
        troupe: Troupe,
        height: float,
        backdrop: Pixels,
        length: int,
        library: Library,
        settles: bool,
    ) -> None:
        """A thing that `settles` comes into view, and rests there for the clip's second half."""
        self._rng, self._troupe, self._library, self._backdrop = rng, troupe, library, backdrop
        self.height, self._seed = height, int(rng.integers(2**62))
        self._size = np.array(backdrop.shape[1::-1], float)
        self._sprites: dict[int, Pixels] = {}
        self._kind = str(rng.choice(list(troupe.figures), p=list(troupe.figures.values())))
        breadth = height * (0.35 if self._kind == "person" else 1.3)
        # The slowest go by less than their own breadth in the whole clip, and so stay in the plate.
        slowest = min(max(0.6 * min(breadth, 100) / length, 0.15), 4)
        self._speed = log_uniform(rng, slowest, max(min(0.3 * height + 2.5, 30), 2 * slowest))
        if length <= 80 and rng.random() < 0.6:
            self._speed = slowest * log_uniform(rng, 1, 5)
        crossing = (self._size[0] + 2 * height) / self._speed
        self._pause = (rng.random() < 0.35) * length * rng.uniform(0.05, 0.85)
        self._pause = length * rng.uniform(0.55, 0.8) if settles else self._pause
        if self._pause > length / 3:  # It must still come or go within the clip.
            self._speed = max(self._speed, 4 * breadth / (length - self._pause))
            crossing = (self._size[0] + 2 * height) / self._speed
        self._period = crossing * (1 + (length > 80) * rng.exponential(0.8)) + self._pause
        brief = self._period > length
        self._middle = rng.uniform(0.3, 0.7) * length if brief else rng.uniform(0, self._period)
        if brief and self._pause:
            self._middle = rng.choice(
                [self._middle, *[self._pause / 2] * 2, length - self._pause / 2]
            )
        if settles:
            self._middle, self._period = length - self._pause / 2, 4 * length + crossing
        self._lingers = rng.random() < troupe.lingering and not settles
        self._roaming = np.minimum(breadth * log_uniform(rng, 0.5, 6) + 3, self._size / 4)
        lap = min(6 * float(self._roaming.mean()) / self._speed, length * 1.2)
        self._wander = [wobble(rng, lap) for _ in range(2)]
        self._home = rng.uniform(0.1, 0.9, 2) * self._size
        self._heading = rng.choice([rng.normal(0, 0.2), rng.uniform(0, 7), rng.normal(1.57, 0.3)])
        self._growth = (not troupe.from_above) * rng.choice([0, rng.uniform(0, 1.2)])
        self._stride = log_uniform(rng, 8, 40)
        self._suppleness = rng.uniform(0, 0.012 if self._kind in ("vehicle", "box") else 0.06)
        if troupe.drawn:
            self._growth = self._suppleness = 0
        self._gap = rng.uniform(1.5, 6) if rng.random() < troupe.companions else None
        self._lead = rng.normal(0, 0.3) * height * troupe.from_above

    def placed(self, t: float) -> list[tuple[Pixels, Point, Point]]:
        """For each thing in the frame: its sprite, its affine map, and the place of its foot."""
        number, place, velocity = self._path(t)
        zoom = float(np.exp(self._growth * np.clip(place[1] / self._size[1] - 0.6, -0.8, 0.5)))
        if (np.abs(place - self._size / 2) > self._size / 2 + 2.5 * self.height * zoom).any():
            return []
        sprite = self._sprite(number)
        zoom *= max(self.height / TALLEST, 1)
        swing = self._suppleness * np.sin(6.3 * t / self._stride + np.array([0, 1, 2]))
        angle = np.arctan2(velocity[1], velocity[0]) if self._troupe.from_above else swing[0]
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = zoom * turn @ np.diag([(1 + 3 * swing[1]) * (-1) ** (number // LOOKS), 1])
        sides = np.array(sprite.shape[1::-1], float)
        if self._kind in ("person", "animal") and len(sprite) > 20:
            sprite = _stepping(sprite, 10 * float(swing[2]))
        places = [place]
        if self._gap:
            axis = int(self._troupe.from_above)
            place = place + turn[:, 0] * self._lead
            places.append(
                place + turn[:, axis] * (zoom * (sides[axis] - 2 * MARGIN - 2) + self._gap)
            )
        foot = np.array([0, zoom * (sides[1] / 2 - MARGIN)])
        return [
            (sprite, np.column_stack([linear, at - linear @ sides / 2]), at + foot) for at in places
        ]

    def _path(self, t: float) -> tuple[int, Point, Point]:
        if self._lingers:
            now, soon = (np.array([go(at) for go in self._wander]) for at in (t, t + 1))
            return 0, self._home + self._roaming * now, soon - now
        number = int(np.floor((t - self._middle) / self._period + 0.5))
        elapsed = t - self._middle - number * self._period
        elapsed -= np.clip(elapsed, -self._pause / 2, self._pause / 2)
        rng = np.random.default_rng([self._seed, number + 2**20])
        heading = self._heading + rng.normal(0, 0.08) + np.pi * (rng.random() < 0.3)
        velocity = self._speed * np.array([np.cos(heading), np.sin(heading)])
        return (
            number,
            self._home + rng.normal(0, 0.06, 2) * self._size + elapsed * velocity,
            velocity,
        )

    def _sprite(self, number: int) -> Pixels:
        if (look := number % LOOKS) not in self._sprites:
            x, y = self._home.astype(int)
            behind = np.median(self._backdrop[max(y - 20, 0) : y + 20 : 4, x], axis=0)
            height = min(self.height, TALLEST)
            sprite = draw_sprite(
                self._rng, self._kind, height, behind, self._library, self._troupe.drawn
            )
            blur = height * self._troupe.defocus * self._rng.random()
            sprite = np.pad(sprite, [(int(2 * blur),) * 2] * 2 + [(0, 0)])
            sprite = softened(sprite, blur)
            self._sprites[look] = sprite / max(float(sprite[..., 3].max()), 0.1)
        return self._sprites[look]


def _stepping(sprite: Pixels, spread: float) -> Pixels:
    """Move the lower half's sides together, as legs do."""
    height, width = sprite.shape[:2]
    rows, columns = np.indices((height, width), np.float32)
    squeeze = 1 + (abs(spread) * (2 * rows / height - 1)).clip(min=0)
    across = width / 2 + (columns - width / 2) * squeeze
    return floats(cv2.remap(sprite, across, rows, cv2.INTER_LINEAR))


class Cast:
    """All the foreground of a scene, under one light."""

    def __init__(
        self,
        rng: Generator,
        troupe: Troupe,
        backdrop: Pixels,
        length: int,
        library: Library,
        shadows: dict[str, float],
        settling: bool = False,
    ) -> None:
        """`shadows` has the odds of each kind of `Projection`, and of "none"."""
        shape: Shape = backdrop.shape[:2]
        usual, variety = log_uniform(rng, *troupe.heights), rng.uniform(0.1, 0.6)
        heights = usual * np.exp(rng.normal(0, variety, int(log_uniform(rng, *troupe.lanes))))
        self._lanes = [
            Lane(rng, troupe, height, backdrop, length, library, settling and rng.random() < 0.7)
            for height in np.sort(heights.clip(troupe.heights[0], 1.2 * troupe.heights[1])).tolist()
        ]
        kinds = [str(rng.choice(list(shadows), p=list(shadows.values())))]
        if kinds != ["none"] and not troupe.drawn and rng.random() < 0.5:
            kinds.append(str(rng.choice(["ambient", "ambient", "under", "mirror"])))
        if troupe.from_above:  # An arena's light is diffuse, so a dark shape is another animal.
            kinds = ["ambient" for kind in kinds if kind != "none"][:1]
        self._projections = [
            Projection(rng, kind, shape, usual) for kind in kinds if kind != "none"
        ]
        self._smear = (rng.random() < 0.3 and not troupe.drawn) * rng.uniform(0.1, 0.5)
        # People label a blurred rim as part of its thing. Between animals, that would close gaps.
        self._rim = 0.55 if troupe.from_above and not troupe.defocus else 0.4
        self._opacity, self._drawn = log_uniform(rng, troupe.opacity, 1), troupe.drawn

    def __call__(self, picture: Pixels, t: float, heat: float | None) -> tuple[Pixels, Labels]:
        """Draw the foreground and label it. With `heat`, things glow at about that brightness."""
        things, *images = np.zeros((1 + len(self._projections), *picture.shape[:2], 4), np.float32)
        for lane in self._lanes:
            earlier = lane.placed(t - self._smear) if self._smear else []
            for n, (sprite, affine, foot) in enumerate(lane.placed(t)):
                blur = np.abs(earlier[n][2] - foot) if n < len(earlier) else np.zeros(2)
                paste(things, sprite, affine, blur.clip(max=min(lane.height / 4, 8)))
                for projection, image in zip(self._projections, images, strict=True):
                    paste(image, sprite, projection.of(affine, foot, lane.height), np.zeros(2))
        alpha, paint = things[..., 3].copy(), floats(cv2.cvtColor(things, cv2.COLOR_RGBA2RGB))
        if self._drawn:  # Every pixel is wholly one thing or the other.
            paint, alpha = paint * rgb((alpha > 0.5) / np.maximum(alpha, 0.5)), floats(alpha > 0.5)
            images = [floats(image > 0.5) for image in images]
        lit = picture[..., 1]
        for projection, image in zip(self._projections, images, strict=True):
            picture = projection(picture, image)
        labels = (picture[..., 1] < (1 - VISIBLE_SHADE) * lit - 1) * np.uint8(SHADOW)
        labels[alpha > self._rim] = FOREGROUND
        if heat is not None:
            paint = 0.3 * paint + rgb((heat - 30) * alpha)
        hidden = 0 if heat is not None and self._opacity < 1 else picture * rgb(alpha)
        return floats(picture + self._opacity * (paint - hidden)), labels


def paste(canvas: Pixels, sprite: Pixels, affine: Point, blur: Point) -> None:
    height, width = sprite.shape[:2]
    corners = affine @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    left, top = np.maximum(corners.min(axis=1) - blur, 0).astype(int)
    right, bottom = np.minimum(corners.max(axis=1) + blur + 1, canvas.shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return
    shifted = affine - [[0, 0, left], [0, 0, top]]
    warped = cv2.warpAffine(sprite, shifted, (right - left, bottom - top))
    if blur.max() >= 2:
        warped = cv2.blur(warped, (int(blur[0]) | 1, int(blur[1]) | 1))
    part = canvas[top:bottom, left:right]
    part += warped - part * cv2.merge([warped[..., 3]] * 4)
