"""The nuclear norm: ℓ1 on a matrix's singular values."""

import contextlib
import math
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, is_single, widened, with_precision
from sparse_recover.solvers.functions.base import Function, Homogeneous
from sparse_recover.solvers.functions.budget import Budget
from sparse_recover.solvers.functions.groups import shrinkage_to
from sparse_recover.threads import serial_blas

# The Gram matrix is far quicker than the SVD, and serves while it loses this share of the digits.
_DIGITS_LOST = 0.4
# Power steps pay from this many rows on, for up to this share of the singular vectors.
_LEAST_TRACKED, _MOST_TRACKED = 100, 0.3
_POWER_STEPS, _SPARE = 2, 8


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
            vectors, values = self._pairs(wide)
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
            return np.linalg.svdvals(self._wide(z).T)

    def for_steps(self) -> Function:
        return _Tracking(self.weight, self.rows)

    def _pairs(self, wide: Array) -> tuple[Array, Array]:
        return _pairs_above(wide, self.weight)

    def _wide(self, z: Array) -> Array:
        matrix = z.reshape(self.rows, -1)
        return matrix if self.rows <= matrix.shape[1] else matrix.T


@dataclass(frozen=True, eq=False)
class _Tracking(NuclearNorm):
    """While the rank is low, takes power steps from the last argument's singular vectors.

    A few spare ones show any further singular value as it passes the weight. So the rank rises
    only by steps, which skips the high ranks of the first iterations.
    """

    _last: list[Array] = field(default_factory=list)

    def _pairs(self, wide: Array) -> tuple[Array, Array]:
        if len(wide) < _LEAST_TRACKED or not np.isfinite(wide).all():
            return _pairs_above(wide, self.weight)
        known = self._last[0] if self._last else _filled(wide[:, :0], 2 * _SPARE)
        if known.shape[1] <= _MOST_TRACKED * len(wide):
            vectors, values = _refined(wide, with_precision(known, is_single(wide)))
        else:
            vectors, values = _pairs_above(wide, self.weight)
        rank = int(np.count_nonzero(values > self.weight))
        self._last[:] = [_filled(vectors, rank + max(_SPARE, rank // 10))]
        return vectors[:, :rank], values[:rank]


@dataclass(frozen=True, eq=False)
class NuclearBall(Budget):
    """A budget whose step and price need no search."""

    loss: NuclearNorm

    def project(self, z: Array) -> Array:
        step = shrinkage_to(self.loss.singular_values(z), self.loss.weight, self.level)
        return self.loss.prox(z, step) if step else z

    def conjugate(self, y: Array) -> float:
        return self.level * self.loss.dual_gauge(y)


def _filled(vectors: Array, count: int) -> Array:
    """The first `count` of the vectors, with random ones after them if they are too few."""
    shape = len(vectors), max(count - vectors.shape[1], 0)
    return np.hstack([vectors[:, :count], np.random.default_rng(count).standard_normal(shape)])


def _refined(wide: Array, vectors: Array) -> tuple[Array, Array]:
    """Nearer the leading left singular vectors, and then their values."""
    for _ in range(_POWER_STEPS):
        vectors = np.linalg.qr(wide @ (vectors.conj().T @ wide).conj().T).Q
    turn, values, _ = np.linalg.svd(np.linalg.qr(wide.T @ vectors.conj(), "r").T)
    return vectors @ turn, values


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
