"""Redo the experiments of the refRPCA-Net paper on Moving MNIST, and redraw its figures.

Finished runs are kept in OUT, so the same command carries on after a kill.
"""

import json
import warnings
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import figures
import numpy as np
import torch
from harness import Benchmark, Row

import unmingle
from unmingle import nn
from unmingle.training.catalogue import build
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.moving_mnist import SPLITS, MovingMNIST
from unmingle.training.objectives import DecompositionObjective, evaluate

SEEDS = range(3)
UNIT = 1e-5  # Tables give the mean squared error in this unit.


@dataclass(frozen=True)
class Protocol:
    depths: tuple[int, ...]
    sweep: Recipe
    ablation: Recipe
    clips: int
    """How many are scored."""


PROTOCOLS = {
    # 50 epochs of 8,000 clips in batches of 200.
    "paper": Protocol(tuple(range(1, 11)), Recipe(2000, 200, 1e-3, False), Recipe(1500), 1000),
    "short": Protocol((1, 2, 4, 10), Recipe(120), Recipe(200), 64),
}


@dataclass(frozen=True)
class Run:
    network: str
    depth: int
    recipe: Recipe
    changes: tuple[tuple[str, str], ...] = ()
    split: str = "validation"

    def path(self, options: Namespace, suffix: str) -> Path:
        facts = [self.network, self.depth, *asdict(self.recipe).values(), *sum(self.changes, ())]
        return options.out / "runs" / "_".join(map(str, [*facts, options.protocol + suffix]))

    def seeded(self, seed: int) -> "Run":
        return replace(self, recipe=replace(self.recipe, seed=seed, validation_clips=1))


def train(options: Namespace, run: Run) -> list[float]:
    """The errors in L and in S."""
    result = run.path(options, ".json")
    if not result.exists():
        torch.set_num_threads(1)
        network = build(
            run.network, run.depth, run.recipe.seed, options.device, **dict(run.changes)
        )
        clips = {split: MovingMNIST.read(options.data / "mnist", split) for split in SPLITS}
        Trainer(
            network, DecompositionObjective(), clips["training"], clips["validation"], run.recipe
        ).run()
        errors = evaluate(network, clips[run.split], PROTOCOLS[options.protocol].clips)
        result.parent.mkdir(parents=True, exist_ok=True)
        nn.save(network, run.path(options, ".safetensors"))
        result.write_text(json.dumps([errors.low_rank, errors.sparse]), encoding="utf-8")
    return json.loads(result.read_text(encoding="utf-8"))


def train_all(options: Namespace, runs: list[Run], seeds: range = SEEDS) -> np.ndarray:
    """(runs, seeds, 2) errors."""
    jobs = [run.seeded(seed) for run in runs for seed in seeds]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        errors = list(pool.map(partial(train, options), jobs))
    return np.reshape(errors, (len(runs), len(seeds), 2))


def summary(errors: np.ndarray) -> Row:
    means = errors.mean(axis=1) / UNIT
    low_rank, sparse = errors.mean(axis=0) / UNIT
    spread = f"{means.min():.3g} to {means.max():.3g}"
    return {"L": low_rank, "S": sparse, "Mean": means.mean(), "Over the seeds": spread}


def comparison(options: Namespace) -> list[Row]:
    """MSE × 10⁻⁵ on test clips at depth 4, after 1,500 steps of batch 4."""
    run = partial(Run, depth=4, recipe=Recipe(), split="test")
    runs = {
        "refRPCA-Net": run("refrpca-net"),
        "CORONA, garrote": run("corona-garrote"),
        "CORONA, ℓ₁,₂": run("corona"),
        "CORONA, garrote on both parts": run("corona-garrote", changes=(("spectrum", "garrote"),)),
    }
    errors = train_all(options, list(runs.values()))
    rows = [{"Method": name} | summary(found) for name, found in zip(runs, errors, strict=True)]

    def pcp_errors(sparsity: float, split: str, count: int) -> np.ndarray:
        clips = MovingMNIST.read(options.data / "mnist", split).batch(range(count))
        squares = []
        for mixed, low_rank, sparse in zip(*(part.numpy() for part in clips), strict=True):
            parts = unmingle.pcp(mixed, sparsity, tol=1e-7, max_iter=300)
            squares.append(np.square([parts.low_rank - low_rank, parts.sparse - sparse]))
        return np.mean(squares, axis=(0, 2, 3, 4), dtype=float)

    best = min(np.arange(0.022, 0.05, 0.002), key=lambda s: pcp_errors(s, "validation", 8).mean())
    pcp = summary(pcp_errors(best, "test", PROTOCOLS[options.protocol].clips)[None])
    return [*rows, {"Method": f"PCP, tuned to λ = {best:.3f}"} | pcp | {"Over the seeds": ""}]


