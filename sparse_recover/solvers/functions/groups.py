"""Norms of groups of entries. A flat array is `group` rows, and each column is a group."""

import math

import numpy as np

from sparse_recover.arrays import Array, add_squares, squared, times
from sparse_recover.kernels import kernel
from sparse_recover.solvers.functions.base import Weights, like
from sparse_recover.threads import run_split

# Groups per run, so that a run's norms stay in the first-level cache.
_RUN = 512


def group_norms(z: Array, group: int) -> Array:
    norms = np.empty(z.size // group, z.real.dtype)
    run_split(_norms, norms.size, z.nbytes / 8, z, norms)
    return norms


def clip_groups(z: Array, group: int, limits: Weights) -> Array:
    """Shorten each group to its limit. Groups within it are returned to the last bit."""
    clipped = z.copy()
    clip_groups_in_place(clipped, group, limits)
    return clipped


def clip_groups_in_place(z: Array, group: int, limits: Weights) -> float:
    """Overwrite z with `clip_groups`, and return how far it moved."""
    limits = like(np.atleast_1d(limits), z)
    return math.sqrt(sum(run_split(_clip, z.size // group, z.nbytes / 6, z, group, limits)))


def ascend_and_clip(
    y: Array, slope: Array, argument: Array, rho: float, share: float, group: int, limits: Weights
) -> float:
    """Set argument = y + ρ·slope, and move y by `share` of the way to its clipped value.

    Returns the squared length of the way.
    """
    limits = like(np.atleast_1d(limits), y)
    numbers = (limits.dtype.type(rho), limits.dtype.type(share), group, limits)
    return sum(
        run_split(_ascend_and_clip, y.size // group, y.nbytes / 4, y, slope, argument, *numbers)
    )


def shrinkage_to(norms: Array, weights: Weights, radius: float) -> float:
    """The least t ≥ 0 with Σ w·max(norms − t·w, 0) ≤ radius."""
    return _shrinkage_to(norms, like(np.atleast_1d(weights), norms), radius)


@kernel
def _write_norms(z: Array, count: int, first: int, out: Array) -> None:
    for j in range(out.size):
        out[j] = 0
    for at in range(first, z.size, count):
        add_squares(z[at : at + out.size], out)
    for j in range(out.size):
        out[j] = np.sqrt(out[j])


@kernel
def _norms(start: int, stop: int, z: Array, norms: Array) -> None:
    for first in range(start, stop, _RUN):
        _write_norms(z, norms.size, first, norms[first : min(first + _RUN, stop)])


@kernel
def _write_factors(z: Array, count: int, first: int, limits: Array, out: Array) -> None:
    """What shortens each group of a run to its limit."""
    _write_norms(z, count, first, out)
    one = out.dtype.type(1)
    if limits.size == 1:
        for j in range(out.size):
            out[j] = limits[0] / out[j] if out[j] > limits[0] else one
    else:
        limit = limits[first : first + out.size]
        for j in range(out.size):
            out[j] = limit[j] / out[j] if out[j] > limit[j] else one


@kernel
def _clip(start: int, stop: int, z: Array, group: int, limits: Array) -> float:
    count, buffer, total = z.size // group, np.empty(_RUN, limits.dtype), 0.0
    for first in range(start, stop, _RUN):
        factors = buffer[: min(_RUN, stop - first)]
        _write_factors(z, count, first, limits, factors)
        for at in range(first, z.size, count):
            run = z[at : at + factors.size]
            for j in range(factors.size):
                kept = times(run[j], factors[j])
                cut, run[j] = run[j] - kept, kept
                total += squared(cut)
    return total


@kernel
def _ascend_and_clip(
    start: int, stop: int, y: Array, slope: Array, argument: Array,
    rho: float, share: float, group: int, limits: Array,
) -> float:  # fmt: skip
    count, buffer, total = y.size // group, np.empty(_RUN, limits.dtype), 0.0
    for first in range(start, stop, _RUN):
        factors = buffer[: min(_RUN, stop - first)]
        for at in range(first, y.size, count):
            for j in range(np.uintp(at), np.uintp(at + factors.size)):
                argument[j] = y[j] + times(slope[j], rho)
        _write_factors(argument, count, first, limits, factors)
        for at in range(first, y.size, count):
            state, source = y[at : at + factors.size], argument[at : at + factors.size]
            square = share - share
            for j in range(factors.size):
                change = times(source[j], factors[j]) - state[j]
                square += squared(change)
                state[j] += times(change, share)
            total += square
    return total


@kernel
def _shrinkage_to(norms: Array, weights: Array, radius: float) -> float:
    # Newton's method from the left on a convex, piecewise-linear function ends exactly.
    stride = np.uintp(weights.size > 1)
    shrinkage, active = 0.0, norms.size + 1
    while True:
        total, slope, count = 0.0, 0.0, 0
        for j in range(np.uintp(norms.size)):
            weight = np.float64(weights[j * stride])
            if norms[j] > shrinkage * weight:
                total += weight * norms[j]
                slope += weight * weight
                count += 1
        if count >= active or slope == 0 or total - shrinkage * slope <= radius:
            return shrinkage
        shrinkage, active = (total - radius) / slope, count
