"""Large matrices with no outstanding singular value, such as random ones, may need no SVD."""

from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.operators.algebra import factors_of, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.form import Form

_LEAST_SIDE = 150
# The largest squared singular value over their mean. It is at most 4 for independent entries.
_MOST_SPREAD = 6


def with_matrices_hidden(form: Form) -> tuple[Form, int] | None:
    """The form with its flat matrices known by their norms alone, if it has any.

    Also how many iterations cost about as much as decomposing them.
    """
    sides = [{k: _flat_side(op) for k, op in term.maps.items()} for term in form.terms]
    if not (longest := max((side for found in sides for side in found.values()), default=0)):
        return None
    terms = (
        replace(term, maps={k: Flat(op) if found[k] else op for k, op in term.maps.items()})
        for term, found in zip(form.terms, sides, strict=True)
    )
    return replace(form, terms=tuple(terms)), 2 * longest


def _flat_side(op: Operator) -> int:
    """The shorter side of a flat, dense matrix among the factors; zero if there is none."""
    for factor in factors_of(unrestricted(op)):
        matrix = factor.matrix if isinstance(factor, AlongAxis) else factor
        is_dense = isinstance(matrix, Matrix) and isinstance(matrix.A, np.ndarray)
        if is_dense and (side := min(matrix.shape)) >= _LEAST_SIDE:
            energy = length(matrix.A.ravel("K")) ** 2
            return side if 0 < side * matrix.norm**2 <= _MOST_SPREAD * energy else 0
    return 0


class Flat(Operator):
    """An operator with such a matrix among its factors, known by its products and norm."""

    def __init__(self, inner: Operator) -> None:
        self._inner = inner
        super().__init__(
            inner.dims,
            inner.dimsd,
            complex_output=inner.dtype.kind == "c",
            real_input=inner.real_input,
            real_output=inner.real_output,
            clinear=inner.clinear,
        )

    def _forward(self, x: Array) -> Array:
        return self._inner.apply(x)

    def _backward(self, y: Array) -> Array:
        return self._inner.apply_adjoint(y)

    def _bound_norm(self) -> float:
        return self._inner.norm

    def circulant_bound(self) -> Spectrum:
        return Spectrum.scalar(self.norm**2)
