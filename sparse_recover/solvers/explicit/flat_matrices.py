"""Large random matrices need no SVD: no singular vector stands out, or only the constant."""

from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.operators.algebra import factors_of, product, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.form import Form, Unknown
from sparse_recover.solvers.structure import level_and_rest

_LEAST_SIDE = 150
# The largest squared singular value over their mean. It is at most 4 for independent entries.
_MOST_SPREAD = 6
_SINGLE_RANGE = 1e15


def with_matrices_hidden(form: Form) -> tuple[Form, int] | None:
    """The form with its flat matrices known by their products alone, if it has any.

    Also how many iterations cost about as much as decomposing them.
    """
    found = [{k: _hidden(op) for k, op in term.maps.items()} for term in form.terms]
    if not (longest := max((side for maps in found for _, side in maps.values()), default=0)):
        return None
    terms = (
        replace(term, maps={k: op for k, (op, _) in maps.items()})
        for term, maps in zip(form.terms, found, strict=True)
    )
    return replace(form, terms=tuple(terms)), 2 * longest


def _hidden(op: Operator) -> tuple[Operator, int]:
    """`op` with a flat, dense matrix among its factors hidden, and that matrix's shorter side."""
    factors = factors_of(unrestricted(op))
    for factor in factors:
        matrix = factor.matrix if isinstance(factor, AlongAxis) else factor
        is_dense = isinstance(matrix, Matrix) and isinstance(matrix.A, np.ndarray)
        if not is_dense or (side := min(matrix.shape)) < _LEAST_SIDE:
            continue
        energy = length(matrix.A.ravel("K")) ** 2
        if "norm" not in vars(matrix) and _SINGLE_RANGE**-1 < energy < _SINGLE_RANGE:
            # The steps will read it in single precision too, which is twice as fast.
            matrix.norm = matrix.estimate_norm(single=True)
        if 0 < side * matrix.norm**2 <= _MOST_SPREAD * energy:
            return Flat(op), side
        if matrix is factor and _is_flat_once_centred(matrix, energy):
            parts = (Hidden(part) if part is matrix else part for part in factors)
            hidden = product(*parts, dims=op.dims, dimsd=op.dimsd)
            return hidden.on_real() if op.real_input else hidden, side
        break
    return op, 0


def _is_flat_once_centred(matrix: Matrix, energy: float) -> bool:
    columns = matrix.shape[1]
    level = length(matrix.apply(np.ones(columns))) ** 2 / columns
    if not 2 * level > matrix.norm**2:
        return False
    _, rest = level_and_rest(matrix, Unknown(columns, matrix.complex_output))
    return min(matrix.shape) * rest <= _MOST_SPREAD * (energy - level)


class Hidden(Operator):
    """An operator known only by its products and its norm."""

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


class Flat(Hidden):
    """One on which no circulant improves."""

    def circulant_bound(self) -> Spectrum:
        return Spectrum.scalar(self.norm**2)
