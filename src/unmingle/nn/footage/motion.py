"""The S step for a camera that travels, where no background can be subtracted.

It is one iteration of ``S ← Φ(W(M), P S)``. W(M) is the motion that the camera does not explain,
and P follows the optical flow. Both are in `video/methods/motion/evidence.py`, and Φ is this U-Net.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle.nn.footage.network import PLANE_UNIT, convolution

PLANES = 28  # As `video/methods/motion/evidence.py` gives them.
WIDTHS = (16, 16, 32, 48, 64, 64)  # Features at the whole size, at a half, and so on.


class MotionNet(nn.Module):
    """Finds what moves by itself, among things that slide past a travelling camera."""

    def __init__(self) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {}
        whole, *_, last = WIDTHS
        self.stem = convolution(PLANES, whole, 1)
        self.encoder = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, 3, 2), convolution(coarse, coarse))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.context = nn.Conv2d(2 * last, last, 1)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, x, 1) for x, wide in pairwise(WIDTHS))
        self.decoder = nn.ModuleList(convolution(width, width) for width in WIDTHS[1:-1])
        self.head = nn.Conv2d(whole, 1, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        """From int8 planes (frames, 28, h, w) to the logits of foreground (frames, 1, h, w)."""
        pyramid = [self.stem(planes.float() / PLANE_UNIT)]
        for stage in self.encoder:
            pyramid.append(stage(pyramid[-1]))
        x = pyramid.pop()
        x = x + self.context(torch.cat([x.mean((2, 3), True), x.amax((2, 3), True)], dim=1))
        for skip, narrow, refine in reversed(
            list(zip(pyramid, self.narrow, [torch.relu, *self.decoder], strict=True))
        ):
            x = refine(skip + functional.interpolate(narrow(x), skip.shape[2:]))
        logits: Tensor = self.head(x)
        return logits
