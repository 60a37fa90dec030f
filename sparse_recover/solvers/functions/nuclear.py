"""The nuclear norm: ℓ1 on a matrix's singular values."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, is_single, widened, with_precision
from sparse_recover.solvers.functions.base import Homogeneous
from sparse_recover.solvers.functions.budget import Budget
from sparse_recover.solvers.functions.groups import shrinkage_to
from sparse_recover.threads import serial_blas

# The Gram matrix is far quicker than the SVD, and serves while it loses this share of the digits.
_DIGITS_LOST = 0.4


@dataclass(frozen=True)
class NuclearNorm(Homogeneous):
    """weight·Σ singular values, of z as a matrix with that many `rows`."""

    weight: float
    rows: int
    # A few entries hardly move the largest singular value.
    leniency = 10.0

    def value(self, z: Array) -> float:
        return self.weight * float(self.singular_values(z).sum())

    def slope(self, magnitude: float, size: int) -> float:
        return self.weight / math.sqrt(max(self.rows, size // self.rows))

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

    def sublevel(self, level: float) -> NuclearBall | None:
        return NuclearBall(self, level) if level else None

    def singular_values(self, z: Array) -> Array:
        if not np.isfinite(z).all():
            return np.full(1, np.nan)
        with serial_blas():
            return np.linalg.svdvals(self._wide(z))

    def _wide(self, z: Array) -> Array:
        matrix = z.reshape(self.rows, -1)
        return matrix if self.rows <= matrix.shape[1] else matrix.T


@dataclass(frozen=True, eq=False)
class NuclearBall(Budget):
    """A budget whose step and price need no search."""

    loss: NuclearNorm

    def project(self, z: Array) -> Array:
        step = shrinkage_to(self.loss.singular_values(z), self.loss.weight, self.level)
        return self.loss.prox(z, step) if step else z

    def conjugate(self, y: Array) -> float:
        return self.level * self.loss.dual_gauge(y)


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
