"""The level of white noise, read from the finest wavelet coefficients."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, overload

import numpy as np
import scipy.ndimage
import scipy.special

from sparse_recover.arrays import Array, Shape, is_complex, rms
from sparse_recover.checks import as_array
from sparse_recover.estimators.cyclic import filtered
from sparse_recover.operators.wavelet import orthogonal_filters

# The median modulus of real and of complex Gaussian noise with E|z|² = 1.
_REAL_MEDIAN = 0.6744897501960817
_COMPLEX_MEDIAN = math.sqrt(math.log(2))
# Haar has the fewest coefficients on an edge; db3 is blind to smooth slopes.
_WAVELETS = ("haar", "db3")
# With fewer coefficients, dropping half of them costs more than edges do.
_LEAST_TO_SELECT = 256
_LEAST_RESTLESS = 32
# This many coefficients give the level to 1%, so every other shift is then left out.
_PLENTY = 16_000
_MOST_CHANNELS, _LEAST_SIDE = 4, 16


@overload
def estimate_sigma(y: Any, *, channel_axis: None = None) -> float: ...
@overload
def estimate_sigma(y: Any, *, channel_axis: int) -> Array: ...
def estimate_sigma(y: Any, *, channel_axis: int | None = None) -> float | Array:
    """The standard deviation of white noise in a signal, image or volume; √E|noise|² if complex.

    It is read from the finest wavelet coefficients, in the half of the places where the local
    mean varies least, so edges and texture hardly count. Exactly constant areas, such as a masked
    background, are left out. With `channel_axis`, there is one estimate for each channel.
    Without it, colours are pooled.
    """
    y = as_array(y, "y")
    if channel_axis is not None:
        return np.array([estimate_sigma(channel) for channel in channels_first(y, channel_axis)])
    y = real_if_possible(y).squeeze()
    if y.size == 1:
        return 0.0
    if (axis := thin_axis(y.shape)) is not None:
        levels = estimate_sigma(y, channel_axis=axis)
        return rms(levels[levels > 0]) if levels.any() else 0.0
    flat = flat_areas(y)
    if flat is not None and np.count_nonzero(~flat) < _LEAST_TO_SELECT:
        restless = _restless_areas(y)
        flat = ~restless if np.count_nonzero(restless) >= _LEAST_RESTLESS else flat
        if flat.all():
            return 0.0
    return min(band_sigma(_quiet_details(y, name, flat)) for name in _WAVELETS)


def thin_axis(shape: Shape) -> int | None:
    """The one axis that is so much shorter than the others that it must hold channels."""
    thin = [axis for axis, side in enumerate(shape) if 1 < side < _LEAST_SIDE]
    is_sole = len(thin) == 1 and shape[thin[0]] <= _MOST_CHANNELS and max(shape) >= _LEAST_SIDE
    return thin[0] if is_sole else None


def median_sigma(coefficients: Array) -> float:
    """The σ of Gaussian noise whose median modulus is that of `coefficients`."""
    median = _median(np.abs(coefficients).reshape(-1))
    return median / (_COMPLEX_MEDIAN if is_complex(coefficients) else _REAL_MEDIAN)


def band_sigma(coefficients: Array) -> float:
    """`median_sigma`, refined by a trimmed mean square: a median of integers is too coarse."""
    if (start := median_sigma(coefficients)) == 0:
        return 0.0
    freedom = 1 + is_complex(coefficients)
    energies = (np.abs(coefficients).reshape(-1) / start) ** 2
    cut = 1 + 4 / freedom
    trimmed_mean = np.divide(*scipy.special.chdtr([freedom + 2, freedom], freedom * cut))
    variance = 1.0
    for _ in range(3):
        inside = energies <= cut * variance
        variance = float((energies * inside).sum() / np.count_nonzero(inside) / trimmed_mean)
    return start * math.sqrt(variance)


def flat_areas(y: Array, margin: int = 5) -> Array | None:
    """Where `y` is exactly constant, by default with room for the filters; None if nowhere."""
    samples = y.reshape(-1)
    if np.count_nonzero(samples[1:] == samples[:-1]) < 0.01 * y.size:
        return None
    still = np.ones(y.shape, bool)
    for axis in range(y.ndim):
        still &= y == np.roll(y, 1, axis)
    width = 9 if y.size == max(y.shape) else 3
    flat = scipy.ndimage.minimum_filter(still, width, mode="wrap")
    return (
        scipy.ndimage.maximum_filter(flat, width + 2 * margin, mode="wrap") if flat.any() else None
    )


def _restless_areas(y: Array) -> Array:
    """Where no neighbours are equal within a filter's reach: a clean edge is too thin for that."""
    moving = np.logical_and.reduce([y != np.roll(y, 1, axis) for axis in range(y.ndim)])
    return scipy.ndimage.minimum_filter(moving, 7, mode="wrap")


