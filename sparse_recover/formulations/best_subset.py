"""Least squares on the best few columns."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cvxpy as cp

from sparse_recover.checks import as_choice, as_number
from sparse_recover.formulations.arguments import is_per_measurement, refuse_conflicts
from sparse_recover.formulations.criteria import PER_COLUMN, criterion_costs
from sparse_recover.formulations.measurement import Measurement, measure
from sparse_recover.formulations.models import penalised, within_budget
from sparse_recover.modeling import Result, l0, solve
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.iterate import Method
from sparse_recover.solvers.subset import (
    Incumbent,
    SubsetProblem,
    branch_and_bound,
    every_size,
    planning,
)
from sparse_recover.solvers.subset.noise import estimate_noise

__all__ = ["best_subset", "best_subsets"]


def best_subset(
    A: Any,
    y: Any,
    *,
    k: int | None = None,
    lam: float | None = None,
    criterion: str | None = None,
    sigma: Any = None,
    method: str = "exact",
    keep: Any = (),
    nonneg: bool = False,
    real: bool = False,
    shape: Any = None,
    time_limit: float | None = None,
    **options: Any,
) -> Result:
    """Least squares with at most `k` non-zeros, or min ½‖Ax − y‖² + lam‖x‖₀.

    The status "optimal" means proved. Otherwise `gap` bounds the excess, and may be infinite.

    Args:
        criterion: in place of `k` or `lam`: "aic", "bic", "ric", "ebic" or "donoho-johnstone".
        sigma: the noise level for `criterion`, which estimates it if it is not given.
            Alone it means "ric": lam = σ² log p, for p columns.
        method: "exact", or a heuristic: "swap", "forward", "omp" or "htp".
        keep: the flat indices, or a mask, of columns that are always in the model.
            They do not count towards `k` and cost nothing.
        time_limit: in seconds; 60 by default for the exact search.
        options: for `solve`.

    >>> A = [[1, 0, 2 / 3], [0, 1, 2 / 3], [0, 0, 1 / 3]]
    >>> best_subset(A, [1, 1, 0], k=2).x.nonzero()[0]
    array([0, 1])
    """
    as_choice(method, "method", ["exact", *planning.HEURISTICS])
    refuse_conflicts(None if criterion else sigma, k=k, lam=lam, criterion=criterion)
    if k is None and lam is None:
        if criterion is None and sigma is None:
            raise ValueError('Say how many columns to select: pass k, lam or criterion="ebic".')
        criterion = as_choice("ric" if criterion is None else criterion, "criterion", PER_COLUMN)
    data = measure(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg)
    problem = _subset_problem(data, keep, k, 0.0 if lam is None else lam)
    chosen: dict[str, Any] = {}
    if criterion is not None:
        chosen["sigma"] = data.sigma
        if data.sigma is None:
            chosen["sigma"], time_limit = _timed_noise(problem, time_limit)
        problem = replace(problem, costs=criterion_costs(problem, criterion, chosen["sigma"]))
        if criterion != "ebic":
            lam = chosen["lam"] = float(problem.costs[min(1, problem.k)])

    def plan(form: Form) -> list[Method]:
        if method == "exact":
            return [planning.proof(form, problem, branch_and_bound(problem))]
        return [planning.heuristic(form, problem, method)]

    if lam is not None:
        model = penalised(data, _counter(problem), as_number(lam, "lam"))
    else:
        # No model states EBIC's penalty, but its answer is the best subset of its own size.
        size = cp.Parameter(nonneg=True, name="k", value=problem.k)
        model = within_budget(data, _counter(problem), size)
    result = solve(model, time_limit=time_limit, **_planned(data, options, plan))
    if criterion == "ebic":
        size.value = chosen["k"] = int(_counter(problem)(model.variables()[0]).value)
    return replace(result, chosen=chosen)


def best_subsets(
    A: Any,
    y: Any,
    *,
    k: int | None = None,
    sigma: Any = None,
    keep: Any = (),
    nonneg: bool = False,
    real: bool = False,
    shape: Any = None,
    **options: Any,
) -> list[Result]:
    """The best subset of every size in one exact search: entry s has at most s non-zeros.

    `k` is the largest size, by default all the columns outside `keep`. An array `sigma` weights
    the measurements. Each result has its own status and gap, so small sizes can be proved when
    a limit stops the search. They share the `problem` and `history` of the largest size.
    """
    if sigma is not None and not is_per_measurement(sigma):
        raise ValueError("sigma only weights the measurements here; pass one for each, or none.")
    data = measure(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg)
    problem = _subset_problem(data, keep, k, 0.0)
    points: list[Incumbent] = []

    def largest(steps: Iterator[list[Incumbent]]) -> Iterator[Incumbent]:
        for points[:] in steps:
            # The search is over only when every size is proved, so report the worst gap.
            yield replace(max(points, key=planning.relative_gap), x=points[-1].x)

    def plan(form: Form) -> list[Method]:
        return [planning.proof(form, problem, largest(every_size(problem)))]

    whole = solve(
        within_budget(data, _counter(problem), problem.k), **_planned(data, options, plan)
    )
    assert whole.x is not None
    return [
        replace(
            whole,
            x=point.x.reshape(data.A.dims).astype(whole.x.dtype),
            value=point.value,
            gap=planning.relative_gap(point),
            status="optimal" if point.proved else whole.status,
            message="" if point.proved else whole.message,
            chosen={"k": size},
        )
        for size, point in enumerate(points)
    ]


def _subset_problem(data: Measurement, keep: Any, k: int | None, lam: float) -> SubsetProblem:
    A = planning.flattened(data.A)
    keep = () if keep is None else keep
    return SubsetProblem.of(A, data.y, k=k, lam=lam, keep=keep, nonneg=data.nonneg)


def _counter(problem: SubsetProblem) -> Callable[[cp.Expression], cp.Expression]:
    if problem.counted.all():
        return l0
    return lambda x: l0(cp.vec(x, "C")[problem.counted] if problem.counted.any() else 0)


def _timed_noise(problem: SubsetProblem, time_limit: float | None) -> tuple[float, float | None]:
    """An estimate of σ made in half of the time, and the time that is left."""
    if time_limit is None or time_limit == math.inf:
        return estimate_noise(problem, time_limit or planning.DEFAULT_SECONDS), time_limit
    deadline = time.perf_counter() + as_number(time_limit, "time_limit")
    return estimate_noise(problem, time_limit / 2), max(deadline - time.perf_counter(), 0.0)


def _planned(
    data: Measurement, options: dict[str, Any], plan: Callable[[Form], list[Method]]
) -> dict[str, Any]:
    if options.get("solver") not in (None, "auto", "matrix-free"):
        raise ValueError(f"{options['solver']} cannot select subsets; choose a method= instead.")
    return {"dtype": data.dtype, **options, "solver": plan}
