"""The level of white noise in signals that oscillate, where fine wavelets see the signal too."""

from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from sparse_recover.arrays import Array, is_complex
from sparse_recover.checks import as_sigma
from sparse_recover.estimators.noise import estimate_sigma, median_sigma

_BLOCK_SIZES = (32, 256, 2048)
# This many samples give the median within about 2%.
_ENOUGH = 1 << 12


def noise_level(y: Array, sigma: Any) -> float:
    """`sigma` if given; otherwise the least estimate from wavelets and from short-time spectra."""
    if (given := as_sigma(sigma)) is not None:
        return given
    # White noise is still white in every so many samples.
    step = max(1, int((y.size / _ENOUGH) ** (1 / y.ndim)))
    return min(estimate_sigma(y[(slice(None, None, step),) * y.ndim]), spectral_sigma(y))


def spectral_sigma(y: Array) -> float:
    """The least estimate from short-time spectra; infinite if `y` is too short for any."""
    spectra = [_block_spectra(y, size) for size in _BLOCK_SIZES if size <= y.size]
    return min((median_sigma(blocks) for blocks in spectra if blocks.size), default=np.inf)


def _block_spectra(y: Array, size: int) -> Array:
    """The spectra of tapered blocks of about `size` samples, spread evenly over `y`."""
    sides = tuple(min(side, round(size ** (1 / y.ndim))) for side in y.shape)
    windows = sliding_window_view(y, sides)
    places = np.linspace(0, windows.size // np.prod(sides) - 1, 2 * min(y.size, _ENOUGH) // size)
    blocks = windows[np.unravel_index(places.astype(int), windows.shape[: y.ndim])]
    axes = tuple(range(1, y.ndim + 1))
    # Samples repeat in padding and in masked areas, which say nothing of the noise.
    blocks = blocks[np.mean(blocks[..., 1:] == blocks[..., :-1], axis=axes) < 0.25]
    blocks -= blocks.mean(axis=axes, keepdims=True)
    for axis, side in enumerate(sides):
        taper = np.hanning(side + 2)[1:-1]
        blocks *= np.expand_dims(taper / np.sqrt(np.mean(taper**2)), axes[: y.ndim - 1 - axis])
    return (scipy.fft.fftn if is_complex(y) else scipy.fft.rfftn)(blocks, axes=axes, norm="ortho")
