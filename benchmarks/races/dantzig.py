"""The Dantzig selector on a 250×1000 matrix, against CVXPY with ECOS or SCS."""

from functools import partial

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from benchmarks.regression import sparse_signal
from benchmarks.timing import Outcome, seconds_when_accurate, timed

ACCURACY = 1e-6
TOLERANCES = {"ECOS": ("reltol", "feastol"), "SCS": ("eps_abs", "eps_rel")}


def ours(A, y, bound):
    return sr.dantzig(A, y, bound=bound, tol=ACCURACY).x


def conic(A, y, bound, solver, tolerance):
    # Naming the residual spares the solver the dense 1000×1000 Gram matrix.
    x, residual = cp.Variable(A.shape[1]), cp.Variable(len(y))
    constraints = [residual == y - A @ x, cp.norm_inf(A.T @ residual) <= bound]
    options = dict.fromkeys(TOLERANCES[solver], tolerance)
    cp.Problem(cp.Minimize(cp.norm1(x)), constraints).solve(solver, **options)
    return x.value


def against_conic(case, A, y, bound, seconds, x, target):
    """The outcome of our answer `x`, against the faster conic solver."""
    optimum = np.abs(conic(A, y, bound, "ECOS", 1e-8)).sum()

    def error(x):
        return max(np.abs(x).sum() / optimum, np.abs((y - A @ x) @ A).max() / bound) - 1

    def theirs(solver):
        solve = partial(conic, A, y, bound, solver)
        return seconds_when_accurate(solve, lambda x: error(x) <= ACCURACY), solver

    peer_seconds, peer = min(map(theirs, TOLERANCES))
    return Outcome(case, f"CVXPY with {peer}", seconds, peer_seconds, target, error(x), ACCURACY)


def race(nonzeros, sigma):
    rng = np.random.default_rng(nonzeros)
    A = rng.standard_normal((250, 1000))
    A /= np.linalg.norm(A, axis=0)
    y = A @ sparse_signal(rng, 1000, nonzeros) + sigma * rng.standard_normal(250)
    bound = sigma * np.sqrt(2 * np.log(1000))
    our_seconds, x = timed(partial(ours, A, y, bound))
    case = f"Dantzig, 250×1000, {np.count_nonzero(x)} non-zeros"
    return against_conic(case, A, y, bound, our_seconds, x, 100)


def run():
    yield race(20, 0.05)
    yield race(40, 0.03)
