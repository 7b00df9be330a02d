"""The two networks of Van Luong et al. They differ only in their sparse step."""

from functools import partial
from typing import Any, Self

import numpy as np
from torch import Tensor

from unmingle.errors import InputError
from unmingle.nn.shrinkage import Garrote, Group, Reference, Referenced, Reweighting, Shrinkage
from unmingle.nn.unfolded import PAPER, Skeleton, Unfolded
from unmingle.solvers.problem import check_choice


class Corona(Unfolded):
    """Convolutional robust PCA (Solomon et al.), for real or complex clips.

    Parameters
    ----------
    depth : int
        The number of layers.
    shrinkage : "group" or "garrote"
        The ℓ₁,₂ step that the paper describes, or the entry-wise step of CORONA's published code.
    start : "solver" or "random"
        Whether the kernels begin as a solver's constants.
    order : "sequential" or "parallel"
        Whether S is updated from the new L, or both from the layer before.
    thresholds : "relative", "paper" or "absolute"
        Relative thresholds make the result scale with the input. See `Threshold`.
    spectrum : "soft" or "garrote"
        How singular values are shrunk. The garrote reweights them, and spares the large ones.
    complex_kernels : bool
        Learn complex kernels. Real ones treat the real and imaginary parts alike.
    """

    def __init__(self, depth: int = 4, shrinkage: Shrinkage = "group", **skeleton: Any) -> None:
        check_choice("shrinkage", shrinkage, Shrinkage)
        shape = Skeleton(**skeleton)
        shrink = partial(Group if shrinkage == "group" else Garrote, shape.thresholds)
        super().__init__(depth, shrink, shape, shrinkage=shrinkage)

    @classmethod
    def paper(cls, depth: int = 4, shrinkage: Shrinkage = "group", **changes: Any) -> Self:
        """As published: a random start, parallel updates and thresholds through a sigmoid."""
        return cls(depth, shrinkage, **PAPER | changes)


class RefRPCANet(Unfolded):
    """Reference-based robust PCA, unfolded: neighbouring frames say where to expect objects.

    Parameters
    ----------
    reference : "both", "previous", "dense" or "none"
        P is a convolution of both neighbours or of the frame before, or the paper's matrix.
    reweighting : "evidence", "pixel" or "none"
        q is computed from the data, or is the paper's learned weight for each pixel.
    frame_size : (H, W)
        Needed by "dense" and "pixel", which tie the network to it.
    depth, start, order, thresholds, spectrum
        As for `Corona`, but that the default spectrum is "garrote".
    """

    def __init__(
        self,
        depth: int = 4,
        *,
        reference: Reference = "both",
        reweighting: Reweighting = "evidence",
        frame_size: tuple[int, int] | None = None,
        **skeleton: Any,
    ) -> None:
        check_choice("reference", reference, Reference)
        check_choice("reweighting", reweighting, Reweighting)
        if frame_size is not None:
            if np.shape(frame_size) != (2,) or min(frame_size) < 1:
                raise InputError(f"frame_size must be (H, W), not {frame_size!r}")
            frame_size = int(frame_size[0]), int(frame_size[1])
        shape = Skeleton(**{"spectrum": "garrote", **skeleton})
        if shape.complex_kernels:
            raise InputError("RefRPCANet orders its values, so its kernels cannot be complex")
        shrink = partial(Referenced, shape.thresholds, reference, reweighting, frame_size)
        own = {"reference": reference, "reweighting": reweighting, "frame_size": frame_size}
        super().__init__(depth, shrink, shape, **own)

    @classmethod
    def paper(cls, depth: int = 4, frame_size: tuple[int, int] = (32, 32), **changes: Any) -> Self:
        """As published: `Corona.paper`'s skeleton, a dense P and a weight for each pixel."""
        published: dict[str, Any] = PAPER | {"reference": "dense", "reweighting": "pixel"}
        return cls(depth, frame_size=frame_size, **(published | changes))

    def forward(self, clips: Tensor, low_rank: Tensor | None = None) -> tuple[Tensor, Tensor]:
        size = self.settings["frame_size"]
        if size is not None and size != clips.shape[-2:]:
            raise InputError(f"this network takes frames of {size}, not {tuple(clips.shape[-2:])}")
        return super().forward(clips, low_rank)
