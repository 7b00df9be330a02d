"""What the dimension names and coordinates of an xarray or Zarr stack say."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.channels import RGB
from unmingle.media.files import warn
from unmingle.media.stack.timing import Times, rising, seconds_in

_ROLES = {
    name: role
    for role, names in {
        "time": "time times t frame frames",
        "space": "y x row rows col cols column columns height width lat latitude lon longitude",
        "channel": "c ch channel channels band bands wavelength",
        "colour": "rgb color colors colour colours s sample samples",
        "series": "series position positions pos p scene fov well tile",
        "z": "z depth slice slices plane",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Dimensions:
    """Which axis plays which role. Any other has a length of one."""

    time: int = 0
    y: int = 1
    x: int = 2
    channel: int | None = None
    series: int | None = None
    is_rgb: bool = False
    names: dict[int, list[str]] = field(default_factory=dict)
    """Of the channels and of the series, by their axes."""


def named_dimensions(source: str, array: Any) -> Dimensions | None:
    """The roles of the axes, or None if no name tells any.

    Axes of unknown names fill the roles that are left, in the order (T, H, W, 3).
    """
    names, shape = _dimension_names(array), array.shape
    roles = [_role(array, name) for name in names]
    if not any(roles):
        return None
    free = [axis for axis, length in enumerate(shape) if length > 1]

    def take(*wanted: str) -> int | None:
        for role, axis in product(wanted, free):
            if roles[axis] == role:
                free.remove(axis)
                return axis
        return None

    time, y, x = take("time", "z", ""), take("space", ""), take("space", "")
    series, channel = take("series"), take("channel", "colour", "")
    if time is None or y is None or x is None or free:
        sizes = ", ".join(f"{name!r}: {length}" for name, length in zip(names, shape, strict=True))
        raise InputError(
            f"{source}: needs several frames along the dimensions time, y and x, "
            f"with at most a channel and a series besides, not ({sizes})"
        )
    labels = {a: _labels(array, names[a], shape[a]) for a in (channel, series) if a is not None}
    is_rgb = False
    if channel is not None and shape[channel] == len(RGB):
        spelt = tuple(label.casefold() for label in labels[channel])
        is_last = channel == len(shape) - 1
        is_rgb = is_last or roles[channel] == "colour" or spelt in (RGB, ("r", "g", "b"))
    # A frame keeps the order of its axes, so that a mask indexes the array that it came from.
    return Dimensions(time, min(y, x), max(y, x), channel, series, is_rgb, labels)


def _dimension_names(array: Any) -> list[str]:
    names = getattr(array, "dims", None)
    if not isinstance(names, tuple):  # Zarr has a place for them in each of its formats.
        names = getattr(getattr(array, "metadata", None), "dimension_names", None)
        names = names or getattr(array, "attrs", {}).get("_ARRAY_DIMENSIONS")
    return [str(name) for name in names or ()]


def _role(array: Any, name: str) -> str:
    coordinate = getattr(array, "coords", {}).get(name)
    if coordinate is not None and coordinate.dtype.kind in "mM":
        return "time"
    return _ROLES.get(name.casefold(), "")


def _labels(array: Any, name: str, count: int) -> list[str]:
    if name not in getattr(array, "coords", {}):
        return [""] * count
    labels = [str(label) for label in array.coords[name].values]
    return [""] * count if labels == list(map(str, range(count))) else labels


def coordinate_times(source: str, array: Any, axis: int) -> Times | None:
    """The times in a coordinate along the axis: dates, durations, or numbers with their units."""
    if not (coordinates := getattr(array, "coords", None)):
        return None
    for name, coordinate in coordinates.items():
        if coordinate.dims != (array.dims[axis],):
            continue
        values, units = coordinate.values, coordinate.attrs.get("units")
        if values.dtype.kind in "mM":
            seconds = (values - values[np.isnat(values).argmin()]) / np.timedelta64(1, "s")
        elif values.dtype.kind not in "iuf" or str(name).casefold() not in ("time", "times", "t"):
            continue
        elif units:  # Such as "ms", or "hours since 2020-01-01".
            seconds = (values - values[0]) * seconds_in(source, str(units).partition(" since ")[0])
        elif values.dtype.kind == "f" or (np.diff(values) != 1).any():
            seconds = values
        else:
            continue  # They count the frames.
        if (times := rising(seconds)) is not None:
            return times
        if np.isfinite(seconds).sum() > 1:
            warn(source, f"the times in {name!r} do not rise, and are not used")
    return None
