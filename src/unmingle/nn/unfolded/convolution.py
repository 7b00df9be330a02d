"""One kernel, applied to every frame of a clip."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional
from torch.nn.grad import conv2d_weight

# Adam moves every weight at the same rate. A kernel has many taps and starts nearly right, so it
# should move more slowly than a threshold.
KERNEL_SCALE = 0.3
STRIP = 3  # Columns. For a wider depthwise kernel, oneDNN finds the gradient far more slowly.


class FrameConv(nn.Module):
    """A single-channel convolution with zero padding, for (batch, T, H, W) clips.

    It starts as `gain` times the identity or, if that is None, as PyTorch's `Conv2d` does. The
    kernel is ``pace * weight``, and the bias likewise. With `phase`, both are complex.
    """

    def __init__(
        self, size: int, gain: float | None, *, bias: bool = True, phase: bool = False
    ) -> None:
        super().__init__()
        self.scale = 1.0 if gain is None else KERNEL_SCALE
        weight, offset = torch.zeros(size, size), torch.zeros(())
        if gain is None:
            weight.uniform_(-1 / size, 1 / size)
            offset.uniform_(-1 / size, 1 / size)
        else:
            weight[size // 2, size // 2] = gain / KERNEL_SCALE
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(offset) if bias else None
        # Two real kernels, since `Module.double` and its kin pass over complex parameters.
        self.imaginary = FrameConv(size, gain and 0.0, bias=bias) if phase else None

    def forward(self, clips: Tensor) -> Tensor:
        kernel = self.scale * self.weight
        result = convolve(clips.real, kernel, None if self.bias is None else self.scale * self.bias)
        if clips.is_complex():
            result = torch.complex(result, convolve(clips.imag, kernel))
        return result if self.imaginary is None else result + 1j * self.imaginary(clips)


def convolve(clips: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = _Convolution.apply(time_last(clips), kernel, bias)  # type: ignore[no-untyped-call]
    return result


class _Convolution(torch.autograd.Function):
    """`_depthwise`, with a backward pass that keeps to the shapes for which oneDNN is fast."""

    @staticmethod
    def forward(context: Any, clips: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(clips, kernel)
        return _depthwise(clips, kernel, bias)

    @staticmethod
    @once_differentiable
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (clips, kernel), upstream = context.saved_tensors, time_last(upstream)
        for_clips, for_kernel, for_bias = context.needs_input_grad
        return (
            _depthwise(upstream, kernel.flip(0, 1)) if for_clips else None,
            _kernel_gradient(clips, upstream, len(kernel)) if for_kernel else None,
            upstream.sum() if for_bias else None,
        )


def _kernel_gradient(clips: Tensor, upstream: Tensor, size: int) -> Tensor:
    frames, reach = clips.shape[1], size // 2
    strips = []
    for first in range(0, size, STRIP):
        width = min(STRIP, size - first)
        whole = width == size
        shifted = (
            clips if whole else functional.pad(clips, (reach - first, first + width - 1 - reach))
        )
        strip = conv2d_weight(  # type: ignore[no-untyped-call]
            shifted,
            (frames, 1, size, width),
            upstream,
            padding=(reach, reach * whole),
            groups=frames,
        )
        strips.append(strip)
    return torch.cat(strips, dim=3).sum((0, 1))


def _depthwise(clips: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Frames are treated as the channels of a depthwise convolution, which is far the fastest."""
    frames = clips.shape[1]
    kernels = kernel.expand(frames, 1, *kernel.shape)
    biases = None if bias is None else bias.expand(frames).contiguous()
    return functional.conv2d(clips, kernels, biases, padding=len(kernel) // 2, groups=frames)


def time_last(clips: Tensor) -> Tensor:
    """The same clips, laid out in memory so that one instruction serves several frames."""
    return clips.contiguous(memory_format=torch.channels_last)
