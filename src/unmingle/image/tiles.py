"""Overlapping tiles that depend only on an image's size, and the threads that work on them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil
from typing import Self, TypeVar

from unmingle.cpu import serial_blas
from unmingle.image.samples import Indices, Window
from unmingle.progress import Progress

Result = TypeVar("Result")

SIDE = 256  # Pixels at most: a tile's arrays stay near the cache, and small images still get four.
MARGIN = 14  # Pixels. Similar patches reach 10; filters and earlier rounds add a little.


@dataclass(frozen=True)
class Tile:
    core: Window
    """The part of the image that this tile writes."""
    window: Window
    """The part that it reads: the core and a margin."""

    @classmethod
    def widening(cls, rows: slice, columns: slice) -> Self:
        return cls((rows, columns), (_widen(rows), _widen(columns)))

    def inner(self, rim: int = 0) -> Window:
        """Where the core, widened by `rim` pixels, lies within the window."""
        rows, columns = (
            slice(max(core.start - window.start - rim, 0), core.stop - window.start + rim)
            for core, window in zip(self.core, self.window, strict=True)
        )
        return rows, columns


@dataclass(frozen=True)
class Workers:
    threads: int
    progress: Progress

    def over_tiles(
        self, stage: str, task: Callable[[Tile], Result], tiles: list[Tile]
    ) -> Iterator[Result]:
        """Run `task` on each tile, and give the results in their order."""
        self.progress(stage, 0, len(tiles))
        with serial_blas:
            pool = ThreadPoolExecutor(self.threads, "unmingle-tile")
            try:
                for done, result in enumerate(pool.map(task, tiles), 1):
                    self.progress(stage, done, len(tiles))
                    yield result
            finally:
                pool.shutdown(cancel_futures=True)

    def finish(self, stage: str, task: Callable[[Tile], None], tiles: list[Tile]) -> None:
        """Run a task that writes its own results."""
        for _ in self.over_tiles(stage, task, tiles):
            pass


def tiles_of(shape: tuple[int, ...], side: int | None = None) -> list[Tile]:
    cuts = (_cut(length, side or SIDE) for length in shape[:2])
    return [Tile.widening(rows, columns) for rows, columns in product(*cuts)]


def tiles_around(y: Indices, x: Indices) -> list[Tile]:
    """Small tiles whose cores hold all of some pixels, and do not overlap."""
    cells = defaultdict(list)
    for pixel in zip(y.tolist(), x.tolist(), strict=True):
        cells[pixel[0] // SIDE, pixel[1] // SIDE].append(pixel)
    return [
        Tile.widening(*(slice(min(side), max(side) + 1) for side in zip(*pixels, strict=True)))
        for pixels in cells.values()
    ]


def _cut(length: int, side: int) -> list[slice]:
    parts = ceil(length / side)
    return [slice(*ends) for ends in pairwise(length * part // parts for part in range(parts + 1))]


def _widen(core: slice) -> slice:
    return slice(max(core.start - MARGIN, 0), core.stop + MARGIN)
