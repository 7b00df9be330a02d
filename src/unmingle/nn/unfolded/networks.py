"""The two networks of Van Luong et al. They differ only in their sparse step."""

from functools import partial
from typing import Any, Self

import numpy as np
from torch import Tensor

from unmingle.errors import InputError
from unmingle.nn.unfolded import sparse_steps
from unmingle.nn.unfolded.layers import PAPER, Architecture, Unfolded
from unmingle.nn.unfolded.sparse_steps import Reference, Reweighting, Shrinkage
from unmingle.solvers.problem import check_choice


class Corona(Unfolded):
    """CORONA, the convolutional robust PCA network of Solomon et al., for real or complex clips.

    Its layers are equation (5) of Van Luong et al. The first of each set of choices is the default.

    Parameters
    ----------
    depth : int
        The number of layers.
    shrinkage : {"group", "garrote"}
        The ℓ₁,₂ step that the paper describes, or the entry-wise step of CORONA's published code.
    start : {"solver", "random"}
        Whether the kernels begin as a solver's constants or at random.
    order : {"sequential", "parallel"}
        Whether S is updated from the new L, or both from the layer before.
    thresholds : {"relative", "paper", "absolute"}
        How thresholds are parametrised. Relative ones make the result scale with the input.
    spectrum : {"soft", "garrote"}
        How singular values are shrunk. The garrote reweights them, and spares the large ones.
    complex_kernels : bool
        Learn complex kernels. Real ones treat the real and imaginary parts alike.
    """

    def __init__(self, depth: int = 4, shrinkage: Shrinkage = "group", **architecture: Any) -> None:
        check_choice("shrinkage", shrinkage, Shrinkage)
        chosen = Architecture(**architecture)
        step = sparse_steps.GroupSoft if shrinkage == "group" else sparse_steps.Garrote
        super().__init__(depth, partial(step, chosen.thresholds), chosen, shrinkage=shrinkage)

    @classmethod
    def paper(cls, depth: int = 4, shrinkage: Shrinkage = "group", **changes: Any) -> Self:
        """Build the published form: a random start, parallel updates and sigmoid thresholds.

        `depth`, `shrinkage` and any other `changes` are passed on to the constructor.
        """
        return cls(depth, shrinkage, **PAPER | changes)


class RefRPCANet(Unfolded):
    """refRPCA-Net: unfolded robust PCA in which neighbouring frames say where to expect objects.

    Its layers are equations (5a) and (11) of Van Luong et al., and its sparse step is (9) and (10).

    Parameters
    ----------
    reference : {"both", "previous", "dense", "none"}
        How P predicts a frame's S: by a convolution of both neighbouring frames, by one of the
        previous frame, or by the paper's dense matrix. With "none", there is no reference.
    reweighting : {"evidence", "pixel", "none"}
        How the weights q of the sparse step are found. "evidence" computes them from the data,
        "pixel" learns one for each pixel as the paper does, and "none" sets them to 1.
    frame_size : (H, W), optional
        Needed by "dense" and "pixel", which tie the network to one size.
    depth, start, order, thresholds, spectrum
        As for `Corona`, except that the default spectrum is "garrote".
    """

    def __init__(
        self,
        depth: int = 4,
        *,
        reference: Reference = "both",
        reweighting: Reweighting = "evidence",
        frame_size: tuple[int, int] | None = None,
        **architecture: Any,
    ) -> None:
        check_choice("reference", reference, Reference)
        check_choice("reweighting", reweighting, Reweighting)
        if frame_size is not None:
            if np.shape(frame_size) != (2,) or min(frame_size) < 1:
                raise InputError(f"frame_size must be (H, W), not {frame_size!r}")
            frame_size = int(frame_size[0]), int(frame_size[1])
        chosen = Architecture(**{"spectrum": "garrote", **architecture})
        if chosen.complex_kernels:
            raise InputError("RefRPCANet orders its values, so its kernels cannot be complex")
        own = {"reference": reference, "reweighting": reweighting, "frame_size": frame_size}
        arguments = reference, reweighting, frame_size
        shrink = partial(sparse_steps.ReweightedL1L1, chosen.thresholds, *arguments)
        super().__init__(depth, shrink, chosen, **own)

    @classmethod
    def paper(cls, depth: int = 4, frame_size: tuple[int, int] = (32, 32), **changes: Any) -> Self:
        """Build the published form: as `Corona.paper`, with a dense P and a q for each pixel.

        `depth`, `frame_size` and any other `changes` are passed on to the constructor.
        """
        published: dict[str, Any] = PAPER | {"reference": "dense", "reweighting": "pixel"}
        return cls(depth, frame_size=frame_size, **(published | changes))

    def forward(self, clips: Tensor, low_rank: Tensor | None = None) -> tuple[Tensor, Tensor]:
        size = self.settings["frame_size"]
        if size is not None and size != clips.shape[-2:]:
            raise InputError(f"this network takes frames of {size}, not {tuple(clips.shape[-2:])}")
        return super().forward(clips, low_rank)
