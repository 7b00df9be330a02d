"""A folder of single images as a clip, and a folder of clips."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.clip import Clip, Image, check_size, even_times
from unmingle.media.image.codecs import Header, read_header, read_image
from unmingle.media.listing import IMAGES, VIDEOS, files_in
from unmingle.media.stack.stills import Stills


def clips_in(folder: Path) -> list[Path]:
    """The videos and stacks in a folder; or, if it holds a single image, the folder itself."""
    paths = files_in(folder, IMAGES | VIDEOS)
    headers = _headers([path for path in paths if path.suffix.lower() in IMAGES])
    return paths if all(header.has_frames for _, header in headers) else [folder]


def open_folder(folder: Path, rate: float | None) -> Clip:
    """Open the images in a folder, in natural order. Every header is checked here."""
    paths = _frame_paths(folder)
    first = read_header(paths[0])
    check_size(str(paths[0]), *first.size)
    colour = False
    for path, header in _headers(paths):
        if header.has_frames:
            raise InputError(f"{folder}: {path.name} is a clip, not a frame; name one clip")
        # Sorted, because a header gives the size before any EXIF rotation.
        if sorted(header.size) != sorted(first.size):
            raise InputError(
                f"{folder}: frames differ in size: {paths[0].name} is {first}, "
                f"{path.name} is {header}"
            )
        colour |= header.is_colour
    image = read_image(paths[0])
    shape = (*image.shape[:2], 3) if colour else image.shape
    load = partial(_load, paths, shape, image.dtype)
    return Stills(str(folder), shape, image.dtype, even_times(len(paths), rate), load)


def _frame_paths(folder: Path) -> list[Path]:
    frames, videos = files_in(folder, IMAGES), files_in(folder, VIDEOS)
    if videos and frames:
        raise InputError(
            f"{folder}: mixes images with videos such as {videos[0].name}; "
            "name one video, or a folder of frames alone"
        )
    if videos:
        raise InputError(f"{folder}: holds videos, not frames; name one, such as {videos[0].name}")
    if not frames:
        raise InputError(f"{folder}: the folder holds no images or videos")
    return frames


def _headers(paths: list[Path]) -> Iterator[tuple[Path, Header]]:
    for path in paths:
        try:
            yield path, read_header(path)
        except InputError:
            continue  # Reading reports the damage, after the good frames before it.


def _load(
    paths: list[Path], shape: tuple[int, ...], dtype: np.dtype[Any], indices: Iterable[int]
) -> Iterator[Image]:
    for index in indices:
        try:
            image = read_image(paths[index])
        except InputError:
            return
        if image.ndim < len(shape):
            image = np.stack([image] * 3, axis=-1)
        if (image.shape, image.dtype) != (shape, dtype):
            raise InputError(
                f"{paths[index]}: is {image.dtype} {image.shape}, "
                f"but {paths[0].name} is {dtype} {shape}"
            )
        yield image
