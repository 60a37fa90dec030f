"""Choose a weight along the exact path of a real matrix."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, length
from sparse_recover.formulations.models import Choice, Family
from sparse_recover.formulations.paths import exact_path, zero_weight
from sparse_recover.formulations.refit import refit_rows
from sparse_recover.formulations.session import Session
from sparse_recover.mapping import mapper
from sparse_recover.threads import run_split, serial_blas

FOLDS = 10
# The path is followed a stretch at a time, until the score has risen this far above its least.
_PER_DECADE, _STRETCH, _MOST_DECADES, _RISE = 10, 5, 12, 1.2
# Past this share of the rows, a fit all but interpolates and no longer changes.
_SATURATED = 0.9
# Past this share, each step is dear and overfits more, so this smaller rise is enough.
_DENSE, _DENSE_RISE = 0.6, 1.08
_PASSES_PER_FOLD = 10

# Weights → their scores, and the share of the possible support that the last one fills.
Scores = Callable[[Array], tuple[Array, float]]


def choose_on_path(session: Session, family: Family, select: str, refit: bool) -> Choice:
    A, y = without_centring(family.data.real_matrix, family.data.y.ravel())
    rows, sigma, path = len(y), family.data.sigma, exact_path(family)
    if rows < 2:
        raise ValueError("Cannot choose a weight from 1 sample; give the weight, or sigma.")

    solutions = partial(_solutions, path, refit, family.data.nonneg)

    def estimated(weights: Array) -> tuple[Array, float]:
        x = solutions(A, y, weights)
        misfit, used = _squares(A, y, x), np.count_nonzero(x, axis=1)
        filled = 1.0 if session.must_stop_searching() else filled_share(x[-1], rows)
        if select == "sure" and sigma is not None:
            return misfit + 2 * sigma**2 * used, filled
        # Less a standard deviation, or chance favours the fits that leave few rows free.
        free = np.maximum(rows - used, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return misfit / (free - np.sqrt(free)) ** 2, filled

    top = zero_weight(session, family)
    if select == "cv":
        fold = partial(_fold_errors, session, solutions, A, y)
        weights, scores = cross_validate(fold, folds(rows, FOLDS), A.size, top, session.executor)
        scores = scores.sum(axis=1)
        if session.executor is not None:
            # The workers' copies of the session cannot say that they were cut short.
            session.must_stop_searching()
    else:
        weights, scores = descend(estimated, top)
    weight = float(weights[np.argmin(scores)])
    if sigma is None:
        x = solutions(A, y, np.geomspace(top, weight, 4) if top else np.zeros(1))[-1]
        sigma = length(A @ x - y) / math.sqrt(max(rows - int(np.count_nonzero(x)), 1))
    return Choice(weight, sigma, select)


def _solutions(path: Any, refit: bool, nonneg: bool, A: Any, y: Array, weights: Array) -> Array:
    x = path(A, y, weights)
    return refit_rows(A, y, x, nonneg) if refit else x


def _fold_errors(
    session: Session, solutions: Any, A: Any, y: Array, trial: tuple[Array, Array]
) -> tuple[Array, float]:
    held, weights = trial
    if session.must_stop_searching():
        return np.full(len(weights), np.inf), 1.0
    # Correlations with noise grow as the root of the number of rows.
    x = solutions(A[~held], y[~held], weights * math.sqrt(1 - held.mean()))
    return _squares(A[held], y[held], x), filled_share(x[-1], len(y) - held.sum())


def cross_validate(
    fold: Callable[[tuple[Any, Array]], tuple[Array, float]],
    splits: Sequence[Any],
    entries: int,
    candidates: float | Array,
    executor: Any = None,
) -> tuple[Array, Array]:
    """The weights tried, and each split's errors as a column, for a matrix of `entries`.

    `fold` scores a split and some weights. `candidates` are the weights, or one to descend from.
    """
    errors: list[Array] = []
    with mapper(fold, executor) as map_round:

        def score(weights: Array) -> tuple[Array, float]:
            trials = [(split, weights) for split in splits]
            work = _PASSES_PER_FOLD * len(splits) * entries if executor is None else 0
            with serial_blas():
                parts = run_split(lambda i, j: map_round(trials[i:j]), len(splits), work)
            found, filled = zip(*itertools.chain(*parts), strict=True)
            errors.append(np.nan_to_num(np.column_stack(found), nan=np.inf, posinf=np.inf))
            return errors[-1].sum(axis=1), min(filled)

        if isinstance(candidates, np.ndarray):
            score(candidates)
        else:
            candidates, _ = descend(score, candidates)
    return candidates, np.concatenate(errors)


def descend(score: Scores, top: float) -> tuple[Array, Array]:
    """Weights falling from `top` until well past the best, and their scores."""
    weights, scores = np.zeros(0), np.zeros(0)
    while len(weights) < (_MOST_DECADES if top else 1) * _PER_DECADE:
        # The first stretch is longer, since the score can rise before it falls.
        steps = len(weights) + np.arange(_STRETCH if len(weights) else _PER_DECADE)
        more = top * 10.0 ** (-steps / _PER_DECADE)
        found, filled = score(more)
        weights = np.append(weights, more)
        scores = np.append(scores, np.where(np.isnan(found), np.inf, found))
        settled = abs(scores[-1] - scores[-2]) <= 0.01 * scores[-1] if scores[-1] < np.inf else True
        rise = _DENSE_RISE if filled >= _DENSE and scores[-1] > scores[-2] else _RISE
        if scores[-1] >= rise * scores.min() or (filled >= _SATURATED and settled):
            break
    return weights, scores


def filled_share(x: Array, rows: int) -> float:
    """How near a solution's support is to the largest possible."""
    used = np.count_nonzero(x)
    # With rows to spare, the last few columns may be short ones that matter.
    return used / rows if rows <= x.size else float(used == x.size)


def folds(rows: int, count: int) -> list[Array]:
    """Masks of the rows that each fold holds out, the same on every call."""
    labels = np.random.default_rng(0).permutation(rows) % count
    return [labels == fold for fold in range(min(count, rows))]


def rows_vouch_for_each_other(A: Any) -> bool:
    """False if a typical column lies mostly in one row, which the others then cannot predict."""
    squares = A * A
    peaks = squares.max(axis=0)
    peaks = peaks.toarray().ravel() if scipy.sparse.issparse(peaks) else peaks
    lonely = np.count_nonzero(2 * peaks > squares.sum(axis=0))
    return bool(2 * lonely <= np.count_nonzero(peaks))


def without_centring(A: Any, y: Array) -> tuple[Any, Array]:
    """The same problem in one row fewer, if every column and y sum to zero.

    Centred rows give away the sum of those held out, which would reward overfitting.
    """
    root = math.sqrt(len(y))
    if scipy.sparse.issparse(A) or len(y) < 3 or abs(y.sum()) > 1e-6 * root * length(y):
        return A, y
    if (np.abs(A.sum(axis=0)) > 1e-6 * root * np.linalg.norm(A, axis=0)).any():
        return A, y
    # The reflection that takes the constant vector to the first axis.
    return A[1:] - A[0] / (root + 1), y[1:] - y[0] / (root + 1)


def _squares(A: Any, y: Array, path: Array) -> Array:
    return np.square(A @ path.T - y[:, None]).sum(axis=0)
