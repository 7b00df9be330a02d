"""`RobustAutoencoder`: robust PCA in which the low-rank part may be nonlinear."""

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
from unmingle.nn.autoencoder.fitting import VALIDATION_ENTRIES, Fitter
from unmingle.nn.autoencoder.model import AutoencoderPair
from unmingle.nn.devices import seeded, usable
from unmingle.prox import Array
from unmingle.solvers.linalg import ThinSVD, is_complex
from unmingle.solvers.loop import Callback, Solution, as_decomposition
from unmingle.solvers.problem import Problem, check_count, check_weights

MAX_NETWORK_WIDTH = 8192  # Columns. The second autoencoder then takes 2 GB while it is fitted.


@dataclass(frozen=True)
class _Fitted:
    pair: AutoencoderPair
    centre: Tensor
    scale: float
    sparsity: float
    """As a share of `scale`."""
    steps: int
    converged: bool


@dataclass(eq=False)
class RobustAutoencoder:
    """An autoencoder that splits one matrix into ``L + S``, with no other training data.

    After Pu, Panagakis and Pantic, "Learning low rank and sparse models via robust autoencoders".
    It minimises ``½‖X − L − S‖² + λ‖S‖₁``, where each row of L has passed through `rank` numbers.

    Parameters
    ----------
    rank : int
        The size of the code. A curved surface of d dimensions is easiest to find with 2d + 1.
    hidden : sequence of int
        Widths of the encoder's hidden layers, which the decoder mirrors. With none, L is linear.
    sparsity : float, optional
        λ, in the units of X: the residual above which an entry is an outlier. By default it is
        measured from the residual.
    sparse : {"closed", "network"}
        S is ``soft(X − L, λ)``, the best that any network could give, or a second autoencoder's.
    nonnegative : bool
        Allow only positive outliers.
    shortcut : bool
        Start from PCA, and let the hidden layers correct it. Otherwise start at random, with a
        ReLU on the code.
    passes : int
        How often a row is encoded. After the first pass, its outliers and gaps are filled from L.
    steps : int, optional
        Steps of Adam. By default, fitting stops when held-out entries are predicted no better.
    seed : int
        With the same seed, device and threads, the result is the same.
    device : str
        The PyTorch device, such as "cpu" or "cuda".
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
        """Build the published form: two plain autoencoders, each applied once.

        `rank` and any other `changes` are passed on to the constructor.
        """
        return replace(cls(rank, hidden=(), sparse="network", shortcut=False, passes=1), **changes)

    def fit(self, X: Any, *, observed: Any = None, progress: Callback | None = None) -> Self:
        """Fit the autoencoders to the rows of X, and return this object.

        Parameters
        ----------
        X, observed, progress
            As for `unmingle.decompose`, but X must be real.
        """
        problem = Problem.check(X, observed)
        count, width = problem.matrix.shape
        check_count("rank", self.rank, min(count, width) - 1)
        if self.sparse == "network" and width > MAX_NETWORK_WIDTH:
            raise InputError(
                f'sparse="network" takes at most {MAX_NETWORK_WIDTH} columns, not {width};'
                ' use sparse="closed"'
            )
        values, mask = self._tensors(problem)
        centre, scale = _centre_and_scale(values, mask)
        with seeded(self.seed):
            pair = AutoencoderPair(
                width,
                self.rank,
                self.hidden,
                shortcut=self.shortcut,
                passes=self.passes,
                network=self.sparse == "network",
                nonnegative=self.nonnegative,
            ).to(self.device, torch.float32)
        x, sparsity = _standardise(values, mask, centre, scale), self.sparsity
        fitter = Fitter(pair, x, mask, sparsity and sparsity / scale, self.seed)
        if self.shortcut:
            fitter.start_at_principal_components()
        with torch.enable_grad():
            if self.steps is None:
                fitter.run_with_early_stopping(progress)
            else:
                fitter.run(self.steps, progress)
        if not fitter.converged:
            message = f"still improving after {fitter.steps} steps; set steps to go further"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._fitted = _Fitted(pair, centre, scale, fitter.sparsity, fitter.steps, fitter.converged)
        return self

    @torch.no_grad()
    def decompose(self, X: Any, *, observed: Any = None) -> Decomposition:
        """Split the fitted rows, or new ones, into a `Decomposition`.

        Parameters
        ----------
        X, observed
            As for `fit`, with rows of the same length.
        """
        if (fitted := self._fitted) is None:
            raise InputError("the autoencoder has not been fitted: call fit(X) first")
        problem = Problem.check(X, observed, lines=False)
        pair, last, width = fitted.pair, fitted.pair.decoder.last, len(fitted.centre)
        if problem.matrix.shape[1] != width:
            raise InputError(
                f"X has {problem.matrix.shape[1]} values in a row, but {width} were fitted"
            )
        values, mask = self._tensors(problem)
        features = values.new_ones(len(values), last.in_features + 1, dtype=torch.float64)
        sparse = torch.empty_like(values)
        step = math.ceil(VALIDATION_ENTRIES / width)
        for rows in (slice(top, top + step) for top in range(0, len(values), step)):
            visible = None if mask is None else mask[rows]
            x = _standardise(values[rows], visible, fitted.centre, fitted.scale)
            features[rows, :-1] = found = pair.features(x, visible, fitted.sparsity)[-1]
            sparse[rows] = pair.sparse(x, last(found), fitted.sparsity)
        sparse *= fitted.scale if mask is None else mask.to(sparse) * fitted.scale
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

        mask = problem.observed
        return tensor(problem.matrix), None if mask is None else tensor(mask)


def _centre_and_scale(values: Tensor, mask: Tensor | None) -> tuple[Tensor, float]:
    """The median row, and a standard deviation about it that outliers hardly move."""
    step = max(1, min(values.numel() // (16 * VALIDATION_ENTRIES), len(values) // 64))
    rows = values[::step] if mask is None else values[::step].where(mask[::step], math.nan)
    centre = rows.nanmedian(dim=0).values.nan_to_num()
    sizes = (rows - centre).abs()
    sizes = sizes[sizes > 0]
    return centre, float(sizes.median()) / 0.6745 if len(sizes) else 1.0


def _standardise(values: Tensor, mask: Tensor | None, centre: Tensor, scale: float) -> Tensor:
    x = (values - centre).div_(scale).float()
    return x if mask is None else x.mul_(mask)
