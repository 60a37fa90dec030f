"""The Shepp–Logan phantom, and Donoho and Johnstone's signals on t = 1/n, 2/n, …, 1."""

from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.checks import as_count, as_shape

# Tenths of intensity added, the two semi-axes, the centre, and the tilt in degrees.
_ELLIPSES = (
    (10, 0.69, 0.92, 0.0, 0.0, 0),
    (-8, 0.6624, 0.874, 0.0, -0.0184, 0),
    (-2, 0.11, 0.31, 0.22, 0.0, -18),
    (-2, 0.16, 0.41, -0.22, 0.0, 18),
    (1, 0.21, 0.25, 0.0, 0.35, 0),
    (1, 0.046, 0.046, 0.0, 0.1, 0),
    (1, 0.046, 0.046, 0.0, -0.1, 0),
    (1, 0.046, 0.023, -0.08, -0.605, 0),
    (1, 0.023, 0.023, 0.0, -0.606, 0),
    (1, 0.023, 0.046, 0.06, -0.605, 0),
)
_EVENTS = (0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81)
_JUMPS = (4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2)
_PEAKS = (4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2)
_WIDTHS = (0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005)


def shepp_logan(shape: Any = 256) -> Array:
    """The modified, high-contrast head phantom, from 0 to 1. One number means a square.

    >>> np.unique(shepp_logan(256))
    array([0. , 0.1, 0.2, 0.3, 0.4, 1. ])
    """
    sides = as_shape(shape)
    if len(sides) > 2:
        raise ValueError(f"shape must have two sides, since the phantom is an image; got {sides}.")
    y, x = np.linspace(1, -1, sides[0])[:, None], np.linspace(-1, 1, sides[-1])
    tenths = np.zeros((y.size, x.size), int)
    for intensity, width, height, x0, y0, tilt in _ELLIPSES:
        cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
        along, across = (x - x0) * cos + (y - y0) * sin, (y - y0) * cos - (x - x0) * sin
        tenths += intensity * ((along / width) ** 2 + (across / height) ** 2 <= 1)
    return tenths / 10


def blocks(n: int) -> Array:
    """Eleven jumps between flat stretches. A sample that falls on a jump takes its midpoint."""
    t = _times(n)
    return np.sum([h * np.heaviside(t - at, 0.5) for at, h in zip(_EVENTS, _JUMPS, strict=True)], 0)


def bumps(n: int) -> Array:
    """Eleven sharp peaks, like a spectrum's."""
    t = _times(n)
    peaks = zip(_EVENTS, _PEAKS, _WIDTHS, strict=True)
    return np.sum([height / (1 + abs(t - at) / width) ** 4 for at, height, width in peaks], 0)


def heavisine(n: int) -> Array:
    """A sinusoid with two jumps."""
    t = _times(n)
    return 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)


def doppler(n: int) -> Array:
    """An oscillation that slows down."""
    t = _times(n)
    return np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))


def chirp(n: int) -> Array:
    """A tone whose frequency rises linearly from zero to half a cycle per sample."""
    t = _times(n)
    return np.sin(np.pi * t.size * t**2 / 2)


def _times(n: int) -> Array:
    n = as_count(n, "n")
    return np.arange(1, n + 1) / n
