"""Operators stacked on one input."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import Identity, factors_of, product, same_factors
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.spectrum import Spectrum


class Assembly(Operator):
    """An operator laid out from `blocks`."""

    blocks: tuple[Operator, ...]

    @property
    def is_explicit(self) -> bool:
        return all(block.is_explicit for block in self.blocks)

    def _same_data(self, other: Any) -> bool:
        return same_factors(self.blocks, other.blocks)

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        matrices = [block.sparse_matrix() for block in self.blocks]
        return None if any(matrix is None for matrix in matrices) else self._assemble(matrices)

    def _assemble(self, matrices: list[Any]) -> scipy.sparse.sparray:
        raise NotImplementedError


class Stack(Assembly):
    """[A₁; A₂; …]: each block's output of the same input, end to end. Build one with `stack`."""

    def __init__(self, blocks: Sequence[Operator]) -> None:
        if len({block.shape[1] for block in blocks}) != 1:
            raise ValueError(f"Stacked operators must take inputs of one size; got {blocks}.")
        self.blocks = tuple(blocks)
        self._edges = list(accumulate((block.shape[0] for block in blocks), initial=0))
        # A block that drops the imaginary part has its structure on real input only.
        self._uniform = len({block.real_input for block in blocks}) == 1
        gains = [block.column_gain for block in blocks]
        column_gain = sum(filter(None, gains)) if self._uniform and None not in gains else None
        self._fronts, self._slices = _after_slices(blocks)
        row_gain, kinds = None, {(b.real_input, b.real_output, b.clinear) for b in blocks}
        if self._slices is not None and self._slices.row_gain and len(kinds) == 1:
            row_gain = common_gain(front.row_gain for front in self._fronts)
            if self._slices.column_gain:
                column_gain = common_gain(front.column_gain for front in self._fronts)
        super().__init__(
            max((block.dims for block in blocks), key=len),
            (self._edges[-1],),
            complex_output=any(block.dtype.kind == "c" for block in blocks),
            real_input=all(block.real_input for block in blocks),
            real_output=all(block.real_output for block in blocks),
            clinear=all(block.clinear for block in blocks),
            row_gain=row_gain,
            column_gain=column_gain,
        )

    def split(self, y: Array) -> list[Array]:
        """Each block's part of the flat output, as a view in that block's shape."""
        if y.size != self.shape[0]:
            raise ValueError(f"y has {y.size} entries, but {self!r} gives {self.shape[0]}.")
        spans = zip(self.blocks, pairwise(self._edges), strict=True)
        return [y[start:stop].reshape(block.dimsd) for block, (start, stop) in spans]

    def _forward(self, x: Array) -> Array:
        return np.concatenate([block.apply(x) for block in self.blocks])

    def _backward(self, y: Array) -> Array:
        parts = map(Operator.apply_adjoint, self._fronts, self.split(y), strict=True)
        if self._slices is None:
            return sum(parts, start=next(parts))
        return self._slices.apply_adjoint(np.concatenate(list(parts)))

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if not (outer.is_scalar and self._uniform):
            return None
        total = Spectrum.scalar(0)
        for block in self.blocks:
            part = block.spectrum
            if part is None or (combined := total.plus(part)) is None:
                return super().pull_back(outer)
            total = combined
        return total.scaled(outer.values)

    def _bound_norm(self) -> float:
        if all(block.spectrum is not None for block in self.blocks):
            return math.hypot(*(block.norm for block in self.blocks))
        return super()._bound_norm()

    def _assemble(self, matrices: list[Any]) -> scipy.sparse.sparray:
        return scipy.sparse.vstack(matrices, format="csr")


def _after_slices(blocks: Sequence[Operator]) -> tuple[Sequence[Operator], Gather | None]:
    """If each block takes a slice of the input, what it does with that, and all the slices."""
    chains = [factors_of(block) for block in blocks]
    slices = [chain[-1].indices for chain in chains if isinstance(chain[-1], Gather)]
    if len(slices) < len(chains):
        return blocks, None
    fronts = [product(Identity(chain[0].dimsd), *chain[:-1]) for chain in chains]
    return fronts, Gather(blocks[0].shape[1:], np.concatenate(slices))


def common_gain(gains: Iterable[float | None]) -> float | None:
    first, *others = set(gains)
    return None if others else first
