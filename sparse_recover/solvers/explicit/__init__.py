"""Working-set solvers for real matrices, dense or sparse, that finish exactly on the support."""

from sparse_recover.solvers.explicit.lasso import lasso_iterates
from sparse_recover.solvers.explicit.pursuit import pursuit_iterates

__all__ = ["lasso_iterates", "pursuit_iterates"]
