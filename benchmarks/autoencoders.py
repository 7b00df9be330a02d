"""Robust autoencoders on curved data, and the video figures of their paper."""

import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import Benchmark, Row
from matplotlib.figure import Figure

import unmingle
from unmingle.jobs.truth import open_truth
from unmingle.media import open_clip
from unmingle.metrics import score_masks
from unmingle.nn import RobustAutoencoder

# The ends of the paper's two sweeps, for grey levels from 0 to 255.
SPARSITIES = {"RAE": (0.1, 0.5, 2.0, 8.0, 30.0), "PCP": (0.001, 0.005, 0.01, 0.02, 0.03)}
SHOWN = {"i2r_Escalator": 100, "i2r_ShoppingMall": 713}
VISIBLE = 25  # Grey levels of X − L that count as foreground.


def curved(options: Namespace) -> list[Row]:
    """Relative error in L, for a curved surface in 60 dimensions with 10% outliers."""
    generator = np.random.default_rng(1)
    angles = generator.uniform(-1, 1, (3000, 2)) @ generator.normal(0, 3, (2, 60))
    truth = np.sin(angles + generator.uniform(0, 2 * np.pi, 60))
    X = truth + (generator.random(truth.shape) < 0.1) * generator.uniform(-3, 3, truth.shape)
    fitted, new = slice(2000), slice(2000, None)

    def error(found: np.ndarray, rows: slice) -> float:
        return float(np.linalg.norm(found - truth[rows]) / np.linalg.norm(truth[rows]))

    rows: list[Row] = [{"Method": "The input", "Fitted rows": error(X[fitted], fitted)}]
    for solver in unmingle.pcp, unmingle.decompose:
        found = solver(X[fitted]).low_rank
        rows.append({"Method": solver.__name__, "Fitted rows": error(found, fitted)})
    autoencoders = {
        "RobustAutoencoder.paper(8, hidden=(128,))": RobustAutoencoder.paper(8, hidden=(128,)),
        "RobustAutoencoder(8, passes=1)": RobustAutoencoder(8, passes=1),
        "RobustAutoencoder(8)": RobustAutoencoder(8),
        "RobustAutoencoder(5, hidden=(128, 128))": RobustAutoencoder(5, hidden=(128, 128)),
    }
    for name, autoencoder in autoencoders.items():
        parts = autoencoder.fit(X[fitted]).decompose(X[fitted])
        rows.append(
            {
                "Method": name,
                "Fitted rows": error(parts.low_rank, fitted),
                "New rows": error(autoencoder.decompose(X[new]).low_rank, new),
                "Steps": parts.iterations,
            }
        )
    return rows


def grey(folder: Path, frames: slice = slice(None), scale: float = 1) -> np.ndarray:
    clip = open_clip(folder / "input.mp4")
    wanted = range(len(clip.times))[frames]
    pictures = (p.image for p in clip.read(range(len(clip.times))) if p.index in wanted)
    images = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in pictures)
    resize = partial(cv2.resize, dsize=None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.array(list(map(resize, images)), np.float32)


def autoencode(X: np.ndarray, sparsity: float) -> unmingle.Decomposition:
    autoencoder = RobustAutoencoder(2, hidden=(), sparsity=sparsity, passes=1, steps=300)
    return autoencoder.fit(X).decompose(X)


def pursue(X: np.ndarray, sparsity: float) -> unmingle.Decomposition:
    with warnings.catch_warnings(action="ignore", category=unmingle.ConvergenceWarning):
        return unmingle.pcp(X, sparsity=sparsity, tol=1e-3, max_iter=40)


SPLITS: dict[str, Callable[..., unmingle.Decomposition]] = {"RAE": autoencode, "PCP": pursue}


def draw(path: Path, rows: Sequence[Mapping[str, np.ndarray]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure = Figure((3 * len(rows[0]), 2.7 * len(rows)), dpi=100, layout="constrained")
    for line, row in zip(figure.subplots(len(rows), len(rows[0])), rows, strict=True):
        for axes, (title, image) in zip(line, row.items(), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.set_title(title)
            axes.set_axis_off()
    figure.savefig(path)


def figure2(options: Namespace) -> list[Row]:
    """Figure 2: the paper's two videos, each fitted whole."""
    rows, pictures = [], []
    for name, shown in SHOWN.items():
        X, started = grey(options.data / "video/unscored" / name), time.perf_counter()
        parts = autoencode(X, 8.0)
        rows.append({"Video": name, "Shape": X.shape, "Seconds": time.perf_counter() - started})
        layers = {name: X, "L": parts.low_rank, "|S|": parts.sparse}
        pictures.append({title: np.abs(layer[shown]) for title, layer in layers.items()})
    draw(options.out / "rae-figure2.png", pictures)
    return rows


def figure3(options: Namespace) -> list[Row]:
    """Figure 3, the sweep over λ: drawn for ShoppingMall, and scored on cdnet_highway."""
    shown, every = SHOWN["i2r_ShoppingMall"], 8
    mall = grey(
        options.data / "video/unscored/i2r_ShoppingMall", np.s_[shown % every :: every], 0.5
    )
    folder = options.data / "video/labelled/cdnet_highway"
    truth = open_truth(folder / "truth.npz")
    labelled = sorted(truth.frames)[::every]
    highway = grey(folder, np.s_[labelled[0] :: every], 0.5)
    labels = np.array([truth.labels(index)[::2, ::2] for index in labelled])
    rows, pictures = [], []
    for name, split in SPLITS.items():
        pictures.append({})
        for sparsity in SPARSITIES[name]:
            # PCP's λ goes with one over the root of the pixels, and these frames have a quarter.
            weight = 2 * sparsity if name == "PCP" else sparsity
            found = np.abs(split(mall, weight).sparse[shown // every])
            pictures[-1][f"{name}, λ = {sparsity:g}"] = 2 * found
            masks = np.abs(highway - split(highway, weight).low_rank) > VISIBLE
            rows.append({"Method": name, "λ": sparsity, "F": score_masks(masks, labels).f_measure})
    draw(options.out / "rae-figure3.png", pictures)
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"curved": curved, "figure2": figure2, "figure3": figure3})
    benchmark.parser.add_argument("--data", type=Path, required=True, help="holds video/")
    benchmark.parser.add_argument("--out", type=Path, default=Path("out"), help="for the figures")
    benchmark.run()
