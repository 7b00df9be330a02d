"""Hot and dead pixels: which peaks are sharper than the picture's own point spread allows?

Light passes through a lens, so a star or a glint raises the samples beside it. An impulse does not.
The skirts of all peaks are fitted as a mixture, with one component at zero for impulses. That
measures the point spread, and tells whether there are any impulses at all.
"""

import numpy as np
from numpy.typing import NDArray

from unmingle.image.filters import correlate, neighbour_range
from unmingle.image.peaks import MIN_SCORE, Peaks
from unmingle.image.samples import Floats, Mask

Doubles = NDArray[np.float64]

MIN_SKIRT = 0.06  # That of a Gaussian spot that is one pixel wide at half its height.
USUAL_SKIRT = 0.15  # Optics are taken to be no sharper than this, unless some source shows it.
SKIRT_MARGIN = 0.7  # Other sources may be sharper than that by this factor.
SKIRTS = np.geomspace(MIN_SKIRT, 1, 16)  # The components of the mixture, besides the impulses.
WIDTH, WIDTH_SHARE = 0.01, 0.1  # Their standard deviation, in part a share, which joins them up.
PROOF_SCORE = 8  # Standard deviations at which a peak may serve as proof of impulses.
PROOF = 4  # Nats by which impulses must improve the likelihood, and more among other peaks.
REPAIR_SCORE = 5.5  # Standard deviations from which a peak is repaired, once there is proof.
TEXTURE_TAIL = 1.5  # Standard deviations over which the peaks of texture become e times rarer.
MIN_TAIL = 12  # Peaks, the fewest that make a tail.
STRAY_DOTS = 0.1  # For each dot that recurs in a picture, so many may occur only once.
MIN_SPREAD = 0.4  # Defects reach this share of the cells that an even scatter would reach.
MIN_IN_LIGHT = 0.05  # The least share of the defects that lies in the brighter half of an image.
SURE = 4  # Standard errors by which a point source's skirt is clear of an impulse's.
STAR_ERROR = 0.04  # The error of a skirt is below this if the source is bright and stands alone.
MIN_STARS, STAR_SHARE = 8, 0.2  # A star field has more such sources, in number and among its peaks.
FITTED_PEAKS = 4000  # Enough for the weights of the mixture.
EM_STEPS = 50


def find_stars(peaks: Peaks, shape: tuple[int, ...]) -> Peaks:
    """The point sources, if those on an even background make up much of the picture's detail."""
    sources = peaks[_has_skirt(peaks) & (peaks.sign > 0)]
    y, x, _ = np.unravel_index(sources.index, shape)
    # On the border, an impulse on a frame has all of a skirt that can be seen.
    is_inside = (y > 0) & (y < shape[0] - 1) & (x > 0) & (x < shape[1] - 1)
    stars = np.count_nonzero(is_inside & (sources.skirt_error < STAR_ERROR))
    others = np.count_nonzero(~_may_be_bare(peaks))
    return sources if stars > max(MIN_STARS, STAR_SHARE * others) else peaks[:0]


def find_defects(peaks: Peaks, recurring: Mask, median: float) -> Peaks:
    """The impulses among peaks of one sign, or none if there is no proof of any.

    `recurring` has the image's shape, and marks the samples that are known to be detail. `median`
    is the image's median value.
    """
    dots = recurring.flat[peaks.index]
    strays, peaks = STRAY_DOTS * np.count_nonzero(dots & _may_be_bare(peaks)), peaks[~dots]
    proof = peaks.strict_score > _proof_score(peaks)
    if np.count_nonzero(proof) <= strays:
        return peaks[:0]
    likelihoods = _likelihoods(peaks)
    plain = peaks[_may_be_bare(peaks) & (peaks.score > PROOF_SCORE)]
    if (
        _gain_from_impulses(likelihoods[proof]) < PROOF + np.log1p(np.count_nonzero(~proof))
        or _are_clustered(plain, recurring.shape)
        or _keep_to_shadows(plain[~plain.is_extreme], median)
    ):
        return peaks[:0]
    joint = likelihoods * (_fit_weights(likelihoods) + 1 / likelihoods.size)
    bare = joint[:, 0] > joint[:, 1:].sum(axis=1)
    lowest = bare & (peaks.score < REPAIR_SCORE)
    faint = bare & ~lowest & (peaks.score < PROOF_SCORE)
    # Faint peaks are impulses only if they are too many for the tail of the noise.
    least = REPAIR_SCORE if faint.sum() > 2 * lowest.sum() + 2 else PROOF_SCORE
    # Texture has many low peaks of its own, and the more it has, the higher the highest of them.
    in_texture = peaks.strict_score < MIN_SCORE
    bar = least + in_texture * TEXTURE_TAIL * np.log1p(np.sum(lowest & in_texture))
    return peaks[bare & (peaks.score > bar)]


