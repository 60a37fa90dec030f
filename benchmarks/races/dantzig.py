"""The Dantzig selector on a 250×1000 matrix, against CVXPY with ECOS or SCS."""

from functools import partial

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from benchmarks.regression import sparse_signal
from benchmarks.timing import Outcome, timed

ACCURACY = 1e-6
PEERS = {
    "ECOS": {"reltol": ACCURACY, "feastol": ACCURACY},
    "SCS": {"eps_abs": ACCURACY, "eps_rel": ACCURACY},
}


def ours(A, y, bound):
    return sr.dantzig(A, y, bound=bound, tol=ACCURACY).x


def conic(A, y, bound, solver, **options):
    # Naming the residual spares the solver the dense 1000×1000 Gram matrix.
    x, residual = cp.Variable(A.shape[1]), cp.Variable(len(y))
    constraints = [residual == y - A @ x, cp.norm_inf(A.T @ residual) <= bound]
    return cp.Problem(cp.Minimize(cp.norm1(x)), constraints).solve(solver, **options)


def race(nonzeros, sigma):
    rng = np.random.default_rng(nonzeros)
    A = rng.standard_normal((250, 1000))
    A /= np.linalg.norm(A, axis=0)
    y = A @ sparse_signal(rng, 1000, nonzeros) + sigma * rng.standard_normal(250)
    bound = sigma * np.sqrt(2 * np.log(1000))
    our_seconds, x = timed(partial(ours, A, y, bound))
    peer_seconds, peer = min(
        (timed(partial(conic, A, y, bound, solver, **options))[0], solver)
        for solver, options in PEERS.items()
    )
    excess = abs(np.abs(x).sum() / conic(A, y, bound, "ECOS") - 1)
    error = max(excess, np.abs((y - A @ x) @ A).max() / bound - 1)
    case = f"Dantzig, 250×1000, {np.count_nonzero(x)} non-zeros"
    return Outcome(case, f"CVXPY with {peer}", our_seconds, peer_seconds, 100, error, ACCURACY)


def run():
    yield race(20, 0.05)
    yield race(40, 0.03)
