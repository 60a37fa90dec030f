"""Choose a weight through any operator, by a few loose and warm solves."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.optimize

from sparse_recover.arrays import Array, inner, rms
from sparse_recover.estimators import estimate_sigma
from sparse_recover.formulations import risk
from sparse_recover.formulations.cross_validation import folds
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import L1, Choice, Family
from sparse_recover.formulations.session import Session
from sparse_recover.mapping import mapper
from sparse_recover.operators.norms import orthogonal_gain

_TOL, _MOST_ITERATIONS = 1e-3, 300
# Trial weights lie on a ladder with this ratio, at most this many rungs from the first guess.
_STEP, _MOST_RUNGS = 3.0, 11
# A smaller gain in the score is within the error of a loose solve.
_LEAST_GAIN = 1e-4
# The probe's size against the residual's: large enough to stand above that error too.
_NUDGE = 0.5
# Several probes are averaged until they hold this many numbers.
_ENOUGH_PROBED, _MOST_PROBES = 1024, 4
_FOLDS = 5
# A pilot fit leaves out one of these folds, and has this share of the first guess as its weight.
_PILOT_FOLDS, _PILOT_SHARE = 10, 0.03


class _Fit:
    """One problem, re-solved warm at each weight."""

    def __init__(self, session: Session, family: Family, weight: cp.Parameter) -> None:
        self._session, self._weight = session, weight
        self.problem = family.problem(weight)

    def solution(self, weight: float, tol: float = _TOL) -> Array | None:
        self._weight.value = weight
        return self._session.trial(self.problem, tol, _MOST_ITERATIONS).x


def choose_by_risk(session: Session, family: Family, select: str) -> Choice:
    """Minimise SURE or GCV, with the degrees of freedom read from the response to a probe."""
    data, weight, nudge = family.data, cp.Parameter(nonneg=True), cp.Parameter()
    probes = risk.white_probes(data, min(math.ceil(_ENOUGH_PROBED / data.size), _MOST_PROBES))
    fit = _Fit(session, family, weight)
    # Separate chains of warm starts stop equally short, so their errors cancel in a difference.
    nudged = [
        _Fit(session, replace(family, data=replace(data, y=data.y + nudge * probe)), weight)
        for probe in probes
    ]
    trials: dict[int, risk.Trial] = {}
    like_noise, least = probes, _tested_floor(session, family) if select == "gcv" else 0.0

    def scores_with(rung: int, value: float) -> dict[int, float]:
        nonlocal like_noise
        fitted = data.A @ fit.solution(value)
        nudge.value = size = _NUDGE * (max(rms(fitted - data.y), least) or 1e-9 * rms(data.y))
        responses = [(data.A @ other.solution(value) - fitted) / size for other in nudged]
        trials[rung] = risk.Trial(fitted - data.y, responses)
        best = min(trials, key=lambda k: risk.score(family, trials[k], like_noise, select, least))
        like_noise = risk.like_the_noise(data, trials[best], probes)
        return {
            k: risk.score(family, trial, like_noise, select, least) for k, trial in trials.items()
        }

    weight.value, rung = _climb(session, first_guess(family), scores_with)
    sigma = risk.noise_level(data, trials[rung], like_noise) if data.sigma is None else data.sigma
    return Choice(float(weight.value), sigma, select, fit.problem)


def _tested_floor(session: Session, family: Family) -> float:
    """The floor under the noise level, unless a fit predicts held-out samples better than that.

    High tones pass for noise, and so do the interleaved colours that a mask leaves.
    """
    data, penalty, floor = family.data, family.penalty, risk.least_sigma(family)
    W = penalty.transform if isinstance(penalty, L1) else None
    if not floor or (orthogonal_gain(data.A) and (W is None or orthogonal_gain(W))):
        return floor
    held = folds(data.size, _PILOT_FOLDS)[0].reshape(data.A.dimsd)
    pilot = _Fit(session, replace(family, data=data.rows(~held)), cp.Parameter(nonneg=True))
    x = pilot.solution(_PILOT_SHARE * first_guess(family))
    return 0.0 if rms(data.residual(x)[held]) < floor else floor


def choose_by_folds(session: Session, family: Family) -> Choice:
    """Minimise the error in predicting measurements that were held out."""
    data = family.data
    if data.size < 2:
        raise ValueError("Cannot cross-validate 1 sample; give the weight, or sigma.")
    masks = [held.reshape(data.A.dimsd) for held in folds(data.size, _FOLDS)]
    errors: dict[int, float] = {}
    with mapper(partial(_fold_error, session, family, masks, {}), session.executor) as score:

        def scores_with(rung: int, value: float) -> dict[int, float]:
            errors[rung] = sum(score([(fold, value) for fold in range(len(masks))]))
            return errors

        value, rung = _climb(session, first_guess(family), scores_with)
    # The error of prediction, which bounds the noise level from above.
    return Choice(value, data.sigma or math.sqrt(errors[rung] / data.size), "cv")


def _fold_error(
    session: Session,
    family: Family,
    masks: list[Array],
    fits: dict[int, _Fit],
    trial: tuple[int, float],
) -> float:
    """One fold's squared error at one weight. Each worker keeps the `fits` that it has made."""
    (fold, weight), data = trial, family.data
    held = masks[fold]
    if fold not in fits:
        kept = replace(family, data=data.rows(~held))
        fits[fold] = _Fit(session, kept, cp.Parameter(nonneg=True))
    x = fits[fold].solution(weight * math.sqrt(1 - held.mean()))
    miss = (data.emphasis * data.residual(x))[held]
    return inner(miss, miss)


