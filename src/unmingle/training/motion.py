"""Train the shipped `MotionNet` on generated camera moves. ``make motion-weights`` calls this.

The network is shown its own last answer for the neighbouring frames. So it is trained in rounds,
each of which adds new clips, with what the network of the round before makes of them.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from unmingle.cpu import Inline
from unmingle.media import open_clip
from unmingle.nn import save
from unmingle.nn.footage.motion import PLANES, MotionNet
from unmingle.training.dataset import gather_library
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.objectives import DICE_SMOOTHING, MaskObjective
from unmingle.training.recorded import Recording
from unmingle.training.scenes import Library
from unmingle.training.scenes.travelling import film
from unmingle.video.methods.motion.evidence import Evidence, stretched

# The new clips, the steps and the learning rate of each round.
ROUNDS = (300, 1000, 5e-3), (600, 2500, 4e-3), (700, 5000, 3e-3)
SHAPE, BATCH, WHOLE = (128, 224), 8, 127  # A pixel that is wholly foreground has this label.
LENGTHS = {7: 0.35, 9: 0.3, 12: 0.2, 18: 0.15}  # Of a clip, with the odds.
KEPT = 2, 3, 1  # Frames of a clip, as the first iteration sees them, the second and the third.
ENTROPY_WEIGHT = 3.0  # Against the Dice loss.
FOUND_SHARE = 0.35  # Of a false pixel's cost in that loss. A missed one has the rest.


class Examples:
    """Each has the network's planes and then the labels. They are mirrored at random."""

    def __init__(self, examples: NDArray[np.int8]) -> None:
        self._examples, self._rng = examples, np.random.default_rng(len(examples))

    def __len__(self) -> int:
        return len(self._examples)

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, Tensor]:
        sides = self._rng.choice([-1, 1], len(numbers))
        chosen = [self._examples[n, ..., ::side] for n, side in zip(numbers, sides, strict=True)]
        planes, labels = torch.split(torch.from_numpy(np.array(chosen)), PLANES, dim=1)
        return planes.contiguous(memory_format=torch.channels_last), labels / WHOLE


class MotionObjective(MaskObjective):
    """Cross-entropy, and Tversky's form of the Dice loss: real things are less plain than these."""

    replayable = False

    def __init__(self, *, bfloat16: bool) -> None:
        self._bfloat16 = bfloat16

    def logits(self, network: nn.Module, planes: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, self._bfloat16):
            logits: Tensor = network(planes.contiguous(memory_format=torch.channels_last))
        return logits.float()

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        planes, truth = batch
        logits = self.logits(network, planes)
        found = logits.sigmoid()
        right, either = (
            x.sum((1, 2, 3)) + DICE_SMOOTHING / 2
            for x in (found * truth, torch.lerp(truth, found, FOUND_SHARE))
        )
        entropy = binary_cross_entropy_with_logits(logits, truth)
        return ENTROPY_WEIGHT * entropy + 1 - (right / either).mean()


def train(
    library: Library, rounds: Sequence[tuple[int, int, float]], path: Path, *, bfloat16: bool
) -> None:
    """Write the weights to `path` after each round."""
    torch.manual_seed(0)
    network = MotionNet().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    objective, done = MotionObjective(bfloat16=bfloat16), 0
    with TemporaryDirectory(prefix="unmingle-", ignore_cleanup_errors=True) as scratch:
        shape = sum(clips for clips, _, _ in rounds), sum(KEPT), PLANES + 1, *SHAPE
        store = np.memmap(Path(scratch, "examples"), np.int8, "w+", shape=shape)
        for clips, steps, rate in rounds:
            for n in range(done, done + clips):
                rng = np.random.default_rng([5, n])
                store[n] = _generate(rng, library, network.eval() if done else None, objective)
            done += clips
            examples = Examples(store[:done].reshape(-1, *shape[2:]))
            recipe = Recipe(steps, BATCH, rate, validation_clips=1, seed=done)
            Trainer(network, objective, examples, examples, recipe).run()
            save(network, path)


@torch.no_grad()
def _generate(
    rng: Generator, library: Library, network: MotionNet | None, objective: MotionObjective
) -> NDArray[np.int8]:
    length = int(rng.choice(list(LENGTHS), p=list(LENGTHS.values())))
    frames, covers = film(rng, SHAPE, length, library)
    evidence, examples = Evidence(stretched(frames), Inline()), list[NDArray[np.int8]]()
    labels = (WHOLE * covers[:, None]).clip(0, WHOLE).astype(np.int8)
    for kept in np.split(rng.permutation(length), np.cumsum(KEPT))[:-1]:
        if examples and network:
            logits = objective.logits(network, torch.from_numpy(evidence.planes))
            evidence.refer_to(logits[:, 0].sigmoid().numpy())
        examples.append(np.concatenate([evidence.planes[kept], labels[kept]], axis=1))
    return np.concatenate(examples)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="*", help="to borrow textures from")
    parser.add_argument("--cutouts", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--bfloat16", action="store_true", help="faster if the processor has it")
    options = parser.parse_args()
    recordings = [Recording(open_clip(path)) for path in options.recordings]
    train(
        gather_library(recordings, options.cutouts), ROUNDS, options.out, bfloat16=options.bfloat16
    )
