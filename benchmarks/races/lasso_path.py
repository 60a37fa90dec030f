"""A 100-point lasso path, down to a fiftieth of the largest weight, against celer and sklearn."""

from functools import partial

import numpy as np
from celer import celer_path
from sklearn.linear_model import lasso_path as sklearn_path

import sparse_recover as sr
from benchmarks.regression import correlated_regression, lasso_gap
from benchmarks.timing import Outcome, seconds_when_accurate, timed

GAP = 1e-6


def ours(A, y, lams):
    return sr.lasso_path(A, y, lams, tol=GAP).x


def race(rows, columns, nonzeros, seed):
    A, y = correlated_regression(rows, columns, nonzeros, 0.6, seed)
    lams = np.abs(y @ A).max() * np.geomspace(1, 0.02, 100)
    peers = {
        "celer": lambda tol: celer_path(A, y, "lasso", alphas=lams / rows, tol=tol)[1].T,
        "scikit-learn": lambda tol: (
            sklearn_path(A, y, alphas=lams / rows, tol=tol, max_iter=100_000)[1].T
        ),
    }

    def worst_gap(path):
        return max(lasso_gap(A, y, lam, x) for lam, x in zip(lams, path, strict=True))

    our_seconds, path = timed(partial(ours, A, y, lams))
    for peer, solve in peers.items():
        peer_seconds = seconds_when_accurate(solve, lambda path: worst_gap(path) <= GAP)
        case = f"lasso path, {rows}×{columns:,}, 100 points"
        yield Outcome(case, peer, our_seconds, peer_seconds, 2, worst_gap(path), GAP)


def run():
    yield from race(200, 2000, 20, seed=0)
    yield from race(1000, 10_000, 50, seed=1)
