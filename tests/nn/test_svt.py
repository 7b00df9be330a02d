"""Singular value thresholding and its backward pass."""

from functools import partial

import pytest

pytest.importorskip("torch")

import torch

from unmingle import prox
from unmingle.nn import singular_value_threshold


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


MATRICES = {
    "wide": normal(2, 4, 7),
    "tall": normal(2, 7, 4),
    "complex": normal(2, 4, 6, dtype=torch.complex128),
    "zero": torch.zeros(2, 4, 6, dtype=torch.float64),
    "still": normal(2, 1, 6).repeat(1, 4, 1),
    "repeated": 3 * torch.eye(4, 6, dtype=torch.float64).repeat(2, 1, 1),
}
THRESHOLDS = torch.tensor([0.4, 1.7], dtype=torch.float64)


@pytest.mark.parametrize("name", MATRICES)
def test_it_is_the_shared_operator(name):
    x = MATRICES[name]
    expected = prox.singular_value_threshold(x, THRESHOLDS)
    torch.testing.assert_close(singular_value_threshold(x, THRESHOLDS), expected)
    u, s, vh = torch.linalg.svd(x, full_matrices=False)
    expected = u * prox.garrote(s, THRESHOLDS[:, None])[:, None] @ vh
    torch.testing.assert_close(singular_value_threshold(x, THRESHOLDS, garrote=True), expected)


@pytest.mark.parametrize("garrote", [False, True])
@pytest.mark.parametrize("name", MATRICES)
def test_its_gradient_is_right_even_where_an_svd_has_none(name, garrote):
    inputs = [x.clone().requires_grad_() for x in (MATRICES[name], THRESHOLDS)]
    assert torch.autograd.gradcheck(partial(singular_value_threshold, garrote=garrote), inputs)
