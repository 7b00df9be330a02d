"""A street filmed from above, with the ground truth of every pixel."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.synthetic import sprites
from unmingle.synthetic.canvas import Canvas, Pixels, overlay
from unmingle.synthetic.ground import HEIGHT, WIDTH, paint_ground

MIXED = (0.1, 0.9)
"""A pixel that an object covers by a share between these is left unscored."""


@dataclass(frozen=True)
class LabelledFrame:
    """One frame and its ground truth."""

    image: NDArray[np.uint8]
    """The frame, as (H, W, 3) uint8 in RGB order."""
    truth: NDArray[np.uint8]
    """The (H, W) labels, as `score_masks` takes them. Shadows count as background."""
    background: NDArray[np.uint8]
    """The empty street in this frame's light, without noise."""


@dataclass(frozen=True)
class Street:
    """A video of traffic and people under a passing cloud. Iterating yields each `LabelledFrame`.

    Parameters
    ----------
    frame_count : int
        The length. The same events happen at any length, so fewer frames make them faster.
    width : int
        The width in pixels, by default 640. The aspect ratio is 16:9.
    noise : float
        The standard deviation of the sensor's noise, in 8-bit counts.
    seed : int
        One seed always gives the same video.
    """

    frame_count: int = 150
    width: int = WIDTH
    noise: float = 2.5
    seed: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        return round(HEIGHT * self.width / WIDTH), self.width, 3

    def __len__(self) -> int:
        return self.frame_count

    def __iter__(self) -> Iterator[LabelledFrame]:
        rng = np.random.default_rng(self.seed)
        scale = self.width / WIDTH
        ground = paint_ground(rng).resized(scale)
        ground[..., 3] = 0
        objects = [(mover, mover.sprite.resized(scale)) for mover in _traffic()]
        empty = cv2.cvtColor(ground, cv2.COLOR_RGBA2RGB)
        # Drawing fresh noise would cost more than the rest; each frame takes a random slice.
        noise_pool = self.noise * rng.standard_normal(2 * empty.size, np.float32)
        for moment in np.linspace(0, 1, self.frame_count):
            scene = ground.copy()
            for mover, sprite in objects:
                x, y = scale * mover.position(moment)
                overlay(scene, sprite, x, y, scale * mover.height, mover.heading)
            light = _daylight(moment, self.width)
            noise = noise_pool[rng.integers(empty.size) :][: empty.size].reshape(self.shape)
            yield LabelledFrame(
                image=_to_uint8(cv2.cvtColor(scene, cv2.COLOR_RGBA2RGB) * light + noise),
                truth=_label(scene[..., 3]),
                background=_to_uint8(empty * light),
            )


@dataclass(frozen=True)
class _MovingObject:
    """Something on a straight path, by where it is in the first frame and in the last."""

    sprite: Canvas
    first: tuple[float, float]
    last: tuple[float, float]
    height: float = 4

    def position(self, moment: float) -> NDArray[np.float64]:
        return np.asarray(self.first + moment * np.subtract(self.last, self.first))

    @property
    def heading(self) -> float:
        across, down = np.subtract(self.last, self.first)
        return float(np.degrees(np.arctan2(down, across)))


def _traffic() -> list[_MovingObject]:
    """The moving objects. The grey car and the beige coat are camouflaged on purpose."""
    dark, fair = (52, 38, 30), (196, 160, 96)
    return [
        _MovingObject(sprites.car((200, 44, 40)), (150, 194), (1250, 194)),
        _MovingObject(sprites.car((44, 104, 196)), (-50, 195), (1050, 195)),
        _MovingObject(sprites.car((104, 108, 116)), (-250, 193), (850, 193)),
        _MovingObject(sprites.car((40, 164, 170)), (-560, 194), (540, 194)),
        _MovingObject(sprites.car((232, 232, 228)), (500, 142), (-450, 142)),
        _MovingObject(sprites.bus((240, 184, 40)), (760, 142), (-190, 142), height=6),
        _MovingObject(sprites.car((226, 110, 40)), (1020, 143), (70, 143)),
        _MovingObject(sprites.cyclist((226, 60, 120)), (700, 268), (60, 272)),
        _MovingObject(sprites.walker((204, 52, 48), dark), (70, 96), (260, 92)),
        _MovingObject(sprites.dog((112, 72, 40)), (92, 104), (286, 102), height=2),
        _MovingObject(sprites.walker((40, 70, 140), fair), (590, 90), (430, 100)),
        _MovingObject(sprites.walker((116, 60, 150), dark), (410, -30), (418, 84)),
        _MovingObject(sprites.walker((30, 130, 110), fair), (250, 340), (400, 296)),
        _MovingObject(sprites.walker((206, 186, 160), dark), (270, 298), (90, 294)),
    ]


def _daylight(moment: float, width: int) -> Pixels:
    """Each column's gain, (W, 3): the light warms, and a cloud dims it from left to right."""
    cloud = np.exp(-(((np.linspace(0, 1, width) - 6 * (moment - 0.7)) / 1.2) ** 2))
    warmth = 1 + moment * np.array([0.05, 0.01, -0.04])
    return np.outer(1 - 0.2 * cloud, warmth).astype(np.float32)


def _to_uint8(light: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(np.maximum(light, 0, out=light)))


def _label(coverage: Pixels) -> NDArray[np.uint8]:
    truth = np.full(coverage.shape, BACKGROUND, np.uint8)
    truth[coverage > MIXED[0]] = UNSCORED
    truth[coverage > MIXED[1]] = FOREGROUND
    return truth
