"""Working-set solvers for dense or sparse matrices: exact ones for ℓ1, and block descent."""

from sparse_recover.solvers.explicit.dantzig import dantzig_iterates
from sparse_recover.solvers.explicit.lasso import lasso_iterates
from sparse_recover.solvers.explicit.paths import dantzig_path, lasso_path
from sparse_recover.solvers.explicit.pursuit import (
    budget_iterates,
    pursuit_iterates,
    root_lasso_iterates,
)

__all__ = [
    "budget_iterates",
    "dantzig_iterates",
    "dantzig_path",
    "lasso_iterates",
    "lasso_path",
    "pursuit_iterates",
    "root_lasso_iterates",
]
