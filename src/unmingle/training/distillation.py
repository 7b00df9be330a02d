"""The last run of ``make weights``: one network learns what several agree on.

Networks that are trained alike still make different mistakes, and their mean makes fewer. So on
lifelike scenes the student is to give its teachers' mean. On a few kinds of clean scene, where all
of them fall short, it is to give the labels.
"""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from unmingle.nn import load, save
from unmingle.training.dataset import generate_scenes
from unmingle.training.excerpts import Crops, open_excerpts
from unmingle.training.generated import SCENE_EXCERPTS
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.objectives import MaskObjective
from unmingle.training.scenes import Library
from unmingle.training.scenes.scene import ANIMALS, DOTS, GENRES, SHAPES, SPOTS, Genre

CLEAN = {
    "drawn": replace(
        GENRES["drawn"],
        odds=5,
        troupes=[replace(SHAPES, heights=(8, 26), lanes=(2, 6), lingering=0.05)],
        before={},
        shadows={"none": 0.25, "drop": 0.75},
    ),
    "dots": replace(
        GENRES["drawn"], odds=4, troupes=[DOTS, replace(SHAPES, heights=(4, 12))], before={}
    ),
    "fluorescence": replace(GENRES["fluorescence"], odds=2, troupes=[SPOTS]),
    "rain": replace(GENRES["rain"], odds=2, behind={}),
    "arena": replace(GENRES["arena"], odds=2, troupes=[replace(ANIMALS, heights=(5, 16))]),
    "tank": replace(GENRES["tank"], odds=4),
    "colloid": replace(GENRES["colloid"], odds=3),
    "escalator": replace(GENRES["escalator"], odds=2),
    "pairs": GENRES["pairs"],
    "wheels": GENRES["wheels"],
    "bare": replace(GENRES["bare"], odds=12),
    "floor": replace(GENRES["floor"], odds=8),
}
LIFELIKE = {
    name: each for name, each in GENRES.items() if name not in CLEAN or name in ("rain", "arena")
}

TEMPERATURE = 2.0  # It lets the student see how sure the teachers are, beyond near-certainty.
WEIGHTS = 24.0, 4.0, 5.0, 2.0  # Of the teachers' masks, shadows and gains, and of the labels.
BATCH, LEARNING_RATE, SEED = 4, 2e-4, 2  # The earlier runs have the seeds 0 and 1.


class Paired:
    """A batch is one of lifelike crops, followed by one of clean crops."""

    def __init__(self, lifelike: Crops, clean: Crops) -> None:
        self._lifelike, self._clean = lifelike, clean

    def __len__(self) -> int:
        return len(self._clean)

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, ...]:
        return *self._lifelike.batch(numbers), *self._clean.batch(numbers)


class DistillationObjective(MaskObjective):
    def __init__(self, teachers: Sequence[nn.Module]) -> None:
        self._teachers = [teacher.eval().requires_grad_(False) for teacher in teachers]

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        outputs = zip(*(teacher(*batch[:3]) for teacher in self._teachers), strict=True)
        means = [torch.stack(each).mean(dim=0) for each in outputs]
        masks, shadows, gains = network(*batch[:3])
        losses = (
            _soft_cross_entropy(masks, means[0]),
            _soft_cross_entropy(shadows, means[1]),
            (gains - means[2]).abs().mean(),
            super().loss(network, batch[4:]),
        )
        return torch.stack([w * loss for w, loss in zip(WEIGHTS, losses, strict=True)]).sum()


def _soft_cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits / TEMPERATURE, (wanted / TEMPERATURE).sigmoid())


def distil(
    students: Sequence[Any], teachers: Sequence[nn.Module], scenes: int, steps: int, device: str
) -> None:
    """Train each `MaskedRPCANet` further, on so many new scenes of either sort."""
    with TemporaryDirectory(prefix="unmingle-", ignore_cleanup_errors=True) as scratch:
        crops = Paired(
            _generated(Path(scratch, "lifelike"), LIFELIKE, scenes, 160, device),
            _generated(Path(scratch, "clean"), CLEAN, scenes, 112, device),
        )
        recipe = Recipe(steps, BATCH, LEARNING_RATE, validation_clips=1)
        for student in students:
            student.trained = True
            Trainer(student, DistillationObjective(teachers), crops, crops, recipe).run()


def _generated(
    path: Path, genres: Mapping[str, Genre], count: int, side: int, device: str
) -> Crops:
    excerpts = open_excerpts(path, count * SCENE_EXCERPTS)
    generate_scenes(path, 0, range(count), Library(), SEED, genres)
    return Crops(excerpts, np.arange(len(excerpts)), side, 0, device)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("students", type=Path, nargs="+", help="weights, which are replaced")
    parser.add_argument("--teachers", type=Path, nargs="+", required=True)
    parser.add_argument("--scenes", type=int, default=560)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    students, teachers = (
        [load(path, options.device) for path in paths]
        for paths in (options.students, options.teachers)
    )
    distil(students, teachers, options.scenes, options.steps, options.device)
    for student, path in zip(students, options.students, strict=True):
        save(student, path)
