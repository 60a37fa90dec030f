"""The Dantzig selector with 400,000 unknowns, through a partial DCT.

No peer runs at this size, so the yardstick is 800 of SciPy's DCTs, each with its inverse.
"""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.fft

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.regression import sparse_signal

PAIRS, FRACTION, SIGMA = 800, 0.2, 0.01


def named(mask, y, bound, tol):
    return sr.dantzig(sr.Cosine(mask.shape, mask), y, bound=bound, tol=tol)


def by_hand(mask, y, bound, tol):
    A, x = sr.Cosine(mask.shape, mask), cp.Variable(mask.shape)
    return imaging.minimize(cp.norm1(x), [cp.norm_inf(A.H @ (y - A @ x)) <= bound], tol=tol)


def yardstick(x):
    for _ in range(PAIRS):
        scipy.fft.idct(scipy.fft.dct(x, norm="ortho"), norm="ortho")


def race(size, nonzeros, seed):
    signal = sparse_signal(np.random.default_rng(seed), size, nonzeros)
    mask = sr.uniform_mask(size, FRACTION, seed=seed + 1)
    y = imaging.noisy(imaging.cosine_samples(signal, mask), SIGMA, seed + 2)
    bound = SIGMA * np.sqrt(FRACTION * 2 * np.log(size))
    problem = (mask, y, bound)
    excess = imaging.excess_over_optimum(lambda x: abs(x).sum(), partial(by_hand, *problem))

    def error(x):
        correlations = imaging.from_cosine_samples(y - imaging.cosine_samples(x, mask), mask)
        return max(excess(x), abs(correlations).max() / bound - 1)

    yield imaging.outcome(
        f"Dantzig, partial DCT, p = {size:,}",
        f"{PAIRS} DCT pairs",
        partial(yardstick, signal),
        partial(named, *problem),
        partial(by_hand, *problem),
        error=error,
        target=1,
    )


def run():
    yield from race(400_000, 4_000, seed=0)
