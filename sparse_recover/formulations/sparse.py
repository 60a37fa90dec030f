"""The formulations that minimise ℓ1."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.checks import as_number
from sparse_recover.formulations.arguments import (
    as_transform,
    as_weights,
    is_auto,
    refuse_conflicts,
)
from sparse_recover.formulations.measurement import Measurement, measure
from sparse_recover.formulations.models import (
    L1,
    Family,
    l1_penalty,
    penalised,
    uncorrelated,
    within_radius,
)
from sparse_recover.formulations.refit import in_synthesis_form, refitted
from sparse_recover.formulations.selection import choose_multiple, fit_chosen, fit_within_noise
from sparse_recover.formulations.session import Session, interruptible
from sparse_recover.modeling import Result
from sparse_recover.operators.norms import column_norms, orthogonal_gain


def basis_pursuit(
    A: Any,
    y: Any,
    *,
    epsilon: float | None = None,
    sigma: Any = None,
    transform: Any = None,
    weights: Any = None,
    refit: bool = False,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """Minimise ‖x‖₁ subject to ‖Ax − y‖₂ ≤ epsilon, which by default is zero.

    `sigma` sets epsilon² = σ²(m + 2√(2m)) for m real measurements, and σ²(m + 2√m) for complex
    ones. "auto" takes the residual of `lasso`'s own choice. The other arguments are `lasso`'s.

    >>> basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2]).x
    array([0., 0., 2.])
    """
    refuse_conflicts(sigma, epsilon=epsilon)
    W = as_transform(transform)
    data = measure(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg, transform=W)
    session = Session(options, data.dtype)

    def fit(data: Measurement, penalty: L1) -> Result:
        if sigma is None or epsilon is not None:
            radius = 0.0 if epsilon is None else as_number(epsilon, "epsilon")
            return session.finish(within_radius(data, penalty, radius))
        return fit_within_noise(session, Family(data, penalty), refit)

    return _fit_and_refit(session, data, l1_penalty(data, W, weights), fit, refit)


def lasso(
    A: Any,
    y: Any,
    lam: float | None = None,
    *,
    sigma: Any = None,
    select: str | None = None,
    transform: Any = None,
    weights: Any = None,
    refit: bool = False,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """Minimise ½‖Ax − y‖² + lam‖x‖₁. Without `lam` it is chosen, and given in `Result.chosen`.

    Args:
        A: a matrix, or anything else that `operator` takes.
        sigma: the noise's standard deviation: one number, "auto", or one for each measurement,
            with infinity for a bad one.
        select: "cv", "gcv", "sure", "discrepancy" or "universal". By default SURE if `sigma` is
            known; otherwise GCV, or cross-validation on a real matrix with few rows.
        transform: penalise `transform @ x`.
        weights: a factor for each penalised entry; zero leaves it free.
        refit: finish with least squares on the support.
        shape: the shape of x, if A does not know it.
        real: keep x real although the data are complex.
        nonneg: keep x ≥ 0.
        options: for `solve`. `time_limit` covers the choice of weight too, and `executor` runs
            the folds of a cross-validation, as in `solve_many`.

    >>> lasso(np.eye(3), [3, -1, 0.5], 1).x
    array([2., 0., 0.])
    """
    refuse_conflicts(sigma, select, lam=lam)
    W = as_transform(transform)
    data = measure(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg, transform=W)
    session = Session(options, data.dtype)

    def fit(data: Measurement, penalty: L1) -> Result:
        if lam is not None:
            return session.finish(penalised(data, penalty, as_number(lam, "lam")))
        return fit_chosen(session, Family(data, penalty), select, refit)

    return _fit_and_refit(session, data, l1_penalty(data, W, weights), fit, refit)


@interruptible
def dantzig(
    A: Any,
    y: Any,
    *,
    bound: Any = None,
    sigma: Any = None,
    select: str | None = None,
    refit: bool = False,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    **options: Any,
) -> Result:
    """The Dantzig selector: minimise ‖x‖₁ subject to |Aᴴ(y − Ax)| ≤ bound.

    `bound` is one number or one per column. From `sigma`, column j's is σ‖aⱼ‖√(2 log p). Given
    neither, or given `select`, the multiple of ‖aⱼ‖ is chosen as `lasso` chooses its weight.
    `refit` gives the Gauss–Dantzig selector: least squares on the support, or with `sigma` on the
    columns where |xⱼ|‖aⱼ‖ > σ. The other arguments are `lasso`'s.
    """
    refuse_conflicts(sigma, select, bound=bound)
    data = measure(A, y, sigma=sigma, shape=shape, real=real, nonneg=nonneg).tempered()
    session = Session(options, data.dtype)
    floor: Any = 0.0
    if bound is not None:
        bound = as_weights(bound, "bound", data.A.dims, "the unknown")
    else:
        norms = column_norms(data.A)
        family = Family(data, L1(None, norms), dantzig=True)
        choice = choose_multiple(session, family, select, refit, estimate_first=is_auto(sigma))
        bound = choice.weight * norms
        session.chosen.update(
            bound=bound, multiple=choice.weight, sigma=choice.sigma, select=choice.select
        )
        if choice.select != "cv":
            floor = np.divide(choice.sigma, norms, out=np.full_like(norms, np.inf), where=norms > 0)
    result = session.finish(uncorrelated(data, L1(), bound))
    return refitted(session, data, result, floor) if refit else result


def _fit_and_refit(
    session: Session,
    data: Measurement,
    penalty: L1,
    fit: Callable[[Measurement, L1], Result],
    refit: bool,
) -> Result:
    if not refit:
        return fit(data, penalty)
    free, W = in_synthesis_form(data, penalty), penalty.transform
    result = refitted(session, free, fit(free, L1(None, penalty.weights)))
    if W is None or result.x is None:
        return result
    return replace(result, x=W.H @ result.x / orthogonal_gain(W))
