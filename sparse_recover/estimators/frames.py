"""What shrinkage needs to know of a transform: that it is tight, and its atoms' norms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.checks import require_same_layout
from sparse_recover.estimators.rules import weigh_in_place
from sparse_recover.operators.algebra import OnReal, split_multiple
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.norms import column_norms, tight_gain
from sparse_recover.operators.stack import Stack
from sparse_recover.operators.wavelet import Wavelet
from sparse_recover.operators.wrap import operator

# Loose enough for a matrix that was stored in single precision.
_TIGHTNESS = 1e-5


@dataclass(frozen=True)
class Atoms:
    """A band, with the norm of its atoms (one number, or one each) in place of the band's own.

    Atoms that lie `spacing` apart on the band's grid see nearly independent noise.
    """

    band: Band
    norm: float | Array
    spacing: int = 1

    def standardise(self, values: Array, sigma: float = 1.0) -> Array:
        """The band's `values`, flat, in units of their noise. Atoms of no length are left out."""
        if isinstance(self.norm, float):
            return values.reshape(-1) / (sigma * self.norm)
        norms = np.broadcast_to(self.norm, values.shape)
        return values[norms > 0] / (sigma * norms[norms > 0])


class Frame:
    """A basis or tight frame: Wᴴ W = gain · I.

    Attributes:
        atoms: every band of the coefficients. A transform without bands has one, of scale 1.
    """

    def __init__(self, transform: Any) -> None:
        self.operator = operator(transform, name="transform")
        gain = tight_gain(self.operator, _TIGHTNESS)
        if gain is None:
            raise ValueError(
                "transform must be an orthonormal basis or a tight frame (W.H @ W a multiple of "
                f"the identity), and {self.operator!r} is neither. Use Wavelet, Curvelet or "
                "Cosine, or pass this one to lasso or basis_pursuit."
            )
        self.gain = gain
        self.atoms = _atoms(self.operator)
        self._shrunk = [a for a in self.atoms if a.band.scale and np.count_nonzero(a.norm)]

    @property
    def is_basis(self) -> bool:
        return self.operator.shape[0] <= self.operator.shape[1]

    def check_signal(self, x: Array, shape: Shape, name: str) -> None:
        """Refuse an array that the transform would misread; `shape` is that of one channel."""
        require_same_layout(self.operator.dims, shape, name)
        if self.operator.real_input and x.dtype.kind == "c":
            raise ValueError(
                f"{name} is complex, but transform takes only real input. "
                "Use a complex transform, such as Curvelet(shape, complex=True)."
            )

    def analyse(self, x: Array) -> Array:
        """Flat coefficients, which the caller may overwrite."""
        coefficients = self.operator.apply(x)
        return coefficients.copy() if np.may_share_memory(coefficients, x) else coefficients

    def details(self, coefficients: Array) -> list[tuple[Array, Atoms]]:
        """Views of the bands to shrink: all but the coarse ones, and any that are always zero."""
        return [(atoms.band.of(coefficients), atoms) for atoms in self._shrunk]

    def synthesise(self, coefficients: Array, like: Array) -> Array:
        """The inverse of `analyse`, in the shape and type of `like`."""
        x = self.operator.apply_adjoint(coefficients).reshape(like.shape)
        x = np.ascontiguousarray(x if like.dtype.kind == "c" else x.real, dtype=like.dtype)
        return x if self.gain == 1 else x / self.gain

    def wiener(self, coefficients: Array, pilot: Array, levels: Sequence[float | Array]) -> Array:
        """Synthesise after scaling each detail by p² / (p² + level²), where p is that of `pilot`.

        `levels` has the noise of each band. The `coefficients` are overwritten.
        """
        guide = self.analyse(pilot)
        for atoms, level in zip(self.atoms, levels, strict=True):
            if atoms.band.scale and np.any(level):
                weigh_in_place(atoms.band.of(coefficients), atoms.band.of(guide), level)
        return self.synthesise(coefficients, pilot)


def _atoms(op: Operator) -> list[Atoms]:
    if isinstance(op, Wavelet) and op.undecimated:
        return [Atoms(b, b.atom_norm, 2 ** (op.levels + 1 - max(b.scale, 1))) for b in op.bands]
    if hasattr(op, "bands"):
        return [Atoms(band, band.atom_norm) for band in op.bands]
    if isinstance(op, OnReal):
        return _atoms(op.inner)
    if isinstance(op, Stack):
        found, start = [], 0
        for block in op.blocks:
            for atoms in _atoms(block):
                found.append(
                    replace(atoms, band=replace(atoms.band, start=start + atoms.band.start))
                )
            start += block.shape[0]
        return found
    if (parts := _core(op)) is not None:
        core, multiple = parts
        return [replace(atoms, norm=multiple * atoms.norm) for atoms in _atoms(core)]
    return [Atoms(Band(1, 0, 0, op.dimsd), _row_norms(op))]


def _core(op: Operator) -> tuple[Operator, float] | None:
    """The one factor of a product that decides its bands, and what the others do to norms."""
    multiple, factors = split_multiple(op)
    if not factors or factors[0] is op or any(f.row_gain is None for f in factors[1:]):
        return None
    return factors[0], abs(multiple) * math.prod(f.norm for f in factors[1:])


def _row_norms(op: Operator) -> float | Array:
    rows, columns = op.shape
    if gain := op.row_gain or (rows == columns and tight_gain(op, _TIGHTNESS)):
        return math.sqrt(gain)
    return column_norms(op.H)
