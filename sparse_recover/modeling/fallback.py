"""Models with an atom that we have no rule for go to a conic solver, in CVXPY's own reduction."""

import math
import weakref
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from sparse_recover.arrays import Array
from sparse_recover.modeling.balancing import Units, in_units, natural_units, priced
from sparse_recover.modeling.conic import accuracy_options, interface, solve_as_written
from sparse_recover.modeling.validation import nodes
from sparse_recover.modeling.writing import write
from sparse_recover.operators.atom import Applied
from sparse_recover.operators.lowering import MOST_NONZEROS, TooLargeError, estimate_nonzeros
from sparse_recover.solvers.driver import Settings
from sparse_recover.solvers.result import Result

# In its natural unit, an objective this small is zero as far as a conic solver can tell.
_ZERO = 1e-7
# A solver that gets the model as written is believed only on quantities of these sizes.
_SMALLEST, _LARGEST = 1e-2, 1e5

# CVXPY's caches do not pickle, so a twin with the same variables holds them.
_twins: weakref.WeakKeyDictionary[cp.Problem, cp.Problem] = weakref.WeakKeyDictionary()


def solve_conic(problem: cp.Problem, atom: str, solver: str, settings: Settings) -> Result:
    reason = f"{atom} has no matrix-free rule"
    if solver == "matrix-free":
        raise ValueError(f'{reason}. Use solver="auto" to hand the model to a conic solver.')
    _require_small(problem, reason)
    reader = "HIGHS" if problem.is_mixed_integer() else "CLARABEL"
    solver = reader if solver == "auto" else solver
    if (twin := _twins.get(problem)) is None:
        twin = _twins[problem] = cp.Problem(problem.objective, problem.constraints)
    if solver == "CLARABEL":
        solution, doubt = _solve_in_natural_units(twin, settings)
    else:
        solution, doubt = _solve_in_given_units(twin, solver, reader, settings)
    status, iterations = solution.status, solution.attr.get(cp.settings.NUM_ITERS) or 0
    has_answer = status in cp.settings.SOLUTION_PRESENT
    if (
        has_answer
        and (worst := max(map(_violation, problem.constraints), default=0)) > settings.tol
    ):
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
    message = "" if status == "optimal" else doubt or f"{solver} reports {status}."
    return Result(x, status, float(problem.value), gap, iterations, [], method, problem, message)


def _options(solver: str, settings: Settings) -> dict[str, Any]:
    limit = {"CLARABEL": "max_iter", "ECOS": "max_iters", "SCS": "max_iters"}.get(solver)
    counted = {limit: settings.max_iter} if limit and settings.max_iter else {}
    return accuracy_options(solver, settings) | counted


def _solve_in_natural_units(problem: cp.Problem, settings: Settings) -> tuple[Solution, str]:
    """Clarabel's solution, which the variables then hold, and any reason to doubt it."""
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
    units = natural_units(data)
    scaled, price = in_units(data, units)

    def attempt(data: dict[str, Any]) -> Any:
        options = _options("CLARABEL", settings)
        raw = chain.solve_via_data(problem, data, solver_opts=options)
        if str(raw.status) == "NumericalError":
            # Repeated equalities, as in a real image's Fourier samples, need a firmer pivot.
            options["static_regularization_constant"] = 1e-6
            raw = chain.solve_via_data(problem, data, solver_opts=options)
        return raw

    raw = attempt(scaled)
    # A gap below one is measured absolutely, so a small objective is solved for again.
    if _ZERO < (size := abs(raw.obj_val)) < 1e-2:
        raw, price = attempt(priced(scaled, size)), price * size
    value = price * raw.obj_val
    answer = {"x": raw.x * units.columns, "z": raw.z * (price / units.rows), "obj_val": value}
    counts = {name: getattr(raw, name) for name in ("status", "solve_time", "iterations")}
    solution = chain.invert(SimpleNamespace(**answer, **counts), inverse)
    if solution.status in cp.settings.ERROR:
        raise cp.error.SolverError(f"Clarabel failed ({raw.status}); restate the model.")
    problem.unpack(solution)
    # Cones that mix a quantity with its square cannot be rescaled, and can be met too loosely.
    if solution.status == "optimal":
        slip = abs(problem.value - solution.opt_val) - 1e-15 * abs(problem.value)
        slip += _dual_error(data, answer["x"], answer["z"])
        is_plain = _is_near_one(units) or not data["b"].any()
        noise = _ZERO * (price if is_plain else _spread(problem))
        if not (slip <= settings.tol * abs(value) / 2 or slip + abs(value) <= noise):
            return solution, "The answer could not be confirmed; bring the data near unit scale."
    return solution, ""


def _spread(problem: cp.Problem) -> float:
    """How far halving the variables moves the objective: its scale, when its least is zero."""
    before, values = problem.objective.value, [(v, v.value) for v in problem.variables()]
    for variable, value in values:
        variable.save_value(value / 2)
    with np.errstate(all="ignore"):
        spread = abs(problem.objective.value - before)
    for variable, value in values:
        variable.save_value(value)
    return spread if math.isfinite(spread) else 0.0


def _dual_error(data: dict[str, Any], x: Array, z: Array) -> float:
    """The duality gap, and the worth of the dual residual if each entry of x were wholly wrong."""
    slope = data["c"] + (data["P"] @ x if "P" in data else 0)
    bounds = np.nan_to_num(data["b"], posinf=0)
    return abs(slope @ x + bounds @ z) + np.abs(slope + data["A"].T @ z) @ np.abs(x)


def _solve_in_given_units(
    problem: cp.Problem, solver: str, reader: str, settings: Settings
) -> tuple[Solution, str]:
    solution = solve_as_written(problem, solver, _options(solver, settings))
    if solution.status in cp.settings.ERROR:
        raise cp.error.SolverError(f'{solver} failed; try solver="auto", or restate the model.')
    data, _, _ = problem.get_problem_data(interface(problem, reader))
    units = natural_units(data)
    if _is_near_one(units, in_units(data, units)[1]):
        return solution, ""
    remedy = "" if problem.is_mixed_integer() else ', or use solver="auto"'
    return solution, f"{solver} is unreliable at these scales; bring the data near one{remedy}."


def _is_near_one(units: Units, price: float = 1.0) -> bool:
    sizes = np.concatenate([*units, [price]])
    return sizes.min() >= _SMALLEST and sizes.max() <= _LARGEST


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


def _violation(constraint: Any) -> float:
    """Relative to the largest of the quantities that the constraint is made of."""
    values = (node.value for node in nodes(constraint) if isinstance(node, cp.Expression))
    sides = [np.max(np.abs(arg.value)) for arg in constraint.args]
    scale = max(sides) if min(sides) > 0 else max(np.max(abs(value)) for value in values)
    return float(np.max(constraint.violation()) / scale) if scale else 0.0
