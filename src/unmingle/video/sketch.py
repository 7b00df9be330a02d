"""Whether pictures show the same view.

They do if fine detail has the same sign in both over a fair share of their area. Neither a change
of light nor an object in front of half of the scene undoes that.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Floats, Grid, blur, brightness

# A fine sketch tells a knock from a still camera; a coarse one tells a cut from a shaking camera.
SKETCH_PIXELS = (160 * 120, 40 * 30)
WITNESSES = 5  # Pictures on either side of a change of view that are compared.
TEXTURED = 0.12  # Likeness that the pictures of a view need, for it to be told from others.
CHANGED = 0.35  # Share of that likeness below which a picture shows something else.


def sketch(image: NDArray[Any]) -> list[Floats]:
    """For each size of sketch, a vector whose product with another is the pictures' likeness."""
    sketches = []
    for pixels in SKETCH_PIXELS:
        grid = Grid(*image.shape[:2])
        image = grid.scaled(math.sqrt(pixels / grid.pixels)).resample(image)
        detail = brightness(image)
        detail -= blur(detail, 5)
        size = np.abs(detail)
        signs = detail / (size + size.mean() / 4 + np.float32(1e-30))
        sketches.append(signs.ravel() / np.float32(math.sqrt(signs.size)))
    return sketches


class View:
    """What a few pictures of one view have in common."""

    def __init__(self, sketches: Sequence[list[Floats]]) -> None:
        self._sketches = [np.array(size) for size in zip(*sketches, strict=True)]
        pairs = np.triu_indices(len(sketches), min(1, len(sketches) - 1))
        self.likeness = np.array([np.median((s @ s.T)[pairs]) for s in self._sketches])

    def likeness_to(self, other: list[Floats]) -> Floats:
        """At each size, to the closest of the view's pictures."""
        return np.array([(own @ one).max() for own, one in zip(self._sketches, other, strict=True)])

    def excludes(self, other: list[Floats]) -> bool:
        return differ(self.likeness, self.likeness_to(other))

    def gives_way_to(self, others: Sequence[list[Floats]]) -> bool:
        """Whether these pictures are like one another, and none is like this view."""
        if len(others) < 2:
            return False
        across = np.max(list(map(self.likeness_to, others)), axis=0)
        return differ(np.minimum(self.likeness, View(others).likeness), across)


def differ(within: Floats, across: Floats) -> bool:
    return bool(((within > TEXTURED) & (across < CHANGED * within)).any())
