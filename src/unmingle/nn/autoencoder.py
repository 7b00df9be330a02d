"""`RobustAutoencoder`: robust PCA in which the low-rank part may be curved."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import torch
from array_api_compat import is_torch_array
from torch import Tensor

from unmingle.decomposition import Decomposition
from unmingle.errors import ConvergenceWarning, InputError
from unmingle.nn.coders import Pair
from unmingle.nn.descent import JUDGED_ENTRIES, Descent
from unmingle.nn.devices import seeded, usable
from unmingle.prox import Array
from unmingle.solvers.linalg import ThinSVD, is_complex
from unmingle.solvers.loop import Callback, Solution, as_decomposition
from unmingle.solvers.problem import Problem, check_count, check_weights

WIDEST_NETWORK = 8192  # Columns. The second autoencoder then takes 2 GB while it is fitted.


@dataclass(frozen=True)
class _Fitted:
    pair: Pair
    centre: Tensor
    scale: float
    sparsity: float
    """As a share of `scale`."""
    steps: int
    converged: bool


@dataclass(eq=False)
class RobustAutoencoder:
    """Two autoencoders that share out one matrix, ``X ≈ L + S``, with no training data.

    After Pu, Panagakis and Pantic, "Learning low rank and sparse models via robust autoencoders".
    They minimise ``½‖X − L − S‖² + λ‖S‖₁``, where each row of L has passed through `rank` numbers.

    Parameters
    ----------
    rank : int
        The size of the code. A curved surface of d dimensions is easiest to find with 2d + 1.
    hidden : sequence of int
        Widths of the encoder's hidden layers, which the decoder mirrors. With none, L is flat.
    sparsity : float
        λ, in the units of X: the residual above which an entry is an outlier. By default it is
        measured from the residual.
    sparse : "closed" or "network"
        S is ``soft(X − L, λ)``, the best that any network could give, or a second autoencoder's.
    nonnegative : bool
        Outliers only add.
    shortcut : bool
        Start from PCA, and let the hidden layers bend it. Otherwise start at random, with a ReLU
        on the code.
    passes : int
        Times that a row is encoded, each after the first with its outliers and gaps filled from L.
    steps : int
        Steps of Adam. By default, fitting stops when held-out entries are predicted no better.
    seed : int
        With the same seed, device and threads, the result is the same.
    device : str
        Such as "cpu" or "cuda".
    """

    rank: int = 8
    _: KW_ONLY
    hidden: Sequence[int] = (128,)
    sparsity: float | None = None
    sparse: Literal["closed", "network"] = "closed"
    nonnegative: bool = False
    shortcut: bool = True
    passes: int = 3
    steps: int | None = None
    seed: int = 0
    device: str | torch.device = "cpu"
    _fitted: _Fitted | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        counts = {"rank": self.rank, "passes": self.passes}
        counts |= {} if self.steps is None else {"steps": self.steps}
        for name, count in (*counts.items(), *(("a hidden width", n) for n in self.hidden)):
            check_count(name, count)
        check_weights(sparsity=self.sparsity)
        if self.sparse not in ("closed", "network"):
            raise InputError(f'sparse must be "closed" or "network", not {self.sparse!r}')
        usable(self.device)

    @classmethod
    def paper(cls, rank: int = 8, **changes: Any) -> Self:
        """The published form: two plain autoencoders, each applied once."""
        return replace(cls(rank, hidden=(), sparse="network", shortcut=False, passes=1), **changes)

    def fit(self, X: Any, *, observed: Any = None, progress: Callback | None = None) -> Self:
        """Fit to the rows of X, which is anything real that `unmingle.decompose` takes."""
        problem = Problem.check(X, observed)
        count, width = problem.matrix.shape
        check_count("rank", self.rank, min(count, width) - 1)
        if self.sparse == "network" and width > WIDEST_NETWORK:
            raise InputError(
                f'sparse="network" takes at most {WIDEST_NETWORK} columns, not {width};'
                ' use sparse="closed"'
            )
        values, seen = self._tensors(problem)
        centre, scale = _centre_and_scale(values, seen)
        with seeded(self.seed):
            pair = Pair(
                width,
                self.rank,
                self.hidden,
                shortcut=self.shortcut,
                passes=self.passes,
                network=self.sparse == "network",
                nonnegative=self.nonnegative,
            ).to(self.device, torch.float32)
        x, sparsity = _standard(values, seen, centre, scale), self.sparsity
        descent = Descent(pair, x, seen, sparsity and sparsity / scale, self.seed)
        if self.shortcut:
            descent.start_at_principal_components()
        with torch.enable_grad():
            if self.steps is None:
                descent.settle(progress)
            else:
                descent.take(self.steps, progress)
        if not descent.converged:
            message = f"still improving after {descent.steps} steps; set steps to go further"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._fitted = _Fitted(
            pair, centre, scale, descent.sparsity, descent.steps, descent.converged
        )
        return self

    @torch.no_grad()
    def decompose(self, X: Any, *, observed: Any = None) -> Decomposition:
        """Split the fitted rows, or new ones. The result's `rank` is L's as a matrix."""
        if (fitted := self._fitted) is None:
            raise InputError("the autoencoder has not been fitted: call fit(X) first")
        problem = Problem.check(X, observed, lines=False)
        pair, last, width = fitted.pair, fitted.pair.decoder.last, len(fitted.centre)
        if problem.matrix.shape[1] != width:
            raise InputError(
                f"X has {problem.matrix.shape[1]} values in a row, but {width} were fitted"
            )
        values, seen = self._tensors(problem)
        features = values.new_ones(len(values), last.in_features + 1, dtype=torch.float64)
        sparse = torch.empty_like(values)
        step = math.ceil(JUDGED_ENTRIES / width)
        for rows in (slice(top, top + step) for top in range(0, len(values), step)):
            shown = None if seen is None else seen[rows]
            x = _standard(values[rows], shown, fitted.centre, fitted.scale)
            features[rows, :-1] = found = pair.features(x, shown, fitted.sparsity)[-1]
            sparse[rows] = pair.sparse(x, last(found), fitted.sparsity)
        sparse *= fitted.scale if seen is None else seen.to(sparse) * fitted.scale
        weights = torch.cat([last.weight.T, last.bias[None]]).double() * fitted.scale
        weights[-1] += fitted.centre

        def like_input(tensor: Tensor) -> Array:
            matrix = problem.matrix
            return tensor.to(matrix.device) if is_torch_array(matrix) else tensor.cpu().numpy()

        factors = ThinSVD.of_product(like_input(features), like_input(weights))
        factors = factors.above(1e-7 * min(float(factors.values[0]), fitted.scale))
        solution = Solution(factors, like_input(sparse))
        return as_decomposition(problem, solution, fitted.converged, fitted.steps)

    def _tensors(self, problem: Problem) -> tuple[Tensor, Tensor | None]:
        if is_complex(problem.matrix):
            raise InputError("X must be real; for complex values use unmingle.decompose")

        def tensor(array: Array) -> Tensor:
            # PyTorch takes neither a read-only array nor a reversed one as it is.
            shared = is_torch_array(array) or (array.flags.writeable and array.flags.c_contiguous)
            return torch.as_tensor(array if shared else array.copy(), device=self.device)

        seen = problem.observed
        return tensor(problem.matrix), None if seen is None else tensor(seen)


def _centre_and_scale(values: Tensor, seen: Tensor | None) -> tuple[Tensor, float]:
    """The median row, and a standard deviation about it that outliers hardly move."""
    step = max(1, min(values.numel() // (16 * JUDGED_ENTRIES), len(values) // 64))
    rows = values[::step] if seen is None else values[::step].where(seen[::step], math.nan)
    centre = rows.nanmedian(dim=0).values.nan_to_num()
    sizes = (rows - centre).abs()
    sizes = sizes[sizes > 0]
    return centre, float(sizes.median()) / 0.6745 if len(sizes) else 1.0


def _standard(values: Tensor, seen: Tensor | None, centre: Tensor, scale: float) -> Tensor:
    x = (values - centre).div_(scale).float()
    return x if seen is None else x.mul_(seen)
