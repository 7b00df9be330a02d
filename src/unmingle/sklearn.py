"""Robust PCA as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import require_extra

require_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from unmingle.solvers import decompose
from unmingle.solvers.problem import check_count
from unmingle.solvers.rows import PRIOR, fit_rows

Floats = NDArray[np.floating[Any]]

_ROWS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def _unmasked(X: Any) -> Any:
    """scikit-learn's checks would drop a mask, and keep what lies under it."""
    return np.where(X.mask, np.nan, X.data) if np.ma.is_masked(X) else X


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """PCA of what is left once `unmingle.decompose` has taken out outliers and filled gaps.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as stand clear of the noise.
    tol, max_iter
        As for `unmingle.decompose`.

    Attributes
    ----------
    components_, mean_, explained_variance_, singular_values_, n_components_
        As in scikit-learn's `PCA`.
    low_rank_, sparse_ : (n_samples, n_features)
        The parts of the training data.
    noise_ : float
        The root mean square distance of the cleaned entries from the components.
    n_iter_ : int
    """

    def __init__(
        self, n_components: int | None = None, *, tol: float = 1e-7, max_iter: int = 500
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: None = None) -> Self:
        X = validate_data(self, _unmasked(X), ensure_min_samples=2, ensure_min_features=2, **_ROWS)
        if self.n_components is not None:
            check_count("n_components", self.n_components, min(X.shape))
        parts = decompose(X, tol=self.tol, max_iter=self.max_iter)
        self.low_rank_, self.sparse_, self.n_iter_ = parts.low_rank, parts.sparse, parts.iterations

        present = ~np.isnan(X).all(axis=1)  # The zeros of an unobserved row are not a sample.
        # One of L's components may be no more than its mean.
        scores = parts.left[present] * parts.singular_values
        spread = np.linalg.svd(scores - scores.mean(axis=0), compute_uv=False)
        rank = int(np.sum(spread > parts.noise * np.sqrt(X.shape).sum()))

        cleaned = (parts.low_rank + parts.residual)[present]
        self.mean_ = cleaned.mean(axis=0)
        cleaned -= self.mean_
        with np.errstate(invalid="ignore"):  # Constant data has no variance to take shares of.
            pca = PCA(self.n_components or max(rank, 1), random_state=0).fit(cleaned)
        self.components_, self.n_components_ = pca.components_, int(pca.n_components_)
        self.explained_variance_ = pca.explained_variance_
        self.singular_values_ = pca.singular_values_
        cleaned -= cleaned @ self.components_.T @ self.components_
        self.noise_ = max(float(cleaned.std()), parts.noise) or 1.0
        return self

    def transform(self, X: Any) -> Floats:
        """The rows' coordinates, found without regard to their own outliers and gaps."""
        centred = self._centred(X)
        return self._project(centred).astype(centred.dtype)

    def inverse_transform(self, X: Any) -> Floats:
        """The clean rows that have these coordinates."""
        check_is_fitted(self)
        rows: Floats = check_array(X) @ self.components_ + self.mean_
        return rows

    def outlier_score(self, X: Any) -> Floats:
        """Each row's root mean square residual over `noise_`: about 1 for an ordinary row."""
        centred = self._centred(X)
        squares = np.ma.masked_invalid((centred - self._project(centred) @ self.components_) ** 2)
        scores: Floats = np.sqrt(squares.mean(axis=1).filled(np.nan)) / self.noise_
        return scores

    def score_samples(self, X: Any) -> Floats:
        """`outlier_score` negated, since scikit-learn gives abnormal rows the lower scores."""
        return -self.outlier_score(X)

    def _centred(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, _unmasked(X), reset=False, **_ROWS)
        centred: Floats = X - self.mean_.astype(X.dtype)
        return centred

    def _project(self, centred: Floats) -> Floats:
        basis, noise = self.components_.astype(np.float64), self.noise_
        ridge = PRIOR * noise**2 / np.maximum(self.explained_variance_, noise**2)
        blocks = np.array_split(centred, 1 + centred.size // 2**16)  # Bounds the memory.
        return np.concatenate(
            [fit_rows(np.nan_to_num(rows), ~np.isnan(rows), basis, ridge, noise) for rows in blocks]
        )

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
