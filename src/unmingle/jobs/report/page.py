"""``report.html``: a page that holds its own pictures, whatever their size, depth and pixels."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path, PurePath

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from unmingle.jobs.record import RunRecord, header
from unmingle.jobs.text import clock
from unmingle.media import Image
from unmingle.media.image.codecs import encode_jpeg, encode_png

OUTLIERS = 0.01
"""The percentage of pixels at either end, such as dead and hot ones, that may be clipped."""


def write_page(path: Path, record: RunRecord, **content: object) -> None:
    """Fill the template that bears the name of the record's command."""
    pages = Environment(
        loader=PackageLoader("unmingle.jobs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"clock": clock, "percent": _percent, "name": lambda x: PurePath(x).name}
    page = pages.get_template(f"{record.command}.html").render(content | header(), run=record)
    path.write_text(page, encoding="utf-8")


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"


def thumbnail(image: Image, longest: int, pixel_aspect: Fraction) -> Image:
    """Give `image` square pixels and no side over `longest`. Unless 8-bit, it becomes float32."""
    height, width = image.shape[0], image.shape[1] * float(pixel_aspect)
    scale = min(1, longest / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if image.dtype != np.uint8:
        image = image.astype(np.float32)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Levels:
    """The values that are shown as black and as white."""

    black: float = 0
    white: float = 255

    @classmethod
    def spanning(cls, images: Sequence[Image]) -> "Levels":
        """8 bits are shown as they are. Other types are rarely filled, so the data decides."""
        if images[0].dtype == np.uint8:
            return cls()
        values = np.concatenate([image[np.isfinite(image)] for image in images])
        if not values.size:
            return cls()
        black, white = np.percentile(values, [OUTLIERS, 100 - OUTLIERS]).tolist()
        if white - black > cls.white:  # Then fractions would not show.
            return cls(round(black), round(white))
        return cls(black, white if white > black else black + max(1, abs(black)))

    def show(self, image: Image) -> NDArray[np.uint8]:
        values = np.fmin(np.fmax(image, self.black, dtype=np.float32), self.white)  # NaN is black.
        return np.asarray(np.rint((values - self.black) * (255 / (self.white - self.black))), "u1")


def jpeg_url(image: Image) -> str:
    return data_url("image/jpeg", encode_jpeg(image))


def png_url(image: Image) -> str:
    return data_url("image/png", encode_png(image))


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
