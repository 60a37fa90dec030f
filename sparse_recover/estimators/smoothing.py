"""Kernel smoothing and smoothing splines, which choose how much to smooth."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg.lapack

from sparse_recover.arrays import Array, inner, is_complex
from sparse_recover.checks import as_array, as_choice, as_number, as_shaped, as_sigma
from sparse_recover.estimators.noise import channels_first, thin_axis
from sparse_recover.estimators.search import least_on_log_scale

# Each kernel, and about the least bandwidth at which it reaches the next sample.
_KERNELS: dict[str, tuple[Callable[[Array], Array], float]] = {
    "gaussian": (lambda t: np.exp(-(t**2) / 2), 0.3),
    "epanechnikov": (lambda t: np.maximum(1 - t**2, 0), 1.01),
    "boxcar": (lambda t: 1.0 * (t <= 0.5), 2.01),
}
_COMPLEX_STEP = 1e-20
# At weights that would tell closer samples apart, rounding spoils the estimate of the risk.
_LEAST_GAP = 1e-6

# A smoother maps its parameter to the fit and to the trace of the matrix that makes it.
_Smoother = Callable[[float], tuple[Array, float]]


def kernel_smooth(
    y: Any,
    bandwidth: float | None = None,
    *,
    kernel: str = "gaussian",
    periodic: bool = False,
    sigma: Any = None,
    channel_axis: int | None = None,
) -> Array:
    """Local averages of evenly spaced samples, with weights K(distance / bandwidth) per axis.

    Args:
        bandwidth: in samples: the Gaussian's standard deviation, the Epanechnikov kernel's
            half-width or the boxcar's width. If None, SURE chooses it given `sigma`, else GCV.
        kernel: "gaussian", "epanechnikov" or "boxcar".
        periodic: whether distances wrap around. Otherwise the ends average fewer samples.
        channel_axis: the axis of colours or of separate signals, which are not mixed. By default
            the one axis with two to four samples, if the others have at least 16.

    >>> kernel_smooth([0, 3, 0, 0], 3, kernel="boxcar").round(9).tolist()[:3]
    [1.5, 1.0, 1.0]
    """
    y, sigma = as_array(y, "y"), as_sigma(sigma)
    profile, narrowest = _KERNELS[as_choice(kernel, "kernel", _KERNELS)]
    if channel_axis is None:
        channel_axis = thin_axis(y.shape)
    signals = y[None] if channel_axis is None else channels_first(y, channel_axis)

    def smoother(width: float) -> tuple[Array, float]:
        fit, trace = signals, float(len(signals))
        for axis, side in enumerate(signals.shape[1:], start=1):
            size = side if periodic else scipy.fft.next_fast_len(2 * side - 1)
            steps = np.arange(size)
            weights = profile(np.minimum(steps, size - steps) / width)
            totals = _convolve(np.ones(side), weights)
            fit = np.moveaxis(_convolve(np.moveaxis(fit, axis, -1), weights) / totals, -1, axis)
            trace *= float(np.sum(1 / totals))
        return fit, trace

    if bandwidth is None:
        bandwidth = _least_risk(smoother, signals, sigma, narrowest, 4 * max(signals.shape))
    fit = smoother(as_number(bandwidth, "bandwidth", positive=True))[0]
    fit = fit[0] if channel_axis is None else np.moveaxis(fit, 0, channel_axis)
    return fit.astype(y.dtype, order="C")


def smoothing_spline(
    y: Any, lam: float | None = None, *, t: Any = None, sigma: Any = None
) -> Array:
    """The values at `t` of the cubic spline g that minimises Σ |y − g(t)|² + lam ∫ |g″|².

    Args:
        lam: if None, SURE chooses it given `sigma`, else GCV.
        t: where the samples lie, in any order and with repeats; 0, 1, 2, … by default.
    """
    y, sigma = as_array(y, "y"), as_sigma(sigma)
    if y.squeeze().ndim > 1:
        raise ValueError(f"y must be one signal, got shape {y.shape}. Use kernel_smooth on images.")
    t = np.arange(y.size) if t is None else as_shaped(t, "t", (y.size,), "y", real=True)
    knots, places = np.unique(t.astype(float), return_inverse=True)
    if knots.size < 3:
        raise ValueError(f"A spline needs samples at three or more distinct t; got {knots.size}.")
    spacing = np.ptp(knots) / (knots.size - 1)
    smoother = _spline_smoother(y.reshape(-1), gaps := np.diff(knots) / spacing, places)
    if lam is None:
        # The mean gap says nothing of samples that come in bursts.
        short = max(float(np.quantile(gaps, 0.25)), _LEAST_GAP)
        least, most = 1e-4 * short**3, y.size * float(knots.size) ** 3
        weight = _least_risk(smoother, y.reshape(-1), sigma, least, most)
    else:
        weight = as_number(lam, "lam", positive=True) / spacing**3
    return smoother(weight)[0].reshape(y.shape).astype(y.dtype)


def _least_risk(
    smoother: _Smoother, y: Array, level: float | None, low: float, high: float
) -> float:
    def risk(parameter: float) -> float:
        fit, trace = smoother(parameter)
        residual = inner(y - fit, y - fit)
        if level is None:
            # Less a standard deviation, or chance favours the fits that leave few samples free.
            free = max(y.size - trace, 0)
            return residual / max(free - math.sqrt(free), 1e-9) ** 2
        return residual + 2 * level**2 * trace

    return least_on_log_scale(risk, low, high)


def _convolve(x: Array, weights: Array) -> Array:
    """Circular convolution along the last axis, after padding `x` to the length of `weights`."""
    if is_complex(x):
        return _convolve(x.real, weights) + 1j * _convolve(x.imag, weights)
    product = scipy.fft.rfft(x, weights.size) * scipy.fft.rfft(weights)
    return scipy.fft.irfft(product, weights.size)[..., : x.shape[-1]]


def _spline_smoother(y: Array, gaps: Array, places: Array) -> _Smoother:
    """Reinsch's equations, [N, Q; Qᵀ, −R/λ] [g; λg″] = [N ȳ; 0], interleaved into a band.

    N counts the samples at each knot. Eliminating g would square the condition number, which
    grows quickly with λ and with uneven gaps.
    """
    size = 2 * gaps.size + 2
    inside = np.arange(1, gaps.size)
    before, after = gaps[:-1], gaps[1:]
    fixed, roughness = np.zeros((2, 10, size))

    def put(band: Array, rows: Array, columns: Array, values: Any) -> None:
        # LAPACK's storage for three diagonals on each side, beneath three rows of workspace.
        band[6 + rows - columns, columns] = band[6 + columns - rows, rows] = values

    # The second derivative is zero at both ends, which the ones on the diagonal say.
    fixed[6] = 1
    fixed[6, ::2], fixed[6, 2 * inside + 1] = np.bincount(places), 0
    for step, values in ((-1, 1 / before), (0, -1 / before - 1 / after), (1, 1 / after)):
        put(fixed, 2 * (inside + step), 2 * inside + 1, values)
    put(roughness, 2 * inside + 1, 2 * inside + 1, (before + after) / 3)
    put(roughness, 2 * inside[:-1] + 1, 2 * inside[1:] + 1, after[:-1] / 6)
    sums = np.zeros((size, 2))
    sums[::2] = np.transpose([np.bincount(places, part) for part in (y.real, y.imag)])

    def smoother(lam: float) -> tuple[Array, float]:
        # The trace is 2 − d log|det| / d log λ, which a tiny imaginary step in λ reads off.
        matrix = fixed - roughness / (lam * (1 + 1j * _COMPLEX_STEP))
        factors, _, solution, _ = scipy.linalg.lapack.zgbsv(3, 3, matrix, sums)
        trace = 2 - np.sum(factors[6].imag / factors[6].real) / _COMPLEX_STEP
        real, imaginary = solution.real[2 * places].T
        return real + 1j * imaginary if is_complex(y) else real, float(trace)

    return smoother