def choose_by_discrepancy(session: Session, family: Family) -> Choice:
    """The weight whose residual is as long as the noise, or the one that comes nearest."""
    data, weight = family.data, cp.Parameter(nonneg=True)
    assert data.sigma
    fit, guess, sigma = _Fit(session, family, weight), first_guess(family), data.sigma
    excesses: dict[float, float] = {}

    def excess(rung: float) -> float:
        if rung not in excesses:
            if excesses and session.must_stop_searching():
                return 0.0
            x = fit.solution(guess * _STEP**rung, _TOL / 10)
            # Only too small a bound leaves a selector with no solution.
            excesses[rung] = -1.0 if x is None else rms(data.residual(x)) / sigma - 1
        return excesses[rung]

    rung, direction = 0.0, -math.copysign(1, excess(0))
    while excess(rung) * direction < 0 and abs(rung) < _MOST_RUNGS:
        rung += direction
    if excess(rung) * direction > 0:
        rung = scipy.optimize.brentq(excess, rung - direction, rung, xtol=3e-3)
    weight.value = value = guess * _STEP**rung
    return Choice(value, sigma, "discrepancy", fit.problem)


def first_guess(family: Family) -> float:
    """The weight that matches the noise's correlation with a typical column."""
    data, penalty = family.data, family.penalty
    sigma = data.sigma or _rough_sigma(data) or 0.01 * rms(data.y)
    guess = sigma * rms(data.A.apply_adjoint(data.emphasis * risk.white_probes(data, 1)[0]))
    if isinstance(penalty, L1):
        guess /= np.mean(penalty.weights) or 1
        guess /= 1 if penalty.transform is None else penalty.transform.norm
    return float(guess)


def _rough_sigma(data: Measurement) -> float:
    """Rather too high than too low, since GCV is blind at weights far below the noise."""
    if data.has_complex_noise or data.size < 3:
        return estimate_sigma(data.y)
    # Unlike a median, this sees noise that is loud in only part of y.
    return rms(np.diff(data.y.ravel(), 2)) / math.sqrt(6)


def _climb(
    session: Session, guess: float, scores_with: Callable[[int, float], dict[int, float]]
) -> tuple[float, int]:
    """Try rungs until the best has both neighbours. Returns the refined weight and that rung."""
    rung: Any = 0
    while rung is not None:
        scores = scores_with(rung, guess * _STEP**rung)
        best = min(scores, key=lambda k: (scores[k], -k))
        rung = None if session.must_stop_searching() else _next_rung(scores, best)
    above, here, below = (scores.get(best + k, math.inf) for k in (1, 0, -1))
    offset = 0.0
    if 0 < here < min(above, below) and max(above, below) < math.inf:
        # The vertex of a parabola through the logarithms.
        rise, fall = math.log(above / here), math.log(below / here)
        offset = (fall - rise) / (2 * (fall + rise))
    return guess * _STEP ** (best + offset), best


def _next_rung(scores: dict[int, float], best: int) -> int | None:
    for direction in (-1, 1):
        if best + direction in scores or abs(best) >= _MOST_RUNGS:
            continue
        behind = scores.get(best - direction, scores.get(best - 2 * direction))
        if behind is None:
            return best + direction
        # Far above the noise the score falls as the weight squared, and rungs can be skipped.
        if behind > _STEP**1.5 * scores[best] and best + 2 * direction not in scores:
            return best + 2 * direction
        if behind > (1 + _LEAST_GAIN) * scores[best]:
            return best + direction
    return None
