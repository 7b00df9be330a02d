"""The two autoencoders of Pu, Panagakis and Pantic (their Figure 1), and their loss."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from unmingle import prox

OUTLIER_MEDIANS = 4.5  # Times a row's median size: three standard deviations, for normal values.
MAX_GAP_SHARE = 0.25  # With more gaps in a row, their zeros would pull that median far down.


class MLP(nn.Module):
    """An encoder or a decoder: hidden layers with ReLU, then a linear one.

    With a shortcut, the last layer also sees the input, so the hidden layers learn a correction.
    """

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int, shortcut: bool) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        self.hidden = nn.Sequential(
            *(layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU()))
        )
        self.shortcut = shortcut and bool(hidden)
        self.last = nn.Linear(sizes[-1] + inputs * self.shortcut, outputs)

    def features(self, x: Tensor) -> Tensor:
        """The input of the last layer."""
        hidden: Tensor = self.hidden(x)
        return torch.cat([x, hidden], dim=1) if self.shortcut else hidden

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.last(self.features(x))
        return y

    @torch.no_grad()
    def set_linear(self, matrix: Tensor) -> None:
        """Become the linear map ``x @ matrix.T``."""
        self.last.weight.zero_()[:, : matrix.shape[1]] = matrix
        self.last.bias.zero_()


class AutoencoderPair(nn.Module):
    """Equation (3): ``L = g_L(f_L(X))``, and S from a second autoencoder or in closed form.

    Rows are samples. Inputs are centred, of about unit size, and zero wherever `mask` is false.
    """

    varying: Tensor
    """The columns on which typical sizes are measured. Constant ones would make those zero."""

    def __init__(
        self,
        width: int,
        rank: int,
        hidden: Sequence[int],
        *,
        shortcut: bool,
        passes: int,
        network: bool,
        nonnegative: bool,
    ) -> None:
        super().__init__()
        self.encoder = MLP(width, hidden, rank, shortcut)
        self.rectify = nn.Identity() if shortcut else nn.ReLU()
        self.decoder = MLP(rank, hidden[::-1], width, shortcut)
        # Its output is linear, since a ReLU could not express pepper or a dark object.
        self.outliers = MLP(width, [width], width, shortcut=False) if network else None
        self.passes, self.nonnegative = passes, nonnegative
        self.register_buffer("varying", torch.arange(width), persistent=False)
        with torch.no_grad():
            for output in filter(None, (self.decoder, self.outliers)):
                output.last.weight /= 10
                output.last.bias.zero_()

    def features(self, x: Tensor, mask: Tensor | None, sparsity: float) -> list[Tensor]:
        """For each pass, the input from which the decoder's last layer makes L.

        Outliers disturb the code, so each later pass fills them, and the gaps, from the last L.
        """
        found: list[Tensor] = []
        cleaned = x if self.passes == 1 else x.clamp(-(limit := self._limit(x, mask)), limit)
        for _ in range(self.passes):
            if found:
                with torch.no_grad():
                    low_rank = self.decoder.last(found[-1])
                    residual = x - low_rank if mask is None else (x - low_rank) * mask
                    inlier = residual.abs() < self._limit(residual, mask).clamp(min=sparsity)
                    cleaned = low_rank + residual * inlier
            found.append(self.decoder.features(self.rectify(self.encoder(cleaned))))
        return found

    def low_rank(self, x: Tensor, mask: Tensor | None, sparsity: float) -> Tensor:
        found: Tensor = self.decoder.last(self.features(x, mask, sparsity)[-1])
        return found

    def sparse(self, x: Tensor, low_rank: Tensor, sparsity: float) -> Tensor:
        """The second autoencoder's S, or else the S that minimises the loss for this L."""
        if self.outliers is None:
            return self._signed(prox.soft((x - low_rank).detach(), sparsity))
        return self._signed(self.outliers(x))

    def loss(self, x: Tensor, mask: Tensor | None, sparsity: float) -> Tensor:
        """Equation (4), ``½‖X − L − S‖² + λ‖S‖₁``, for each entry and averaged over the passes."""
        low_rank = self.decoder.last(torch.stack(self.features(x, mask, sparsity)))
        sparse = self.sparse(x, low_rank, sparsity)
        loss: Tensor = (x - sparse - low_rank).square() / 2 + sparsity * sparse.abs()
        return (loss if mask is None else loss * mask).mean()

    def _signed(self, sparse: Tensor) -> Tensor:
        return sparse.relu() if self.nonnegative else sparse

    def _limit(self, values: Tensor, mask: Tensor | None) -> Tensor:
        """For each row, the magnitude beyond which an entry is an outlier."""
        columns = self.varying[:: 1 + len(self.varying) // 256]
        sizes = values[:, columns].abs()
        if mask is not None:
            gaps = ~mask[:, columns]
            gaps &= gaps.sum(dim=1, keepdim=True) > MAX_GAP_SHARE * len(columns)
            sizes.masked_fill_(gaps, torch.nan)
        return OUTLIER_MEDIANS * sizes.nanmedian(dim=1, keepdim=True).values.nan_to_num()
