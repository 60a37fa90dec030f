"""Denoising by shrinkage."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape, rms
from sparse_recover.checks import as_array, as_choice, as_count, as_number, as_sigma
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.invariant import denoise_invariantly
from sparse_recover.estimators.noise import (
    band_sigma,
    channels_first,
    estimate_sigma,
    flat_areas,
    median_sigma,
    real_if_possible,
    thin_axis,
)
from sparse_recover.estimators.rules import RULES, as_levels
from sparse_recover.estimators.shrinkage import Shrinkage
from sparse_recover.estimators.spectral_noise import spectral_sigma
from sparse_recover.estimators.thresholds import THRESHOLDS
from sparse_recover.operators.wavelet import Wavelet

# With fewer samples for each channel, principal components would follow the noise.
_SAMPLES_PER_CHANNEL = 32

_Method = Callable[[Array, float | None], Array]


def denoise(
    y: Any,
    transform: Any = None,
    *,
    sigma: Any = None,
    threshold: str | float | None = None,
    rule: str | None = None,
    shifts: int = 1,
    channel_axis: int | None = None,
) -> Array:
    """Remove white noise from a real or complex signal, image or volume.

    With no `transform`, `threshold` or `rule`, this thresholds in several translation-invariant
    frames, mixes the results by their estimated risk, and refines them by a Wiener step.

    Args:
        transform: a basis or tight frame. Thresholds scale with each atom's norm, and the coarse
            band is left alone. Undecimated Haar wavelets if only `threshold` or `rule` is given.
        sigma: the noise's standard deviation, or one for each channel; estimated if None.
        threshold: "universal", "minimax", "sure", "fdr", or a multiple of σ. By default "sure"
            in a basis, and in a frame a multiple that suits the rule: 3 for "hard".
        rule: "hard", "soft", "garrote" or "block". By default "soft" for "sure" and "minimax",
            and "hard" for other thresholds. With no threshold either, a frame gets "hard" and a
            Wiener step; a basis gets "garrote", or "block" for an image's or volume's wavelets.
        shifts: cycle spinning: average over this many circular shifts along each axis.
        channel_axis: the axis of colours, which `transform` does not see. With no `transform`,
            by default the one axis with two to four samples, if the others have at least 16.

    Returns:
        The estimate, in the shape, units and precision of `y`.
    """
    y = as_array(y, "y")
    dtype, y = y.dtype, real_if_possible(y)
    shifts = as_count(shifts, "shifts")
    if channel_axis is None and transform is None:
        channel_axis = thin_axis(y.shape)
    if channel_axis is None or isinstance(sigma, str):
        sigma = as_sigma(sigma)
    channels = y[None] if channel_axis is None else channels_first(y, channel_axis)
    shape = channels.shape[1:] or (1,)
    method: _Method = _invariantly
    if not (transform is None and threshold is None and rule is None):
        frame = Frame(Wavelet(shape, "haar", undecimated=True) if transform is None else transform)
        frame.check_signal(y, shape, "y")
        shape = max(frame.operator.dims, shape, key=_dimension)
        method = functools.partial(_in_frame, frame, *_settle(frame, threshold, rule), shifts)
    if channel_axis is None:
        return method(y.reshape(shape), sigma).reshape(y.shape).astype(dtype, copy=False)
    estimates = _by_channel(channels.reshape(-1, *shape), sigma, method, transform is None)
    return np.ascontiguousarray(
        np.moveaxis(estimates.reshape(channels.shape), 0, channel_axis), dtype
    )


def _settle(frame: Frame, threshold: Any, rule: Any) -> tuple[str | float | None, str | None]:
    """The threshold and the rule, checked. Only in a redundant frame can they stay None."""
    rule = None if rule is None else as_choice(rule, "rule", RULES)
    if isinstance(threshold, str):
        is_soft = as_choice(threshold, "threshold", THRESHOLDS) in ("sure", "minimax")
        return threshold, rule or ("soft" if is_soft else "hard")
    if threshold is not None:
        return as_number(threshold, "threshold"), rule or "hard"
    if not frame.is_basis:
        return None, rule
    # Large coefficients cluster along edges, but stand alone in signals and in spectra.
    W = frame.operator
    has_edges = isinstance(W, Wavelet) and sum(W.dims[axis] > 1 for axis in W.axes) > 1
    return "sure", rule or ("block" if has_edges else "garrote")


def _dimension(shape: Shape) -> int:
    return sum(side > 1 for side in shape)


def _invariantly(y: Array, sigma: float | None) -> Array:
    if sigma is None:
        sigma = estimate_sigma(y)
        # Fine wavelets take a high tone for noise.
        if y.size == max(y.shape) and (spectral := spectral_sigma(y.reshape(-1))) < sigma / 2:
            sigma = spectral
    return y.copy() if _is_negligible(sigma, y) else denoise_invariantly(y, sigma)


def _in_frame(
    frame: Frame,
    threshold: str | float | None,
    rule: str | None,
    shifts: int,
    y: Array,
    sigma: float | None,
) -> Array:
    coefficients = frame.analyse(y)
    sigma = _frame_sigma(frame, y, coefficients) if sigma is None else sigma
    if _is_negligible(sigma, y):
        return y.copy()
    shrinkage = Shrinkage(rule or "hard", threshold, sigma, y.size)

    def shrunk(coefficients: Array) -> Array:
        kept = coefficients if rule else coefficients.copy()
        shrinkage.apply(frame.details(kept))
        estimate = frame.synthesise(kept, y)
        if rule:
            return estimate
        del kept
        return frame.wiener(coefficients, estimate, [sigma * atoms.norm for atoms in frame.atoms])

    total = shrunk(coefficients)
    _, *offsets = itertools.product(*(range(min(shifts, side)) for side in y.shape))
    axes = tuple(range(y.ndim))
    for offset in offsets:
        estimate = shrunk(frame.analyse(np.roll(y, offset, axes)))
        total += np.roll(estimate, np.negative(offset), axes)
    return total / (len(offsets) + 1) if offsets else total


def _frame_sigma(frame: Frame, y: Array, coefficients: Array) -> float:
    details = frame.details(coefficients)
    if not details or flat_areas(y) is not None:
        return estimate_sigma(y)
    if isinstance(frame.operator, Wavelet):
        finest, atoms = details[-1]
        return band_sigma(atoms.standardise(finest))
    # A signal that is sparse in the frame need not be smooth. Signal raises either estimate.
    pooled = np.concatenate([atoms.standardise(values) for values, atoms in details])
    return min(estimate_sigma(y), median_sigma(pooled))


def _is_negligible(sigma: float, y: Array) -> bool:
    """Whether the noise is lost in the rounding of a typical sample."""
    return sigma <= np.finfo(y.dtype).eps * rms(y)


def _by_channel(channels: Array, sigma: Any, method: _Method, decorrelate: bool) -> Array:
    """Denoise each channel; or each principal component, since colours share their edges."""
    count = len(channels)
    given = None if sigma is None else as_levels(as_array(sigma, "sigma"), "sigma", (count,))
    if not decorrelate or channels[0].size < _SAMPLES_PER_CHANNEL * count:
        sigmas = [None] * count if given is None else np.broadcast_to(given, count).tolist()
        return np.stack(list(map(method, channels, sigmas, strict=True)))
    levels = estimate_sigma(channels, channel_axis=0) if given is None else np.full(count, given)
    noisy = ~np.array(list(map(_is_negligible, levels, channels, strict=True)))
    estimates = channels.copy()
    if noisy.any():
        scales = levels[noisy, None].astype(channels.real.dtype)
        white = channels[noisy].reshape(len(scales), -1) / scales
        centred = white - white.mean(axis=1, keepdims=True)
        _, axes = np.linalg.eigh(centred @ centred.conj().T)
        # Estimating each component's noise afresh allows for noise that the channels share.
        components = [
            method(component.reshape(channels.shape[1:]), None if given is None else 1.0).ravel()
            for component in axes.conj().T @ white
        ]
        estimates[noisy] = (scales * (axes @ components)).reshape(-1, *channels.shape[1:])
    return estimates
