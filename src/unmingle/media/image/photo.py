"""One picture with all that has to survive restoration: depth, alpha, colour and camera data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from PIL.ExifTags import Base as Exif
from PIL.ImageFile import ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffPage

from unmingle.errors import InputError
from unmingle.media.clip import Image, check_size
from unmingle.media.files import FilePath, first_bytes, open_input, warn
from unmingle.media.image import png, tiff
from unmingle.media.image.pillow import MAX_IMAGE_PIXELS, decode, open_with_pillow
from unmingle.media.orientation import Orientation

_PER_INCH = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}
_PROFILE_SPACE = slice(16, 20)


@dataclass(frozen=True)
class Photo:
    pixels: Image = field(repr=False)
    """Upright: (H, W) grey, or (H, W, channels) grey and alpha, RGB, or RGB and alpha."""
    format: str
    """Of the file that it came from, such as "PNG", "JPEG" or "TIFF"."""
    profile: bytes | None = field(default=None, repr=False)
    """The ICC colour profile."""
    exif: bytes | None = field(default=None, repr=False)
    """Camera data, without the orientation, which the pixels have taken up."""
    dpi: tuple[float, float] | None = None
    """Across and down."""
    premultiplied: bool = False
    """Whether the colours have been multiplied by alpha, which only TIFF can say."""
    png_colour: bytes = field(default=b"", repr=False)
    """PNG's own chunks for gamma and primaries, as they were."""


def read_photo(path: FilePath, page: int | None = None) -> Photo:
    """Read a picture. Of a file that holds several, `page` chooses one, counting from 1."""
    path = Path(path)
    with open_input(path) as file:
        if not tiff.is_tiff(file):
            with open_with_pillow(path, file) as image:
                return _from_pillow(path, image, file, page)
    with tiff.open_tiff(path) as stack:
        pages = list(tiff.full_pages(stack))
        count = max(len(pages), (stack.imagej_metadata or {}).get("images", 1))
        return _from_tiff(path, pages[_page_index(path, page, count)])


def _from_pillow(path: Path, image: ImageFile, file: BinaryIO, page: int | None) -> Photo:
    check_size(str(path), image.height, image.width, MAX_IMAGE_PIXELS)
    # The further pictures in an MPO, which is a JPEG, are previews and depth maps.
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    if index := _page_index(path, page, 1 if kind == "JPEG" else getattr(image, "n_frames", 1)):
        image.seek(index)
    pixels = decode(image, file)
    if kind == "AVIF" and _is_deep_avif(file):
        warn(path, "an AVIF is read at 8 bits; convert it to a 16-bit PNG to keep its depth")
    if image.mode == "CMYK":
        _warn_of_ink(path)
    exif = image.getexif()
    orientation = Orientation.from_exif(exif.pop(Exif.Orientation, None))
    return Photo(
        pixels,
        kind,
        _fitting(image.info.get("icc_profile"), pixels),
        exif.tobytes() if exif else None,
        _upright(image.info.get("dpi"), orientation),
        png_colour=png.colour_chunks(file) if kind == "PNG" else b"",
    )


def _from_tiff(path: Path, page: TiffPage) -> Photo:
    check_size(str(path), page.imagelength, page.imagewidth, MAX_IMAGE_PIXELS)
    tiff.check_colours(path, page)
    if page.samplesperpixel > tiff.colour_samples(page) + 1 or page.imagedepth > 1:
        raise InputError(f"{path}: has more planes than colour and alpha; split it first")
    pixels = tiff.decode_page(page, alpha=True)
    if count := tiff.separate_channels(page):
        warn(path, f"the last of its {count} channels is taken for alpha, and kept as it is")
    if page.photometric == PHOTOMETRIC.SEPARATED:
        _warn_of_ink(path)
    per_inch = _PER_INCH.get(RESUNIT(page.resolutionunit)) if "XResolution" in page.tags else None
    dpi = (page.resolution[0] * per_inch, page.resolution[1] * per_inch) if per_inch else None
    return Photo(
        pixels,
        "TIFF",
        _fitting(page.iccprofile, pixels),
        dpi=_upright(dpi, Orientation.from_exif(page.tags.valueof("Orientation"))),
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
    )


def _page_index(path: Path, page: int | None, count: int) -> int:
    if page is None and count > 1:
        raise InputError(
            f"{path}: holds {count} pictures; choose one with --page, or use unmingle video"
        )
    if page is not None and not 1 <= page <= count:
        raise InputError(f"{path}: has no page {page}; its last is {count}")
    return (page or 1) - 1


def _fitting(profile: bytes | None, pixels: Image) -> bytes | None:
    """The profile, if it describes pixels of this kind: one for ink does not describe RGB."""
    space = b"RGB " if pixels.ndim == 3 and pixels.shape[2] >= 3 else b"GRAY"
    return profile if profile and profile[_PROFILE_SPACE] == space else None


def _upright(dpi: tuple[float, float] | None, turn: Orientation) -> tuple[float, float] | None:
    if dpi is None or not all(1 <= dots < 1e7 for dots in dpi):
        return None
    across, down = map(float, dpi)
    return (down, across) if turn.transpose else (across, down)


def _is_deep_avif(file: BinaryIO) -> bool:
    """Whether the high_bitdepth flag is set, in the third byte of the codec's configuration."""
    configuration = first_bytes(file, 4096).partition(b"av1C")[2]
    return len(configuration) > 2 and bool(configuration[2] & 0x40)


def _warn_of_ink(path: Path) -> None:
    warn(path, "CMYK was turned into RGB without a colour profile, so colours may shift")
