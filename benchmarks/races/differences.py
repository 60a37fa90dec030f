"""Models of a signal's differences. No specialist covers them, so the baseline is Clarabel."""

import cvxpy as cp

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import Outcome, timed

ACCURACY = 1e-4
MODELS = {
    "trend filter": lambda x, y: cp.sum_squares(x - y) + 40 * cp.norm1(cp.diff(x, 2)),
    "TV with an ℓ1 fit": lambda x, y: cp.norm1(x - y) + 4 * cp.tv(x),
    "fused lasso": lambda x, y: cp.sum_squares(x - y) + 3 * cp.tv(x) + cp.norm1(x),
}


def race(name, size):
    y = imaging.noisy(sr.heavisine(size), 0.5)

    def solve(**options):
        objective = MODELS[name](cp.Variable(size), y)
        return cp.Problem(cp.Minimize(objective)).solve(**options)

    loose = dict.fromkeys(("tol_gap_rel", "tol_feas"), ACCURACY)
    theirs, _ = timed(lambda: solve(solver="CLARABEL", **loose))
    ours, value = timed(lambda: solve(method="sparse_recover", tol=ACCURACY))
    error = abs(value / solve(solver="CLARABEL") - 1)
    case = f"{name}, {size:,} samples"
    return Outcome(case, "CVXPY with Clarabel", ours, theirs, 2, error, ACCURACY)


def run():
    for name in MODELS:
        yield from (race(name, size) for size in (3001, 40_000))
