"""Files to arrays and back. No other layer imports a codec library."""

from unmingle.media.clip import Clip, Image, Picture
from unmingle.media.image.codecs import read_image, write_image
from unmingle.media.sources import open_clip

__all__ = ["Clip", "Image", "Picture", "open_clip", "read_image", "write_image"]
