"""Each proximal map against a brute-force minimum."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from unmingle import prox

GRID = np.linspace(-6, 6, 120_001)
values, thresholds = st.floats(-5, 5), st.floats(0, 3)
seeded = settings(max_examples=60)


def on_grid(x, penalty):
    return pytest.approx(GRID[np.argmin(penalty + (GRID - x) ** 2 / 2)], abs=2e-4)


def by_search(x, penalty):
    def objective(u):
        return penalty(u.reshape(x.shape)) + ((u - x.ravel()) ** 2).sum() / 2

    best = x.ravel()
    for _ in range(6):  # Restarts get the simplex past the kinks.
        options = {"xatol": 1e-9, "fatol": 1e-12, "adaptive": True}
        best = minimize(objective, best, method="Nelder-Mead", options=options).x
    return best.reshape(x.shape)


@seeded
@given(values, thresholds)
def test_soft(x, t):
    assert prox.soft(np.array(x), t) == on_grid(x, t * abs(GRID))


@seeded
@given(values, st.floats(0.01, 3))
def test_garrote(x, t):
    u = abs(GRID)
    penalty = t**2 * (np.arcsinh(u / (2 * t)) + u / (u + np.hypot(u, 2 * t)))
    assert prox.garrote(np.array(x), t) == on_grid(x, penalty)


@seeded
@given(values, values, thresholds, thresholds)
def test_l1_l1(x, reference, a, b):
    found = prox.l1_l1(np.array(x), np.array(reference), a, b)
    assert found == on_grid(x, a * abs(GRID) + b * abs(GRID - reference))


def test_complex_soft_shrinks_the_magnitude():
    u, v = by_search(np.array([3.0, -4.0]), lambda u: 2 * np.hypot(*u))
    np.testing.assert_allclose(prox.soft(np.array([3 - 4j, 1j, 0]), 2), [u + 1j * v, 0, 0], 1e-4)


def test_group_soft_treats_each_column_as_a_group():
    x = np.array([[3.0, 0.5], [-2.0, 0.6]])
    expected = by_search(x, lambda u: np.linalg.norm(u, axis=0).sum())
    np.testing.assert_allclose(prox.group_soft(x, 1), expected, atol=1e-3)
    np.testing.assert_allclose(prox.group_soft(x.T, 1, axis=1), expected.T, atol=1e-3)


def test_singular_value_threshold():
    x = np.array([[3.0, 1.0], [2.0, -0.5]])
    expected = [by_search(x, lambda u, t=t: t * np.linalg.norm(u, "nuc")) for t in (0.5, 2)]
    found = prox.singular_value_threshold(np.array([x, x]), np.array([0.5, 2]))
    np.testing.assert_allclose(found, expected, atol=5e-3)


MAPS = [
    prox.soft,
    prox.group_soft,
    prox.garrote,
    prox.singular_value_threshold,
    lambda x, t: prox.l1_l1(x, x[[1, 2, 3, 0]], t, 0.3),
]


@pytest.mark.parametrize("shrink", MAPS)
def test_tensors_give_the_same_values_and_their_gradients(shrink):
    torch = pytest.importorskip("torch")
    x = np.random.default_rng(0).normal(size=(4, 3))
    single = shrink(torch.tensor(x, dtype=torch.float32), 0.7)
    assert single.dtype == torch.float32
    assert shrink(x.astype(np.float32), 0.7).dtype == np.float32
    np.testing.assert_allclose(single, shrink(x, 0.7), atol=1e-5)
    inputs = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in (x, 0.7)]
    assert torch.autograd.gradcheck(shrink, inputs)


@pytest.mark.parametrize("shrink", MAPS)
def test_integers_and_zeros_are_safe(shrink):
    x = np.arange(12, dtype=np.uint8).reshape(4, 3)
    np.testing.assert_allclose(shrink(x, 1.5), shrink(x.astype(float), 1.5))
    assert not shrink(np.zeros((4, 3)), 0).any()


def test_l1_l1_refuses_complex_values():
    with pytest.raises(ValueError, match="complex"):
        prox.l1_l1(np.array([1j]), np.array([1.0]), 1, 1)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("one", [np.uint8(1), np.int64(1), np.float32(1), np.float64(1)])
def test_a_numpy_scalar_is_a_number_like_any_other(library, one):
    x = pytest.importorskip(library).asarray(np.array([[0, -3, 4]], np.float32))
    for found, expected in [
        (prox.soft(x, one), [0, -2, 3]),
        (prox.l1_l1(x, one, one, one), [0, -1, 2]),
        (prox.singular_value_threshold(x, one), [0, -2.4, 3.2]),
    ]:
        assert found.dtype == x.dtype
        np.testing.assert_allclose(np.asarray(found[0]), expected, atol=1e-6)


def test_small_integers_do_not_wrap_around():
    assert prox.soft(np.array([-3.0, 3.0]), np.ones(2, np.uint8)).tolist() == [-2, 2]
    assert prox.garrote(np.array([-128], np.int8), 64).tolist() == [-96]


def test_a_negative_threshold_is_refused():
    with pytest.raises(ValueError, match="negative"):
        prox.soft(np.ones(3), -1)
