"""The PyLops operator that knows its structure and acts on CVXPY expressions."""

import math
from dataclasses import replace
from functools import cached_property
from numbers import Number
from typing import Any

import cvxpy as cp
import numpy as np
import pylops
import scipy.sparse
import scipy.sparse.linalg

from sparse_recover.arrays import Array, Shape, gaussian, is_complex, with_precision
from sparse_recover.checks import as_array, as_count, as_shape
from sparse_recover.operators.lanczos import largest_eigenvalue
from sparse_recover.operators.spectrum import Spectrum


class Operator(pylops.LinearOperator):
    """A linear map from `dims`-shaped to `dimsd`-shaped arrays.

    A subclass writes `_forward` and `_backward`. Each gets a C-ordered float or complex array
    of the right shape, must not write to it, and returns the same precision.

    Attributes:
        complex_output: real input can give complex output.
        real_input: only real input makes sense; the adjoint is taken under Re⟨·,·⟩.
        real_output: the output is real whatever the input.
        row_gain: c such that A Aᴴ = c I, or None.
        column_gain: c such that Aᴴ A = c I, or None.
    """

    # Makes NumPy leave `array @ A` and `np.float64(2) * A` to our reflected methods.
    __array_ufunc__ = None
    clinear: bool

    def __init__(
        self,
        dims: Shape,
        dimsd: Shape,
        *,
        complex_output: bool = False,
        real_input: bool = False,
        real_output: bool = False,
        clinear: bool = True,
        row_gain: float | None = None,
        column_gain: float | None = None,
    ) -> None:
        # Set behind PyLops' properties, whose validation costs more than a small product.
        self._dims, self._dimsd = tuple(map(int, dims)), tuple(map(int, dimsd))
        self._shape = (math.prod(dimsd), math.prod(dims))
        self.complex_output = complex_output and not real_output
        self.real_input = real_input
        self.real_output = real_output
        self.row_gain = row_gain
        self.column_gain = column_gain
        clinear = clinear and not (real_input or real_output)
        super().__init__(
            dtype=np.dtype(complex if complex_output else float), clinear=clinear, explicit=False
        )

    def _forward(self, x: Array) -> Array:
        raise NotImplementedError

    def _backward(self, y: Array) -> Array:
        raise NotImplementedError

    def apply(self, x: Array) -> Array:
        """A x, flat, with no checks. The result may be a view of `x`."""
        if self.real_input:
            x = np.ascontiguousarray(x.real)
        return np.ascontiguousarray(self._forward(x.reshape(self._dims))).reshape(-1)

    def apply_adjoint(self, y: Array) -> Array:
        """Aᴴ y, flat, with no checks. The result may be a view of `y`."""
        if self.real_output:
            y = np.ascontiguousarray(y.real)
        x = self._backward(y.reshape(self._dimsd))
        return np.ascontiguousarray(x.real if self.real_input else x).reshape(-1)

    # Structure

    @property
    def is_real(self) -> bool:
        """Whether this is a real matrix, acting on real and imaginary parts separately."""
        return self.clinear and not self.complex_output

    @property
    def spectrum(self) -> Spectrum | None:
        """Aᴴ A, where a fast transform diagonalises it."""
        if "_spectrum" in vars(self):
            return self._spectrum
        spectrum = self.pull_back(Spectrum.scalar(1))
        # One that rotates by this operator is quick to find again, and keeping it would make a
        # cycle that holds the operator's memory until a garbage collection.
        rotation = None if spectrum is None else spectrum.rotation
        if not any(factor is self for factor in getattr(rotation, "factors", [rotation])):
            self._spectrum: Spectrum | None = spectrum
        return spectrum

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        """Aᴴ S A for the matrix S that `outer` stands for, where it has a spectrum."""
        if outer.is_scalar and self.column_gain is not None:
            return outer.scaled(self.column_gain)
        if not self.row_gain:
            return None
        from sparse_recover.operators import algebra

        rows = self if self.row_gain == 1 else self.dot(self.row_gain**-0.5)
        rotation = rows if outer.rotation is None else algebra.product(outer.rotation, rows)
        return replace(outer.scaled(self.row_gain), rotation=rotation)

    def circulant_bound(self) -> Spectrum | None:
        """An FFT spectrum that is close to Aᴴ A and nowhere below it, if one is known."""
        return None

    @property
    def has_known_norm(self) -> bool:
        """Whether `norm` comes from structure, with no products."""
        return self.spectrum is not None

    @cached_property
    def norm(self) -> float:
        """An upper bound on ‖A‖₂ from structure; otherwise an estimate, usually 2% above it."""
        if (gain := self.row_gain or self.column_gain) is not None:
            return math.sqrt(gain)
        if self.spectrum is not None:
            return math.sqrt(self.spectrum.values.max())
        return self._bound_norm()

    def _bound_norm(self) -> float:
        return self.estimate_norm(single=False)

    def estimate_norm(self, single: bool) -> float:
        """From products in this precision, in which the norm's square must fit."""
        start = gaussian(self.shape[1], complex=not (self.is_real or self.real_input))
        start = with_precision(start, single)
        return math.sqrt(largest_eigenvalue(lambda x: self.apply_adjoint(self.apply(x)), start))

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        """The matrix, where it is complex-linear and known without probing."""
        return None

    @property
    def is_explicit(self) -> bool:
        """Whether this is made only of given matrices, indexing and differences."""
        return False

    @property
    def is_normal(self) -> bool:
        """Whether A itself is diagonal in the basis of `spectrum`, so Aᴴ pulls back alike."""
        return False

    def same_as(self, other: Operator) -> bool:
        """Whether `other` is known to be the same matrix."""
        return self is other or (
            type(self) is type(other) and self.shape == other.shape and self._same_data(other)
        )

    def _same_data(self, other: Any) -> bool:
        return False

    # Algebra. The imports are late because those modules subclass this one.

    def dot(self, other: Any) -> Any:
        """Apply to an array or a CVXPY expression, or multiply by an operator or a number."""
        if type(other) is np.ndarray:
            return self._dot_array(other)
        from sparse_recover.operators import algebra, atom, wrap

        if isinstance(other, cp.Expression):
            return atom.act(self, other)
        if _is_operator(other) or scipy.sparse.issparse(other):
            return self._dot_operator(wrap.operator(other))
        if isinstance(other, Number):
            return algebra.scaled(self, other)
        return self._dot_array(other)

    def _dot_operator(self, other: Operator) -> Operator:
        from sparse_recover.operators import algebra

        takes, gives = ([n for n in shape if n > 1] for shape in (self._dims, other._dimsd))
        if takes != gives and sorted(takes) == sorted(gives):
            raise ValueError(
                f"Cannot multiply {self!r} by {other!r}: the axes between them are in another "
                f"order. To read the values in C order anyway, use A.reshaped({other._dimsd})."
            )
        return algebra.product(self, other)

    def _dot_array(self, given: Any) -> Array:
        x, (rows, columns) = as_array(given, "the operator's input", finite=False), self._shape
        if self.real_input and is_complex(x) and x.imag.any():
            raise ValueError(f"{self!r} takes only real input; pass the real part.")
        if x.shape in (self._dims, (columns,)):
            y = self.apply(x).reshape(self._dimsd if x.shape == self._dims else rows)
            return y.copy() if np.may_share_memory(x, y) else y
        if x.shape[:-1] in (self.dims, (columns,)):
            return np.stack([self.dot(x[..., k]) for k in range(x.shape[-1])], axis=-1)
        raise ValueError(
            f"{self!r} takes input of shape {self.dims}, or flat with {columns} entries; "
            f"got shape {x.shape}."
        )

    def _matvec(self, x: Array) -> Array:
        return self.dot(x.reshape(-1)).reshape(-1)

    def _rmatvec(self, y: Array) -> Array:
        y = as_array(y, "the adjoint's input", finite=False)
        return self.H.dot(y.real.reshape(-1) if self.real_output else y.reshape(-1)).reshape(-1)

    def __rmul__(self, number: Any) -> Operator:
        return self.dot(number) if isinstance(number, Number) else NotImplemented

    def __rmatmul__(self, other: Any) -> Operator:
        from sparse_recover.operators import wrap

        return wrap.operator(other) @ self

    def __neg__(self) -> Operator:
        return self.dot(-1.0)

    def __add__(self, other: Any) -> Operator:
        from sparse_recover.operators import algebra, wrap

        return algebra.Sum(self, wrap.operator(other)) if _is_operator(other) else NotImplemented

    __radd__ = __add__

    def __pow__(self, exponent: int) -> Operator:
        from sparse_recover.operators import algebra

        if self.shape[0] != self.shape[1]:
            raise ValueError(f"Only a square operator has powers; {self!r} is not square.")
        factors = [self] * as_count(exponent, "exponent", least=0)
        return algebra.product(*factors) if factors else algebra.Identity(self.dims)

    def _adjoint(self) -> Operator:
        from sparse_recover.operators import algebra

        return algebra.Adjoint(self)

    def _transpose(self) -> Operator:
        return self.H.conj()

    def conj(self) -> Operator:
        from sparse_recover.operators import algebra

        if self.is_real:
            return self
        return algebra.product(algebra.Conjugate(self.dimsd), self, algebra.Conjugate(self.dims))

    def on_real(self) -> Operator:
        """The same map with its input restricted to real arrays."""
        from sparse_recover.operators import algebra

        return self if self.real_input else algebra.OnReal(self)

    def reshaped(self, dims: Any = None, dimsd: Any = None) -> Operator:
        """The same matrix between other shapes, in C order."""
        from sparse_recover.operators import algebra

        dims = self._dims if dims is None else as_shape(dims, "dims")
        dimsd = self._dimsd if dimsd is None else as_shape(dimsd, "dimsd")
        if (math.prod(dimsd), math.prod(dims)) != self._shape:
            raise ValueError(f"Cannot reshape {self!r} to {dims} → {dimsd}: the sizes differ.")
        return algebra.product(self, dims=dims, dimsd=dimsd)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dims} → {self.dimsd}>"


def _is_operator(value: Any) -> bool:
    return isinstance(value, pylops.LinearOperator | scipy.sparse.linalg.LinearOperator)
