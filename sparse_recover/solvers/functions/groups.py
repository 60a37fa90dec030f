"""Norms of groups of entries. A flat array is `group` rows, and each column is a group."""

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.functions.base import Weights, like
from sparse_recover.threads import kernel, run_split

# Groups per run, so that a run's norms stay in the first-level cache.
_RUN = 512


def group_norms(z: Array, group: int) -> Array:
    norms = np.empty(z.size // group, z.real.dtype)
    run_split(_norms, norms.size, z.size, z, norms)
    return norms


def clip_groups(z: Array, group: int, limits: Weights) -> Array:
    """Shorten each group to its limit. Groups within it are returned to the last bit."""
    clipped = np.empty_like(z)
    limits = like(np.atleast_1d(limits), z)
    run_split(_clip, z.size // group, z.size, z, group, limits, clipped)
    return clipped


def shrinkage_to(norms: Array, weights: Weights, radius: float) -> float:
    """The least t ≥ 0 with Σ w·max(norms − t·w, 0) ≤ radius."""
    return _shrinkage_to(norms, like(np.atleast_1d(weights), norms), radius)


@kernel
def _add_squares(z: Array, out: Array) -> None:
    for j in range(out.size):
        out[j] += z[j].real * z[j].real + z[j].imag * z[j].imag


@kernel
def _write_norms(z: Array, count: int, first: int, out: Array) -> None:
    for j in range(out.size):
        out[j] = 0
    for at in range(first, z.size, count):
        _add_squares(z[at : at + out.size], out)
    for j in range(out.size):
        out[j] = np.sqrt(out[j])


@kernel
def _norms(start: int, stop: int, z: Array, norms: Array) -> None:
    for first in range(start, stop, _RUN):
        _write_norms(z, norms.size, first, norms[first : min(first + _RUN, stop)])


@kernel
def _clip(start: int, stop: int, z: Array, group: int, limits: Array, out: Array) -> None:
    count = z.size // group
    buffer = np.empty(_RUN, limits.dtype)
    common = np.full(_RUN, limits[0])
    one = np.ones(1, limits.dtype)[0]
    for first in range(start, stop, _RUN):
        size = min(_RUN, stop - first)
        factors = buffer[:size]
        limit = common if limits.size == 1 else limits[first : first + size]
        _write_norms(z, count, first, factors)
        for j in range(size):
            factors[j] = limit[j] / factors[j] if factors[j] > limit[j] else one
        for at in range(first, z.size, count):
            source, target = z[at : at + size], out[at : at + size]
            for j in range(size):
                target[j] = source[j] * factors[j]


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
