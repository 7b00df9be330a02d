"""Predict the cells of a narrow table from a mixture of normal distributions, fitted by EM.

One distribution is fitted first. It is then split into a few, each shrunk towards it, which follow
groups of rows and curved relations. Every step leaves out each row's outlying cells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from unmingle.solvers.robust import Floats, deviation
from unmingle.table.gaussian import OUTLIER_SIGMAS, Conditional, Gaussian

MOST_COMPONENTS = 4
ROWS_PER_COLUMN = 5  # That a component needs, on average.
PRIOR_ROWS = 10  # With one more for each column: the weight of the pooled covariance in each.
MOST_ROUNDS, MIXTURE_ROUNDS = 30, 4
SETTLED = 0.05  # The mean change in the logarithm of the cells' variances at which EM stops.
MIN_CORE = 0.35  # Of a column's scale: the least that its MAD is taken to be.
WILD = 3.0  # Beyond this scale, a row gains no more influence.
START_SIGMAS = 3.0  # By the MAD. The first covariance is that of the cells clipped here.
START_RIDGE = 0.05  # In units of a column's variance, as are the next two.
MIN_NOISE = 1e-6
MIN_VARIANCE = 0.5  # Without it, a skewed column would lose its tail, a little in each round.


@dataclass(frozen=True)
class Mixture:
    components: tuple[Gaussian, ...]
    shares: Floats

    @classmethod
    def fit(cls, values: Floats, rounding: Floats) -> Self:
        """`values` are standardised, and `rounding` is the least noise variance of each column."""
        height, width = values.shape
        pooled, covariance, given = _fit_one(values, rounding)
        count = min(MOST_COMPONENTS, height // (ROWS_PER_COLUMN * width))
        if count < 2:
            return cls((pooled,), np.ones(1))
        memberships = _partition(np.where(given.kept, values, given.expected), count)
        conditionals, prior = [given] * len(memberships), PRIOR_ROWS + width
        hidden = [given.hidden_scatter * members.mean() for members in memberships]
        for round_ in range(MIXTURE_ROUNDS):
            components = []
            for members, given, lacking in zip(memberships, conditionals, hidden, strict=True):
                mean, scatter = _moments(values, given, members)
                shrunk = (scatter + lacking + prior * covariance) / (members.sum() + prior)
                components.append(Gaussian.of(mean, shrunk))
            mixture = cls(tuple(components), (memberships.sum(axis=1) + 1) / (height + count))
            if round_ + 1 < MIXTURE_ROUNDS:
                pairs = zip(components, memberships, strict=True)
                conditionals = [each.condition(values, members) for each, members in pairs]
                hidden = [given.hidden_scatter for given in conditionals]
                memberships = softmax(mixture._log_joint(conditionals), axis=0)
        return mixture

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """Each cell's mean and variance, given the other cells of its row."""
        conditionals = [component.condition(values) for component in self.components]
        means = np.array([given.expected for given in conditionals])
        variances = np.array([given.variance for given in conditionals])
        if len(conditionals) == 1:
            return means[0], variances[0]
        # A cell must have no say in which component judges it, so its own density is taken out.
        own = np.fmin((values - means) ** 2 / variances, OUTLIER_SIGMAS**2) + np.log(variances)
        own[:, np.isnan(values)] = 0
        weights = softmax(self._log_joint(conditionals)[..., None] + own / 2, axis=0)
        mean = (weights * means).sum(axis=0)
        return mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0)

    def _log_joint(self, conditionals: list[Conditional]) -> Floats:
        densities = np.array([given.log_density for given in conditionals])
        joint: Floats = densities + np.log(self.shares)[:, None]
        return joint


def winsorised(values: Floats) -> Floats:
    """A first guess at the clean values, which many outliers do not spoil."""
    limit = START_SIGMAS * _core(values)
    return np.nan_to_num(values).clip(-limit, limit)


def _core(values: Floats) -> Floats:
    """Each column's standard deviation by the MAD, or else its scale."""
    core: Floats = deviation(values)
    return np.where(core > 0, core.clip(min=MIN_CORE), 1)


def _fit_one(values: Floats, rounding: Floats) -> tuple[Gaussian, Floats, Conditional]:
    height, width = values.shape
    clipped, ones = winsorised(values), np.ones(height)
    mean = clipped.mean(axis=0)
    covariance = (clipped - mean).T @ (clipped - mean) / height
    least = MIN_VARIANCE * np.minimum(np.diag(covariance), _core(values) ** 2)
    covariance += START_RIDGE * np.eye(width)
    gaussian = Gaussian.of(mean, covariance)
    given = gaussian.condition(values, ones)
    for _ in range(MOST_ROUNDS):
        mean, scatter = _moments(values, given, ones)
        covariance = (scatter + given.hidden_scatter) / height
        covariance += np.diag((least - np.diag(covariance)).clip(min=0))
        covariance = _shrunk(covariance, height, rounding + MIN_NOISE)
        previous, gaussian = gaussian, Gaussian.of(mean, covariance)
        given = gaussian.condition(values, ones)
        change = np.log(np.diag(gaussian.precision) / np.diag(previous.precision))
        if np.abs(change).mean() < SETTLED:
            break
    return gaussian, covariance, given


def _moments(values: Floats, given: Conditional, members: Floats) -> tuple[Floats, Floats]:
    """The mean and scatter of the cleaned rows. A row of a larger scale has less weight."""
    cleaned = np.where(given.kept, values, given.expected)
    scales = np.sqrt(given.row_variance)
    weights = members / np.maximum(scales, scales**2 / WILD) + 1e-12
    weights *= members.sum() / weights.sum()
    mean = weights @ cleaned / max(weights.sum(), 1)
    cleaned -= mean
    return mean, (cleaned.T * weights) @ cleaned


def _shrunk(covariance: Floats, height: int, least: Floats) -> Floats:
    """Add a ridge in proportion to each column's noise: what the other columns cannot explain.

    A ridge in proportion to its whole variance would blur the close relations that expose errors.
    """
    width, variances = len(covariance), np.diag(covariance)
    share, noise = width / height, variances
    for _ in range(4):
        ridge = share * noise + least
        precision = np.diag(np.linalg.inv(covariance + np.diag(ridge)))
        fitted = (width - precision @ ridge) / height  # The share of the rows' freedom used up.
        noise = np.minimum(1 / (precision * (1 + share) * max(1 - fitted, 0.1)), variances)
    shrunk: Floats = covariance + np.diag(share * noise + least)
    return shrunk


def _partition(values: Floats, count: int) -> Floats:
    """(count, rows) memberships, by splitting the widest group across its principal direction."""
    labels = np.zeros(len(values), int)
    for label in range(1, count):
        groups = [values[labels == each] for each in range(label)]
        groups = [group - group.sum(axis=0) / max(len(group), 1) for group in groups]
        widest = int(np.argmax([np.square(group).sum() for group in groups]))
        direction = np.linalg.eigh(groups[widest].T @ groups[widest])[1][:, -1]
        labels[np.flatnonzero(labels == widest)[groups[widest] @ direction > 0]] = label
    return np.eye(count)[:, labels]
