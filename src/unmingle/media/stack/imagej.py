"""Writing frames as the kind of stack that ImageJ and Fiji open without a plugin.

That is a classic TIFF whose uncompressed planes follow one another. Past the 4 GB that its offsets
can reach, only the first plane has tags, as in the large files that ImageJ saves itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import RESUNIT

from unmingle.media.clip import Image
from unmingle.media.stack.calibration import Calibration
from unmingle.media.stack.timing import TIME_LABEL

CLASSIC_SIZE = 2**32 - 2**20  # Bytes, less room for the description.
PLANE_OVERHEAD = 512  # Bytes, at most, of a plane's tags and label.
LARGEST_TERM = 2**31 - 1  # Of a rational number. Java has no unsigned integers.

_STAND_INS = {"int8": "int16"} | dict.fromkeys(("float16", "float64", "int64", "uint64"), "float32")
"""The types that ImageJ cannot read, and the nearest that it can."""


def write_imagej(
    path: Path, frames: Iterable[Image], times: Sequence[float], calibration: Calibration
) -> None:
    """Write a frame for each time, holding one in memory. True becomes 255.

    ImageJ's RGB has 8 bits, so any other colours become the channels of a composite.
    """
    if calibration.interval and not calibration.time:
        calibration = calibration.at(np.asarray(times))
    images = map(_readable, frames)
    first = next(images)
    is_rgb = first.shape[2:] == (3,) and first.dtype == np.uint8
    channels = 1 if is_rgb or first.ndim == 2 else first.shape[2]
    plane_shape = first.shape if is_rgb else first.shape[:2]
    planes = _planes(chain([first], images), channels)
    shape, count = (len(times), channels, *plane_shape), len(times) * channels
    description = tifffile.imagej_description(
        shape,
        axes="TCYXS" if is_rgb else "TCYX",
        rgb=is_rgb,
        mode="composite" if channels > 1 else None,
        **calibration.space | calibration.time | calibration.values,
    )
    labels = [label for label in _labels(times, calibration) for _ in range(channels)]
    tags: dict[str, Any] = {
        "photometric": "rgb" if is_rgb else "minisblack",
        "description": _as_java_writes(description),
        "resolution": tuple(map(_rational, calibration.resolution)),
        "resolutionunit": RESUNIT.INCH if calibration.in_inches else RESUNIT.NONE,
        "extratags": tifffile.imagej_metadata_tag({"Labels": labels} if labels else {}, "<"),
        "metadata": None,
    }
    fits = len(times) * first.nbytes + count * PLANE_OVERHEAD < CLASSIC_SIZE
    with path.open("wb") as file:
        with tifffile.TiffWriter(file, byteorder="<", ome=False) as stack:
            listed = count if fits else 1
            stack.write(next(planes), contiguous=True, **tags)
            for _ in range(listed - 1):
                stack.write(next(planes), contiguous=True)
        file.seek(0, 2)
        for plane in planes:
            file.write(plane.data)


def _readable(image: Image) -> Image:
    if image.dtype == bool:
        return image * np.uint8(255)
    if image.dtype == np.float64:  # A no-data value may be the largest double.
        image = image.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)
    dtype = np.dtype(_STAND_INS.get(image.dtype.name, image.dtype))
    return image.astype(dtype.newbyteorder("<"), copy=False)


def _planes(images: Iterable[Image], channels: int) -> Iterator[Image]:
    for image in images:
        yield from map(np.ascontiguousarray, np.moveaxis(image, 2, 0) if channels > 1 else [image])


def _labels(times: Sequence[float], calibration: Calibration) -> list[str]:
    """The frames' times, unless they are unknown or the interval gives them all."""
    step = calibration.interval
    if step is None or np.allclose(times, step * np.arange(len(times)), 1e-9, 1e-6 * step):
        return []
    return [f"{TIME_LABEL}{time:.15g}" for time in times]


def _as_java_writes(text: str) -> str:
    """A description is ASCII, and ImageJ reads it as a file of Java properties."""
    return "".join(x if x.isascii() else f"\\u{ord(x):04X}" for x in text)


def _rational(number: float) -> tuple[int, int]:
    number = min(max(number, 1 / LARGEST_TERM), LARGEST_TERM)
    return Fraction(number).limit_denominator(int(LARGEST_TERM / max(number, 1))).as_integer_ratio()
