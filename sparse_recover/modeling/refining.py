"""Clarabel on a model in its natural units, solved again until the answer can be confirmed."""

import math
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Inequality, Zero
from cvxpy.reductions.solution import Solution

from sparse_recover.arrays import Array, gaussian
from sparse_recover.modeling.balancing import (
    centred_at,
    in_units,
    is_near_one,
    natural_units,
    priced,
    slope_at,
    with_columns_apart,
)
from sparse_recover.modeling.tree import nodes

_UNCONFIRMED = "The answer could not be confirmed; bring the data near unit scale."
_MOST_ROUNDS = 4
# Their cones mix a quantity with its square, so they cannot be rescaled and can be met too loosely.
_POWERS = Power | QuadForm | cp.quad_over_lin | HuberAtom
# Changes to a variable of these shares of its size, and of its way since the first answer, are
# only rounding.
_ROUNDING, _SETTLED = 1e-11, 1e-4
_CANCELLED = 1e-7
# Entries under these shares of their natural sizes are tried as zeros.
_DUST = (1e-5, 1e-7)


class _Answer(NamedTuple):
    """`slip` bounds the error of the objective, whose part without constants has this `size`.

    `unit` is the objective's natural size, or zero if offsets may inflate it. `cleaned` are
    the solution with its smallest entries at zero.
    """

    solution: Solution
    x: Array
    size: float
    slip: float
    unit: float = 0.0
    cleaned: Iterable[Solution] = ()


def solve_refined(
    problem: cp.Problem, options: Callable[[], dict[str, Any]], tol: float
) -> tuple[Solution, str]:
    """The solution, which the variables then hold, and any reason to doubt it."""
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
    data, mix = with_columns_apart(data)

    def attempt(origin: Array | None, size: float) -> _Answer:
        """In the units that are natural around `origin`, for an objective of at most `size`."""
        local = data if origin is None else centred_at(data, origin)
        units = natural_units(local)
        scaled, unit = in_units(local, units)
        # A gap below one is measured absolutely.
        scaled, price = priced(scaled, min(size / unit, 1)), min(size, unit)
        raw = chain.solve_via_data(problem, scaled, solver_opts=options())
        if str(raw.status) == "NumericalError":
            # Repeated equalities, as in a real image's Fourier samples, need a firmer pivot.
            firmer = options() | {"static_regularization_constant": 1e-6}
            raw = chain.solve_via_data(problem, scaled, solver_opts=firmer)
        move, z = raw.x * units.columns, raw.z * (price / units.rows)
        x = move if origin is None else origin + move
        value = x @ (data["c"] + (data["P"] @ x / 2 if "P" in data else 0))
        counts = {name: getattr(raw, name) for name in ("status", "solve_time", "iterations")}

        def inverted(x: Array) -> Solution:
            return chain.invert(SimpleNamespace(x=mix @ x, z=z, obj_val=value, **counts), inverse)

        solution = inverted(x)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return _Answer(solution, x, math.inf, math.inf)
        problem.unpack(solution)
        slip = abs(problem.value - solution.opt_val) - 1e-15 * abs(problem.value)
        slip += _dual_error(local, move, z, np.abs(x))
        slip = math.inf if math.isnan(slip) else slip
        cleaned = (inverted(x * (np.abs(x) > share * units.columns)) for share in _DUST)
        return _Answer(solution, x, abs(value), slip, unit * is_near_one(units, unit), cleaned)

    first = best = latest = attempt(None, math.inf)
    if first.solution.status in cp.settings.ERROR:
        raise cp.error.SolverError("Clarabel failed; bring the data near unit scale.")
    if first.solution.status in cp.settings.INF_OR_UNB:
        problem.unpack(first.solution)
        is_believed = is_near_one(natural_units(data)) or not any(
            isinstance(node, _POWERS) for node in nodes(problem)
        )
        return first.solution, "" if is_believed else _UNCONFIRMED
    if first.solution.status == "user_limit":
        return first.solution, ""
    for count in range(_MOST_ROUNDS):
        if count:
            # The second round only prices the objective anew.
            latest = attempt(best.x if count > 1 else None, best.size + best.slip)
            best = min(best, latest, key=lambda answer: answer.slip)
        if latest.slip < math.inf and _is_confirmed(problem, latest, first, tol):
            solution = _cleanest(problem, latest, tol)
            solution.status = "optimal"
            return solution, ""
    problem.unpack(best.solution)
    if "user_limit" not in (best.solution.status, latest.solution.status):
        return best.solution, _UNCONFIRMED
    best.solution.status = "user_limit"
    return best.solution, ""


