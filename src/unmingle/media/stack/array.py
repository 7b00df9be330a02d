"""An array as a clip. One of Dask, Zarr, xarray or HDF5 is read only where frames are wanted."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.channels import RGB, Choice, choose, refuse_choice, unchosen
from unmingle.media.clip import Clip, Image, check_length, check_size, even_times
from unmingle.media.stack.chunks import ChunkReader, chunk_starts
from unmingle.media.stack.labels import Dimensions, coordinate_times, named_dimensions
from unmingle.media.stack.stills import Stills

_NAME = "array"


def open_array(
    source: Any, rate: float | None, channel: Choice = None, series: Choice = None
) -> Clip:
    """Wrap an array (T, H, W) or (T, H, W, C), or one with named dimensions, without copying it."""
    array = source if _is_lazy(source) else _in_memory(source)
    if array.dtype.kind not in "iuf":
        remedy = "; unmingle.decompose takes complex frames" if array.dtype.kind == "c" else ""
        raise InputError(f"{_NAME}: must hold integers or floats, not {array.dtype}{remedy}")
    if any(map(math.isnan, array.shape)):
        raise InputError(f"{_NAME}: its shape is unknown; call compute_chunk_sizes() first")
    axes = named_dimensions(_NAME, array) or _plain_dimensions(array.shape)
    chosen = _chosen(axes, channel, series)
    kept = [axes.time, axes.y, axes.x]
    kept += [] if axes.channel is None or axes.channel in chosen else [axes.channel]
    count, *shape = (array.shape[axis] for axis in kept)
    if 0 in shape:
        raise InputError(f"{_NAME}: its frames are empty, of shape {tuple(shape)}")
    check_length(_NAME, count)
    check_size(_NAME, *shape[:2])
    dtype = array.dtype.newbyteorder("=")
    fetch = partial(_fetch, array, kept, chosen)
    frames: Callable[[Sequence[int]], Iterable[Image]]
    if isinstance(array, np.ndarray):
        frames = partial(map, fetch(slice(None)).__getitem__)
    else:
        size = math.prod(shape) * dtype.itemsize
        frames = ChunkReader(fetch, count, size, chunk_starts(array, axes.time))

    def load(indices: Sequence[int]) -> Iterator[Image]:
        # Copies give kernels one memory layout, and keep the caller's array out of their reach.
        return (frame.astype(dtype, order="C") for frame in frames(indices))

    times = None if rate else coordinate_times(_NAME, array, axes.time)
    times = even_times(count, rate) if times is None else times
    return Stills(_NAME, tuple(shape), dtype, times, load)


def _is_lazy(source: object) -> bool:
    sliced = hasattr(source, "shape") and hasattr(source, "__getitem__")
    typed = isinstance(getattr(source, "dtype", None), np.dtype)
    return sliced and typed and not isinstance(source, np.ndarray)


def _in_memory(source: Any) -> Image:
    if isinstance(source, np.ma.MaskedArray) and np.any(source.mask):
        raise InputError(f"{_NAME}: has masked values; fill them first")
    if hasattr(source, "data_vars") or hasattr(source, "array_keys"):
        raise InputError(f"{_NAME}: is a dataset or a group; pass one of its arrays")
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError(f"{_NAME}: the frames differ in shape") from error
    if array.dtype == object and array.ndim == 0 and isinstance(source, Iterable):
        raise InputError(
            f"{_NAME}: a {type(source).__name__} cannot be indexed; pass list(frames),"
            " or iter(frames) for separate_video to take them live"
        )
    return array


def _plain_dimensions(shape: tuple[int, ...]) -> Dimensions:
    if len(shape) == 3:
        return Dimensions()
    # A last axis that is longer than a side is more likely the width, as in (T, C, H, W).
    if len(shape) == 4 and (shape[3] == len(RGB) or 1 < shape[3] < min(shape[1:3])):
        return Dimensions(channel=3, is_rgb=shape[3] == len(RGB), names={3: [""] * shape[3]})
    raise InputError(f"{_NAME}: must have shape (T, H, W) or (T, H, W, channels), not {shape}")


def _chosen(axes: Dimensions, channel: Choice, series: Choice) -> dict[int, int]:
    """The index along the axis of series, and along that of channels unless RGB is kept."""
    chosen, unsettled = {}, dict[str, Sequence[str]]()
    for option, axis, choice in ("series", axes.series, series), ("channel", axes.channel, channel):
        if axis is None:
            refuse_choice(_NAME, option, choice)
        elif option == "channel" and axes.is_rgb:
            if choice is not None:
                names = axes.names[axis] if any(axes.names[axis]) else RGB
                chosen[axis] = choose(_NAME, option, choice, names)
        elif choice is None and len(axes.names[axis]) > 1:
            unsettled[option] = axes.names[axis]
        else:
            chosen[axis] = choose(_NAME, option, choice, axes.names[axis])
    if unsettled:
        raise unchosen(_NAME, unsettled)
    return chosen


def _fetch(array: Any, kept: list[int], chosen: dict[int, int], frames: slice | list[int]) -> Image:
    """These frames in memory, with the `kept` axes in that order."""
    others = [axis for axis in range(len(array.shape)) if axis not in kept]
    key: list[slice | list[int]] = [slice(None)] * len(array.shape)
    key[kept[0]] = frames
    # Beside a list, an integer would move axes, and not alike in all libraries.
    for axis in others:
        key[axis] = slice(chosen.get(axis, 0), chosen.get(axis, 0) + 1)
    part = array[tuple(key)]
    # Computed first, a masked array of Dask's keeps its mask.
    block = _in_memory(part.compute() if hasattr(part, "compute") else part)
    return block.transpose(others + kept).squeeze(tuple(range(len(others))))
