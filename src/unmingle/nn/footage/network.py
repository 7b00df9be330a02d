"""refRPCA-Net for footage, in which an object hides the background instead of adding to it.

The model is ``M = (1 − m) L + m F`` with a sparse mask m, which is kept as ``S = logit(m) + 6``.
A layer is one iteration of alternating minimisation, with learned constants::

    L ← argmin ‖√w ∘ (M − L)‖² + ρ ‖L − L_before‖²     w is 1 − m, and small in shadows too
    S ← Φ(S + W(M − L); P S)                           Φ is equation (9)

L is the planned background L₀ with a gain for each block and channel, so every block has a low
rank. P moves the S of the neighbouring frames along the optical flow. W is a convolution, which
also sees features of the frame that are computed once. The layers go from coarse to fine, as in
multigrid methods: S starts at a sixteenth of the frames' size and ends at the whole.

This is the only definition. `export.py` turns it into the graph that runs without PyTorch.
"""

from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle import prox
from unmingle.solvers.problem import check_choice

SparseStep = Literal["reference", "reweighted", "group"]

PLANES = 32  # As `video/methods/network/features.py` gives them,
PLANE_UNIT = 32  # in bytes that have this for 1.
WIDTHS = (16, 32, 48, 64, 64)  # Features at a half of the size, a quarter, and so on.
CELL, BLOCK = 4, 16  # Sides, in pixels, of what L is fitted to, and of what has one gain.
SUPPORT = 3  # Side, in blocks, of the box filter that is applied twice to pool a gain's evidence.
OFFSET = 6.0  # Minus the logit at which S is zero.
CLEAR_SCALE = 20.0  # A cell counts half in the fit of L if it is this many noise levels bright.


class State(NamedTuple):
    """What a layer hands to the next. The first axis is the frames."""

    gains: Tensor
    """L, as its gain over L₀, less 1, in each block and channel."""
    sparse: Tensor
    shadow: Tensor
    """The logit of a cast shadow."""
    features: Tensor


class MaskedRPCANet(nn.Module):
    """refRPCA-Net or CORONA, unfolded for the masks of real footage.

    `separate_video` prepares its inputs and runs it, and ``unmingle train`` trains it.

    Parameters
    ----------
    step : {"reference", "reweighted", "group"}
        The sparse step Φ: refRPCA-Net's, the same without its temporal reference, or CORONA's.
    refit : bool
        Whether the layers update L. Without that, L stays the planned background.
    """

    def __init__(self, step: SparseStep = "reference", refit: bool = True) -> None:
        check_choice("step", step, SparseStep)
        super().__init__()
        self.settings: dict[str, Any] = {"step": step, "refit": refit}
        self.trained = False
        """Whether it is being adapted, in batches too small and too alike to be normalised by."""
        half, quarter, eighth, sixteenth, last = WIDTHS
        self.encoder = nn.ModuleList(
            [
                convolution(PLANES, half, 1),
                convolution(half, quarter, 2, 2),
                nn.Sequential(convolution(quarter, eighth, 3, 2), convolution(eighth, eighth)),
                nn.Sequential(
                    convolution(eighth, sixteenth, 3, 2), convolution(sixteenth, sixteenth)
                ),
            ]
        )
        self.context = nn.Sequential(
            convolution(sixteenth, last, 3, 2), convolution(last, last), convolution(last, last)
        )
        self.merge = convolution(last, sixteenth)
        self.start = nn.Conv2d(sixteenth, 2, 1)
        self.layers = nn.ModuleList(
            [
                Layer(16, sixteenth, eighth, 12, step, refit),
                Layer(8, eighth, quarter, 6, step, refit),
                Layer(4, quarter, half, 1, step, refit),
            ]
        )

    def train(self, mode: bool = True) -> Self:
        """Set the mode as usual, but leave the statistics of a `trained` network as they are."""
        super().train(mode)
        for module in self.modules():
            if self.trained and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, planes: Tensor, cells: Tensor, neighbours: Tensor) -> tuple[Tensor, ...]:
        """Return the masks' logits, the shadows' at half of the size, and L's gains less 1.

        Parameters
        ----------
        planes : int8 tensor of shape (frames, 32, H / 2, W / 2)
            What is known of each pixel. H and W are multiples of 16.
        cells : tensor of shape (frames, 8, H / 4, W / 4)
            ``(M − L₀) / L₀`` in three channels, L₀ over the noise, and the flow to each neighbour.
        neighbours : int64 tensor of shape (2, frames)
            The places of the frames before and after each.
        """
        last = self.iterates(planes, cells, neighbours)[-1]
        return last.sparse - OFFSET, last.shadow, last.gains

    def iterates(self, planes: Tensor, cells: Tensor, neighbours: Tensor) -> list[State]:
        """The start, and the state after each layer."""
        planes = (
            planes.to(torch.float32, memory_format=torch.channels_last)
            if self.training
            else planes.float()
        )
        cells = cells.float()
        pyramid = [planes]
        for stage in self.encoder:
            pyramid.append(stage(pyramid[-1]))
        _, half, quarter, eighth, sixteenth = pyramid
        context = functional.interpolate(self.context(sixteenth), sixteenth.shape[2:])
        features = self.merge(sixteenth + context)
        start = self.start(features).float()
        sparse, shadow = start[:, :1], start[:, 1:]
        states = [State(torch.zeros_like(sparse).expand(-1, 3, -1, -1), sparse, shadow, features)]
        for layer, skip in zip(self.layers, (eighth, quarter, half), strict=True):
            states.append(layer(states[-1], skip, planes, cells, neighbours))
        return states


