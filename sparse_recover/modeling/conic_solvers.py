"""Call the solvers that CVXPY knows."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import cvxpy as cp
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

from sparse_recover.solvers.driving.driver import Settings

_TIME_LIMITS = dict.fromkeys(("CLARABEL", "HIGHS", "OSQP"), "time_limit")
_TIME_LIMITS["SCS"] = "time_limit_secs"
_ITERATION_LIMITS = {"CLARABEL": "max_iter", "ECOS": "max_iters", "SCS": "max_iters"}
# These solvers catch Ctrl-C themselves, and report it under this key with this code.
_INTERRUPTS = {"SCS": ("status_val", -5), "ECOS": ("exitFlag", -4)}


def accuracy_options(solver: str, settings: Settings) -> dict[str, Any]:
    """Ask the solvers that we know for well within `tol`."""
    tol = settings.tol
    fine = min(1e-8, max(tol / 100, 1e-12))
    options: dict[str, Any] = {
        "CLARABEL": {"tol_gap_abs": fine, "tol_gap_rel": fine, "tol_feas": fine},
        "ECOS": {"abstol": fine, "reltol": fine, "feastol": fine},
        "SCS": {"eps_abs": tol / 100, "eps_rel": tol / 100},
        "HIGHS": {"mip_rel_gap": tol / 2, "mip_abs_gap": fine},
    }.get(solver, {})
    limit = _TIME_LIMITS.get(solver)
    if limit is not None and settings.time_limit not in (None, math.inf):
        options[limit] = max(settings.time_limit - settings.seconds, 1e-3)
    return options


def counted_options(solver: str, settings: Settings) -> dict[str, Any]:
    """The same, for a solver whose iterations are the only ones."""
    limit = _ITERATION_LIMITS.get(solver)
    counted = {limit: settings.max_iter} if limit and settings.max_iter else {}
    return accuracy_options(solver, settings) | counted


def _interface(problem: cp.Problem, solver: str) -> Any:
    """The solver as CVXPY should address it: as one that takes no bounds on its variables.

    For the others CVXPY derives bounds, and takes those of 2 * (A @ x) to be zero.
    """
    by_kind = [SOLVER_MAP_CONIC, SOLVER_MAP_QP]
    known = [solvers[solver] for solvers in by_kind if solver in solvers]
    if problem.is_qp() and not problem.is_lp():
        known.reverse()
    return _without_bounds(known[0]) if known and known[0].BOUNDED_VARIABLES else solver


@cache
def _without_bounds(solver: Any) -> Any:
    # CVXPY wants another name for a solver of one's own.
    changes = {"BOUNDED_VARIABLES": False, "name": lambda self: solver.name().lower()}
    return type("WithoutBounds", (type(solver),), changes)()


def solve_as_written(
    problem: cp.Problem,
    solver: str,
    options: dict[str, Any],
    change: Callable[[dict[str, Any]], dict[str, Any]] = lambda data: data,
) -> Solution:
    """`problem.solve` less its warnings, which no thread can filter safely, and its errors."""
    interface = _interface(problem, solver)
    data, chain, inverse = problem.get_problem_data(interface, solver_opts=options)
    raw = chain.solve_via_data(problem, change(data), solver_opts=options)
    if (sign := _INTERRUPTS.get(solver)) and raw["info"][sign[0]] == sign[1]:
        raise KeyboardInterrupt
    solution = chain.invert(raw, inverse)
    if solution.status in cp.settings.SOLUTION_PRESENT:
        problem.unpack(solution)
    return solution
