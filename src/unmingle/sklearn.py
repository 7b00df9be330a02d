"""Robust PCA as a scikit-learn transformer."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import require_extra

require_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from unmingle.solvers import decompose
from unmingle.solvers.irls import RIDGE_SHARE, robust_regression
from unmingle.solvers.problem import check_count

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
        The number of components. By default, as many as rise above the noise.
    tol, max_iter
        As for `unmingle.decompose`.

    Attributes
    ----------
    components_, mean_, explained_variance_, singular_values_, n_components_
        As in scikit-learn's `PCA`.
    low_rank_, sparse_ : array of shape (n_samples, n_features)
        The parts of the training data.
    noise_ : float
        The root mean square distance of the cleaned entries from the components.
    n_iter_ : int
        The number of iterations that `unmingle.decompose` took.
    """

    def __init__(
        self, n_components: int | None = None, *, tol: float = 1e-7, max_iter: int = 500
    ) -> None:
        self.n_components = n_components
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
        parts = decompose(X, tol=self.tol, max_iter=self.max_iter)
        self.low_rank_, self.sparse_, self.n_iter_ = parts.low_rank, parts.sparse, parts.iterations

        present = ~np.isnan(X).all(axis=1)  # The zeros of an unobserved row are not a sample.
        # PCA centres the data, which may remove one of L's components.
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
        """Return the (n_samples, n_components) coordinates of X, found by robust regression."""
        centred = self._centred(X)
        return self._project(centred).astype(centred.dtype)

    def inverse_transform(self, X: Any) -> Floats:
        """Return the clean rows that have the (n_samples, n_components) coordinates X."""
        check_is_fitted(self)
        rows: Floats = check_array(X) @ self.components_ + self.mean_
        return rows

    def outlier_score(self, X: Any) -> Floats:
        """Return the RMS residual of each row of X, divided by `noise_`. About 1 is ordinary."""
        centred = self._centred(X)
        squares = np.ma.masked_invalid((centred - self._project(centred) @ self.components_) ** 2)
        scores: Floats = np.sqrt(squares.mean(axis=1).filled(np.nan)) / self.noise_
        return scores

    def score_samples(self, X: Any) -> Floats:
        """Return ``-outlier_score(X)``, since scikit-learn gives abnormal rows the lower scores."""
        return -self.outlier_score(X)

    def _centred(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, _unmasked(X), reset=False, **_ROWS)
        centred: Floats = X - self.mean_.astype(X.dtype)
        return centred

    def _project(self, centred: Floats) -> Floats:
        basis, noise = self.components_.astype(np.float64), self.noise_
        ridge = RIDGE_SHARE * noise**2 / np.maximum(self.explained_variance_, noise**2)
        regress = partial(robust_regression, basis=basis, ridge=ridge, noise=noise)
        blocks = np.array_split(centred, 1 + centred.size // 2**16)  # Bounds the memory.
        return np.concatenate([regress(np.nan_to_num(rows), ~np.isnan(rows)) for rows in blocks])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
