"""The sparse step of a layer: Φ in the paper. Each takes S̃, and the S of the layer before."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle import prox
from unmingle.errors import InputError
from unmingle.nn.unfolded.convolution import FrameConv, time_last
from unmingle.nn.unfolded.thresholds import Published, Scaling, Threshold, root_mean_square

Shrinkage = Literal["group", "garrote"]
Reference = Literal["both", "previous", "dense", "none"]
Reweighting = Literal["evidence", "pixel", "none"]

SPARSE_THRESHOLD = 0.18  # At the start, as a share of the clip's root mean square.
FEATURES = 8
MAX_LOG_GAIN = 3.0  # The data can scale a threshold by at most e to this power.
REFERENCE_SHARE = 0.1  # λ₃ over λ₂, at the start.


def _group_size(clips: Tensor) -> Tensor:
    return root_mean_square(clips) * math.sqrt(clips.shape[1])


ENTRY_RULE, GROUP_RULE = Published(1.8, 0.5, root_mean_square), Published(1.8, 0.5, _group_size)


class GroupSoft(nn.Module):
    """Φ of equation (5b), the ℓ₁,₂ step: a pixel is kept or dropped for the whole clip."""

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, GROUP_RULE)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        shrunk: Tensor = prox.group_soft(x, self.threshold(x, entries=x.shape[1]), axis=1)
        return shrunk


class Garrote(nn.Module):
    """The entry-wise step that CORONA's published code has in place of the ℓ₁,₂ step."""

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, ENTRY_RULE)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        shrunk: Tensor = prox.garrote(x, self.threshold(x))
        return shrunk


class ReweightedL1L1(nn.Module):
    """Φ of equation (11): equations (9) and (10), with learned λ₂, λ₃, q and P."""

    def __init__(
        self,
        scaling: Scaling,
        reference: Reference,
        reweighting: Reweighting,
        frame_size: tuple[int, int] | None,
    ) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, ENTRY_RULE)
        self.predict: nn.Module | None = None
        if reference != "none":
            initial = REFERENCE_SHARE * SPARSE_THRESHOLD
            self.reference_threshold = Threshold(scaling, initial, ENTRY_RULE)
            dense = reference == "dense"
            self.predict = DenseTransition(frame_size) if dense else ConvTransition(reference)
        self.weigh: nn.Module | None = None
        if reweighting == "evidence":
            self.weigh = AdaptiveWeights(reference)
        elif reweighting == "pixel":
            self.weigh = PixelWeights(frame_size)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        if x.is_complex():
            raise InputError("RefRPCANet orders its values, so clips cannot be complex; try Corona")
        threshold = self.threshold(x)
        q = 1 if self.weigh is None else self.weigh(x, previous, threshold)
        if self.predict is None:
            shrunk: Tensor = prox.soft(x, q * threshold)
        else:
            reference, available = self.predict(previous)
            reference_threshold = q * (self.reference_threshold(x) * available)
            shrunk = prox.l1_l1(x, reference, q * threshold, reference_threshold)
        return shrunk


class ConvTransition(nn.Module):
    """P as a convolution, of the frame before or of both neighbours."""

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.before = FrameConv(3, 1.0, bias=False)
        self.after = FrameConv(3, 1.0, bias=False) if reference == "both" else None

    def forward(self, sparse: Tensor) -> tuple[Tensor, Tensor]:
        """The reference, and which frames have one."""
        ones = sparse.new_ones(1, sparse.shape[1], 1, 1)
        total, count = _shift(self.before(sparse), 1), _shift(ones, 1)
        if self.after is not None:
            total, count = total + _shift(self.after(sparse), -1), count + _shift(ones, -1)
        return total / count.clamp(min=1), count.clamp(max=1)


class DenseTransition(nn.Module):
    """The paper's S_P, from a matrix P over the pixels. The first frame is its own reference."""

    def __init__(self, frame_size: tuple[int, int] | None) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(math.prod(_required(frame_size))))

    def forward(self, sparse: Tensor) -> tuple[Tensor, float]:
        rows = sparse.flatten(2)
        reference = torch.cat([rows[:, :1], rows[:, :-1] @ self.matrix.T], dim=1)
        return time_last(reference.reshape(sparse.shape)), 1.0


class PixelWeights(nn.Module):
    """The paper's q: a learned weight for each pixel."""

    def __init__(self, frame_size: tuple[int, int] | None) -> None:
        super().__init__()
        self.q = nn.Parameter(torch.ones(_required(frame_size)))

    def forward(self, x: Tensor, previous: Tensor, threshold: Tensor) -> Tensor:
        return self.q.abs()


class AdaptiveWeights(nn.Module):
    """q from the data: ``2g ε/(ε + |S̃|)``, as in reweighted ℓ₁ minimisation, with ``ε = gλ₂``.

    Values below ε are zeroed, and large ones are hardly shrunk. The gain g is small where an object
    is likely. Two convolutions compute it from each 3 × 3 neighbourhood in the S of the layer
    before, in S̃, and in the frames of S̃ that serve as references.
    """

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.delays = {"both": (0, 1, -1), "none": (0,)}.get(reference, (0, 1))
        self.log_sharpness = nn.Parameter(torch.tensor(1.5))
        # The weight files hold these two names.
        self.look = nn.Conv2d(1 + len(self.delays), FEATURES, 3, padding=1)
        self.judge = nn.Conv2d(FEATURES, 1, 1)
        for parameter in self.judge.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, previous: Tensor, threshold: Tensor) -> Tensor:
        large = torch.tanh(x * self.log_sharpness.exp())
        logits = self._logits([previous.expand_as(x), *(_shift(large, by) for by in self.delays)])
        gain = torch.exp(MAX_LOG_GAIN * torch.tanh(logits / MAX_LOG_GAIN))
        epsilon = gain * threshold
        return 2 * gain * epsilon / (epsilon + x.abs()).clamp(min=torch.finfo(x.dtype).eps)

    def _logits(self, planes: list[Tensor]) -> Tensor:
        """``judge(relu(look(planes)))`` for each frame, without moving time from last in memory.

        Laid out so, a clip is one picture of interleaved frames, whose columns lie T apart.
        """
        batch, frames, height, width = planes[0].shape
        picture = torch.stack([plane.permute(0, 2, 3, 1).flatten(2) for plane in planes], dim=-1)
        look, judge, spacing = self.look, self.judge, (1, frames)
        features = functional.conv2d(
            picture.permute(0, 3, 1, 2), look.weight, look.bias, padding=spacing, dilation=spacing
        ).relu_()
        logits = functional.linear(
            features.permute(0, 2, 3, 1), judge.weight[..., 0, 0], judge.bias
        )
        return logits.view(batch, height, width, frames).permute(0, 3, 1, 2)


def _shift(clips: Tensor, frames: int) -> Tensor:
    """Delay by some frames, filling with zeros."""
    return functional.pad(clips, (0, 0, 0, 0, frames, -frames)) if frames else clips


def _required(frame_size: tuple[int, int] | None) -> tuple[int, int]:
    if frame_size is None:
        raise InputError("a dense reference and weights by pixel need frame_size=(H, W)")
    return frame_size
