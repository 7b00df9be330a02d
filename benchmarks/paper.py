"""Redo the experiments of the refRPCA-Net paper on Moving MNIST, and redraw its figures.

Finished runs are kept in OUT, so the same command carries on after a kill.
"""

import json
import warnings
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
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
from unmingle.training.moving_mnist import SPLITS, Clips, MovingMNIST
from unmingle.training.objectives import DecompositionObjective, evaluate

UNIT = 1e-5  # Tables give the mean squared error in this unit.
BRIEF = Recipe(200)
PUBLISHED = {"refrpca-net-paper": "refRPCA-Net", "corona-paper": "CORONA"}


@dataclass(frozen=True)
class Protocol:
    """How the published forms are trained: always by 2,000 steps of Adam at a rate of 0.001."""

    depths: tuple[int, ...]
    batch: int
    seeds: int

    def run(self, network: str, depth: int, **changes: str) -> "Run":
        recipe = Recipe(2000, self.batch, 1e-3, annealed=False)
        return Run(network, depth, recipe, tuple(changes.items()), clips=SPLITS["validation"])


PROTOCOLS = {
    "cpu": Protocol((1, 2, 4, 10), batch=40, seeds=1),
    "paper": Protocol(tuple(range(1, 11)), batch=200, seeds=3),  # 50 epochs of 8,000 clips.
}


@dataclass(frozen=True)
class Run:
    network: str
    depth: int
    recipe: Recipe
    changes: tuple[tuple[str, str], ...] = ()
    split: str = "validation"
    clips: int = 64
    """How many are scored."""

    def path(self, options: Namespace, suffix: str) -> Path:
        facts = [self.network, self.depth, *asdict(self.recipe).values(), *sum(self.changes, ())]
        return options.out / "runs" / "_".join(map(str, [*facts, self.split + suffix]))

    def seeded(self, seed: int) -> "Run":
        return replace(self, recipe=replace(self.recipe, seed=seed))


@cache
def clips_on(device: str, data: Path, split: str) -> Clips:
    return MovingMNIST.read(data / "mnist", split).kept_on(device)


def train(options: Namespace, run: Run) -> list[list[float]]:
    """The errors in L and in S: at each point of the learning curve, and then the final score."""
    result, checkpoint = run.path(options, ".json"), run.path(options, ".checkpoint")
    if not result.exists():
        torch.set_num_threads(1)
        result.parent.mkdir(parents=True, exist_ok=True)
        network = build(
            run.network, run.depth, run.recipe.seed, options.device, **dict(run.changes)
        )
        clips = partial(clips_on, options.device, options.data)
        trainer = Trainer(
            network, DecompositionObjective(), clips("training"), clips("validation"), run.recipe
        )
        if checkpoint.exists():
            trainer.resume(checkpoint)
        trainer.run(checkpoint)
        points = [*trainer.curve, asdict(evaluate(network, clips(run.split), run.clips))]
        errors = [[point["low_rank"], point["sparse"]] for point in points]
        nn.save(network, run.path(options, ".safetensors"))
        result.write_text(json.dumps(errors), encoding="utf-8")
        checkpoint.unlink()
    return json.loads(result.read_text(encoding="utf-8"))


def curves_of(options: Namespace, runs: list[Run], seeds: int) -> np.ndarray:
    """(runs, seeds, points, 2) errors."""
    jobs = [run.seeded(seed) for run in runs for seed in range(seeds)]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        errors = list(pool.map(partial(train, options), jobs))
    return np.reshape(errors, (len(runs), seeds, -1, 2))


def train_all(options: Namespace, runs: list[Run], seeds: int = 3) -> np.ndarray:
    """(runs, seeds, 2) final errors."""
    return curves_of(options, runs, seeds)[:, :, -1]


def summary(errors: np.ndarray) -> Row:
    means = errors.mean(axis=1) / UNIT
    low_rank, sparse = errors.mean(axis=0) / UNIT
    spread = {"Over the seeds": f"{means.min():.3g} to {means.max():.3g}"} if len(means) > 1 else {}
    return {"L": low_rank, "S": sparse, "Mean": means.mean()} | spread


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
    pcp = summary(pcp_errors(best, "test", Run.clips)[None])
    return [*rows, {"Method": f"PCP, tuned to λ = {best:.3f}"} | pcp]


def tuning(options: Namespace) -> list[Row]:
    """Mean MSE × 10⁻⁵ at depth 4 by learning rate: one seed, and 200 steps."""
    names, rates = ["refrpca-net", "corona-garrote"], [0.003, 0.01, 0.03]
    runs = [Run(name, 4, replace(BRIEF, learning_rate=r)) for name, r in product(names, rates)]
    errors = train_all(options, runs, seeds=1).mean(axis=(1, 2)).reshape(len(names), -1) / UNIT
    return [
        {"Network": name} | dict(zip(map(str, rates), row, strict=True))
        for name, row in zip(names, errors, strict=True)
    ]


