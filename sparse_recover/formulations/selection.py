"""Which rule sets a weight, a radius or a bound that was not given."""

import math
from dataclasses import replace

import numpy as np

from sparse_recover.checks import as_choice
from sparse_recover.estimators import estimate_sigma
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import L1, Choice, Family, within_radius
from sparse_recover.formulations.norms import atom_norms, column_norms
from sparse_recover.formulations.path_search import choose_on_path, rows_vouch_for_each_other
from sparse_recover.formulations.session import Session
from sparse_recover.formulations.trial_search import (
    choose_by_discrepancy,
    choose_by_folds,
    choose_by_risk,
)
from sparse_recover.modeling import Result

RULES = ("cv", "gcv", "sure", "discrepancy", "universal")
# With more rows than this, in all or per column, GCV on one path stands in for ten folds.
_MOST_ROWS, _MOST_ROWS_PER_COLUMN = 500, 5


def choose(session: Session, family: Family, select: str | None, refit: bool = False) -> Choice:
    """A weight of zero stands for its limit, the least penalty among exact fits."""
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
    if _has_exact_path(family):
        return choose_on_path(session, family, select, refit and select == "cv")
    # The lasso has the selector's constraint and nearly its answer, and is far quicker to solve.
    lasso = replace(family, dantzig=False)
    if select == "cv":
        return choose_by_folds(session, lasso)
    choice = choose_by_risk(session, lasso, select)
    return replace(choice, problem=None) if family.dantzig else choice


def fit_chosen(session: Session, family: Family, choice: Choice) -> Result:
    """Solve a penalised problem at the weight that was chosen for it."""
    problem = choice.problem or (
        family.problem(choice.weight)
        if choice.weight
        else within_radius(family.data, family.penalty, 0)
    )
    return session.finish(problem, lam=choice.weight, sigma=choice.sigma, select=choice.select)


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


def noise_radius(data: Measurement, sigma: float) -> float:
    """The noise's length, at two standard deviations above the mean of its square."""
    spread = math.sqrt(data.size if data.has_complex_noise else 2 * data.size)
    return sigma * math.sqrt(data.size + 2 * spread)


def _default_rule(family: Family, refit: bool) -> str:
    data = family.data
    if family.dantzig and data.sigma is not None:
        return "universal"
    if (refit or data.sigma is None) and _has_exact_path(family):
        small = data.size <= min(_MOST_ROWS, _MOST_ROWS_PER_COLUMN * data.A.shape[1])
        if (small or refit) and rows_vouch_for_each_other(data.real_matrix):
            return "cv"
    # SURE and GCV judge the shrunk fit, whose best support is too large to refit.
    return "universal" if refit else "gcv" if data.sigma is None else "sure"


def _has_exact_path(family: Family) -> bool:
    return family.is_plain_l1 and family.data.real_matrix is not None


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
