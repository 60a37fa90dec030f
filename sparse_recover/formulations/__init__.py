"""Named problems, each a short CVXPY model, and the choice of their weights."""

from sparse_recover.formulations.best_subset import best_subset, best_subsets
from sparse_recover.formulations.paths import Path, dantzig_path, lam_max, lasso_path
from sparse_recover.formulations.sparse import basis_pursuit, dantzig, lasso
from sparse_recover.formulations.variation import tv_dantzig, tv_denoise, tv_recover

__all__ = [
    "Path",
    "basis_pursuit",
    "best_subset",
    "best_subsets",
    "dantzig",
    "dantzig_path",
    "lam_max",
    "lasso",
    "lasso_path",
    "tv_dantzig",
    "tv_denoise",
    "tv_recover",
]
