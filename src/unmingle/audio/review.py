"""Review a split as a whole, and move what went to the wrong stem.

The split follows one pitch, and calls music whatever that leaves. But under a loud voice, most of
what is left is voice too: other singers, plosives and reverberation. And much of what it takes for
a faint voice is music. Either mistake can make a stem worse than the mix, and shows only when the
two stems are compared. So a third network reads both, and says how much of each to hand over.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from unmingle.audio import networks
from unmingle.audio.cues import BINS, in_band
from unmingle.audio.features import BANDS, QUIET
from unmingle.audio.spectrogram import TINY, Complex, Real, Spectrogram, fit, logistic, power, rms
from unmingle.audio.support import SURE, Support, certainty, find_support, phrases
from unmingle.weight_files import shipped

FLOOR = 1e-7  # Of the mix's power, or −70 dB. Music that is fainter is as good as none.
DECAY = 0.95  # Of a hall's reverberation from frame to frame, in power.
SECOND_LOOK = 0.8  # Times the power of the rest, from which a voice may be the first of several.

# Log odds of activity. A voice is found if the two networks agree on it. Only this one has heard
# very high voices, so it may also decide alone, for a voice that is clear and prominent.
AGREED, CLEAR = 2.75, 4.0
PROMINENT = 0.15  # Of the mix's power.

# dB by which the voice leads, and the log odds that it then gains. At the last, it is alone.
LEADS, LEANS = (3, 15, 30, 40), (-1.5, 0, 0, 8)
CAUTION = 0.6  # Of a negative lean. It also holds back what the voice gives, so the draft stands.
BURST, PEAK = 2.0, 80  # A burst has so many times the power of this percentile of its band.
BURST_FLOOR = 0.3  # Of the music's whole power. A burst below this does not matter.
MOST = 2.5  # Times that power, which no one band of quiet music exceeds, however often.
# dB of lead, and the log odds for each unit of the logarithm of the excess over those two limits.
EXCESS_LEADS, EXCESS_WEIGHTS = (6, 13), (0, 3)


@dataclass(frozen=True)
class Draft:
    """A split, and what it was made from."""

    mix: Spectrogram
    support: Support
    voice: Complex
    """The voice's part of the mix's band."""


def review(draft: Draft) -> Complex:
    """The voice's part of the mix's band, which is zero if there is no voice."""
    planes, terms = review_features(draft)
    outputs, activity = networks.run(shipped(networks.REVIEW), planes)
    frames = planes.shape[1]
    first, last = draft.support.activity, activity[:frames]
    agreed = certainty(first) > SURE and certainty((first + last) / 2) > AGREED
    if not agreed and certainty(last) <= CLEAR:
        return np.zeros_like(draft.voice)
    take, give = (_weighted(terms, weights) for weights in np.split(outputs[:, :frames], 2))
    lean = _lean(draft, take, give)
    voice = _moved(draft, take + lean, give - np.maximum(lean, -CAUTION * lean))
    if not agreed and power(voice).sum() < PROMINENT * np.sum(draft.mix.magnitude**2):
        return np.zeros_like(voice)
    return voice


def _moved(draft: Draft, take: Real, give: Real) -> Complex:
    """The voice, given the log odds that it takes each bin's rest, and that it gives its own."""
    taken, given = (in_band(logistic(odds), draft.mix) for odds in (take, give))
    return np.asarray((1 - taken - given) * draft.voice + taken * draft.mix.band)


def _lean(draft: Draft, take: Real, give: Real) -> Real:
    """Log odds to add for the voice, by how far it leads the music after the network's moves.

    Real music is less predictable than the generated music that the network knows, so beside a
    voice of its own level it must be given the benefit of the doubt. But quiet music cannot explain
    a burst far above its usual level, such as a plosive or a missed note.
    """
    voice = _moved(draft, take, give)
    bands = fit(power(draft.mix.band - voice), BINS) @ BANDS.T + TINY
    # A quiet introduction says little about the band that comes in with the singer.
    sung = phrases(draft.support.activity) > 0.5
    under = bands[sung] if sung.any() else bands
    music = np.median(under.sum(axis=1))
    lead = 10 * np.log10(power(voice).sum(axis=1).mean() / music + TINY)
    ceilings = BURST * np.percentile(under, PEAK, axis=0) + BURST_FLOOR * music, MOST * music
    excess = sum(np.log(np.maximum(bands / ceiling, 1)) for ceiling in ceilings)
    lean = np.interp(lead, LEADS, LEANS) + np.interp(lead, EXCESS_LEADS, EXCESS_WEIGHTS) * excess
    return np.asarray(lean, np.float32) @ BANDS


def _weighted(terms: list[Real], weights: Real) -> Real:
    """Their sum, with weights that are given for each band. The first is a constant."""
    total = weights[0] @ BANDS
    for term, weight in zip(terms, weights[1:], strict=True):
        total += (weight @ BANDS) * term
    return np.asarray(total)


def review_features(draft: Draft) -> tuple[Real, list[Real]]:
    """What the network reads in each band, and the terms in each bin that it gives weights to.

    The factors only bring each to the order of 1.
    """
    mix, first, cues = draft.mix, draft.support, draft.support.cues
    unit = rms(mix.magnitude) ** 2
    whole, voice, rest = (
        fit(each, BINS) / unit + FLOOR
        for each in (mix.magnitude**2, power(draft.voice), power(mix.band - draft.voice))
    )
    odds, activity = _scaled(first)
    second_odds, second_activity = np.zeros_like(odds), np.zeros_like(activity)
    if voice.sum() > SECOND_LOOK * rest.sum():
        mask = np.sqrt(rest / whole).clip(max=1)
        second_odds, second_activity = _scaled(find_support(cues.masked(mask)))
    sparse, fluctuating = 2 * fit((cues.low[1:] / (cues.low[0] + TINY)).clip(0, 1), BINS) - 1
    unusual = _contrast(rest, np.median(rest[::4], axis=0))
    ringing = _contrast(_decaying(voice), rest)
    terms = [_contrast(voice, rest), unusual, ringing, fluctuating, first.comb, odds, second_odds]

    voices, rests = voice @ BANDS.T, rest @ BANDS.T
    planes = [_contrast(bands, BANDS.sum(axis=1) / 100) for bands in (voices, rests)]
    planes += [_contrast(rests, level) for level in np.quantile(rests, [QUIET, 0.5], axis=0)]
    of_rest = unusual, ringing, sparse, fluctuating, second_odds
    planes += [(rest * term) @ BANDS.T / rests for term in of_rest]
    planes += [(voice * term) @ BANDS.T / voices for term in (fluctuating, odds)]
    loudness, left = voices.sum(axis=1).mean(), rests.sum(axis=1)
    planes += [_contrast(loudness, level) for level in (left.mean(), np.quantile(left, QUIET))]
    planes += [activity, second_activity]
    return np.array(np.broadcast_arrays(*first.planes, *planes), np.float32), terms


def _scaled(support: Support) -> tuple[Real, Real]:
    return support.odds.clip(-8, 8) / 4, support.activity[:, None].clip(-10, 10) / 5


def _contrast(level: Real, other: Real) -> Real:
    """The ratio of two powers, in units of 20 dB."""
    return np.asarray(0.5 * np.log10(level / other), np.float32).clip(-2.5, 2.5)


def _decaying(voice: Real) -> Real:
    """Each bin's mean over the frames so far, with weights that fall as a reverberation does."""
    mean = (1 - DECAY) * voice
    for previous, frame in pairwise(mean):
        frame += DECAY * previous
    return np.asarray(mean)
