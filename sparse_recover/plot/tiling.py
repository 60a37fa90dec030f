"""Draw how an adapted basis or frame divides time and frequency."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.checks import as_shaped
from sparse_recover.plot.axes import as_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More outlines than this only blacken the picture.
_MOST_TILES = 4096
_RANGE_DB = 40


def tiling(basis: Any, ax: Axes | None = None, *, y: Any = None) -> Axes:
    """Draw the tiles of packets from `best_basis`, or of a frame from `chirplet_denoise`.

    A signal's tiles lie in the time–frequency plane; an image's packets divide the frequency
    plane. Given `y`, they are shaded by its energy over 40 dB. Beyond 4,096 tiles, only the
    strongest are shaded, and without `y` whole packets or segments are outlined.
    """
    from matplotlib.collections import PolyCollection

    if not hasattr(basis, "tiling") or len(basis.dims) > 2:
        raise ValueError(
            "basis must be the wavelet packets, cosine packets or chirplets of a signal or an "
            f"image, from best_basis or chirplet_denoise; got {basis!r}."
        )
    tiles, is_signal = basis.tiling, len(basis.dims) == 1
    across = tiles.time[:, 0] if is_signal else tiles.frequency[:, 1]
    boxes = np.column_stack([across, tiles.frequency[:, 0], tiles.rate])
    boxes, owners = np.unique(boxes, axis=0, return_inverse=True)
    if y is None:
        # A frame has more tiles than samples, and they overlap.
        if is_signal and len(boxes) > min(_MOST_TILES, basis.dims[0]):
            boxes = _merged(boxes)
        polygons = PolyCollection(_corners(boxes), facecolor="none", edgecolor="k", linewidth=0.4)
    else:
        y = with_precision(as_shaped(y, "y", basis.dims, "the input of basis"), False)
        energy = np.abs(basis @ y).ravel() ** 2
        energy = np.bincount(owners.ravel(), energy) / np.bincount(owners.ravel())
        shown = np.argsort(energy)[-_MOST_TILES:]
        share = np.maximum(energy[shown] / (energy.max() or 1), 10 ** (-_RANGE_DB / 10))
        polygons = PolyCollection(_corners(boxes[shown]), array=10 * np.log10(share))
        polygons.set(cmap="Blues", clim=(-_RANGE_DB, 0), edgecolor="0.7", linewidth=0.15)
    ax = as_axes(ax)
    ax.add_collection(polygons)
    lowest = -0.5 if tiles.frequency.min() < -0.25 else 0
    ax.set(ylim=(lowest, 0.5), ylabel="frequency (cycles per sample)")
    if is_signal:
        ax.set(xlim=(0, basis.dims[0]), xlabel="time (samples)")
    else:
        ax.set(xlim=(0, 0.5), xlabel="horizontal frequency (cycles per sample)", aspect=1)
    return ax


def _corners(boxes: Array) -> Any:
    """The polygons of rows (start, stop, low, high, rate), sheared by the rate."""
    start, stop, low, high, rate = boxes.T
    rise = rate * (stop - start) / 2
    corners = [(start, low - rise), (stop, low + rise), (stop, high + rise), (start, high - rise)]
    return np.transpose(corners, (2, 0, 1))


def _merged(boxes: Array) -> Array:
    """One box for all the tiles of a time segment, or of a frequency band if those are fewer."""
    segments, bands = boxes.copy(), boxes.copy()
    segments[:, 2:] = boxes[:, 2].min(), boxes[:, 3].max(), 0
    bands[:, :2] = 0, boxes[:, 1].max()
    return min((np.unique(merged, axis=0) for merged in (segments, bands)), key=len)
