"""The unfolded layer, and the stack of layers, that CORONA and refRPCA-Net share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from unmingle.errors import InputError
from unmingle.nn.svt import largest_singular_value, singular_value_threshold
from unmingle.nn.unfolded.convolution import FrameConv, time_last
from unmingle.nn.unfolded.thresholds import Published, Scaling, Threshold, root_mean_square
from unmingle.solvers.problem import check_choice, check_count

Start = Literal["solver", "random"]
Order = Literal["sequential", "parallel"]
Spectrum = Literal["soft", "garrote"]

# Singular value thresholds of the first and the last layer before training, as shares of the clip's
# Frobenius norm. They fall from layer to layer, as a solver's do.
RANK_THRESHOLDS = (0.025, 0.008)


def _spectral_norm(clips: Tensor) -> Tensor:
    return largest_singular_value(clips.flatten(2))


RANK_RULE = Published(0.4, 1, _spectral_norm)


@dataclass(frozen=True)
class Architecture:
    """The choices that both networks have. `Corona` describes them."""

    start: Start = "solver"
    order: Order = "sequential"
    thresholds: Scaling = "relative"
    spectrum: Spectrum = "soft"
    complex_kernels: bool = False

    def __post_init__(self) -> None:
        for field in fields(self)[:-1]:
            check_choice(field.name, getattr(self, field.name), field.type)


PAPER: dict[str, Any] = {
    "start": "random",
    "order": "parallel",
    "thresholds": "paper",
    "spectrum": "soft",
}


class Layer(nn.Module):
    """One layer: equations (5a) and (5b), or (5a) and (11), of Van Luong et al.::

        L ← Γ(W₁ ∗ M + W₃ ∗ S + W₅ ∗ L)
        S ← Φ(W₂ ∗ M + W₄ ∗ S + W₆ ∗ L)

    Γ thresholds singular values, and Φ is `shrink`, which is also given the S of the layer before.
    """

    def __init__(
        self, size: int, threshold: float, shrink: nn.Module, architecture: Architecture
    ) -> None:
        super().__init__()
        self.sequential = architecture.order == "sequential"
        self.garrote = architecture.spectrum == "garrote"
        # The gradient step 1/c. One part at a time has c = 1; both at once have c = 2.
        step = 1.0 if self.sequential else 0.5

        def kernel(gain: float) -> FrameConv:
            start = gain if architecture.start == "solver" else None
            return FrameConv(size, start, phase=architecture.complex_kernels)

        self.w1, self.w3, self.w5 = kernel(step), kernel(-step), kernel(1 - step)
        self.w2, self.w4, self.w6 = kernel(step), kernel(1 - step), kernel(-step)
        self.threshold = Threshold(architecture.thresholds, threshold, RANK_RULE)
        self.shrink = shrink

    def forward(self, clips: Tensor, low_rank: Tensor, sparse: Tensor) -> tuple[Tensor, Tensor]:
        x = self.w1(clips) + self.w3(sparse) + self.w5(low_rank)
        tau = self.threshold(x, entries=x[0].numel())
        shrunk = singular_value_threshold(x.flatten(2), tau.flatten(), garrote=self.garrote)
        updated = time_last(shrunk.reshape(x.shape))
        x = self.w2(clips) + self.w4(sparse) + self.w6(updated if self.sequential else low_rank)
        return updated, self.shrink(x, sparse)


class Unfolded(nn.Module):
    """The stack of layers behind `Corona` and `RefRPCANet`. Call one to run `forward`."""

    def __init__(
        self, depth: int, shrink: Callable[[], nn.Module], architecture: Architecture, **own: Any
    ) -> None:
        check_count("depth", depth)
        super().__init__()
        self.architecture = architecture
        self.settings: dict[str, Any] = {"depth": int(depth), **own, **vars(architecture)}
        """The arguments that build this network again."""
        self.layers = nn.ModuleList(
            Layer(5 if number < 3 else 3, threshold, shrink(), architecture)
            for number, threshold in enumerate(np.geomspace(*RANK_THRESHOLDS, depth))
        )

    def forward(self, clips: Tensor, low_rank: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Split clips into L and S, and return both.

        Parameters
        ----------
        clips : tensor of shape (batch, T, H, W)
            Grey frames, which must be finite.
        low_rank : tensor with four axes that broadcasts against `clips`, optional
            A first estimate of L.
        """
        self._check(clips, low_rank)
        scale: Tensor | float = 1.0
        if self.architecture.thresholds == "relative":
            size = root_mean_square(clips).view(-1, 1, 1, 1)
            scale = torch.where(size > 0, size, torch.finfo(size.dtype).eps)
        clips = time_last(clips) / scale
        if low_rank is None:
            low_rank = sparse = torch.zeros_like(clips[:1])  # One clip of zeros serves them all.
        else:
            # The first layer finds L from M − S, so the estimate has to enter through S as well.
            low_rank = (low_rank / scale).expand_as(clips)
            sparse = clips - low_rank
        for layer in self.layers:
            low_rank, sparse = layer(clips, low_rank, sparse)
        return (low_rank * scale).contiguous(), (sparse * scale).contiguous()

    def _check(self, clips: Tensor, low_rank: Tensor | None) -> None:
        precision = next(self.parameters()).dtype.to_real()
        for name, x in ("clips", clips), ("low_rank", clips if low_rank is None else low_rank):
            if not isinstance(x, Tensor) or x.dtype not in (precision, precision.to_complex()):
                found = x.dtype if isinstance(x, Tensor) else type(x).__name__
                raise InputError(f"{name} must be a tensor of {precision}, not {found}")
            if x.ndim != 4 or not x.numel():
                raise InputError(f"{name} must be (batch, T, H, W), not {tuple(x.shape)}")
            if any(size not in (1, full) for size, full in zip(x.shape, clips.shape, strict=True)):
                raise InputError(f"{name} must broadcast to the clips' shape, {tuple(clips.shape)}")
            # To ask would make each training step wait for the device, and its loss tells anyway.
            if (x.is_cpu or not self.training) and not x.isfinite().all():
                raise InputError(f"{name} must be finite; the solvers take gaps, networks do not")
