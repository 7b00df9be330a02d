"""Random silhouettes of people, vehicles, animals and blobs, as polygons about one unit high."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.training.scenes.textures import log_uniform

_ANGLES = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Part:
    outline: NDArray[np.float64]
    """(N, 2) points x, y. The figure stands on (0, 0), and reaches to about y = −1."""
    paint: int
    """Parts with one number have one colour. Number 3 is mostly dark, as tyres and hair are."""


def _oval(rng: Generator, x: float, y: float, across: float, down: float, paint: int) -> Part:
    squareness = rng.uniform(0.6, 1)
    ring = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** squareness * rng.normal(1, 0.06, (len(_ANGLES), 1))
    return Part(ring * (across, down) + (x, y), paint)


def _limb(
    rng: Generator, x: float, y: float, length: float, width: float, swing: float, paint: int
) -> Part:
    """An arm or a leg of two segments, which hangs from (x, y)."""
    angles = np.cumsum(rng.normal(0, swing, 2))
    steps = length / 2 * np.column_stack([np.sin(angles), np.cos(angles)])
    spine = np.cumsum([(x, y), *steps], axis=0)
    sides = width * np.column_stack([np.cos(angles), -np.sin(angles)])[[0, 0, 1]]
    sides *= [[1], [0.8], [0.6]]
    return Part(np.concatenate([spine + sides, (spine - sides)[::-1]]), paint)


def person(rng: Generator) -> list[Part]:
    girth = rng.uniform(0.08, 0.15)
    legs = [_limb(rng, side * girth / 2, -0.5, 0.52, 0.55 * girth, 0.2, 0) for side in (-1, 1)]
    swing, sleeve = log_uniform(rng, 0.1, 1), int(rng.integers(1, 3))
    arms = [_limb(rng, side * girth, -0.8, 0.38, 0.04, swing, sleeve) for side in (-1, 1)]
    trunk = _oval(rng, 0, -0.64, 1.15 * girth, 0.22, 1)
    head = [_oval(rng, 0, -0.91, 0.055, 0.08, 2), _oval(rng, 0, -0.96, 0.058, 0.045, 3)]
    badge = _oval(
        rng, rng.normal(0, 0.08), rng.uniform(-0.75, -0.4), 0.05, 0.06, int(rng.integers(5))
    )
    return [*legs, trunk, *arms, *head, badge]


def vehicle(rng: Generator) -> list[Part]:
    half, roof = log_uniform(rng, 0.45, 1.4), rng.uniform(0.55, 0.9)
    wheels = [_oval(rng, side * 0.7 * half, -0.15, 0.14, 0.16, 3) for side in (-1, 1)]
    body = [_oval(rng, 0, -0.38, half, 0.28, 0), _oval(rng, 0, -0.7, roof * half, 0.3, 0)]
    window = _oval(rng, 0, -0.68, 0.8 * roof * half, rng.uniform(0.08, 0.16), 1)
    lamps = [_oval(rng, side * 0.7 * half, -0.32, 0.1, 0.05, 2) for side in (-1, 1)]
    underside = _oval(rng, 0, -0.16, 0.95 * half, rng.uniform(0.05, 0.16), 3)
    return [*wheels, *body, underside, window, *lamps]


def boat(rng: Generator) -> list[Part]:
    """A long hull, a board or a bicycle, with people on it."""
    half, depth = log_uniform(rng, 0.4, 3), rng.uniform(0.1, 0.4)
    hull = np.array([(-1, -depth), (1, -depth), (0.85, 0), (-0.85, 0)]) * (half, 1)
    places = rng.uniform(-0.7, 0.7, rng.integers(4)) * half
    crew = [
        Part((part.outline * (1.3, 1) + (x, 0.15)).clip(max=(np.inf, 0)), part.paint)
        for x in places
        for part in person(rng)
    ]
    return [*crew, Part(hull, 4)]


def animal(rng: Generator) -> list[Part]:
    half, thin = rng.uniform(0.3, 0.7), log_uniform(rng, 0.015, 0.07)
    legs = [_limb(rng, x, -0.45, 0.45, thin, 0.3, 0) for x in rng.uniform(-half, half, 3) * 0.7]
    tail = _limb(rng, -half, -0.55, 0.5, thin, 1.5, 0)
    neck = _oval(rng, 0.8 * half, -0.72, 0.09, 0.2, 0)
    body = [_oval(rng, 0, -0.52, half, 0.22, 1), _oval(rng, 0, -0.62, 0.9 * half, 0.13, 0)]
    return [*legs, tail, neck, *body, _oval(rng, 0.9 * half, -0.9, 0.14, 0.1, 0)]


def blob(rng: Generator) -> list[Part]:
    count, paints = int(log_uniform(rng, 1, 16)), int(rng.integers(1, 5))
    places = rng.normal((0, -0.4), 0.1 * np.sqrt(count), (count, 2))
    return [
        _oval(rng, x, y, rng.uniform(0.12, 0.45), rng.uniform(0.12, 0.4), int(rng.integers(paints)))
        for x, y in places
    ]


def box(rng: Generator) -> list[Part]:
    """A parcel, a bus or a lorry: a rectangle, with rectangles on it at times."""
    half, corners = log_uniform(rng, 0.2, 1.5), np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    parts = [Part(corners * (half, 0.5) - (0, 0.5), 0)]
    for paint in rng.integers(1, 4, rng.choice([0, 0, 1, 3, 6])).tolist():
        sides = rng.uniform(0.08, 0.5, 2)
        centre = rng.uniform(-1, 1, 2) * (1 - sides)
        parts.append(Part((corners * sides + centre) * (half, 0.5) - (0, 0.5), paint))
    return parts


def body(rng: Generator) -> list[Part]:
    """An insect, a fish, a mouse or a cell from above: an oval, with legs or a tail at times."""
    half, thin = log_uniform(rng, 0.5, 2), rng.uniform(0.03, 0.08)
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    parts = [Part(np.column_stack([half * np.cos(angles), 0.5 * np.sin(angles) - 0.5]), 0)]
    limbs = [
        _limb(rng, rng.uniform(-0.8, 0.8) * half, -0.5, rng.uniform(0.8, 1.6), thin, 1.5, 0)
        for _ in range(rng.choice([0, 0, 0, 1, 6]))
    ]
    return limbs + parts


def wheel(rng: Generator) -> list[Part]:
    """A ring, a frame or a wheel with spokes: what is behind shows through its middle."""
    angles = np.linspace(0, 2 * np.pi, rng.choice([5, 33, 33])) + np.pi / 4
    rim = 0.5 * np.column_stack([log_uniform(rng, 0.8, 1.4) * np.cos(angles), np.sin(angles)])
    ring = np.concatenate([rim, rng.uniform(0.4, 0.88) * rim[::-1]])
    turns = rng.uniform(0, np.pi) + np.linspace(0, np.pi, rng.choice([0, 0, 0, 2, 4]), False)
    bar = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    spokes = (0.45 * bar.real + 0.02j * bar.imag) * np.exp(1j * turns[:, None])
    outlines = [ring, *(np.column_stack([spoke.real, spoke.imag]) for spoke in spokes)]
    return [Part(outline - (0, 0.5), 0) for outline in outlines]


FIGURES: dict[str, Callable[[Generator], list[Part]]] = {
    figure.__name__: figure for figure in (person, vehicle, boat, animal, blob, box, body, wheel)
}
