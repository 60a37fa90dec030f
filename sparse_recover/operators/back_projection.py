"""Filtered back-projection."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array
from sparse_recover.checks import as_choice, as_shaped
from sparse_recover.kernels import kernel
from sparse_recover.operators.radon import Radon, slice_by_slice
from sparse_recover.threads import run_split

# Each multiplies the ramp, as a function of cycles per bin.
FILTERS: dict[str, Callable[[Array], Array]] = {
    "ramp": np.ones_like,
    "shepp-logan": np.sinc,
    "cosine": lambda f: np.cos(np.pi * f),
    "hamming": lambda f: 0.54 + 0.46 * np.cos(2 * np.pi * f),
    "hann": lambda f: np.cos(np.pi * f) ** 2,
}
# A gap between views is a missing wedge if it is this many times any other, and this wide.
_WEDGE_RATIO = 4
_WEDGE_DEGREES = 20


def filtered_back_projection(R: Radon, sinogram: Any, filter: str = "ramp") -> Array:
    """The image x with R @ x ≈ sinogram, by the inversion formula for the Radon transform.

    Angles may be uneven, repeated or span any range. Projections are taken to be zero beyond the
    detector. `filter` is "ramp", "shepp-logan", "cosine", "hamming" or "hann": sharpest first.
    """
    if not isinstance(R, Radon):
        raise TypeError(f"R must be the Radon operator of the scan, got {type(R).__name__}.")
    sinogram = as_shaped(sinogram, "sinogram", R.dimsd, "the output of R")
    window = FILTERS[as_choice(filter, "filter", FILTERS)]
    # Filtering spreads a projection past the detector, and the image's corners need those tails.
    reach = math.hypot(*R.dims[-2:]) / (2 * R.spacing) + 1
    bins = np.arange(math.floor(R.center - reach), math.ceil(R.center + reach) + 1)
    size = scipy.fft.next_fast_len(2 * int(max(bins[-1], R.detectors - bins[0])) + 2, real=True)
    response = _ramp(size) * window(scipy.fft.rfftfreq(size)) / R.spacing
    weights = _view_weights(R.degrees)[:, None]
    steps = np.cos(R.radians) / R.spacing, np.sin(R.radians) / R.spacing

    def invert(views: Array) -> Array:
        filtered = scipy.fft.irfft(scipy.fft.rfft(views, size) * response, size)
        filtered = weights * filtered.take(bins, axis=1, mode="wrap")
        image = np.zeros(R.dims[-2:])
        work = image.size * len(views)
        run_split(_smear, len(image), work, filtered, *steps, R.center - bins[0], image)
        return image.astype(views.dtype, copy=False)

    return slice_by_slice(invert, sinogram, R.dims)


def _ramp(size: int) -> Array:
    """|f|, from its impulse response: sampling |f| itself would shift the image's mean."""
    lags = np.minimum(np.arange(size), size - np.arange(size))
    taps = -(lags % 2) / (np.pi * np.maximum(lags, 1)) ** 2
    taps[0] = 0.25
    return scipy.fft.rfft(taps).real


def _view_weights(degrees: Array) -> Array:
    """The radians that each view stands for. Opposite and repeated views share theirs."""
    directions, which, repeats = np.unique(
        np.round(degrees % 180, 3) % 180, return_inverse=True, return_counts=True
    )
    gaps = np.diff(directions, append=directions[0] + 180)
    if gaps.size > 2:
        second, widest = np.argsort(gaps)[-2:]
        # Stretching the two views at its edges over a wedge would only add streaks.
        if gaps[widest] > max(_WEDGE_RATIO * gaps[second], _WEDGE_DEGREES):
            gaps[widest] = gaps[second]
    return np.radians((gaps + np.roll(gaps, 1)) / (2 * repeats))[which]


@kernel
def _smear(
    start: int, stop: int, views: Array, cos: Array, sin: Array, center: float, image: Array
) -> None:
    """Interpolate each view at every pixel. Radon's adjoint would leave a moiré pattern."""
    rows, columns = image.shape
    for i in range(start, stop):
        for view in range(len(views)):
            step = cos[view]
            first = center + ((rows - 1) / 2 - i) * sin[view] - (columns - 1) / 2 * step
            for j in range(columns):
                position = first + j * step
                left = np.uint32(position)
                below, above = views[view, left], views[view, left + 1]
                image[i, j] += below + (position - left) * (above - below)
