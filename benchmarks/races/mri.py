"""The wavelet lasso for a complex image from a fifth of its k-space, against PyLops' FISTA."""

from functools import partial

import cvxpy as cp
import numpy as np
import pylops
import pywt

import sparse_recover as sr
from benchmarks import imaging

WAVELET, LEVELS, LAM = "db4", 5, 0.01
# The best of 1, 1.1, ..., 1.5; theory allows 1.
STEP = 1.2


def operators(mask):
    return sr.Fourier(mask.shape, mask), sr.Wavelet(mask.shape, WAVELET, LEVELS)


def named(mask, y, tol):
    A, W = operators(mask)
    return sr.lasso(A, y, LAM, transform=W, tol=tol)


def by_hand(mask, y, tol):
    A, W = operators(mask)
    x = cp.Variable(mask.shape, complex=True)
    return imaging.minimize(cp.sum_squares(A @ x - y) / 2 + LAM * cp.norm1(W @ x), tol=tol)


def peer(mask, y, count, callback):
    F = pylops.signalprocessing.FFT2D(mask.shape, norm="ortho", engine="scipy", workers=-1)
    R = pylops.Restriction(mask.size, np.flatnonzero(mask), dtype=complex)
    W = pylops.signalprocessing.DWT2D(mask.shape, wavelet=WAVELET, level=LEVELS, dtype=complex)

    def image(coefficients):
        return W.rmatvec(coefficients.ravel()).reshape(mask.shape)

    watch = callback and (lambda coefficients: callback(image(coefficients)))
    coefficients, *_ = pylops.optimization.sparsity.fista(
        R @ F @ W.H, y, niter=count, eps=2 * LAM, alpha=STEP, tol=0, callback=watch
    )
    return image(coefficients)


def objective(mask, y, x):
    coefficients = pywt.ravel_coeffs(pywt.wavedec2(x, WAVELET, "periodization", LEVELS))[0]
    return imaging.misfit(np.fft.fft2(x, norm="ortho")[mask], y) + LAM * abs(coefficients).sum()


def race(side, seed, target=5, picture="camera"):
    image = imaging.with_phase(imaging.photo(side, picture))
    mask = sr.variable_density_mask(image.shape, 0.2, seed=seed)
    y = imaging.noisy(np.fft.fft2(image, norm="ortho")[mask], 0.01, seed)
    error = imaging.excess_over_optimum(partial(objective, mask, y), partial(by_hand, mask, y))
    yield imaging.outcome(
        f"MRI, wavelet lasso, complex {side}², {picture}",
        "PyLops fista",
        imaging.stopped_when_accurate(partial(peer, mask, y), error),
        partial(named, mask, y),
        partial(by_hand, mask, y),
        error=error,
        target=target,
    )


def run():
    yield from race(512, seed=0)
    for seed, picture in enumerate(("chelsea", "coins", "rocket"), start=21):
        yield from race(512, seed, picture=picture)