def _cleanest(problem: cp.Problem, answer: _Answer, tol: float) -> Solution:
    """With the exact zeros that interior points only approach, if they cost next to nothing."""
    value, allowed = problem.value, tol / 4 * answer.size + answer.slip / 2
    equalities = [rule for rule in problem.constraints if isinstance(rule, Equality | Zero)]
    limits = [3 * _violation(rule) + 1e-13 for rule in equalities]
    for solution in answer.cleaned:
        with np.errstate(all="ignore"):
            problem.unpack(solution)
            is_met = all(np.less_equal([*map(_violation, equalities)], limits))
            is_met = is_met and worst_violation(problem) <= tol / 100
            if is_met and abs(problem.value - value) <= allowed:
                return solution
    problem.unpack(answer.solution)
    return answer.solution


def _is_confirmed(problem: cp.Problem, answer: _Answer, first: _Answer, tol: float) -> bool:
    """Whether the objective is known to within `tol`, or is zero but for rounding."""
    objective, whole = problem.objective.expr, answer.slip + answer.size
    if answer.slip <= tol * answer.size / 2 or objective.is_constant():
        return True
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    parts = [objective, *_summands(objective)]
    if not (is_signed := (sign * objective).is_nonneg()):
        # Terms of either sign can cancel, but only to the solver's accuracy.
        spread = _changes(parts, lambda variable: -variable.value / 2).max()
        if whole <= _CANCELLED * min(spread, answer.unit):
            return True

    def rounding(variable: cp.Variable) -> Array:
        way = np.max(abs(variable.value - first.solution.primal_vars[variable.id]))
        push = np.abs(gaussian(variable.size, complex=False)).reshape(variable.shape)
        return (_ROUNDING * np.max(abs(variable.value)) + _SETTLED * way) * push

    sizes = [np.max(np.abs(part.value)) for part in parts]
    sizes[0] = min(whole, sizes[0] if is_signed else math.inf)
    return all(np.less_equal(sizes, _changes(parts, rounding)))


def _changes(parts: list[cp.Expression], move: Callable[[cp.Variable], Array]) -> Array:
    """How far each part changes if the first one's variables move; zero if it leaves its domain."""
    before, values = [part.value for part in parts], [(v, v.value) for v in parts[0].variables()]
    for variable, value in values:
        variable.save_value(value + move(variable))
    with np.errstate(all="ignore"):
        changes = [np.max(abs(part.value - old)) for part, old in zip(parts, before, strict=True)]
    for variable, value in values:
        variable.save_value(value)
    return np.nan_to_num(changes, posinf=0)


def _summands(e: cp.Expression) -> list[cp.Expression]:
    """The outermost atoms that are not affine."""
    if e.is_affine():
        return []
    return [s for arg in e.args for s in _summands(arg)] if isinstance(e, AffAtom) else [e]


def _dual_error(data: dict[str, Any], x: Array, z: Array, reach: Array) -> float:
    """The duality gap, and the worth of the dual residual if each entry were off by its `reach`."""
    slope = slope_at(data, x)
    bounds = np.nan_to_num(data["b"], posinf=0)
    return abs(slope @ x + bounds @ z) + np.abs(slope + data["A"].T @ z) @ reach


def worst_violation(problem: cp.Problem) -> float:
    return max(map(_violation, problem.constraints), default=0.0)


def _violation(constraint: Any) -> float:
    """Relative to each bound; where there is none, to the largest quantity in the constraint."""
    values = (node.value for node in nodes(constraint) if isinstance(node, cp.Expression))
    largest = max(np.max(abs(value)) for value in values)
    bounds = next((np.abs(side.value) for side in constraint.args if side.is_constant()), 0)
    bounds = bounds if isinstance(constraint, Inequality) else np.max(bounds)
    scales = np.where(bounds > 1e-15 * np.max(bounds), bounds, largest or 1)
    return float(np.max(constraint.violation() / scales))
