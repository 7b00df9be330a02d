"""Deciding what kind of clip a source is."""

import math
import os
from pathlib import Path

from numpy.typing import ArrayLike

from unmingle.errors import InputError
from unmingle.media.array import open_array
from unmingle.media.clip import Clip, check_length
from unmingle.media.files import FilePath, open_input
from unmingle.media.folder import open_folder
from unmingle.media.stack import open_stack
from unmingle.media.tiff import is_tiff
from unmingle.media.video_file import VideoFile


def open_clip(source: FilePath | ArrayLike | Clip, *, rate: float | None = None) -> Clip:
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


def _open_path(path: Path, rate: float | None) -> Clip:
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises when permission is denied)
        return open_folder(path, rate)
    with open_input(path) as file:
        stack = is_tiff(file)
    return open_stack(path, rate) if stack else VideoFile(path, rate)
