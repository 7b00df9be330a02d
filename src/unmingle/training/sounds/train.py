"""Train the three networks of `unmingle.audio` on generated scenes, and export them as ONNX graphs.

    python -m unmingle.training.sounds.train src/unmingle/weights

Each network learns from what those before it find, mistakes included. The third reviews the splits
that the package's own graphs make, so it belongs with those.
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
from unmingle.audio.cues import BINS, LOW_BINS, Cues, find_cues, lengthened
from unmingle.audio.features import BANDS, pitch_features, support_features
from unmingle.audio.melody import make_draft
from unmingle.audio.review import review_features
from unmingle.audio.spectrogram import Real, Spectrogram, ratio_mask, rms
from unmingle.audio.support import find_contour
from unmingle.nn.voice import PITCHES, Ensemble, PitchNet, SupportNet, export, reviewer
from unmingle.training.optimiser import OrthogonalisedAdam
from unmingle.training.sounds.scene import AWKWARD, INSTRUMENTAL, USUAL, Recipe, Scene, scene
from unmingle.training.sounds.synthesis import RATE, STEP
from unmingle.weight_files import shipped

SCENES, PITCH_STEPS, SUPPORT_STEPS = 3200, 6000, 3500
# The second member of the ensemble has scenes of its own, and more of them are instrumentals.
MORE_SCENES = range(SCENES, SCENES + 2400)
AWKWARD_SCENES, REVIEW_STEPS = range(MORE_SCENES.stop, MORE_SCENES.stop + 1500), 1500
LEARNING_RATE = 5e-3
PITCH_CROPS, SUPPORT_CROPS = (4, 192), (12, 256)  # In a batch, and the frames in each.
BLUR = 0.5  # Quarter tones: the width of the target around the true pitch.
SILENCE_WEIGHT = 0.6  # Of a frame with no pitch, where a wrong answer does less harm.
PHRASE = 31  # Frames, or 0.5 s. A shorter gap between two vowels is still activity.
ACTIVITY_WEIGHT = 0.3  # Of that loss, against the one of the bins.
STRIDE = 4  # Only one frame in so many is scored bin by bin, since neighbours are much alike.
EMPHASIS = 1.4  # The power of its magnitude by which a bin counts.
# What the review is scored on: every eighth frame, and fewer bins where there is less energy.
REVIEW_STRIDE, SCORED_BINS = 8, np.r_[:64, 64:128:2, 128:256:4, 256:BINS:8]
SAFE = 0.5  # Of the error that the mix itself has. A larger one is near to doing harm.
HARM_WEIGHT = 1.0  # Of the logarithm of the excess over that, against that of the error.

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
    voicing: Real

    @property
    def cues(self) -> Cues:
        mix = self.mix.astype(np.float32)
        return Cues(mix, np.concatenate([mix[None, :, :LOW_BINS], self.low]))


def _spectrograms(made: Scene) -> list[Spectrogram]:
    """Of the mix, the voice and the music."""
    stems = np.array([made.voice.samples + made.music, made.voice.samples, made.music])
    return [Spectrogram(stem[:, None], RATE) for stem in stems / stems[0].std()]


def _voicing(voiced: Real) -> Real:
    """0 where the harmonics are far below the voice's usual level, and 1 where they are not."""
    level = voiced / (np.quantile(voiced, 0.8) + 1e-9)
    return np.asarray(np.interp(level, [0.08, 0.23], [0, 1]), np.float32)


def _activity(voicing: Real) -> NDArray[np.bool_]:
    return np.asarray(maximum_filter1d(voicing > 0.15, PHRASE)[None])


