"""Shrinkage in translation-invariant tight frames, without storing their coefficients.

A frame is a list of levels, each a block's side or a wavelet's name. The first level takes the
DCT of every block, or one undecimated wavelet step, wrapping around. Each later level does the
same to the low-pass channel of the one before, with its taps further apart. So (2, 2, 2) is the
undecimated Haar transform, and (8, 2) is the sliding DCT with one more scale beneath it.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, Shape
from sparse_recover.estimators.cyclic import filter_into, filtered
from sparse_recover.operators.wavelet import orthogonal_filters

# Numbers per slab: a few slabs stay in the second-level cache.
_SLAB = 1 << 15

Levels = Sequence[int | str]


class _Step(NamedTuple):
    axis: int
    filters: Array
    shifts: Array


def shrink_sliding(y: Array, levels: Levels, shrink: Callable[..., None], *guides: Array) -> Array:
    """Shrink every band of `y` but the coarse one, and transform back.

    `shrink(atom_norm, values, *guide_values)` changes `values`, a part of one band, in place.
    """
    arrays, norm, details = [y, *guides], 1.0, []
    plan = _plan(y.shape, levels)
    for steps in plan:
        norm /= math.sqrt(math.prod(len(step.filters) for step in steps))
        details.append(_details(arrays, steps, functools.partial(shrink, norm)))
        arrays = [_low_pass(array, steps, 1) for array in arrays]
    estimate = arrays[0] if plan else y.copy()
    del arrays
    for steps in reversed(plan):
        estimate = _low_pass(estimate, steps, -1)
        estimate += details.pop()
    return estimate


def _plan(shape: Shape, levels: Levels) -> list[list[_Step]]:
    """Each level's steps, with blocks cut short or left out where they would lap an axis."""
    plan, spacings = [], [1] * len(shape)
    for level in levels:
        steps = []
        for axis, spacing in enumerate(spacings):
            if (room := shape[axis] // spacing) > 1:
                filters = _filters(level if isinstance(level, str) else min(level, room))
                shifts = spacing * np.arange(filters.shape[1])
                steps.append(_Step(axis, filters, shifts))
                spacings[axis] *= len(filters)
        if steps:
            plan.append(steps)
    return plan


def _details(
    arrays: Sequence[Array],
    steps: Sequence[_Step],
    shrink: Callable[..., None],
    low_so_far: bool = True,
) -> Array:
    """What one level's shrunk bands, the low-pass one aside, add to the estimate."""
    step, later = steps[0], steps[1:]
    total = np.zeros_like(arrays[0])
    channels = [np.empty_like(array) for array in arrays]
    for index, taps in enumerate(step.filters):
        low = low_so_far and index == 0
        if low and not later:
            continue
        for channel, array in zip(channels, arrays, strict=True):
            filter_into(channel, array, step.axis, taps, step.shifts, add=False)
        if later:
            # Later steps act within slabs of the first axis, which keeps their arrays small.
            rows = max(1, _SLAB * len(total) // total.size)
            for start in range(0, len(total), rows):
                slabs = [channel[start : start + rows] for channel in channels]
                slabs[0][...] = _details(slabs, later, shrink, low)
        else:
            shrink(*channels)
        filter_into(total, channels[0], step.axis, taps, -step.shifts, add=True)
    return total


def _low_pass(x: Array, steps: Sequence[_Step], direction: int) -> Array:
    """A level's low-pass filter, or its adjoint for a `direction` of −1."""
    for step in steps:
        x = filtered(x, step.axis, step.filters[0], direction * step.shifts)
    return x


@functools.cache
def _filters(level: int | str) -> Array:
    if isinstance(level, str):
        return orthogonal_filters(level) / math.sqrt(2)
    return scipy.fft.dct(np.eye(level), axis=0, norm="ortho") / math.sqrt(level)
