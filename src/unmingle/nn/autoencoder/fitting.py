"""Fit a pair of autoencoders to one matrix, with early stopping on held-out entries."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn

from unmingle.nn.autoencoder.model import AutoencoderPair
from unmingle.solvers.loop import Callback

# Adam moves every weight alike, so a layer's rate falls with its number of inputs.
RATE, MAX_RATE = 1.0, 1e-2
BATCH_ENTRIES, MIN_ROWS, MAX_ROWS = 2**16, 16, 256
VALIDATION_ENTRIES = 2**20  # Entries in the rows on which progress is measured.
HELD_OUT = 0.03  # Share of those entries that are hidden from the fit.
VALIDATION_INTERVAL = 25  # Steps.
# An interval that lowers the held-out error by a smaller share has stalled.
MIN_IMPROVEMENT = 0.005
PATIENCE = 5  # Stalled intervals after which the learning rate falls.
DECAYS, DECAY = 3, 0.3  # How many times it falls, and by what factor.
MAX_STEPS = 20_000
OUTLIER_SIGMAS = 2.5  # The automatic λ, in standard deviations of the residual.
MIN_COLUMNS = 8  # The fewest on which a row's typical magnitude is measured.
MIN_SPARSITY = 1e-4  # The least λ, as a share of the data's scale.


class Fitter:
    """Runs Adam on a standardised matrix. With no `sparsity`, λ is set from the residual."""

    def __init__(
        self,
        pair: AutoencoderPair,
        x: Tensor,
        mask: Tensor | None,
        sparsity: float | None,
        seed: int,
    ) -> None:
        self._pair, self._x, self._seen, self._fixed = pair, x, mask, sparsity
        self._generator = torch.Generator().manual_seed(seed)
        self._validation = self._rows(VALIDATION_ENTRIES)
        pair.varying = self._varying_columns()
        layers = [layer for layer in pair.modules() if isinstance(layer, nn.Linear)]
        self._rates = [min(RATE / layer.in_features, MAX_RATE) for layer in layers]
        self._adam = torch.optim.Adam([{"params": one.parameters()} for one in layers], fused=True)
        self.sparsity = sparsity or OUTLIER_SIGMAS
        self.steps, self.converged = 0, True

    @torch.no_grad()
    def start_at_principal_components(self) -> None:
        """Start as the PCA of the data with its largest entries clipped."""
        rank = self._pair.encoder.last.out_features
        rows = self._rows(16 * VALIDATION_ENTRIES, 2 * rank)
        x = self._x[rows].clamp(-OUTLIER_SIGMAS, OUTLIER_SIGMAS)
        sketch = torch.randn(x.shape[1], rank + 10, generator=self._generator).to(x)
        for _ in range(4):  # Subspace iteration. `torch.svd_lowrank` takes no generator.
            sketch = torch.linalg.qr(x.T @ (x @ sketch)).Q
        _, values, rotation = torch.linalg.svd(x @ sketch, full_matrices=False)
        axes, spread = rotation[:rank] @ sketch.T, values[:rank, None] / math.sqrt(len(x))
        spread = spread.clamp(min=0.1)  # Codes get unit variance, but rounding is not amplified.
        self._pair.encoder.set_linear(axes / spread)
        self._pair.decoder.set_linear((axes * spread).T)

    def run(self, steps: int, progress: Callback | None) -> None:
        """Take a given number of steps, at a learning rate that decays to zero."""
        while self.steps < steps:
            error = self._validate(None)
            decay = 1 - (self.steps / steps) ** 2
            self._advance(min(VALIDATION_INTERVAL, steps - self.steps), decay)
            if progress:
                progress(self.steps, error)

    def run_with_early_stopping(self, progress: Callback | None) -> None:
        """Lower the rate at each plateau of the held-out error, and keep the best weights."""
        held = self._hold_out()
        best, kept = self._validate(held), (deepcopy(self._pair.state_dict()), self.sparsity)
        reference, stalls, decays = math.inf, 0, 0
        while decays <= DECAYS and self.steps < MAX_STEPS:
            self._advance(VALIDATION_INTERVAL, DECAY**decays)
            error = self._validate(held)
            if progress:
                progress(self.steps, error)
            if error < best:
                best, kept = error, (deepcopy(self._pair.state_dict()), self.sparsity)
            improved = error < (1 - MIN_IMPROVEMENT) * reference
            reference, stalls = (error, 0) if improved else (reference, stalls + 1)
            if stalls == PATIENCE:
                stalls, decays = 0, decays + 1
        self.converged = decays > DECAYS
        if self._pair.outliers is None:  # A second autoencoder needs every step that it has had.
            self._pair.load_state_dict(kept[0])
            self.sparsity = kept[1]

    def _rows(self, entries: int, fewest: int = MIN_ROWS) -> Tensor:
        count, width = self._x.shape
        wanted = max(entries // width, fewest)
        if count > 16 * wanted:  # Repeats are rare, and shuffling all the rows would be slow.
            rows: Tensor = torch.unique(torch.randint(count, (wanted,), generator=self._generator))
            return rows
        return torch.randperm(count, generator=self._generator)[:wanted]

    def _varying_columns(self) -> Tensor:
        """The columns that mostly differ from their median, or all if too few do."""
        x, mask = self._batch(self._validation)
        varies = 2 * x.count_nonzero(dim=0) > (len(x) if mask is None else mask.sum(dim=0))
        return (varies | (varies.sum() < MIN_COLUMNS)).nonzero()[:, 0]

    def _hold_out(self) -> Tensor:
        mask = torch.ones_like(self._x, dtype=torch.bool) if self._seen is None else self._seen
        draw = torch.rand(len(self._validation), mask.shape[1], generator=self._generator)
        held = (draw.to(mask.device) < HELD_OUT) & mask[self._validation]
        self._seen = mask.clone()
        self._seen[self._validation] &= ~held
        return held

    def _batch(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        if self._seen is None:
            return self._x[rows], None
        mask = self._seen[rows]
        return self._x[rows] * mask, mask

    def _advance(self, steps: int, decay: float) -> None:
        entries = min(BATCH_ENTRIES, MAX_ROWS * self._x.shape[1])
        for _ in range(steps):
            self.steps += 1
            # Adam's first steps are its largest, and would throw away a good start.
            warm_up = min(self.steps / VALIDATION_INTERVAL, 1)
            for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
                group["lr"] = rate * decay * warm_up
            self._adam.zero_grad()
            loss = self._pair.loss(*self._batch(self._rows(entries)), self.sparsity)
            # Gradients stay well above Adam's epsilon however small λ is.
            torch.autograd.backward(loss * BATCH_ENTRIES / min(self.sparsity, 1))
            self._adam.step()

    @torch.no_grad()
    def _validate(self, held: Tensor | None) -> float:
        """Update λ, and give the error of L on the held-out entries, or else on the others."""
        x, mask = self._batch(self._validation)
        sizes = (self._x[self._validation] - self._pair.low_rank(x, mask, self.sparsity)).abs()
        varying = self._pair.varying
        fitted = sizes[:, varying].ravel() if mask is None else sizes[:, varying][mask[:, varying]]
        if self._fixed is None and len(fitted):
            self.sparsity = max(OUTLIER_SIGMAS * float(fitted.median()) / 0.6745, MIN_SPARSITY)
        errors = fitted if held is None or not held.any() else sizes[held]
        # Outliers only scale a geometric mean by a constant, so they do not hide progress.
        return float((errors + MIN_SPARSITY).log().mean().exp())
