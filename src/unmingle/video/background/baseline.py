"""The baseline under activity: what each pixel shows while its source is at rest.

A subspace would learn a busy source, which is one image with a varying weight. So here nothing may
vary quickly but what the quiet ground does too, as neuropil and a flickering lamp do. The rest is
slow, and is fitted to the lower envelope of each pixel, since activity only adds light.

Values are in levels.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.activity import Activity
from unmingle.video.background.drift import slow_curves
from unmingle.video.background.envelope import AT_REST, lower_envelope
from unmingle.video.background.ground import SMOOTHING, Ground
from unmingle.video.background.haze import Haze
from unmingle.video.background.regression import Fit
from unmingle.video.background.sources import Sources
from unmingle.video.background.spots import LEAST_NOISE, gaussian, grain, tremor
from unmingle.video.filters import blur, brightness, quantile_where
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import Levels

SPACING = 2  # Of the nodes of the haze, in pixels of the octave in which a source is a spot.
FAINT = 3.0  # Deviations of the smoothed noise, up to which a source's changes are faint.
SHOWN = 0.9  # Share of the samples that a pixel needs to stand for the noise of the ground.
OWN_DETAIL = 2.0  # Times the variance of the noise, from which detail bleaches by itself.


def fit_baseline(
    samples: Sequence[NDArray[Any]], times: Sequence[int], levels: Levels, activity: Activity
) -> tuple[Fit, Sources, Mask]:
    """The model, its sources, and where each sample is at rest."""
    frames, curves = levels.of(np.array(samples)), slow_curves(np.asarray(times))
    count, fine = len(frames), Grid(*frames.shape[1:3])
    coarse, spacing = fine.scaled(0.5**activity.smoothing), SPACING * 2**activity.extent
    white, shown = _white_noise(brightness(frames))
    slow = np.tensordot(curves.T, frames, 1)
    frames -= np.tensordot(curves, slow, 1)

    def reduced(images: Floats) -> Floats:
        small = [gaussian(brightness(coarse.resample(x)), SMOOTHING) for x in images]
        return np.array(small, np.float32).reshape(-1, coarse.height, coarse.width)

    def enlarged(images: Floats) -> Floats:
        return np.array([fine.resample(x.reshape(coarse.height, -1)) for x in images])

    width = SMOOTHING * 2**activity.smoothing
    averaged = 2 * math.sqrt(math.pi) * width
    noise, changes = coarse.resample(white)[..., 0] / np.float32(averaged), reduced(frames)

    plate = slow[0] * curves[0, 0]
    ground = Ground.find(changes, reduced(plate[None])[0], noise, spacing / 2**activity.smoothing)
    quiet = ground.haze.quiet
    courses, modes = ground.modes(changes, plate, curves)
    frames -= np.tensordot(courses, modes, 1)
    changes -= np.tensordot(courses, reduced(modes), 1)
    haze = Haze(fine.pick(quiet), spacing)
    if patchy := ground.hazy and ground.shows_haze(changes):  # No few images can hold it.
        noise = np.hypot(noise, ground.doubt(changes))
        for frame in frames:
            frame -= haze(frame)
        changes = reduced(frames)
    shown = coarse.pick(shown)
    usual = quiet & (shown >= SHOWN * shown[quiet].max())
    noise *= max(np.median((changes.std(axis=0) / noise)[usual]), 1)
    # Motion that is too slight to be stabilised is noise at the edges.
    trust = 1 / np.hypot(changes.std(axis=0), noise)
    noise = np.hypot(noise, tremor(changes, reduced(plate[None])[0], trust).std(axis=0))

    # Haze has a slow part too, which says nothing of how the sources bleach.
    means = reduced(slow)
    drift = ground.under(means) if ground.hazy else np.zeros_like(means)
    means = (means - drift).reshape(len(slow), -1)
    series = curves @ means + changes.reshape(count, -1)
    envelope = lower_envelope(series, noise.ravel(), curves, bare=ground.hazy)
    # Smoothing has spread each source. A pixel has as much of its mean as of its changes.
    spread = enlarged(changes)
    floor = count * (white[..., None] / np.float32(averaged)) ** 2
    shares = np.einsum("nyxc,nyxc->yxc", frames, np.broadcast_to(spread, frames.shape))
    power = np.einsum("nyxc,nyxc->yxc", spread, spread)
    shares /= power + floor
    slow -= shares * enlarged(means - envelope)
    _denoise(slow, enlarged(envelope) + enlarged(drift), white, power < FAINT**2 * floor)

    frames -= shares * spread
    variance = np.array([white**2, np.zeros_like(white)])
    luma = brightness(frames)
    variance[1] = blur((brightness(frames * frames) - luma * luma).mean(axis=0), 3).clip(0)
    # The plate comes first, and the other coefficients have unit variance, as in any model.
    scale = np.float32(math.sqrt(count))
    images = np.concatenate([slow[:1] * curves[0, 0], slow[1:] / scale, modes])
    numbers, doubt = np.asarray(times, np.float32), fine.resample(noise)[..., 0]
    sources = Sources(
        numbers, curves[:, 1:] * scale, haze.quiet, width, doubt, haze if patchy else None
    )
    resting = series - curves @ envelope < AT_REST * noise.ravel()
    return Fit(images, variance), sources, resting.reshape(changes.shape)


def _white_noise(greys: Floats) -> tuple[Floats, Floats]:
    """Each pixel's deviation at rest, if its source is mostly so, and the share that shows it.

    Where a sample has a gap it repeats another, and says nothing of the noise.
    """
    sizes = np.abs([grain(after - before) for before, after in pairwise(greys)])
    usual = quantile_where(sizes, sizes > 0, 0.5) / np.float32(0.6745 * math.sqrt(2))
    return gaussian(usual, 1).clip(LEAST_NOISE), (sizes > 0).mean(axis=0)


def _denoise(slow: Floats, smooth: Floats, noise: Floats, faint: Mask) -> None:
    """Let the fine detail of the slow images bleach with the plate's, unless it plainly does not.

    Fitted to so few samples, it is otherwise about as noisy as a `faint` source is bright.
    """
    texture, *details = slow - smooth
    for image, detail in zip(slow[1:], details, strict=True):
        slopes = (detail * texture).sum(axis=(0, 1)) / ((texture**2).sum(axis=(0, 1)) + 1e-9)
        own = detail - slopes * texture
        power = blur(brightness(own * own), 5) / (OWN_DETAIL * noise**2)
        image -= faint * own / power.clip(1)[..., None]
