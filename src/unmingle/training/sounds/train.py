"""Train the two networks of `unmingle.audio` on generated scenes, and export them as ONNX graphs.

    python -m unmingle.training.sounds.train src/unmingle/weights

The second network learns from the pitch that the first one finds, mistakes included.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from unmingle.audio import contour, networks
from unmingle.audio.cues import LOW_BINS, Cues, find_cues, lengthened
from unmingle.audio.features import BANDS, pitch_features, support_features
from unmingle.audio.spectrogram import Real, Spectrogram, ratio_mask
from unmingle.audio.support import find_contour
from unmingle.nn.voice import PITCHES, Ensemble, PitchNet, SupportNet, export
from unmingle.training.optimiser import OrthogonalisedAdam
from unmingle.training.sounds.scene import PERFORMERS, scene
from unmingle.training.sounds.synthesis import RATE, STEP

SCENES, PITCH_STEPS, SUPPORT_STEPS = 3200, 6000, 3500
# The second member of the ensemble has scenes of its own, and more of them are instrumentals.
MORE_SCENES = range(SCENES, SCENES + 2400)
MORE_PERFORMERS = {
    "singer": 0.44,
    "chorister": 0.04,
    "hummer": 0.01,
    "speaker": 0.13,
    "nobody": 0.38,
}
LEARNING_RATE = 5e-3
PITCH_CROPS, SUPPORT_CROPS = (4, 192), (12, 256)  # In a batch, and the frames in each.
BLUR = 0.5  # Quarter tones: the width of the target around the true pitch.
SILENCE_WEIGHT = 0.6  # Of a frame with no pitch, where a wrong answer does less harm.
PHRASE = 31  # Frames, or 0.5 s. A shorter gap between two vowels is still activity.
ACTIVITY_WEIGHT = 0.3  # Of that loss, against the one of the bins.
STRIDE = 4  # Only one frame in so many is scored bin by bin, since neighbours are much alike.
EMPHASIS = 1.4  # The power of its magnitude by which a bin counts.

Row = Sequence[Tensor]


@dataclass(frozen=True)
class Example:
    """The cues of a scene and its truth, frame by frame, in types that save memory."""

    mix: NDArray[np.float16]
    low: NDArray[np.float16]
    """The sparse and the fluctuating part."""
    share: NDArray[np.uint8]
    """The voice's share of the power of each bin, in 255ths."""
    pitch: Real
    voiced: Real

    @property
    def cues(self) -> Cues:
        mix = self.mix.astype(np.float32)
        return Cues(mix, np.concatenate([mix[None, :, :LOW_BINS], self.low]))

    @property
    def voicing(self) -> Real:
        """0 where the harmonics are far below the voice's usual level, and 1 where they are not."""
        level = self.voiced / (np.quantile(self.voiced, 0.8) + 1e-9)
        return np.asarray(np.interp(level, [0.08, 0.23], [0, 1]), np.float32)