def ablation(options: Namespace) -> list[Row]:
    """MSE × 10⁻⁵ of refRPCA-Net at depth 4, with one thing changed, after 200 steps."""
    changes = {
        "Nothing": {},
        "No reference": {"reference": "none"},
        "No reweighting of S": {"reweighting": "none"},
        "No reweighting of singular values": {"spectrum": "soft"},
        "Random start": {"start": "random"},
        "Parallel updates": {"order": "parallel"},
    }
    runs = [Run("refrpca-net", 4, BRIEF, tuple(change.items())) for change in changes.values()]
    errors = train_all(options, runs)
    return [{"Change": name} | summary(found) for name, found in zip(changes, errors, strict=True)]


def depth(options: Namespace) -> list[Row]:
    """Mean MSE × 10⁻⁵ of the default forms by depth, after 120 steps of batch 4."""
    names = {"refrpca-net": "refRPCA-Net", "corona-garrote": "CORONA, garrote"}
    depths = 1, 2, 4, 10
    runs = [Run(name, layers, Recipe(120)) for name, layers in product(names, depths)]
    errors = train_all(options, runs).mean(axis=(1, 2)).reshape(len(names), -1) / UNIT
    return [
        {"Network": name} | {f"Depth {d}": error for d, error in zip(depths, row, strict=True)}
        for name, row in zip(names.values(), errors, strict=True)
    ]


def published(options: Namespace) -> list[Row]:
    """MSE × 10⁻⁵ of the published forms, trained as in the paper. Draws Figures 1 and 3 to 6."""
    protocol = PROTOCOLS[options.protocol]
    runs = [protocol.run(name, layers) for name, layers in product(PUBLISHED, protocol.depths)]
    ours, theirs = np.split(curves_of(options, runs, protocol.seeds), 2)

    figures.operators(options.out / "figure1.png")
    final = dict(zip(PUBLISHED.values(), (ours[:, :, -1], theirs[:, :, -1]), strict=True))
    figures.errors_by_depth(options.out / "figure3.png", protocol.depths, final)
    draw_estimates(options, protocol)

    rows = []
    for layers, *pair in zip(protocol.depths, ours.mean(axis=1), theirs.mean(axis=1), strict=True):
        row: dict[str, object] = {"Depth": layers}
        for part, errors in ("L", [0]), ("S", [1]), ("Mean", [0, 1]):
            for name, curve in zip(PUBLISHED.values(), pair, strict=True):
                row[f"{part}, {name}"] = curve[-1, errors].mean() / UNIT
        rows.append(row | {"Steps to pass CORONA": steps_to_pass(*pair, runs[0].recipe.steps)})
    return rows


def steps_to_pass(curve: np.ndarray, other: np.ndarray, steps: int) -> int | str:
    """When a learning curve first falls below the end of the other."""
    errors, end = curve[:-1].mean(axis=1), other[-2].mean()
    below = np.flatnonzero(errors < end)
    return int(below[0] + 1) * steps // len(errors) if below.size else "Never"


def draw_estimates(options: Namespace, protocol: Protocol) -> None:
    clip = MovingMNIST.read(options.data / "mnist", "test").batch(range(1))
    titles = "Frame", "True background", "True foreground"
    figures.frames(options.out / "figure4.png", dict(zip(titles, clip, strict=True)))
    for number, (name, title) in enumerate(PUBLISHED.items(), 5):
        panels = {}
        for layers in 1, 2, 10:
            parts = nn.load(protocol.run(name, layers).path(options, ".safetensors"))(clip[0])
            panels |= {f"{title}\n{p}, depth {layers}": x for p, x in zip("LS", parts, strict=True)}
        figures.frames(options.out / f"figure{number}.png", panels)


def causes(options: Namespace) -> list[Row]:
    """MSE × 10⁻⁵ at depth 4, going from CORONA to refRPCA-Net, all trained as in the paper."""
    protocol = PROTOCOLS[options.protocol]
    runs = {
        "CORONA": protocol.run("corona-paper", 4),
        "CORONA, garrote": protocol.run("corona-paper", 4, shrinkage="garrote"),
        "refRPCA-Net, no reference": protocol.run("refrpca-net-paper", 4, reference="none"),
        "refRPCA-Net": protocol.run("refrpca-net-paper", 4),
    }
    errors = train_all(options, list(runs.values()), protocol.seeds)
    return [{"Network": name} | summary(found) for name, found in zip(runs, errors, strict=True)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", unmingle.ConvergenceWarning)  # PCP's last digits do not matter.
    parts = published, causes, comparison, tuning, ablation, depth
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds a folder mnist")
    option("--out", type=Path, default=Path("out/paper"))
    option("--protocol", choices=PROTOCOLS, default="cpu", help="for the published forms")
    option("--device", default="cpu")
    option("--workers", type=int, default=2, help="runs at a time")
    benchmark.run()
