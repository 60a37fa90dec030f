"""Other sizes, shapes and weights, and features with no race of their own. The target is 2×.

Peers keep the step sizes that were tuned for the main races.
"""

import warnings
from functools import partial

import numpy as np
import prox_tv
import pylops
import scipy.signal
import scipy.sparse
import sklearn.linear_model
import spgl1

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.races import basis_pursuit, deblurring, lasso, mri, tv_denoising
from benchmarks.regression import correlated_regression, sparse_signal
from benchmarks.timing import Outcome, fewest_iterations, timed

TARGET = 2


def against(case, peer, ours, theirs, allowed):
    """A race of two direct methods, which must agree."""
    (our_seconds, x), (peer_seconds, expected) = timed(ours), timed(theirs)
    error = imaging.distance_from(expected)(x)
    return Outcome(case, peer, our_seconds, peer_seconds, TARGET, error, allowed)


def line_denoising(size):
    y = imaging.noisy(sr.blocks(size), 1.0)
    ours, theirs = (lambda: sr.tv_denoise(y, lam=5).x), partial(prox_tv.tv1_1d, y, 5)
    return against(f"TV denoising, {size:,} samples", "prox_tv", ours, theirs, 1e-6)


def matching_pursuit(rows, columns, size):
    A, y = correlated_regression(rows, columns, size, 0.5, seed=0)
    A /= np.linalg.norm(A, axis=0)

    def ours():
        with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
            return sr.best_subset(A, y, k=size, method="omp").x

    theirs = partial(sklearn.linear_model.orthogonal_mp, A, y, n_nonzero_coefs=size)
    return against(f"matching pursuit, {rows:,}×{columns:,}", "scikit-learn", ours, theirs, 1e-9)


def convolution(shape, width):
    x, kernel = (imaging.noisy(np.zeros(s), 1.0) for s in (shape, [width] * len(shape)))
    theirs = partial(scipy.signal.convolve, x, kernel, "valid")
    case = f"blur, {'×'.join(map(str, shape))}, width {width}"
    return against(case, "SciPy", lambda: sr.Blur(shape, kernel, "valid") @ x, theirs, 1e-12)


def noisy_pursuit(case, A, signal):
    """`A` is a PyLops operator, for both sides."""
    y, radius = imaging.noisy(A @ signal, 0.01), 0.01 * np.sqrt(A.shape[0])
    ours = partial(sr.basis_pursuit, A, y, epsilon=radius)
    optimum, is_complex = ours(tol=1e-7).value, np.iscomplexobj(y)

    def error(x):
        return max(abs(x).sum() / optimum, np.linalg.norm(A @ x - y) / radius) - 1

    def peer(count):
        options = {"opt_tol": 1e-9, "dec_tol": 1e-2, "iscomplex": is_complex}
        B = basis_pursuit.for_spgl1(A.shape, A.matvec, A.rmatvec, A.dtype)
        return spgl1.spg_bpdn(B, y, radius, iter_lim=count, **options)[0]

    count = fewest_iterations(peer, lambda x: error(x) <= 1e-4)
    (our_seconds, result), (peer_seconds, _) = timed(ours), timed(partial(peer, count))
    case = f"noisy basis pursuit, {case}, {A.shape[0]:,}×{A.shape[1]:,}"
    return Outcome(case, "spgl1", our_seconds, peer_seconds, TARGET, error(result.x), 1e-4)


def noisy_pursuits():
    rng, cosines = np.random.default_rng(0), pylops.signalprocessing.DCT
    kept = np.flatnonzero(sr.uniform_mask(30_000, 0.25))
    A = pylops.Restriction(30_000, kept) @ cosines(30_000)
    yield noisy_pursuit("PyLops' partial DCT", A, sparse_signal(rng, 30_000, 750))
    A = pylops.MatrixMult(rng.standard_normal((1200, 4000)) / 35) @ cosines(4000).H
    yield noisy_pursuit("random matrix after a DCT", A, sparse_signal(rng, 4000, 200))
    A = pylops.MatrixMult(imaging.noisy(np.zeros((300, 1800), complex), 0.06), dtype=complex)
    yield noisy_pursuit("complex matrix", A, (1 + 1j) * sparse_signal(rng, 1800, 40))
    A = pylops.MatrixMult(rng.standard_normal((400, 8192)) / 20) @ cosines(8192).H
    yield noisy_pursuit("random matrix after a DCT", A, sparse_signal(rng, 8192, 45))
    A = pylops.MatrixMult(imaging.noisy(np.zeros((900, 7000), complex), 0.035), dtype=complex)
    yield noisy_pursuit("complex matrix", A, (1 - 1j) * sparse_signal(rng, 7000, 70))
    A = scipy.sparse.random_array((7000, 50_000), density=0.003, rng=rng, data_sampler=rng.normal)
    yield noisy_pursuit(
        "sparse matrix", pylops.MatrixMult(A.tocsr()), sparse_signal(rng, 50_000, 400)
    )


def run():
    for shape, nonzeros, share in [
        ((50, 200), 5, 0.05),
        ((200, 2000), 20, 0.02),
        ((500, 5000), 50, 0.5),
        ((500, 5000), 50, 0.002),
        ((20_000, 300), 30, 0.01),
    ]:
        yield lasso.race(nonzeros, 0.6, 3, shape, share)
    yield from map(line_denoising, (1000, 1_000_000))
    for side in (63, 1001):
        y = imaging.noisy(imaging.photo(side), 0.1)
        yield from tv_denoising.race(y, False, "prox_tv", tv_denoising.anisotropic_peer, TARGET)
    yield from basis_pursuit.race(2000, 50, 1, TARGET)
    yield from noisy_pursuits()
    yield from mri.race(64, 1, TARGET)
    yield from deblurring.race(101, 1, TARGET)
    yield matching_pursuit(100, 400, 10)
    yield matching_pursuit(1000, 10_000, 50)
    yield convolution((511, 509), 7)
    yield convolution((511, 509), 31)
