"""The small networks that tell `unmingle.audio` where a voice is. None makes any sound."""

import math
from pathlib import Path

import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn
from torch.nn import functional

from unmingle.nn.footage.export import IR_VERSION, OPSET

PER_OCTAVE = 48  # Steps of the input's axis, which starts an octave below the lowest pitch.
PITCHES = 98  # Quarter tones from 62.5 Hz.
# Multiples of a pitch. Those between harmonics speak against it.
MULTIPLES = (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10, 11, 13)


class PitchNet(nn.Module):
    """The log probability of each pitch of the voice, and last of no pitch, in every second frame.

    It sees the harmonics of each candidate stacked as channels, so one filter serves every pitch.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.harmonics = nn.Conv2d(3 * len(MULTIPLES), 16, 1)
        self.reduce = nn.Conv2d(16, width, (2, 4), 2, (0, 1))
        self.register = nn.Parameter(torch.zeros(width, 1, PITCHES))
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=(step, 1), dilation=(step, 1)) for step in (1, 2, 5)
        )
        self.rivals = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.habits = nn.Conv2d(width, width, (1, 9), padding=(0, 4))
        self.pitch = nn.Conv2d(width, 1, 1)
        self.silence = nn.Conv2d(width, 1, (5, 1), padding=(2, 0))

    def forward(self, spectra: Tensor) -> Tensor:
        """From (batch, 3, frames, axis) to (batch, frames / 2, pitches + 1)."""
        padded = functional.pad(spectra, (0, 2 * PER_OCTAVE), value=-1.5)
        starts = [round(PER_OCTAVE * math.log2(2 * multiple)) for multiple in MULTIPLES]
        stack = torch.cat([padded[..., start : start + 2 * PITCHES] for start in starts], 1)
        # A product spares the wide stack the change of layout that a convolution needs.
        assert self.harmonics.bias is not None
        x = self.harmonics.weight.flatten(1) @ stack.flatten(2) + self.harmonics.bias[:, None]
        x = torch.unflatten(x.relu(), 2, (-1, 2 * PITCHES))
        x = x.contiguous(memory_format=torch.channels_last)
        x = (self.reduce(x) + self.register.to(x.dtype)).relu()
        for layer in self.layers[:-1]:
            x = x + layer(x).relu()
        # A pitch competes with the others of its frame, and with what the whole block has there.
        best = functional.max_pool2d(x, (1, PITCHES))
        x = x + self.rivals(best) + self.habits(x.mean(2, keepdim=True))
        x = x + self.layers[-1](x.relu()).relu()
        logits = torch.cat([self.pitch(x), self.silence(best)], 3)[:, 0]
        return logits.float().log_softmax(2)


PLANES, BANDS = 13, 20


class SupportNet(nn.Module):
    """Given a pitch, the logits that the voice dominates each band, and that there is a voice."""

    def __init__(self, width: int = 64, planes: int = PLANES, outputs: int = 2) -> None:
        super().__init__()
        self.entry = nn.Conv2d(planes, 16, 3, padding=1)
        self.band = nn.Parameter(torch.zeros(16, 1, BANDS))
        self.local = nn.Conv2d(16, 16, 3, padding=(2, 1), dilation=(2, 1))
        self.gather = nn.Conv2d(16, width, (2, BANDS), (2, 1))
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (3, 1), padding=(step, 0), dilation=(step, 1))
            for step in (1, 2, 4, 8, 16, 3)
        )
        self.block = nn.Conv2d(width, width, 1)
        self.scatter = nn.Conv2d(width, 16, 1)
        self.bias: nn.Module = nn.Conv2d(width, outputs * BANDS, 1)
        self.combine = nn.Conv2d(16, 16, 3, padding=1)
        self.shares = nn.Conv2d(16, outputs, 1)
        self.activity = nn.Conv2d(width, 1, 1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, `PLANES`, frames, bands) to (batch, 2, frames, bands) and (batch, frames).

        The two shares are those on the harmonics and between them.
        """
        x = self.entry(planes)
        x = (x + self.band.to(x.dtype)).relu()
        x = x + self.local(x).relu()
        context = self.gather(x)
        for index, layer in enumerate(self.layers):
            if index == len(self.layers) - 1:
                context = context + self.block(context.relu().mean(2, keepdim=True))
            context = context + 0.5 * layer(context.relu())
        context = context.relu().repeat_interleave(2, 2)
        x = self.combine((x + self.scatter(context)).relu()).relu()
        bias = self.bias(context)[..., 0].unflatten(1, (-1, BANDS)).transpose(2, 3)
        return (self.shares(x) + bias).float(), self.activity(context)[:, 0, :, 0].float()


class Ensemble(nn.ModuleList):
    """The mean of `SupportNet`s, each of which makes its own mistakes on real sound."""

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        outputs = zip(*(member(planes) for member in self), strict=True)
        return tuple(torch.stack(each).mean(0) for each in outputs)


REVIEW_PLANES, TERMS = 28, 8  # The first term is a constant.
RELUCTANCE = -2.5  # The log odds with which an untrained reviewer moves a bin.


@torch.no_grad()
def reviewer(ensemble: Path) -> SupportNet:
    """A network for `unmingle.audio.review`, which starts as the first member in that graph.

    Its outputs are a weight for each term, first for what the voice takes and then for what it
    gives back.
    """
    network = SupportNet(planes=REVIEW_PLANES, outputs=2 * TERMS)
    # As a 2-D kernel, so wide a layer would be orthogonalised, which makes each step far slower.
    wide = nn.Conv1d(network.block.out_channels, 2 * TERMS * BANDS, 1)
    network.bias = nn.Sequential(nn.Flatten(2), wide, nn.Unflatten(2, (-1, 1)))
    trained = onnx_ir.load(ensemble).graph.initializers
    for name, weights in network.named_parameters():
        weights.zero_()
        if not name.startswith(("shares.", "bias.")):
            tensor = trained[f"0.{name}"].const_value
            assert tensor is not None
            weights[tuple(map(slice, tensor.numpy().shape))] = torch.tensor(tensor.numpy())
    network.get_parameter("shares.bias")[::TERMS] = RELUCTANCE
    return network


def export(network: nn.Module, example: Tensor, path: Path) -> None:
    """Write a graph, weights included, for inputs like `example` with any even count of frames."""
    program = torch.onnx.export(
        network.eval().to(memory_format=torch.contiguous_format),  # type: ignore[call-overload]
        (example[None, :, :128].float().contiguous(),),
        input_names=["planes"],
        dynamic_shapes=({2: torch.export.Dim.DYNAMIC},),
        opset_version=OPSET,
        verbose=False,
    )
    assert program
    program.model.ir_version = IR_VERSION
    ClearMetadataAndDocStringPass()(program.model)  # They hold the paths of this machine.
    program.save(path, external_data=False)
