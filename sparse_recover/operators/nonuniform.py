"""Fourier samples off the grid, computed by FINUFFT."""

import importlib.util
import math
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape, float_dtype, is_single, with_precision
from sparse_recover.checks import as_array, as_number, as_shape
from sparse_recover.operators.base import Operator

# A rounded position turns the phase across a side of n by n roundings, which limits the accuracy.
_LEAST_ROUNDINGS = 128
_LONGEST_SINGLE_SIDE = 512


class NonuniformFourier(Operator):
    """Σⱼ x[j] exp(−2πi k·(j − n // 2)) / √N at each point k, in one to three dimensions.

    Args:
        points: (samples, ndim) frequencies in cycles per sample, columns in the order of the
            axes. More leading axes, as in (spokes, readout, ndim), give the output that shape.
        accuracy: the relative error allowed, where rounding permits. The adjoint is exact anyway.
    """

    def __init__(self, shape: Any, points: Any, *, accuracy: float = 1e-9) -> None:
        if importlib.util.find_spec("finufft") is None:
            raise ImportError("Non-uniform Fourier sampling needs finufft: pip install finufft.")
        shape = as_shape(shape)
        self.points = as_points(points, shape)
        self.accuracy = as_number(accuracy, "accuracy", positive=True)
        if self.accuracy > 0.1:
            raise ValueError(f"accuracy is a relative error, at most 0.1; got {accuracy}.")
        # A plan serves one call at a time, so each call takes an idle one, by precision.
        self._idle: dict[bool, list[Any]] = {True: [], False: []}
        super().__init__(shape, self.points.shape[:-1], complex_output=True)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": {True: [], False: []}}

    def _forward(self, x: Array) -> Array:
        return self._execute("execute", x)

    def _backward(self, y: Array) -> Array:
        return self._execute("execute_adjoint", y.reshape(-1))

    def _execute(self, direction: str, x: Array) -> Array:
        single = is_single(x) and max(self.dims) <= _LONGEST_SINGLE_SIDE
        try:
            plan = self._idle[single].pop()
        except IndexError:
            plan = self._plan(single)
        scaled = np.multiply(x, self.shape[1] ** -0.5, dtype=plan.dtype)
        result = getattr(plan, direction)(scaled)
        self._idle[single].append(plan)
        return with_precision(result, is_single(x))

    def _plan(self, single: bool) -> Any:
        import finufft

        dtype = float_dtype(single=single, complex=True)
        accuracy = max(
            self.accuracy, float(np.finfo(dtype).eps) * max(_LEAST_ROUNDINGS, *self.dims)
        )
        # One thread each: OpenMP's do not survive a fork. MultiCoil runs several plans at once.
        plan = finufft.Plan(2, self.dims, eps=accuracy, isign=-1, dtype=dtype, nthreads=1)
        columns = self.points.reshape(-1, len(self.dims)).T
        plan.setpts(*(with_precision(2 * math.pi * column, single) for column in columns))
        return plan


def as_points(value: Any, shape: Shape) -> Array:
    """`value` as a copy of shape (..., len(shape)), in cycles per sample."""
    points = as_array(value, "points", real=True).astype(float)
    if len(shape) > 3:
        raise ValueError(f"shape must have at most three sides, got {shape}.")
    if len(shape) == 1 and points.ndim < 2:
        points = points.reshape(-1, 1)
    if points.ndim < 2 or points.shape[-1] != len(shape):
        raise ValueError(
            f"points has shape {points.shape}, but must be (samples, {len(shape)}): "
            f"a row per sample, and a column for each axis of shape {shape}."
        )
    if (largest := abs(points).max()) > 1:
        raise ValueError(
            f"points must be in cycles per sample, from −0.5 to 0.5, but reach {largest:.3g}. "
            "Divide radians by 2π, or grid units by the image's sides."
        )
    return points
