"""Read CVXPY problems, solve them, and write the answers back."""

from sparse_recover.modeling import loss_rules  # noqa: F401  (registers its rules)
from sparse_recover.modeling.atoms import tv
from sparse_recover.modeling.l0 import l0
from sparse_recover.modeling.many import solve_many
from sparse_recover.modeling.solving import solve
from sparse_recover.modeling.warning import NotOptimalWarning
from sparse_recover.solvers.result import Result

__all__ = ["NotOptimalWarning", "Result", "l0", "solve", "solve_many", "tv"]
