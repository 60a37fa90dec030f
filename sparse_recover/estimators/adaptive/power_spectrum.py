"""The noise level and the power spectrum of the unknown, read from blurred data."""

import math
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, Shape, rms
from sparse_recover.estimators.noise import estimate_sigma, median_sigma
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.fourier import Cosine, Fourier
from sparse_recover.operators.gradient import Gradient

# No data count as cleaner than this, relatively, so that a blur's zeros never amplify rounding.
LEAST_NOISE = 1e-6
_WEIGHTS = np.exp(np.arange(-45, 45, 0.1))
# The log likelihood that a noise level must gain over the wavelets' estimate to replace it.
_EVIDENCE = 10


@dataclass(frozen=True)
class PowerLaw:
    """Noise of level `sigma`, on an unknown whose power spectrum is σ² / (weight · |ω|^decay)."""

    sigma: float
    weight: float
    decay: int


def fit_power_law(A: Blur, y: Array, sigma: float | None) -> PowerLaw:
    """The likeliest power law for the unknown in y = A x + noise; σ is estimated if None."""
    tapered = A.spectrum is None
    periodic = tapered or A.mode == "wrap"
    coefficients = (Fourier if periodic else Cosine)(y.shape) @ (y - y.mean())
    gains = (A.spectrum or A.periodic_gram(y.shape)).values
    # A Hann window hides the jump from one end of y to the other.
    axes = [axis for axis, side in enumerate(y.shape) if tapered and side > 2]
    coefficients = _mix(coefficients, axes, 2 / math.sqrt(6), -1 / math.sqrt(6)).ravel()
    least = LEAST_NOISE * rms(y) or 1.0
    sigmas = _plausible_sigmas(y, coefficients, gains) if sigma is None else np.array([sigma])
    sigmas = np.maximum(sigmas, least)
    power = np.abs(coefficients[1:] / sigmas[0]) ** 2
    peak = float(np.abs(A.kernel).sum()) ** 2
    fits = []
    # The power of spikes decays as |ω|⁰, and that of jumps as |ω|^(ndim + 1).
    for decay in range(y.squeeze().ndim + 2):
        penalties = roughness(y.shape, decay, periodic)
        penalties.flat[0] = np.inf
        shape = _mix(gains / peak / penalties, axes, 4 / 6, 1 / 6).ravel()[1:]
        losses = _whittle_losses(power, shape, (sigmas / sigmas[0]) ** 2)
        losses[1:] += _EVIDENCE
        level, weight = np.unravel_index(losses.argmin(), losses.shape)
        fits.append((losses.min(), PowerLaw(sigmas[level], _WEIGHTS[weight] * peak, decay)))
    return min(fits, key=lambda fit: fit[0])[1]


def roughness(shape: Shape, decay: int, periodic: bool) -> Array:
    """|ω|^decay for each Fourier or cosine coefficient, as differences see it; 0 for the mean."""
    values = Gradient(shape).laplacian(periodic) ** (decay / 2)
    values.flat[0] = 0
    return values


def _mix(values: Array, axes: list[int], own: float, neighbours: float) -> Array:
    for axis in axes:
        values = own * values + neighbours * (np.roll(values, 1, axis) + np.roll(values, -1, axis))
    return values


def _plausible_sigmas(y: Array, coefficients: Array, gains: Array) -> Array:
    """From what wavelets see where y is quiet, up to what is left where the blur is weakest.

    The first is steadier. It is too low where noise grows with brightness, as photon noise does.
    """
    weakest = coefficients[np.argsort(gains, axis=None)[: 1 + y.size // 8]]
    highest = median_sigma(weakest)
    lowest = min(estimate_sigma(y), highest * (1 + 2 / math.sqrt(weakest.size)))
    return np.linspace(lowest, highest, 6 if highest > lowest else 1)


def _whittle_losses(power: Array, shape: Array, variances: Array) -> Array:
    """The −log likelihood of E power = variance · (1 + shape / weight), for all of both."""
    # Pooling nearly equal shapes makes the search independent of the size.
    pools, which = np.unique(np.round(8 * np.log(np.maximum(shape, 1e-40))), return_inverse=True)
    expected = 1 + np.exp(pools / 8) / _WEIGHTS[:, None]
    spread = np.log(expected) @ np.bincount(which) + power.size * np.log(variances)[:, None]
    return spread + (1 / expected) @ np.bincount(which, power) / variances[:, None]
