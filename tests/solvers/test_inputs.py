"""Every solver takes the same kinds of input, and refuses the same."""

from functools import cache, partial

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from solvers.planted import error, plant

import unmingle
from unmingle import ConvergenceWarning, UnmingleWarning

SOLVERS = {
    name: getattr(unmingle, name)
    for name in ("decompose", "pcp", "stable_pcp", "group_rpca", "ref_rpca")
} | {"fixed_rank": partial(unmingle.fixed_rank, rank=2)}
X, _, _ = plant((48, 36), rank=2, noise=0.05)
X.flags.writeable = False
GAPS = np.random.default_rng(1).random(X.shape) < 0.1
seeded = settings(max_examples=4)
every_solver = pytest.mark.parametrize("name", SOLVERS)


@cache
def usual(name):
    return SOLVERS[name](X)


def assert_same(found, name, tolerance=2e-3):
    assert error(found, usual(name).low_rank) < tolerance


@every_solver
def test_the_parts_add_up(name):
    parts = usual(name)
    assert parts.converged
    np.testing.assert_allclose(parts.low_rank + parts.sparse + parts.residual, X, atol=1e-12)


@every_solver
@seeded
@given(st.sampled_from([1e-12, 1e12]) | st.floats(-1e3, -1e-3))
def test_scaling_scales_the_answer(name, scale):
    assert_same(SOLVERS[name](X * scale).low_rank / scale, name, 1e-4)


@pytest.mark.parametrize("name", ["decompose", "pcp", "stable_pcp", "fixed_rank"])
@seeded
@given(st.integers(0, 1000))
def test_transposing_transposes_the_answer(name, seed):
    X, _, _ = plant((40, 40 - seed % 3 * 5), rank=2, noise=0.05, seed=seed)
    assert error(SOLVERS[name](X.T).low_rank.T, SOLVERS[name](X).low_rank) < 2e-3


@every_solver
@seeded
@given(st.permutations(range(48)), st.permutations(range(36)))
def test_permuting_permutes_the_answer(name, rows, columns):
    order = np.ix_(range(48) if name == "ref_rpca" else rows, columns)
    assert error(SOLVERS[name](X[order]).low_rank, usual(name).low_rank[order]) < 2e-3


@every_solver
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64, np.complex128])
def test_floating_dtypes_are_kept(name, dtype):
    if name == "ref_rpca" and np.dtype(dtype).kind == "c":
        with pytest.raises(ValueError, match="complex"):
            SOLVERS[name](X.astype(dtype))
        return
    parts = SOLVERS[name](X.astype(dtype))
    assert parts.low_rank.dtype == parts.sparse.dtype == parts.residual.dtype == dtype
    assert_same(parts.low_rank, name, 0.01)


@every_solver
def test_integers_lists_strides_and_stacks(name):
    solve = SOLVERS[name]
    assert_same(solve(np.rint(X * 1e6).astype(np.int32)).low_rank / 1e6, name)
    assert_same(solve(X.tolist()).low_rank, name)
    assert_same(solve(X.repeat(2, axis=1).astype(">f8")[:, ::2]).low_rank, name)
    stack = solve(X.reshape(48, 4, 3, 3))
    assert stack.sparse.shape == stack.residual.shape == (48, 4, 3, 3)
    assert_same(stack.low_rank.reshape(X.shape), name)


@every_solver
def test_every_way_of_marking_gaps_gives_one_answer(name):
    solve, junk = SOLVERS[name], np.where(GAPS, np.inf, X)
    parts = solve(np.where(GAPS, np.nan, X))
    assert not parts.sparse[GAPS].any()
    assert not parts.residual[GAPS].any()
    assert_same(parts.low_rank, name, 0.3 if name == "group_rpca" else 0.1)
    np.testing.assert_array_equal(solve(np.ma.array(junk, mask=GAPS)).low_rank, parts.low_rank)
    np.testing.assert_array_equal(solve(junk, observed=~GAPS).low_rank, parts.low_rank)


@every_solver
def test_a_row_with_nothing_observed_is_warned_of_and_the_rest_solved(name):
    with pytest.warns(UnmingleWarning, match="first row 48"):
        parts = SOLVERS[name](np.r_[X, np.full((1, 36), np.nan)])
    assert_same(parts.low_rank[:48], name, 0.03)
    np.testing.assert_allclose(parts.low_rank[48], 0, atol=1e-9)


