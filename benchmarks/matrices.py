"""Speed, memory and accuracy of the matrix solvers, beside other packages'."""

import os
import sys
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import cvxpy as cp
import numpy as np
import pyrpca
import tensorly.decomposition
from harness import Benchmark, Row, race
from sklearn.datasets import load_breast_cancer, load_digits
from sporco.admm.rpca import RobustPCA as Sporco
from threadpoolctl import threadpool_limits

import unmingle

SHAPES = [((20_000, 200), 5), ((200, 20_000), 5), ((1_000, 1_000), 25)]
GOAL = 1e-6  # Relative error in L at which the solvers are compared.
PATIENCE = 30  # Seconds after which sporco is stopped short of it.


def plant(
    shape: tuple[int, int], rank: int, outliers: float = 0.05, noise: float = 0, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, L and S. L's entries have unit variance, and S's are uniform within ±10."""
    rng = np.random.default_rng(seed)
    low_rank = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1])) / rank**0.5
    sparse = rng.uniform(-10, 10, shape) * (rng.random(shape) < outliers)
    return low_rank + sparse + noise * rng.normal(size=shape), low_rank, sparse


def error(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def peers(X: np.ndarray, truth: np.ndarray, rank: int) -> dict[str, Callable[[], np.ndarray]]:
    """Each gives L, with the weight that theory asks for and a tolerance that just meets GOAL."""
    weight = max(X.shape) ** -0.5

    def with_rpca() -> np.ndarray:
        import rpca

        # It subtracts the column means, outliers and all, which adds one to the rank.
        model = rpca.RobustPCA(n_components=rank + 1, tol=GOAL / 3, verbose=False).fit(X)
        return model.low_rank_ + model.mean_

    def with_tensorly() -> np.ndarray:
        # It adds the nuclear norms of both unfoldings, so its weight doubles. Its tolerance is
        # absolute, and its default schedule is far slower than this one.
        schedule = {"mu_init": 1.25 / np.linalg.norm(X), "learning_rate": 1.5}
        tol = GOAL / 5 * np.linalg.norm(X)
        return tensorly.decomposition.robust_pca(
            X, reg_E=2 * weight, tol=tol, verbose=0, **schedule
        )[0]

    def with_sporco() -> np.ndarray:
        # Its own test of convergence runs on for minutes, so it is told when it has arrived.
        deadline = perf_counter() + PATIENCE

        def stop(solver: Sporco) -> bool:
            return error(solver.X, truth) < GOAL or perf_counter() > deadline

        return Sporco(X, weight, Sporco.Options({"RelStopTol": 0, "Callback": stop})).solve()[0]

    return {
        "pyrpca": lambda: pyrpca.rpca_pcp_ialm(X, weight, verbose=False)[0],
        "tensorly": with_tensorly,
        "sporco": with_sporco,
    } | ({"rpca": with_rpca} if sys.version_info < (3, 13) else {})  # It refuses later ones.


def speed(options: Namespace) -> list[Row]:
    """Seconds to recover L from 5% outliers. Slow peers are timed once."""
    unmingle.decompose(plant((300, 200), 2)[0])  # Compiles.
    rows = []
    for shape, rank in SHAPES:
        X, low_rank, _ = plant(shape, rank)
        ours = {
            "pcp": lambda X=X: unmingle.pcp(X).low_rank,
            "decompose": lambda X=X: unmingle.decompose(X).low_rank,
        }
        times = race(ours, options.repeats)
        for name, solve in (ours | peers(X, low_rank, rank)).items():
            started = perf_counter()
            found = solve()
            seconds = min(perf_counter() - started, times.get(name, np.inf))
            times[name] = seconds
            rows.append(
                {"Shape": f"{shape[0]:,} × {shape[1]:,}", "Solver": name, "Seconds": seconds}
                | {"Error in L": error(found, low_rank), "Over pcp": seconds / times["pcp"]}
            )
    return rows


def real_matrices(data: Path) -> dict[str, np.ndarray]:
    """As they come: no column is centred or scaled."""
    matrices = {
        "Yale B faces": np.load(data / "matrix/yaleB01.npz")["faces"].reshape(64, -1).T,
        "Hangzhou metro": np.load(data / "tables/hangzhou_metro.npz")["tensor"].reshape(80, -1).T,
        "Glass spectra": np.load(data / "tables/glass.npz")["X"],
        "scikit-learn's digits": load_digits().data,
        "scikit-learn's breast cancer": load_breast_cancer().data,
    }
    return {name: np.ascontiguousarray(X, float) for name, X in matrices.items()}


@contextmanager
def one_core() -> Iterator[None]:
    """For BLAS, and for our own threads, which are one for each core allowed. It needs Linux."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def objective(X: np.ndarray, L: np.ndarray) -> float:
    """That of `pcp`. S is taken as X − L, so that every solver meets the constraint exactly."""
    return np.linalg.norm(L, "nuc") + np.abs(X - L).sum() / max(X.shape) ** 0.5


def real(options: Namespace) -> list[Row]:
    """`pcp` and pyrpca on real matrices with default settings, in CPU seconds on one thread."""
    if options.data is None:
        return [{"Matrix": "none: name their folder with --data"}]
    rows = []
    for name, X in real_matrices(options.data).items():
        weight = max(X.shape) ** -0.5
        solvers = {
            "pcp": partial(unmingle.pcp, X),
            "pyrpca": partial(pyrpca.rpca_pcp_ialm, X, weight, verbose=False),
        }
        with one_core():
            parts, (theirs, _) = (solve() for solve in solvers.values())  # Also the warm-up.
            times = race(solvers, options.repeats, process_time)
        our_objective, their_objective = (objective(X, L) for L in (parts.low_rank, theirs))
        rows.append(
            {"Matrix": f"{name}, {X.shape[0]:,} × {X.shape[1]}"}
            | {"Iterations": parts.iterations, "Converged": parts.converged}
            | times
            | {"Speed over pyrpca's": times["pyrpca"] / times["pcp"]}
            | {"pyrpca's objective over ours": f"{their_objective / our_objective - 1:+.3%}"}
        )
    return rows


def tolerance(options: Namespace) -> list[Row]:
    """Iterations of `pcp` on real matrices, and its objective's excess over that at 1e-7."""
    if options.data is None:
        return [{"Matrix": "none: name their folder with --data"}]
    rows = []
    for name, X in real_matrices(options.data).items():
        found = {tol: unmingle.pcp(X, tol=tol) for tol in (1e-2, None, 1e-5, 1e-6, 1e-7)}
        least, row = objective(X, found[1e-7].low_rank), {"Matrix": name}
        for tol, parts in found.items():
            excess = objective(X, parts.low_rank) / least - 1
            row[f"{tol:.0e}" if tol else "Default"] = f"{parts.iterations}: {excess:.4%}"
        rows.append(row)
    return rows


def scaling(options: Namespace) -> list[Row]:
    """Time, and peak memory beyond the input, results included, for rank 5 and 5% outliers."""
    unmingle.decompose(plant((300, 200), 2)[0])  # Compiles.
    rows = []
    for solver in unmingle.pcp, unmingle.decompose:
        for shape in (20_000, 50), (200_000, 50), (50, 200_000):
            X, low_rank, _ = plant(shape, 5)
            seconds = race({"solve": partial(solver, X)}, options.repeats)["solve"]
            tracemalloc.start()
            parts = solver(X)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows.append(
                {"Solver": solver.__name__, "Shape": f"{shape[0]:,} × {shape[1]:,}"}
                | {"Seconds": seconds, "Iterations": parts.iterations}
                | {"Error in L": error(parts.low_rank, low_rank), "Peak / input": peak / X.nbytes}
            )
    return rows


def optimality(options: Namespace) -> list[Row]:
    """The objective over CVXPY's minimum, less 1, on twelve hard 20 × 12 problems."""

    def entries(S: np.ndarray) -> cp.Expression:
        return cp.sum(cp.abs(S))

    def noisy(penalty: Callable[..., cp.Expression]) -> Callable[..., cp.Expression]:
        return lambda X, L, S: cp.sum_squares(X - L - S) / 2 + cp.normNuc(L) + penalty(S)

    models = {
        "pcp": ({"sparsity": 0.25}, lambda X, L, S: cp.normNuc(L) + 0.25 * entries(X - L)),
        "stable_pcp": ({"rank_weight": 1, "sparsity": 0.25}, noisy(lambda S: 0.25 * entries(S))),
        "group_rpca": (
            {"rank_weight": 1, "sparsity": 0.8},
            noisy(lambda S: 0.8 * cp.sum(cp.norm(S, axis=0))),
        ),
        "ref_rpca": (
            {"rank_weight": 1, "sparsity": 0.2, "reference_weight": 0.1},
            noisy(lambda S: 0.2 * entries(S) + 0.1 * entries(S[1:] - S[:-1])),
        ),
    }
    for name in "pcp", "stable_pcp":
        weights, cost = models[name]
        models[f"{name} at tol=1e-7"] = weights | {"tol": 1e-7}, cost
    rows = []
    for name, (weights, cost) in models.items():
        gaps, converged = [], 0
        for seed in range(12):
            X, _, _ = plant((20, 12), 1 + seed % 4, 0.1 * (1 + seed % 3), 0.1 * (seed % 2), seed)
            parts = getattr(unmingle, name.split()[0])(X, **weights)
            goal = cp.Minimize(cost(X, cp.Variable(X.shape), cp.Variable(X.shape)))
            best = cp.Problem(goal).solve("CLARABEL")
            gaps.append(cost(X, parts.low_rank, parts.sparse).value / best - 1)
            converged += parts.converged
        rows.append(
            {"Solver": name, "Converged": converged, "Median": np.median(gaps), "Worst": max(gaps)}
        )
    return rows


def automatic(options: Namespace) -> list[Row]:
    """`decompose` at rank 4 with 5% outliers and 15% gaps, against a fit told the outliers."""
    rows = []
    for shape in (200, 100), (2_000, 30):
        for noise in 0.001, 0.05, 0.3:
            right, ratios = 0, []
            for seed in range(5):
                X, low_rank, sparse = plant(shape, 4, noise=noise, seed=seed)
                X[np.random.default_rng(seed + 99).random(shape) < 0.15] = np.nan
                trusted, told = (sparse == 0) & ~np.isnan(X), low_rank
                for _ in range(100):
                    u, s, vh = np.linalg.svd(np.where(trusted, X, told), full_matrices=False)
                    told = u[:, :4] * s[:4] @ vh[:4]
                parts = unmingle.decompose(X)
                right += parts.rank == 4
                ratios.append(error(parts.low_rank, low_rank) / error(told, low_rank))
            rows.append(
                {"Shape": f"{shape[0]:,} × {shape[1]}", "Noise": noise}
                | {"Right rank": f"{right} of 5", "Worst ratio of errors": max(ratios)}
            )
    return rows


def region(options: Namespace) -> list[Row]:
    """The largest share of outliers, in steps of 5%, up to which L is recovered at 150 × 150."""
    rows = []
    for name in "pcp", "decompose", "fixed_rank":
        row = {"Solver": name}
        for rank in 2, 5, 10, 20, 30, 40:
            arguments = {"rank": rank} if name == "fixed_rank" else {}
            solve = partial(getattr(unmingle, name), **arguments)
            for percent in range(5, 100, 5):
                trials = (plant((150, 150), rank, percent / 100, seed=seed) for seed in range(2))
                if any(error(solve(X, max_iter=200).low_rank, L) > 1e-4 for X, L, _ in trials):
                    break
            row[f"Rank {rank}"] = f"{percent - 5}%"
        rows.append(row)
    return rows


def reference(options: Namespace) -> list[Row]:
    """Error in S at 60 × 200 with noise of 0.1, each solver at the best weights of a grid."""
    X, _, _ = plant((60, 200), 3, 0, 0.1)
    rng = np.random.default_rng(1)
    draws = rng.choice([0, 1, -1], X.shape, p=[0.92, 0.04, 0.04])
    moving = np.array([np.roll(draws[0], t) for t in range(60)])
    cases = {
        "Last for 6 rows": (draws[:10].repeat(6, axis=0), None),
        "Move, and P knows how": (moving, np.roll(np.eye(200), 1, axis=0)),
        "Move, and P is the identity": (moving, None),
        "Are new in each row": (draws, None),
    }
    grid = [
        {"rank_weight": weight, "sparsity": sparsity}
        for weight in (1, 2)
        for sparsity in (0.04, 0.07, 0.1, 0.14, 0.2)
    ]
    rows = []
    for name, (sparse, transition) in cases.items():
        solvers = {
            "stable_pcp": unmingle.stable_pcp,
            "ref_rpca": lambda M, P=transition, **weights: unmingle.ref_rpca(
                M, transition=P, reference_weight=weights["sparsity"] / 2, **weights
            ),
        }
        errors = {
            key: min(error(solve(X + sparse, **weights).sparse, sparse) for weights in grid)
            for key, solve in solvers.items()
        }
        rows.append({"Outliers": name} | errors)
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore", unmingle.ConvergenceWarning)  # Expected outside the region.
    parts = speed, real, tolerance, scaling, optimality, automatic, region, reference
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts})
    benchmark.parser.add_argument("--data", type=Path, help="for the parts real and tolerance")
    benchmark.run()
