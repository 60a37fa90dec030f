"""Models of a signal's differences. No specialist covers them, so the baseline is Clarabel."""

import cvxpy as cp
import numpy as np
import scipy.sparse

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import Outcome, timed

ACCURACY = 1e-4
TAPS, SIGMA = np.array([1, 4, 6, 4, 1]) / 16, 0.5


def near(residual):
    return cp.norm(residual) <= SIGMA * residual.size**0.5


# Each gives the objective and any constraint, from x, the data y and the blur B.
MODELS = {
    "trend filter": lambda x, y, B: [cp.sum_squares(x - y) + 40 * cp.norm1(cp.diff(x, 2))],
    "TV with an ℓ1 fit": lambda x, y, B: [cp.norm1(x - y) + 4 * cp.tv(x)],
    "fused lasso": lambda x, y, B: [cp.sum_squares(x - y) + 3 * cp.tv(x) + cp.norm1(x)],
    "TV in a noise ball": lambda x, y, B: [cp.tv(x), near(x - y)],
    "fused lasso in a noise ball": lambda x, y, B: [3 * cp.tv(x) + cp.norm1(x), near(x - y)],
    "TV deblurring": lambda x, y, B: [cp.sum_squares(B @ x - y) + 10 * cp.tv(x)],
}


def race(name, size):
    y = imaging.noisy(sr.heavisine(size), SIGMA)
    band = scipy.sparse.diags_array(TAPS, offsets=range(-2, 3), shape=(size, size))

    def solve(**options):
        blur = band if "solver" in options else sr.Blur(size, TAPS, "constant")
        objective, *rules = MODELS[name](cp.Variable(size), y, blur)
        return cp.Problem(cp.Minimize(objective), rules).solve(**options)

    loose = dict.fromkeys(("tol_gap_rel", "tol_feas"), ACCURACY)
    theirs, _ = timed(lambda: solve(solver="CLARABEL", **loose))
    ours, value = timed(lambda: solve(method="sparse_recover", tol=ACCURACY))
    error = abs(value / solve(solver="CLARABEL") - 1)
    case = f"{name}, {size:,} samples"
    return Outcome(case, "CVXPY with Clarabel", ours, theirs, 2, error, ACCURACY)


def run():
    for name in MODELS:
        yield from (race(name, size) for size in (3001, 40_000))
