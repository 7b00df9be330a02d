"""A folder of single images as a clip, and a folder of clips."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.channels import Choice, choose, refuse_choice, with_channel
from unmingle.media.clip import MAX_FRAME_PIXELS, Clip, Image, check_size, even_times
from unmingle.media.files import open_input
from unmingle.media.image.codecs import Header, read_header, read_image
from unmingle.media.image.tiff import is_tiff, open_tiff
from unmingle.media.listing import IMAGES, VIDEOS, files_in
from unmingle.media.stack.calibration import Calibration
from unmingle.media.stack.names import choose_frames, in_order_of_time, times_in_names
from unmingle.media.stack.ome import Ome, read_ome
from unmingle.media.stack.stills import Stills
from unmingle.media.stack.tiff import open_stack
from unmingle.media.stack.timing import spaced


def clips_in(folder: Path) -> list[Path]:
    """The videos and stacks in a folder; or the folder itself, if it is one clip."""
    paths = files_in(folder, IMAGES | VIDEOS)
    images = [path for path in paths if path.suffix.lower() in IMAGES]
    stills = (path for path, header in _headers(images) if not header.has_frames)
    if 2 * len(images) <= len(paths):  # No more than one for each video, so they are thumbnails.
        thumbnails = set(stills)
        return [path for path in paths if path not in thumbnails]
    if any(stills):
        return [folder]
    _, ome = _ome_set(paths)
    # The files of a set that holds one image are the parts of one recording.
    return [folder] if ome and ome.files >= set(paths) and len(ome.images) == 1 else paths


def open_folder(
    folder: Path, rate: float | None, channel: Choice = None, series: Choice = None
) -> Clip:
    """Open the images in a folder, in order. Every header is checked here."""
    paths = _frame_paths(folder)
    member, ome = _ome_set(paths)
    if member and ome:
        if stray := next((path for path in paths if path not in ome.files), None):
            raise InputError(
                f"{folder}: {stray.name} is not in the OME set of {member.name}; name one file"
            )
        return open_stack(member, rate, channel, series, folder)
    paths, channel, series = choose_frames(folder, in_order_of_time(paths), channel, series)
    refuse_choice(str(folder), "series", series)
    model, first = _first_intact(folder, paths)
    sample = None
    if first.channels:
        sample, channel = choose(str(folder), "channel", channel, [""] * first.channels), None
    colour = _check_headers(folder, paths, model, first) and sample is None
    image = read_image(model, sample)
    shape = (*image.shape[:2], 3) if colour else image.shape
    times = None if rate else times_in_names(paths)
    stated = _calibration(model, timed=not rate and times is None)
    calibration = stated or Calibration()
    if rate:
        calibration = calibration.every(1 / rate)
    elif times is not None:
        calibration = calibration.at(times)
    else:
        times = spaced(len(paths), calibration.interval)
    clip = Stills(
        str(folder),
        shape,
        image.dtype,
        even_times(len(paths), rate) if times is None else times,
        partial(_load, paths, sample, model, shape, image.dtype),
        calibration.pixel_aspect,
        files=[path.name for path in paths],
        calibration=calibration,
        is_tiff=stated is not None,
    )
    return with_channel(clip, channel)


def _calibration(frame: Path, *, timed: bool) -> Calibration | None:
    """What one frame says of them all, or None if it is not a TIFF."""
    with open_input(frame) as file:
        if not is_tiff(file):
            return None
    with open_tiff(frame) as tiff:
        ome = None
        with suppress(InputError):  # The frame can be read without the files that it refers to.
            ome = read_ome(frame, tiff)
        image = ome.images[0] if ome and ome.images else None
        return Calibration.read(str(frame), tiff.pages.first, image, timed=timed)


def _frame_paths(folder: Path) -> list[Path]:
    paths = files_in(folder, IMAGES | VIDEOS)
    videos = [path for path in paths if path.suffix.lower() in VIDEOS]
    if videos and len(videos) < len(paths):
        raise InputError(
            f"{folder}: mixes images with videos such as {videos[0].name}; "
            "name one video, or a folder of frames alone"
        )
    if videos:
        raise InputError(f"{folder}: holds videos, not frames; name one, such as {videos[0].name}")
    if not paths:
        raise InputError(f"{folder}: the folder holds no images or videos")
    return paths


def _ome_set(paths: list[Path]) -> tuple[Path | None, Ome | None]:
    """The first intact TIFF and its metadata, if that spreads an image over several files."""
    for path in paths:
        if path.suffix.lower() not in (".tif", ".tiff"):
            break
        with suppress(InputError), open_tiff(path) as tiff:
            ome = read_ome(path, tiff)
            if ome and len(ome.files.intersection(paths)) > 1:
                return path, ome
            if ome or ".ome." not in path.name.lower():  # Or else a cut has taken its metadata.
                break
    return None, None


def _first_intact(folder: Path, paths: list[Path]) -> tuple[Path, Header]:
    """The first frame that decodes. If there is none, why the first does not is raised."""
    for path, header in _headers(paths):
        check_size(str(path), *header.size)
        if _decodes(path, header):
            return path, header
    try:
        read_image(paths[0])
    except InputError as error:
        cause = str(error).removeprefix(f"{paths[0]}: ")
        raise InputError(f"{folder}: no frame can be read; {paths[0].name}: {cause}") from error
    raise InputError(f"{folder}: changed while it was being opened")


def _check_headers(folder: Path, paths: list[Path], model: Path, first: Header) -> bool:
    """Refuse what is intact but no frame of this clip. Returns whether any frame is in colour."""
    colour = False
    for path, header in _headers(paths):
        # Sorted, because a header gives the size before any EXIF rotation.
        same_size = sorted(header.size) == sorted(first.size)
        if same_size and header.channels == first.channels and not header.has_frames:
            colour |= header.is_colour
        elif header.has_frames:
            raise InputError(f"{folder}: {path.name} is a clip, not a frame; name one clip")
        elif header.size[0] * header.size[1] > MAX_FRAME_PIXELS or _decodes(path, header):
            what = f"size: {model.name} is {first}, {path.name} is {header}"
            what = f"their channels: {model.name} and {path.name}" if same_size else what
            raise InputError(f"{folder}: frames differ in {what}")
    return colour


def _decodes(path: Path, header: Header) -> bool:
    try:
        read_image(path, 0 if header.channels else None)
    except InputError:
        return False
    return True


def _headers(paths: list[Path]) -> Iterator[tuple[Path, Header]]:
    for path in paths:
        try:
            yield path, read_header(path)
        except InputError:
            continue  # Reading reports the frame as lost.


def _load(
    paths: list[Path],
    sample: int | None,
    model: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    indices: Iterable[int],
) -> Iterator[Image | None]:
    for index in indices:
        try:
            image = read_image(paths[index], sample)
        except InputError:
            yield None
            continue
        if image.ndim < len(shape):
            image = np.stack([image] * 3, axis=-1)
        if (image.shape, image.dtype) != (shape, dtype):
            raise InputError(
                f"{paths[index]}: is {image.dtype} {image.shape}, "
                f"but {model.name} is {dtype} {shape}"
            )
        yield image
