"""Models of a signal's differences. No specialist covers them, so the baseline is Clarabel."""

import cvxpy as cp
import numpy as np
import scipy.sparse

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import Outcome, seconds_when_accurate, timed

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

    def model(x, blur):
        objective, *rules = MODELS[name](x, y, blur)
        return cp.Problem(cp.Minimize(objective), rules)

    def ours():
        return sr.solve(model(cp.Variable(size), sr.Blur(size, TAPS, "constant")), tol=ACCURACY).x

    def peer(tolerance):
        x = cp.Variable(size)
        model(x, band).solve("CLARABEL", tol_gap_rel=tolerance, tol_feas=tolerance)
        return x.value

    optimum = model(cp.Variable(size), band).solve("CLARABEL")

    def error(x):
        problem = model(cp.Constant(x), band)
        beyond = [rule.violation() / rule.args[1].value for rule in problem.constraints]
        return max([problem.objective.value / optimum - 1, *beyond])

    theirs = seconds_when_accurate(peer, lambda x: error(x) <= ACCURACY)
    seconds, x = timed(ours)
    case = f"{name}, {size:,} samples"
    return Outcome(case, "CVXPY with Clarabel", seconds, theirs, 2, error(x), ACCURACY)


def run():
    for name in MODELS:
        yield from (race(name, size) for size in (3001, 40_000))
