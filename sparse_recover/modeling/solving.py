"""`solve`: from a CVXPY problem to a certified answer."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.checks import as_count, as_number
from sparse_recover.modeling import conic, fallback, handover, memory
from sparse_recover.modeling.affine_rules import UnknownAtomError
from sparse_recover.modeling.digits import has_rounded_equalities
from sparse_recover.modeling.l0 import refuse_l0
from sparse_recover.modeling.reader import Model, read_problem
from sparse_recover.modeling.validation import refuse_nonconvex, validate
from sparse_recover.modeling.warning import warning
from sparse_recover.modeling.writing import write
from sparse_recover.solvers.driving.driver import Outcome, Settings, drive
from sparse_recover.solvers.driving.rounding import rounded_to_single, with_data_rounding
from sparse_recover.solvers.form import Form, InfeasibleError, Point
from sparse_recover.solvers.iterate import Method, WarmStart
from sparse_recover.solvers.planner import general, plan
from sparse_recover.solvers.restating import restated
from sparse_recover.solvers.restating.far_bounds import far_bounds_last
from sparse_recover.solvers.restating.rewrite import simplify
from sparse_recover.solvers.result import Check, Result

# Formulations that offer a choice of algorithm pass their own plan as `solver`.
Planner = Callable[[Form], Iterable[Method]]


@warning
def solve(
    problem: cp.Problem,
    *,
    solver: str | Planner = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: bool = True,
    progress: bool | None = None,
    callback: Callable[[Result], Any] | None = None,
    dtype: Any = None,
) -> Result:
    """Solve a CVXPY problem with no matrix and no step size, filling in its values and duals.

    Args:
        solver: "auto" plans; "matrix-free" allows only our own solvers; the name of a CVXPY
            solver, such as "SCS" or "ECOS", lowers operators to sparse matrices for it.
        tol: the relative accuracy that the status "optimal" promises.
        max_iter: by default 100,000, falling to 5,000 for 400,000 unknowns or more.
        time_limit: in seconds.
        warm_start: start from the variables' values, and from the last solve of this problem.
        progress: show a progress bar. By default long solves do, on a terminal or in a notebook.
        callback: gets the `Result` so far every few iterations; returning true stops the solve.
        dtype: `np.float32` gives the variables in single precision, real or complex, unless
            rounding them would break the promise of `tol`. Named formulations follow their data.

    Any status but "optimal" comes with a `NotOptimalWarning`. After a limit or Ctrl-C the
    variables hold the latest iterate, or the last of an earlier method if that was better.
    """
    settings = Settings(
        as_number(tol, "tol", positive=True),
        None if max_iter is None else as_count(max_iter, "max_iter"),
        time_limit if time_limit in (None, math.inf) else as_number(time_limit, "time_limit"),
        progress,
        single=_asks_single(dtype),
    )
    solver = _solver_name(solver)
    validate(problem)
    if not problem.is_dcp():
        refuse_l0(problem)
        refuse_nonconvex(problem)
    try:
        result = _solve_model(
            problem, read_problem(problem), solver, settings, warm_start, callback
        )
    except InfeasibleError as error:
        result = _report(problem, None, Outcome("infeasible", str(error)), {}, settings)
    except UnknownAtomError as error:
        refuse_l0(problem)
        result = fallback.solve_conic(problem, str(error), str(solver), settings)
    return result


# For callers that judge the status themselves.
solve_quietly: Callable[..., Result] = inspect.unwrap(solve)


def _asks_single(dtype: Any) -> bool:
    if (code := np.dtype(dtype).char) not in "fFdD":
        raise ValueError(f"dtype must be np.float32 or np.float64, got {dtype!r}.")
    return code in "fF"


def _solver_name(solver: Any) -> str | Planner:
    if callable(solver):
        return solver
    if solver in (None, "auto", "matrix-free"):
        return solver or "auto"
    if str(solver).upper() not in (installed := cp.installed_solvers()):
        raise ValueError(
            f"solver must be 'auto', 'matrix-free' or one of {installed}; got {solver!r}."
        )
    return str(solver).upper()


def _solve_model(
    problem: cp.Problem,
    model: Model,
    solver: str | Planner,
    settings: Settings,
    warm_start: bool,
    callback: Callable[[Result], Any] | None,
) -> Result:
    if not model.form.unknowns:
        return _report(problem, model, Outcome("optimal", "", point=Point([], [])), {}, settings)
    form = model.form
    if has_rounded_equalities(problem):
        form = with_data_rounding(form, settings.tol)
    form, dual_of = simplify(form)
    form, warm = memory.recall(problem, model.variables, form, warm_start)
    history: list[Check] = []

    def notify(point: Point, check: Check) -> bool:
        history.append(check := _in_user_terms(check, model))
        x = _sole_value(problem, replace(point, x=[block.copy() for block in point.x]))
        so_far = Result(x, "running", check.value, check.gap, check.iteration, history, "", problem)
        return bool(callback and callback(so_far))

    if callback is not None:
        settings = replace(settings, callback=notify)
    methods = far_bounds_last(form, lambda near: _methods(near, solver, settings))
    outcome = drive(form, methods, settings, warm)
    if outcome.status == "unbounded":
        outcome = _if_feasible(outcome, form, solver, settings)
    # On a constraint that cannot be met, the duals grow without end.
    figures = outcome.certificate
    memory.judge(problem, is_near=figures.violation <= settings.tol or figures.gap < 1)
    duals: dict[int, Any] = {constraint.id: None for constraint in problem.constraints}
    if outcome.status in cp.settings.INF_OR_UNB:
        memory.forget(problem)
    elif outcome.point is not None and outcome.point.duals:
        for constraint in problem.constraints:
            value = np.zeros(constraint.shape)
            if constraint.id in model.duals:
                index, convert = model.duals[constraint.id]
                dual = None if index is None else dual_of(outcome.point, index)
                value = np.reshape(convert(dual), constraint.shape)
            duals[constraint.id] = value.copy() if value.ndim else value.item()
    has_answer = outcome.status not in cp.settings.INF_OR_UNB
    if not (
        settings.single
        and has_answer
        and (rounded := rounded_to_single(form, outcome, settings.tol))
    ):
        return _report(problem, model, outcome, duals, settings)
    # CVXPY evaluates the objective first, in double precision.
    result = _report(problem, model, rounded, duals, settings)
    for variable in problem.variables():
        variable.save_value(with_precision(variable.value, True))
    return result if result.x is None else replace(result, x=problem.variables()[0].value)


def _if_feasible(
    unbounded: Outcome, form: Form, solver: str | Planner, settings: Settings
) -> Outcome:
    """Far along a ray, rounding hides any violation. So a feasible point is sought without it."""
    if all(term.is_shaping for term in form.terms if term.function.restricts):
        return unbounded
    level = replace(form, linear={})
    search = replace(settings, callback=lambda _, check: check.violation <= settings.tol)
    found = drive(level, _methods(level, solver, settings), search, WarmStart())
    if found.status == "infeasible":
        return replace(unbounded, status=found.status, message=found.message)
    if found.certificate.violation <= settings.tol:
        return unbounded
    message = f"No feasible point was found. If there is one: {unbounded.message}"
    return replace(unbounded, status="infeasible_or_unbounded", message=message)


def _methods(form: Form, solver: str | Planner, settings: Settings) -> Iterator[Method]:
    if callable(solver):
        yield from solver(form)
        return
    if not all(term.function.is_convex for term in form.terms):
        if solver not in ("auto", "matrix-free"):
            raise ValueError(f'{solver} cannot solve a model with sr.l0; use solver="auto".')
        yield from plan(form, settings.tol)
        return
    yield from restated(form, lambda better: _convex_methods(better, solver, settings))


def _convex_methods(form: Form, solver: str, settings: Settings) -> Iterator[Method]:
    if solver not in ("auto", "matrix-free"):
        yield conic.method(form, solver, settings, "as asked")
        yield from (m.after(f"{solver}, refined by") for m in plan(form, settings.tol))
        return
    if solver == "auto" and (patience := handover.patience(form)):
        # Interior points are slower on the whole, but do not mind bad conditioning.
        yield from plan(form, settings.tol, patience)
        if handover.is_cheap(form):
            yield conic.method(form, "CLARABEL", settings, "since first-order steps were slow")
        yield general(form, settings.tol)
    else:
        yield from plan(form, settings.tol)


def _in_user_terms(check: Check, model: Model) -> Check:
    return check._replace(value=model.sign * (check.value + model.constant))


def _sole_value(problem: cp.Problem, point: Point) -> Array | None:
    variables = problem.variables()
    return point.x[0].reshape(variables[0].shape) if len(variables) == 1 else None


def _values(model: Model, point: Point) -> dict[int, Array]:
    values = {v.id: x.reshape(v.shape) for v, x in zip(model.variables, point.x, strict=True)}
    for variable in model.variables if model.caps else ():
        variable.save_value(values[variable.id])
    return values | {cap.variable.id: np.asarray(cap.lowest.value) for cap in model.caps}


def _report(
    problem: cp.Problem,
    model: Model | None,
    outcome: Outcome,
    duals: dict[int, Any],
    settings: Settings,
) -> Result:
    primal, x = {}, None
    # CVXPY uses this value only where there is no answer to evaluate.
    worst = math.inf if isinstance(problem.objective, cp.Minimize) else -math.inf
    value = worst if outcome.status == "infeasible" else -worst
    if outcome.status not in cp.settings.INF_OR_UNB:
        assert outcome.point is not None
        assert model is not None
        primal = _values(model, outcome.point)
        x = _sole_value(problem, outcome.point)
    write(problem, outcome.status, value, primal, duals, outcome.iterations, settings.seconds)
    history = [_in_user_terms(check, model) for check in outcome.history] if model else []
    value = float(problem.value)
    if history and primal and not math.isfinite(value):
        # A zero count's mean can be zero, or negative within tol, where CVXPY's logarithms fail.
        value = problem._value = history[-1].value
    figures = (value, outcome.certificate.gap, outcome.iterations, history)
    return Result(x, outcome.status, *figures, outcome.method, problem, outcome.message)


def _solve_for_cvxpy(problem: cp.Problem, verbose: bool | None = None, **options: Any) -> float:
    return solve(problem, **{"progress": verbose or None, **options}).value


cp.Problem.register_solve("sparse_recover", _solve_for_cvxpy)
