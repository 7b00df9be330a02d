"""Robust PCA as a scikit-learn transformer and outlier detector."""

from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError, require_extra

require_extra("sklearn", "sklearn")

from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OutlierMixin,
    TransformerMixin,
)
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from unmingle.solvers.als import outlier_limit
from unmingle.solvers.answers import fill_gaps, in_range
from unmingle.solvers.blocks import map_rows, with_gaps
from unmingle.solvers.distances import RowScorer
from unmingle.solvers.problem import Problem, check_count
from unmingle.solvers.robust import Floats
from unmingle.table.fitting import Fit, NoiseModel
from unmingle.table.model import Split, TableModel
from unmingle.table.pictures import is_stack

ODD = 2.0  # The row score above which a row is an outlier, unless `contamination` is given.
RAREST = 0.005  # The least share of the training rows that is then called outliers.

_ROWS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def _unmasked(X: Any) -> Any:
    """scikit-learn's checks would drop a mask, and keep what lies under it."""
    return np.where(X.mask, np.nan, X.data) if np.ma.is_masked(X) else X


class RobustPCA(ClassNamePrefixFeaturesOutMixin, OutlierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """PCA of what is left once `unmingle.decompose` has taken out outliers and filled gaps.

    It also finds odd rows, by the conventions of scikit-learn's outlier detectors.

    Parameters
    ----------
    n_components : int, optional
        The number of components. By default, as many as rise above the noise.
    contamination : "auto" or float
        The share of the training rows that `predict` calls outliers, up to 0.5. With "auto", it
        is those whose `outlier_score` is above 2, and at least the worst 0.5%.
    noise_model, tol, max_iter
        As for `unmingle.decompose`.

    Attributes
    ----------
    components_, mean_, explained_variance_, singular_values_, n_components_
        As in scikit-learn's `PCA`.
    low_rank_, sparse_ : array of shape (n_samples, n_features)
        The parts of the training data.
    noise_ : float
        The root mean square distance of the cleaned entries from the components.
    offset_ : float
        The value of `score_samples` below which a row is an outlier.
    n_iter_ : int
        The number of iterations that `unmingle.decompose` took.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        contamination: float | Literal["auto"] = "auto",
        noise_model: NoiseModel = "auto",
        tol: float = 1e-7,
        max_iter: int = 500,
    ) -> None:
        self.n_components = n_components
        self.contamination = contamination
        self.noise_model = noise_model
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit the components to the rows of X, and return the estimator. `y` is ignored.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Rows that may have outliers, and NaN or a mask at missing entries.
        """
        X = validate_data(self, _unmasked(X), ensure_min_samples=2, ensure_min_features=2, **_ROWS)
        if self.n_components is not None:
            check_count("n_components", self.n_components, min(X.shape))
        share = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < share <= 0.5):
            raise InputError(f'contamination must be "auto" or from 0 to 0.5, not {share!r}')
        problem = Problem.check(X)
        stack = self.noise_model == "auto" and is_stack(problem.container)
        fit = Fit.of(problem, self.noise_model, self.tol, self.max_iter, stack=stack)
        parts, self._model = fit.parts(), fit.model
        self._limit = outlier_limit(problem.count)
        self.low_rank_, self.sparse_, self.n_iter_ = parts.low_rank, parts.sparse, parts.iterations

        self._unobserved = np.isnan(X).all(axis=0)
        present = ~np.isnan(X).all(axis=1)  # The zeros of an unobserved row are not a sample.
        # Squares of a huge value that too few rows cannot expose would overflow a float32.
        cleaned = parts.low_rank[present].astype(float) + parts.residual[present]
        if isinstance(self._model, TableModel):
            self._scorer = RowScorer.fit(parts.filled, parts.low_rank, None)
            rank = len(self._model.subspace.axes)
        else:
            self._scorer = RowScorer.fit(parts.filled, parts.low_rank, parts.sparse)
            # PCA centres the data, which may remove one of L's components.
            scores = parts.left[present] * parts.singular_values
            spread = np.linalg.svd(scores - scores.mean(axis=0), compute_uv=False)
            rank = int(np.sum(spread > parts.noise * np.sqrt(X.shape).sum()))
        self.mean_ = cleaned.mean(axis=0).astype(X.dtype)
        cleaned -= self.mean_
        with np.errstate(invalid="ignore"):  # Constant data has no variance to take shares of.
            pca = PCA(self.n_components or max(rank, 1), random_state=0).fit(cleaned)
        self.components_ = pca.components_.astype(X.dtype)
        self.n_components_ = int(pca.n_components_)
        self.explained_variance_ = in_range(pca.explained_variance_, X.dtype)
        self.singular_values_ = in_range(pca.singular_values_, X.dtype)
        cleaned -= cleaned @ pca.components_.T @ pca.components_
        self.noise_ = max(float(cleaned.std()), parts.noise) or 1.0
        (odd,) = map_rows(self._score, X)
        self.offset_ = float(np.quantile(-odd, RAREST if share == "auto" else share))
        if share == "auto":
            self.offset_ = max(self.offset_, -ODD)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the (n_samples, n_components) coordinates of X, past its outliers and gaps."""
        X = self._checked(X)
        coordinates: Floats = map_rows(self._project, X)[0].astype(X.dtype)
        return coordinates

    def inverse_transform(self, X: Any) -> Floats:
        """Return the clean rows that have the (n_samples, n_components) coordinates X."""
        check_is_fitted(self)
        rows: Floats = check_array(X) @ self.components_ + self.mean_
        return rows

    def cell_scores(self, X: Any) -> Floats:
        """Return the signed deviation of each cell of X, as in `Decomposition.scores`."""
        scores: Floats = map_rows(self._score_cells, self._checked(X))[0]
        return scores

    def fill(self, X: Any) -> Floats:
        """Return X with its gaps filled, as in `Decomposition.filled`."""
        X = self._checked(X)
        filled: Floats = map_rows(self._fill, X)[0]
        filled[:, self._unobserved] = X[:, self._unobserved]
        return filled

    def outlier_score(self, X: Any) -> Floats:
        """Return how odd each row of X is, as in `Decomposition.row_scores`. 1 is ordinary."""
        scores: Floats = map_rows(self._score, self._checked(X))[0]
        return scores

    def score_samples(self, X: Any) -> Floats:
        """Return ``-outlier_score(X)``, since scikit-learn gives abnormal rows the lower scores."""
        return -self.outlier_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Return ``score_samples(X) - offset_``, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return -1 for each row of X that is an outlier, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, _unmasked(X), reset=False, **_ROWS)

    def _split(self, rows: Floats) -> Split:
        split = self._model.split(with_gaps(rows, None))
        split.expected[np.isnan(rows).all(axis=1)] = self.mean_
        return split

    def _project(self, rows: Floats) -> tuple[Floats]:
        _, expected, scores = self._split(rows)
        cleaned = np.where(np.abs(scores) <= self._limit, rows, expected)
        return ((cleaned - self.mean_) @ self.components_.T,)

    def _score_cells(self, rows: Floats) -> tuple[Floats]:
        return (in_range(self._split(rows).scores, rows.dtype),)

    def _fill(self, rows: Floats) -> tuple[Floats]:
        return fill_gaps(rows, None, self._split(rows).expected.astype(rows.dtype))

    def _score(self, rows: Floats) -> tuple[Floats]:
        coordinates, expected, _ = self._split(rows)
        return self._scorer(*fill_gaps(rows, None, expected), coordinates @ self._model.basis)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
