"""The sparse step of a layer: Φ in the paper. Each takes S̃, and the S of the layer before."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle import prox
from unmingle.errors import InputError
from unmingle.nn.convolution import FrameConv, time_last
from unmingle.nn.thresholds import Scaling, Threshold, root_mean_square

Shrinkage = Literal["group", "garrote"]
Reference = Literal["both", "previous", "dense", "none"]
Reweighting = Literal["evidence", "pixel", "none"]

SPARSE_THRESHOLD = 0.18  # At the start, as a share of the clip's root mean square.
FEATURES = 8
LOG_DOUBT = 3.0  # Evidence moves a threshold by at most e to this power.
REFERENCE_SHARE = 0.1  # λ₃ over λ₂, at the start.


class Group(nn.Module):
    """The ℓ₁,₂ step: a pixel is kept or dropped for the whole clip."""

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, _papers_group_rule)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        shrunk: Tensor = prox.group_soft(x, self.threshold(x, entries=x.shape[1]), axis=1)
        return shrunk


class Garrote(nn.Module):
    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, _papers_rule)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        shrunk: Tensor = prox.garrote(x, self.threshold(x))
        return shrunk


class Referenced(nn.Module):
    """The reweighted ℓ₁-ℓ₁ step, the proximal map of ``λ₂|qs| + λ₃|q(s − reference)|``."""

    def __init__(
        self,
        scaling: Scaling,
        reference: Reference,
        reweighting: Reweighting,
        frame_size: tuple[int, int] | None,
    ) -> None:
        super().__init__()
        self.threshold = Threshold(scaling, SPARSE_THRESHOLD, _papers_rule)
        self.predict: nn.Module | None = None
        if reference != "none":
            initial = REFERENCE_SHARE * SPARSE_THRESHOLD
            self.reference_threshold = Threshold(scaling, initial, _papers_rule)
            self.predict = Dense(frame_size) if reference == "dense" else Neighbours(reference)
        self.weigh: nn.Module | None = None
        if reweighting == "evidence":
            self.weigh = Evidence(reference)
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
            pull = q * (self.reference_threshold(x) * available)
            shrunk = prox.l1_l1(x, reference, q * threshold, pull)
        return shrunk


class Neighbours(nn.Module):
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


class Dense(nn.Module):
    """The paper's P, a matrix over the pixels. As there, the first frame is its own reference."""

    def __init__(self, frame_size: tuple[int, int] | None) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(math.prod(_required(frame_size))))

    def forward(self, sparse: Tensor) -> tuple[Tensor, float]:
        rows = sparse.flatten(2)
        reference = torch.cat([rows[:, :1], rows[:, :-1] @ self.matrix.T], dim=1)
        return reference.reshape(sparse.shape), 1.0


class PixelWeights(nn.Module):
    """The paper's q: a learned weight for each pixel."""

    def __init__(self, frame_size: tuple[int, int] | None) -> None:
        super().__init__()
        self.q = nn.Parameter(torch.ones(_required(frame_size)))

    def forward(self, x: Tensor, previous: Tensor, threshold: Tensor) -> Tensor:
        return self.q.abs()


class Evidence(nn.Module):
    """q from the data: ``2g ε/(ε + |S̃|)``, as in reweighted ℓ₁, where ``ε = gλ₂``.

    So values below ε are zeroed, and large ones hardly shrunk. The doubt g is small where an object
    is likely. Two convolutions judge that from the 3 × 3 pixels around: in the S of the layer
    before, in S̃, and in the frames of S̃ that serve as references.
    """

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.delays = {"both": (0, 1, -1), "none": (0,)}.get(reference, (0, 1))
        self.log_sharpness = nn.Parameter(torch.tensor(1.5))
        self.look = nn.Conv2d(1 + len(self.delays), FEATURES, 3, padding=1)
        self.judge = nn.Conv2d(FEATURES, 1, 1)
        for parameter in self.judge.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, previous: Tensor, threshold: Tensor) -> Tensor:
        large = torch.tanh(x * self.log_sharpness.exp())
        planes = torch.stack([previous, *(_shift(large, by) for by in self.delays)], dim=-1)
        verdict = self.judge(self.look(planes.flatten(0, 1).permute(0, 3, 1, 2)).relu())
        doubt = torch.exp(LOG_DOUBT * torch.tanh(time_last(verdict.view(x.shape)) / LOG_DOUBT))
        epsilon = doubt * threshold
        return 2 * doubt * epsilon / (epsilon + x.abs()).clamp(min=torch.finfo(x.dtype).eps)


def _shift(clips: Tensor, frames: int) -> Tensor:
    """Delay by some frames, filling with zeros."""
    return functional.pad(clips, (0, 0, 0, 0, frames, -frames)) if frames else clips


def _required(frame_size: tuple[int, int] | None) -> tuple[int, int]:
    if frame_size is None:
        raise InputError("a dense reference and weights by pixel need frame_size=(H, W)")
    return frame_size


def _papers_rule(share: Tensor, x: Tensor) -> Tensor:
    return (1.8 * share).sqrt() * root_mean_square(x)


def _papers_group_rule(share: Tensor, x: Tensor) -> Tensor:
    return _papers_rule(share, x) * math.sqrt(x.shape[1])
