"""Least TV through radial lines of a phantom's spectrum, against PyProximal."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.fft

import sparse_recover as sr
from benchmarks import imaging, primal_dual

ACCURACY = 1e-3
# The best of a grid with ratio 2.
STEP = 0.0025


def named(mask, y, tol):
    return sr.tv_recover(sr.Fourier(mask.shape, mask), y, epsilon=0, real=True, tol=tol)


def by_hand(mask, y, tol):
    x = cp.Variable(mask.shape)
    return imaging.minimize(sr.tv(x), [sr.Fourier(mask.shape, mask) @ x == y], tol=tol)


def peer(mask, y, count, callback):
    # Lines through the origin are symmetric, so half of the spectrum holds every sample.
    spectrum = np.zeros(mask.shape, complex)
    spectrum[mask] = y
    half = np.s_[:, : mask.shape[1] // 2 + 1]
    known = np.nonzero(mask[half])
    samples = spectrum[half][known]

    def project(x, _step):
        values = scipy.fft.rfft2(x, norm="ortho")
        values[known] = samples
        return scipy.fft.irfft2(values, mask.shape, norm="ortho", overwrite_x=True)

    zero_filled = project(np.zeros(mask.shape), STEP)
    return primal_dual.solve_tv(project, 1.0, zero_filled, STEP, count, callback)


def race(side, lines):
    phantom = sr.shepp_logan(side)
    mask = sr.radial_mask(phantom.shape, lines)
    y = np.fft.fft2(phantom, norm="ortho")[mask]
    error = imaging.distance_from(phantom)
    yield imaging.outcome(
        f"TV from {lines} Fourier lines, {side}²",
        primal_dual.NAME,
        imaging.stopped_when_accurate(partial(peer, mask, y), error, ACCURACY),
        partial(named, mask, y),
        partial(by_hand, mask, y),
        error=error,
        target=10,
        allowed=ACCURACY,
    )


def run():
    yield from race(256, 22)
