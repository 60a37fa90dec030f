"""The lasso on a correlated matrix, against the fastest of skglm, celer and scikit-learn."""

from functools import partial

import celer
import numpy as np
import skglm
import sklearn.linear_model

import sparse_recover as sr
from benchmarks.regression import correlated_regression, lasso_gap
from benchmarks.timing import Outcome, seconds_when_accurate, timed

GAP = 1e-6
PEERS = (skglm, celer, sklearn.linear_model)


def ours(A, y, lam):
    return sr.lasso(A, y, lam, tol=GAP).x


def race(nonzeros, correlation, seed, shape=(1000, 10_000), share=0.02):
    A, y = correlated_regression(*shape, nonzeros, correlation, seed)
    lam = share * np.abs(y @ A).max()
    gap = partial(lasso_gap, A, y, lam)

    def seconds(peer):
        def solve(tolerance):
            options = {"max_iter": 10**5} if peer is sklearn.linear_model else {}
            model = peer.Lasso(lam / len(y), tol=tolerance, fit_intercept=False, **options)
            return model.fit(A, y).coef_

        return seconds_when_accurate(solve, lambda x: gap(x) <= GAP)

    peer_seconds, peer = min((seconds(peer), peer.__name__.split(".")[0]) for peer in PEERS)
    our_seconds, x = timed(partial(ours, A, y, lam))
    size = "×".join(f"{side:,}" for side in shape)
    case = f"lasso, {size}, correlation {correlation}, {np.count_nonzero(x)} non-zeros"
    return Outcome(case, peer, our_seconds, peer_seconds, 2, gap(x), GAP)


def run():
    yield race(50, 0.6, seed=0)
    yield race(100, 0.5, seed=1)
    yield race(100, 0.9, seed=2)
