"""The formats in which a clip's results are written."""

import numpy as np
import tifffile

from unmingle.media.clip import Clip, Image
from unmingle.media.files import FilePath
from unmingle.media.stack.tiff import TIME_LABEL
from unmingle.media.video.encoding import Encoding, VideoWriter, Writer

MASK_SUFFIX = ".mov"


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
        # Halved colour planes, which every player knows, exist only for even sizes.
        pixels = "yuv444p" if clip.shape[0] % 2 or clip.shape[1] % 2 else "yuv420p"
        # This preset keeps frames in order, which joining segments relies on.
        encoding = Encoding("mp4", "libx264", pixels, {"preset": "ultrafast", "crf": "20"})
    elif clip.dtype == np.uint16:
        pixels = "gbrp16le" if len(clip.shape) == 3 else "gray16le"
        encoding = Encoding("mp4", "ffv1", pixels, {})
    else:
        return _StackWriter(path, clip, clip.shape)
    return VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


def cutout_suffix(clip: Clip) -> str:
    return ".mov" if clip.dtype in (np.uint8, np.uint16) else ".tif"


def open_cutout_writer(path: FilePath, clip: Clip) -> Writer:
    """Write RGBA images losslessly, in formats whose transparency video editors read."""
    shape = (*clip.shape[:2], 4)
    if cutout_suffix(clip) == ".tif":
        return _StackWriter(path, clip, shape)
    codec, pixels = ("qtrle", "argb") if clip.dtype == np.uint8 else ("png", "rgba64be")
    return VideoWriter(path, clip, shape, clip.dtype, Encoding("mov", codec, pixels, {}))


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
