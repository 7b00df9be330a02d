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
from unmingle.video.grid import Floats

KEPT = 24  # Samples. With fewer, a value that a pixel takes a tenth of the time may be missed.


def sample_residuals(model: Model, samples: Sequence[NDArray[Any]]) -> Floats:
    """(N, H / 2, W / 2, channels): what the model leaves of some of the samples, in levels."""
    chosen = np.array([samples[place] for place in spread(range(len(samples)), KEPT)])
    coefficients, images = model.coefficients(chosen), np.array(list(map(halve, model.images)))
    residuals = np.array([halve(model.levels.of(sample)) for sample in chosen])
    # Unlike `tensordot`, this lets go of the GIL before it touches fresh memory.
    residuals -= (coefficients[:, :-1] @ images.reshape(len(images), -1)).reshape(residuals.shape)
    residuals -= coefficients[:, -1, None, None, None]
    return residuals


def normal_residuals(model: Model) -> Floats:
    """The same for a background that was saved without samples: quantiles of its noise."""
    quantiles = [NormalDist().inv_cdf((n + 0.5) / KEPT) for n in range(KEPT)]
    deviation = halve(np.sqrt(model.fit.variance[0])[..., None]).repeat(model.images.shape[-1], -1)
    return np.asarray(np.multiply.outer(np.array(quantiles, np.float32), deviation))
