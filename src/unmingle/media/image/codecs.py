"""Single images, read and written."""

import io
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

from unmingle.errors import InputError
from unmingle.media.clip import Colour, Image, check_size
from unmingle.media.files import FilePath, open_input
from unmingle.media.image import png, tiff
from unmingle.media.image.pillow import MAX_IMAGE_PIXELS, decode, is_colour, open_with_pillow

PNG_DTYPES = (np.bool_, np.uint8, np.uint16)


@dataclass(frozen=True)
class Header:
    """What an image file says of itself."""

    size: tuple[int, int]
    """Height and width, as stored."""
    is_colour: bool
    has_frames: bool
    channels: int = 0
    """How many, if a TIFF holds more than one grey or colour picture with its alpha."""

    def __str__(self) -> str:
        return f"{self.size[1]} × {self.size[0]}"


def read_header(path: Path) -> Header:
    """Describe an image without decoding it."""
    with open_input(path) as file:
        if not tiff.is_tiff(file):
            with open_with_pillow(path, file) as image:
                # The further pictures in a JPEG are previews and depth maps.
                animated = image.format != "MPO" and getattr(image, "is_animated", False)
                return Header((image.height, image.width), is_colour(image), animated)
    with tiff.open_tiff(path) as stack:
        pages = tiff.full_pages(stack)
        page = next(pages)
        if not page.dataoffsets:
            raise ValueError("the page has lost its tags")
        more = next(pages, None) is not None or (stack.imagej_metadata or {}).get("images", 1) > 1
        size = page.imagelength, page.imagewidth
        if more and (channels := tiff.channel_pages(stack)):
            return Header(size, False, False, channels)
        return Header(size, tiff.is_colour(page), more, tiff.separate_channels(page))


def read_image(path: FilePath, channel: int | None = None) -> Image:
    """Read an image as upright grey (H, W) or RGB (H, W, 3), at its own depth, without alpha.

    Of a TIFF whose `Header` counts channels, `channel` chooses one.
    """
    path = Path(path)
    with open_input(path) as file:
        if not tiff.is_tiff(file):
            with open_with_pillow(path, file) as image:
                check_size(str(path), image.height, image.width, MAX_IMAGE_PIXELS)
                return _without_alpha(decode(image, file))
    with tiff.open_tiff(path) as stack:
        page = next(tiff.full_pages(stack))
        if channel is not None and tiff.channel_pages(stack):
            page, channel = list(tiff.full_pages(stack))[channel], None
        check_size(str(path), page.imagelength, page.imagewidth, MAX_IMAGE_PIXELS)
        tiff.check_colours(path, page)
        if channel is None and (count := tiff.separate_channels(page)):
            raise InputError(f"{path}: has {count} channels, and is neither grey nor RGB")
        return tiff.decode_page(page, sample=channel)


def image_suffix(image: Image) -> str:
    """The suffix of the format that `write_image` uses for this image."""
    return ".png" if image.dtype in PNG_DTYPES else ".tif"


def write_image(path: FilePath, image: Image, colour: Colour | None = None) -> None:
    """Write an image losslessly: PNG for bool, uint8 and uint16, and otherwise TIFF."""
    with Path(path).open("wb") as file:
        if image.dtype in PNG_DTYPES:
            encoded = encode_png(image)
            tag = png.colour_chunk(colour) if colour and colour.is_wide else b""
            file.write(encoded[: png.HEADER_END] + tag + encoded[png.HEADER_END :])
        else:
            tifffile.imwrite(file, image, photometric="rgb" if image.ndim == 3 else "minisblack")


def encode_png(image: Image) -> bytes:
    """Encode a bool, uint8 or uint16 image. True becomes 255."""
    if image.dtype == bool:
        image = image * np.uint8(255)
    # Grain has no long matches, so runs alone pack it as well in a quarter of the time.
    up, runs = imagecodecs.PNG.FILTER.UP, imagecodecs.PNG.STRATEGY.RLE
    image = np.ascontiguousarray(image)
    return bytes(imagecodecs.png_encode(image, level=1, filter=up, strategy=runs))


def encode_jpeg(image: Image, *, quality: int = 85) -> bytes:
    """Encode a uint8 image for display."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(image).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _without_alpha(pixels: Image) -> Image:
    if pixels.ndim == 2:
        return pixels
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
