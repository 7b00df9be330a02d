"""Sparse noise: so few impulses are counted that they may be stars, glints or punctuation.

Every sample that stands out is measured as a peak. The peaks that are point sources, or that recur,
are set aside as detail. The others may prove that there are hot or dead samples, and only that
proof bears the count out.
"""

from dataclasses import replace

import numpy as np

from unmingle.image.counting import count_impulses
from unmingle.image.defects import PROOF_SCORE, find_defects, find_stars
from unmingle.image.density import ALIKE, SPARSE
from unmingle.image.noise_model import NoiseModel
from unmingle.image.peaks import Peaks, find_peaks
from unmingle.image.point_spread import find_too_sharp
from unmingle.image.random_valued import RandomValued
from unmingle.image.repeats import find_repeats
from unmingle.image.salt_pepper import FixedValued
from unmingle.image.samples import Mask, Samples
from unmingle.image.tiles import Workers

MIN_RANDOM = 20  # Fewer defects say too little of the values that others may take.


def examine_peaks(samples: Samples, noise: NoiseModel, workers: Workers) -> NoiseModel:
    """Revise the counted `noise` by the evidence of the peaks, and add its detail and defects."""
    palette = noise.palette
    peaks = find_peaks(samples, palette, workers)
    stars = find_stars(peaks, samples.values.shape)

    # Stars on a dark sky pass for print on paper, but they do not recur as letters do.
    is_print = palette.is_rendered or (palette.is_page and not stars)
    if is_print and (noise.density or np.any(peaks.strict_score > PROOF_SCORE)):
        repeats = find_repeats(samples, palette, workers)
    else:
        repeats = np.zeros(samples.values.shape, bool)
    hot, dead = _hot_and_dead(samples, noise, peaks, repeats)
    detail = repeats.copy()
    detail.flat[stars.index] = True

    if palette.is_page and noise.density:
        noise = count_impulses(samples, palette, workers, detail)
    noise = replace(noise, detail=detail, hot=len(hot), dead=len(dead))
    if not is_print:
        noise = _drop_unproven_counts(samples, noise, has_stars=bool(stars))
    if _explains_peaks(noise):
        return noise

    hot, dead = _hot_and_dead(samples, noise, _uncounted(noise, peaks), repeats)
    defects = np.union1d(hot.index, dead.index)
    if hot:
        too_sharp = find_too_sharp(samples, palette, hot.index, workers)
        defects = np.union1d(defects, too_sharp[~repeats.flat[too_sharp]])
    return replace(noise, defects=defects)


def _hot_and_dead(
    samples: Samples, noise: NoiseModel, peaks: Peaks, repeats: Mask
) -> tuple[Peaks, Peaks]:
    median = samples.black + samples.step * noise.palette.paper
    hot, dead = (find_defects(peaks[peaks.sign == sign], repeats, median) for sign in (1, -1))
    return hot, dead


def _drop_unproven_counts(samples: Samples, noise: NoiseModel, *, has_stars: bool) -> NoiseModel:
    """Glints and stars are counted as bright impulses, so a one-sided count needs more proof."""
    salt, pepper, uniform = noise.salt, noise.pepper, noise.uniform
    if has_stars:  # Only its skirt tells a star's core from an impulse, so the peaks decide.
        salt, uniform = FixedValued(), RandomValued()
    if not noise.has_salt_and_pepper:
        salt, pepper = salt if noise.hot else FixedValued(), pepper if noise.dead else FixedValued()
    # Defects pass for random values only if they are many, and spread over an 8-bit range.
    are_random = not samples.is_deep and noise.hot + noise.dead >= MIN_RANDOM
    if not (uniform.is_two_sided or uniform.density >= SPARSE or are_random):
        uniform = RandomValued()
    return replace(noise, salt=salt, pepper=pepper, uniform=uniform)


def _explains_peaks(noise: NoiseModel) -> bool:
    """Whether the peaks are the counted random values, which Bayes' rule then finds better."""
    expected = noise.uniform.brighter * noise.detail.size
    return noise.uniform.is_two_sided and noise.hot < ALIKE * expected


def _uncounted(noise: NoiseModel, peaks: Peaks) -> Peaks:
    """Salt and pepper are known by their value, and are no proof of impulses with other values."""
    is_counted = np.where(peaks.sign > 0, noise.salt.density, noise.pepper.density) > 0
    return peaks[~(peaks.is_extreme & is_counted)]
