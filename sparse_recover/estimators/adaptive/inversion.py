"""Linear inverses of a blur or a scan, and the coloured noise that they leave."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse.linalg

from sparse_recover.arrays import Array, Shape, gaussian, is_complex, with_precision
from sparse_recover.checks import as_shaped, as_sigma
from sparse_recover.estimators.adaptive.power_spectrum import (
    LEAST_NOISE,
    fit_power_law,
    roughness,
)
from sparse_recover.estimators.noise import estimate_sigma, real_if_possible
from sparse_recover.operators.back_projection import filtered_back_projection
from sparse_recover.operators.base import Operator
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.fourier import Cosine, Fourier
from sparse_recover.operators.radon import Radon

# The share of the Wiener filter's regularisation that the inverse of a blur gets.
_LIGHTNESS = 0.15
# Conjugate gradients stop when their error is this share of the noise. Very clean data reach
# the limit first, which only regularises a little more.
_SOLVER_ERROR = 0.01
_MOST_ITERATIONS = 500


@dataclass(frozen=True, eq=False)
class Inversion:
    """A sharp but noisy estimate.

    Attributes:
        y: the data, in double precision and the operator's output shape.
        x: the estimate.
        noise: a draw of noise with the spectrum of that in `x`.
        sinusoids: the operator's singular basis, or the fast one nearest to it.
        obscurity: for each of those, a number that falls with its expected signal-to-noise ratio.
    """

    y: Array
    x: Array
    noise: Array
    sinusoids: Operator
    obscurity: Array


def invert(A: Any, y: Array, sigma: Any) -> Inversion:
    if not isinstance(A, Blur | Radon):
        raise TypeError(
            f"A must be a Blur or a Radon operator, got {type(A).__name__}. "
            "For any other operator, use lasso or tv_recover."
        )
    y = with_precision(as_shaped(y, "y", A.dimsd, "the output of A"), single=False)
    y, sigma = y if A.complex_output else real_if_possible(y), as_sigma(sigma)
    return _invert_scan(A, y, sigma) if isinstance(A, Radon) else _invert_blur(A, y, sigma)


def _invert_scan(R: Radon, y: Array, sigma: float | None) -> Inversion:
    sigma = estimate_sigma(y) if sigma is None else sigma
    noise = sigma * filtered_back_projection(R, _white_noise(y.shape, is_complex(y)))
    obscurity = np.broadcast_to(roughness(R.dims[-2:], 1, periodic=False), R.dims)
    return Inversion(y, filtered_back_projection(R, y), noise, Cosine(R.dims), obscurity)


def _invert_blur(A: Blur, y: Array, sigma: float | None) -> Inversion:
    """Minimise ‖A x − y‖² + Σ penalties |x̂|², with penalties that follow the fitted spectrum."""
    periodic = A.mode == "wrap"
    basis = Fourier(A.dims) if periodic else Cosine(A.dims)
    gains = _cosine_gains(A) if A.spectrum is None else A.spectrum.values
    law = fit_power_law(A, y, sigma)
    penalties = _LIGHTNESS * law.weight * roughness(A.dims, law.decay, periodic)
    # A kernel that sums to zero loses the mean, which no penalty pins down.
    inverse = 1 / np.maximum(gains + penalties, (LEAST_NOISE * np.abs(A.kernel).sum()) ** 2)
    if A.spectrum is None:
        tolerance = _SOLVER_ERROR * law.sigma * math.sqrt(y.size / inverse.max())
        x = _solve_normal_equations(A, y, basis, penalties, tolerance)
    else:
        x = _filter(basis, inverse, A.H @ y)
    complex = is_complex(y) or A.complex_output
    # Random phases under exact magnitudes, so that even a small band gets its true level.
    phases = np.sign(basis @ _white_noise(A.dims, complex))
    noise = basis.H @ (law.sigma * np.sqrt(gains) * inverse * phases)
    x, noise = (x, noise) if complex else (x.real.copy(), noise.real.copy())
    return Inversion(y, x.reshape(A.dims), noise, basis, penalties * inverse)


def _solve_normal_equations(
    A: Blur, y: Array, basis: Operator, penalties: Array, tolerance: float
) -> Array:
    """Plain conjugate gradients: a preconditioner that ignores the boundary rings there."""
    target = A.apply_adjoint(y)

    def normal(x: Array) -> Array:
        return A.apply_adjoint(A.apply(x)) + _filter(basis, penalties, x)

    start = np.zeros_like(target)
    if not A.complex_output and A.kernel.min() >= 0:
        # Local means of y, since samples that the data barely see hardly move from the start.
        flat = A.apply(np.ones(A.dims))
        coverage, mean = A.apply_adjoint(flat), y.sum() / flat.sum()
        floor = 1e-9 * coverage.max()
        start = (target + floor * mean) / (coverage + floor)
    system = scipy.sparse.linalg.LinearOperator((target.size,) * 2, normal, dtype=target.dtype)
    return scipy.sparse.linalg.cg(
        system, target, start, rtol=0, atol=tolerance, maxiter=_MOST_ITERATIONS
    )[0]


def _filter(basis: Operator, response: Array, x: Array) -> Array:
    return basis.apply_adjoint(response.ravel() * basis.apply(x))


def _cosine_gains(A: Blur) -> Array:
    """The mean power gain of the sinusoids that make up each cosine."""
    gains = A.periodic_gram(tuple(2 * side for side in A.dims)).values
    for axis, side in enumerate(A.dims):
        gains = (gains.take(range(side), axis) + gains.take(-np.arange(side), axis)) / 2
    return gains


def _white_noise(shape: Shape, complex: bool) -> Array:
    # Not the default seed, which simulated noise is likely to share.
    noise = gaussian(math.prod(shape), complex=complex, seed=2718)
    return noise.reshape(shape) / math.sqrt(1 + complex)
