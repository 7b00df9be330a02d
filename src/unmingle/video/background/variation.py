"""The other values that each pixel takes, which a variance cannot describe.

A branch covers a pixel or it does not, and a clock shows one of ten digits. So, as in ViBe and
SuBSENSE, some samples are kept. They are residuals at half of the size, and hold in any light.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.media.clip import spread
from unmingle.video.background.model import Model
from unmingle.video.filters import halve
from unmingle.video.grid import Floats, Grid, Mask

KEPT = 24  # Samples. With fewer, a value that a pixel takes a tenth of the time may be missed.


def sample_residuals(model: Model, samples: Sequence[NDArray[Any]], seen: Mask) -> Floats:
    """(N, H / 2, W / 2, channels): what the model leaves of some of the samples, in levels.

    Where one has not `seen` a pixel, it takes the residual of another that has.
    """
    places = spread(range(len(samples)), KEPT)
    chosen, seen = np.array([samples[place] for place in places]), seen[places]
    valid = None if seen.all() else np.array(list(map(Grid(*model.noise.shape).pick, seen)))
    coefficients, images = (
        model.coefficients(chosen, valid),
        np.array(list(map(halve, model.images))),
    )
    residuals = np.array([halve(model.levels.of(sample)) for sample in chosen])
    # Unlike `tensordot`, this lets go of the GIL before it touches fresh memory.
    residuals -= (coefficients[:, :-1] @ images.reshape(len(images), -1)).reshape(residuals.shape)
    residuals -= coefficients[:, -1, None, None, None]
    if valid is None:
        return residuals
    half, views = Grid(*residuals.shape[1:3]), seen.sum(axis=0)
    turns = np.arange(len(seen))[:, None, None] * views // len(seen)
    donors = np.take_along_axis(np.argsort(~seen, axis=0, kind="stable"), turns, axis=0)
    pixels = np.array(list(map(half.pick, donors))) * half.pixels
    pixels += np.arange(half.pixels).reshape(half.height, half.width)
    return np.asarray(residuals.reshape(-1, residuals.shape[-1]).take(pixels, axis=0))


def normal_residuals(model: Model) -> Floats:
    """The same for a background that was saved without samples: quantiles of its noise."""
    quantiles = [NormalDist().inv_cdf((n + 0.5) / KEPT) for n in range(KEPT)]
    deviation = halve(np.sqrt(model.fit.variance[0])[..., None]).repeat(model.images.shape[-1], -1)
    return np.asarray(np.multiply.outer(np.array(quantiles, np.float32), deviation))
