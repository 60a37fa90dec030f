"""Gram matrices that a fast transform diagonalises."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from sparse_recover.arrays import Array, Shape

if TYPE_CHECKING:
    from sparse_recover.operators.base import Operator

Basis = Literal["identity", "fft", "dct"]
# Shares of the largest value: under the first it is rounding, and under the second faint.
UNSEEN, _FAINT = 1e-26, 1e-8


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The matrix Rᴴ Tᴴ diag(values) T R.

    T is the orthonormal `basis` transform on arrays shaped like `values`, uncentred.
    R is `rotation`, which has orthonormal rows, or the identity if None.
    A multiple of the identity has a single number for `values`; other diagonal matrices
    have flat `values`.
    """

    values: Array
    basis: Basis = "identity"
    rotation: Operator | None = None

    @staticmethod
    def scalar(value: float) -> Spectrum:
        return Spectrum(np.asarray(float(value)))

    @property
    def is_scalar(self) -> bool:
        return self.values.ndim == 0 and self.rotation is None

    @property
    def is_diagonal(self) -> bool:
        return self.basis == "identity" and self.rotation is None

    @property
    def is_complete(self) -> bool:
        """Whether the basis spans the whole space. Outside it the matrix is zero."""
        return self.rotation is None or self.rotation.column_gain is not None

    @property
    def is_nearly_singular(self) -> bool:
        """Whether it sees some mode so faintly that dividing by the gain amplifies any error."""
        values, top = self.values, self.values.max()
        return bool(((values > UNSEEN * top) & (values < _FAINT * top)).any())

    def shares_basis(self, other: Spectrum) -> bool:
        ours, theirs = self.rotation, other.rotation
        return (
            self.basis == other.basis
            and (ours is theirs if ours is None or theirs is None else ours.same_as(theirs))
            and (self.basis == "identity" or self.values.shape == other.values.shape)
        )

    def scaled(self, factor: float | Array) -> Spectrum:
        if np.ndim(factor) == 0 and factor == 1:
            return self
        return replace(self, values=np.asarray(self.values * factor))

    def plus(self, other: Spectrum) -> Spectrum | None:
        """The sum, where it has a spectrum."""
        if self.is_scalar and other.is_complete:
            return replace(other, values=np.asarray(other.values + self.values))
        if other.is_scalar and self.is_complete:
            return other.plus(self)
        if not self.shares_basis(other):
            return None
        return replace(self, values=np.asarray(self.values + other.values))

    def shaped(self, shape: Shape) -> Array:
        """The values of a diagonal spectrum, one per entry of an array of `shape`."""
        values = self.values
        return values.reshape(shape) if values.ndim else np.broadcast_to(values, shape)

    def on_real(self) -> Spectrum | None:
        """The real part of this matrix, which is how it acts on real unknowns."""
        if self.rotation is not None and self.rotation.dtype.kind == "c":
            return None
        if self.basis != "fft":
            return self
        # Real signals tie frequency k to -k.
        mirrored = np.roll(np.flip(self.values), 1, axis=tuple(range(self.values.ndim)))
        return replace(self, values=(self.values + mirrored) / 2)