class Layer(nn.Module):
    """One iteration. It takes an S with `stride` pixels to an entry, and returns a finer one."""

    def __init__(
        self, stride: int, coarse: int, fine: int, shared: int, step: SparseStep, refit: bool
    ) -> None:
        super().__init__()
        self.stride, self.step, self.shared = stride, step, shared
        last = stride == CELL
        self.subpixels = 4 if last else 1
        self.low_rank_step = MaskedFit(stride) if refit else None
        # The last layer has its 3 × 3 convolution before enlarging, where it costs a quarter.
        self.carry = (
            nn.Sequential(convolution(coarse, fine), nn.Conv2d(fine, fine, 1, bias=False))
            if last
            else nn.Conv2d(coarse, fine, 1)
        )
        self.observe = convolution(7 + (1 + 2 * shared if step == "reference" else 0), 16, 1)
        self.inject = nn.Conv2d(16, fine, 1, bias=False)
        self.refine = nn.Identity() if last else convolution(fine, fine)
        self.heads = nn.Conv2d(fine, 4 + self.subpixels, 1)
        self.log_thresholds = nn.Parameter(torch.tensor([0.2, 0.2]).log())  # Of λ₂ and λ₃.

    def forward(
        self, state: State, skip: Tensor, planes: Tensor, cells: Tensor, neighbours: Tensor
    ) -> State:
        cells = _reduced(cells, self.stride // CELL)
        ratios, scale, flow = cells[:, :3], cells[:, 3:4], cells[:, 4:]
        gains = self.low_rank_step(state, ratios, scale) if self.low_rank_step else state.gains
        light = _enlarged(gains, BLOCK // self.stride)
        residual = (ratios - light) * scale
        seen = [residual / (2 + residual.abs() / 4), 8 * light, state.sparse / OFFSET]

        reference = None
        if self.step == "reference":
            shown = torch.cat([seen[-1], state.features[:, : self.shared - 1].float()], dim=1)
            before, after = _follow_motion(shown, flow / self.stride, neighbours)
            speed = flow.abs().mean(dim=1, keepdim=True)
            seen += [torch.minimum(before, after), torch.maximum(before, after), speed.sqrt()]
            reference = _enlarged((before[:, :1] + after[:, :1]) * (OFFSET / 2), 2)

        known = self.carry(state.features) + self.inject(self.observe(torch.cat(seen, dim=1)))
        features = self.refine((skip + _enlarged(known, 2, "nearest")).relu())
        # Slices, since `split` is exported as a sequence, which ONNX Runtime's tools fail on.
        heads, n = self.heads(features).float().contiguous(), self.subpixels
        shadow, weight, *gates = (heads[:, k : k + 1] for k in range(n, n + 4))
        x = _enlarged(state.sparse, 2) + 2 * heads[:, :n]
        if self.subpixels > 1:  # Each pixel's own residual, in brightness and colour, places edges.
            x = (
                x
                + gates[0] / PLANE_UNIT * planes[:, :4].contiguous().abs()
                + gates[1] / PLANE_UNIT * planes[:, 4:8].contiguous()
            )
        sparse = self._sparse_step(x, 2 * weight.sigmoid(), reference, neighbours)
        if self.subpixels > 1:
            sparse = functional.pixel_shuffle(sparse, 2)
        return State(gains, sparse, _enlarged(state.shadow, 2) + shadow, features)

    def _sparse_step(
        self, x: Tensor, q: Tensor, reference: Tensor | None, neighbours: Tensor
    ) -> Tensor:
        threshold, reference_threshold = self.log_thresholds.exp()
        if self.step == "group":  # A group is a pixel in a frame and its neighbours.
            squares = x * x
            before, after = (squares.index_select(0, neighbours[side]) for side in range(2))
            length = (squares + before + after + 1e-12).sqrt()
            shrunk: Tensor = x * (prox.soft(length, threshold) / length)
        elif reference is None:
            shrunk = prox.soft(x, q * threshold)
        else:
            shrunk = prox.l1_l1(x, reference, q * threshold, q * reference_threshold)
        return shrunk


class MaskedFit(nn.Module):
    """The L step: weighted least squares for the gains, from what S leaves visible."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride
        # ρ; the share of its brightness by which a cell differs from L if it counts half; and the
        # share of the last gains that is kept where nothing is visible.
        self.log_constants = nn.Parameter(torch.tensor([0.05, 0.15, 0.5]).log())

    def forward(self, state: State, ratios: Tensor, scale: Tensor) -> Tensor:
        cells_in_block, (ridge, outlying, kept) = BLOCK // self.stride, self.log_constants.exp()
        visible = (OFFSET - state.sparse).sigmoid() * (-state.shadow).sigmoid()
        misfit = (ratios - _enlarged(state.gains, cells_in_block)).abs().mean(dim=1, keepdim=True)
        weights = visible * visible * scale / (scale + CLEAR_SCALE) / (1 + (misfit / outlying) ** 2)
        sums = _reduced(torch.cat([weights * ratios, weights], dim=1), cells_in_block)
        for _ in range(2):
            sums = functional.avg_pool2d(sums, SUPPORT, 1, SUPPORT // 2, count_include_pad=False)
        gains: Tensor = (sums[:, :3] + ridge * kept * state.gains) / (sums[:, 3:] + ridge)
        return gains


def _follow_motion(maps: Tensor, flow: Tensor, neighbours: Tensor) -> list[Tensor]:
    """P: each neighbour's maps, taken from where the flow leads. The flow is in their pixels."""
    height, width = maps.shape[2:]
    columns = torch.arange(width, device=maps.device) + 0.5
    rows = torch.arange(height, device=maps.device)[:, None] + 0.5
    moved = []
    for side in range(2):
        x, y = (columns + flow[:, 2 * side]) / width, (rows + flow[:, 2 * side + 1]) / height
        grid, source = 2 * torch.stack([x, y], dim=-1) - 1, maps.index_select(0, neighbours[side])
        moved.append(functional.grid_sample(source, grid, "nearest", "border", False))
    return moved


def convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))


def _enlarged(x: Tensor, factor: int, mode: str = "bilinear") -> Tensor:
    return x if factor == 1 else functional.interpolate(x, scale_factor=factor, mode=mode)


def _reduced(x: Tensor, factor: int) -> Tensor:
    return x if factor == 1 else functional.avg_pool2d(x, factor)
