"""Products, sums, multiples and adjoints of operators, with the structure that survives."""

import functools
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, Shape
from sparse_recover.checks import as_shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum


class Scalar(Operator):
    """Multiplication by a number."""

    is_explicit = True

    def __init__(self, dims: Shape, factor: complex) -> None:
        self.factor = complex(factor) if factor.imag else float(factor.real)
        gain = abs(self.factor) ** 2
        super().__init__(
            dims, dims, complex_output=bool(factor.imag), row_gain=gain, column_gain=gain
        )

    def _forward(self, x: Array) -> Array:
        return x if self.factor == 1 else self.factor * x

    def _backward(self, y: Array) -> Array:
        return y if self.factor == 1 else self.factor.conjugate() * y

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        # A phase changes what a real part sees.
        if self.complex_output and outer.rotation is not None and not outer.rotation.clinear:
            return super().pull_back(outer)
        return outer.scaled(abs(self.factor) ** 2)

    def sparse_matrix(self) -> scipy.sparse.sparray:
        return self.factor * scipy.sparse.eye_array(self.shape[0], format="csr")

    def _adjoint(self) -> Operator:
        return Scalar(self.dims, self.factor.conjugate())

    def same_as(self, other: Operator) -> bool:
        return isinstance(other, Scalar) and (self.factor, self.shape) == (
            other.factor,
            other.shape,
        )


class Identity(Scalar):
    """x, unchanged."""

    def __init__(self, shape: Any) -> None:
        super().__init__(as_shape(shape), 1.0)


class Conjugate(Operator):
    """The complex conjugate, which is linear over the reals."""

    is_explicit = True

    def __init__(self, dims: Shape) -> None:
        super().__init__(dims, dims, clinear=False, row_gain=1.0, column_gain=1.0)

    def _forward(self, x: Array) -> Array:
        return x.conj()

    def _backward(self, y: Array) -> Array:
        return y.conj()


class Adjoint(Operator):
    def __init__(self, inner: Operator) -> None:
        self.inner = inner
        super().__init__(
            inner.dimsd,
            inner.dims,
            complex_output=inner.dtype.kind == "c",
            real_input=inner.real_output,
            real_output=inner.real_input,
            clinear=inner.clinear,
            row_gain=inner.column_gain,
            column_gain=inner.row_gain,
        )

    def _forward(self, x: Array) -> Array:
        return self.inner.apply_adjoint(x)

    def _backward(self, y: Array) -> Array:
        return self.inner.apply(y)

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        return self.inner.pull_back(outer) if self.inner.is_normal else super().pull_back(outer)

    def _bound_norm(self) -> float:
        return self.inner.norm

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        matrix = self.inner.sparse_matrix()
        return None if matrix is None else matrix.conj().T

    def _adjoint(self) -> Operator:
        return self.inner

    def conj(self) -> Operator:
        return self if self.is_real else self.inner.conj().H

    @property
    def is_explicit(self) -> bool:
        return self.inner.is_explicit

    def _same_data(self, other: Adjoint) -> bool:
        return self.inner.same_as(other.inner)


class OnReal(Operator):
    """An operator restricted to real input. Its rows stop being orthonormal."""

    def __init__(self, inner: Operator) -> None:
        self.inner = inner
        super().__init__(
            inner.dims,
            inner.dimsd,
            complex_output=inner.dtype.kind == "c",
            real_input=True,
            real_output=inner.real_output,
            column_gain=inner.column_gain,
        )

    def _forward(self, x: Array) -> Array:
        return self.inner.apply(x)

    def _backward(self, y: Array) -> Array:
        return self.inner.apply_adjoint(y)

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        spectrum = self.inner.pull_back(outer)
        return None if spectrum is None else spectrum.on_real()

    def circulant_bound(self) -> Spectrum | None:
        bound = self.inner.circulant_bound()
        return None if bound is None else bound.on_real()

    def _bound_norm(self) -> float:
        return self.inner.norm

    @property
    def is_explicit(self) -> bool:
        return self.inner.is_explicit

    def _same_data(self, other: OnReal) -> bool:
        return self.inner.same_as(other.inner)


class Product(Operator):
    """factors[0] @ factors[1] @ …; build one with `product`."""

    def __init__(self, factors: Sequence[Operator], dims: Shape, dimsd: Shape) -> None:
        self.factors = tuple(factors)
        not_real = [factor for factor in factors if not factor.is_real]
        # Where one factor drops the imaginary part that its neighbour makes, gains are lost.
        drops_input = any(a.real_input and not b.real_output for a, b in pairwise(not_real))
        drops_output = any(b.real_output and not a.real_input for a, b in pairwise(not_real))
        self._keeps_gram = not drops_input
        super().__init__(
            dims,
            dimsd,
            complex_output=any(factor.dtype.kind == "c" for factor in factors),
            real_input=bool(not_real) and not_real[-1].real_input,
            real_output=bool(not_real) and not_real[0].real_output,
            clinear=all(factor.clinear for factor in factors),
            row_gain=None if drops_output else _gain(f.row_gain for f in factors),
            column_gain=None if drops_input else _gain(f.column_gain for f in factors),
        )

    def _forward(self, x: Array) -> Array:
        for factor in reversed(self.factors):
            x = factor.apply(x)
        return x

    def _backward(self, y: Array) -> Array:
        for factor in self.factors:
            y = factor.apply_adjoint(y)
        return y

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        spectrum = outer if self._keeps_gram else None
        for factor in self.factors:
            spectrum = _pulled_back(factor, spectrum)
        return spectrum

    def circulant_bound(self) -> Spectrum | None:
        gain, bound = 1.0, None
        for factor in self.factors:
            if bound is not None:
                if (bound := _pulled_back(factor, bound)) is None:
                    return None
            elif (bound := factor.circulant_bound()) is None:
                if factor.spectrum is None:
                    return None
                gain *= factor.norm**2
        return None if bound is None else bound.scaled(gain)

    @property
    def is_explicit(self) -> bool:
        return all(factor.is_explicit for factor in self.factors)

    def _same_data(self, other: Product) -> bool:
        return same_factors(self.factors, other.factors)

    def _bound_norm(self) -> float:
        # The product of the norms is tight when isometries surround a single other factor.
        factors = list(self.factors)
        while len(factors) > 1 and factors[0].column_gain is not None:
            factors.pop(0)
        while len(factors) > 1 and factors[-1].row_gain is not None:
            factors.pop()
        if len(factors) > 1:
            return super()._bound_norm()
        return math.prod(factor.norm for factor in self.factors)

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        matrices: list[Any] = [factor.sparse_matrix() for factor in self.factors]
        if any(matrix is None for matrix in matrices):
            return None
        return functools.reduce(lambda left, right: left @ right, matrices)

    def _adjoint(self) -> Operator:
        adjoints = (factor.H for factor in reversed(self.factors))
        return product(*adjoints, dims=self.dimsd, dimsd=self.dims)


