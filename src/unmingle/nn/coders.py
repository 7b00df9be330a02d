"""The two autoencoders of Pu, Panagakis and Pantic, and the loss that sets them apart."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from unmingle import prox

OUT_OF_KEEPING = 4.5  # Times a row's median size: three standard deviations, for normal values.
GAPPY = 0.25  # Share of a row that may be gaps before their zeros drag that median far down.


class Coder(nn.Module):
    """An encoder or a decoder: hidden layers with ReLU, then a linear one.

    With a shortcut, the last layer also sees the input, and the hidden layers only bend that map.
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
        """What the last layer sees."""
        bent: Tensor = self.hidden(x)
        return torch.cat([x, bent], dim=1) if self.shortcut else bent

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.last(self.features(x))
        return y

    @torch.no_grad()
    def start_at(self, matrix: Tensor) -> None:
        """Become the linear map ``x @ matrix.T``."""
        self.last.weight.zero_()[:, : matrix.shape[1]] = matrix
        self.last.bias.zero_()


class Pair(nn.Module):
    """``L = g_L(f_L(X))``, and S from a second autoencoder or in closed form. Rows are samples.

    Inputs are centred, of about unit size, and zero wherever `seen` is false.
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
        self.encoder = Coder(width, hidden, rank, shortcut)
        self.rectify = nn.Identity() if shortcut else nn.ReLU()
        self.decoder = Coder(rank, hidden[::-1], width, shortcut)
        # Its output is linear, since a ReLU could not express pepper or a dark object.
        self.outliers = Coder(width, [width], width, shortcut=False) if network else None
        self.passes, self.nonnegative = passes, nonnegative
        self.register_buffer("varying", torch.arange(width), persistent=False)
        with torch.no_grad():
            for coder in filter(None, (self.decoder, self.outliers)):
                coder.last.weight /= 10
                coder.last.bias.zero_()

    def features(self, x: Tensor, seen: Tensor | None, sparsity: float) -> list[Tensor]:
        """For each pass, what the decoder's last layer turns into L.

        Outliers disturb the code, so each later pass sees the last L in their place, and in gaps.
        """
        found: list[Tensor] = []
        cleaned = x if self.passes == 1 else x.clamp(-(limit := self._limit(x, seen)), limit)
        for _ in range(self.passes):
            if found:
                with torch.no_grad():
                    low_rank = self.decoder.last(found[-1])
                    residual = x - low_rank if seen is None else (x - low_rank) * seen
                    ordinary = residual.abs() < self._limit(residual, seen).clamp(min=sparsity)
                    cleaned = low_rank + residual * ordinary
            found.append(self.decoder.features(self.rectify(self.encoder(cleaned))))
        return found

    def low_rank(self, x: Tensor, seen: Tensor | None, sparsity: float) -> Tensor:
        found: Tensor = self.decoder.last(self.features(x, seen, sparsity)[-1])
        return found

    def sparse(self, x: Tensor, low_rank: Tensor, sparsity: float) -> Tensor:
        """The second autoencoder's S, or else the S that minimises the loss for this L."""
        if self.outliers is None:
            return self._signed(prox.soft((x - low_rank).detach(), sparsity))
        return self._signed(self.outliers(x))

    def loss(self, x: Tensor, seen: Tensor | None, sparsity: float) -> Tensor:
        """Equation (4), ``½‖X − L − S‖² + λ‖S‖₁``, for each entry and averaged over the passes."""
        low_rank = self.decoder.last(torch.stack(self.features(x, seen, sparsity)))
        sparse = self.sparse(x, low_rank, sparsity)
        loss: Tensor = (x - sparse - low_rank).square() / 2 + sparsity * sparse.abs()
        return (loss if seen is None else loss * seen).mean()

    def _signed(self, sparse: Tensor) -> Tensor:
        return sparse.relu() if self.nonnegative else sparse

    def _limit(self, values: Tensor, seen: Tensor | None) -> Tensor:
        """For each row, the size beyond which an entry is out of keeping with the others."""
        columns = self.varying[:: 1 + len(self.varying) // 256]
        sizes = values[:, columns].abs()
        if seen is not None:
            gaps = ~seen[:, columns]
            gaps &= gaps.sum(dim=1, keepdim=True) > GAPPY * len(columns)
            sizes.masked_fill_(gaps, torch.nan)
        return OUT_OF_KEEPING * sizes.nanmedian(dim=1, keepdim=True).values.nan_to_num()
