"""Where a wavelet transform's bands lie, and the levels that fill them."""

import functools
import itertools
import math

import numpy as np

from sparse_recover.arrays import Shape
from sparse_recover.operators.bands import Band
from sparse_recover.operators.filter_bank import FilterBank
from sparse_recover.operators.wavelet_levels import Decimated, Undecimated


class Layout:
    def __init__(self, shape: Shape, filters: bytes, levels: int, undecimated: bool) -> None:
        self.levels, self.undecimated = levels, undecimated
        low, high = np.frombuffer(filters).reshape(2, -1)
        self.bank, self._taps = FilterBank(low, high), low.size
        # The shape that enters each level, finest first, and then the coarse band's.
        self._shapes = [shape]
        for _ in range(levels):
            self._shapes.append(tuple(self._halves(side)[0] for side in self._shapes[-1]))
        self.bands = self._lay_out_bands()
        kind = Undecimated if undecimated else Decimated
        self.steps = kind(self.bank, self._shapes) if levels else None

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


# Laying out a small transform takes longer than applying it.
lay_out = functools.lru_cache(maxsize=64)(Layout)
