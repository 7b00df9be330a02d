"""A TIFF stack as a clip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from unmingle.errors import InputError
from unmingle.media.channels import RGB, Choice, choose, unchosen, with_channel
from unmingle.media.clip import Clip, Image, check_size, even_times
from unmingle.media.files import warn
from unmingle.media.image.tiff import check_colours, is_colour, open_tiff, separate_channels
from unmingle.media.stack.calibration import Calibration
from unmingle.media.stack.layout import Layout, read_layout
from unmingle.media.stack.planes import load_planes, page_at
from unmingle.media.stack.selection import Position, choose_position, first_plane
from unmingle.media.stack.stills import Stills
from unmingle.media.stack.timing import TIME_LABEL, Times, rising, spaced


@dataclass(frozen=True)
class _Channels:
    """What a field of view offers: each of its sequences of pages, or each sample of each."""

    names: list[str]
    samples: int
    """How many in a page are channels of their own, or 0."""
    is_colour: bool


def open_stack(
    path: Path,
    rate: float | None,
    channel: Choice = None,
    series: Choice = None,
    folder: Path | None = None,
) -> Clip:
    """Open one channel of one series of a TIFF, or of the set in `folder` that it belongs to."""
    name, layout = str(folder or path), read_layout(path)
    # To name one file of a set is to choose the position and the channel that it holds.
    file = path.resolve() if layout.is_set and not folder else None
    position = _position(name, layout, series, file)
    offered = _channels(name, layout, position)
    # A lone RGB picture is read whole, and `with_channel` takes one of its colours if asked to.
    in_colour = offered.is_colour and len(offered.names) == 1
    number = 0 if in_colour else _channel(name, position, offered, channel, file)
    number, sample = divmod(number, offered.samples) if offered.samples else (number, None)
    axis, places = position.frames(name, position.channels[number])
    _check_pages(name, position, places)
    load = partial(load_planes, lambda index: position.series.plane(places[index]), sample)
    first = next((image for image in load(range(len(places))) if image is not None), None)
    if first is None:
        raise InputError(f"{name}: the TIFF is damaged, or of an unsupported kind")

    def alike(indices: Sequence[int]) -> Iterator[Image | None]:
        form = first.shape, first.dtype
        for image in load(indices):
            yield image if image is not None and (image.shape, image.dtype) == form else None

    times = None if rate else _labelled_times(layout.imagej, position, places)
    if times is None and not rate and position.image:
        times = position.image.times(name, axis, len(places), number)
    calibration = _calibration(name, position, rate)
    if times is not None and calibration.interval is None:
        calibration = calibration.at(times)
    if times is None and not rate:
        times = spaced(len(places), calibration.interval)
    clip = Stills(
        name,
        first.shape,
        first.dtype,
        even_times(len(places), rate) if times is None else times,
        alike,
        calibration.pixel_aspect,
        calibration=calibration,
        is_tiff=True,
    )
    return with_channel(clip, channel) if in_colour and channel != offered.names[0] else clip


def _position(name: str, layout: Layout, series: Choice, file: Path | None) -> Position:
    if layout.joined and series is None:
        if layout.joined.series.axes[0][0] == "Q":
            count = len(layout.positions)
            warn(name, f"its {count} series are joined in time; series= or --series chooses one")
        return layout.joined
    return choose_position(
        name, layout.positions, series, file, lambda one: _channels(name, layout, one).names
    )


def _channel(
    name: str, position: Position, offered: _Channels, channel: Choice, file: Path | None
) -> int:
    """The chosen one; or by default the only one, of all or of those in `file`."""
    if channel is not None or len(offered.names) == 1:
        return choose(name, "channel", channel, offered.names)
    starts = position.channels
    own = [n for n, start in enumerate(starts) if file and position.holds(name, start, file)]
    if len(own) == 1 and not offered.samples:
        return own[0]
    _, places = position.frames(name, starts[0])
    remark = ", as a hyperstack" if len(places) > 1 else " of only one frame"
    raise unchosen(name, {"channel": offered.names}, remark)


def _channels(name: str, layout: Layout, position: Position) -> _Channels:
    if (plane := first_plane(position)) is None:
        raise InputError(f"{name}: the TIFF is damaged, and no frame is left")
    with open_tiff(plane.path) as tiff:
        page = page_at(tiff, plane.offset)
        check_size(name, page.imagelength * page.imagedepth, page.imagewidth)
        check_colours(plane.path, page)
        if page.imagedepth > 1:
            raise InputError(f"{name}: is a hyperstack of volumes; save one slice as a stack")
        stated = position.image.channels if position.image else []
        samples, pages = separate_channels(page), len(position.channels)
        own = position.series.samples_are_channels or len(stated) == pages * page.samplesperpixel
        # Unless it is told otherwise, tifffile calls the planes of a (T, 4, H, W) array RGBA.
        own |= page.is_shaped and page.axes.startswith("S")
        if own and page.samplesperpixel not in (1, len(RGB)):
            samples = page.samplesperpixel
        count = pages * max(samples, 1)
        names = stated if len(stated) == count else _imagej_labels(layout.imagej, count)
        return _Channels(names, samples, is_colour(page) and not samples)


def _calibration(name: str, position: Position, rate: float | None) -> Calibration:
    plane = first_plane(position)
    assert plane
    with open_tiff(plane.path) as tiff:
        # Later pages need not repeat the resolution, and only the first has the description.
        found = Calibration.read(name, tiff.pages.first, position.image, timed=not rate)
    return found.every(1 / rate) if rate else found


def _imagej_labels(imagej: dict[str, Any], count: int) -> list[str]:
    """ImageJ labels pages, and the labels are channels' names if they come round in turn."""
    labels = imagej.get("Labels")
    if isinstance(labels, list) and labels == labels[:count] * (len(labels) // count) != []:
        return [str(label) for label in labels[:count]]
    return [""] * count


def _check_pages(name: str, position: Position, places: range) -> None:
    """Refuse pages of several sizes. One that claims another size and fails to decode is lost."""
    pages = position.series.pages[places.start : places.stop : places.step]
    first = next(filter(None, pages), None)
    for place, page in zip(places, pages, strict=False):
        if page and first and page.form != first.form:
            (shape, dtype), (first_shape, first_dtype) = page.form, first.form
            small = math.prod(shape) <= 4 * math.prod(first_shape)
            if not small or next(load_planes(position.series.plane, None, [place])) is not None:
                raise InputError(
                    f"{name}: page {place + 1} is {dtype} {shape}, "
                    f"but the first is {first_dtype} {first_shape}"
                )


def _labelled_times(imagej: dict[str, Any], position: Position, places: range) -> Times | None:
    """Those of a stack that unmingle wrote, in ImageJ's labels or in the pages' descriptions."""
    own = slice(places.start, places.stop, places.step)
    if isinstance(imagej.get("Labels"), list):
        labels = imagej["Labels"][own]
    else:
        lost = f"{TIME_LABEL}nan"
        labels = [page.description if page else lost for page in position.series.pages[own]]
    if len(labels) != len(places) or not all(label.startswith(TIME_LABEL) for label in labels):
        return None
    try:
        return rising([float(label.removeprefix(TIME_LABEL)) for label in labels])
    except ValueError:
        return None
