"""Where the voice is: whether there is one at all, and which bins it is likely to dominate."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_propagation, gaussian_filter1d, percentile_filter, uniform_filter1d

from unmingle.audio import networks
from unmingle.audio.contour import Contour, follow
from unmingle.audio.cues import Cues
from unmingle.audio.features import BANDS, pitch_features, support_features
from unmingle.audio.spectrogram import TINY, Real, logistic
from unmingle.weight_files import shipped

# Log odds of activity. A block has a voice if it is sure for as long as a word. Then each likely
# word starts a phrase, which goes on until it is not even possible.
SURE, LIKELY, POSSIBLE = 2.5, -1.0, -4.0
WORD = 31  # Frames, or 0.5 s: the least that can show a sound to be a voice.
FADE = 3.0  # Frames over which a phrase comes in and goes out.

SPAN, SHARED = 256, 64  # Frames in a short span, as in training, and the least that two share.
SHARPNESS, BIAS = 1.15, 0.4  # On the network's log odds, whose training makes them cautious.

PASSAGE = 250  # Frames, or 4 s, over which the levels of voice and music are compared.
USUAL = 75  # The percentile that is the music's level, which a few bursts do not raise.
MIN_LEAD = 1.0  # The logarithm of the ratio of powers, or 4 dB, from which the voice leads.
RUMBLE_WEIGHT = 1.5  # Log odds that the lowest band gains for each further unit of that logarithm.
BURST = 2.0  # Times the power that the music has in a band at its `PEAK` percentile.
PEAK = 85
BURST_FLOOR = 0.3  # Of the music's whole power. A burst below this does not matter.
BURST_WEIGHT = 3.0  # Log odds that a band gains for each unit of the logarithm of its excess.
DECAY = 0.95  # Of a hall's reverberation from frame to frame, in power.
TAIL = 0.3  # The most that it has of the voice's recent power.
RING = 3.0  # Times the median power of the music in a bin, above which the bin may be ringing.
RING_FLOOR = 1e-3  # Of the voice's whole power. Ringing below this does not matter.
TAIL_WEIGHT = 1.5  # As `BURST_WEIGHT`, for a ringing bin.


def find_support(cues: Cues) -> tuple[Real, Real]:
    """The log odds that the voice dominates each bin, and from 0 to 1, each frame's activity."""
    contour = find_contour(cues, shipped(networks.PITCH))
    planes = support_features(cues, contour)
    shares, activity = _read_in_spans(planes, len(cues.mix))
    # The network weighs each frame against the mean of all that it is shown. That helps in a song,
    # but lets the music of a whole block outvote one short line.
    if len(activity) > SPAN and not phrases(activity).any():
        shares, activity = _read_in_spans(planes, SPAN)
    on, off = (SHARPNESS * shares + BIAS) @ BANDS
    odds, active = off + (on - off) * contour.comb, phrases(activity)
    return odds + lead_bonus(cues.mix, logistic(odds) * active[:, None]), active


def find_contour(cues: Cues, graph: Path) -> Contour:
    (logarithms,) = networks.run(graph, pitch_features(cues.low))
    return follow(cues, np.exp(logarithms[:, :-1]))


def _read_in_spans(planes: Real, length: int) -> tuple[Real, Real]:
    """The second network's shares and activity, crossfaded from spans of `length` frames."""
    frames = planes.shape[1]
    count = math.ceil((frames - length) / (SPAN - SHARED)) + 1
    fade = np.hanning(length + 2)[1:-1].astype(np.float32)
    shares = np.zeros((2, frames, len(BANDS)), np.float32)
    activity, weight = np.zeros((2, frames), np.float32)
    for start in np.linspace(0, frames - length, count, dtype=int):
        span = slice(start, start + length)
        span_shares, span_activity = networks.run(shipped(networks.SUPPORT), planes[:, span])
        shares[:, span] += fade[:, None] * span_shares[:, :length]
        activity[span] += fade * span_activity[:length]
        weight[span] += fade
    return shares / weight[:, None], activity / weight


def phrases(activity: Real) -> Real:
    """1 where someone sings or speaks and 0 elsewhere, by thresholds with hysteresis."""
    lasting = uniform_filter1d(activity, WORD)
    words = (lasting > LIKELY) & (lasting.max() > SURE)
    found = binary_propagation(words, mask=np.maximum(lasting, activity) > POSSIBLE)
    return np.asarray(gaussian_filter1d(found.astype(np.float32), FADE))


def lead_bonus(magnitude: Real, share: Real) -> Real:
    """Log odds to add where the voice is well above the music.

    Quiet music cannot explain a burst far above its usual level, such as a plosive or a missed
    note, nor a bin that rings on after the voice. And the lowest band then holds the rumble of the
    voice's own microphone, as much as any bass. To leave these in the music would make the voice
    worse than the mix.
    """
    voice, rest = (share * magnitude) ** 2, ((1 - share) * magnitude) ** 2
    bands = rest @ BANDS.T
    loudness = uniform_filter1d(voice.sum(axis=1), PASSAGE)
    music = percentile_filter(bands.sum(axis=1), USUAL, min(PASSAGE, len(bands)))
    lead = np.log(np.maximum(loudness / (music + TINY) / math.exp(MIN_LEAD), 1))[:, None]
    if not lead.any():
        return np.zeros_like(magnitude)
    ceiling = BURST * np.percentile(bands, PEAK, axis=0) + BURST_FLOOR * np.median(music)
    bonus = BURST_WEIGHT * lead.clip(max=1) * _excess(bands, ceiling)
    bonus[:, :1] += RUMBLE_WEIGHT * lead
    ringing = np.minimum(rest, TAIL * _decaying(voice))
    usual = RING * np.median(rest, axis=0) + RING_FLOOR * loudness[:, None]
    return np.asarray(bonus @ BANDS + TAIL_WEIGHT * lead.clip(max=1) * _excess(ringing, usual))


def _excess(power: Real, ceiling: Real) -> Real:
    return np.asarray(np.log(np.maximum(power / (ceiling + TINY), 1)), np.float32)


def _decaying(power: Real) -> Real:
    """Each bin's mean over the frames so far, with weights that fall as a reverberation does."""
    mean = (1 - DECAY) * power + TINY  # Without a floor, it would sink to slow denormals.
    for previous, frame in pairwise(mean):
        frame += DECAY * previous
    return np.asarray(mean)
