"""A rule and a choice of threshold, applied to the bands of a transform."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, is_complex
from sparse_recover.estimators.frames import Atoms
from sparse_recover.estimators.rules import block_magnitudes, block_sides, shrink_in_place
from sparse_recover.estimators.thresholds import (
    equivalent_multiple,
    fdr_multiple,
    minimax_multiple,
    sure_multiple,
    universal_multiple,
)

# Bands with fewer coefficients cannot estimate their own risk, so they share one estimate.
_LEAST_FOR_SURE = 32
# Multiples of σ for redundant transforms, by rule, for real coefficients.
_FRAME_MULTIPLES = {"hard": 3.0, "soft": 1.5, "garrote": 2.1, "block": 2.1}


@dataclass(frozen=True)
class Shrinkage:
    """How to shrink the coefficients of `samples` noisy values.

    `threshold` is a name, a multiple of the noise, or None for the rule's best in a frame.
    """

    rule: str
    threshold: str | float | None
    sigma: float
    samples: int

    def apply(self, bands: Sequence[tuple[Array, Atoms]]) -> None:
        """Shrink each band's values in place."""
        # The bands in a pool share one multiple of their noise.
        pools = defaultdict(list)
        for index, (values, atoms) in enumerate(bands):
            block = math.prod(self._block(values, atoms))
            alone = self.threshold == "sure" and values.size >= _LEAST_FOR_SURE
            pools[block * (1 + is_complex(values)), index if alone else None].append(bands[index])
        for (freedom, _), pool in pools.items():
            multiple = self._multiple(pool, freedom)
            for values, atoms in pool:
                sizes = self._magnitudes(values, atoms) if self.rule == "block" else None
                shrink_in_place(values, multiple * self.sigma * atoms.norm, self.rule, sizes)

    def _block(self, values: Array, atoms: Atoms) -> tuple[int, ...]:
        return block_sides(values.shape, spacing=atoms.spacing) if self.rule == "block" else ()

    def _magnitudes(self, values: Array, atoms: Atoms) -> Array:
        if self.rule == "block":
            return block_magnitudes(values, self._block(values, atoms), atoms.spacing)
        return np.abs(values)

    def _multiple(self, pool: Sequence[tuple[Array, Atoms]], freedom: int) -> float:
        match self.threshold:
            case "universal":
                return universal_multiple(self.samples, freedom)
            case "minimax":
                return minimax_multiple(self.samples, freedom, self.rule)
            case "sure":
                return sure_multiple(self._standardised(pool), freedom, self.rule)
            case "fdr":
                return fdr_multiple(self._standardised(pool), freedom)
            case None:
                return equivalent_multiple(_FRAME_MULTIPLES[self.rule], freedom)
        return float(self.threshold)

    def _standardised(self, pool: Sequence[tuple[Array, Atoms]]) -> Array:
        return np.concatenate(
            [atoms.standardise(self._magnitudes(band, atoms), self.sigma) for band, atoms in pool]
        )
