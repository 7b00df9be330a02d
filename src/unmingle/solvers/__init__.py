"""Robust PCA of a matrix: a file for each algorithm, around one input check and one loop."""

from unmingle.solvers.automatic import decompose, fixed_rank
from unmingle.solvers.convex import pcp, stable_pcp
from unmingle.solvers.structured import group_rpca, ref_rpca

__all__ = ["decompose", "fixed_rank", "group_rpca", "pcp", "ref_rpca", "stable_pcp"]
