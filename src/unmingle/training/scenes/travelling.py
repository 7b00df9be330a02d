"""A clip from a camera that travels: layers at several depths, and things that it may follow."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes import backdrops, camera, dynamics
from unmingle.training.scenes.actors import paste
from unmingle.training.scenes.shadows import Point, Projection
from unmingle.training.scenes.sprites import MARGIN, draw_sprite
from unmingle.training.scenes.textures import (
    Effect,
    Library,
    Shape,
    colour,
    dead_leaves,
    flat,
    floats,
    fractal_noise,
    log_uniform,
    mix,
    region,
    rgb,
    softened,
    value_noise,
    waves,
    wobble,
)

FIGURES = {"person": 0.3, "vehicle": 0.22, "animal": 0.26, "boat": 0.06, "blob": 0.1, "box": 0.06}
PLACES = {"land": 0.72, "water": 0.14, "sky": 0.14}
HEIGHTS = {(0.06, 0.3): 0.32, (0.3, 0.8): 0.56, (0.8, 1.4): 0.12}  # In frame heights, with odds.
SUBJECTS = 0.08, 0.62, 0.18, 0.08, 0.04  # The chance of no moving thing, of one, and so on.


class Camera:
    """Turns, shakes and zooms. If it also travels, what is near slides past what is far.

    Depth is given as nearness, its inverse, which is 0 at the horizon and 1 at the subject.
    """

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self.middle, self.speed = np.array(shape[::-1]) / 2, log_uniform(rng, 0.15, 13)
        heading = rng.choice([0, np.pi]) + rng.normal(0, rng.choice([0.1, 0.3, 1.5]))
        self.velocity = self.speed * np.array([np.cos(heading), np.sin(heading)])
        parallax = rng.choice([0, rng.normal(0, 0.15), rng.uniform(-0.6, 1)], p=[0.3, 0.3, 0.4])
        self._travel = parallax * self.velocity + rng.normal(0, 0.1 * abs(parallax), 2)
        self._advance = (rng.random() < 0.25) * rng.normal(0, 0.006)
        self._zoom = (rng.random() < 0.3) * rng.normal(0, 0.008)
        self._sway = [wobble(rng, log_uniform(rng, 8, 60)) for _ in range(5)]
        self._unsteady = log_uniform(rng, 0.1, 3) * (1 + self.speed / 4)
        self._bob = self._unsteady * abs(parallax) * rng.uniform(0, 0.7)
        self._places = floats(np.dstack(np.meshgrid(*map(np.arange, shape[::-1]))) - self.middle)
        self.shutter = rng.choice([0, rng.uniform(0.2, 0.9)])

    def shake(self, t: float) -> Point:
        return np.array([self._unsteady * sway(t) for sway in self._sway[:2]])

    def shift(self, t: float, nearness: float) -> Point:
        """How far the middle of a layer has moved in the picture."""
        travelled = self._travel * t + self._bob * np.array([self._sway[2](t), self._sway[3](t)])
        return np.asarray(self.velocity * t + self.shake(t) + (nearness - 1) * travelled)

    def scale(self, t: float) -> float:
        return float(np.exp((self._zoom + self._advance) * t))

    def view(self, layer: Pixels, t: float, nearness: Pixels) -> Pixels:
        """A layer as it is seen. It is mirrored without end, and has a `nearness` for each row."""
        roll, far = self._unsteady * self._sway[4](t) / 300, self.shift(t, 0)
        turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        across, down = cv2.split(cv2.transform(self._places, turn * np.exp(-self._zoom * t)))
        down = down - np.float32(far[1])
        depth = np.interp(down[:, :1] + len(layer) / 2, np.arange(len(layer)), nearness)
        slide, shrink = self.shift(t, 1) - far, floats(np.exp(-self._advance * t * depth))
        across = shrink * across + floats(layer.shape[1] / 2 - far[0] - slide[0] * depth)
        down = shrink * down + floats(len(layer) / 2 - slide[1] * depth)
        seen = cv2.remap(layer, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        usual = float(depth.mean())
        smear = np.abs(self.shift(t + self.shutter, usual) - self.shift(t, usual))
        return floats(cv2.blur(seen, (int(smear[0]) | 1, int(smear[1]) | 1)))


class Subject:
    """A thing that moves, and bends as it goes. The camera keeps a `followed` one in view."""

    def __init__(
        self, rng: Generator, lens: Camera, sprite: Pixels, length: int, *, followed: bool
    ) -> None:
        self._lens, self._followed, self.height = lens, followed, len(sprite)
        self._home = lens.middle * (1 + rng.normal(0, 0.22 if followed else 0.5, 2).clip(-0.9, 0.9))
        speed, heading = log_uniform(rng, 0.25, 5), rng.choice([0, np.pi]) + rng.normal(0, 0.4)
        self._velocity = speed * np.array([np.cos(heading), np.sin(heading)])
        self._velocity *= min(0.15 * lens.speed / speed, 0.4) if followed else 1
        self._wander = [wobble(rng, log_uniform(rng, 12, 70)) for _ in range(3)]
        self._roaming, self._turning = log_uniform(rng, 0.2, 6), log_uniform(rng, 0.003, 0.15)
        self._growth = rng.normal(0, rng.choice([0.1, 0.1, 0.6])) / length
        room = self.height // 8
        self._sprite = floats(np.pad(sprite, [(room, room), (room, room), (0, 0)]))
        shape, period = self._sprite.shape[:2], log_uniform(rng, 10, 60)
        grain = max(self.height * log_uniform(rng, 0.15, 0.6), 2)
        self._bends = [waves(rng, shape, grain, 1, period) for _ in range(2)]
        supple = self.height * log_uniform(rng, 0.002, 0.07)
        self._supple = floats(supple * np.linspace(rng.uniform(0.1, 1), 1.3, shape[0])[:, None])
        self._foot = np.array([0, self.height / 2 - MARGIN])

    def place(self, t: float) -> Point:
        carried = self._lens.shake(t) if self._followed else self._lens.shift(t, 1)
        wandered = self._roaming * np.array([self._wander[0](t), self._wander[1](t) / 2])
        return np.asarray(self._home + self._velocity * t + carried + wandered)

    def draw(self, things: Pixels, shadows: Pixels, light: Projection, t: float) -> None:
        rows, columns = np.indices(self._sprite.shape[:2], np.float32)
        across, down = (self._supple * bend(t) for bend in self._bends)
        sprite = floats(
            cv2.remap(self._sprite, columns + across, rows + down / 2, cv2.INTER_LINEAR)
        )
        angle, zoom = self._turning * self._wander[2](t), np.exp(self._growth * t)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear, place = zoom * self._lens.scale(t) * turn, self.place(t)
        affine = np.column_stack([linear, place - linear @ sprite.shape[1::-1] / 2])
        paste(things, sprite, affine, np.abs(self.place(t + self._lens.shutter) - place))
        foot = place + linear @ self._foot
        paste(shadows, sprite, light.of(affine, foot, self.height), np.zeros(2))


def film(
    rng: Generator, shape: Shape, length: int, library: Library
) -> tuple[NDArray[np.uint8], Pixels]:
    """Frames, and the share of each pixel that moving things cover."""
    lens, wide = Camera(rng, shape), (3 * shape[0] // 2, 3 * shape[1] // 2)
    place = str(rng.choice(list(PLACES), p=list(PLACES.values())))
    ground, nearness, stir = _ground(rng, wide, length, library, place)
    scenery = [_scenery(rng, wide, library) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
    scenery = sorted(scenery if place == "land" else [], key=lambda layer: layer[1])
    usual = shape[0] * log_uniform(rng, *list(HEIGHTS)[rng.choice(3, p=list(HEIGHTS.values()))])
    subjects, behind = [], np.median(ground[::8, ::8], axis=(0, 1))
    for n in range(rng.choice(len(SUBJECTS), p=SUBJECTS)):
        kind = str(rng.choice(list(FIGURES), p=list(FIGURES.values())))
        height = max(usual * (log_uniform(rng, 0.3, 1) if n else 1), 6)
        height *= 0.7 if kind in ("vehicle", "boat", "box") else 1
        sprite = draw_sprite(rng, kind, height, behind, library)[:, :: rng.choice([-1, 1])]
        sprite = _patterned(rng, sprite, library) if rng.random() < 0.55 else sprite
        followed = rng.random() < (0.25 if n else 0.7 if place == "land" else 1)
        subjects.append(Subject(rng, lens, sprite, length, followed=followed))
    kinds = {"land": ["ground", "under", "under"], "water": ["mirror", "wake"], "sky": ["ambient"]}
    light = Projection(rng, str(rng.choice(kinds[place])), shape, usual)
    lit = place != "sky" and rng.random() < 0.7
    wake = _wake(rng, shape, lens, subjects[0]) if subjects and rng.random() < 0.25 else None
    grey, sensor = rng.random() < 0.2, _sensor(rng, shape, length)

    frames, covers = [], []
    for t in np.arange(length) - length / 2:
        things, shadows = np.zeros((2, *shape, 4), np.float32)
        for subject in subjects[::-1]:
            subject.draw(things, shadows, light, t)
        picture, cover = lens.view(stir(ground, t), t, nearness), things[..., 3].copy()
        picture = light(picture, shadows) if lit else picture
        picture = wake(picture, t) if wake else picture
        layers = [(x, lens.view(each, t, np.full(len(each), x, "f"))) for each, x in scenery]
        for depth, layer in sorted([*layers, (1, things)], key=lambda each: each[0]):
            picture = picture * rgb(1 - layer[..., 3]) + cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB)
            cover *= 1 - layer[..., 3] if depth > 1 else 1
        for effect in sensor:
            picture = effect(picture, t)
        frame = cv2.convertScaleAbs(np.maximum(picture, 0))
        frames.append(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None] if grey else frame)
        covers.append(cover)
    return np.array(frames), np.array(covers)


def _texture(rng: Generator, shape: Shape, library: Library) -> Pixels:
    """From a bare wall to a thicket or a crowd."""
    picture = (
        backdrops.street(rng, shape, library) if rng.random() < 0.5 else dead_leaves(rng, shape)
    )
    picture = backdrops.ground(rng, shape) if rng.random() < 0.25 else picture
    leaves = fractal_noise(rng, shape, log_uniform(rng, 2, 16), log_uniform(rng, 0.6, 3))
    return floats(picture * rgb(np.exp(log_uniform(rng, 0.02, 0.5) * leaves)))


def _ground(
    rng: Generator, shape: Shape, length: int, library: Library, place: str
) -> tuple[Pixels, Pixels, Effect]:
    """The farthest layer, the nearness of its rows, and what stirs in it."""
    below = floats(np.linspace(-1, 1, shape[0]) - rng.uniform(-0.7, 0.4))
    nearness = floats(rng.uniform(0, 0.9) + below.clip(min=0) * log_uniform(rng, 0.2, 2))
    ragged = log_uniform(rng, 0.005, 0.2) * fractal_noise(rng, shape, 40)
    floor = floats((60 * (below[:, None] + ragged)).clip(0, 1))
    picture = _texture(rng, shape, library)
    if place == "land":
        picture = mix(picture, _texture(rng, shape, library), floor * (rng.random() < 0.75))
        for _ in range(rng.choice([0, 0, 3, 25])):  # Parked things, or onlookers.
            sprite = _bystander(rng, shape, library)
            at = np.column_stack([np.eye(2), rng.uniform(-20, shape[::-1])])
            layer = floats(cv2.warpAffine(sprite, at, shape[::-1]))
            picture = picture * rgb(1 - layer[..., 3]) + layer[..., :3]
        where, sway = region(rng, shape), dynamics.sway(rng, shape, 3)
        if rng.random() < 0.25:
            return floats(picture), nearness, lambda x, t: mix(x, sway(x, t), where)
        return floats(picture), nearness, lambda x, t: x
    if place == "water":
        water = dynamics.water(rng, shape, length)
        return picture, nearness, lambda x, t: mix(x, water(x, t), floor)
    sky = flat(shape, (colour(rng) + 2 * rng.uniform(90, 250)) / 3)
    sky *= rgb(np.exp(log_uniform(rng, 0.003, 0.15) * fractal_noise(rng, shape, 80, 1.5)))
    shows = softened(floats(1 - region(rng, shape)), log_uniform(rng, 0.5, 12))
    billows = waves(rng, shape, log_uniform(rng, 8, 50), 1.3, log_uniform(rng, 20, 200))
    depth = log_uniform(rng, 0.2, 15)
    return mix(sky, picture, shows), nearness, lambda x, t: x + rgb(depth * billows(t))


def _patterned(rng: Generator, sprite: Pixels, library: Library) -> Pixels:
    """Real things have as much detail as their surroundings."""
    shape, alpha = (len(sprite), sprite.shape[1]), sprite[..., 3:]
    pattern = _texture(rng, (shape[0] + 16, shape[1] + 16), library)[: shape[0], : shape[1]]
    paint = sprite[..., :3] + rng.uniform(0, 0.8) * (pattern * alpha - sprite[..., :3])
    spots = np.tanh(2 * fractal_noise(rng, shape, log_uniform(rng, 3, 16)))
    return floats(np.dstack([paint * rgb(np.exp(rng.uniform(0, 0.7) * spots)), alpha]))


def _bystander(rng: Generator, shape: Shape, library: Library) -> Pixels:
    kind = str(rng.choice(["person", "person", "vehicle", "blob", "box"]))
    return draw_sprite(rng, kind, shape[0] * log_uniform(rng, 0.08, 0.4), colour(rng), library)


def _scenery(rng: Generator, shape: Shape, library: Library) -> tuple[Pixels, float]:
    """Trunks and fences, rocks or foliage, as premultiplied RGBA; and its nearness."""
    cover, kind = np.zeros(shape, np.float32), rng.random()
    if kind < 0.45:
        width, slant = log_uniform(rng, 1.5, 30), rng.normal(0, 25)
        for x in rng.uniform(0, shape[1], int(log_uniform(rng, 1, 2 + 90 / width))):
            top = int(rng.choice([0, 0, 0, rng.uniform(0.3, 0.7)]) * shape[0])
            ends = (int(x), top), (int(x + slant + rng.normal(0, 10)), shape[0])
            cv2.line(cover, *ends, (1,), int(1 + width * rng.uniform(0.5, 1.3)))
    else:
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
        outward = rows if kind < 0.8 else [-rows, columns, -columns][rng.integers(3)]
        field = outward + rng.normal(0, 0.3) * columns - rng.uniform(0.15, 0.6)
        field += log_uniform(rng, 0.03, 0.3) * fractal_noise(rng, shape, log_uniform(rng, 10, 70))
        cover = floats((40 * field).clip(0, 1))
    layer = np.dstack([_texture(rng, shape, library) * rgb(cover), cover])
    nearness = log_uniform(rng, 1.2, 3.5) if rng.random() < 0.75 else rng.uniform(0.5, 1)
    return softened(floats(layer), log_uniform(rng, 0.4, 1.5)), nearness


def _wake(rng: Generator, shape: Shape, lens: Camera, subject: Subject) -> Effect:
    """Spray, dust or smoke that trails behind a subject."""
    size = subject.height * rng.uniform(0.2, 0.6)
    reach = size * log_uniform(rng, 1.5, 6)
    offset = lens.velocity / lens.speed * reach * rng.uniform(0.5, 1) + (0, subject.height * 0.35)
    churn = waves(rng, shape, log_uniform(rng, 2, 14), 1.3, log_uniform(rng, 5, 40))
    tone, density = flat(shape, [rng.uniform(150, 260)] * 3), log_uniform(rng, 0.5, 4)
    rows, columns = np.indices(shape, np.float32)
    blotches, nearness = value_noise(rng, shape, size + 2), np.ones(shape[0], np.float32)

    def effect(picture: Pixels, t: float) -> Pixels:
        x, y = (subject.place(t) + offset).tolist()
        pattern = lens.view(churn(t) + blotches, t, nearness)
        inside = 1 - ((columns - x) / reach) ** 2 - ((rows - y) / size) ** 2 + 0.25 * pattern
        return mix(picture, tone + rgb(10 * pattern), floats((density * inside).clip(0, 0.95)))

    return effect


def _sensor(rng: Generator, shape: Shape, length: int) -> list[Effect]:
    """Haze, the lens, exposure and grain, and at times a caption or black bars."""
    haze, veil = (rng.random() < 0.2) * rng.uniform(0.2, 0.7), rng.uniform(120, 230)
    blur = rng.choice([0, rng.uniform(0.3, 0.9)])
    effects: list[Effect] = [lambda x, t: softened(x * (1 - haze) + haze * veil, blur)]
    effects += [camera.exposure(rng, shape, 30 * length)] * (rng.random() < 0.3)
    effects.append(camera.grain(rng, shape, length, 2, grey=False))
    effects += [camera.clock(rng, shape, length)] * (rng.random() < 0.05)
    if rng.random() < 0.1:
        bars = rng.integers(0, 22, (2, 2)) * rng.integers(2, size=(2, 1))
        inner = np.ones(np.subtract(shape, bars.sum(axis=1)), np.float32)
        effects.append(lambda x, t: x * rgb(np.pad(inner, bars)))
    return effects
