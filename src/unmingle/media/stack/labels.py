"""What the dimension names and coordinates of an xarray or Zarr stack say."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.stack.timing import Times, rising, seconds_in, warn

_ROLES = {
    name: role
    for role, names in {
        "time": "time times t frame frames",
        "y": "y row rows height lat latitude",
        "x": "x col cols column columns width lon longitude",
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


def dimension_names(array: Any) -> list[str]:
    names = getattr(array, "dims", None)
    if not isinstance(names, tuple):  # Zarr has a place for them in each of its formats.
        names = getattr(getattr(array, "metadata", None), "dimension_names", None)
        names = names or getattr(array, "attrs", {}).get("_ARRAY_DIMENSIONS")
    return [str(name) for name in names or ()]


def named_dimensions(source: str, array: Any) -> Dimensions | None:
    """The roles of the axes, or None if no name tells any. The unknown are time, y, x in turn."""
    names, shape = dimension_names(array), array.shape
    roles = [_role(array, name) for name in names]
    if not any(roles):
        return None
    axes: dict[str, int] = {}
    for axis in sorted(range(len(roles)), key=lambda axis: shape[axis] == 1):
        if roles[axis] and (shape[axis] > 1 or roles[axis] != "z"):
            axes.setdefault(roles[axis], axis)
    if "z" in axes and ("time" not in axes or shape[axes["time"]] == 1):
        axes["time"] = axes.pop("z")
    unknown = (axis for axis, role in enumerate(roles) if not role and shape[axis] > 1)
    for role in ("time", "y", "x", "colour"):
        if role not in axes and (free := next(unknown, None)) is not None:
            axes[role] = free
    colour, channel = axes.get("colour"), axes.get("channel")
    channel = colour if channel is None or (colour is not None and shape[channel] == 1) else channel
    used = {axes.get(role) for role in ("time", "y", "x", "series")} | {channel}
    if {"time", "y", "x"} - set(axes) or any(n > 1 and a not in used for a, n in enumerate(shape)):
        sizes = ", ".join(f"{name!r}: {length}" for name, length in zip(names, shape, strict=True))
        raise InputError(
            f"{source}: needs the dimensions time, y and x, and at most channel and series "
            f"besides, not ({sizes})"
        )
    series = axes.get("series")
    labels = {a: _labels(array, names[a], shape[a]) for a in (channel, series) if a is not None}
    is_rgb = False
    if channel is not None and shape[channel] == 3:
        spelt = [label.casefold() for label in labels[channel]]
        named_so = spelt in (["r", "g", "b"], ["red", "green", "blue"])
        is_rgb = named_so or channel in (colour, len(shape) - 1)
    return Dimensions(axes["time"], axes["y"], axes["x"], channel, series, is_rgb, labels)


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
