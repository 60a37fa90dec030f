"""Basis pursuit from a fifth of a long signal's DCT, against spgl1."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.sparse.linalg
import spgl1

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.regression import sparse_signal
from benchmarks.timing import fewest_iterations

ACCURACY = 1e-6
# spgl1 chooses its own steps; this decides when it moves along its Pareto curve.
# The best of 1e-5, 1e-4, 1e-3 and 1e-2.
DECREASE_TOLERANCE = 1e-2


def named(mask, y, tol):
    return sr.basis_pursuit(sr.Cosine(mask.shape, mask), y, tol=tol)


def by_hand(mask, y, tol):
    x = cp.Variable(mask.shape)
    return imaging.minimize(cp.norm1(x), [sr.Cosine(mask.shape, mask) @ x == y], tol=tol)


def for_spgl1(shape, forward, adjoint, dtype=float):
    A = scipy.sparse.linalg.LinearOperator(shape, forward, adjoint, dtype=dtype)
    # spgl1 asks np.isreal(A).all(), which needs an array here.
    A.imag = np.array([A.dtype.kind == "c"])
    return A


def peer(mask, y, count):
    products = (imaging.cosine_samples, imaging.from_cosine_samples)
    A = for_spgl1((y.size, mask.size), *(partial(product, mask=mask) for product in products))
    never = {"bp_tol": 1e-14, "ls_tol": 1e-14, "opt_tol": 1e-14}
    return spgl1.spg_bp(A, y, iter_lim=count, dec_tol=DECREASE_TOLERANCE, **never)[0]


def race(size, nonzeros, seed, target=5):
    signal = sparse_signal(np.random.default_rng(seed), size, nonzeros)
    mask = sr.uniform_mask(size, 0.2, seed=seed + 1)
    y = imaging.cosine_samples(signal, mask)
    error = imaging.distance_from(signal)
    count = fewest_iterations(partial(peer, mask, y), lambda x: error(x) <= ACCURACY)
    yield imaging.outcome(
        f"basis pursuit, partial DCT, n = {size:,}",
        "spgl1",
        partial(peer, mask, y, count),
        partial(named, mask, y),
        partial(by_hand, mask, y),
        error=error,
        target=target,
        allowed=ACCURACY,
    )


def run():
    yield from race(80_000, 2_000, seed=0)
