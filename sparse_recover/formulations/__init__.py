"""Named problems, each a short CVXPY model."""

from sparse_recover.formulations.named import (
    basis_pursuit,
    dantzig,
    lasso,
    tv_dantzig,
    tv_denoise,
    tv_recover,
)

__all__ = ["basis_pursuit", "dantzig", "lasso", "tv_dantzig", "tv_denoise", "tv_recover"]
