"""TV deblurring with each pixel weighted by its photon noise, against PyProximal.

The peer too has the weights in its proximal step, and not in its operator.
"""

from functools import partial

import cvxpy as cp
import numpy as np
import pylops
import pyproximal
import scipy.fft
import scipy.ndimage

import sparse_recover as sr
from benchmarks import imaging, primal_dual
from benchmarks.races.deblurring import transfer_function

LAM, BACKGROUND, WIDTH = 0.002, 5, 1.5
BELL = np.exp(-(np.arange(-4, 5) ** 2) / (2 * WIDTH**2))
KERNEL = np.outer(BELL, BELL) / BELL.sum() ** 2


def named(y, sigma, tol):
    return sr.tv_recover(sr.Blur(y.shape, KERNEL, "wrap"), y, lam=LAM, sigma=sigma, tol=tol)


def by_hand(y, weights, tol):
    x = cp.Variable(y.shape)
    residual = cp.multiply(weights, sr.Blur(y.shape, KERNEL, "wrap") @ x - y)
    return imaging.minimize(cp.sum_squares(residual) / 2 + LAM * sr.tv(x), tol=tol)


def peer(y, weights, step, scale, count, callback):
    """The blur is multiplied by `scale` beside the gradient."""
    transfer = scale * transfer_function(KERNEL, y.shape)

    def filtered(gains, x):
        return scipy.fft.irfft2(scipy.fft.rfft2(x.reshape(y.shape)) * gains, y.shape).ravel()

    blur = pylops.FunctionOperator(
        partial(filtered, transfer), partial(filtered, transfer.conj()), y.size
    )
    K = pylops.VStack([blur, primal_dual.gradient(y.shape)])
    curvatures, data = (weights / scale) ** 2, scale * y
    fit = primal_dual.Prox(lambda z, t: data + (z - data) / (1 + t * curvatures), y.shape)
    g = pyproximal.VStack([fit, pyproximal.L21(ndim=2, sigma=LAM)], nn=[y.size, 2 * y.size])
    # The blur is strongest where the gradient vanishes.
    norm = 1.02 * max(scale, primal_dual.GRADIENT_NORM)
    free = primal_dual.Prox(lambda x, _step: x, y.shape)
    return primal_dual.solve(free, g, K, y, step, norm, count, callback)


def objective(y, weights, x):
    blurred = scipy.ndimage.convolve(x, KERNEL, mode="wrap")
    return imaging.misfit(weights * blurred, weights * y) + LAM * imaging.total_variation(x)


def race(name, image, peak, step, scale):
    mean = scipy.ndimage.convolve(peak * image + BACKGROUND, KERNEL, mode="wrap")
    y, sigma = np.random.default_rng(0).poisson(mean) / peak, np.sqrt(mean) / peak
    weights = 1 / sigma / np.sqrt(np.mean(sigma**-2))
    error = imaging.excess_over_optimum(
        partial(objective, y, weights), partial(by_hand, y, weights)
    )
    yield imaging.outcome(
        f"TV deblurring under photon noise, {name}",
        primal_dual.NAME,
        imaging.stopped_when_accurate(partial(peer, y, weights, step, scale), error),
        partial(named, y, sigma),
        partial(by_hand, y, weights),
        error=error,
        target=2,
    )


def run():
    # Each step and scale is the best of a grid with ratio 2.
    yield from race("photo, 256²", imaging.photo(256), 2000, step=4, scale=2.8)
    yield from race("phantom, 192²", sr.shepp_logan(192), 5000, step=2, scale=1.4)
