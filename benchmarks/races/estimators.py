"""The scikit-learn estimators, with an intercept, against peers that get centred data."""

import abess.linear
import numpy as np

from benchmarks.races import dantzig
from benchmarks.regression import correlated_regression
from benchmarks.timing import Outcome, timed
from sparse_recover.sklearn import BestSubset, DantzigSelector

ACCURACY = 1e-6


def selector(rows, columns, nonzeros):
    X, y = correlated_regression(rows, columns, nonzeros, 0.4, seed=6)
    A, centred = X - X.mean(axis=0), y - y.mean()
    bound = 0.1 * abs(centred @ A).max()
    ours, fitted = timed(lambda: DantzigSelector(bound / rows, standardize=False).fit(X, y))
    case = f"DantzigSelector, {rows:,}×{columns:,}"
    return dantzig.against_conic(case, A, centred, bound, ours, fitted.coef_, 2)


def subset(rows, columns, size):
    """Ours is proved best, and the peer's is not."""
    X, y = correlated_regression(rows, columns, size, 0.4, seed=6)
    ours, fitted = timed(lambda: BestSubset(size).fit(X, y))
    theirs, peer = timed(lambda: abess.linear.LinearRegression(support_size=size).fit(X, y))
    misfits = [np.linalg.norm(model.predict(X) - y) for model in (fitted, peer)]
    case = f"BestSubset, {rows:,}×{columns:,}, k = {size}"
    return Outcome(case, "abess", ours, theirs, 2, max(misfits[0] / misfits[1] - 1, 0), ACCURACY)


def run():
    yield from (selector(*sizes) for sizes in ((50, 120, 5), (300, 900, 25)))
    yield from (subset(*sizes) for sizes in ((200, 40, 6), (5000, 300, 10)))
