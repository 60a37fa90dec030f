"""Penalised least squares in any dimension, stated for us and, without our code, for a peer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import cvxpy as cp
import numpy as np
import pylops
import pyproximal
import pywt
import scipy.fft

import sparse_recover as sr
from benchmarks import imaging, primal_dual

WAVELET, MODE, LEVELS = "db4", "periodization", 3


@dataclass(frozen=True)
class Instrument:
    """`ours()` builds our operator. The peer's is `forward` and `adjoint`, with a norm of one.

    `solve(x, step)` applies (I + step AᴴA)⁻¹.
    """

    ours: Callable
    forward: Callable
    adjoint: Callable
    solve: Callable | None = None


def identity(shape):
    return Instrument(partial(sr.Identity, shape), np.copy, np.copy, lambda x, step: x / (1 + step))


def sampled(build, mask, transform=np.asarray, inverse=np.asarray):
    def adjoint(y):
        full = np.zeros(mask.shape, y.dtype)
        full[mask] = y
        return inverse(full)

    def solve(x, step):
        return inverse(transform(x) / (1 + x.real.dtype.type(step) * mask))

    return Instrument(build, lambda x: transform(x)[mask], adjoint, solve)


def pixels(shape, share):
    mask = sr.uniform_mask(shape, share)
    return sampled(partial(sr.Mask, mask), mask)


def fourier(shape, share):
    mask = sr.variable_density_mask(shape, share)
    pair = (partial(f, norm="ortho", workers=-1) for f in (scipy.fft.fftn, scipy.fft.ifftn))
    return sampled(partial(sr.Fourier, shape, mask), mask, *pair)


def cosine(shape, share):
    mask = sr.uniform_mask(shape, share)
    pair = (partial(f, norm="ortho", workers=-1) for f in (scipy.fft.dctn, scipy.fft.idctn))
    return sampled(partial(sr.Cosine, shape, mask), mask, *pair)


def seismic(shape):
    """PyLops' own convolution of each trace with a Ricker wavelet, for both sides."""
    pulse, _, middle = pylops.utils.wavelets.ricker(np.arange(21) * 0.004, 25)
    pulse /= abs(np.fft.fft(pulse, 4096)).max()
    A = pylops.signalprocessing.Convolve1D(shape, pulse, offset=middle)
    return Instrument(lambda: A, A.dot, A.H.dot)


def defocus(shape, width):
    """A periodic Gaussian blur with that standard deviation."""
    line = np.exp(-((np.arange(-4 * width, 4 * width + 1) / width) ** 2) / 2)
    kernel = reduce(np.multiply.outer, [line / line.sum()] * len(shape))
    padded = np.pad(kernel, [(0, side - line.size) for side in shape])
    gains = scipy.fft.rfftn(np.roll(padded, -4 * width, range(len(shape)))).real

    def blur(x):
        return scipy.fft.irfftn(gains * scipy.fft.rfftn(x, workers=-1), shape, workers=-1)

    return Instrument(partial(sr.Blur, shape, kernel, "wrap"), blur, blur)


@dataclass(frozen=True)
class Problem:
    """½‖Ax − y‖² + lam·penalty(x), for a penalty "tv", "wavelets" or "spikes"."""

    A: Instrument
    y: np.ndarray
    lam: float
    penalty: str
    shape: tuple

    @staticmethod
    def observing(x, A, sigma, lam, penalty):
        clean = A.forward(x)
        return Problem(A, imaging.noisy(clean, sigma).astype(clean.dtype), lam, penalty, x.shape)

    def _transform(self):
        return sr.Wavelet(self.shape, WAVELET, LEVELS) if self.penalty == "wavelets" else None

    def named(self, tol):
        if self.penalty == "tv":
            return sr.tv_recover(self.A.ours(), self.y, lam=self.lam, tol=tol)
        return sr.lasso(self.A.ours(), self.y, self.lam, transform=self._transform(), tol=tol)

    def by_hand(self, tol):
        x, W = cp.Variable(self.shape, complex=np.iscomplexobj(self.y)), self._transform()
        misfit = cp.sum_squares(sr.operator(self.A.ours()) @ x - self.y) / 2
        penalty = sr.tv(x) if self.penalty == "tv" else cp.norm1(x if W is None else W @ x)
        return imaging.minimize(misfit + self.lam * penalty, tol=tol)

    def objective(self, x):
        x = x.astype(np.result_type(x, float))
        size = imaging.total_variation(x) if self.penalty == "tv" else abs(self._analyse(x)).sum()
        return imaging.misfit(self.A.forward(x), self.y) + self.lam * size

    def _analyse(self, x):
        if self.penalty == "spikes":
            return x.ravel()
        return pywt.ravel_coeffs(pywt.wavedecn(x, WAVELET, MODE, LEVELS))[0]

    @property
    def peer_name(self):
        return primal_dual.NAME if self.penalty == "tv" else "PyLops fista"

    @property
    def peer_steps(self):
        """The peer's steps to choose from, the likeliest first."""
        if self.penalty != "tv":
            return [1.0, 1.2, 1.3]
        return [0.02 / self.lam * 2.0**k for k in (-1, -2, -3, 0, -4, 1, -5, -6)]

    def peer(self, step, count, callback):
        solve = self._primal_dual if self.penalty == "tv" else self._fista
        return solve(self.A.adjoint(self.y), step, count, callback)

    def _primal_dual(self, back, step, count, callback):
        # PyProximal's L21 takes real and imaginary parts as further components of a group.
        parts = 2 if np.iscomplexobj(back) else 1
        pull, ndim, shape = step * back, back.ndim, (parts, *back.shape)

        def image(x):
            return x[0] + 1j * x[1] if parts == 2 else x[0]

        def stacked(x):
            return np.stack([x.real, x.imag]) if parts == 2 else x[None]

        f = primal_dual.Prox(lambda x, _: stacked(self.A.solve(image(x) + pull, step)), shape)
        options = {"kind": "forward", "dtype": back.real.dtype}
        K = pylops.VStack([pylops.FirstDerivative(shape, k + 1, **options) for k in range(ndim)])
        g, watch = (
            pyproximal.L21(ndim * parts, self.lam),
            callback and (lambda x: callback(image(x))),
        )
        return image(primal_dual.solve(f, g, K, stacked(back), step, 2 * ndim**0.5, count, watch))

    def _fista(self, back, step, count, callback):
        synthesise = partial(np.reshape, shape=self.shape)
        if self.penalty == "wavelets":
            _, *layout = pywt.ravel_coeffs(pywt.wavedecn(back, WAVELET, MODE, LEVELS))

            def synthesise(c):
                return pywt.waverecn(pywt.unravel_coeffs(c, *layout), WAVELET, MODE)

        B = pylops.FunctionOperator(
            lambda c: self.A.forward(synthesise(c)).ravel(),
            lambda r: self._analyse(self.A.adjoint(r.reshape(self.y.shape))),
            self.y.size,
            back.size,
            dtype=back.dtype,
        )
        watch = callback and (lambda c: callback(synthesise(c)))
        c, *_ = pylops.optimization.sparsity.fista(
            B, self.y.ravel(), niter=count, eps=2 * self.lam, alpha=step, tol=0, callback=watch
        )
        return synthesise(c)
