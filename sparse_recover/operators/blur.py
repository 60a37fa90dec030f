"""Convolution with a choice of boundary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, Shape, is_complex
from sparse_recover.checks import as_array, as_choice, as_shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.convolution import (
    ROUNDING,
    DirectConvolution,
    FourierConvolution,
    frequency_response,
    response_along,
)
from sparse_recover.operators.signs import keep_nonnegative
from sparse_recover.operators.spectrum import Spectrum

Region = tuple[slice, ...]


class Blur(Operator):
    """scipy.ndimage.convolve(x, kernel, mode=mode), in any dimension.

    `mode` is "reflect", "wrap" or "constant" (zero); "valid" keeps only the outputs that see no
    boundary. The kernel's centre is at kernel.shape // 2, and it is not normalised.

    >>> Blur(5, [1, 2, 3]) @ [0, 0, 1, 0, 0]
    array([0., 1., 2., 3., 0.])
    """

    def __init__(self, shape: Any, kernel: Any, mode: str = "reflect") -> None:
        shape = as_shape(shape)
        self.mode = as_choice(mode, "mode", ("reflect", "wrap", "constant", "valid"))
        self.kernel = _as_kernel(kernel, shape, mode)
        self._center = tuple(k // 2 for k in self.kernel.shape)
        self._nonnegative = not is_complex(self.kernel) and self.kernel.min() >= 0
        sides = list(zip(shape, self.kernel.shape, strict=True))
        if mode == "valid":
            dimsd, extended, before = tuple(n - k + 1 for n, k in sides), shape, [0] * len(shape)
        else:
            dimsd, extended = shape, tuple(n + k - 1 for n, k in sides)
            before = [(k - 1) // 2 for _, k in sides]
        super().__init__(shape, dimsd, complex_output=is_complex(self.kernel))
        self._inputs = tuple(slice(b, b + n) for b, n in zip(before, shape, strict=True))
        self._outputs = tuple(slice(n) for n in dimsd)
        self._margins = list(self._list_margins(extended)) if mode in ("reflect", "wrap") else []
        self._convolution = self._cheapest_convolution(extended)

    def _cheapest_convolution(self, extended: Shape) -> DirectConvolution | FourierConvolution:
        fast = tuple(scipy.fft.next_fast_len(n, real=True) for n in extended)
        direct, padded = (
            DirectConvolution.cost(extended, self.kernel),
            FourierConvolution.cost(fast),
        )
        if self.mode == "wrap" and FourierConvolution.cost(self.dims) <= min(direct, padded):
            self._inputs, self._margins = self._outputs, []
            return FourierConvolution(self.dims, self.kernel, self._center)
        if direct <= padded:
            return DirectConvolution(extended, self.kernel)
        return FourierConvolution(fast, self.kernel, tuple(k - 1 for k in self.kernel.shape))

    def _list_margins(self, extended: Shape) -> Iterator[tuple[Region, Region]]:
        """Each piece of the extension beyond the array, and the piece that it repeats."""
        for axis, (inside, end) in enumerate(zip(self._inputs, extended, strict=True)):
            side, skipped = self.dims[axis], (slice(None),) * axis
            for copy in range(-inside.start // side, (end - inside.start - 1) // side + 1):
                origin = inside.start + copy * side
                first, last = max(origin, 0), min(origin + side, end)
                if copy % 2 and self.mode == "reflect":
                    low, high = origin + side - last, origin + side - first
                    margin = slice(last - 1, first - 1 if first else None, -1)
                else:
                    low, high, margin = first - origin, last - origin, slice(first, last)
                if copy:
                    source = slice(inside.start + low, inside.start + high)
                    yield (*skipped, margin), (*skipped, source)

    def _forward(self, x: Array) -> Array:
        extended = self._embed(x, self._inputs)
        for margin, source in self._margins:
            extended[margin] = extended[source]
        return self._finish(self._convolution.forward(extended)[self._outputs], x)

    def _backward(self, y: Array) -> Array:
        extended = self._convolution.backward(self._embed(y, self._outputs))
        for margin, source in reversed(self._margins):
            extended[source] += extended[margin]
        return self._finish(extended[self._inputs], y)

    def _embed(self, x: Array, region: Region) -> Array:
        if x.shape == self._convolution.shape:
            return x
        extended = np.zeros(self._convolution.shape, x.dtype)
        extended[region] = x
        return extended

    def _finish(self, image: Array, x: Array) -> Array:
        cancels = self._nonnegative and isinstance(self._convolution, FourierConvolution)
        return keep_nonnegative(image, x) if cancels else image

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if self.mode == "wrap":
            gram = self.periodic_gram(self.dims)
        elif self.mode == "reflect" and _is_symmetric(self.kernel):
            gram = self._reflected_gram()
        else:
            return None
        return gram.scaled(outer.values) if outer.is_scalar or outer.shares_basis(gram) else None

    @property
    def is_normal(self) -> bool:
        return self.spectrum is not None

    def circulant_bound(self) -> Spectrum | None:
        # The valid outputs are some of the periodic ones.
        return self.periodic_gram(self.dims) if self.mode in ("wrap", "valid") else None

    def periodic_gram(self, shape: Shape) -> Spectrum:
        """The kernel's power gain at each Fourier coefficient of an array of `shape`."""
        return Spectrum(abs(frequency_response(self.kernel, shape, self._center)) ** 2, "fft")

    def _reflected_gram(self) -> Spectrum:
        # A reflected signal has twice the period, and the cosines are its first n frequencies.
        response = self.kernel
        for axis, (side, center) in enumerate(zip(self.dims, self._center, strict=True)):
            response = response_along(response, axis, 2 * side, center).take(range(side), axis)
        return Spectrum(abs(response) ** 2, "dct")

    def _bound_norm(self) -> float:
        small = all(8 * (k - 1) <= n for k, n in zip(self.kernel.shape, self.dims, strict=True))
        if self.mode == "reflect" or not small:
            return super()._bound_norm()
        # This is a block of a periodic convolution, and nearly all of it.
        return float(np.sqrt(self.periodic_gram(self._convolution.shape).values.max()))


def _as_kernel(value: Any, shape: Shape, mode: str) -> Array:
    kernel = as_array(value, "kernel")
    kernel = kernel.astype(complex if is_complex(kernel) else float)
    if len(shape) == 1 and kernel.squeeze().ndim <= 1:
        kernel = kernel.ravel()
    if kernel.ndim != len(shape):
        raise ValueError(
            f"kernel has shape {kernel.shape}, but needs one axis for each of shape {shape}. "
            "Give it length 1 along axes that are not blurred, as in kernel[None, :]."
        )
    if not kernel.any():
        raise ValueError("kernel is zero everywhere; give it at least one non-zero weight.")
    if mode == "valid" and any(k > n for k, n in zip(kernel.shape, shape, strict=True)):
        raise ValueError(
            f"kernel of shape {kernel.shape} does not fit inside shape {shape}, so no output is "
            "valid. Use a smaller kernel or another mode."
        )
    return kernel


def _is_symmetric(kernel: Array) -> bool:
    """Whether the kernel mirrors about its central entry along each axis."""
    odd = np.pad(kernel, [(0, 1 - side % 2) for side in kernel.shape])
    errors = (abs(odd - np.flip(odd, axis)).max() for axis in range(odd.ndim))
    return bool(max(errors) <= ROUNDING * abs(odd).max())
