"""A TIFF's pages as arrays with named axes, whatever kind of metadata says so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from unmingle.media.stack.chain import Page

Axes = tuple[tuple[str, int], ...]
"""tifffile's code and the length of each axis along which pages lie, the slowest first."""

SEQUENCES = "TZIQ"
"""Time, and what stands for it in a stack that has no other axis: slices, and the unnamed."""


class Plane(NamedTuple):
    """Where the samples of one page's worth of an array are."""

    path: Path
    offset: int
    """Of the IFD that describes them."""
    start: int | None = None
    """Of the samples, if they are uncompressed and may have no IFD of their own."""
    segments: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    """The strips' offsets and sizes, if tifffile knows better than the IFD."""


@dataclass(frozen=True)
class Series:
    axes: Axes
    plane: Callable[[int], Plane | None]
    """From a place in the flattened array. None if it is lost."""
    name: str = ""
    pages: Sequence[Page | None] = ()
    """The planes' own pages, where they have been read and nothing else vouches for them."""
    samples_are_channels: bool = False
    """Whether the metadata calls a pixel's samples channels, so that the last is not alpha."""


def size_of(axes: Axes) -> int:
    return math.prod(length for _, length in axes)


def page_axes(codes: str, shape: Sequence[int], page: Sequence[int]) -> tuple[Axes, bool]:
    """The axes of an array that lie outside its pages, and whether C is one of those inside."""
    axes = tuple((code, int(n)) for code, n in zip(codes, shape, strict=True) if n > 1)
    outside = max(len(axes) - sum(n > 1 for n in page), 0)
    return axes[:outside], any(code == "C" for code, _ in axes[outside:])


def grown(axes: Axes, count: int) -> Axes:
    """The axes, made long enough in time for `count` pages, as when more were appended."""
    if count <= size_of(axes):
        return axes
    if axes and axes[0][0] in SEQUENCES:
        return ((axes[0][0], -(-count // size_of(axes[1:]))), *axes[1:])
    return (("I", -(-count // size_of(axes))), *axes)


def listed(planes: Sequence[Plane | None]) -> Callable[[int], Plane | None]:
    return lambda index: planes[index] if index < len(planes) else None
