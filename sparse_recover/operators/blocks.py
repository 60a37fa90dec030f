"""Operators that each act on their own part of the input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, Shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.operators.stack import Assembly, common_gain


class Blocks(Assembly):
    """A block-diagonal operator. Build one with `blockwise`."""

    def __init__(self, blocks: Sequence[Operator]) -> None:
        self.blocks = tuple(blocks)
        self._is_uniform = len({(b.real_input, b.real_output, b.clinear) for b in blocks}) == 1
        super().__init__(
            _joined([block.dims for block in blocks]),
            _joined([block.dimsd for block in blocks]),
            complex_output=any(block.dtype.kind == "c" for block in blocks),
            real_input=all(block.real_input for block in blocks),
            real_output=all(block.real_output for block in blocks),
            clinear=all(block.clinear for block in blocks),
            row_gain=common_gain(b.row_gain for b in blocks) if self._is_uniform else None,
            column_gain=common_gain(b.column_gain for b in blocks) if self._is_uniform else None,
        )

    def _each(self, act: Callable[[Operator, Array], Array], values: Array, side: int) -> Array:
        edges = accumulate((block.shape[side] for block in self.blocks), initial=0)
        parts = (values.reshape(-1)[start:stop] for start, stop in pairwise(edges))
        return np.concatenate(list(map(act, self.blocks, parts, strict=True)))

    def _forward(self, x: Array) -> Array:
        return self._each(Operator.apply, x, 1)

    def _backward(self, y: Array) -> Array:
        return self._each(Operator.apply_adjoint, y, 0)

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if outer.is_scalar and self._is_uniform and not self.column_gain:
            spectrum = self._repeated(self.blocks[0].spectrum) or self._diagonal()
            if spectrum is not None:
                return spectrum.scaled(outer.values)
        return super().pull_back(outer)

    def _diagonal(self) -> Spectrum | None:
        parts = []
        for block in self.blocks:
            if (spectrum := block.spectrum) is None or not spectrum.is_diagonal:
                return None
            parts.append(spectrum.shaped(block.shape[1:]))
        return Spectrum(np.concatenate(parts))

    def circulant_bound(self) -> Spectrum | None:
        return self._repeated(self.blocks[0].circulant_bound())

    def _repeated(self, spectrum: Spectrum | None) -> Spectrum | None:
        """What is the same for every block stays diagonal after a transform across them."""
        first = self.blocks[0]
        if spectrum is None or spectrum.rotation is not None or spectrum.is_diagonal:
            return None
        if spectrum.values.shape != first.dims or not all(map(first.same_as, self.blocks)):
            return None
        return replace(spectrum, values=np.broadcast_to(spectrum.values, self.dims).copy())

    def _bound_norm(self) -> float:
        return max(block.norm for block in self.blocks)

    def _assemble(self, matrices: list[Any]) -> scipy.sparse.sparray:
        return scipy.sparse.block_diag(matrices, format="csr")


def _joined(shapes: Sequence[Shape]) -> Shape:
    """Equal shapes lie along a new first axis, and others end to end."""
    if len(set(shapes)) == 1:
        return (len(shapes), *shapes[0])
    return (sum(map(math.prod, shapes)),)
