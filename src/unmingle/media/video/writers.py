"""The formats in which a clip's results are written."""

import numpy as np
import tifffile

from unmingle.errors import InputError
from unmingle.media.clip import Clip, Image
from unmingle.media.files import FilePath
from unmingle.media.stack.tiff import TIME_LABEL
from unmingle.media.video.encoding import Encoding, VideoWriter, Writer

MASK_SUFFIX = ".mov"

_RGB = 0  # The code of ITU-T H.273 for no colour matrix.


def video_suffix(clip: Clip) -> str:
    """The suffix of the format that `open_video_writer` uses for this clip."""
    return ".mp4" if clip.dtype in (np.uint8, np.uint16) else ".tif"


def open_mask_writer(path: FilePath, clip: Clip) -> Writer:
    """Write bool masks (H, W) as a lossless video that decodes to 0 and 255."""
    # At one bit a pixel, PNG is ten times as fast as FFV1 or lossless H.264, and nearly as small.
    encoding = Encoding("mov", "png", "monob", {"compression_level": "3", "pred": "none"})
    return VideoWriter(path, clip, clip.shape[:2], np.dtype(bool), encoding)


def open_video_writer(path: FilePath, clip: Clip) -> Writer:
    """Write images like the clip's: H.264 for 8 bits, FFV1 for 16, and otherwise a TIFF stack."""
    if clip.dtype == np.uint8:
        # This preset keeps frames in order, which joining segments relies on.
        encoding = Encoding("mp4", "libx264", _yuv(clip), {"preset": "ultrafast", "crf": "20"})
    elif clip.dtype == np.uint16:
        pixels = "gbrp16le" if len(clip.shape) == 3 else "gray16le"
        encoding = Encoding("mp4", "ffv1", pixels, {}, _RGB)
    else:
        return _StackWriter(path, clip, clip.shape)
    return VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


def open_excerpt_writer(path: FilePath, clip: Clip, *, filmed: bool) -> Writer:
    """Write the clip's own images as H.264, with its colour matrix.

    Deep images that were not `filmed` in colour are measurements, and are written losslessly.
    """
    is_deep = clip.dtype != np.uint8
    if is_deep and not (filmed and clip.dtype == np.uint16 and len(clip.shape) == 3):
        return open_video_writer(path, clip)
    pixels = _yuv(clip) + ("10le" if is_deep else "")
    options = {"preset": "veryfast", "crf": "18", "bf": "0"}  # In order, so that it can be joined.
    encoding = Encoding("mp4", "libx264", pixels, options, clip.colour.matrix)
    return VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


def _yuv(clip: Clip) -> str:
    """Halved colour planes, which every player knows, exist only for even sizes."""
    return "yuv444p" if clip.shape[0] % 2 or clip.shape[1] % 2 else "yuv420p"


def cutout_suffix(clip: Clip) -> str:
    return ".mov" if clip.dtype in (np.uint8, np.uint16) else ".tif"


def open_cutout_writer(path: FilePath, clip: Clip) -> Writer:
    """Write RGBA images losslessly, in formats whose transparency video editors read."""
    shape = (*clip.shape[:2], 4)
    if cutout_suffix(clip) == ".tif":
        return _StackWriter(path, clip, shape)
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


class _StackWriter(Writer):
    def __init__(self, path: FilePath, clip: Clip, shape: tuple[int, ...]) -> None:
        super().__init__(path, shape, clip.dtype)
        self._resolution = (clip.pixel_aspect.denominator, clip.pixel_aspect.numerator)
        file = self._open.enter_context(self._path.open("wb"))
        self._tiff = self._open.enter_context(tifffile.TiffWriter(file, bigtiff=True, ome=False))

    def _write(self, image: Image, time: float) -> None:
        add_page(self._tiff, image, f"{TIME_LABEL}{float(time)!r}", self._resolution)


def add_page(
    stack: tifffile.TiffWriter, image: Image, label: str, resolution: tuple[float, float]
) -> None:
    stack.write(
        image,
        photometric="rgb" if image.ndim == 3 else "minisblack",
        description=label,
        resolution=resolution,
        resolutionunit="none",
        metadata=None,
    )
