"""Operators that pick among the outputs of others."""

import math
from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.operators.algebra import (
    Identity,
    product,
    same_factors,
    scaled,
    split_multiple,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.stack import Stack


def selection(op: Operator) -> tuple[float, Gather | None, tuple[Operator, ...]]:
    """`op` as a multiple of a selection of the outputs of some factors."""
    multiple, factors = split_multiple(op)
    if factors and isinstance(factors[0], Gather):
        return multiple, factors[0], factors[1:]
    return multiple, None, factors


def selected(multiple: float, shape: Shape, indices: Array, inner: Sequence[Operator]) -> Operator:
    whole = indices.size == math.prod(shape) and np.array_equal(indices, np.arange(indices.size))
    return scaled(product(Identity(shape) if whole else Gather(shape, indices), *inner), multiple)


def stacked(blocks: Sequence[Operator]) -> Operator:
    """The blocks end to end. Selections from one operator become a single one."""
    multiples, gathers, inners = zip(*map(selection, blocks), strict=True)
    alike = len(set(multiples)) == 1 and all(same_factors(inners[0], inner) for inner in inners)
    if alike and all(gather is not None for gather in gathers):
        indices = np.concatenate([gather.indices for gather in gathers])
        return selected(multiples[0], gathers[0].dims, indices, inners[0])
    return Stack(blocks) if len(blocks) > 1 else blocks[0]
