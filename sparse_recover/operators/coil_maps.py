"""Coil sensitivities from the data themselves, and coil noise made white."""

import functools
import math
from typing import Any

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, Shape, is_single, with_precision
from sparse_recover.checks import as_array, as_count, as_shape
from sparse_recover.operators.calibration import block_off_grid, block_on_grid
from sparse_recover.operators.multi_coil import is_trajectory

_PATCH_SIDE = 6
# Patches span a subspace; singular values below this fraction of the largest are noise.
_SUBSPACE_CUTOFF = 0.02
_POWER_STEPS = 8


def estimate_coil_maps(
    kspace: Any,
    mask: Any = None,
    centered: bool = False,
    *,
    shape: Any = None,
    calibration: int = 24,
) -> Array:
    """Maps for `MultiCoil(maps, mask, centered)`, by ESPIRiT (Uecker et al., 2014).

    Their squared moduli sum to one at each pixel, and they carry the image's smooth phase, so the
    recovered image is close to the real root sum of squares of the coils' images.

    Args:
        kspace: (coils, *shape) with zeros where nothing was measured, or (coils, samples).
        mask: as in `MultiCoil`. By default, wherever `kspace` is not zero.
        shape: the image's shape, needed only with a trajectory.
        calibration: the most samples to use along each axis, from the centre of k-space.
    """
    kspace = as_array(kspace, "kspace")
    if kspace.ndim < 2 or not kspace.any():
        raise ValueError(f"kspace must be non-zero, with coils first; got shape {kspace.shape}.")
    most = as_count(calibration, "calibration", least=_PATCH_SIDE)
    shape = _image_shape(kspace, mask) if shape is None else as_shape(shape)
    if is_trajectory(mask, shape):
        block, centered = block_off_grid(kspace, mask, shape, most), True
    else:
        block = block_on_grid(kspace, mask, shape, bool(centered), most)
    block /= abs(block).max()
    positions = [(np.arange(n) - (n // 2 if centered else 0)) / n for n in shape]
    maps = _leading_eigenvectors(_projection_kernel(block), _tapered(block), positions)
    return with_precision(maps, is_single(kspace))


def whiten_coils(data: Any, covariance: Any) -> Array:
    """Mix the coils (the first axis) so that noise of this covariance becomes white, with σ = 1.

    Whiten k-space and any given maps alike. `covariance` is `np.cov(noise)` for a noise scan of
    shape (coils, samples).
    """
    data, covariance = as_array(data, "data"), np.atleast_2d(as_array(covariance, "covariance"))
    if covariance.shape != 2 * data.shape[:1] or not data.ndim:
        raise ValueError(
            f"covariance has shape {covariance.shape}, but needs a row and a column for each coil "
            f"along the first axis of data, which has shape {data.shape}."
        )
    if abs(covariance - covariance.conj().T).max() > 1e-5 * abs(covariance).max():
        raise ValueError("covariance must be Hermitian; compute it as np.cov(noise).")
    try:
        factor = np.linalg.cholesky(with_precision(covariance, False))
    except np.linalg.LinAlgError as error:
        raise ValueError(
            "covariance must be positive definite. Use more noise samples, or drop dead coils."
        ) from error
    white = scipy.linalg.solve_triangular(factor, data.reshape(len(data), -1), lower=True)
    return with_precision(white.reshape(data.shape), is_single(data))


def _image_shape(kspace: Array, mask: Any) -> Shape:
    if mask is None:
        return kspace.shape[1:]
    mask = as_array(mask, "mask")
    if mask.ndim > 1 and mask.shape[-1] <= 3 and mask[..., 0].size == kspace[0].size:
        raise ValueError("With a trajectory, give the image's shape too, as shape=(256, 256).")
    return mask.shape


def _projection_kernel(block: Array) -> Array:
    """The convolution that projects each patch of k-space onto the span of the block's patches.

    Its shape is (coils, coils, *lags).
    """
    coils, *sides = block.shape
    patch = tuple(min(_PATCH_SIDE, max(1, (side + 2) // 3)) for side in sides)
    axes = tuple(range(1, block.ndim))
    windows = np.lib.stride_tricks.sliding_window_view(block, patch, axes)
    rows = np.moveaxis(windows, 0, len(sides)).reshape(-1, coils * math.prod(patch))
    basis = _main_span(rows.T)
    projector = (basis @ basis.conj().T).reshape(coils, *patch, coils, *patch)
    kernel = np.zeros((coils, *(2 * side - 1 for side in patch), coils), complex)
    for offset in np.ndindex(patch):
        lags = (
            slice(side - 1 - k, 2 * side - 1 - k) for side, k in zip(patch, offset, strict=True)
        )
        kernel[:, *lags] += projector[..., *offset]
    return np.moveaxis(kernel, -1, 1) / math.prod(patch)


def _main_span(columns: Array) -> Array:
    """An orthonormal basis for what is not noise, from the smaller Gram matrix."""
    is_wide = len(columns) <= columns.shape[1]
    adjoint = columns.conj().T
    energies, vectors = np.linalg.eigh(columns @ adjoint if is_wide else adjoint @ columns)
    kept = energies > _SUBSPACE_CUTOFF**2 * energies[-1]
    return vectors[:, kept] if is_wide else columns @ (vectors[:, kept] / np.sqrt(energies[kept]))


def _tapered(block: Array) -> Array:
    """The block under a triangular window, whose blur is positive and so flips no sign."""
    tapers = (
        np.maximum(0, 1 - abs(np.arange(n) - n // 2) / ((n + 1) // 2)) for n in block.shape[1:]
    )
    return block * functools.reduce(np.multiply.outer, tapers)


def _leading_eigenvectors(kernel: Array, block: Array, positions: list[Array]) -> Array:
    """At each pixel the kernel is a matrix, whose leading eigenvector holds the sensitivities.

    Power iteration starts from the coils' blurred images, and keeps their common phase.
    """
    maps = np.empty((len(block), *map(len, positions)), complex)
    for index in np.ndindex(maps.shape[1:-1]):
        line = [axis[[k]] for axis, k in zip(positions, index, strict=False)] + positions[-1:]
        matrices = np.ascontiguousarray(_evaluate(kernel, line))
        vectors = _evaluate(block, line)[..., None]
        for _ in range(_POWER_STEPS):
            vectors = matrices @ vectors
        norms = np.linalg.norm(vectors, axis=1)
        maps[:, *index] = (vectors[..., 0] / np.where(norms > 0, norms, 1)).T
    return maps


def _evaluate(series: Array, line: list[Array]) -> Array:
    """The centred Fourier series in the last axes of `series`, at each pixel of a line, first."""
    lead = series.ndim - len(line)
    for positions in line:
        frequencies = np.arange(series.shape[lead]) - series.shape[lead] // 2
        waves = np.exp(2j * np.pi * np.outer(frequencies, positions))
        series = np.tensordot(series, waves, (lead, 0))
    return np.moveaxis(series.reshape(*series.shape[:lead], -1), -1, 0)
