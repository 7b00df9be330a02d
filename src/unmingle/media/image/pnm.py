"""The samples of a PGM or a PPM. Pillow keeps 8 bits of colour, and scales in a Python loop."""

import re
from typing import BinaryIO, cast

import numpy as np
from PIL.ImageFile import ImageFile

from unmingle.media.clip import Image

_COMMENT = re.compile(rb"#[^\r\n]*")


def decode(image: ImageFile, file: BinaryIO) -> Image | None:
    """The pixels, with the file's white at 255 or 65535. None if Pillow has nothing to scale."""
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or image.mode not in ("L", "I", "RGB"):
        return None
    _, white = cast(tuple[str, int], arguments)
    top = 255 if white <= 255 else 65535
    dtype = np.min_scalar_type(top)
    shape = (image.height, image.width, 3) if image.mode == "RGB" else (image.height, image.width)
    count = int(np.prod(shape))
    file.seek(offset)
    samples: Image
    if codec == "ppm_plain":
        samples = np.array(_COMMENT.sub(b"", file.read()).split()[:count], np.uint16)
    else:
        samples = np.frombuffer(file.read(count * dtype.itemsize), dtype.newbyteorder(">"))
    scaled: Image = np.rint(np.arange(white + 1) / white * top).astype(dtype)
    return scaled.take(samples.reshape(shape), mode="clip")
