"""Choose a representation from the data, by least squared error plus a fee for each term."""

import math
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex, rms
from sparse_recover.checks import as_array, as_choice, as_count, as_number, as_sigma
from sparse_recover.estimators.adaptive.chirplets import Chirplets, search_chirplets
from sparse_recover.estimators.adaptive.libraries import (
    as_signal,
    open_library,
    require_one_dimension,
    segment_depth,
)
from sparse_recover.estimators.adaptive.wedgelets import fit_wedgelets
from sparse_recover.estimators.denoising import denoise
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.noise import estimate_sigma, real_if_possible
from sparse_recover.estimators.spectral_noise import noise_level
from sparse_recover.estimators.thresholds import theorem_multiple, universal_multiple
from sparse_recover.operators.base import Operator

# Without noise, the search counts the terms that stand above this share of a typical sample.
_ROUNDING = 1e-10
# A chirp lights a run of neighbouring coefficients, which noise seldom lifts this high.
_CHIRPLET_BLOCK_THRESHOLD = 1.6
# Samples times rates: a million samples at eight rates, or 262,144 at the default.
_MOST_CHIRPLET_WORK = 1 << 23


def best_basis(
    y: Any,
    library: Any,
    *,
    sigma: float | None = None,
    threshold: str | float = "universal",
    wavelet: Any = "db4",
    levels: int | None = None,
) -> Operator:
    """The orthonormal basis B of a library with the least Σ min(|B y|², λ²σ²).

    Args:
        library: "wavelet-packets" (any dimension), "cosine-packets" (signals), or a list of
            orthonormal bases, which may hold those names too.
        sigma: the noise's standard deviation; estimated if None.
        threshold: λ. For a library of M vectors, "universal" is √(2 log M), "bic" is √(log M),
            and "theorem" is 4 (1 + √(2 log M)), where Donoho and Johnstone's bound is tightest.
        wavelet: the orthogonal wavelet of the wavelet packets.
        levels: how deep a packet tree may go.

    >>> best_basis(np.cos(np.pi * (np.arange(64) + 0.5) / 4), "cosine-packets").segments.stops
    array([64])
    """
    y = as_signal(y, "y")
    bases = open_library(library, y, "y", wavelet, levels)
    multiple = _multiple(threshold, bases.atoms, is_complex(y))
    return bases.best(_cap(y, multiple * noise_level(y, sigma)))[0]


def chirplet_denoise(
    y: Any, *, sigma: float | None = None, threshold: str | float = "universal", rates: int = 32
) -> tuple[Array, Chirplets]:
    """Denoise a chirping signal in the best tight frame of chirplets; return both.

    The frame has the least Σ min(|c|², λ²σ²‖atom‖²) over partitions into dyadic segments, with
    a chirp rate for each. `sigma` and `threshold` are as in `best_basis`. Each segment tries up
    to `rates` rising chirps and as many falling ones; the time is proportional. The
    coefficients are block-thresholded, and that estimate guides a Wiener filter in the frame.
    """
    dtype = (y := as_array(y, "y")).dtype
    y = real_if_possible(y)
    signal, rates = as_signal(y, "y"), as_count(rates, "rates", least=0)
    require_one_dimension(signal, "y", "Chirplets")
    if signal.size < 2:
        raise ValueError("y has one sample; a chirp needs at least two.")
    if signal.size * rates > _MOST_CHIRPLET_WORK:
        raise ValueError(
            f"y has {signal.size:,} samples and rates is {rates}, but their product may be at most "
            f"{_MOST_CHIRPLET_WORK:,}. Lower rates, or denoise y in pieces."
        )
    sigma = noise_level(signal, sigma)
    levels = max(segment_depth(signal.size if is_complex(y) else signal.size // 2) - 1, 0)
    multiple = _multiple(threshold, signal.size * (levels + 1) * (2 * rates + 1), True)
    frame, _ = search_chirplets(signal, _cap(signal, multiple * sigma), levels, rates)
    pilot = denoise(y, frame, sigma=sigma, threshold=_CHIRPLET_BLOCK_THRESHOLD, rule="block")
    noise = [sigma * band.atom_norm for band in frame.bands]
    tight = Frame(frame)
    return tight.wiener(tight.analyse(y), pilot, noise).astype(dtype, copy=False), frame


def wedgelet_denoise(
    y: Any,
    *,
    sigma: float | None = None,
    threshold: str | float = "bic",
    angles: int = 128,
    shifts: int = 4,
) -> Array:
    """Denoise an image of flat regions with smooth edges, by complexity-penalised wedgelets.

    A fit is constant on each leaf of a quadtree, or on either side of a line through it, and has
    exactly the least squared error plus λ²σ² per piece. `sigma` and `threshold` are as in
    `best_basis`, with M the number of pixels. Lines run in at most `angles` directions, half a
    pixel apart. The result is the mean of the fits on `shifts` placements of the tree.

    >>> wedgelet_denoise([[1.1, 0.9, 5], [1, 5.1, 4.9]], sigma=0.2, shifts=1).round(6).tolist()
    [[1.0, 1.0, 5.0], [1.0, 5.0, 5.0]]
    """
    y = as_array(y, "y", real=True)
    angles, shifts = as_count(angles, "angles"), as_count(shifts, "shifts")
    image = np.atleast_2d(as_signal(y, "y"))
    if image.ndim > 2:
        raise ValueError(f"y must be an image, but has shape {y.shape}. Pass a channel at a time.")
    if (sigma := as_sigma(sigma)) is None:
        sigma = estimate_sigma(y)
    penalty = _cap(image, _multiple(threshold, y.size, False) * sigma)
    # Steps of a third of 64 move the squares of every smaller side by about a third too.
    offsets = [(21 * k % 64, (42 * k + k // 2) % 64) for k in range(shifts)]
    total = sum(fit_wedgelets(image, penalty, angles, offset)[0] for offset in offsets)
    return np.reshape(total / shifts, y.shape).astype(y.dtype, copy=False)


def _multiple(threshold: Any, atoms: int, complex: bool) -> float:
    if not isinstance(threshold, str):
        return as_number(threshold, "threshold")
    universal = universal_multiple(atoms, 1 + complex)
    named = {
        "universal": universal,
        "bic": universal / math.sqrt(2),
        "theorem": theorem_multiple(universal),
    }
    return named[as_choice(threshold, "threshold", named)]


def _cap(y: Array, level: float) -> float:
    return max(level, _ROUNDING * rms(y)) ** 2
