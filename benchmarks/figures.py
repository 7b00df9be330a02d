"""The figures of the refRPCA-Net paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

from unmingle import prox

SHOWN = 10  # The frame of a clip that is drawn.


def operators(path: Path) -> None:
    """Figure 1: one threshold against the two plateaus of the ℓ₁-ℓ₁ operator."""
    x = np.linspace(-4, 4, 801)
    curves = {
        "(a) CORONA": prox.group_soft(x[None], 0.8)[0],
        "(b) refRPCA, reference 1.5": prox.l1_l1(x, 1.5, 0.8, 0.4),
        "(c) refRPCA, reference −1.5": prox.l1_l1(x, -1.5, 0.8, 0.4),
    }
    figure = Figure((9, 3), dpi=110, layout="constrained")
    for axes, (title, y) in zip(figure.subplots(1, 3, sharey=True), curves.items(), strict=True):
        axes.plot(x, y)
        axes.set(title=title, xlabel="x", ylabel="Φ(x)")
        axes.grid(alpha=0.3)
    figure.savefig(path)


def errors_by_depth(path: Path, depths: Sequence[int], curves: Mapping[str, np.ndarray]) -> None:
    """Figure 3, from (depths, seeds, 2) errors. Bands span the seeds."""
    figure = Figure((10, 4.2), dpi=100, layout="constrained")
    both, each = figure.subplots(1, 2, sharey=True)
    for name, errors in curves.items():
        means = errors.mean(axis=2)
        (line,) = both.semilogy(depths, means.mean(axis=1), "o-", label=name)
        both.fill_between(depths, means.min(axis=1), means.max(axis=1), alpha=0.2)
        for part, style in zip(errors.mean(axis=1).T, ("o-", "s--"), strict=True):
            each.semilogy(depths, part, style, color=line.get_color())
    both.set(title="(a) Mean of L and S", xlabel="Layers", ylabel="Mean squared error")
    each.set(title="(b) L (solid) and S (dashed)", xlabel="Layers")
    for axes in both, each:
        axes.set_xticks(depths)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(curves))
    figure.savefig(path)


def frames(path: Path, clips: Mapping[str, Tensor]) -> None:
    """Figures 4 to 6: one frame of each titled (1, T, H, W) clip."""
    figure = Figure((2 * len(clips), 2.4), dpi=100, layout="constrained")
    for axes, (title, clip) in zip(figure.subplots(1, len(clips)), clips.items(), strict=True):
        axes.imshow(clip[0, SHOWN].detach(), cmap="gray", vmin=0, vmax=0.7)
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    figure.savefig(path)
