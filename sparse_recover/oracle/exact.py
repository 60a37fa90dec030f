"""The exact risks of linear weights and of thresholding, in white Gaussian noise."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from sparse_recover.arrays import Array
from sparse_recover.checks import as_array, as_number, as_shaped
from sparse_recover.estimators.linear import pinsker_weights
from sparse_recover.estimators.rules import as_levels
from sparse_recover.oracle.sparsity import energies


def linear_risk(theta: Any, weights: Any, sigma: float) -> float:
    """The risk of weights·y: Σ |1 − w|²|θ|² + σ²|w|². One weight serves all entries."""
    signal = energies(theta)
    if (weights := as_array(weights, "weights")).size > 1:
        weights = as_shaped(weights, "weights", signal.shape, "theta")
    noise = as_number(sigma, "sigma") ** 2
    return float(np.sum(np.abs(1 - weights) ** 2 * signal + noise * np.abs(weights) ** 2))


def pinsker_risk(a: Any, radius: float, sigma: float) -> float:
    """The least worst-case risk of a linear estimator over Σ a²|θ|² ≤ radius²."""
    return float(pinsker_weights(a, radius, sigma).sum()) * as_number(sigma, "sigma") ** 2


def hard_risk(theta: Any, threshold: Any, sigma: float) -> float:
    """E‖hard_threshold(θ + noise, threshold) − θ‖², for real θ.

    >>> round(hard_risk([0], threshold=0, sigma=2), 9)
    4.0
    """
    mean, level, variance = _standardised(theta, threshold, sigma)
    tails = sum(ndtr(-edge) + edge * _density(edge) for edge in (level - mean, level + mean))
    return variance * float(np.sum(_risk_of_killing(mean, level) + tails))


def soft_risk(theta: Any, threshold: Any, sigma: float) -> float:
    """E‖soft_threshold(θ + noise, threshold) − θ‖², for real θ.

    >>> round(soft_risk([1e6], threshold=3, sigma=1), 9)
    10.0
    """
    mean, level, variance = _standardised(theta, threshold, sigma)
    tails = sum(
        (1 + level**2) * ndtr(-edge) + (edge - 2 * level) * _density(edge)
        for edge in (level - mean, level + mean)
    )
    return variance * float(np.sum(_risk_of_killing(mean, level) + tails))


def _standardised(theta: Any, threshold: Any, sigma: float) -> tuple[Array, Array, float]:
    theta = as_array(theta, "theta", real=True).astype(float)
    sigma = as_number(sigma, "sigma", positive=True)
    level = as_levels(as_array(threshold, "threshold"), "threshold", theta.shape).astype(float)
    return np.abs(theta) / sigma, level / sigma, sigma**2


def _risk_of_killing(mean: Array, level: Array) -> Array:
    return mean**2 * (ndtr(level - mean) - ndtr(-level - mean))


def _density(z: Array) -> Array:
    return np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
