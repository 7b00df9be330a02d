"""The formats in which a clip's results are written. `join_videos` finishes a stack's pages."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media.clip import Clip
from unmingle.media.files import FilePath
from unmingle.media.stack.stills import calibration_of, is_from_tiff
from unmingle.media.video.encoding import QUICKEST_H264, Encoding, VideoWriter, Writer
from unmingle.media.video.pages import STACK_SUFFIX, PageWriter

_RGB = 0  # The code of ITU-T H.273 for no colour matrix.


def video_suffix(clip: Clip) -> str:
    """The suffix of the format that `open_video_writer` uses for this clip."""
    is_video = clip.dtype in (np.uint8, np.uint16) and not is_from_tiff(clip)
    return ".mp4" if is_video else STACK_SUFFIX


def is_lossy(clip: Clip) -> bool:
    """Whether `open_video_writer` keeps only what can be seen."""
    return clip.dtype == np.uint8 and video_suffix(clip) != STACK_SUFFIX


def mask_suffix(clip: Clip) -> str:
    return STACK_SUFFIX if is_from_tiff(clip) else ".mov"


def open_mask_writer(path: FilePath, clip: Clip) -> Writer:
    """Write bool masks (H, W) as a lossless video or a stack, which decodes to 0 and 255."""
    if mask_suffix(clip) == STACK_SUFFIX:
        return _open_derived(path, clip, clip.shape[:2], np.dtype(bool))
    # At one bit a pixel, PNG is ten times as fast as FFV1 or lossless H.264, and nearly as small.
    encoding = Encoding("mov", "png", "monob", {"compression_level": "3", "pred": "none"})
    return VideoWriter(path, clip, clip.shape[:2], np.dtype(bool), encoding)


def open_video_writer(path: FilePath, clip: Clip) -> Writer:
    """Write images like the clip's: as a stack, or as H.264 for 8 bits and FFV1 for 16."""
    if video_suffix(clip) == STACK_SUFFIX:
        return PageWriter(path, clip.shape, clip.dtype, calibration_of(clip))
    if is_lossy(clip):
        # A rate factor would add half to the work, and these pictures have little noise to save on.
        encoding = Encoding("mp4", "libx264", _yuv(clip), QUICKEST_H264 | {"qp": "14"})
    else:
        pixels = "gbrp16le" if len(clip.shape) == 3 else "gray16le"
        encoding = Encoding("mp4", "ffv1", pixels, {}, _RGB)
    return VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


def residual_dtype(clip: Clip) -> np.dtype[Any]:
    """Floats, which are ImageJ's own type for signed values, and wide enough to subtract in."""
    return np.promote_types(clip.dtype, np.float32)


def open_residual_writer(path: FilePath, clip: Clip) -> Writer:
    """Write differences between the clip's images as a stack."""
    return _open_derived(path, clip, clip.shape, residual_dtype(clip))


def _open_derived(
    path: FilePath, clip: Clip, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Writer:
    """A stack of other values than the clip's, to which its function of the values is foreign."""
    return PageWriter(path, shape, dtype, replace(calibration_of(clip), values={}))


def open_excerpt_writer(path: FilePath, clip: Clip, *, filmed: bool) -> Writer:
    """Write the clip's own images as H.264, with its colour matrix.

    TIFFs, and deep images that were not `filmed` in colour, are measurements and lose nothing.
    """
    is_deep = clip.dtype != np.uint8
    is_footage = filmed and clip.dtype == np.uint16 and len(clip.shape) == 3
    if is_from_tiff(clip) or (is_deep and not is_footage):
        return open_video_writer(path, clip)
    pixels = _yuv(clip) + ("10le" if is_deep else "")
    options = {"preset": "veryfast", "crf": "18", "bf": "0"}  # In order, so that it can be joined.
    encoding = Encoding("mp4", "libx264", pixels, options, clip.colour.matrix)
    return VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


def _yuv(clip: Clip) -> str:
    """Halved colour planes, which every player knows, exist only for even sizes."""
    return "yuv444p" if clip.shape[0] % 2 or clip.shape[1] % 2 else "yuv420p"


def cutout_suffix(clip: Clip) -> str:
    return ".mov" if clip.dtype in (np.uint8, np.uint16) else STACK_SUFFIX


def open_cutout_writer(path: FilePath, clip: Clip) -> Writer:
    """Write RGBA images losslessly, in formats whose transparency video editors read."""
    shape = (*clip.shape[:2], 4)
    if cutout_suffix(clip) == STACK_SUFFIX:
        return _open_derived(path, clip, shape, clip.dtype)
    codec, pixels = ("qtrle", "argb") if clip.dtype == np.uint8 else ("png", "rgba64be")
    # QuickTime's colour tag has no code for RGB, and names a matrix all the same.
    encoding = Encoding("mov", codec, pixels, {}, clip.colour.matrix)
    return VideoWriter(path, clip, shape, clip.dtype, encoding)


def prores_suffix(clip: Clip) -> str:
    """Raises `InputError` if the clip's values have no fixed black and white."""
    if cutout_suffix(clip) != ".mov":
        raise InputError(
            f"{clip.name}: ProRes cannot hold its {clip.dtype} values; the output cutout can"
        )
    return ".mov"


def open_prores_writer(path: FilePath, clip: Clip) -> Writer:
    """Write RGBA images as ProRes 4444."""
    # A fixed quantiser, here 2 in FFmpeg's units, spares a search that takes six times as long.
    options = {"profile": "4444", "vendor": "apl0", "global_quality": str(2 * 118)}
    encoding = Encoding("mov", "prores_ks", "yuva444p10le", options, clip.colour.matrix)
    return VideoWriter(path, clip, (*clip.shape[:2], 4), clip.dtype, encoding)
