"""Deciding what kind of clip a source is."""

import math
import os
from pathlib import Path

from numpy.typing import ArrayLike

from unmingle.errors import InputError
from unmingle.media.clip import MAX_FRAME_PIXELS, Clip, check_length, check_size
from unmingle.media.container import open_video
from unmingle.media.files import FilePath, open_input
from unmingle.media.image.codecs import MAX_IMAGE_PIXELS, read_header
from unmingle.media.image.tiff import is_tiff
from unmingle.media.listing import IMAGES, files_in
from unmingle.media.stack.array import open_array
from unmingle.media.stack.folder import open_folder
from unmingle.media.stack.tiff import open_stack
from unmingle.media.video.file import VideoFile


def open_clip(
    source: FilePath | ArrayLike | Clip,
    *,
    rate: float | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
) -> Clip:
    """Open a video file, a folder of frames, a TIFF stack or an array.

    Parameters
    ----------
    source
        A path, or an array of shape (T, H, W) or (T, H, W, 3). A clip is returned as it is.
    rate
        Frames a second, for a source with no timestamps. By default, the rate that the source
        states, or else 25.

    Raises
    ------
    InputError
        If the source is not a clip of two frames or more.
    """
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"rate: must be a positive number of frames a second, not {rate}")
    if isinstance(source, Clip):
        return source
    if isinstance(source, str | os.PathLike):
        clip = _open_path(Path(source), rate)
    else:
        clip = open_array(source, rate)
    check_length(clip.name, len(clip.times))
    return clip


def check_header(path: Path, *, is_clip: bool) -> None:
    """Refuse a clip or a single image whose header is over the limit, and read nothing more."""
    if os.path.isdir(path):  # noqa: PTH112
        frames = files_in(path, IMAGES) if is_clip else []
        size = read_header(frames[0]).size if frames else (0, 0)
    elif is_clip and not _is_stack(path):
        with open_video(path) as (_, stream):
            size = stream.codec_context.height, stream.codec_context.width
    else:
        size = read_header(path).size
    check_size(str(path), *size, MAX_FRAME_PIXELS if is_clip else MAX_IMAGE_PIXELS)


def _open_path(path: Path, rate: float | None) -> Clip:
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises when permission is denied)
        return open_folder(path, rate)
    return open_stack(path, rate) if _is_stack(path) else VideoFile(path, rate)


def _is_stack(path: Path) -> bool:
    with open_input(path) as file:
        return is_tiff(file)
