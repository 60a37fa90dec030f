"""The largest eigenvalue of a positive semidefinite map, from its products."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dsterf

from sparse_recover.arrays import Array, inner, length

_MOST_STEPS = 40
# An estimate can rest on the second eigenvalue for a while. Short vectors can afford to wait.
_LEAST_STEPS, _LEAST_SHORT_STEPS, _SHORT = 8, 16, 500
# Lanczos approaches from below, and step sizes need a bound from above.
_MARGIN = 1.04


def largest_eigenvalue(apply: Callable[[Array], Array], start: Array) -> float:
    """A slight overestimate, by the Lanczos recurrence under Re⟨·,·⟩."""
    vector, previous = start / length(start), np.zeros_like(start)
    diagonal: list[float] = []
    couplings = [0.0]
    unit = 0.0
    estimate, least = 0.0, _LEAST_SHORT_STEPS if start.size <= _SHORT else _LEAST_STEPS
    for step in range(1, _MOST_STEPS + 1):
        image = apply(vector)
        # In the map's own units, the squares below could leave the range of floats.
        unit = unit or float(np.abs(image).max()) or 1.0
        image = image / unit
        diagonal.append(inner(vector, image))
        # SciPy's own wrapper takes as long as a product with a million entries.
        last, estimate = estimate, dsterf(diagonal, couplings[1:] or [0.0])[0][-1]
        image -= diagonal[-1] * vector + couplings[-1] * previous
        couplings.append(length(image))
        exhausted = couplings[-1] <= 1e-6 * estimate
        if exhausted or (step >= least and estimate - last <= 0.01 * estimate / step):
            break
        vector, previous = image / couplings[-1], vector
    return _MARGIN * unit * max(float(estimate), 0.0)
