"""Draw a learning curve."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

LINES = {
    "training": "Training",
    "validation": "Validation",
    "low_rank": "Validation, L",
    "sparse": "Validation, S",
}


def draw_learning_curve(path: Path, curve: Sequence[Mapping[str, float]]) -> None:
    figure = Figure((7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    steps = [point["step"] for point in curve]
    for key in filter(curve[0].__contains__, LINES):
        axes.semilogy(steps, [point[key] for point in curve], ".-", label=LINES[key])
    axes.set(xlabel="Step", ylabel="Loss")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    figure.savefig(path)
