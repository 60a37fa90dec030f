"""Filtering along one axis, wrapping around."""

import math

import numpy as np

from sparse_recover.arrays import Array, real_view
from sparse_recover.operators.runs import filter_cyclic
from sparse_recover.threads import run_split


def filtered(x: Array, axis: int, taps: Array, shifts: Array) -> Array:
    """Σ taps[k] x[j + shifts[k]] for each j along `axis` of contiguous `x`."""
    out = np.empty_like(x)
    filter_into(out, x, axis, taps, shifts, add=False)
    return out


def filter_into(out: Array, x: Array, axis: int, taps: Array, shifts: Array, *, add: bool) -> None:
    """Write or add `filtered(x, axis, taps, shifts)` to `out`."""
    values = real_view(x)
    period = values.size // math.prod(x.shape[:axis])
    offsets = shifts * (period // x.shape[axis]) % period
    arguments = real_view(out), values, taps.astype(values.dtype), offsets, period, not add
    run_split(filter_cyclic, values.size, 2 * values.size, *arguments)
