"""TV deblurring of a photo under a periodic blur, against PyProximal with an FFT prox."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.fft
import scipy.ndimage

import sparse_recover as sr
from benchmarks import imaging, primal_dual

SIGMA, LAM = 0.01, 0.002
# The best of a grid with ratio 2.
STEP = 4.0


def named(kernel, y, tol):
    return sr.tv_recover(sr.Blur(y.shape, kernel, "wrap"), y, lam=LAM, tol=tol)


def by_hand(kernel, y, tol):
    x = cp.Variable(y.shape)
    residual = sr.Blur(y.shape, kernel, "wrap") @ x - y
    return imaging.minimize(cp.sum_squares(residual) / 2 + LAM * sr.tv(x), tol=tol)


def transfer_function(kernel, shape):
    padded = np.zeros(shape)
    padded[: kernel.shape[0], : kernel.shape[1]] = kernel
    return scipy.fft.rfft2(np.roll(padded, [-(side // 2) for side in kernel.shape], (0, 1)))


def peer(kernel, y, count, callback):
    transfer = transfer_function(kernel, y.shape)
    pull = STEP * transfer.conj() * scipy.fft.rfft2(y)
    gain = 1 / (1 + STEP * abs(transfer) ** 2)

    def prox(x, _step):
        return scipy.fft.irfft2((scipy.fft.rfft2(x) + pull) * gain, y.shape, overwrite_x=True)

    return primal_dual.solve_tv(prox, LAM, y, STEP, count, callback)


def objective(kernel, y, x):
    blurred = scipy.ndimage.convolve(x, kernel, mode="wrap")
    return imaging.misfit(blurred, y) + LAM * imaging.total_variation(x)


def race(side, width, target=5):
    bell = np.exp(-(np.arange(-3 * width, 3 * width + 1) ** 2) / (2 * width**2))
    kernel = np.outer(bell, bell) / bell.sum() ** 2
    y = imaging.noisy(scipy.ndimage.convolve(imaging.photo(side), kernel, mode="wrap"), SIGMA)
    error = imaging.excess_over_optimum(partial(objective, kernel, y), partial(by_hand, kernel, y))
    yield imaging.outcome(
        f"TV deblurring, {side}²",
        primal_dual.NAME,
        imaging.stopped_when_accurate(partial(peer, kernel, y), error),
        partial(named, kernel, y),
        partial(by_hand, kernel, y),
        error=error,
        target=target,
    )


def run():
    yield from race(320, width=2)
