"""Files to arrays and back. No other layer imports a codec library."""

from unmingle.media.clip import Clip, Image, Picture
from unmingle.media.image.codecs import (
    encode_jpeg,
    encode_png,
    image_suffix,
    read_image,
    write_image,
)
from unmingle.media.sources import open_clip
from unmingle.media.video.encoding import Writer
from unmingle.media.video.writers import (
    MASK_SUFFIX,
    cutout_suffix,
    open_cutout_writer,
    open_mask_writer,
    open_video_writer,
    video_suffix,
)

__all__ = [
    "MASK_SUFFIX",
    "Clip",
    "Image",
    "Picture",
    "Writer",
    "cutout_suffix",
    "encode_jpeg",
    "encode_png",
    "image_suffix",
    "open_clip",
    "open_cutout_writer",
    "open_mask_writer",
    "open_video_writer",
    "read_image",
    "video_suffix",
    "write_image",
]
