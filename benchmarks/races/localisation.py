"""Emitters on a fine grid, from photon counts on an unknown background, against L-BFGS-B."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.optimize
import scipy.special

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import Outcome, fewest_iterations, timed

SIDE, ZOOM, WIDTH, EMITTERS, BACKGROUND, LAM = 120, 3, 4.0, 35, 12, 0.04
# The peer's background is scaled by this, so that its column is about as long as the others.
LEVEL_UNIT = 0.01


def camera():
    bell = np.exp(-(np.arange(-14, 15) ** 2) / (2 * WIDTH**2))
    blur = sr.Blur((SIDE, SIDE), np.outer(bell, bell) * (ZOOM / bell.sum()) ** 2, "constant")
    return sr.Mask((np.indices((SIDE, SIDE)) % ZOOM == 1).all(axis=0)) @ blur


def ours(counts, tol):
    x, level = cp.Variable((SIDE, SIDE), nonneg=True), cp.Variable(nonneg=True)
    imaging.minimize(cp.sum(cp.kl_div(counts, camera() @ x + level)) + LAM * cp.sum(x), tol=tol)
    return np.append(x.value, level.value / LEVEL_UNIT)


def value_and_gradient(A, counts, v):
    mean = A.apply(v[:-1]) + LEVEL_UNIT * v[-1]
    slope = 1 - counts / mean
    value = scipy.special.kl_div(counts, mean).sum() + LAM * v[:-1].sum()
    return value, np.append(A.apply_adjoint(slope) + LAM, LEVEL_UNIT * slope.sum())


def run():
    rng, A, x = np.random.default_rng(4), camera(), np.zeros(SIDE**2)
    x[rng.choice(x.size, EMITTERS, replace=False)] = rng.uniform(1000, 4000, EMITTERS)
    counts = rng.poisson(A @ x + BACKGROUND)
    objective = partial(value_and_gradient, A, counts)
    optimum = objective(ours(counts, 1e-7))[0]

    def error(v):
        return objective(v)[0] / optimum - 1

    def peer(count):
        """It is given our operator, and the true background to start from."""
        start = np.append(np.ones(x.size), BACKGROUND / LEVEL_UNIT)
        bounds = scipy.optimize.Bounds(np.append(0 * x, 1.0), np.inf)
        options = {"maxiter": count, "ftol": 0, "gtol": 0}
        return scipy.optimize.minimize(
            objective, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x

    accuracy = imaging.OBJECTIVE_ACCURACY
    count = fewest_iterations(peer, lambda v: error(v) <= accuracy)
    (theirs, _), (seconds, v) = timed(partial(peer, count)), timed(partial(ours, counts, accuracy))
    case = f"{EMITTERS} emitters from photon counts, {SIDE}²"
    yield Outcome(case, "SciPy L-BFGS-B", seconds, theirs, 2, error(v), accuracy)
