"""Estimators that weigh coefficients by their place, not their size."""

from typing import Any

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, inner, is_complex
from sparse_recover.checks import as_array, as_count, as_number, as_shaped, as_sigma
from sparse_recover.estimators.search import least_on_log_scale

# How far a covariance may be from symmetric or from positive, relative to its size.
_ROUNDING = 1e-6
_MOST_DECOMPOSED = 10_000


def wiener_filter(
    y: Any, *, covariance: Any = None, spectrum: Any = None, sigma: Any = None
) -> Array:
    """The best linear estimate of a random signal of mean zero, seen in white noise.

    Args:
        covariance: the signal's covariance matrix, for up to 10,000 samples in C order.
        spectrum: instead, for a stationary signal, E|fftn(signal, norm="ortho")|².
        sigma: the noise's standard deviation; by default its maximum-likelihood estimate.

    >>> wiener_filter([4, 4], covariance=[[3, 0], [0, 1]], sigma=1).tolist()
    [3.0, 2.0]
    """
    y = as_array(y, "y")
    if (covariance is None) == (spectrum is None):
        raise ValueError("Pass either covariance or spectrum, to describe the signal.")
    if covariance is None:
        powers = _non_negative(as_shaped(spectrum, "spectrum", y.shape, "y", real=True), "spectrum")
        coefficients = scipy.fft.fftn(y, norm="ortho")
        estimate = scipy.fft.ifftn(_wiener_shrink(coefficients, powers, sigma), norm="ortho")
    elif y.size > _MOST_DECOMPOSED:
        raise ValueError(
            f"covariance is decomposed as a dense matrix, for up to {_MOST_DECOMPOSED:,} samples; "
            f"y has {y.size:,}. Filter it in pieces, or pass a stationary signal's spectrum."
        )
    else:
        matrix = as_shaped(covariance, "covariance", (y.size, y.size), "the covariance of y")
        if np.abs(matrix - matrix.conj().T).max() > _ROUNDING * np.abs(matrix).max():
            raise ValueError("covariance must be symmetric, or Hermitian if complex.")
        powers, axes = np.linalg.eigh(matrix)
        powers = _non_negative(powers, "The eigenvalues of covariance")
        estimate = axes @ _wiener_shrink(axes.conj().T @ y.reshape(-1), powers, sigma)
    return (estimate if is_complex(y) else estimate.real).reshape(y.shape).astype(y.dtype)


def pinsker_weights(a: Any, radius: float, sigma: float) -> Array:
    """The weights (1 − λa)₊ that are minimax among linear ones over Σ a²|θ|² ≤ radius².

    Multiply the noisy coefficients by them. Their worst risk is σ² times their sum.

    >>> pinsker_weights([0, 1, 4], radius=1, sigma=1).tolist()
    [1.0, 0.5, 0.0]
    """
    a = _non_negative(as_array(a, "a", real=True), "a").astype(float)
    ratio = as_number(radius, "radius", positive=True) / as_number(sigma, "sigma", positive=True)
    # λ solves Σ a(1 − λa)₊ = λ ratio², and that sum is the largest of its partial sums.
    ordered = np.sort(a, axis=None)
    sums, squares = np.cumsum(ordered), np.cumsum(ordered**2)
    last = np.argmax(sums / (ratio**2 + squares))
    return np.maximum(squares[last] - a * sums[last] + ratio**2, 0) / (squares[last] + ratio**2)


def james_stein(y: Any, sigma: float, *, positive: bool = True) -> Array:
    """y (1 − (d − 2)σ² / ‖y‖²) for d real numbers, the factor kept above zero if `positive`.

    >>> james_stein([1, 1, 1, 1], sigma=1).tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    y, sigma = as_array(y, "y"), as_number(sigma, "sigma")
    parts, energy = 1 + is_complex(y), inner(y, y)
    factor = 1 - max(parts * y.size - 2, 0) * sigma**2 / (parts * energy) if energy else 0.0
    return y * (max(factor, 0.0) if positive else factor)


def block_james_stein(
    y: Any, sigma: float, *, first_block: int = 2, cutoff: int | None = None, growth: float = 2.0
) -> Array:
    """`james_stein` on each dyadic block y[2**j : 2**(j + 1)], from j = `first_block`.

    `y` holds coefficients in order of frequency. On cosine coefficients, this comes close to
    Pinsker's risk without knowing the ellipsoid.

    Args:
        cutoff: the coefficients from this index on become zero.
        growth: the ratio of each block's end to its start. With 1 + 1 / log n, the risk tends to
            Pinsker's as n grows. Such blocks have at least four entries.
    """
    y, sigma = as_array(y, "y"), as_number(sigma, "sigma")
    if y.squeeze().ndim > 1:
        raise ValueError(f"y must be one sequence of coefficients, got shape {y.shape}.")
    if (growth := as_number(growth, "growth")) <= 1:
        raise ValueError(f"growth must exceed 1, so that blocks lengthen; got {growth}.")
    estimate = np.zeros(y.size, y.dtype)
    kept = estimate[: None if cutoff is None else as_count(cutoff, "cutoff")]
    kept[:] = y.reshape(-1)[: kept.size]
    start = 2 ** min(as_count(first_block, "first_block", least=0), y.size.bit_length())
    while start < kept.size:
        stop = max(round(min(growth, y.size) * start), start + min(start, 4))
        kept[start:stop] = james_stein(kept[start:stop], sigma)
        start = stop
    return estimate.reshape(y.shape)


def _non_negative(values: Array, name: str) -> Array:
    if values.min() < -_ROUNDING * values.max():
        raise ValueError(f"{name} must not be negative; the least is {values.min():.3g}.")
    return np.maximum(values, 0)


def _wiener_shrink(coefficients: Array, powers: Array, sigma: Any) -> Array:
    if (level := as_sigma(sigma)) is not None:
        variance = level**2
    elif coefficients.any():
        variance = _likeliest_variance(np.abs(coefficients).astype(float) ** 2, powers)
    else:
        variance = 0.0
    return coefficients * (powers / (powers + variance)) if variance else coefficients


def _likeliest_variance(energies: Array, powers: Array) -> float:
    scale = energies.mean()

    def cost(variance: float) -> float:
        total = powers / scale + variance
        return float(np.sum(np.log(total) + energies / scale / total))

    return scale * least_on_log_scale(cost, 1e-16, 2)
