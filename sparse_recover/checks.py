"""Turn what users pass into clean values, or say what is wrong with it."""

import math
import operator
from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, Shape, float_dtype, is_complex, is_single, real_view
from sparse_recover.kernels import kernel
from sparse_recover.threads import run_split

# From this size on, a sum on several threads is the quicker way to find every entry finite.
_LEAST_SUMMED = 1_000_000
_FLOATS = frozenset(map(np.dtype, "fdFD"))


def as_array(value: Any, name: str, *, real: bool = False, finite: bool = True) -> Array:
    """`value` as a native, C-ordered float or complex array; single precision is kept.

    The result may share memory with `value`: never write to it.
    """
    is_clean = type(value) is np.ndarray and value.flags.c_contiguous and value.dtype in _FLOATS
    array = value if is_clean else _converted(value, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty (shape {array.shape}); pass at least one value.")
    if real and is_complex(array):
        raise ValueError(f"{name} must be real. Pass its real part or its modulus.")
    if finite:
        require_finite(array, name)
    return array


def _converted(value: Any, name: str) -> Array:
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them, or leave those samples out.")
    if scipy.sparse.issparse(value):
        value = value.toarray()
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"{name} must hold numbers only, with none missing; got {type(value).__name__} "
            f"of dtype {array.dtype}."
        )
    dtype = float_dtype(single=is_single(array), complex=is_complex(array))
    return np.asarray(array, dtype=dtype, order="C")


def require_finite(array: Array, name: str) -> None:
    if array.size >= _LEAST_SUMMED and array.flags.c_contiguous:
        values = real_view(array)
        if math.isfinite(sum(run_split(_total, values.size, values.size, values))):
            return
    good = np.isfinite(array)
    if not good.all():
        first = tuple(int(k) for k in np.argwhere(~good)[0])
        raise ValueError(
            f"{name} contains NaN or infinity (first at index {first}). "
            "Replace those entries, or leave them out."
        )


@kernel
def _total(start: int, stop: int, values: Array) -> float:
    total = 0.0
    for j in range(np.uintp(start), np.uintp(stop)):
        total += values[j]
    return total


def as_shaped(value: Any, name: str, shape: Shape, owner: str, **options: bool) -> Array:
    """`as_array`, in the `shape` that `owner` needs. Flat and column vectors are accepted."""
    array = as_array(value, name, **options)
    given, wanted = ([n for n in sides if n != 1] for sides in (array.shape, shape))
    if given != wanted and given != [math.prod(shape)]:
        raise ValueError(
            f"{name} has shape {array.shape}, but {owner} has shape {shape}. "
            f"Pass {name} in that shape, or flat in C order."
        )
    return array.reshape(shape)


def require_same_layout(dims: Shape, shape: Shape, name: str) -> None:
    """Refuse a transform of `dims` that would misread an array of `shape`. Either may be flat."""
    given, wanted = ([n for n in sides if n > 1] for sides in (shape, dims))
    is_flat = min(len(given), len(wanted)) <= 1
    if math.prod(given) != math.prod(wanted) or (given != wanted and not is_flat):
        raise ValueError(
            f"{name} has shape {shape}, but transform takes shape {dims}. "
            "Build the transform for that shape."
        )


def as_mask(value: Any, name: str, shape: Shape | None = None) -> Array:
    """`value` as booleans that select at least one sample."""
    mask = as_array(value, name) != 0
    if shape is not None and mask.shape != shape:
        raise ValueError(
            f"{name} has shape {mask.shape}, but must have shape {shape}: "
            "true where a sample is taken, false elsewhere."
        )
    if not mask.any():
        raise ValueError(f"{name} selects no sample; set at least one entry to true.")
    return mask


def as_shape(value: Any, name: str = "shape") -> Shape:
    """An integer or a sequence of them, as a tuple of positive sides."""
    try:
        shape = tuple(map(operator.index, value if type(value) is tuple else np.atleast_1d(value)))
    except TypeError:
        shape = ()
    if not shape or min(shape) < 1:
        raise ValueError(f"{name} must be positive integers, such as (256, 256); got {value!r}.")
    return shape


def as_number(value: Any, name: str, *, positive: bool = False) -> float:
    """One finite number that is not negative, nor zero if `positive`."""
    if type(value) not in (int, float):
        if value is None or isinstance(value, str):
            raise TypeError(f"{name} must be a number, got {value!r}.")
        array = as_array(value, name, real=True, finite=False)
        if array.size != 1:
            raise ValueError(f"{name} must be a single number, got shape {array.shape}.")
        value = array.item()
    number = float(value)
    if not math.isfinite(number) or number < 0 or (positive and number == 0):
        kind = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be a finite, {kind} number, got {number}.")
    return number


def as_sigma(value: Any) -> float | None:
    """A noise level, or None if it is to be estimated."""
    if value is None or (isinstance(value, str) and as_choice(value, "sigma", ["auto"])):
        return None
    return as_number(value, "sigma")


def as_count(value: Any, name: str, *, least: int = 1) -> int:
    """One whole number, at least `least`."""
    number = as_number(value, name)
    if number != int(number) or number < least:
        raise ValueError(f"{name} must be an integer, at least {least}; got {value!r}.")
    return int(value if isinstance(value, int | np.integer) else number)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def as_axes(axes: Any, shape: Shape) -> tuple[int, ...]:
    """Some axes of `shape`, counted from zero; all of them for None."""
    chosen = range(len(shape)) if axes is None else axes
    if not (found := np.lib.array_utils.normalize_axis_tuple(chosen, len(shape), "axes")):
        raise ValueError("axes is empty; name at least one, or leave it out for all.")
    return found
