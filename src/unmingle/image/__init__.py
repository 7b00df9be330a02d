"""Impulse noise removal for photographs. Start reading at `denoising.py`."""

from unmingle.image.denoising import METHODS, Denoised, choose_method, denoise_image
from unmingle.image.samples import colour_channels

__all__ = ["METHODS", "Denoised", "choose_method", "colour_channels", "denoise_image"]