def example(seed: int, performers: dict[str, float] = PERFORMERS) -> Example:
    made = scene(seed, performers)
    stems = np.array([made.voice.samples + made.music, made.voice.samples, made.music])
    mix, voice, music = (Spectrogram(x[:, None], RATE) for x in stems / stems[0].std())
    cues, frames = find_cues(mix, lengthened(mix, mix.values)), np.s_[:: mix.hop // STEP]
    count = len(made.voice.pitch[frames])
    share = 255 * ratio_mask(voice.magnitude**2, music.magnitude**2)
    return Example(
        cues.mix[:count].astype(np.float16),
        cues.low[1:, :count].astype(np.float16),
        share[:count].round().astype(np.uint8),
        made.voice.pitch[frames],
        made.voice.voiced[frames],
    )


def pitch_row(example: Example) -> Row:
    """The input, and the pitch in quarter tones with its voicing. Frames are on axis 1."""
    target = np.array([24 * np.log2(example.pitch / contour.PITCHES[0]), example.voicing])
    return torch.from_numpy(pitch_features(example.cues.low)).bfloat16(), torch.from_numpy(target)


def pitch_loss(network: nn.Module, spectra: Tensor, target: Tensor) -> Tensor:
    pitch, voiced = torch.unflatten(target, 2, (-1, 2)).mean(3, keepdim=True).unbind(1)
    level, tilt = torch.randn(2, len(spectra), 1, 1, 1)
    colour = 0.12 * level + tilt * torch.linspace(-0.15, 0.15, spectra.shape[3])
    with torch.autocast("cpu"):
        found: Tensor = network(spectra + colour.bfloat16())
    near = (-(((torch.arange(PITCHES) - pitch) / BLUR) ** 2) / 2).softmax(2)
    return -(torch.cat([voiced * near, SILENCE_WEIGHT * (1 - voiced)], 2) * found).sum(2).mean()


def support_row(example: Example, pitch_graph: Path) -> Row:
    """The input, the activity, and the comb, share and weight of the bins that are scored."""
    cues = example.cues
    found = find_contour(cues, pitch_graph)
    bins = [found.comb[::STRIDE], example.share[::STRIDE] / 255, cues.mix[::STRIDE] ** EMPHASIS]
    active = maximum_filter1d(example.voicing > 0.15, PHRASE)[None]
    parts = support_features(cues, found), active, np.array(bins)
    return [torch.from_numpy(part).bfloat16() for part in parts]


def support_loss(network: nn.Module, planes: Tensor, active: Tensor, bins: Tensor) -> Tensor:
    count, depth, _, bands = planes.shape
    offset = 0.06 * torch.randn(count, depth, 1, 1) + 0.05 * torch.randn(count, depth, 1, bands)
    with torch.autocast("cpu"):
        shown = (planes + offset.bfloat16()).contiguous(memory_format=torch.channels_last)
        shares, activity = network(shown)
    on, off = (shares[:, :, ::STRIDE] @ torch.from_numpy(BANDS)).unbind(1)
    comb, share, weight = bins.float().unbind(1)
    losses = cross_entropy(torch.lerp(off, on, comb), share, weight, reduction="none")
    # The root makes a nearly clean scene count, as it does on a scale of decibels.
    each = (losses.mean((1, 2)) / (weight.mean((1, 2)) + 1e-3) + 0.002).sqrt()
    return each.mean() + ACTIVITY_WEIGHT * cross_entropy(activity, active[:, 0].float())


def fit(
    network: nn.Module,
    loss: Callable[..., Tensor],
    rows: Sequence[Row],
    crops: tuple[int, int],
    steps: int,
) -> None:
    random = np.random.default_rng(0)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = OrthogonalisedAdam(network.parameters(), betas=(0.9, 0.98))
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done, 1 - done)
        batch = [
            _crop(random, rows[i], crops[1]) for i in random.integers(len(rows), size=crops[0])
        ]
        optimiser.zero_grad()
        torch.autograd.backward(loss(network, *map(torch.stack, zip(*batch, strict=True))))
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()


def _crop(random: Generator, row: Row, length: int) -> Row:
    frames = row[0].shape[1]
    start = STRIDE * int(random.integers((frames - length) // STRIDE + 1))
    strides = [round(frames / part.shape[1]) for part in row]
    return [
        part[:, start // n : (start + length) // n] for part, n in zip(row, strides, strict=True)
    ]


def train_pitch(examples: Iterable[Example]) -> PitchNet:
    torch.manual_seed(0)
    network = PitchNet()
    fit(network, pitch_loss, list(map(pitch_row, examples)), PITCH_CROPS, PITCH_STEPS)
    return network


def train_support(examples: Iterable[Example], pitch_graph: Path, seed: int) -> SupportNet:
    torch.manual_seed(seed)
    network, rows = SupportNet(), [support_row(each, pitch_graph) for each in examples]
    fit(network, support_loss, rows, SUPPORT_CROPS, SUPPORT_STEPS)
    return network


def train(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    examples, pitch_graph = list(map(example, range(SCENES))), folder / networks.PITCH
    export(train_pitch(examples), pitch_row(examples[0])[0], pitch_graph)
    more = (example(seed, MORE_PERFORMERS) for seed in MORE_SCENES)
    members = train_support(examples, pitch_graph, 0), train_support(more, pitch_graph, 1)
    export(Ensemble(members), support_row(examples[0], pitch_graph)[0], folder / networks.SUPPORT)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the graphs are written")
    train(parser.parse_args().folder)
