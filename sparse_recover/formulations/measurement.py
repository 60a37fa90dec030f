"""The data, the operator and the unknown that every formulation starts from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from sparse_recover.arrays import (
    Array,
    has_imaginary_part,
    is_complex,
    is_single,
    rms,
    with_precision,
)
from sparse_recover.checks import (
    as_array,
    as_shape,
    as_shaped,
    as_sigma,
    require_same_layout,
)
from sparse_recover.formulations.arguments import is_per_measurement, noise_levels
from sparse_recover.operators import Diagonal, Mask, Operator, operator
from sparse_recover.operators.given import explicit_matrix
from sparse_recover.operators.matrix import Matrix

# Errors in far noisier measurements than most say little, and are mostly chance.
_MOST_EMPHASIS = 5.0
# The share of the rows that must, in effect, carry the weight.
_LEAST_SHARING = 0.1


@dataclass(frozen=True)
class Measurement:
    """y = A x + noise of one level, where x has shape `A.dims` and y has shape `A.dimsd`.

    `sigma` is that level, or None if it is not known. If bad measurements were dropped,
    `grid` marks where the others lay; `gains` are what evened out their noise. `dtype` is the
    precision that the data came in.
    """

    A: Operator
    y: Array
    is_complex: bool
    nonneg: bool
    sigma: float | None = None
    grid: Array | None = None
    dtype: type = np.float64
    gains: Array | float = 1.0

    @property
    def has_complex_noise(self) -> bool:
        return has_imaginary_part(self.y)

    @property
    def real_matrix(self) -> Any:
        """A in double precision, if it was given as a real matrix and the data are real too."""
        return None if self.A.complex_output or is_complex(self.y) else explicit_matrix(self.A)

    @property
    def size(self) -> int:
        return self.A.shape[0]

    @cached_property
    def emphasis(self) -> Any:
        """What turns errors in predicting y back into the user's units, against a typical one.

        Otherwise the most precise measurements would choose a weight for all.
        """
        return np.minimum(np.median(self.gains) / self.gains, _MOST_EMPHASIS)

    def variable(self) -> cp.Variable:
        return cp.Variable(self.A.dims, name="x", complex=self.is_complex, nonneg=self.nonneg)

    def residual(self, x: Any) -> Any:
        """A x − y, for an expression or an array."""
        return self.A @ x - self.y

    def rows(self, kept: Array) -> Measurement:
        """Only the measurements where `kept` is true."""
        A = Matrix(self.A.A[kept]) if isinstance(self.A, Matrix) else Mask(kept) @ self.A
        gains = self.gains[kept] if isinstance(self.gains, np.ndarray) else self.gains
        return replace(self, A=A, y=self.y[kept], grid=kept, gains=gains)

    def weighted(self, weights: Array) -> Measurement:
        """Each measurement multiplied by its weight."""
        if isinstance(self.A, Matrix):
            A: Operator = Matrix(scipy.sparse.diags_array(weights) @ self.A.A)
        else:
            A = Diagonal(weights) @ self.A
        return replace(self, A=A, y=weights * self.y, gains=weights)

    def tempered(self) -> Measurement:
        """With the largest gains capped, if a few rows would otherwise make up every column."""
        if self.sigma is None or not isinstance(gains := self.gains, np.ndarray):
            return self
        if rms(gains) ** 4 >= _LEAST_SHARING * rms(gains**2) ** 2:
            return self
        capped = np.minimum(gains, np.quantile(gains, 1 - _LEAST_SHARING))
        scale = rms(capped)
        data = self.weighted(capped / (scale * gains))
        return replace(data, gains=capped / scale, sigma=self.sigma / scale)


def measure(
    A: Any,
    y: Any,
    *,
    sigma: Any = None,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    transform: Operator | None = None,
) -> Measurement:
    """Wrap and check `A` and `y`, even out their noise, and settle the unknown's shape and type."""
    A = operator(A)
    y = as_shaped(y, "y", A.dimsd, "the output of A", finite=not is_per_measurement(sigma))
    dtype, y = np.float32 if is_single(y) else np.float64, with_precision(y, False)
    if not is_per_measurement(sigma):
        data = Measurement(A, y, False, bool(nonneg), as_sigma(sigma))
    else:
        data = _whitened(Measurement(A, y, False, bool(nonneg)), noise_levels(sigma, A.dimsd))
    A = _with_shape(data.A, shape, transform)
    complex_data = A.dtype.kind == "c" or is_complex(y)
    real = real or nonneg or A.real_input or (transform is not None and transform.real_input)
    A = A.on_real() if real and complex_data else A
    return replace(data, A=A, is_complex=complex_data and not real, dtype=dtype)


def _with_shape(A: Operator, shape: Any, transform: Operator | None) -> Operator:
    if shape is not None:
        A = operator(A, as_shape(shape))
    if transform is None:
        return A
    require_same_layout(transform.dims, A.dims, "the unknown")
    return A.reshaped(transform.dims) if shape is None and len(A.dims) == 1 else A


def _whitened(data: Measurement, levels: Array) -> Measurement:
    """Drop the bad measurements, and weight the others so that their mean square weight is one."""
    good = np.isfinite(levels)
    as_array(np.where(good, data.y, 0), "y")
    if not good.all():
        data, levels = data.rows(good), levels[good]
    least = float(levels.min())
    if least == levels.max():
        return replace(data, sigma=least)
    sigma = least / math.sqrt(np.mean((least / levels) ** 2))
    return replace(data.weighted(sigma / levels), sigma=sigma)
