"""The empirical Wiener filter: a second pass of shrinkage, guided by a first estimate."""

from collections.abc import Sequence

from sparse_recover.arrays import Array
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.rules import weigh_in_place


def empirical_wiener(frame: Frame, y: Array, pilot: Array, levels: Sequence[float]) -> Array:
    """Scale each coefficient of `y` by p² / (p² + level²), where p is that of `pilot`.

    `levels` has the noise of each band. Bands of scale 0 are left alone.
    """
    coefficients, guide = frame.analyse(y), frame.analyse(pilot)
    for atoms, level in zip(frame.atoms, levels, strict=True):
        if atoms.band.scale and level:
            weigh_in_place(atoms.band.of(coefficients), atoms.band.of(guide), level)
    return frame.synthesise(coefficients, y)
