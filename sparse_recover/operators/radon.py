"""Parallel-beam line integrals."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.special

from sparse_recover.arrays import Array, Shape, inner, is_complex, summed
from sparse_recover.checks import as_array, as_count, as_number, as_shape, as_shaped
from sparse_recover.operators.base import Operator
from sparse_recover.operators.joseph import Sweep, back_project, plan_sweep, project
from sparse_recover.operators.signs import keep_nonnegative
from sparse_recover.threads import run_split

_POWER_STEPS = 6
_SQUARED_NORM_SLACK = 1.04


class Radon(Operator):
    """Line integrals by Joseph's method, of shape (angles, detectors).

    The point (x, y) falls on bin center + (x cos θ + y sin θ) / spacing, with x rightwards and
    y upwards, in pixels from the middle of the image.

    Args:
        shape: (rows, columns), or (slices, rows, columns) for (slices, angles, detectors).
        degrees, radians: the angles θ; give one of the two.
        detectors: the number of bins; by default enough to cover the diagonal.
        center: the bin that the axis of rotation falls on; by default the middle.
        spacing: the width of a bin, in pixels.

    >>> Radon((2, 2), degrees=[0, 90], detectors=2) @ [[1, 2], [3, 4]]
    array([[4., 6.],
           [7., 3.]])
    """

    def __init__(
        self,
        shape: Any,
        *,
        degrees: Any = None,
        radians: Any = None,
        detectors: int | None = None,
        center: float | None = None,
        spacing: float = 1.0,
    ) -> None:
        shape = as_shape(shape)
        if len(shape) not in (2, 3):
            raise ValueError(
                f"shape must be (rows, columns) or (slices, rows, columns); got {shape}."
            )
        rows, columns = shape[-2:]
        self.degrees = _as_degrees(degrees, radians)
        self.spacing = as_number(spacing, "spacing", positive=True)
        if detectors is None:
            detectors = math.ceil(math.hypot(rows, columns) / self.spacing)
        self.detectors = as_count(detectors, "detectors")
        center = (self.detectors - 1) / 2 if center is None else center
        self.center = float(as_shaped(center, "center", (), "one number", real=True))
        # In degrees, right angles are exact.
        cos, sin = scipy.special.cosdg(self.degrees), scipy.special.sindg(self.degrees)
        offsets = (np.arange(self.detectors) - self.center) * self.spacing
        steep, flat = np.flatnonzero(abs(cos) >= abs(sin)), np.flatnonzero(abs(cos) < abs(sin))
        self._sweeps = (
            plan_sweep(steep, cos[steep], sin[steep] / cos[steep], offsets, rows, columns),
            plan_sweep(flat, -sin[flat], cos[flat] / sin[flat], offsets, columns, rows),
        )
        self._work = self.degrees.size * rows * columns / 2
        super().__init__(shape, (*shape[:-2], self.degrees.size, self.detectors))

    @property
    def radians(self) -> Array:
        return np.radians(self.degrees)

    def _forward(self, x: Array) -> Array:
        return keep_nonnegative(slice_by_slice(self._project, x, self.dimsd), x)

    def _backward(self, y: Array) -> Array:
        return keep_nonnegative(slice_by_slice(self._back_project, y, self.dims), y)

    def _project(self, image: Array) -> Array:
        sinogram = np.empty(self.dimsd[-2:], image.dtype)

        def fill(start: int, stop: int) -> None:
            for first, last, sweep, turned in self._shares(start, stop):
                project(first, last, sweep, image.T.copy() if turned else image, sinogram)

        run_split(fill, self.degrees.size, self._work)
        return sinogram

    def _back_project(self, sinogram: Array) -> Array:
        shape = self.dims[-2:]

        def smear(start: int, stop: int) -> list[Array]:
            images = []
            for first, last, sweep, turned in self._shares(start, stop):
                lines = np.zeros(shape[::-1] if turned else shape, sinogram.dtype)
                back_project(first, last, sweep, lines, sinogram)
                images.append(lines.T if turned else lines)
            return images

        shares = run_split(smear, self.degrees.size, self._work)
        return summed(image for share in shares for image in share)

    def _shares(self, start: int, stop: int) -> Iterator[tuple[int, int, Sweep, bool]]:
        """Each sweep's part of a range of views, and whether its lines are columns."""
        for sweep, turned in zip(self._sweeps, (False, True), strict=True):
            first, last = max(start, 0), min(stop, sweep.views.size)
            if first < last:
                yield first, last, sweep, turned
            start, stop = start - sweep.views.size, stop - sweep.views.size

    def _bound_norm(self) -> float:
        # With no negative entry, ‖A‖² ≤ max(AᵀA v / v) for every positive v (Collatz–Wielandt).
        v = np.ones(self.dims[-2:])
        for _ in range(_POWER_STEPS):
            image = self._back_project(self._project(v))
            above = float((image / v).max())
            if above <= _SQUARED_NORM_SLACK * inner(v, image) / inner(v, v):
                return math.sqrt(above)
            v = np.maximum(image / image.max(), 1e-6)
        return min(math.sqrt(above), super()._bound_norm())


def slice_by_slice(function: Callable[[Array], Array], x: Array, shape: Shape) -> Array:
    """Apply a real linear `function` of 2-D arrays to each slice of `x`, real or complex."""
    if is_complex(x):
        real, imaginary = (slice_by_slice(function, p.copy(), shape) for p in (x.real, x.imag))
        return real + 1j * imaginary
    if x.ndim == 2:
        return function(x)
    out = np.empty(shape, x.dtype)
    for index, plane in enumerate(x):
        out[index] = function(plane)
    return out


def _as_degrees(degrees: Any, radians: Any) -> Array:
    if (degrees is None) == (radians is None):
        raise ValueError("Give the angles once, as either degrees= or radians=.")
    name, value = ("degrees", degrees) if radians is None else ("radians", radians)
    angles = as_array(value, name, real=True).astype(float)
    if angles.squeeze().ndim > 1:
        raise ValueError(f"{name} must list one angle per view; got shape {angles.shape}.")
    return angles.ravel() if radians is None else np.degrees(angles.ravel())
