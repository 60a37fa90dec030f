"""Models with an atom that we have no rule for go to a conic solver, in CVXPY's own reduction."""

import math
import weakref
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL

from sparse_recover.modeling.balancing import in_units, is_near_one, natural_units, with_even_rows
from sparse_recover.modeling.conic_solvers import counted_options, solve_as_written
from sparse_recover.modeling.refining import solve_refined, worst_violation
from sparse_recover.modeling.tree import nodes
from sparse_recover.modeling.writing import write
from sparse_recover.operators.atom import Applied
from sparse_recover.operators.lowering import MOST_NONZEROS, TooLargeError, estimate_nonzeros
from sparse_recover.solvers.driving.driver import Settings
from sparse_recover.solvers.result import Result

# CVXPY's caches do not pickle, so a twin with the same variables holds them.
_twins: weakref.WeakKeyDictionary[cp.Problem, cp.Problem] = weakref.WeakKeyDictionary()


class _Reader(CLARABEL):
    """Gives any model's data in Clarabel's layout, from which we read its units."""

    MIP_CAPABLE, MI_SUPPORTED_CONSTRAINTS = True, CLARABEL.SUPPORTED_CONSTRAINTS

    def name(self) -> str:
        return "reader"


_READER = _Reader()


def solve_conic(problem: cp.Problem, atom: str, solver: str, settings: Settings) -> Result:
    reason = f"{atom} has no matrix-free rule"
    if solver == "matrix-free":
        raise ValueError(f'{reason}. Use solver="auto" to hand the model to a conic solver.')
    _require_small(problem, reason)
    solver = _automatic_solver(problem) if solver == "auto" else solver
    if (twin := _twins.get(problem)) is None:
        twin = _twins[problem] = cp.Problem(problem.objective, problem.constraints)
    if solver == "CLARABEL":
        solution, doubt = solve_refined(
            twin, lambda: counted_options(solver, settings), settings.tol
        )
    else:
        solution, doubt = _solve_in_given_units(twin, solver, settings)
    status, iterations = solution.status, max(solution.attr.get(cp.settings.NUM_ITERS) or 0, 0)
    if status == "optimal_inaccurate" and settings.limit_reached(iterations):
        status = "user_limit"
    has_answer = status in cp.settings.SOLUTION_PRESENT
    if has_answer and (worst := worst_violation(problem)) > settings.tol:
        doubt = f"A constraint is missed by {worst:.1e}, relatively."
    if doubt and status in ("optimal", "infeasible", "unbounded"):
        status += "_inaccurate"
    values = solution.primal_vars, solution.dual_vars
    write(problem, status, solution.opt_val, *values, iterations, settings.seconds)
    variables = problem.variables()
    x = variables[0].value if len(variables) == 1 else None
    # No more is known than that the solver met the accuracy asked of it.
    gap = settings.tol if status == "optimal" else math.inf
    method = f"{solver} on sparse matrices, since {reason}"
    if status == "user_limit":
        doubt = f"{solver} stopped at a limit; raise time_limit or max_iter to go on."
    message = "" if status == "optimal" else doubt or f"{solver} reports {status}."
    value = math.nan if problem.value is None else float(problem.value)
    return Result(x, status, value, gap, iterations, [], method, problem, message)


def _automatic_solver(problem: cp.Problem) -> str:
    if not problem.is_mixed_integer():
        return "CLARABEL"
    if problem.is_lp():
        return "HIGHS"
    raise ValueError(
        "Integer variables need a piecewise-linear model, or solver= naming a CVXPY solver that "
        'takes this one, such as "SCIP". To count non-zeros, use sr.l0 in their place.'
    )


def _solve_in_given_units(
    problem: cp.Problem, solver: str, settings: Settings
) -> tuple[Solution, str]:
    is_integer = problem.is_mixed_integer()
    change = with_even_rows if is_integer and solver == "HIGHS" else dict
    solution = solve_as_written(problem, solver, counted_options(solver, settings), change)
    if solution.status in cp.settings.ERROR:
        raise cp.error.SolverError(f'{solver} failed; try solver="auto", or restate the model.')
    data = change(problem.get_problem_data(_READER)[0])
    units = natural_units(data)
    if is_near_one(units, in_units(data, units)[1]):
        return solution, ""
    remedy = "" if is_integer else ', or use solver="auto"'
    return solution, f"{solver} is unreliable at these scales; bring the data near one{remedy}."


def _require_small(problem: cp.Problem, reason: str) -> None:
    try:
        total = sum(map(_nonzeros, nodes(problem)))
        if total > MOST_NONZEROS:
            raise TooLargeError(
                f"Its matrices have about {total:,} non-zeros; the limit is {MOST_NONZEROS:,}."
            )
    except TooLargeError as error:
        raise TooLargeError(
            f"{reason}, and the model is too large for a conic solver. {error} "
            "Restate that term with the supported atoms, or solve a smaller problem."
        ) from None


def _nonzeros(node: Any) -> int:
    """In the matrix of an operator, or of one of CVXPY's own products."""
    if isinstance(node, Applied):
        return estimate_nonzeros(node.operator, len(node.args) == 2)
    if isinstance(node, cp.dotsort):
        return 3 * node.args[0].size * node.args[1].size
    is_product = type(node) in (MulExpression, cp.convolve, cp.kron)
    if not is_product or node.is_constant():
        return 0
    varying, fixed = sorted(node.args, key=lambda arg: arg.is_constant())
    if not fixed.is_constant():
        return 0
    value = fixed.value
    # Each entry of a matrix meets one row or column of the other side, and a kernel all of it.
    shared = node.args[0].shape[-1] if isinstance(node, MulExpression) else 1
    entries = value.nnz if scipy.sparse.issparse(value) else np.count_nonzero(value)
    return int(entries) * varying.size // shared
