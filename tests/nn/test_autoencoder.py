import pytest

pytest.importorskip("torch")

import numpy as np
import pandas as pd
import torch

import unmingle
from unmingle.nn import RobustAutoencoder
from unmingle.nn.autoencoder import fitting


def spoil(truth, generator, size=3):
    return truth + (generator.random(truth.shape) < 0.1) * generator.uniform(
        -size, size, truth.shape
    )


def flat(rows=120, columns=40):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=(rows, 2)) @ generator.normal(size=(2, columns))
    return truth, spoil(truth, generator, 10)


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def quick(**changes):
    return RobustAutoencoder(2, **{"hidden": (), "steps": 30} | changes)


def test_it_recovers_a_curve_that_pcp_cannot_and_applies_to_new_rows():
    generator = np.random.default_rng(0)
    angles = generator.uniform(-1, 1, (500, 1)) * np.linspace(1, 24, 48)
    truth = np.sin(angles + generator.uniform(0, 6, 48))
    X = spoil(truth, generator)
    autoencoder = RobustAutoencoder(8, hidden=(64,), steps=600).fit(X[:400])
    convex = error(unmingle.pcp(X).low_rank, truth)
    assert error(autoencoder.decompose(X[:400]).low_rank, truth[:400]) < convex / 2
    assert error(autoencoder.decompose(X[400:]).low_rank, truth[400:]) < convex / 1.5


def test_constant_columns_may_be_the_majority():
    truth, X = flat()
    X = np.hstack([X, np.full((len(X), 50), 7.0)])
    low_rank = quick(steps=100).fit(X).decompose(X).low_rank
    assert error(low_rank[:, :40], truth) < 0.1
    np.testing.assert_allclose(low_rank[:, 40:], 7, atol=0.05)


def test_gaps_may_be_the_majority():
    truth, X = flat(200, 100)
    X[np.random.default_rng(1).random(X.shape) < 0.6] = np.nan
    assert error(quick(steps=200).fit(X).decompose(X).low_rank, truth) < 0.3


def test_it_stops_by_itself_with_the_outliers_in_s_and_the_gaps_filled():
    truth, X = flat()
    X[np.random.default_rng(1).random(X.shape) < 0.05] = np.nan
    parts = quick(steps=None).fit(X).decompose(X)
    assert parts.converged
    assert error(parts.low_rank, truth) < 0.03
    assert error(parts.sparse, np.nan_to_num(X - truth)) < 0.03


def test_a_wide_code_is_stopped_before_it_learns_the_noise():
    truth, _ = flat(60, 60)
    X = truth + np.random.default_rng(1).normal(0, 0.5, truth.shape)
    stopped, overdone = (
        error(RobustAutoencoder(2, passes=1, steps=steps).fit(X).decompose(X).low_rank, truth)
        for steps in (None, 600)
    )
    assert stopped < 0.7 * overdone


def test_the_result_is_a_decomposition_like_the_solvers():
    X = pd.DataFrame(flat()[1].astype(np.float32)).add_prefix("sensor ")
    parts = quick(hidden=(5,)).fit(X).decompose(X)
    assert isinstance(parts, unmingle.Decomposition)
    pd.testing.assert_frame_equal(parts.low_rank + parts.sparse + parts.residual, X, atol=1e-4)
    product = parts.left * parts.singular_values @ parts.right
    np.testing.assert_allclose(product, parts.low_rank, atol=1e-4)
    np.testing.assert_allclose(parts.left.T @ parts.left, np.eye(parts.rank), atol=1e-4)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_closed_form_is_the_soft_threshold_of_what_l_leaves(nonnegative):
    X = flat()[1]
    parts = quick(sparsity=0.5, nonnegative=nonnegative).fit(X).decompose(X)
    left = X - parts.low_rank
    expected = np.maximum(left - 0.5, 0) + (0 if nonnegative else np.minimum(left + 0.5, 0))
    np.testing.assert_allclose(parts.sparse, expected, atol=1e-4)


def test_the_papers_second_autoencoder_learns_outliers_of_both_signs():
    truth, X = flat(40, 60)
    parts = RobustAutoencoder.paper(6, sparsity=0.3, steps=500).fit(X).decompose(X)
    for side in X - truth > 3, X - truth < -3:
        assert error(parts.sparse[side], (X - truth)[side]) < 0.5


def test_the_seed_alone_decides_the_result():
    X, before = flat()[1], torch.random.get_rng_state()
    first, again, other = (
        quick(hidden=(8,), seed=seed).fit(X).decompose(X).low_rank for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(before, torch.random.get_rng_state())


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e8)])
def test_scale_and_offset_carry_over(scale, offset):
    X = flat()[1]
    moved = X * scale + offset
    found = (quick().fit(moved).decompose(moved).low_rank - offset) / scale
    assert error(found, quick().fit(X).decompose(X).low_rank) < 1e-3


@pytest.mark.parametrize("value", [0, 7])
def test_a_constant_is_its_own_low_rank_part(value):
    X = np.full((6, 5), value)
    parts = quick(steps=None, hidden=(4,)).fit(X).decompose(X)
    np.testing.assert_allclose(parts.low_rank, value, atol=1e-3)
    assert not parts.sparse.any()


def test_frames_tensors_and_single_rows_keep_their_kind_and_shape():
    X = torch.tensor(flat()[1]).reshape(120, 5, 8)
    with torch.no_grad():
        autoencoder = quick().fit(X)
    whole, one = autoencoder.decompose(X), autoencoder.decompose(X[:1])
    assert whole.low_rank.shape == X.shape
    torch.testing.assert_close(one.low_rank, whole.low_rank[:1], atol=1e-4, rtol=0)


def test_the_limit_on_steps_comes_with_a_warning(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_STEPS", 25)
    X = flat()[1]
    with pytest.warns(unmingle.ConvergenceWarning):
        assert not quick(steps=None).fit(X).decompose(X).converged


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda X: quick().decompose(X), "call fit"),
        (lambda X: quick().fit(X).decompose(X[:, :7]), "7 values in a row, but 40"),
        (lambda X: RobustAutoencoder(40).fit(X), "rank must be .* 1 to 39"),
        (lambda X: quick().fit(X * 1j), "must be real"),
        (lambda X: quick(sparsity=-1), "sparsity"),
        (lambda X: quick(sparse="dense"), "closed"),
        (lambda X: quick(device="abacus"), "device 'abacus'"),
        (lambda X: quick(sparse="network").fit(np.ones((3, 9000))), 'use sparse="closed"'),
    ],
)
def test_misuse_is_named(misuse, cause):
    with pytest.raises(unmingle.InputError, match=cause):
        misuse(flat()[1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_recovers_the_same_part():
    truth, X = flat()
    assert error(quick(steps=None, device="cuda").fit(X).decompose(X).low_rank, truth) < 0.03
