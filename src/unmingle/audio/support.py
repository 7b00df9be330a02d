"""Where the voice is: whether there is one at all, and which bins it is likely to dominate."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_propagation, gaussian_filter1d, uniform_filter1d

from unmingle.audio import networks
from unmingle.audio.contour import Contour, follow
from unmingle.audio.cues import Cues
from unmingle.audio.features import BANDS, pitch_features, support_features
from unmingle.audio.spectrogram import Real
from unmingle.weight_files import shipped

# Log odds of activity. A voice must be sure for as long as a word. Each likely word starts a
# phrase, which goes on until it is not even possible.
SURE, LIKELY, POSSIBLE = 2.5, -1.0, -4.0
WORD = 31  # Frames, or 0.5 s: the least that can show a sound to be a voice.
FADE = 3.0  # Frames over which a phrase comes in and goes out.

SPAN, SHARED = 256, 64  # Frames in a short span, as in training, and the least that two share.
SHARPNESS, BIAS = 1.15, 0.4  # On the network's log odds, whose training makes them cautious.


@dataclass(frozen=True)
class Support:
    odds: Real
    """(frames, bins): the log odds that the voice dominates."""
    activity: Real
    """The log odds that someone sings or speaks in each frame."""
    cues: Cues
    comb: Real
    planes: Real
    """With `cues` and `comb`, what the network was shown."""


def find_support(cues: Cues, *, closely: bool = False) -> Support:
    """`closely` has a doubtful block read again, a short span at a time."""
    contour = find_contour(cues, shipped(networks.PITCH))
    planes = support_features(cues, contour)
    shares, activity = _read_in_spans(planes, len(cues.mix))
    # The network weighs each frame against the mean of all that it is shown. That helps in a song,
    # but lets the music of a whole block outvote one short line.
    if closely and len(activity) > SPAN and certainty(activity) <= SURE:
        shares, activity = _read_in_spans(planes, SPAN)
    on, off = (SHARPNESS * shares + BIAS) @ BANDS
    return Support(off + (on - off) * contour.comb, activity, cues, contour.comb, planes)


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


def certainty(activity: Real) -> float:
    """The log odds of the clearest word."""
    return float(uniform_filter1d(activity, WORD).max())


def phrases(activity: Real) -> Real:
    """1 where someone sings or speaks and 0 elsewhere, by thresholds with hysteresis."""
    lasting = uniform_filter1d(activity, WORD)
    found = binary_propagation(lasting > LIKELY, mask=np.maximum(lasting, activity) > POSSIBLE)
    return np.asarray(gaussian_filter1d(found.astype(np.float32), FADE))
