"""Basis pursuit on a 64×200 matrix, against CVXPY with ECOS."""

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from benchmarks.regression import sparse_signal
from benchmarks.timing import Outcome, seconds_when_accurate, timed


def ours(A, y):
    return sr.basis_pursuit(A, y, tol=1e-6).x


def conic(A, y, **options):
    x = cp.Variable(A.shape[1])
    cp.Problem(cp.Minimize(cp.norm1(x)), [A @ x == y]).solve(**options)
    return x.value


def race(nonzeros):
    rng = np.random.default_rng(nonzeros)
    A = rng.standard_normal((64, 200)) / 8
    y = A @ sparse_signal(rng, 200, nonzeros)
    our_seconds, x = timed(lambda: ours(A, y))
    optimum = np.abs(conic(A, y, solver="HIGHS")).sum()

    def error(x):
        return max(np.abs(x).sum() / optimum - 1, np.linalg.norm(A @ x - y) / np.linalg.norm(y))

    peer_seconds = seconds_when_accurate(
        lambda tol: conic(A, y, solver="ECOS", reltol=tol, feastol=tol), lambda x: error(x) <= 1e-6
    )
    case = f"basis pursuit, 64×200, {nonzeros} non-zeros"
    return Outcome(case, "CVXPY with ECOS", our_seconds, peer_seconds, 3, error(x), 1e-6)


def run():
    # The last is past the threshold of recovery, where the answer is a full basis.
    for nonzeros in 8, 14, 32:
        yield race(nonzeros)
