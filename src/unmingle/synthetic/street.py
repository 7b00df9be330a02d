"""A street filmed from above, with the truth about every pixel."""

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
"""A pixel that an object covers by a share between these is neither one thing nor the other."""


@dataclass(frozen=True)
class Shot:
    """One frame and its truth."""

    image: NDArray[np.uint8]
    """(H, W, 3) in RGB order."""
    truth: NDArray[np.uint8]
    """(H, W), in the labels of `unmingle.metrics`. Shadows count as background."""
    background: NDArray[np.uint8]
    """The empty street in this frame's light, without noise."""


@dataclass(frozen=True)
class Street:
    """Traffic and people under a passing cloud. Iterate to render; a seed always gives one film.

    The story is the same at any length and size: fewer frames make everything move faster.
    """

    frame_count: int = 150
    width: int = WIDTH
    noise: float = 2.5
    """The sensor's standard deviation, in 8-bit counts."""
    seed: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        return round(HEIGHT * self.width / WIDTH), self.width, 3

    def __len__(self) -> int:
        return self.frame_count

    def __iter__(self) -> Iterator[Shot]:
        rng = np.random.default_rng(self.seed)
        scale = self.width / WIDTH
        ground = paint_ground(rng).shrunk(scale)
        ground[..., 3] = 0
        cast = [(mover, mover.look.shrunk(scale)) for mover in _cast()]
        empty = cv2.cvtColor(ground, cv2.COLOR_RGBA2RGB)
        # Drawing fresh noise would cost more than the rest; each frame takes a random stretch.
        static = self.noise * rng.standard_normal(2 * empty.size, np.float32)
        for moment in np.linspace(0, 1, self.frame_count):
            scene = ground.copy()
            for mover, sprite in cast:
                x, y = scale * mover.position(moment)
                overlay(scene, sprite, x, y, scale * mover.height, mover.heading)
            light = _daylight(moment, self.width)
            noise = static[rng.integers(empty.size) :][: empty.size].reshape(self.shape)
            yield Shot(
                image=_expose(cv2.cvtColor(scene, cv2.COLOR_RGBA2RGB) * light + noise),
                truth=_label(scene[..., 3]),
                background=_expose(empty * light),
            )


@dataclass(frozen=True)
class _Mover:
    """Something on a straight path, by where it is in the first frame and in the last."""

    look: Canvas
    first: tuple[float, float]
    last: tuple[float, float]
    height: float = 4

    def position(self, moment: float) -> NDArray[np.float64]:
        return np.asarray(self.first + moment * np.subtract(self.last, self.first))

    @property
    def heading(self) -> float:
        across, down = np.subtract(self.last, self.first)
        return float(np.degrees(np.arctan2(down, across)))


def _cast() -> list[_Mover]:
    """No frame is empty, and the grey car and the beige coat are close to what lies under them."""
    dark, fair = (52, 38, 30), (196, 160, 96)
    return [
        _Mover(sprites.car((200, 44, 40)), (150, 194), (1250, 194)),
        _Mover(sprites.car((44, 104, 196)), (-50, 195), (1050, 195)),
        _Mover(sprites.car((104, 108, 116)), (-250, 193), (850, 193)),
        _Mover(sprites.car((40, 164, 170)), (-560, 194), (540, 194)),
        _Mover(sprites.car((232, 232, 228)), (500, 142), (-450, 142)),
        _Mover(sprites.bus((240, 184, 40)), (760, 142), (-190, 142), height=6),
        _Mover(sprites.car((226, 110, 40)), (1020, 143), (70, 143)),
        _Mover(sprites.cyclist((226, 60, 120)), (700, 268), (60, 272)),
        _Mover(sprites.walker((204, 52, 48), dark), (70, 96), (260, 92)),
        _Mover(sprites.dog((112, 72, 40)), (92, 104), (286, 102), height=2),
        _Mover(sprites.walker((40, 70, 140), fair), (590, 90), (430, 100)),
        _Mover(sprites.walker((116, 60, 150), dark), (410, -30), (418, 84)),
        _Mover(sprites.walker((30, 130, 110), fair), (250, 340), (400, 296)),
        _Mover(sprites.walker((206, 186, 160), dark), (270, 298), (90, 294)),
    ]


def _daylight(moment: float, width: int) -> Pixels:
    """Each column's gain, (W, 3): the light warms, and a cloud dims it from left to right."""
    cloud = np.exp(-(((np.linspace(0, 1, width) - 6 * (moment - 0.7)) / 1.2) ** 2))
    warmth = 1 + moment * np.array([0.05, 0.01, -0.04])
    return np.outer(1 - 0.2 * cloud, warmth).astype(np.float32)


def _expose(light: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(np.maximum(light, 0, out=light)))


def _label(coverage: Pixels) -> NDArray[np.uint8]:
    truth = np.full(coverage.shape, BACKGROUND, np.uint8)
    truth[coverage > MIXED[0]] = UNSCORED
    truth[coverage > MIXED[1]] = FOREGROUND
    return truth
