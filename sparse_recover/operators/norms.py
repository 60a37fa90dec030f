"""The norms of an operator's columns: exact where that is cheap, otherwise estimated."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse

from sparse_recover.arrays import Array, gaussian, positive_multiple
from sparse_recover.operators.algebra import factors_of, product, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import explicit_matrix
from sparse_recover.operators.pointwise import Diagonal
from sparse_recover.operators.wrap import operator

# Each estimated norm has a relative standard error of at most 1 / √(2 · probes), or 4.4%.
_PROBES = 256
# Estimates whose variance is below this multiple of the probes' own differ only by chance.
_ALIKE = 1.5
# A square that is off the mean by this factor is not so by chance.
_STRAY = 1.7


def column_norms(A: Any) -> Array:
    """‖A eⱼ‖ for every j, in the shape `A.dims`.

    They are exact for matrices, for operators diagonal in the identity, Fourier or cosine basis,
    and for those with at most 256 rows or columns. Otherwise they are estimated from 256 products,
    with a standard error of 4.4%. Where A keeps only real parts, ‖A ieⱼ‖ counts in quadrature.
    """
    A = operator(A)
    squares = _known_squares(A)
    if squares is None:
        *front, last = factors_of(unrestricted(A))
        if front and isinstance(last, Diagonal):
            rest = column_norms(product(*front)).reshape(A.dims)
            return rest * np.abs(last.weights).reshape(A.dims)
        squares = _probed_squares(A, [slice(None)])
    return np.sqrt(squares).reshape(A.dims)


def atom_norms(A: Operator, frame: Operator) -> Array:
    """‖A φ‖ for every atom φ of `frame`, in the shape `frame.dimsd`."""
    bands = getattr(frame, "bands", ())
    if bands and A.column_gain is not None:
        norms = [np.full(band.stop - band.start, band.atom_norm) for band in bands]
        return math.sqrt(A.column_gain) * np.concatenate(norms)
    seen = product(A, frame.H)
    squares = _known_squares(seen)
    if squares is None:
        squares = _probed_squares(seen, [slice(b.start, b.stop) for b in bands] or [slice(None)])
    return np.sqrt(squares).reshape(frame.dimsd)


def tight_gain(op: Operator, tolerance: float) -> float | None:
    """g, if Aᴴ A = g I to this relative `tolerance`. A matrix does not say so itself."""
    if op.column_gain is not None:
        return op.column_gain or None
    x = gaussian(op.shape[1], complex=not (op.is_real or op.real_input))
    return positive_multiple(op.apply_adjoint(op.apply(x)), x, tolerance)


def _known_squares(A: Operator) -> Array | None:
    if (matrix := explicit_matrix(unrestricted(A))) is not None:
        if scipy.sparse.issparse(matrix):
            return abs(matrix).power(2).sum(axis=0)
        return np.einsum("ij,ij->j", matrix.conj(), matrix).real
    spectrum = A.spectrum
    if spectrum is None or spectrum.rotation is not None:
        return None
    if spectrum.basis == "dct":
        return _cosine_diagonal(spectrum.values)
    return np.full(
        A.shape[1], spectrum.values.mean() if spectrum.basis == "fft" else spectrum.values
    )


def _cosine_diagonal(values: Array) -> Array:
    """Σₖ values[k]·φₖ², where φₖ[j]² = (1 + cos(πk(2j + 1) / n)) / n along each axis, for k > 0."""
    for axis, side in enumerate(values.shape):
        waves = scipy.fft.fft(values, 2 * side, axis).real.take(range(1, 2 * side, 2), axis)
        values = (values.sum(axis, keepdims=True) - values.take([0], axis) + waves) / side
    return np.maximum(values, 0)


def _probed_squares(A: Operator, groups: list[slice]) -> Array:
    """The mean of |Aᴴ b|² over random signs b, pooled in each group whose columns look alike."""
    rows, columns = A.shape
    if columns <= _PROBES and not A.real_output:
        return np.array([np.linalg.norm(A.apply(unit)) ** 2 for unit in np.eye(columns)])
    squares = np.zeros(columns)
    for probe in np.eye(rows) if rows <= _PROBES else _random_signs(rows):
        squares += np.abs(A.apply_adjoint(probe)) ** 2
        if A.real_input and A.complex_output:
            squares += A.apply_adjoint(1j * probe) ** 2
    if rows > _PROBES:
        for group in groups:
            part, mean = squares[group], squares[group].mean()
            if part.var() <= _ALIKE * 2 / _PROBES * mean**2:
                part[(mean / _STRAY < part) & (part < mean * _STRAY)] = mean
    return squares


def _random_signs(size: int) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    for _ in range(_PROBES):
        yield (2.0 * rng.integers(2, size=size) - 1) / math.sqrt(_PROBES)


def orthogonal_gain(W: Operator) -> float | None:
    """g, if W Wᴴ = Wᴴ W = g I."""
    if W.row_gain and W.column_gain:
        return W.row_gain
    return tight_gain(W.H, 1e-6) if W.shape[0] == W.shape[1] else None
