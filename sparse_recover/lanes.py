"""Pointers and vector registers for kernels whose loops are too short for the compiler to widen.

Its own vector loops begin with overlap checks and end with a scalar remainder, and passing an
array counts references; on a line of a hundred samples those cost more than the arithmetic.
A pointer does not keep its array alive, so take one only from a kernel's arguments.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

Pointer = Any

# The compiler cuts this into the registers that the processor has.
_BITS = 512
_FLAGS = ("contract",)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, _BITS // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.count))


def _emits(signature: Any, build: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's two halves. `build` gets the builder, the result's type and the arguments."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return build(builder, context.get_value_type(signature.return_type), *arguments)

    return signature, generate


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(order))(order))


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """The start of a contiguous array. Pointers take `p + offset` and `p[index]`."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def _advanced(_: Any, p: Any, offset: Any) -> Any:
    return _emits(p(p, types.intp), lambda builder, _, p, offset: builder.gep(p, [offset]))


@overload(operator.add)
def _add_to_pointer(p, offset):  # type: ignore[no-untyped-def]
    return (lambda p, offset: _advanced(p, offset)) if isinstance(p, types.CPointer) else None


@intrinsic
def lane_count(_: Any, p: Any) -> Any:
    """How many of the pointer's numbers a vector holds."""
    return _emits(types.intp(p), lambda _, integer, __: integer(_Lanes(p.dtype).count))


@intrinsic
def zeros(_: Any, p: Any) -> Any:
    return _emits(_Lanes(p.dtype)(p), lambda _, vector, __: vector(None))


@intrinsic
def load(_: Any, p: Any) -> Any:
    def build(builder: Any, vector: Any, p: Any) -> Any:
        return builder.load(builder.bitcast(p, vector.as_pointer()), align=1)

    return _emits(_Lanes(p.dtype)(p), build)


@intrinsic
def store(_: Any, p: Any, values: Any) -> Any:
    def build(builder: Any, nothing: Any, p: Any, values: Any) -> Any:
        builder.store(values, builder.bitcast(p, values.type.as_pointer()), align=1)
        return nothing(None)

    return _emits(types.none(p, values), build)


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, values: Any) -> Any:
    """total + factor·values."""

    def build(builder: Any, vector: Any, total: Any, factor: Any, values: Any) -> Any:
        first = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
        factors = _shuffle(builder, first, first, [0] * vector.count)
        return builder.fadd(total, builder.fmul(factors, values, flags=_FLAGS), flags=_FLAGS)

    return _emits(total(total, total.dtype, values), build)


def _reordering(place: Callable[[int, int], int]) -> Any:
    """Two vectors of runs of a constant `width`, where run k is the given run place(k, runs)."""

    @intrinsic(prefer_literal=True)
    def reorder(_: Any, a: Any, b: Any, width: Any) -> Any:
        size, count = width.literal_value, a.count
        order = [place(k // size, count // size) * size + k % size for k in range(2 * count)]

        def build(builder: Any, pair: Any, a: Any, b: Any, _: Any) -> Any:
            first, second = (_shuffle(builder, a, b, order[k : k + count]) for k in (0, count))
            return builder.insert_value(builder.insert_value(pair(None), first, 0), second, 1)

        return _emits(types.UniTuple(a, 2)(a, b, width), build)

    return reorder


# The even and the odd runs of a followed by b; and the inverse of that.
unzip = _reordering(lambda k, runs: 2 * (k % runs) + k // runs)
interleave = _reordering(lambda k, runs: k // 2 + k % 2 * runs)
