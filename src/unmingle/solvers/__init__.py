"""Robust PCA of a matrix. The algorithms are in `admm.py`, `fista.py` and `als.py`."""

from unmingle.solvers.automatic import decompose_uniform, fixed_rank
from unmingle.solvers.convex import pcp, stable_pcp
from unmingle.solvers.structured import group_rpca, ref_rpca

__all__ = ["decompose_uniform", "fixed_rank", "group_rpca", "pcp", "ref_rpca", "stable_pcp"]
