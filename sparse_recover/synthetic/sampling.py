"""Sampling masks and trajectories.

Masks are boolean. The zero frequency is at index 0, or at n // 2 if `centered`, as in `Fourier`.
A random mask has exactly round(fraction · size) samples, and these include a block of side
`calibration` around the zero frequency.
"""

import math
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape, around_middle
from sparse_recover.checks import as_choice, as_count, as_number, as_shape
from sparse_recover.kernels import kernel

_GOLDEN_ANGLE = np.pi * (math.sqrt(5) - 1) / 2
# Each round of darts allows samples this much closer together than the last.
_DISC_SHRINKAGE = 0.93


def uniform_mask(
    shape: Any, fraction: float, *, centered: bool = False, seed: Any = 0, calibration: int = 1
) -> Array:
    """Samples that are all equally likely.

    >>> int(uniform_mask((10, 10), 0.25).sum())
    25
    """
    return variable_density_mask(
        shape, fraction, centered=centered, seed=seed, calibration=calibration, decay=0
    )


def variable_density_mask(
    shape: Any,
    fraction: float,
    *,
    centered: bool = False,
    seed: Any = 0,
    calibration: int = 1,
    decay: float = 2,
) -> Array:
    """Samples whose probability is min(1, c / |frequency|**decay), with c set by `fraction`."""
    shape = as_shape(shape)
    mask, missing = _calibration_block(shape, fraction, calibration)
    # Keeping the smallest keys is the same as thresholding each draw at its probability.
    keys = np.random.default_rng(seed).random(shape) * _radii(shape) ** as_number(decay, "decay")
    keys[mask] = np.inf
    mask.flat[np.argpartition(keys, missing, axis=None)[:missing]] = True
    return _placed(mask, centered)


def line_mask(
    shape: Any,
    fraction: float,
    *,
    centered: bool = False,
    seed: Any = 0,
    calibration: int = 1,
    decay: float = 2,
    axis: int = 0,
) -> Array:
    """Whole lines, at indices along `axis` that are drawn as in `variable_density_mask`."""
    shape = as_shape(shape)
    axis = np.lib.array_utils.normalize_axis_index(axis, len(shape))
    lines = variable_density_mask(
        shape[axis], fraction, centered=centered, seed=seed, calibration=calibration, decay=decay
    )
    return np.broadcast_to(lines.reshape(-1, *[1] * (len(shape) - axis - 1)), shape).copy()


def poisson_disc_mask(
    shape: Any,
    fraction: float,
    *,
    centered: bool = False,
    seed: Any = 0,
    calibration: int = 1,
    growth: float = 4,
) -> Array:
    """Random samples that keep their distance from each other, in one to three dimensions.

    The distance grows linearly with frequency, to 1 + `growth` times its central value at the
    highest frequency of each axis. `growth=0` spreads the samples evenly.
    """
    shape = as_shape(shape)
    if len(shape) > 3:
        raise ValueError(f"shape must have at most three sides, got {shape}.")
    mask, missing = _calibration_block(shape, fraction, calibration)
    volume = (1,) * (3 - len(shape)) + shape
    discs = (1 + as_number(growth, "growth") * _radii(shape)).reshape(volume)
    darts = np.random.default_rng(seed).permutation(np.flatnonzero(~mask))
    clearance = np.full(volume, np.inf)
    # Start from discs so large that too few of them fit.
    ndim = max(1, sum(side > 1 for side in shape))
    scale = 1.5 * (np.sum(discs**-ndim) / max(missing, 1)) ** (1 / ndim)
    while missing:
        missing = _throw(darts, discs, scale, missing, clearance)
        scale *= _DISC_SHRINKAGE
    return _placed(mask | (clearance == 0).reshape(shape), centered)


