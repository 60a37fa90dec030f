"""The lasso on a correlated 1000×10,000 matrix, against skglm and celer."""

from functools import partial

import celer
import numpy as np
import skglm

import sparse_recover as sr
from benchmarks.regression import correlated_regression, lasso_gap, loosest_tolerance
from benchmarks.timing import Outcome, timed

GAP = 1e-6


def ours(A, y, lam):
    return sr.lasso(A, y, lam, tol=GAP).x


def race(nonzeros, correlation, seed):
    A, y = correlated_regression(1000, 10_000, nonzeros, correlation, seed)
    lam = 0.02 * np.abs(y @ A).max()
    gap = partial(lasso_gap, A, y, lam)

    def seconds(peer):
        def solve(tolerance):
            return peer.Lasso(lam / len(y), tol=tolerance, fit_intercept=False).fit(A, y).coef_

        return timed(partial(solve, loosest_tolerance(solve, lambda x: gap(x) <= GAP)))[0]

    peer_seconds, peer = min((seconds(peer), peer.__name__) for peer in (skglm, celer))
    our_seconds, x = timed(partial(ours, A, y, lam))
    case = f"lasso, 1000×10,000, correlation {correlation}, {np.count_nonzero(x)} non-zeros"
    return Outcome(case, peer, our_seconds, peer_seconds, 2, gap(x), GAP)


def run():
    yield race(50, 0.6, seed=0)
    yield race(100, 0.5, seed=1)
    yield race(100, 0.9, seed=2)