@every_solver
def test_a_data_frame_keeps_its_labels(name):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame(X, pd.date_range("2020", periods=48), [f"s{i}" for i in range(36)])
    parts = SOLVERS[name](table.astype({"s0": "Float64"}))
    pd.testing.assert_frame_equal(parts.low_rank + parts.sparse + parts.residual, table)
    assert_same(parts.low_rank, name)


@every_solver
@pytest.mark.parametrize("device", ["cpu", "cpu as a gpu", "cuda"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_tensor_comes_back_as_a_tensor_on_its_device(name, device, dtype, monkeypatch):
    torch = pytest.importorskip("torch")
    if device == "cpu as a gpu":
        monkeypatch.setattr("unmingle.solvers.problem.AS_NUMPY", ())
        device = "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    dtype = getattr(torch, dtype)
    dtype = torch.float64 if name == "ref_rpca" and dtype.is_complex else dtype
    gappy = np.where(GAPS, np.nan, X).T
    tensor = torch.tensor(gappy, dtype=dtype, device=device, requires_grad=True)
    parts = SOLVERS[name](tensor)
    for part in parts.low_rank, parts.sparse, parts.residual, parts.left:
        assert (part.device, part.dtype) == (tensor.device, dtype)
    assert error(parts.low_rank.cpu().numpy(), SOLVERS[name](gappy).low_rank) < 0.01


@every_solver
@pytest.mark.parametrize("value", [0.0, -7.5])
def test_a_constant_is_all_low_rank(name, value):
    parts = SOLVERS[name](np.where(GAPS, np.nan, value))
    np.testing.assert_allclose(parts.low_rank, value)
    assert not parts.sparse.any()
    assert (parts.rank, parts.converged) == (int(value != 0), True)


@every_solver
def test_the_iteration_limit_is_reported(name):
    seen = []
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        parts = SOLVERS[name](X, max_iter=3, progress=lambda number, _: seen.append(number))
    assert (parts.converged, parts.iterations, seen) == (False, 3, [1, 2, 3])


@every_solver
@pytest.mark.parametrize(
    ("bad", "options", "cause"),
    [
        (np.where(GAPS, np.inf, X), {}, "infinity"),
        (np.zeros((0, 4)), {}, "empty"),
        (X[0], {}, "two or more dimensions"),
        (X[:1], {}, "single row or column"),
        (X[:, :1], {}, "single row or column"),
        (X * np.nan, {}, "no observed entry"),
        (X * 1e200, {}, "rescale"),
        ([["a", "b"], ["c", "d"]], {}, "numbers"),
        (X, {"observed": GAPS.T}, "observed"),
        (X, {"tol": -1}, "tol"),
        (X, {"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_input_names_its_cause(name, bad, options, cause):
    with pytest.raises(ValueError, match=cause):
        SOLVERS[name](bad, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"sparsity": -1}) for name in ("pcp", "stable_pcp", "group_rpca", "ref_rpca")),
        ("stable_pcp", {"rank_weight": np.nan}),
        ("pcp", {"tol": "small"}),
        ("group_rpca", {"low_rank_operator": 2.0}),
        ("ref_rpca", {"transition": scipy.sparse.eye(36) * np.nan}),
        ("fixed_rank", {"rank": 37}),
        ("fixed_rank", {"rank": 1.5}),
        ("group_rpca", {"sparse_operator": np.eye(5)}),
        ("group_rpca", {"low_rank_operator": np.zeros((36, 4))}),
        ("ref_rpca", {"reference_weight": -1}),
        ("ref_rpca", {"transition": np.ones((36, 4))}),
        ("ref_rpca", {"weights": np.ones(5)}),
    ],
)
def test_a_bad_option_is_named(name, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SOLVERS[name](X, **options)


def test_a_tensor_on_the_processor_is_solved_as_its_array():
    np.testing.assert_array_equal(unmingle.pcp(as_tensor(X)).low_rank, unmingle.pcp(X).low_rank)


@pytest.mark.parametrize("form", [lambda x: x.mH, lambda x: x.real.bfloat16()])
def test_an_operator_may_be_a_tensor_that_numpy_cannot_share(form):
    tensor, identity = as_tensor(X + 0j), as_tensor(np.eye(X.shape[1]) + 0j)
    found, expected = (
        unmingle.group_rpca(tensor, low_rank_operator=operator).low_rank.numpy()
        for operator in (form(identity), identity)
    )
    assert error(found, expected) < 1e-6


def as_tensor(array):
    return pytest.importorskip("torch").tensor(array)


@pytest.mark.parametrize(("value", "lines"), [(0, 20), (0, 140), (5, 80)])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose, as_tensor])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_flat_lines_do_not_hide_the_noise_of_the_rest(value, lines, turn, gaps, monkeypatch):
    monkeypatch.setattr("unmingle.solvers.problem.AS_NUMPY", ())  # As on a GPU.
    X, low_rank, _ = plant((100, 60), noise=0.1, gaps=gaps)
    flat = np.full((100, lines), value)
    parts = unmingle.decompose(turn(np.c_[X, flat]))
    assert (parts.converged, parts.rank) == (True, 3 + (value != 0))
    assert parts.noise == pytest.approx(0.1, rel=0.1)
    found = np.asarray(parts.low_rank.T if turn is np.transpose else parts.low_rank)
    assert error(found[:, :60], low_rank) < 0.05


def test_a_moving_box_on_a_still_background_is_an_outlier():
    background, box = np.linspace(1, 2, 200), np.zeros((60, 200))
    for t in range(20, 40):
        box[t, 2 * t : 2 * t + 12] = 3
    np.testing.assert_allclose(unmingle.decompose(background + box).sparse, box, atol=1e-6)


@pytest.mark.parametrize(("offset", "outlier"), [(30_000, 40), (0, -9999)])
def test_neither_an_offset_nor_huge_outliers_raise_the_default_weights(offset, outlier):
    X, low_rank, sparse = plant((100, 60), outliers=0.05, noise=0.1)
    parts = unmingle.ref_rpca(offset + X - sparse + outlier * (sparse != 0))
    assert parts.converged
    assert error(parts.low_rank - offset, low_rank) < 0.1


@every_solver
def test_a_constant_is_zero_where_a_row_is_unobserved(name):
    with pytest.warns(UnmingleWarning, match="zero there"):
        parts = SOLVERS[name](np.r_[np.full((4, 5), 2.0), np.full((1, 5), np.nan)])
    np.testing.assert_allclose(parts.low_rank, [[2] * 5] * 4 + [[0] * 5], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_noise_of_single_precision_survives_any_scale(scale):
    noise = unmingle.stable_pcp((X * scale).astype(np.float32)).noise
    assert noise / scale == pytest.approx(usual("stable_pcp").noise, rel=0.01)


@pytest.mark.parametrize("name", ["pcp", "stable_pcp", "group_rpca", "ref_rpca"])
def test_numpy_scalars_serve_as_options(name):
    parts = SOLVERS[name](X, sparsity=np.float16(0.25), tol=np.float32(1), max_iter=np.int16(32767))
    assert parts.converged is True
    assert error(parts.low_rank + 1, SOLVERS[name](X, sparsity=0.25, tol=1.0).low_rank + 1) < 1e-9


def test_masks_are_not_lost_or_misplaced():
    expected = unmingle.decompose(X, observed=~GAPS).low_rank
    rows = list(np.ma.array(np.where(GAPS, np.inf, X), mask=GAPS))
    np.testing.assert_array_equal(unmingle.decompose(rows).low_rank, expected)


def test_a_reversed_mask_serves_a_tensor():
    expected = unmingle.decompose(X, observed=~GAPS).low_rank
    backwards = (~GAPS)[::-1].copy()[::-1]
    assert error(unmingle.decompose(as_tensor(X), observed=backwards).low_rank, expected) < 1e-3


@every_solver
def test_a_column_of_text_is_named(name):
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="column 'b'"):
        SOLVERS[name](pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}))


def test_a_mask_with_other_labels_is_refused():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="labels"):
        unmingle.decompose(pd.DataFrame(X), observed=pd.DataFrame(~GAPS).iloc[::-1])
