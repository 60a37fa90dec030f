"""Precision and inner products of real and complex arrays."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from sparse_recover.kernels import kernel

Array = NDArray[Any]
Shape = tuple[int, ...]
Map = Callable[[Array], Array]

# A prime, so that no column of an image falls into only a few of the sums.
_SKETCH_SIZE = 8191

_DTYPES: dict[tuple[bool, bool], np.dtype[Any]] = {
    (True, False): np.dtype(np.float32),
    (True, True): np.dtype(np.complex64),
    (False, False): np.dtype(np.float64),
    (False, True): np.dtype(np.complex128),
}


def float_dtype(*, single: bool, complex: bool) -> np.dtype[Any]:
    return _DTYPES[single, complex]


def is_single(array: Any) -> bool:
    return array.dtype.char in "efF"


def is_complex(array: Any) -> bool:
    return array.dtype.kind == "c"


def has_imaginary_part(values: Array) -> bool:
    return is_complex(values) and bool(values.imag.any())


def with_precision(array: Any, single: bool) -> Any:
    """The dense or sparse `array` in single or double precision, copied only if needed."""
    return array.astype(_DTYPES[single, is_complex(array)], copy=False)


def widened(array: Array) -> Array:
    """A copy in double precision."""
    return array.astype(_DTYPES[False, is_complex(array)])


def real_view(array: Array) -> Array:
    """A contiguous array's numbers, flat, with real and imaginary parts interleaved."""
    dtype = array.dtype
    return array.ravel().view(dtype.char.lower()) if dtype.kind == "c" else array.ravel()


def read_only(array: Array) -> Array:
    """A read-only view, so that a kernel is compiled once whatever the caller's flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def inner(a: Array, b: Array) -> float:
    """Re⟨a, b⟩, summed in double precision, without waking BLAS's threads."""
    if a.dtype != b.dtype:
        common = np.result_type(a, b)
        a, b = a.astype(common, copy=False), b.astype(common, copy=False)
    return _inner(real_view(np.ascontiguousarray(a)), real_view(np.ascontiguousarray(b)))


def length(a: Array) -> float:
    """The Euclidean norm of all the entries."""
    return math.sqrt(inner(a, a))


def summed(parts: Iterable[Array]) -> Array:
    """Their sum, written over the first."""
    return functools.reduce(operator.iadd, parts)


def around_middle(shape: Shape, sides: Iterable[int]) -> tuple[slice, ...]:
    """The block of these sides, or as much as fits, whose middle is at n // 2."""
    pairs = zip(shape, sides, strict=True)
    return tuple(slice(max(n // 2 - k // 2, 0), n // 2 + (k + 1) // 2) for n, k in pairs)


def rms(values: Array) -> float:
    return length(values) / math.sqrt(values.size)


def positive_multiple(image: Array, x: Array, tolerance: float) -> float | None:
    """c > 0, if image = c x to this relative `tolerance`."""
    gain = inner(image, x) / inner(x, x)
    return gain if gain > 0 and length(image / gain - x) <= tolerance * length(x) else None


@kernel
def separation(a: Array, b: Array) -> float:
    """‖a − b‖ for flat arrays, with no temporary."""
    total = 0.0
    for j in range(a.size):
        total += squared(a[j] - b[j])
    return math.sqrt(total)


@kernel
def add_squares(values: Array, totals: Array) -> None:
    """totals += |values|², for flat arrays."""
    for j in range(totals.size):
        totals[j] += squared(values[j])


@kernel
def weighted_square(values: Array, weights: Array) -> float:
    """Σ weights·|values|², for flat arrays."""
    total = 0.0
    for j in range(values.size):
        real, imaginary = np.float64(values[j].real), np.float64(values[j].imag)
        total += weights[j] * (real * real + imaginary * imaginary)
    return total


def random_signs(size: int) -> Array:
    """A reproducible probe of ±1, far cheaper to draw than a Gaussian one."""
    bits = np.unpackbits(np.frombuffer(np.random.default_rng(0).bytes(size // 8 + 1), np.uint8))
    return 2.0 * bits[:size] - 1


def sketch(array: Array) -> Array:
    """A short linear image of `array` that keeps distances: to about 2%, or exactly if it fits."""
    values = real_view(np.ascontiguousarray(array))
    sums = np.zeros(min(values.size, _SKETCH_SIZE))
    _add_signed_blocks(values, _sketch_signs(), sums)
    return sums


@functools.cache
def _sketch_signs() -> Array:
    return random_signs(2 * _SKETCH_SIZE)


@kernel
def _add_signed_blocks(values: Array, signs: Array, sums: Array) -> None:
    for block, first in enumerate(range(0, values.size, sums.size)):
        part, flips = values[first : first + sums.size], signs[block * 5003 % sums.size :]
        for j in range(part.size):
            sums[j] += flips[j] * part[j]


def gaussian(size: int, *, complex: bool, seed: int = 0) -> Array:
    """A reproducible probe vector."""
    values = np.random.default_rng(seed).standard_normal(2 * size if complex else size)
    return values.view(np.complex128) if complex else values


@register_jitable
def squared(z: Any) -> Any:
    """|z|² in a kernel."""
    return z.real * z.real + z.imag * z.imag


def times(z: Any, factor: Any) -> Any:
    """z·factor in a kernel, in the precision of a complex z.

    Numba's own complex product is a call that looks for infinities, so no loop with it vectorises.
    """
    return z * factor


@overload(times)
def _compile_times(z, factor):  # type: ignore[no-untyped-def]
    if not isinstance(z, numba.types.Complex):
        if isinstance(factor, numba.types.Complex):
            return lambda z, factor: times(factor, z)
        return lambda z, factor: z * factor
    make = np.complex64 if z.bitwidth == 64 else np.complex128
    if not isinstance(factor, numba.types.Complex):
        return lambda z, factor: make(complex(z.real * factor, z.imag * factor))

    def product(z, factor):  # type: ignore[no-untyped-def]
        a, b, c, d = z.real, z.imag, factor.real, factor.imag
        return make(complex(a * c - b * d, a * d + b * c))

    return product


class BothPrecisions:
    """An operator's data, converted once to the precision of each input that it meets."""

    def __init__(self, array: Any) -> None:
        self._copies = {is_single(array): array}
        self._original = array

    def like(self, other: Array) -> Any:
        single = is_single(other)
        if single not in self._copies:
            self._copies[single] = with_precision(self._original, single)
        return self._copies[single]


@kernel
def _inner(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(a.size):
        total += np.float64(a[j]) * np.float64(b[j])
    return total