def real_if_possible(y: Array) -> Array:
    """Real values stored as complex have real noise, whose thresholds differ."""
    return np.array(y.real, order="C") if is_complex(y) and not y.imag.any() else y


def channels_first(y: Array, channel_axis: Any) -> Array:
    if y.ndim < 2 or channel_axis not in range(-y.ndim, y.ndim):
        raise ValueError(
            f"channel_axis is {channel_axis!r}, but y has shape {y.shape}. Name one of several "
            "axes, such as -1 for a colour image, or leave it out."
        )
    return np.ascontiguousarray(np.moveaxis(y, int(channel_axis), 0))


def _quiet_details(y: Array, wavelet: str, flat: Array | None) -> Array:
    """The finest diagonal coefficients, where the signal is least busy."""
    low, high = orthogonal_filters(wavelet)
    # On a shorter axis the filters would lap themselves, which changes their norm.
    axes = [axis for axis, side in enumerate(y.shape) if side >= low.size]
    if not axes:
        return _quiet_details(y, "haar", flat)
    live = y.size if flat is None else np.count_nonzero(~flat)
    step = 2 if live >> len(axes) >= _PLENTY else 1
    # Coarse coefficients at even offsets are orthogonal to a detail, so choosing by them is fair.
    means = _separable(y, low, axes, step)
    activity = np.zeros(means.shape, y.real.dtype)
    for axis in axes:
        if y.shape[axis] % 2 == 0 or y.shape[axis] > low.size + 2:
            change = np.abs(means - np.roll(means, 2 // step, axis))
            activity += change + np.roll(change, -2 // step, axis)
    del means
    details = _separable(y, high, axes, step)
    if flat is not None:
        kept = reduce(partial(_thinned, step=step), axes, ~flat)
        details, activity = details[kept], activity[kept]
    if details.size < _LEAST_TO_SELECT:
        return details
    # The slack keeps ties in integer data together, however they were rounded.
    is_quiet = activity <= _median(activity.flatten()) * (1 + 1e-6)
    return details.reshape(-1).compress(is_quiet.reshape(-1))


def _separable(x: Array, taps: Array, axes: Sequence[int], step: int) -> Array:
    """Filtered along the axes, and kept at every `step`-th place on them."""
    for axis in axes:
        x = filtered(x, axis, taps, np.arange(taps.size) - taps.size // 2)
        x = _thinned(x, axis, step)
    return x


def _thinned(x: Array, axis: int, step: int) -> Array:
    """Even places, then odd ones from the middle on, in case the samples come in pairs."""
    if step == 1:
        return x
    places = np.arange(0, x.shape[axis] - 1, step)
    return x.take(places + (places > x.shape[axis] / 2), axis)


def _median(values: Array) -> float:
    """The median of a flat array, which is reordered. One partition is faster than NumPy's."""
    middle = values.size // 2
    values.partition(middle)
    below = values[middle] if values.size % 2 else values[:middle].max()
    return (float(below) + float(values[middle])) / 2
