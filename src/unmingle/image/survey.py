"""Decide whether an image has impulse noise at all, of which kinds, and how much.

The survey first counts the samples that look like impulses. What such a count proves depends on the
picture, because some pictures have detail that looks the same:

==========================  =========================  ===========================================
The picture                 Its own dots may be        So the count is
==========================  =========================  ===========================================
A dither under grain        Anywhere                   Not taken
A scatter plot              Markers                    Not taken
Two levels                  Print or a dither          Believed, for it tests their patterns
Densely struck              Too few to matter          Believed
Densely struck, and a page  Punctuation                Taken again, without the dots that recur
A dither, sparsely struck   Anywhere                   Believed if it finds both salt and pepper
Any other, sparsely struck  Stars, glints or print     Checked peak by peak, in `sparse.py`
==========================  =========================  ===========================================
"""

from dataclasses import replace

import numpy as np

from unmingle.image.counting import count_impulses
from unmingle.image.density import ALIKE, SPARSE
from unmingle.image.markers import has_markers
from unmingle.image.noise_model import NoiseModel
from unmingle.image.palette import Palette, has_blue_noise
from unmingle.image.repeats import find_repeats
from unmingle.image.samples import Samples
from unmingle.image.sparse import examine_peaks
from unmingle.image.tiles import Workers

MIN_UNDITHERED = 1e-3  # A density that no dither's stray dots reach.


def survey(samples: Samples, workers: Workers) -> NoiseModel:
    palette = Palette.of(samples)
    no_noise = NoiseModel(palette, np.zeros(samples.values.shape, bool))
    if _is_grainy_dither(samples, palette):
        return no_noise
    if (palette.is_page or palette.is_small) and has_markers(samples):
        return no_noise

    noise = count_impulses(samples, palette, workers)
    if palette.two_levels:
        return noise
    if palette.may_be_dithered and noise.density > MIN_UNDITHERED:
        noise = _recount_if_undithered(samples, noise, workers)
        palette = noise.palette

    if _is_dense(samples, noise):
        if palette.is_page:
            repeats = find_repeats(samples, palette, workers)
            return count_impulses(samples, palette, workers, detail=repeats)
        return noise
    if palette.may_be_dithered and not palette.is_page:
        return noise if noise.has_salt_and_pepper else no_noise
    return examine_peaks(samples, noise, workers)


def _is_grainy_dither(samples: Samples, palette: Palette) -> bool:
    """A scan or a JPEG of a dither has no palette left by which to tell its dots from impulses."""
    has_grain = not palette.is_small or palette.quantum <= samples.step
    return has_grain and has_blue_noise(samples)


def _recount_if_undithered(samples: Samples, noise: NoiseModel, workers: Workers) -> NoiseModel:
    """Count again without sparing a dither's dots. If few more turn up, there is no dither."""
    recounted = count_impulses(samples, replace(noise.palette, may_be_dithered=False), workers)
    return recounted if recounted.density < ALIKE * noise.density else noise


def _is_dense(samples: Samples, noise: NoiseModel) -> bool:
    """A deep sensor's hot pixels never are, because the faint ones are found only as peaks."""
    may_be_hot = samples.is_deep and not noise.uniform.is_two_sided
    return (noise.pepper.density + noise.salt.density if may_be_hot else noise.density) >= SPARSE
