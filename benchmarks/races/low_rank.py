"""Matrix completion and robust PCA under the nuclear norm, against PyProximal's ADMM.

The peer gets the best of a grid of steps with ratio 2, and each of its two steps is exact.
"""

from functools import partial

import cvxpy as cp
import numpy as np
import pyproximal

from benchmarks import imaging, primal_dual
from benchmarks.timing import Outcome, timed

STEPS, MOST_ITERATIONS = 2.0 ** np.arange(2, 11), 200


def low_rank(rng, shape, rank):
    return rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))


def race(name, shape, lam, loss, prox):
    """`loss(X)` is CVXPY's, and `prox(X, step)` its proximal step."""

    def ours(tol):
        X = cp.Variable(shape)
        return imaging.minimize(loss(X) + lam * cp.normNuc(X), tol=tol)

    def objective(x):
        return loss(cp.Constant(X := x.reshape(shape))).value + lam * np.linalg.norm(X, "nuc")

    def peer(step, count, callback):
        parts = pyproximal.Nuclear(shape, lam), primal_dual.Prox(prox, shape)
        solve = pyproximal.optimization.primal.ADMM
        return solve(*parts, np.zeros(shape).ravel(), step, niter=count, callback=callback)[0]

    error = imaging.excess_over_optimum(objective, ours)
    job = partial(peer, *imaging.with_best_step(peer, STEPS, error, most=MOST_ITERATIONS), None)
    (theirs, _), (seconds, result) = timed(job), timed(partial(ours, imaging.OBJECTIVE_ACCURACY))
    case, allowed = f"{name}, {shape[0]:,}×{shape[1]:,}", imaging.OBJECTIVE_ACCURACY
    return Outcome(case, "PyProximal ADMM", seconds, theirs, 2, error(result.x), allowed)


def completion(shape, rank):
    rng = np.random.default_rng(1)
    seen, Y = rng.random(shape) < 0.3, imaging.noisy(low_rank(rng, shape, rank), 0.3)
    return race(
        "matrix completion",
        shape,
        0.3 * max(shape) ** 0.5,
        lambda X: cp.sum_squares(X[seen] - Y[seen]) / 2,
        lambda X, step: X + seen * (step / (1 + step)) * (Y - X),
    )


def robust_pca(shape, rank):
    rng, weight = np.random.default_rng(2), max(shape) ** -0.5
    Y = low_rank(rng, shape, rank) + 10 * rng.standard_normal(shape) * (rng.random(shape) < 0.1)
    return race(
        "robust PCA",
        shape,
        1.0,
        lambda X: weight * cp.norm1(X - Y),
        lambda X, step: X - np.clip(X - Y, -step * weight, step * weight),
    )


def run():
    yield completion((300, 450), 10)
    yield robust_pca((5000, 60), 3)
