"""The level of white noise, read from the finest wavelet coefficients."""

import math
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex
from sparse_recover.checks import as_array
from sparse_recover.operators.wavelet import Wavelet

# The median modulus of real and of complex Gaussian noise with E|z|² = 1.
_REAL_MEDIAN = 0.6744897501960817
_COMPLEX_MEDIAN = math.sqrt(math.log(2))


def estimate_sigma(y: Any) -> float:
    """The standard deviation of white noise in a signal, image or volume."""
    y = as_array(y, "y")
    wavelet = Wavelet(y.shape, "db2", levels=min(1, y.size - 1))
    return median_sigma(wavelet.bands[-1].of(wavelet.apply(y))) if y.size > 1 else 0.0


def median_sigma(coefficients: Array) -> float:
    """The σ of Gaussian noise whose median modulus is that of `coefficients`."""
    magnitudes = np.abs(coefficients).reshape(-1)
    middle = magnitudes.size // 2
    magnitudes.partition(middle)
    median = magnitudes[middle]
    if magnitudes.size % 2 == 0:
        median = (median + magnitudes[:middle].max()) / 2
    return float(median) / (_COMPLEX_MEDIAN if is_complex(coefficients) else _REAL_MEDIAN)
