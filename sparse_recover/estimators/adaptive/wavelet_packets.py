"""Wavelet packet bases of any shape, and the search for the cheapest."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.estimators.adaptive.tiling import Tiling, grid_cells
from sparse_recover.estimators.adaptive.trees import capped_energies, prune, runs
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.filter_bank import FilterBank

# The packets that share a shape, by where each starts in the flat coefficients.
Batch = tuple[Array, Shape]


class WaveletPackets(Operator):
    """An orthonormal, periodic wavelet packet basis, as `best_basis` finds it.

    A packet splits along every axis at once, and its children take its place in the flat
    coefficients, low channels first.

    Attributes:
        leaves: for each level, which of its packets are in the basis.
        bands: one `Band` of all the coefficients, since none is exempt from shrinkage.
        tiling: the `Tiling` of the coefficients.
    """

    def __init__(self, shape: Shape, filters: Array, leaves: Sequence[Array]) -> None:
        super().__init__(shape, (math.prod(shape),), row_gain=1.0, column_gain=1.0)
        self.leaves = tuple(leaves)
        self.bands = (Band(1, 0, 0, self.dimsd),)
        self._bank = FilterBank(*filters)
        self._kept: list[_Packets] = []
        self._steps: list[tuple[Batch, int]] = []
        packets, numbers = _Packets.root(shape), np.zeros(1, int)
        for chosen in self.leaves:
            is_leaf = chosen[numbers]
            self._kept.append(packets.select(is_leaf))
            if is_leaf.all():
                break
            packets = packets.select(~is_leaf)
            for axis in range(len(shape)):
                self._steps += [(batch, axis) for _, batch in packets.groups]
                packets = packets.halved(axis)
            fan = 2 ** len(shape)
            numbers = (fan * numbers[~is_leaf, None] + np.arange(fan)).ravel()

    def _forward(self, x: Array) -> Array:
        values = x.flatten()
        for batch, axis in self._steps:
            _split(self._bank, values, batch, axis)
        return values

    def _backward(self, y: Array) -> Array:
        values = y.flatten()
        for batch, axis in reversed(self._steps):
            _merge(self._bank, values, batch, axis)
        return values

    @cached_property
    def tiling(self) -> Tiling:
        time, frequency = np.empty((2, self.shape[0], len(self.dims), 2))
        for level, packets in enumerate(self._kept):
            for rows, (starts, shape) in packets.groups:
                places = starts[:, None] + np.arange(math.prod(shape))
                time[places] = grid_cells(self.dims, shape)
                frequency[places] = (packets.ranks[rows, None, :, None] + [0, 1]) / 2 ** (level + 1)
        return Tiling(time, frequency, np.zeros(self.shape[0]))


def search_wavelet_packets(
    y: Array, cap: float, filters: Array, levels: int
) -> tuple[WaveletPackets, float]:
    """The basis, at most `levels` deep, with the least Σ min(|c|², cap); and that sum."""
    bank, values, packets = FilterBank(*filters), y.flatten(), _Packets.root(y.shape)
    costs = [_costs(values, packets, cap)]
    for _ in range(levels):
        for axis in range(y.ndim):
            for _, batch in packets.groups:
                _split(bank, values, batch, axis)
            packets = packets.halved(axis)
        costs.append(_costs(values, packets, cap))
    leaves = prune(costs, [np.arange(cost.size) >> y.ndim for cost in costs[1:]])
    total = sum(cost[chosen].sum() for cost, chosen in zip(costs, leaves, strict=True))
    return WaveletPackets(y.shape, filters, leaves), float(total)


@dataclass(frozen=True)
class _Packets:
    """Packets of one level: each one's start, shape, and rank in frequency along each axis."""

    starts: Array
    shapes: Array
    ranks: Array

    @staticmethod
    def root(shape: Shape) -> _Packets:
        return _Packets(np.zeros(1, int), np.array([shape]), np.zeros((1, len(shape)), int))

    def select(self, chosen: Array) -> _Packets:
        return _Packets(self.starts[chosen], self.shapes[chosen], self.ranks[chosen])

    def halved(self, axis: int) -> _Packets:
        """Each packet's low channel along `axis`, then its high one."""
        starts, shapes, ranks = (
            np.repeat(field, 2, axis=0) for field in (self.starts, self.shapes, self.ranks)
        )
        shapes[::2, axis] >>= 1
        shapes[1::2, axis] -= shapes[::2, axis]
        starts[1::2] += math.prod(shapes[::2].T)
        # Decimating a high channel mirrors its spectrum.
        rank = self.ranks[:, axis]
        ranks[::2, axis] = 2 * rank + (rank & 1)
        ranks[1::2, axis] = ranks[::2, axis] ^ 1
        return _Packets(starts, shapes, ranks)

    @cached_property
    def groups(self) -> list[tuple[Array, Batch]]:
        """The rows that share each shape. Within a level, sides differ by one at most."""
        if not self.starts.size:
            return []
        if (self.shapes == self.shapes[0]).all():
            return [(np.arange(self.starts.size), (self.starts, tuple(self.shapes[0].tolist())))]
        sides, groups = self.shapes.T, []
        for shape in itertools.product(*(range(side.min(), side.max() + 1) for side in sides)):
            rows = np.flatnonzero(
                np.logical_and.reduce([*map(np.equal, sides, shape, strict=True)])
            )
            if rows.size:
                groups.append((rows, (self.starts[rows], shape)))
        return groups


def _costs(values: Array, packets: _Packets, cap: float) -> Array:
    costs = np.empty(packets.starts.size)
    for rows, batch in packets.groups:
        costs[rows] = capped_energies(_gather(values, batch), cap)
    return costs


def _split(bank: FilterBank, values: Array, batch: Batch, axis: int) -> None:
    channels = _channels(batch, axis)
    low, high = (np.empty((starts.size, *shape), values.dtype) for starts, shape in channels)
    bank.split(_gather(values, batch).reshape(-1, *batch[1]), axis + 1, low, high)
    _scatter(values, channels[0], low)
    _scatter(values, channels[1], high)


def _merge(bank: FilterBank, values: Array, batch: Batch, axis: int) -> None:
    low, high = (_gather(values, part).reshape(-1, *part[1]) for part in _channels(batch, axis))
    merged = np.empty((batch[0].size, *batch[1]), values.dtype)
    bank.merge(merged, axis + 1, low, high)
    _scatter(values, batch, merged)


def _channels(batch: Batch, axis: int) -> tuple[Batch, Batch]:
    starts, shape = batch
    half = shape[axis] // 2
    low, high = ((*shape[:axis], side, *shape[axis + 1 :]) for side in (half, shape[axis] - half))
    return (starts, low), (starts + math.prod(low), high)


def _gather(values: Array, batch: Batch) -> Array:
    """A row for each packet; a view when the batch is all of `values`."""
    starts, size = batch[0], math.prod(batch[1])
    if starts.size * size == values.size:
        return values.reshape(-1, size)
    return runs(values, size)[starts]


def _scatter(values: Array, batch: Batch, packets: Array) -> None:
    starts, size = batch[0], math.prod(batch[1])
    runs(values, size)[starts] = packets.reshape(-1, size)
