"""The proved best subset against el0ps, and the swap search against abess.

Needs `pip install el0ps mpich abess`.
"""

import warnings

import numpy as np

import sparse_recover as sr
from benchmarks.regression import correlated_columns
from benchmarks.timing import Outcome, timed

# el0ps is stopped here, so a ratio against this time is a lower bound.
PEER_SECONDS = 30


def simulate(rows, columns, size, correlation, snr, seed):
    """Autoregressive unit columns, y, and the noise's standard deviation."""
    rng = np.random.default_rng(seed)
    A = correlated_columns(rng, rows, columns, correlation)
    A = np.ascontiguousarray(A / np.linalg.norm(A, axis=0))
    signal = A[:, rng.choice(columns, size, replace=False)] @ rng.choice([-1.0, 1.0], size)
    sigma = np.linalg.norm(signal) / np.sqrt(rows * snr)
    return A, signal + sigma * rng.standard_normal(rows), sigma


def exact(size, correlation, snr, seed):
    from el0ps.compilation import compiled_clone
    from el0ps.datafit import Leastsquares
    from el0ps.penalty import Bigm
    from el0ps.solver import BnbSolver

    A, y, sigma = simulate(150, 80, size, correlation, snr, seed)
    lam = sigma**2 * np.log(80)
    ours, proved = timed(lambda: sr.best_subset(A, y, lam=lam))
    x = proved.x
    # The peer is told the largest coefficient of the answer, to within a fifth.
    arguments = compiled_clone(Leastsquares(y)), compiled_clone(Bigm(1.2 * abs(x).max()))
    arguments += np.asfortranarray(A), lam
    theirs, result = timed(lambda: BnbSolver(time_limit=PEER_SECONDS).solve(*arguments))

    def objective(x):
        return np.sum((A @ x - y) ** 2) / 2 + lam * np.count_nonzero(x)

    case = f"best subset 150×80, {size} columns, correlation {correlation}, SNR {snr}"
    excess = max(objective(x) / objective(result.x) - 1, proved.gap)
    return Outcome(case, f"el0ps ({result.status})", ours, theirs, 10, excess, 1e-9)


def swaps(size, correlation, snr, seed):
    from abess.linear import LinearRegression

    A, y, _ = simulate(1000, 10_000, size, correlation, snr, seed)
    # abess ignores gains below a fixed size, so it needs entries of about unit variance.
    A, y = np.sqrt(1000) * A, np.sqrt(1000) * y
    with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
        ours, x = timed(lambda: sr.best_subset(A, y, k=size, method="swap").x)
    peer = LinearRegression(support_size=size, fit_intercept=False, thread=0)
    theirs, fitted = timed(lambda: peer.fit(A, y))
    excess = max(np.linalg.norm(A @ x - y) / np.linalg.norm(A @ fitted.coef_ - y) - 1, 0)
    case = f"swap search 1000×10,000, k = {size}, correlation {correlation}, SNR {snr}"
    return Outcome(case, "abess", ours, theirs, 2, excess, 1e-9)


def run():
    for seed, case in enumerate([(8, 0.8, 5), (10, 0.9, 10), (15, 0.7, 5), (8, 0.8, 2)]):
        yield exact(*case, seed)
    for seed, case in enumerate([(10, 0.5, 5), (20, 0.8, 3), (50, 0.9, 5)]):
        yield swaps(*case, seed)
