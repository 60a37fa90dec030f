"""Operators stacked on one input."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import same_factors
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum


class Stack(Operator):
    """[A₁; A₂; …]: each block's output of the same input, end to end. Build one with `stack`."""

    def __init__(self, blocks: Sequence[Operator]) -> None:
        if len({block.shape[1] for block in blocks}) != 1:
            raise ValueError(f"Stacked operators must take inputs of one size; got {blocks}.")
        self.blocks = tuple(blocks)
        self._edges = list(accumulate((block.shape[0] for block in blocks), initial=0))
        # A block that drops the imaginary part has its structure on real input only.
        self._uniform = len({block.real_input for block in blocks}) == 1
        gains = [block.column_gain for block in blocks]
        tight = self._uniform and None not in gains
        super().__init__(
            max((block.dims for block in blocks), key=len),
            (self._edges[-1],),
            complex_output=any(block.dtype.kind == "c" for block in blocks),
            real_input=all(block.real_input for block in blocks),
            real_output=all(block.real_output for block in blocks),
            clinear=all(block.clinear for block in blocks),
            column_gain=sum(gain or 0.0 for gain in gains) if tight else None,
        )

    def split(self, y: Array) -> list[Array]:
        """Each block's part of the flat output, as a view in that block's shape."""
        spans = zip(self.blocks, pairwise(self._edges), strict=True)
        return [y[start:stop].reshape(block.dimsd) for block, (start, stop) in spans]

    def _forward(self, x: Array) -> Array:
        return np.concatenate([block.apply(x) for block in self.blocks])

    def _backward(self, y: Array) -> Array:
        parts = map(Operator.apply_adjoint, self.blocks, self.split(y), strict=True)
        return sum(parts, start=next(parts))

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if not (outer.is_scalar and self._uniform):
            return None
        total = Spectrum.scalar(0)
        for block in self.blocks:
            part = block.spectrum
            if part is None or (combined := total.plus(part)) is None:
                return None
            total = combined
        return total.scaled(outer.values)

    def _bound_norm(self) -> float:
        if all(block.spectrum is not None for block in self.blocks):
            return math.hypot(*(block.norm for block in self.blocks))
        return super()._bound_norm()

    @property
    def is_explicit(self) -> bool:
        return all(block.is_explicit for block in self.blocks)

    def _same_data(self, other: Any) -> bool:
        return same_factors(self.blocks, other.blocks)

    def sparse_matrix(self) -> scipy.sparse.sparray | None:
        matrices = [block.sparse_matrix() for block in self.blocks]
        if any(matrix is None for matrix in matrices):
            return None
        return scipy.sparse.vstack(matrices, format="csr")
