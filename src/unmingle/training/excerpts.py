"""Excerpts: a few consecutive frames as the network is shown them, with their labels."""

from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unmingle.metrics import UNSCORED
from unmingle.training.scenes.actors import Labels
from unmingle.video.methods.network.features import PLANES, Inputs, neighbours, padded

FRAMES, HEIGHT, WIDTH = 4, 192, 256
ALIGNMENT = 4  # Pixels. A crop starts on a multiple of this, so that it holds whole cells.

EXCERPT = np.dtype(
    [
        ("planes", np.int8, (FRAMES, PLANES, HEIGHT // 2, WIDTH // 2)),
        ("cells", np.float16, (FRAMES, 8, HEIGHT // 4, WIDTH // 4)),
        ("labels", np.uint8, (FRAMES, HEIGHT, WIDTH)),
        ("size", np.int64, 2),  # Of the part that is used. Nothing is, in an empty place.
    ]
)
Excerpts = NDArray[Any]

# Mirroring exchanges the left and right pixels of each square, and turns the flow round.
_MIRRORED_PLANES = [plane ^ 1 if plane < 12 else plane for plane in range(PLANES)]
_MIRRORED_CELLS = [1, 1, 1, 1, -1, 1, -1, 1]
_RED_LESS_BLUE = slice(16, 19, 2)  # The planes whose sign changes when those two are exchanged.


def open_excerpts(path: Path, count: int | None = None) -> Excerpts:
    """A file that several processes can fill. With a `count`, it is made anew."""
    return np.memmap(path, EXCERPT, "w+" if count else "r+", shape=count)


def put_excerpt(excerpts: Excerpts, place: int, inputs: Inputs, labels: Labels) -> None:
    height, width = (2 * side for side in inputs.planes.shape[2:])
    excerpts["planes"][place, ..., : height // 2, : width // 2] = inputs.planes
    excerpts["cells"][place, ..., : height // 4, : width // 4] = inputs.cells
    excerpts["labels"][place] = UNSCORED
    excerpts["labels"][place, :, : labels.shape[1], : labels.shape[2]] = labels
    excerpts["size"][place] = height, width


def batch_neighbours(first: Tensor, count: int) -> Tensor:
    """The neighbours of each frame in so many excerpts, from those in the `first`."""
    starts = FRAMES * torch.arange(count, device=first.device)
    return (first[:, None, :FRAMES] + starts[:, None]).flatten(1)


class Crops:
    """Random crops of some of the excerpts. A crop depends only on the seed and its number."""

    def __init__(
        self, excerpts: Excerpts, places: NDArray[np.intp], side: int, seed: int, device: str
    ) -> None:
        self._places, self._seed, self._sizes = places, seed, np.array(excerpts["size"])
        self._shape = np.minimum(
            [padded(side), padded(4 * side // 3)], self._sizes[places].max(axis=0)
        )
        # One block of bytes, which stays in its file on the CPU.
        block = torch.from_numpy(excerpts.view(np.uint8).reshape(len(excerpts), -1)).to(device)
        self._fields = []
        for name, dtype in (
            ("planes", torch.int8),
            ("cells", torch.float16),
            ("labels", torch.uint8),
        ):
            form, start = EXCERPT.fields[name][:2]  # type: ignore[index]
            field = block[:, start : start + form.itemsize].view(dtype)
            self._fields.append(field.view(len(excerpts), *form.shape))
        self._neighbours = torch.from_numpy(neighbours(FRAMES)).to(device)
        self._planes = torch.tensor(_MIRRORED_PLANES, device=device)
        self._signs = torch.tensor(_MIRRORED_CELLS, device=device).view(-1, 1, 1)

    def of(self, places: NDArray[np.intp], seed: int) -> Self:
        """Crops of other excerpts of the same file."""
        other = copy(self)
        other._places, other._seed = places, seed
        return other

    def __len__(self) -> int:
        return 2**22  # There is no end to them. This is more than any run draws.

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, ...]:
        """The network's arguments and the labels. Half are mirrored, and half recoloured."""
        planes, cells, labels = map(torch.stack, zip(*map(self._crop, numbers), strict=True))
        planes[1::2] = planes[1::2].flip(-1)[:, :, self._planes]
        cells[1::2] = cells[1::2].flip(-1) * self._signs
        labels[1::2] = labels[1::2].flip(-1)
        first_half = len(numbers) // 2
        planes[:first_half, :, _RED_LESS_BLUE] *= -1
        cells[:first_half, :, :3] = cells[:first_half, :, :3].flip(2)
        around = batch_neighbours(self._neighbours, len(numbers))
        return planes.flatten(0, 1), cells.flatten(0, 1), around, labels.flatten(0, 1)

    def _crop(self, number: int) -> list[Tensor]:
        rng = np.random.default_rng([self._seed, number])
        place = int(self._places[rng.integers(len(self._places))])
        spare = np.maximum(self._sizes[place] - self._shape, 0)
        top, left = corner = ALIGNMENT * rng.integers(spare // ALIGNMENT + 1)
        bottom, right = corner + self._shape
        return [
            field[place, :, ..., top // stride : bottom // stride, left // stride : right // stride]
            for field, stride in zip(self._fields, (2, 4, 1), strict=True)
        ]
