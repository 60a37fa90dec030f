"""Give an interior-point answer the exact zeros and bounds that it only approaches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.solvers.form import Form, Point


def snap(form: Form, point: Point, rhos: Sequence[float]) -> Point:
    """Zero or bound the entries whose duals say so, and leave the others as they are."""
    x = list(point.x)
    for block in range(len(x)):
        if (index := form.direct_term(block)) is None:
            continue
        f, y = form.terms[index].function, point.duals[index]
        # A short proximal step keeps small entries whose duals are at their limits.
        step = 1e-2 / rhos[index]
        stepped = f.prox(x[block] + step * y, step)
        nudged = f.prox(x[block] + step * y * (1 - 1e-9), step)
        x[block] = f.project(np.where(stepped == nudged, stepped, x[block]))
    return replace(point, x=x)
