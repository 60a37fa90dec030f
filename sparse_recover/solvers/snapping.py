"""Give an interior-point answer the exact zeros and bounds that it only approaches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.solvers.form import Form, Point

# An entry this small beside its dual and the others is zero, even with that dual at its limit.
_TIED = 1e-7


def snap(form: Form, point: Point, rhos: Sequence[Any]) -> Point:
    """Zero or bound the entries whose duals say so, and leave the others as they are.

    For each block, `rhos` has the ratio of its dual's size to its own: one, or one for each entry.
    """
    x = list(point.x)
    for block in range(len(x)):
        if (index := form.shaping_term(block)) is None:
            continue
        f, y = form.terms[index].function, point.duals[index]
        order = form.terms[index].maps[block]
        z = order.apply(x[block])
        # A short proximal step keeps small entries whose duals are at their limits.
        step = 1e-2 / rhos[block]
        push = step * y * (1 - _TIED * (np.abs(z) <= _TIED * np.abs(z).max()))
        stepped, nudged = f.prox(z + push, step), f.prox(z + push * (1 - 1e-9), step)
        x[block] = order.apply_adjoint(f.project(np.where(stepped == nudged, stepped, z)))
    return replace(point, x=x)
