"""What a run on an image can be asked for. The command line reads this before anything heavy."""

from dataclasses import dataclass
from enum import StrEnum


class ImageOutput(StrEnum):
    CLEAN = "clean"
    NOISE = "noise"
    MASK = "mask"
    REPORT = "report"


class ImageFormat(StrEnum):
    PNG = "png"
    TIFF = "tiff"
    JPEG = "jpeg"


USUAL_IMAGE_OUTPUTS = ImageOutput.CLEAN, ImageOutput.NOISE, ImageOutput.REPORT


@dataclass(frozen=True)
class ImageSettings:
    """The options of `unmingle.denoise_image`, with what to read and how to write it."""

    method: str = "patches"
    format: ImageFormat | None = None
    """Of the clean image. By default TIFF for a TIFF and for what PNG cannot hold, else PNG."""
    page: int | None = None
    """Counted from 1. A file that holds several pictures is refused without it."""
    threads: int | None = None
    device: str = "cpu"
