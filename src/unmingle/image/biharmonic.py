"""The plainest prediction of a pixel: biharmonic interpolation of its neighbours."""

import numpy as np

from unmingle.image.filters import blur, correlate
from unmingle.image.samples import Floats, Mask

# Four parts of a thin plate (biharmonic) to one of a membrane, which amplifies grain less.
BIHARMONIC = np.float32(0.01) * np.array(
    [
        [0, 0, -4, 0, 0],
        [0, -8, 37, -8, 0],
        [-4, 37, 0, 37, -4],
        [0, -8, 37, -8, 0],
        [0, 0, -4, 0, 0],
    ],
    np.float32,
)
RELAXATION = 0.9  # The damping of a Jacobi step, without which adjacent holes would oscillate.
RELAXATIONS = 4  # Enough for holes of a few pixels.
COLOUR_RELAXATIONS = 8  # Detail passes slowly from one channel to another.
MOMENTUM = 0.5  # The share of a step that is carried into the next, which halves their number.
MAX_CORRELATION = 0.99  # Rounding alone leaves each channel some detail of its own.
FILL_SIGMAS = 0.8, 2, 6, 18  # Pixels. Each average reaches holes that the last one did not.


def predict(image: Floats) -> Floats:
    return correlate(image, BIHARMONIC)


def fill(observed: Floats, missing: Mask) -> Floats:
    """Inpaint the holes: start at a normalised convolution, then take damped Jacobi steps."""
    if not missing.any():
        return observed
    known = (~missing).astype(np.float32)
    filled, holes = observed.copy(), missing
    for sigma in FILL_SIGMAS:
        weight = blur(known, sigma)
        reached = holes & (weight > 1e-3)
        filled += reached * (blur(observed * known, sigma) / weight.clip(1e-3) - filled)
        if not (holes := holes & ~reached).any():
            break
    return relax(filled, 1 - known)


def relax(image: Floats, freedom: Floats) -> Floats:
    """Move samples towards their prediction, as far as their `freedom`, from 0 to 1, allows.

    The channels share most of their detail, so a sample takes on that of its pixel's fixed ones.
    """
    known, step = 1 - freedom, np.float32(RELAXATION) * freedom
    count, motion = known.sum(axis=0), np.zeros_like(image)
    examined = (slice(None), *[slice(None, None, 3)] * 2)
    intact = known[examined].prod(axis=0)
    for _ in range(RELAXATIONS if len(image) == 1 else COLOUR_RELAXATIONS):
        detail = image - predict(image)
        if correlation := _correlation(intact * detail[examined]):
            detail -= (known * detail).sum(axis=0) / (count + (1 / correlation - 1))
        motion = MOMENTUM * motion - step * detail
        image = image + motion
    return image


def _correlation(detail: Floats) -> float:
    """The mean correlation of two channels, or 0 if that is negative or there is only one."""
    if len(detail) == 1:
        return 0
    flat = detail.reshape(len(detail), -1)
    products = flat @ flat.T
    shared = (products.sum() - products.trace()) / (len(detail) - 1)
    return float(np.clip(shared / (products.trace() + 1), 0, MAX_CORRELATION))
