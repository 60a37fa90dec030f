"""Affine expressions as operators on variables, and their arithmetic."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.operators.algebra import (
    Identity,
    factors_of,
    product,
    same_factors,
    scaled,
    split_multiple,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.selections import selected, selection, stacked

_MOST_SLICES = 16


@dataclass(frozen=True)
class Affine:
    """Σ maps[block] @ x[block] + constant, flat in C order. No constant is a zero one.

    `source`, where known, is the constant before the outermost matrix was applied to it.
    """

    maps: Mapping[int, Operator]
    constant: Array | None
    size: int
    source: Array | None = None

    def then(self, op: Operator) -> Affine:
        """`op` applied to this."""
        outer, *rest = factors_of(op)
        source = self.constant
        if rest and source is not None:
            source = product(*rest).apply(source)
        maps = {block: _slices_last(product(op, inner)) for block, inner in self.maps.items()}
        constant = None if source is None else outer.apply(source)
        # A multiple moves to the front, and an adjoint can cancel.
        is_outermost = all(split_multiple(m)[1][:1] == (outer,) for m in maps.values())
        return Affine(maps, constant, op.shape[0], source if is_outermost else None)

    def gathered(self, shape: Shape, indices: Array) -> Affine:
        """The entries at flat `indices` of this, seen as an array of `shape`."""
        flat = indices.reshape(-1)
        if flat.size == self.size and np.array_equal(flat, np.arange(self.size)):
            return self
        return self._changed(lambda op: _gather(op, shape, flat), lambda c: c[flat], flat.size)

    def times(self, number: complex) -> Affine:
        image = self._changed(lambda op: scaled(op, number), lambda c: c * number, self.size)
        return image if self.source is None else replace(image, source=self.source * number)

    def _changed(
        self,
        on_map: Callable[[Operator], Operator],
        on_constant: Callable[[Array], Array],
        size: int,
    ) -> Affine:
        constant = None if self.constant is None else on_constant(self.constant)
        return Affine({block: on_map(op) for block, op in self.maps.items()}, constant, size)

    def plus(self, other: Affine) -> Affine:
        maps = dict(self.maps)
        for block, op in other.maps.items():
            maps[block] = _add(maps[block], op) if block in maps else op
        constants = [c for c in (self.constant, other.constant) if c is not None]
        return Affine(maps, sum(constants[1:], constants[0]) if constants else None, self.size)


def concatenate(parts: Sequence[Affine]) -> Affine:
    edges = np.cumsum([0, *(part.size for part in parts)])
    maps = {}
    for block in dict.fromkeys(block for part in parts for block in part.maps):
        present = [k for k, part in enumerate(parts) if block in part.maps]
        op = stacked([parts[k].maps[block] for k in present])
        if len(present) < len(parts):
            rows = np.concatenate([np.arange(edges[k], edges[k + 1]) for k in present])
            op = product(Gather((edges[-1],), rows).H, op)
        maps[block] = op
    constant = None
    if any(part.constant is not None for part in parts):
        constant = np.concatenate(
            [np.zeros(p.size) if p.constant is None else p.constant for p in parts]
        )
    return Affine(maps, constant, int(edges[-1]))


def _gather(op: Operator, shape: Shape, indices: Array) -> Operator:
    multiple, first, inner = selection(op)
    # A transpose stays apart from slices of it, whose differences may be a gradient.
    keeps_shape = first is not None and first.column_gain == 1 and indices.size < first.shape[0]
    if first is None or keeps_shape:
        return product(Gather(shape, indices), op)
    return selected(multiple, first.dims, first.indices[indices], inner)


def _slices_last(op: Operator) -> Operator:
    """A gradient of a channel or a transpose, as entries of the whole array's gradient."""
    match split_multiple(op):
        case multiple, [Gradient() as gradient, Gather() as part, *inner]:
            # Every slice's penalty grows to the size of the whole, until they are merged.
            is_second = any(isinstance(factor, Gradient) for factor in inner[:1])
            if part.row_gain and part.shape[1] <= _MOST_SLICES * part.shape[0] and not is_second:
                places = part.indices.reshape(gradient.dims)
                if (whole := _gradient_across(places, gradient.axes, part.shape[1])) is not None:
                    rows = places.reshape(-1) + part.shape[1] * np.arange(len(whole.axes))[:, None]
                    moved = selected(multiple, whole.dimsd, rows.reshape(-1), [whole, *inner])
                    return moved.reshaped(op.dims, op.dimsd)
    return op


def _gradient_across(places: Array, axes: Sequence[int], size: int) -> Gradient | None:
    """The gradient of `size` entries in which `places` run the whole way along each of `axes`."""
    strides = []
    for axis in axes:
        steps, side = np.diff(places, axis=axis), places.shape[axis]
        if not steps.size or (stride := int(steps.flat[0])) <= 0 or (steps != stride).any():
            return None
        if (places.take(0, axis) // stride % side).any():
            return None
        strides.append((stride, side))
    shape, found, left = [], {}, size
    for stride, side in sorted(strides, reverse=True):
        outer, ragged = divmod(left, stride * side)
        if ragged:
            return None
        shape += [outer] * (outer > 1) + [side]
        found[stride], left = len(shape) - 1, stride
    return Gradient((*shape, *[left] * (left > 1)), [found[stride] for stride, _ in strides])


def _add(left: Operator, right: Operator) -> Operator:
    (a, first, inner), (b, second, other) = selection(left), selection(right)
    if same_factors(inner, other):
        if first is None and second is None:
            return scaled(product(*inner) if inner else Identity(left.dims), a + b)
        if first is not None and second is not None and a == -b and first.dims == second.dims:
            difference = _difference(first, second, inner)
            if difference is not None:
                return scaled(difference, a)
    return left + right


def _difference(first: Gather, second: Gather, inner: Sequence[Operator]) -> Operator | None:
    """first − second as entries of the gradient, if they are neighbours along one axis."""
    shifts, shape = first.indices - second.indices, first.dims
    lower = second.indices if shifts[0] > 0 else first.indices
    if (shifts != shifts[0]).any():
        return None
    axes = [axis for axis, side in enumerate(shape) if side > 1]
    for place, axis in enumerate(axes):
        side, stride = shape[axis], math.prod(shape[axis + 1 :])
        if stride == abs(shifts[0]) and (lower // stride % side < side - 1).all():
            gradient = Gradient(shape, axes)
            rows = lower + place * gradient.shape[1]
            return selected(float(np.sign(shifts[0])), gradient.dimsd, rows, [gradient, *inner])
    return None
