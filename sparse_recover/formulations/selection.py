"""Which rule sets a weight, a radius or a bound that was not given."""

import math
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.checks import as_choice
from sparse_recover.estimators import estimate_sigma
from sparse_recover.formulations.models import L1, Choice, Family, within_radius
from sparse_recover.formulations.path_search import choose_on_path, rows_vouch_for_each_other
from sparse_recover.formulations.session import Session, interruptible
from sparse_recover.formulations.trial_search import (
    choose_by_discrepancy,
    choose_by_folds,
    choose_by_risk,
)
from sparse_recover.modeling import Result
from sparse_recover.operators.norms import atom_norms, column_norms
from sparse_recover.solvers.explicit.factor import is_large_and_sparse

RULES = ("cv", "gcv", "sure", "discrepancy", "universal")
# With more rows than this, in all or per column, GCV on one path stands in for ten folds.
_MOST_ROWS, _MOST_ROWS_PER_COLUMN = 500, 5
# The Dantzig selector's own path is followed only if its support cannot outgrow this.
_MOST_ON_SELECTOR_PATH = 64
# Rounding could put a bound that is met exactly out of reach.
_ROOM = 1 + 1e-6


def choose(session: Session, family: Family, select: str | None, refit: bool = False) -> Choice:
    """With no noise the weight is zero, standing for the least penalty among exact fits."""
    data = family.data
    select = _default_rule(family, refit) if select is None else as_choice(select, "select", RULES)
    if select == "universal" and not isinstance(family.penalty, L1):
        raise ValueError('select="universal" is for ℓ1 penalties; use "sure", "gcv" or "cv".')
    if data.sigma == 0 or not data.y.any():
        return Choice(0.0, data.sigma or 0.0, select)
    if data.sigma is None and select not in ("cv", "gcv"):
        with_sigma = replace(data, sigma=noise_level(session, family))
        return choose(session, replace(family, data=with_sigma), select, refit)
    if select == "universal":
        return _universal(family)
    if select == "discrepancy":
        return choose_by_discrepancy(session, family)
    # The lasso has the selector's constraint and nearly its answer, and is far quicker to solve.
    lasso = replace(family, dantzig=False)
    if _has_exact_path(family):
        followed = family if min(data.A.shape) <= _MOST_ON_SELECTOR_PATH else lasso
        return choose_on_path(session, followed, select, refit and select == "cv")
    if select == "cv":
        return choose_by_folds(session, lasso)
    choice = choose_by_risk(session, lasso, select)
    return replace(choice, problem=None) if family.dantzig else choice


@interruptible
def fit_chosen(session: Session, family: Family, select: str | None, refit: bool = False) -> Result:
    """Choose the weight of a penalised problem, and solve it."""
    choice = choose(session, family, select, refit)
    if choice.weight or choice.sigma:
        problem = choice.problem or family.problem(choice.weight)
    else:
        problem = within_radius(family.data, family.penalty, 0)
    return session.finish(problem, lam=choice.weight, sigma=choice.sigma, select=choice.select)


@interruptible
def fit_within_noise(session: Session, family: Family, refit: bool) -> Result:
    """The least penalty within the noise's length of y, or within the best fit's residual."""
    data = family.data
    if data.sigma is not None:
        # Two standard deviations above the mean of the noise's squared length.
        spread = math.sqrt(data.size if data.has_complex_noise else 2 * data.size)
        radius = data.sigma * math.sqrt(data.size + 2 * spread)
        problem = within_radius(data, family.penalty, radius)
        return session.finish(problem, epsilon=radius, sigma=data.sigma)
    choice = choose(session, family, None, refit)
    x = _penalised_fit(session, family, choice)
    radius = length(data.residual(x)) if choice.weight or choice.sigma else 0.0
    problem = within_radius(data, family.penalty, radius)
    problem.variables()[0].value = x
    return session.finish(problem, epsilon=radius, sigma=choice.sigma, select=choice.select)


def choose_multiple(
    session: Session, family: Family, select: str | None, refit: bool, *, estimate_first: bool
) -> Choice:
    """A Dantzig selector's bounds as a multiple of the column norms, which `family` holds."""
    data = family.data
    if estimate_first:
        family = replace(family, data=replace(data, sigma=noise_level(session, family)))
    choice = choose(session, family, select, refit)
    if not data.nonneg or data.sigma is not None:
        return choice
    # With x ≥ 0 a small bound may have no solution, so it is raised to one that the lasso meets.
    x = _penalised_fit(session, replace(family, dantzig=False), replace(choice, problem=None))
    seen = family.weights > 0
    met = np.abs(data.A.apply_adjoint(data.residual(x)))[seen] / family.weights[seen]
    return replace(choice, weight=float(np.max(_ROOM * met, initial=choice.weight)))


def noise_level(session: Session, family: Family) -> float:
    """σ as given, or else from the residual at the weight that predicts best."""
    data = family.data
    if data.sigma is not None:
        return data.sigma
    A = data.A
    if A.row_gain and A.column_gain and not family.is_plain_l1:
        # Denoising in disguise, where fits come too near the data for their residual to tell.
        return estimate_sigma(A.H @ data.y) / math.sqrt(A.row_gain)
    return choose(session, replace(family, dantzig=False), None).sigma


def _penalised_fit(session: Session, family: Family, choice: Choice) -> Array | None:
    problem = choice.problem or family.problem(choice.weight)
    return session.trial(problem, tol=1e-4, max_iter=1000).x


def _default_rule(family: Family, refit: bool) -> str:
    data = family.data
    if family.dantzig and data.sigma is not None:
        return "universal"
    if (refit or data.sigma is None) and _has_exact_path(family):
        small = data.size <= min(_MOST_ROWS, _MOST_ROWS_PER_COLUMN * data.A.shape[1])
        if (small or refit) and rows_vouch_for_each_other(data):
            return "cv"
    # SURE and GCV judge the shrunk fit, whose best support is too large to refit.
    return "universal" if refit else "gcv" if data.sigma is None else "sure"


def _has_exact_path(family: Family) -> bool:
    matrix = family.data.real_matrix if family.is_plain_l1 else None
    return matrix is not None and not is_large_and_sparse(matrix)


def _universal(family: Family) -> Choice:
    """The weight that noise alone is unlikely to pass in any column."""
    data, penalty = family.data, family.penalty
    assert isinstance(penalty, L1)
    assert data.sigma is not None
    if family.dantzig:
        size, largest = data.A.shape[1], 1.0
    else:
        W = penalty.transform
        norms = column_norms(data.A) if W is None else atom_norms(data.A, W) / W.norm**2
        weights = np.broadcast_to(penalty.weights, norms.shape)
        size, largest = norms.size, np.max(norms[weights > 0] / weights[weights > 0], initial=0)
    weight = data.sigma * math.sqrt(2 * math.log(size)) * float(largest)
    return Choice(weight, data.sigma, "universal")
