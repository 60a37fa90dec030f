"""The nuclear norm: ℓ1 on a matrix's singular values."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, is_single, widened, with_precision
from sparse_recover.solvers.functions.base import Function
from sparse_recover.solvers.functions.groups import shrinkage_to
from sparse_recover.threads import serial_blas

# The Gram matrix is far quicker than the SVD, and serves while it loses this share of the digits.
_DIGITS_LOST = 0.4


@dataclass(frozen=True)
class NuclearNorm(Function):
    """weight·Σ singular values, of z as a matrix with that many `rows`."""

    weight: float
    rows: int

    def value(self, z: Array) -> float:
        return self.weight * float(np.linalg.svdvals(self._wide(z)).sum())

    def conjugate(self, y: Array) -> float:
        return 0.0

    def slope(self, magnitude: float, size: int) -> float:
        return self.weight / math.sqrt(max(self.rows, size // self.rows))

    def dual_prox(self, v: Array, step: float) -> Array:
        return self.clip_dual(v)

    def clip_dual(self, y: Array) -> Array:
        wide = self._wide(y)
        with serial_blas():
            vectors, values = _pairs_above(wide, self.weight)
            left, right = vectors * (1 - self.weight / values), vectors.conj().T @ wide
            excess = left @ right if len(left) == self.rows else right.T @ left.T
        return np.subtract(y, excess := excess.reshape(-1), out=excess)

    def dual_gauge(self, y: Array) -> float:
        wide = self._wide(y)
        with serial_blas():
            return math.sqrt(np.linalg.eigvalsh(wide @ wide.conj().T)[-1]) / self.weight

    def step_to(self, z: Array, level: float) -> float:
        """The length of the proximal step that brings the value down to `level`."""
        with serial_blas():
            return shrinkage_to(np.linalg.svdvals(self._wide(z)), self.weight, level)

    def _wide(self, z: Array) -> Array:
        matrix = z.reshape(self.rows, -1)
        return matrix if self.rows <= matrix.shape[1] else matrix.T


def _pairs_above(wide: Array, least: float) -> tuple[Array, Array]:
    """The singular values above `least`, after their left vectors."""
    gram = wide @ wide.conj().T
    if not np.isfinite(gram).all():
        return wide[:, :0], np.zeros(0, wide.real.dtype)
    # LAPACK's search for some eigenvalues can fail where they are clustered.
    with contextlib.suppress(np.linalg.LinAlgError):
        squares, vectors = scipy.linalg.eigh(gram, subset_by_value=(least**2, np.inf))
        if squares.max(initial=0) * np.finfo(wide.dtype).eps ** _DIGITS_LOST <= least**2:
            return vectors, np.sqrt(squares)
    if is_single(wide):
        vectors, values = _pairs_above(widened(wide), least)
        return with_precision(vectors, True), with_precision(values, True)
    vectors, values, _ = np.linalg.svd(wide, full_matrices=False)
    return vectors[:, values > least], values[values > least]