class Sum(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape != right.shape:
            raise ValueError(f"Cannot add {left!r} and {right!r}: their sizes differ.")
        self.left, self.right = left, right
        super().__init__(
            max(left.dims, right.dims, key=len),
            max(left.dimsd, right.dimsd, key=len),
            complex_output="c" in (left.dtype.kind, right.dtype.kind),
            real_input=left.real_input and right.real_input,
            real_output=left.real_output and right.real_output,
            clinear=left.clinear and right.clinear,
        )

    def _forward(self, x: Array) -> Array:
        return self.left.apply(x) + self.right.apply(x)

    def _backward(self, y: Array) -> Array:
        return self.left.apply_adjoint(y) + self.right.apply_adjoint(y)

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        left, right = self.left.sparse_matrix(), self.right.sparse_matrix()
        return None if left is None or right is None else left + right

    @property
    def is_explicit(self) -> bool:
        return self.left.is_explicit and self.right.is_explicit

    def _same_data(self, other: Sum) -> bool:
        return self.left.same_as(other.left) and self.right.same_as(other.right)


def product(
    *operators: Operator, dims: Shape | None = None, dimsd: Shape | None = None
) -> Operator:
    """The flattened product. Real multiples gather in front, and Aᴴ A cancels where it is c I."""
    for left, right in pairwise(operators):
        if left.shape[1] != right.shape[0]:
            raise ValueError(
                f"Cannot multiply {left!r} by {right!r}: the first takes {left.shape[1]} values, "
                f"the second gives {right.shape[0]}."
            )
    dims = operators[-1].dims if dims is None else dims
    dimsd = operators[0].dimsd if dimsd is None else dimsd
    multiple = 1.0
    factors: list[Operator] = []
    for factor in (factor for op in operators for factor in factors_of(op)):
        if isinstance(factor, Scalar) and isinstance(factor.factor, float):
            multiple *= factor.factor
        elif factors and (gain := _cancelled(factors[-1], factor)) is not None:
            multiple *= gain
            factors.pop()
        else:
            factors.append(factor)
    if multiple != 1 or not factors:
        factors.insert(0, Scalar(dimsd, multiple))
    if len(factors) == 1 and (factors[0].dims, factors[0].dimsd) == (dims, dimsd):
        return factors[0]
    return Product(factors, dims, dimsd)


def scaled(op: Operator, number: Any) -> Operator:
    if not np.isfinite(number):
        raise ValueError(f"An operator can be scaled only by a finite number, got {number}.")
    return product(Scalar(op.dimsd, complex(number)), op)


def factors_of(op: Operator) -> tuple[Operator, ...]:
    return op.factors if isinstance(op, Product) else (op,)


def same_factors(left: Sequence[Operator], right: Sequence[Operator]) -> bool:
    return len(left) == len(right) and all(a.same_as(b) for a, b in zip(left, right, strict=True))


def split_multiple(op: Operator) -> tuple[float, tuple[Operator, ...]]:
    """The real number in front of `op`, and its other factors."""
    first, *rest = factors = factors_of(op)
    if isinstance(first, Scalar) and isinstance(first.factor, float):
        return first.factor, tuple(rest)
    return 1.0, factors


def unrestricted(op: Operator) -> Operator:
    """`op` without a final restriction to real input."""
    if isinstance(op, OnReal):
        # Not a new product, which would lack what was found out about this one.
        return op.inner
    *outer, last = factors_of(op)
    return product(*outer, last.inner) if isinstance(last, OnReal) else op


def _pulled_back(factor: Operator, outer: Spectrum | None) -> Spectrum | None:
    outer = outer.on_real() if outer is not None and factor.real_output else outer
    return None if outer is None else factor.pull_back(outer)


def _cancelled(left: Operator, right: Operator) -> float | None:
    """c where left @ right is c I on real and complex arrays alike."""
    if not left.clinear:
        return None
    if isinstance(left, Adjoint) and left.inner.same_as(right):
        return right.column_gain
    if isinstance(right, Adjoint) and right.inner.same_as(left):
        return left.row_gain
    return None


def _gain(gains: Iterable[float | None]) -> float | None:
    known = list(gains)
    return None if None in known else math.prod(gain or 0.0 for gain in known)
