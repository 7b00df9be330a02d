"""The measurement operators H₁ and H₂ and the transition P, which act on each row of a matrix."""

import math
from typing import Any

import numpy as np
import scipy
from array_api_compat import array_namespace, device, is_numpy_array, is_torch_array

from unmingle.containers.arrays import as_numpy
from unmingle.errors import InputError
from unmingle.prox import Array
from unmingle.solvers.linalg import adjoint, energy, gaussian, is_complex, zeros


class Operator:
    """A dense or sparse matrix, a SciPy `LinearOperator`, or for None the identity."""

    def __init__(self, name: str, operator: Any, outputs: int, like: Array) -> None:
        self.is_identity, self.inputs, self._like = operator is None, outputs, like
        if operator is None:
            return
        if is_numpy_array(like) and (hasattr(operator, "matvec") or hasattr(operator, "toarray")):
            operator = scipy.sparse.linalg.aslinearoperator(operator)
            self._forward, self._backward = operator, operator.H
            is_complex_valued = operator.dtype.kind == "c"
        else:
            operator = as_like(name, operator, like)
            is_complex_valued = is_complex(operator)
            operator = operator + zeros((1,), like)
            self._forward, self._backward = operator, adjoint(operator)
        if len(operator.shape) != 2 or operator.shape[0] != outputs:
            raise InputError(f"{name} must have {outputs} rows, but its shape is {operator.shape}")
        if is_complex_valued and not is_complex(like):
            raise InputError(f"{name} is complex, so X must be complex too")
        self.inputs = operator.shape[1]
        gain = energy(self(gaussian((1, self.inputs), like)))
        if not gain < math.inf or not (gain or name == "transition"):
            raise InputError(f"{name} must be finite and not zero")

    def __call__(self, rows: Array) -> Array:
        return rows if self.is_identity else (self._forward @ rows.T).T

    def adjoint(self, rows: Array) -> Array:
        return rows if self.is_identity else (self._backward @ rows.T).T


def lipschitz_constant(operators: list[Operator], outputs: int, like: Array) -> float:
    """An upper estimate of ``‖[H₁ H₂ …]‖²``, by power iteration."""
    if all(operator.is_identity for operator in operators):
        return len(operators)
    vector = gaussian((1, outputs), like)
    for _ in range(50):
        vector = sum(operator(operator.adjoint(vector)) for operator in operators)
        length = math.sqrt(energy(vector))
        vector = vector / length
    return 1.05 * length


def as_like(name: str, values: Any, like: Array) -> Array:
    """An array of numbers, in the library and on the device of `like`."""
    xp = array_namespace(like)
    try:
        if is_torch_array(values):
            values = values.detach() if is_torch_array(like) else as_numpy(values)
        else:
            values = np.array(values)
        array = xp.asarray(values, device=device(like))
        array = xp.asarray(array * 1.0)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers of the same kind as X") from error
    if not xp.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return array
