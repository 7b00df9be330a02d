"""Fit a pair of autoencoders to one matrix, and decide from that matrix when to stop."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn

from unmingle.nn.coders import Pair
from unmingle.solvers.loop import Callback

# Adam moves every weight alike, so a layer's rate falls with its number of inputs.
RATE, FASTEST = 1.0, 1e-2
BATCH_ENTRIES, FEWEST_ROWS, MOST_ROWS = 2**16, 16, 256
JUDGED_ENTRIES = 2**20  # Of the rows on which progress is judged.
HELD_OUT = 0.03  # Share of those entries that are hidden from the fit.
ROUND = 25  # Steps between judgements.
GAIN = 0.005  # A round that lowers the held-out error by less than this share has stalled.
PATIENCE = 5  # Stalled rounds after which the rate falls,
SLOWDOWNS, SLOWING = 3, 0.3  # this many times and by this factor.
MOST_STEPS = 20_000
OUTLYING = 2.5  # The automatic λ, in standard deviations of the residual.
FEWEST_COLUMNS = 8  # On which a row's typical size is measured.
FINEST = 1e-4  # The least λ, as a share of the data's scale.


class Descent:
    """Adam on a centred matrix of about unit size. With no `sparsity`, it follows the residual."""

    def __init__(
        self, pair: Pair, x: Tensor, seen: Tensor | None, sparsity: float | None, seed: int
    ) -> None:
        self._pair, self._x, self._seen, self._fixed = pair, x, seen, sparsity
        self._generator = torch.Generator().manual_seed(seed)
        self._judged = self._rows(JUDGED_ENTRIES)
        pair.varying = self._varying_columns()
        layers = [layer for layer in pair.modules() if isinstance(layer, nn.Linear)]
        self._rates = [min(RATE / layer.in_features, FASTEST) for layer in layers]
        self._adam = torch.optim.Adam([{"params": one.parameters()} for one in layers], fused=True)
        self.sparsity = sparsity or OUTLYING
        self.steps, self.converged = 0, True

    @torch.no_grad()
    def start_at_principal_components(self) -> None:
        """Start as the PCA of the data with its largest entries clipped."""
        rank = self._pair.encoder.last.out_features
        x = self._x[self._rows(16 * JUDGED_ENTRIES, 2 * rank)].clamp(-OUTLYING, OUTLYING)
        sketch = torch.randn(x.shape[1], rank + 10, generator=self._generator).to(x)
        for _ in range(4):  # Subspace iteration. PyTorch's own draws on the global generator.
            sketch = torch.linalg.qr(x.T @ (x @ sketch)).Q
        _, values, turn = torch.linalg.svd(x @ sketch, full_matrices=False)
        axes, spread = turn[:rank] @ sketch.T, values[:rank, None] / math.sqrt(len(x))
        spread = spread.clamp(min=0.1)  # Codes get unit variance, but rounding is not amplified.
        self._pair.encoder.start_at(axes / spread)
        self._pair.decoder.start_at((axes * spread).T)

    def take(self, steps: int, progress: Callback | None) -> None:
        """A given number of steps, at a rate that decays to zero."""
        while self.steps < steps:
            error = self._judge(None)
            self._advance(min(ROUND, steps - self.steps), 1 - (self.steps / steps) ** 2)
            if progress:
                progress(self.steps, error)

    def settle(self, progress: Callback | None) -> None:
        """Go on while entries that the fit never sees are predicted better; keep the best."""
        held = self._hold_out()
        best, kept = self._judge(held), (deepcopy(self._pair.state_dict()), self.sparsity)
        mark, stalls, slowdowns = math.inf, 0, 0
        while slowdowns <= SLOWDOWNS and self.steps < MOST_STEPS:
            self._advance(ROUND, SLOWING**slowdowns)
            error = self._judge(held)
            if progress:
                progress(self.steps, error)
            if error < best:
                best, kept = error, (deepcopy(self._pair.state_dict()), self.sparsity)
            mark, stalls = (error, 0) if error < (1 - GAIN) * mark else (mark, stalls + 1)
            if stalls == PATIENCE:
                stalls, slowdowns = 0, slowdowns + 1
        self.converged = slowdowns > SLOWDOWNS
        if self._pair.outliers is None:  # A second autoencoder needs every step that it has had.
            self._pair.load_state_dict(kept[0])
            self.sparsity = kept[1]

    def _rows(self, entries: int, fewest: int = FEWEST_ROWS) -> Tensor:
        count, width = self._x.shape
        wanted = max(entries // width, fewest)
        if count > 16 * wanted:  # Repeats are rare, and shuffling all the rows would be slow.
            rows: Tensor = torch.unique(torch.randint(count, (wanted,), generator=self._generator))
            return rows
        return torch.randperm(count, generator=self._generator)[:wanted]

    def _varying_columns(self) -> Tensor:
        """Those that are mostly off their median; or all, if too few are to measure a size on."""
        x, seen = self._batch(self._judged)
        varies = 2 * x.count_nonzero(dim=0) > (len(x) if seen is None else seen.sum(dim=0))
        return (varies | (varies.sum() < FEWEST_COLUMNS)).nonzero()[:, 0]

    def _hold_out(self) -> Tensor:
        seen = torch.ones_like(self._x, dtype=torch.bool) if self._seen is None else self._seen
        draw = torch.rand(len(self._judged), seen.shape[1], generator=self._generator)
        held = (draw.to(seen.device) < HELD_OUT) & seen[self._judged]
        self._seen = seen.clone()
        self._seen[self._judged] &= ~held
        return held

    def _batch(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        if self._seen is None:
            return self._x[rows], None
        seen = self._seen[rows]
        return self._x[rows] * seen, seen

    def _advance(self, steps: int, pace: float) -> None:
        entries = min(BATCH_ENTRIES, MOST_ROWS * self._x.shape[1])
        for _ in range(steps):
            self.steps += 1
            # Adam's first steps are its largest, and would throw away a good start.
            warmth = min(self.steps / ROUND, 1)
            for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
                group["lr"] = rate * pace * warmth
            self._adam.zero_grad()
            loss = self._pair.loss(*self._batch(self._rows(entries)), self.sparsity)
            # Gradients stay well above Adam's epsilon however small λ is.
            torch.autograd.backward(loss * BATCH_ENTRIES / min(self.sparsity, 1))
            self._adam.step()

    @torch.no_grad()
    def _judge(self, held: Tensor | None) -> float:
        """Update λ, and give the error of L on the held-out entries, or else on the others."""
        x, seen = self._batch(self._judged)
        sizes = (self._x[self._judged] - self._pair.low_rank(x, seen, self.sparsity)).abs()
        varying = self._pair.varying
        fitted = sizes[:, varying].ravel() if seen is None else sizes[:, varying][seen[:, varying]]
        if self._fixed is None and len(fitted):
            self.sparsity = max(OUTLYING * float(fitted.median()) / 0.6745, FINEST)
        judged = fitted if held is None or not held.any() else sizes[held]
        # The geometric mean: outliers add a constant to its logarithm, and so hide no progress.
        return float((judged + FINEST).log().mean().exp())
