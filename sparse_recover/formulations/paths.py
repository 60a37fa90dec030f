"""Solutions along a sequence of weights or bounds, each started from the one before."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.checks import as_array, as_count, as_number
from sparse_recover.formulations.measurement import measure
from sparse_recover.formulations.models import Family, l1_penalty
from sparse_recover.formulations.refit import fit_support
from sparse_recover.formulations.session import Session
from sparse_recover.modeling.warning import warned
from sparse_recover.solvers import explicit
from sparse_recover.solvers.driving.driver import INTERRUPTED, STOPPED_BY_CALLBACK


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """A sequence of solutions.

    Attributes:
        values: the weights or bounds.
        x: the solution at each, along the first axis; NaN if there is none or it was not reached.
        statuses: the status of each.
    """

    values: Array
    x: Array
    statuses: tuple[str, ...]

    def __repr__(self) -> str:
        span = f"{self.values[0]:.4g} to {self.values[-1]:.4g}"
        return f"<Path of {len(self.x)} from {span}, {self.statuses.count('optimal')} optimal>"


def lam_max(
    A: Any,
    y: Any,
    *,
    weights: Any = None,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
) -> float:
    """The least `lam` of `lasso`, and `bound` of `dantzig`, at which the answer is zero.

    Entries with a zero weight are fitted first, and stay free. `nonneg` lowers only the lasso's:
    leave it out for the selector's bound.

    >>> lam_max([[1, 0], [0, 2]], [3, -2])
    4.0
    """
    data = measure(A, y, shape=shape, real=real, nonneg=nonneg)
    return zero_weight(Session({}), Family(data, l1_penalty(data, None, weights)))


def lasso_path(
    A: Any,
    y: Any,
    lams: Any = None,
    *,
    count: int = 100,
    ratio: float = 1e-3,
    weights: Any = None,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Path:
    """`lasso` at each of `lams`; by default `count` of them, from `lam_max` to `ratio` of it."""
    data = measure(A, y, shape=shape, real=real, nonneg=nonneg)
    family, session = Family(data, l1_penalty(data, None, weights)), Session(options)
    return _path(session, family, _values(session, family, lams, "lams", count, ratio))


def dantzig_path(
    A: Any,
    y: Any,
    bounds: Any = None,
    *,
    count: int = 100,
    ratio: float = 1e-3,
    weights: Any = None,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Path:
    """`dantzig` at each of `bounds`, by default spaced as in `lasso_path`.

    With `weights`, such as the column norms, column j's bound is multiplied by weights[j].
    """
    data = measure(A, y, shape=shape, real=real, nonneg=nonneg)
    family, session = Family(data, l1_penalty(data, None, weights), dantzig=True), Session(options)
    return _path(session, family, _values(session, family, bounds, "bounds", count, ratio))


def zero_weight(session: Session, family: Family) -> float:
    """The least weight at which every penalised entry is zero."""
    data, weights = family.data, family.weights.reshape(family.data.A.dims)
    free, _ = fit_support(
        session, replace(data, nonneg=False) if family.dantzig else data, weights == 0
    )
    correlations = data.A.apply_adjoint(-data.residual(free) if free.any() else data.y)
    sizes = correlations if data.nonneg and not family.dantzig else np.abs(correlations)
    penalised = family.weights > 0
    return float(np.max(sizes[penalised] / family.weights[penalised], initial=0))


def exact_path(family: Family) -> Callable[[Any, Array, Array], Array]:
    """(A, y, decreasing values) → solutions, for a real matrix. Unsolved rows are NaN."""
    follow = explicit.dantzig_path if family.dantzig else explicit.lasso_path
    return partial(_followed, follow, family.weights, family.data.nonneg)


def _followed(follow: Any, weights: Array, nonneg: bool, A: Any, y: Array, values: Array) -> Array:
    return follow(A, y, weights, values, nonneg)


def _values(
    session: Session, family: Family, given: Any, name: str, count: int, ratio: float
) -> Array:
    if given is None:
        if as_number(ratio, "ratio", positive=True) > 1:
            raise ValueError(f"ratio must be at most 1, got {ratio}.")
        return zero_weight(session, family) * np.geomspace(1, ratio, as_count(count, "count"))
    values = with_precision(as_array(given, name, real=True), False)
    if values.squeeze().ndim > 1 or values.min() < 0:
        raise ValueError(f"{name} must be a list of numbers, none of them negative.")
    return values.flatten()


def _path(session: Session, family: Family, values: Array) -> Path:
    data = family.data
    as_number(session.options.get("tol", 1), "tol", positive=True)
    order = np.argsort(-values, kind="stable")
    x = np.full((len(values), data.A.shape[1]), np.nan, complex if data.is_complex else float)
    # The exact path takes no limits or callbacks, and meets any tolerance.
    if data.real_matrix is not None and set(session.options) <= {"tol"}:
        x[order] = exact_path(family)(data.real_matrix, data.y.ravel(), values[order])
    unsolved = np.isnan(x[:, 0])
    statuses = ["user_limit" if missing else "optimal" for missing in unsolved]
    weight = cp.Parameter(nonneg=True)
    problem, failure = family.problem(weight), None
    for k in order[unsolved[order]]:
        weight.value = values[k]
        result = session.quietly(problem)
        statuses[k] = result.status
        x[k] = np.nan if result.x is None else result.x.ravel()
        if result.status != "optimal":
            failure = result
        if result.message in (INTERRUPTED, STOPPED_BY_CALLBACK) or not session.remaining():
            message = result.message or "Stopped at the time limit; raise time_limit."
            if "user_limit" in statuses:
                failure = replace(result, status="user_limit", message=message)
            break
    if failure is not None:
        warned(failure)
    return Path(values, x.reshape(len(values), *data.A.dims), tuple(statuses))
