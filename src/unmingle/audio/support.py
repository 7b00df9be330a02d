"""Where the voice is: whether there is one at all, and which bins it is likely to dominate."""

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

SHARPNESS, BIAS = 1.15, 0.4  # On the network's log odds, whose training makes them cautious.

PASSAGE = 250  # Frames, or 4 s, over which the levels of voice and music are compared.
USUAL = 75  # The percentile that is the music's level, which a few bursts do not raise.
MIN_LEAD = 1.0  # The logarithm of the ratio of powers, or 4 dB, from which the voice leads.
LEAD_WEIGHT = 0.25  # Log odds that every bin gains for each further unit of that logarithm.
BURST = 1.5  # Times the power that the music has in a band at its `PEAK` percentile.
PEAK = 85
BURST_FLOOR = 0.05  # Of the music's whole power. A burst below this does not matter.
BURST_WEIGHT = 3.0  # Log odds that a band gains for each unit of the logarithm of its excess.


def find_support(cues: Cues) -> tuple[Real, Real]:
    """The log odds that the voice dominates each bin, and from 0 to 1, each frame's activity."""
    contour, frames = find_contour(cues, shipped(networks.PITCH)), len(cues.mix)
    shares, activity = networks.run(shipped(networks.SUPPORT), support_features(cues, contour))
    on, off = (SHARPNESS * shares[:, :frames] + BIAS) @ BANDS
    odds, active = off + (on - off) * contour.comb, phrases(activity[:frames])
    return odds + _lead_bonus(cues.mix, logistic(odds) * active[:, None]), active


def find_contour(cues: Cues, graph: Path) -> Contour:
    (logarithms,) = networks.run(graph, pitch_features(cues.low))
    return follow(cues, np.exp(logarithms[:, :-1]))


def phrases(activity: Real) -> Real:
    """1 where someone sings or speaks and 0 elsewhere, by thresholds with hysteresis."""
    lasting = uniform_filter1d(activity, WORD)
    words = (lasting > LIKELY) & (lasting.max() > SURE)
    found = binary_propagation(words, mask=np.maximum(lasting, activity) > POSSIBLE)
    return np.asarray(gaussian_filter1d(found.astype(np.float32), FADE))


def _lead_bonus(magnitude: Real, share: Real) -> Real:
    """Log odds to add where the voice is well above the music.

    Quiet music cannot explain a burst far above its usual level, such as a plosive or a missed
    note. To leave that in the music would make the voice worse than the mix.
    """
    bands = ((1 - share) * magnitude) ** 2 @ BANDS.T
    voice = uniform_filter1d(np.sum((share * magnitude) ** 2, axis=1), PASSAGE)
    music = percentile_filter(bands.sum(axis=1), USUAL, min(PASSAGE, len(bands)))
    lead = np.log(np.maximum(voice / (music + TINY) / np.e**MIN_LEAD, 1))[:, None]
    ceiling = BURST * np.percentile(bands, PEAK, axis=0) + BURST_FLOOR * np.median(music)
    excess = np.log(np.maximum(bands / (ceiling + TINY), 1))
    bonus = LEAD_WEIGHT * lead + BURST_WEIGHT * lead.clip(max=1) * excess
    return np.asarray(bonus.astype(np.float32) @ BANDS)
