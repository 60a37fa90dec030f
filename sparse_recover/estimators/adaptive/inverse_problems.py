"""Shrinkage for inverse problems: invert, then shrink each band at its own noise level."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparse_recover.arrays import (
    Array,
    Shape,
    float_dtype,
    inner,
    is_complex,
    is_single,
    length,
    rms,
)
from sparse_recover.checks import as_array, as_number
from sparse_recover.estimators.adaptive.inversion import Inversion, invert
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.noise import median_sigma
from sparse_recover.estimators.rules import shrink_in_place
from sparse_recover.estimators.thresholds import exceeded_with
from sparse_recover.operators.back_projection import filtered_back_projection
from sparse_recover.operators.radon import Radon
from sparse_recover.operators.wavelet import Wavelet

# Back-projection blurs edges and leaves streaks; these passes over the residual remove both.
_SCAN_CORRECTIONS = 2
# A band's own median holds streaks, which are noise, but also texture, which is not.
_STREAK_SHARE = 0.7
# Blocks of the singular basis have at least this many coefficients, and grow by this share.
_SMALLEST_BLOCK = 8
_BLOCK_GROWTH = 0.15


def singular_recover(A: Any, y: Any, *, sigma: float | None = None) -> Array:
    """Estimate x from y = A x + white noise, by shrinkage in the singular basis of A.

    `A` is a `Blur` or a `Radon`, whose singular vectors are sinusoids, or nearly so. They are
    ordered by expected signal-to-noise ratio and shrunk in growing blocks by a penalised
    James–Stein rule, which mimics the best linear filter. `sigma` is estimated if None.
    """
    y = as_array(y, "y")
    inversion = invert(A, y, sigma)
    frame = Frame(inversion.sinusoids)
    coefficients, noise = frame.analyse(inversion.x), frame.analyse(inversion.noise)
    order = np.argsort(inversion.obscurity, axis=None, kind="stable")
    # The first is the mean, which is left alone.
    start = 1
    while start < order.size:
        block = order[start : start + max(_SMALLEST_BLOCK, int(_BLOCK_GROWTH * start))]
        energy, expected = length(coefficients[block]) ** 2, length(noise[block]) ** 2
        expected *= 1 + math.sqrt(2 / block.size)
        coefficients[block] *= 1 - expected / energy if energy > expected else 0
        start += block.size
    return _as_held(frame.synthesise(coefficients, inversion.x), y)


def vaguelette_recover(
    A: Any, y: Any, transform: Any = None, *, sigma: float | None = None, threshold: float = 3.6
) -> Array:
    """Estimate x from y = A x + white noise, by wavelet–vaguelette shrinkage.

    The data are inverted linearly, each band is hard-thresholded at its own noise level, and that
    estimate guides a Wiener filter in the same bands.

    Args:
        A: a `Blur`, whose inverse is lightly regularised, or a `Radon`.
        transform: a `Wavelet` or `Curvelet` of the unknown. By default undecimated Haar; for a
            signal, the mean of the estimates in undecimated Haar and "db2".
        sigma: the noise's standard deviation in y; estimated if None.
        threshold: a multiple of each band's noise level, for real coefficients. Complex ones get
            the multiple that noise exceeds as rarely.
    """
    y, threshold = as_array(y, "y"), as_number(threshold, "threshold")
    inversion = invert(A, y, sigma)
    frames = _default_frames(A.dims) if transform is None else [_banded_frame(transform, inversion)]
    estimates = [_vaguelette_estimate(A, inversion, frame, threshold) for frame in frames]
    return _as_held(np.mean(estimates, axis=0), y)


def _as_held(x: Array, y: Array) -> Array:
    """In the precision of y, and complex if that is."""
    return x.astype(float_dtype(single=is_single(y), complex=is_complex(x) or is_complex(y)))


def _default_frames(shape: Shape) -> list[Frame]:
    if math.prod(shape) > max(shape):
        return [Frame(Wavelet(shape, "haar", undecimated=True))]
    # Haar suits jumps, and db2 the slopes between them.
    levels = min(7, max(shape).bit_length() - 1)
    return [Frame(Wavelet(shape, name, levels, undecimated=True)) for name in ("haar", "db2")]


def _banded_frame(transform: Any, inversion: Inversion) -> Frame:
    frame = Frame(transform)
    frame.check_signal(inversion.x, inversion.x.shape, "the unknown")
    if all(atoms.band.scale for atoms in frame.atoms):
        raise ValueError(
            f"transform must be multiscale, and {frame.operator!r} is not: the noise differs from "
            "scale to scale. Use Wavelet or Curvelet, or singular_recover for sinusoids."
        )
    return frame


def _vaguelette_estimate(A: Any, inversion: Inversion, frame: Frame, threshold: float) -> Array:
    noise = frame.analyse(inversion.noise)
    bands = [atoms.band.of(noise) for atoms in frame.atoms]
    levels = [rms(band) for band in bands]
    if is_complex(noise):
        threshold = exceeded_with(max(math.erfc(threshold / math.sqrt(2)), 1e-300), 2)
    is_scan = isinstance(A, Radon)
    # Wavelets spread a streak thinly, like noise; curvelets cannot tell it from an edge.
    streaks = is_scan and isinstance(frame.operator, Wavelet)
    x = _shrink(frame, inversion.x, levels, threshold, streaks=streaks)
    for _ in range(_SCAN_CORRECTIONS if is_scan else 0):
        x = _shrink(frame, x + _correction(A, inversion.y, x), levels, threshold, streaks=streaks)
    return x


def _shrink(
    frame: Frame, x: Array, levels: Sequence[float], threshold: float, *, streaks: bool
) -> Array:
    coefficients, levels = frame.analyse(x), list(levels)
    for index, atoms in enumerate(frame.atoms):
        if atoms.band.scale:
            values = atoms.band.of(coefficients)
            if streaks:
                levels[index] = max(levels[index], _STREAK_SHARE * median_sigma(values))
            shrink_in_place(values, threshold * levels[index], "hard")
    return frame.wiener(frame.analyse(x), frame.synthesise(coefficients, x), levels)


def _correction(R: Radon, y: Array, x: Array) -> Array:
    """The back-projected residual, shortened where few views make it overshoot."""
    step = filtered_back_projection(R, y - R @ x)
    effect = filtered_back_projection(R, R @ step)
    achieved, size = inner(effect, step), inner(effect, effect)
    return step * (achieved / size) if achieved < size else step
