"""`decompose`: choose the model that fits the data, and apply it."""

from functools import partial
from typing import Any

from unmingle.containers import open_container
from unmingle.decomposition import Decomposition
from unmingle.solvers.blocks import is_stored
from unmingle.solvers.linalg import is_complex
from unmingle.solvers.loop import Callback
from unmingle.solvers.problem import Problem, check_shape
from unmingle.table.fitting import Fit, NoiseModel, decompose_stored
from unmingle.table.pictures import is_stack
from unmingle.table.seasons import decompose_series
from unmingle.table.tensors import decompose_tensor


def decompose(
    X: Any,
    *,
    observed: Any = None,
    period: int | None = None,
    noise_model: NoiseModel = "auto",
    tol: float = 1e-7,
    max_iter: int = 500,
    progress: Callback | None = None,
) -> Decomposition:
    """Split X into a low-rank part, sparse outliers and dense noise, with nothing to tune.

    The noise is measured, and the rank is the number of components that rise above it.

    Parameters
    ----------
    X : array, data frame or tensor of shape (n, m), or a stack of frames (n, ...)
        Real or complex data, whose columns may be in any units. NaN and masked entries are treated
        as missing. Columns of text, dates, booleans and IDs are carried through. A large memory
        map or a Dask array is fitted in bounded memory. X is never changed.
    observed : bool array of X's shape, optional
        Marks further entries as missing, by being false there.
    period : int, optional
        The number of values in a cycle, if X is one seasonal series. L is then the usual cycle,
        with its slow changes, and the parts are series too. The options below do not apply.
    noise_model : {"auto", "uniform", "columns"}
        "uniform" gives all entries one level of normal noise. "columns" gives each column a level
        of its own, with heavy tails. "auto" tries the first, and takes the second if the residual
        denies it.
    tol : float
        Stop when L changes by less than this share, or by far less than its statistical error.
    max_iter : int
        After this many iterations, give a `ConvergenceWarning` and return the last iterate.
    progress : callable, optional
        Called after each iteration with its number and its error.

    Returns
    -------
    Decomposition
    """
    container = open_container(X)
    if period is not None:
        return decompose_series(container, observed, period)
    check_shape(container)
    stack = noise_model == "auto" and is_stack(container)
    fit = partial(
        Fit.of, noise_model=noise_model, tol=tol, max_iter=max_iter, progress=progress, stack=stack
    )
    if is_stored(container.values):
        return decompose_stored(container, observed, fit)
    tensor = stack and container.values.ndim > 2 and not is_complex(container.values)
    problem = Problem.check(container, observed, lines=not tensor)
    if tensor and problem.observed is not None:
        return decompose_tensor(problem, fit)
    return fit(problem).parts()
