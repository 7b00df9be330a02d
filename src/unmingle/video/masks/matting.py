"""Matting: how much of each pixel an object covers, given the background behind it."""

import numpy as np

from unmingle.media import Image
from unmingle.video.filters import blur, box_around, brightness, dilate, erode
from unmingle.video.grid import Floats, Grid, Mask

BAND = 2  # Pixels of a 320 × 240 frame, on either side of a mask's edge, that may be mixed.
FAINT = 0.02  # Share of the background's range below which the mask decides, not the colours.
CLEAR = 0.1  # Coverage that is taken for noise, and as much short of whole.


def coverage(image: Image, background: Image, mask: Mask) -> Floats:
    """Solve ``image = α F + (1 − α) background`` for α, with F the object's colour nearby."""
    alpha = mask.astype(np.float32)
    side = 2 * max(1, round(BAND * Grid(*mask.shape).size)) + 1
    if not (box := box_around(mask, 2 * side)):
        return alpha
    found, core = mask[box], erode(mask[box], side)
    seen, behind = _without_defects(np.atleast_3d(image[box]), np.atleast_3d(background[box]))
    # An object too thin to have a core takes its colour from all that there is of it.
    weights = (core + np.float32(1e-3) * found)[..., None]
    colour = blur(seen * weights, 2 * side + 1) / (blur(weights, 2 * side + 1) + np.float32(1e-9))
    towards = colour - behind
    doubt = (FAINT * np.ptp(behind)) ** 2 + 1e-30
    mixed = (brightness((seen - behind) * towards) + doubt * found) / (
        brightness(towards * towards) + doubt
    )
    mixed = ((mixed - CLEAR) / (1 - 2 * CLEAR)).clip(0, 1)
    alpha[box] = np.where(core, 1, mixed * dilate(found, side))
    return alpha


def _without_defects(seen: Image, behind: Image) -> tuple[Floats, Floats]:
    """Both from 0 to 1 over the values that differ: a no-data value is the same in both."""
    differ = seen != behind
    values = np.concatenate([seen[differ], behind[differ]]) if differ.any() else np.arange(2)
    low, high = float(values.min()), float(values.max())
    seen, behind = ((x.clip(low, high) - low) / (high - low) for x in (seen, behind))
    return seen.astype(np.float32), behind.astype(np.float32)


def cut_out(image: Image, background: Image, alpha: Floats) -> Image:
    """RGBA in the image's dtype, with the background's share taken out of the edges' colour."""
    cutout = np.zeros((*alpha.shape, 4), image.dtype)
    where = np.nonzero(alpha)
    share = alpha[where][:, None].astype(np.float64)
    seen, behind = (np.atleast_3d(x)[where].astype(np.float64) for x in (image, background))
    colour = behind + (seen - behind) / share
    if image.dtype.kind != "f":
        limits = np.iinfo(image.dtype)
        colour, share = colour.clip(limits.min, limits.max).round(), (share * limits.max).round()
    cutout[..., :3][where], cutout[..., 3:][where] = colour, share
    return cutout
