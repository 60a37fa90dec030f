"""Where a wavelet transform's bands lie, and the splits that fill them."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Shape
from sparse_recover.operators.bands import Band
from sparse_recover.operators.filter_bank import FilterBank

Filters = tuple[tuple[float, ...], ...]


class Place(NamedTuple):
    """A temporary array, by name (0 is the signal), or with no name a run of the coefficients."""

    name: int | None
    size: int
    start: int = 0


class Step(NamedTuple):
    whole: Place
    low: Place
    high: Place
    outer: int
    side: int
    spacing: int


class Layout:
    def __init__(self, shape: Shape, filters: Filters, levels: int, undecimated: bool) -> None:
        self.levels, self.undecimated = levels, undecimated
        self.bank, self._taps = FilterBank(*np.array(filters)), len(filters[0])
        # The shape that enters each level, finest first, and then the coarse band's.
        self._shapes = [shape]
        for _ in range(levels):
            self._shapes.append(tuple(self._halves(side)[0] for side in self._shapes[-1]))
        self.bands = self._lay_out_bands()
        self.steps = self._plan_steps()

    def _halves(self, side: int) -> tuple[int, ...]:
        """The sides of the low and high channels. A side of one is not split."""
        if side == 1:
            return (1,)
        return (side, side) if self.undecimated else (side // 2, side - side // 2)

    def _lay_out_bands(self) -> tuple[Band, ...]:
        bands: list[Band] = []
        for level in reversed(range(self.levels)):
            sides = [self._halves(side) for side in self._shapes[level]]
            norms = [self._atom_norms(side, level) for side in self._shapes[level]]
            pieces = zip(itertools.product(*sides), itertools.product(*norms), strict=True)
            for index, (shape, norm) in enumerate(pieces):
                if not bands:
                    bands.append(Band(0, 0, 0, shape, math.prod(norm)))
                elif index:
                    scale = self.levels - level
                    bands.append(Band(scale, index - 1, bands[-1].stop, shape, math.prod(norm)))
        return tuple(bands) or (Band(0, 0, 0, self._shapes[0]),)

    def _atom_norms(self, side: int, level: int) -> tuple[float, ...]:
        """The norms of the one-dimensional low and high atoms of `level`."""
        if side == 1 or not self.undecimated:
            return (1.0,) * min(side, 2)
        # Atoms that do not wrap around have the same norm on any longer side.
        side = min(side, self._taps << (level + 1))
        low, high = np.eye(1, side)[0], np.empty(side)
        for finer in range(level + 1):
            source, low = low, np.empty(side)
            self.bank.split(source, 0, low, high, 2**finer)
        return float(np.linalg.norm(low)), float(np.linalg.norm(high))

    def _plan_steps(self) -> list[Step]:
        """Every split, in order: each level halves its input along one axis after another."""
        steps: list[Step] = []
        names = itertools.count(1)
        source = Place(0, math.prod(self._shapes[0]))

        def plan(source: Place, shape: Shape, axis: int, leaves: list[Place], spacing: int) -> None:
            while shape[axis] == 1:
                axis += 1
            groups = (leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :])
            shapes = [
                (*shape[:axis], side, *shape[axis + 1 :]) for side in self._halves(shape[axis])
            ]
            low, high = (
                group[0] if len(group) == 1 else Place(next(names), math.prod(part))
                for group, part in zip(groups, shapes, strict=True)
            )
            steps.append(Step(source, low, high, math.prod(shape[:axis]), shape[axis], spacing))
            if len(leaves) > 2:
                plan(low, shapes[0], axis + 1, groups[0], spacing)
                plan(high, shapes[1], axis + 1, groups[1], spacing)

        for level in range(self.levels):
            size = math.prod(self._shapes[level + 1])
            coarse = Place(None if level == self.levels - 1 else next(names), size)
            details = [band for band in self.bands if band.scale == self.levels - level]
            leaves = [
                coarse,
                *(Place(None, band.stop - band.start, band.start) for band in details),
            ]
            plan(source, self._shapes[level], 0, leaves, 2**level if self.undecimated else 0)
            source = coarse
        return steps


# Laying out a small transform takes longer than applying it.
lay_out = functools.lru_cache(maxsize=64)(Layout)