def radial_mask(
    shape: Any, lines: int, *, centered: bool = False, seed: Any = 0, angles: str = "even"
) -> Array:
    """The grid points nearest to `lines` lines through the zero frequency of an image.

    `angles` is "even", "golden" or "random"; only the last depends on `seed`.

    >>> int(radial_mask((256, 256), 22).sum())
    5481
    """
    shape = as_shape(shape)
    if len(shape) != 2:
        raise ValueError(f"shape must have two sides, such as (256, 256); got {shape}.")
    mask = np.zeros(shape, bool)
    sides = np.array(shape)[:, None]
    # An even side's highest frequency has no mirror image, so lines stop short of it.
    reach = (sides - 1) // 2
    steps = np.arange(-reach.max(), reach.max() + 1)
    for direction in _directions(as_count(lines, "lines"), angles, seed):
        slope = direction[:, None] * sides
        offsets = np.rint(steps * slope / abs(slope).max()).astype(int)
        rows, columns = (offsets + sides // 2)[:, (abs(offsets) <= reach).all(axis=0)]
        mask[rows, columns] = True
    return _placed(mask, centered)


def radial_trajectory(lines: int, samples: int, *, seed: Any = 0, angles: str = "even") -> Array:
    """`samples` points on each of `lines` diameters of k-space, in cycles per sample.

    The shape is (lines · samples, 2), a line at a time. `angles` is as in `radial_mask`.
    """
    samples = as_count(samples, "samples")
    radii = (np.arange(samples) - samples // 2) / samples
    directions = _directions(as_count(lines, "lines"), angles, seed)
    return (directions[:, None] * radii[:, None]).reshape(-1, 2)


def _directions(lines: int, angles: str, seed: Any) -> Array:
    """A unit vector per line, as (row, column) components."""
    turns: Array
    if as_choice(angles, "angles", ("even", "golden", "random")) == "random":
        turns = np.random.default_rng(seed).uniform(0, np.pi, lines)
    else:
        turns = np.arange(lines) * (np.pi / lines if angles == "even" else _GOLDEN_ANGLE)
    return np.stack([np.sin(turns), np.cos(turns)], axis=1)


def _calibration_block(shape: Shape, fraction: float, side: int) -> tuple[Array, int]:
    """The centred mask of the block, and how many more samples make up `fraction`."""
    if (fraction := as_number(fraction, "fraction", positive=True)) > 1:
        raise ValueError(f"fraction must be at most 1, such as 0.25 for a quarter; got {fraction}.")
    side = as_count(side, "calibration", least=0)
    mask = np.zeros(shape, bool)
    mask[around_middle(shape, [side] * len(shape))] = True
    count, block = max(1, round(fraction * mask.size)), int(mask.sum())
    if block > count:
        raise ValueError(
            f"calibration={side} takes {block} samples, but fraction={fraction} allows {count}. "
            "Lower calibration or raise fraction."
        )
    if count == mask.size:
        return np.ones(shape, bool), 0
    return mask, count - block


def _radii(shape: Shape) -> Array:
    """Centred |frequency|, as a fraction of half a cycle per sample."""
    axes = np.ix_(*(2 * (np.arange(n) - n // 2) / n for n in shape))
    return np.sqrt(sum(axis**2 for axis in axes))


def _placed(mask: Array, centered: bool) -> Array:
    return mask if centered else np.fft.ifftshift(mask)


@kernel
def _throw(darts: Array, discs: Array, scale: float, missing: int, clearance: Array) -> int:
    """Take the darts that land outside every disc, and return how many are still missing.

    `clearance` is the least scale at which a disc covers each point: zero at a sample.
    """
    depth, height, width = discs.shape
    for dart in darts:
        z, y, x = dart // (height * width), dart // width % height, dart % width
        if missing and clearance[z, y, x] >= scale:
            missing -= 1
            disc = discs[z, y, x]
            reach = int(scale * disc)
            for k in range(max(0, z - reach), min(depth, z + reach + 1)):
                for i in range(max(0, y - reach), min(height, y + reach + 1)):
                    for j in range(max(0, x - reach), min(width, x + reach + 1)):
                        distance = math.sqrt((k - z) ** 2 + (i - y) ** 2 + (j - x) ** 2)
                        clearance[k, i, j] = min(clearance[k, i, j], distance / disc)
    return missing
