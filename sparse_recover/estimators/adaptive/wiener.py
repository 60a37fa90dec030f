"""The empirical Wiener filter: a second pass of shrinkage, guided by a first estimate."""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.estimators.frames import Frame


def empirical_wiener(frame: Frame, y: Array, pilot: Array, levels: Sequence[float]) -> Array:
    """Scale each coefficient of `y` by p² / (p² + level²), where p is that of `pilot`.

    `levels` has the noise of each band. Bands of scale 0 are left alone.
    """
    coefficients, guide = frame.analyse(y), frame.analyse(pilot)
    for atoms, level in zip(frame.atoms, levels, strict=True):
        if atoms.band.scale and level:
            power = np.abs(atoms.band.of(guide) / level) ** 2
            atoms.band.of(coefficients)[...] *= power / (power + 1)
    return frame.synthesise(coefficients, y)
