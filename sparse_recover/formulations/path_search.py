"""Choose a weight along the exact path of a real matrix."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, length
from sparse_recover.formulations.cross_validation import (
    FOLDS,
    cross_validate,
    descend,
    filled_share,
    folds,
)
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import Choice, Family
from sparse_recover.formulations.paths import exact_path, zero_weight
from sparse_recover.formulations.refit import refit_rows
from sparse_recover.formulations.risk import least_sigma
from sparse_recover.formulations.session import Session


def choose_on_path(session: Session, family: Family, select: str, refit: bool) -> Choice:
    A, y = without_centring(family.data.real_matrix, family.data.y.ravel())
    # Only rows that were not rotated still have their own emphasis.
    emphasis = np.ones(len(y)) * (
        np.ravel(family.data.emphasis) if len(y) == family.data.size else 1
    )
    rows, sigma, path = len(y), family.data.sigma, exact_path(family)
    if rows < 2 and select != "sure":
        raise ValueError("Cannot choose a weight from 1 sample; give the weight, or sigma.")

    least = least_sigma(family) if select == "gcv" else 0.0
    solutions = partial(_solutions, path, refit, family.data.nonneg)

    def estimated(weights: Array) -> tuple[Array, float]:
        if session.must_stop_searching():
            return np.full(len(weights), np.inf), 1.0
        x = solutions(A, y, weights)
        misfit, used = _squares(A, y, x).sum(axis=0), np.count_nonzero(x, axis=1)
        filled = filled_share(x[-1], rows)
        if select == "sure" and sigma is not None:
            return misfit + 2 * sigma**2 * used, filled
        # Less a standard deviation, or chance favours the fits that leave few rows free.
        free = np.maximum(rows - used, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.maximum(misfit, least**2 * free) / (free - np.sqrt(free)) ** 2, filled

    top = zero_weight(session, family)
    if select == "cv":
        fold = partial(_fold_errors, session, solutions, A, y, emphasis)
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
    session: Session, solutions: Any, A: Any, y: Array, emphasis: Array, trial: tuple[Array, Array]
) -> tuple[Array, float]:
    held, weights = trial
    if session.must_stop_searching():
        return np.full(len(weights), np.inf), 1.0
    # Correlations with noise grow as the root of the number of rows.
    x = solutions(A[~held], y[~held], weights * math.sqrt(1 - held.mean()))
    return emphasis[held] ** 2 @ _squares(A[held], y[held], x), filled_share(
        x[-1], len(y) - held.sum()
    )


def rows_vouch_for_each_other(data: Measurement) -> bool:
    """False if a typical column lies mostly in one row, which the others then cannot predict."""
    A = data.real_matrix
    squares = A * A * np.reshape(data.emphasis**2, (-1, 1))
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
    return np.square(A @ path.T - y[:, None])