def star_cores(levels: Floats, restored: Floats) -> Mask:
    """The samples of `levels` that stand on a skirt in `restored`, with level ground around it.

    Amid dense noise the skirts cannot be measured until the impulses have gone.
    """
    least, greatest = neighbour_range(restored, side=5, hole=3)
    pair = np.array([[0.5, 0, 0.5]], np.float32)
    ground = (least + greatest) / 2
    skirt = np.minimum(correlate(restored, pair), correlate(restored, pair.T)) - ground
    height = levels - ground
    return np.asarray((skirt > np.maximum(greatest - least, MIN_SKIRT * height)) & (skirt < height))


def _proof_score(peaks: Peaks) -> float:
    """If most peaks are low, they are the tail of the noise, and a proof has to lie beyond it."""
    peaks = peaks[_may_be_bare(peaks) & ~peaks.is_extreme]  # A tail has no pile at one value.
    scores = peaks.strict_score[peaks.strict_score > MIN_SCORE]
    if len(scores) < MIN_TAIL or (median := np.median(scores)) > PROOF_SCORE + 1:
        return PROOF_SCORE
    halvings = np.log2(100 * len(scores))  # An exponential tail goes so far once in 100 images.
    return float(max(PROOF_SCORE, MIN_SCORE + (median - MIN_SCORE) * halvings))


def _are_clustered(peaks: Peaks, shape: tuple[int, ...]) -> bool:
    """Defects are scattered over a sensor, whereas sharp detail keeps to a part of the picture."""
    height, width, channels = shape
    y, x = np.divmod(np.unique(peaks.index // channels), width)
    if not len(y):
        return False
    across = round(2 * np.sqrt(len(y)))  # Four cells to a peak.
    reached = len(np.unique(y * across // height * across + x * across // width))
    return bool(reached < MIN_SPREAD * across**2 * (1 - np.exp(-len(y) / across**2)))


def _keep_to_shadows(peaks: Peaks, median: float) -> bool:
    """Crushed blacks leave single samples standing, whereas defects show on brighter ground too."""
    in_light = int(np.count_nonzero(peaks.background >= median))
    return max(in_light, 1) < MIN_IN_LIGHT * len(peaks)


def _has_skirt(peaks: Peaks) -> Mask:
    return peaks.skirt > MIN_SKIRT / 2 + SURE * peaks.skirt_error


def _may_be_bare(peaks: Peaks) -> Mask:
    return peaks.skirt < MIN_SKIRT / 2 + 2 * peaks.skirt_error


def _gain_from_impulses(likelihoods: Doubles) -> float:
    """The log-likelihood ratio of the best mixture with impulses to the best without."""
    parts = likelihoods, likelihoods[:, 1:]
    with_, without = (np.log(part @ _fit_weights(part)).sum() for part in parts)
    return float(with_ - without)


def _likelihoods(peaks: Peaks) -> Doubles:
    """Of each peak's skirt: first as an impulse's, then under each skirt that the optics allow."""
    sharpest = peaks.skirt[_has_skirt(peaks)].min(initial=USUAL_SKIRT)
    skirts = np.append(0, SKIRTS[SKIRT_MARGIN * sharpest < SKIRTS])
    variance = np.square(peaks.skirt_error[:, None]) + np.square(WIDTH + WIDTH_SHARE * skirts)
    squares = np.square(peaks.skirt.clip(max=1)[:, None] - skirts) / variance
    exponents = -(squares + np.log(variance)) / 2
    return np.asarray(np.exp((exponents - exponents.max(axis=1, keepdims=True)).clip(-50)))


def _fit_weights(likelihoods: Doubles) -> Doubles:
    """The weights of a mixture of fixed components, by expectation maximisation."""
    likelihoods = likelihoods[:: 1 + len(likelihoods) // FITTED_PEAKS]
    weights = np.ones(likelihoods.shape[1])
    for _ in range(EM_STEPS):
        weights *= (1 / (likelihoods @ weights)) @ likelihoods / len(likelihoods)
    return weights + 1e-12
