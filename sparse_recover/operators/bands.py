"""The bands of a multiscale transform."""

import math
from dataclasses import dataclass

from sparse_recover.arrays import Array, Shape


@dataclass(frozen=True)
class Band:
    """A run of a transform's flat coefficients that share a scale and a direction.

    Attributes:
        scale: 0 for the coarse band, rising towards the finest details.
        direction: which of that scale's bands this is, from 0.
        start: the index of its first coefficient.
        shape: the grid that its coefficients lie on.
        atom_norm: the norm of each atom, so white noise of level σ has level σ·atom_norm here.
    """

    scale: int
    direction: int
    start: int
    shape: Shape
    atom_norm: float = 1.0

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def of(self, coefficients: Array) -> Array:
        """This band of the flat `coefficients`, as a view in its own shape."""
        return coefficients[self.start : self.stop].reshape(self.shape)