def example(seed: int, recipe: Recipe = USUAL) -> Example:
    made = scene(seed, recipe)
    mix, voice, music = _spectrograms(made)
    cues, frames = find_cues(mix, lengthened(mix, mix.values)), np.s_[:: mix.hop // STEP]
    count = len(made.voice.pitch[frames])
    share = 255 * ratio_mask(voice.magnitude**2, music.magnitude**2)
    return Example(
        cues.mix[:count].astype(np.float16),
        cues.low[1:, :count].astype(np.float16),
        share[:count].round().astype(np.uint8),
        made.voice.pitch[frames],
        _voicing(made.voice.voiced[frames]),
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
    parts = support_features(cues, found), _activity(example.voicing), np.array(bins)
    return [torch.from_numpy(part).bfloat16() for part in parts]


def _read(network: nn.Module, planes: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs for planes that are shifted at random, as those of real sound would be."""
    count, depth, _, bands = planes.shape
    offset = 0.06 * torch.randn(count, depth, 1, 1) + 0.05 * torch.randn(count, depth, 1, bands)
    with torch.autocast("cpu"):
        shown = (planes + offset.bfloat16()).contiguous(memory_format=torch.channels_last)
        shares, activity = network(shown)
    return shares, activity


def support_loss(network: nn.Module, planes: Tensor, active: Tensor, bins: Tensor) -> Tensor:
    shares, activity = _read(network, planes)
    on, off = (shares[:, :, ::STRIDE] @ torch.from_numpy(BANDS)).unbind(1)
    comb, share, weight = bins.float().unbind(1)
    losses = cross_entropy(torch.lerp(off, on, comb), share, weight, reduction="none")
    # The root makes a nearly clean scene count, as it does on a scale of decibels.
    each = (losses.mean((1, 2)) / (weight.mean((1, 2)) + 1e-3) + 0.002).sqrt()
    return each.mean() + ACTIVITY_WEIGHT * cross_entropy(activity, active[:, 0].float())


def review_row(made: Scene) -> Row:
    """The input, the activity, and the terms and stems of the bins that are scored.

    The stems are the real and imaginary parts of the draft's voice, of its rest and of its error.
    """
    mix, voice, _ = _spectrograms(made)
    draft = make_draft(mix)
    planes, terms = review_features(draft)
    active = _activity(_voicing(made.voice.voiced[:: mix.hop // STEP]))
    count = active.shape[1]
    scored = np.s_[:, :count:REVIEW_STRIDE, SCORED_BINS]
    stems = np.concatenate([draft.voice, mix.values - draft.voice, voice.values - draft.voice])
    stems = stems[scored] * np.sqrt(np.gradient(SCORED_BINS)) / rms(mix.magnitude)
    parts = planes[:, :count], active, np.array(terms)[scored], np.r_[stems.real, stems.imag]
    return [torch.from_numpy(part).bfloat16().contiguous() for part in parts]


def review_loss(
    network: nn.Module, planes: Tensor, active: Tensor, terms: Tensor, stems: Tensor
) -> Tensor:
    """The logarithm of the error, which counts for more where a stem is no better than the mix."""
    weights, activity = _read(network, planes)
    weights = weights[:, :, ::REVIEW_STRIDE].contiguous() @ torch.from_numpy(BANDS[:, SCORED_BINS])
    weights = torch.unflatten(weights, 1, (2, -1))
    odds = weights[:, :, :1] + (weights[:, :, 1:] * terms[:, None].float()).sum(2, keepdim=True)
    taken, returned = odds.sigmoid().unbind(1)
    voice, rest, missed = torch.unflatten(stems.float(), 1, (2, 3)).unbind(2)
    error, true_voice, true_music = (
        part.square().mean((1, 2, 3))
        for part in (missed - taken * rest + returned * voice, voice + missed, rest - missed)
    )
    inaudible = 5e-3 * true_music + 1e-5 * true_voice + 1e-7
    loss = (error + inaudible).log()
    harm = (loss - (SAFE * torch.minimum(true_voice, true_music) + 4 * inaudible).log()).relu()
    # Whether there is a voice at all is for the activity to say.
    each = (loss + HARM_WEIGHT * harm) * (true_voice > 0)
    return each.mean() + cross_entropy(activity, active[:, 0].float())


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
    strides = [round(frames / part.shape[1]) for part in row]
    step = max(STRIDE, *strides)
    start = step * int(random.integers((frames - length) // step + 1))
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


def train_finders(folder: Path) -> None:
    examples, pitch_graph = list(map(example, range(SCENES))), folder / networks.PITCH
    export(train_pitch(examples), pitch_row(examples[0])[0], pitch_graph)
    more = (example(seed, INSTRUMENTAL) for seed in MORE_SCENES)
    members = train_support(examples, pitch_graph, 0), train_support(more, pitch_graph, 1)
    export(Ensemble(members), support_row(examples[0], pitch_graph)[0], folder / networks.SUPPORT)


def train_review(rows: Sequence[Row], folder: Path) -> None:
    torch.manual_seed(0)
    network = reviewer(shipped(networks.SUPPORT))
    fit(network, review_loss, rows, SUPPORT_CROPS, REVIEW_STEPS)
    export(network, rows[0][0], folder / networks.REVIEW)


def train(folder: Path, *, only_review: bool = False) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    if not only_review:
        train_finders(folder)
    train_review([review_row(scene(seed, AWKWARD)) for seed in AWKWARD_SCENES], folder)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the graphs are written")
    parser.add_argument("--only-review", action="store_true", help="keep the first two networks")
    train(**vars(parser.parse_args()))
