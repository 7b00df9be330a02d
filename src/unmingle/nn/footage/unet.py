"""The U-Net that version 0.1 trained on footage. It is here so that its weights still run.

An object occludes the background, so the model is ``M = (1 − m) L + m F`` with a sparse mask m. It
is kept as ``S = logit(m) + 4``, so that S is zero on plain background. L starts from a given
background. The decoder goes from a sixteenth of the frames' size to the whole, and a layer does::

    L ← Γ((1 − m) M)        singular value thresholding
    S ← Φ(W ∗ [M, L, S])    the reweighted ℓ₁-ℓ₁ step of equation (9), or CORONA's ℓ₁,₂ step

Each step reaches one frame to either side, so a mask does not depend on where a window ends.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unmingle import prox
from unmingle.nn.devices import serial
from unmingle.nn.footage.network import SparseStep
from unmingle.nn.svt import singular_value_threshold
from unmingle.solvers.problem import check_choice

WIDTHS = (16, 24, 32, 48)  # Features at a half, a quarter, an eighth and a sixteenth of the size.
COARSEST = 2 ** len(WIDTHS)
INPUTS = 10
SHARED = 8  # Features that a frame shows to its neighbours, beside its mask.
OFFSET = 4.0  # Minus the logit at which S is zero.

# Brightness and two colour differences, scaled so that their squares sum to the channels' mean.
_OPPONENT = (
    torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / torch.tensor([[9], [6], [18]]).sqrt()
)


class FootageNet(nn.Module):
    """A small U-Net that finds the masks of consecutive frames, given a background for each.

    Parameters
    ----------
    step : {"reference", "reweighted", "group"}
        The sparse step Φ: refRPCA-Net's, the same without its temporal reference, or CORONA's.
    """

    def __init__(self, step: SparseStep = "reference") -> None:
        check_choice("step", step, SparseStep)
        super().__init__()
        self.settings: dict[str, Any] = {"step": step}
        self.context = (len(WIDTHS) - 1) * (2 if step == "group" else 1)
        """Frames on either side on which a mask depends."""
        half, quarter, eighth, last = WIDTHS
        self.stages = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(INPUTS, half, 4, 2, 1), nn.ReLU(True)),
                nn.Sequential(*_conv(half, quarter, 2), *_conv(quarter, quarter)),
                nn.Sequential(*_conv(quarter, eighth, 2), *_conv(eighth, eighth)),
                nn.Sequential(*_conv(eighth, last, 2), *_conv(last, last), *_conv(last, last)),
            ]
        )
        self.first = nn.Conv2d(last, 1, 1)
        self.layers = nn.ModuleList(
            [Layer(last, eighth, step), Layer(eighth, quarter, step), Layer(quarter, half, step, 2)]
        )

    def forward(self, residual: Tensor, background: Tensor, noise: Tensor) -> list[Tensor]:
        """Return the masks' logits after each layer. The last are (batch, T, H, W).

        Parameters
        ----------
        residual, background : tensor of shape (batch, T, H, W, 3)
            The frames less their background, and that background, on a scale of 0 to 255.
        noise : tensor of shape (batch, H, W, 2)
            The residual's standard deviation in brightness and in colour.
        """
        batch, count, height, width, _ = residual.shape
        if self.training or batch > 1:
            z_score, pooled, *pyramid = self._encode(residual, background, noise)
        else:  # The planes of all the frames at once would take most of the memory.
            frames = zip(torch.split(residual, 1, 1), torch.split(background, 1, 1), strict=True)
            encoded = zip(*(self._encode(*frame, noise) for frame in frames), strict=True)
            z_score, pooled, *pyramid = map(torch.cat, encoded)
        features = pyramid.pop()
        found = [self.first(features)]
        for layer in self.layers:
            features, sparse = layer(pyramid.pop(), features, found[-1], pooled, z_score, count)
            found.append(sparse)
        logits = [(sparse - OFFSET).view(batch, count, *sparse.shape[2:]) for sparse in found]
        return [*logits[:-1], logits[-1][..., :height, :width]]

    def _encode(self, residual: Tensor, background: Tensor, noise: Tensor) -> list[Tensor]:
        """Each frame's z-score, its residual at a quarter of the size, and its feature pyramid."""
        planes = _input_features(residual, background, noise)
        height, width = planes.shape[2:]
        if height % COARSEST or width % COARSEST:
            margins = 0, -width % COARSEST, 0, -height % COARSEST
            planes = functional.pad(planes, margins, "replicate")
        pyramid = [planes]
        for stage in self.stages:
            pyramid.append(stage(pyramid[-1]))
        return [planes[:, :1].abs(), functional.avg_pool2d(planes, 4)[:, :3], *pyramid[1:]]

    @serial()
    @torch.inference_mode()
    def logits(self, *inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """Run `forward` on this thread for the arrays of one clip, and return the last logits."""
        device = self.first.weight.device
        tensors = (torch.as_tensor(np.require(x, None, ["C", "W"]), device=device) for x in inputs)
        found: NDArray[np.float32] = self(*(x[None] for x in tensors))[-1][0].cpu().numpy()
        return found


class Layer(nn.Module):
    """A decoder layer. It doubles the size of the features, and that of S times `subpixel`."""

    def __init__(self, coarse: int, fine: int, step: SparseStep, subpixel: int = 1) -> None:
        super().__init__()
        self.step, self.subpixel = step, subpixel
        neighbours = 1 + SHARED if step == "reference" else 0
        self.gather = nn.Conv2d(coarse + 3 + neighbours, fine, 1)
        self.refine = nn.Sequential(*_conv(fine, fine))
        self.update = nn.Conv2d(fine, subpixel**2, 1)
        self.weigh = None if step == "group" else nn.Conv2d(fine, 1, 1)
        self.predict = nn.Conv2d(1, 1, 3, padding=1, bias=False) if neighbours else None
        self.sharpen = nn.Conv2d(fine, 1, 1) if subpixel > 1 else None
        # The logarithms of Γ's threshold for each entry, and of λ₂ and λ₃.
        self.thresholds = nn.Parameter(torch.tensor([0.2, 0.1, 0.1]).log())

    def forward(
        self,
        skip: Tensor,
        coarse: Tensor,
        sparse: Tensor,
        pooled: Tensor,
        z_score: Tensor,
        count: int,
    ) -> tuple[Tensor, Tensor]:
        """Frames lie along the first axis, `count` to a clip. `pooled` is M less the given L."""
        tau, threshold, reference_threshold = self.thresholds.exp()
        mask = torch.sigmoid(sparse - OFFSET)
        _, _, height, width = mask.shape
        visible = functional.adaptive_avg_pool2d(pooled, (height, width)) * (1 - mask)
        rows = torch.stack([visible, *_neighbours(visible, count)], dim=1).flatten(2)
        low_rank = singular_value_threshold(rows, tau * math.sqrt(rows.shape[2]))[:, 0]

        known = [coarse, low_rank.reshape(visible.shape)]
        if self.predict:
            known.append(_neighbour_mean(torch.cat([mask, coarse[:, :SHARED]], dim=1), count))
        joined = torch.cat(known, dim=1).contiguous(memory_format=torch.channels_last)
        features = self.refine((skip + _upsample(self.gather(joined), 2, "nearest")).relu_())

        scale = 2 * self.subpixel
        update = functional.pixel_shuffle(self.update(features), self.subpixel)
        x = _upsample(sparse, scale) + update
        if self.sharpen:
            x = x + _upsample(self.sharpen(features), self.subpixel) * z_score
        if self.weigh is None:
            groups = torch.stack([x, *_neighbours(x, count)])
            length = (groups.square().sum(dim=0) + 1e-12).sqrt()
            return features, x * (prox.soft(length, threshold) / length)
        q = _upsample(2 * torch.sigmoid(self.weigh(features)), self.subpixel, "nearest")
        if self.predict is None:
            return features, prox.soft(x, q * threshold)
        reference = _upsample(self.predict(_neighbour_mean(sparse, count)), scale)
        return features, prox.l1_l1(x, reference, q * threshold, q * reference_threshold)


@torch.no_grad()
def _input_features(residual: Tensor, background: Tensor, noise: Tensor) -> Tensor:
    """What the network sees of each pixel: (frames, planes, H, W), of about unit size."""
    batch, count, height, width, _ = residual.shape
    features = residual.new_empty(batch, count, height, width, INPUTS)
    opponent, scale = _OPPONENT.to(residual), noise.flatten(1, 2).mT[:, [0, 1, 1]]
    planes = residual.new_empty(batch, INPUTS, height * width)
    planes[:, 9] = (scale[:, 0] / 8).log()
    for t in range(count):  # One frame's planes stay in the cache.
        change, expected = (opponent @ x[:, t].flatten(1, 2).mT for x in (residual, background))
        observed = expected + change
        full = expected[:, :1].abs() + 8
        ratio = (observed[:, :1].abs() + 8) / full
        # A shadow scales all channels alike, so this is the change that it cannot explain.
        tint = (observed[:, 1:] - ratio * expected[:, 1:]).abs_() / scale[:, 1:]
        planes[:, :3], planes[:, 3] = change / scale, tint[:, 0] + tint[:, 1]
        planes[:, 4], planes[:, 5:7] = change[:, 0] / 16, observed[:, 1:] / 8
        planes[:, :7] /= planes[:, :7].abs().mul_(0.25).add_(1.5)  # Never beyond 4.
        planes[:, 7:8], planes[:, 8:9] = 2 * ratio.log(), 2 * (full / 100).log().clamp(max=1.5)
        features[:, t] = planes.mT.reshape(batch, height, width, INPUTS)
    return features.flatten(0, 1).permute(0, 3, 1, 2)


def _conv(inputs: int, outputs: int, stride: int = 1) -> tuple[nn.Module, ...]:
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return conv, nn.BatchNorm2d(outputs), nn.ReLU(True)


def _upsample(x: Tensor, scale: int, mode: str = "bilinear") -> Tensor:
    return x if scale == 1 else functional.interpolate(x, scale_factor=scale, mode=mode)


def _neighbours(frames: Tensor, count: int) -> list[Tensor]:
    """Each frame's predecessor and successor. At a clip's ends, its one neighbour is both."""
    numbers = torch.arange(len(frames), device=frames.device)
    place, step = numbers % count, min(count - 1, 1)
    before = numbers + torch.where(place > 0, -step, step)
    after = numbers + torch.where(place < count - 1, step, -step)
    return [frames[before], frames[after]]


def _neighbour_mean(frames: Tensor, count: int) -> Tensor:
    before, after = _neighbours(frames, count)
    return (before + after) / 2
