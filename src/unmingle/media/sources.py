"""Deciding what kind of clip a source is."""

import os
from pathlib import Path

from numpy.typing import ArrayLike

from unmingle.media.channels import Choice, refuse_choice, with_channel
from unmingle.media.clip import Clip, check_length, check_rate
from unmingle.media.files import FilePath, open_input
from unmingle.media.image.tiff import is_tiff
from unmingle.media.stack.array import open_array
from unmingle.media.stack.folder import open_folder
from unmingle.media.stack.tiff import open_stack
from unmingle.media.video.file import VideoFile


def open_clip(
    source: FilePath | ArrayLike | Clip,
    *,
    rate: float | None = None,
    channel: Choice = None,
    series: Choice = None,
) -> Clip:
    """Open a video file, a folder of frames, a TIFF stack or an array.

    Parameters
    ----------
    source
        A path, or an array of shape (T, H, W) or (T, H, W, channels), or with named dimensions.
        A clip keeps its own times.
    rate
        Frames a second, for a source with no timestamps. By default, the rate that the source
        states, or else 25.
    channel, series
        Which to read of a source that has several: a number from 0, or a name.

    Raises
    ------
    InputError
        If the source is not a clip of two frames or more.
    """
    check_rate(rate)
    if isinstance(source, Clip):
        refuse_choice(source.name, "series", series)
        return with_channel(source, channel)
    if isinstance(source, str | os.PathLike):
        clip = _open_path(Path(source), rate, channel, series)
    else:
        clip = open_array(source, rate, channel, series)
    check_length(clip.name, len(clip.times))
    return clip


def _open_path(path: Path, rate: float | None, channel: Choice, series: Choice) -> Clip:
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises when permission is denied)
        return open_folder(path, rate, channel, series)
    if _is_stack(path):
        return open_stack(path, rate, channel, series)
    refuse_choice(str(path), "series", series)
    return with_channel(VideoFile(path, rate), channel)


def _is_stack(path: Path) -> bool:
    with open_input(path) as file:
        return is_tiff(file)
