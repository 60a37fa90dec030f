"""Models with an atom that we have no rule for go, as written, to a conic solver."""

import math
import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from sparse_recover.modeling.conic import accuracy_options
from sparse_recover.modeling.validation import nodes
from sparse_recover.modeling.writing import write
from sparse_recover.operators.atom import Applied
from sparse_recover.operators.lowering import MOST_NONZEROS, TooLargeError, estimate_nonzeros
from sparse_recover.solvers.driver import Settings
from sparse_recover.solvers.result import Result


def solve_conic(problem: cp.Problem, atom: str, solver: str, settings: Settings) -> Result:
    reason = f"{atom} has no matrix-free rule"
    if solver == "matrix-free":
        raise ValueError(f'{reason}. Use solver="auto" to hand the model to a conic solver.')
    _require_small(problem, reason)
    if solver == "auto":
        solver = "HIGHS" if problem.is_mixed_integer() else "CLARABEL"
    # Conic solvers measure a gap below one absolutely, so a second pass rescales the objective.
    unit = 1.0
    scaled = _attempt(problem, unit, solver, settings)
    if scaled.status in cp.settings.SOLUTION_PRESENT and 0 < abs(scaled.value) < 1e-2:
        unit = abs(scaled.value)
        first, scaled = scaled, _attempt(problem, unit, solver, settings)
        if scaled.status != "optimal" and first.status == "optimal" and unit < 1e-7:
            # An optimum of zero cannot be rescaled.
            scaled = _attempt(problem, unit := 1.0, solver, settings)
    status, message = scaled.status, f"{solver} reports {scaled.status}."
    has_answer = status in cp.settings.SOLUTION_PRESENT
    if (
        status == "optimal"
        and (worst := max(map(_violation, problem.constraints), default=0)) > settings.tol
    ):
        status, message = (
            "optimal_inaccurate",
            f"A constraint is missed by {worst:.1e}, relatively.",
        )
    primal = {variable.id: variable.value for variable in problem.variables()}
    duals = {
        c.id: unit * c.dual_value
        for c in problem.constraints
        if isinstance(c.dual_value, np.ndarray | float)
    }
    iterations = scaled.solver_stats.num_iters or 0
    write(problem, status, scaled.value * unit, primal, duals, iterations, settings.seconds)
    x = next(iter(primal.values())) if has_answer and len(primal) == 1 else None
    # No more is known than that the solver met the accuracy asked of it.
    gap = settings.tol / 100 if status == "optimal" else math.inf
    method = f"{solver} on sparse matrices, since {reason}"
    message = "" if status == "optimal" else message
    return Result(x, status, float(problem.value), gap, iterations, [], method, problem, message)


def _require_small(problem: cp.Problem, reason: str) -> None:
    try:
        applied = [node for node in nodes(problem) if isinstance(node, Applied)]
        total = sum(estimate_nonzeros(node.operator, len(node.args) == 2) for node in applied)
        if total > MOST_NONZEROS:
            raise TooLargeError(
                f"Its matrices have about {total:,} non-zeros; the limit is {MOST_NONZEROS:,}."
            )
    except TooLargeError as error:
        raise TooLargeError(
            f"{reason}, and the model is too large for a conic solver. {error} "
            "Restate that term with the supported atoms, or solve a smaller problem."
        ) from None


def _attempt(problem: cp.Problem, unit: float, solver: str, settings: Settings) -> cp.Problem:
    scaled = cp.Problem(problem.objective * (1 / unit), problem.constraints)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        scaled.solve(solver, **accuracy_options(solver, settings))
    return scaled


def _violation(constraint: Any) -> float:
    """Relative to the largest of the quantities that the constraint is made of."""
    values = (node.value for node in nodes(constraint) if isinstance(node, cp.Expression))
    sides = [np.max(np.abs(arg.value)) for arg in constraint.args]
    scale = max(sides) if min(sides) > 0 else max(np.max(abs(value)) for value in values)
    return float(np.max(constraint.violation()) / scale) if scale else 0.0