def tuning(options: Namespace) -> list[Row]:
    """Mean MSE × 10⁻⁵ at depth 4 by learning rate: one seed, and the ablation's steps."""
    names, rates = ["refrpca-net", "corona-garrote"], [0.003, 0.01, 0.03]
    recipe = PROTOCOLS[options.protocol].ablation
    runs = [Run(name, 4, replace(recipe, learning_rate=r)) for name, r in product(names, rates)]
    errors = train_all(options, runs, range(1)).mean(axis=(1, 2)).reshape(len(names), -1) / UNIT
    return [
        {"Network": name} | dict(zip(map(str, rates), row, strict=True))
        for name, row in zip(names, errors, strict=True)
    ]


def ablation(options: Namespace) -> list[Row]:
    """MSE × 10⁻⁵ of refRPCA-Net at depth 4, with one thing changed."""
    changes = {
        "Nothing": {},
        "No reference": {"reference": "none"},
        "No reweighting of S": {"reweighting": "none"},
        "No reweighting of singular values": {"spectrum": "soft"},
        "Random start": {"start": "random"},
        "Parallel updates": {"order": "parallel"},
    }
    recipe = PROTOCOLS[options.protocol].ablation
    runs = [Run("refrpca-net", 4, recipe, tuple(change.items())) for change in changes.values()]
    errors = train_all(options, runs)
    return [{"Change": name} | summary(found) for name, found in zip(changes, errors, strict=True)]


def depth(options: Namespace) -> list[Row]:
    """Mean MSE × 10⁻⁵ by depth. Draws Figures 1 and 3 to 6."""
    protocol = PROTOCOLS[options.protocol]
    names = {
        "refrpca-net-paper": "refRPCA-Net, as published",
        "corona-paper": "CORONA, as published",
        "refrpca-net": "refRPCA-Net, default",
        "corona-garrote": "CORONA, garrote",
    }
    runs = [Run(name, layers, protocol.sweep) for name, layers in product(names, protocol.depths)]
    errors = train_all(options, runs).reshape(len(names), len(protocol.depths), len(SEEDS), 2)
    curves = dict(zip(names.values(), errors, strict=True))

    figures.operators(options.out / "figure1.png")
    figures.errors_by_depth(options.out / "figure3.png", protocol.depths, curves)
    clip = MovingMNIST.read(options.data / "mnist", "test").batch(range(1))
    titles = "Frame", "True background", "True foreground"
    figures.frames(options.out / "figure4.png", [dict(zip(titles, clip, strict=True))])
    for number, pair in (5, list(names)[::2]), (6, list(names)[1::2]):
        rows: list[dict[str, torch.Tensor]] = [{} for _ in pair]
        for (row, name), layers in product(zip(rows, pair, strict=True), (1, 2, 10)):
            run = Run(name, layers, protocol.sweep).seeded(0)
            parts = nn.load(run.path(options, ".safetensors"))(clip[0])
            row |= {
                f"{names[name]}\n{p}, depth {layers}": x for p, x in zip("LS", parts, strict=True)
            }
        figures.frames(options.out / f"figure{number}.png", rows)

    columns = [f"Depth {layers}" for layers in protocol.depths]
    return [
        {"Network": name} | dict(zip(columns, found.mean(axis=(1, 2)) / UNIT, strict=True))
        for name, found in curves.items()
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", unmingle.ConvergenceWarning)  # PCP's last digits do not matter.
    benchmark = Benchmark(__doc__, {f.__name__: f for f in (tuning, comparison, ablation, depth)})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds a folder mnist")
    option("--out", type=Path, default=Path("out/paper"))
    option("--protocol", choices=PROTOCOLS, default="short")
    option("--device", default="cpu")
    option("--workers", type=int, default=2, help="runs at a time")
    benchmark.run()
