"""The fully sampled block at the centre of multi-coil k-space."""

from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse.linalg

from sparse_recover.arrays import Array, Shape, around_middle
from sparse_recover.checks import as_mask, as_shaped
from sparse_recover.operators.nonuniform import NonuniformFourier, as_points

_LEAST_SIDE = 6
# A grid point counts as sampled when a trajectory passes within this many cells of it.
_REACH = 0.75
# Cells fitted beyond the block on each side, which absorb the error of cutting k-space off.
_MARGIN = 4
_FIT_STEPS = 40


def block_on_grid(kspace: Array, mask: Any, shape: Shape, centered: bool, most: int) -> Array:
    """The block of Cartesian `kspace`, given zero-filled or as the samples on `mask`."""
    if kspace.shape[1:] == shape:
        mask = kspace.any(axis=0) if mask is None else as_mask(mask, "mask", shape)
    elif mask is None:
        raise ValueError(f"kspace is not zero-filled to shape {shape}, so pass its mask too.")
    else:
        mask = as_mask(mask, "mask", shape)
        samples = as_shaped(kspace, "kspace", (len(kspace), int(mask.sum())), "the masked data")
        kspace = np.zeros((len(kspace), *shape), samples.dtype)
        kspace[:, mask] = samples
    power = (abs(kspace / abs(kspace).max()) ** 2).sum(axis=0) * mask
    middle = around_middle(shape, [min(_LEAST_SIDE, max(1, n // 4)) for n in shape])
    powers = power[middle].sum(), np.fft.fftshift(power)[middle].sum()
    if powers[centered] > 10 * powers[not centered]:
        raise ValueError(
            f"kspace is strongest far from the origin that centered={centered} implies. "
            f"Pass centered={not centered}, here and to MultiCoil."
        )
    if not centered:
        mask, kspace = np.fft.fftshift(mask), np.fft.fftshift(kspace, tuple(range(1, kspace.ndim)))
    return kspace[:, *_largest_block(mask, most)].astype(complex)


def block_off_grid(kspace: Array, points: Any, shape: Shape, most: int) -> Array:
    """The block that fits the samples of a trajectory, by least squares on a coarse image."""
    from scipy.spatial import KDTree

    cells = as_points(points, shape).reshape(-1, len(shape))
    cells = (cells - np.round(cells)) * shape
    samples = kspace.reshape(len(kspace), -1)
    if samples.shape[1] != len(cells):
        raise ValueError(
            f"kspace has shape {kspace.shape}, but must be (coils, {len(cells)}): "
            "a sample from each coil at each point of the trajectory."
        )
    coarse = np.minimum(shape, most + 2 * _MARGIN)
    near = (abs(cells) <= coarse / 2).all(axis=1)
    grid = np.moveaxis(np.indices(tuple(coarse)), 0, -1) - coarse // 2
    tree = KDTree(cells[near])
    block = _largest_block(tree.query(grid)[0] <= _REACH, most)
    # Evening out the density lets a few steps converge.
    weights = tree.query_ball_point(cells[near], 1, return_length=True) ** -0.5
    fourier = NonuniformFourier(coarse, cells[near] / coarse)
    weighted = scipy.sparse.diags_array(weights) @ fourier
    spectra = []
    for coil in samples[:, near].astype(complex) / abs(samples).max():
        image = scipy.sparse.linalg.lsqr(weighted, weights * coil, iter_lim=_FIT_STEPS)[0]
        spectra.append(np.fft.fftshift(scipy.fft.fftn(np.fft.ifftshift(image.reshape(coarse)))))
    return np.array(spectra)[:, *block]


def _largest_block(sampled: Array, most: int) -> tuple[slice, ...]:
    """A block around the middle of `sampled` that is true throughout, grown a side at a time."""
    sides = [1] * sampled.ndim
    for _ in range(most - 1):
        for axis, limit in enumerate(sampled.shape):
            grown = [*sides[:axis], min(sides[axis] + 1, limit), *sides[axis + 1 :]]
            if sampled[around_middle(sampled.shape, grown)].all():
                sides = grown
    if any(side < min(_LEAST_SIDE, n) for side, n in zip(sides, sampled.shape, strict=True)):
        raise ValueError(
            f"Only a block of {tuple(sides)} at the centre of k-space is fully sampled, and coil "
            f"maps need at least {_LEAST_SIDE} a side. Sample more of it, as calibration=24 does "
            "in the mask generators."
        )
    return around_middle(sampled.shape, sides)
