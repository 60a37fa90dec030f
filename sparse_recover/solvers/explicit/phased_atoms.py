"""ℓ1 on a complex unknown, as a real problem on columns with chosen phases.

A complex entry is a sum of positive multiples of phases. So each round solves the non-negative
problem on the atoms so far, then adds one at each peak of the correlations, in the peak's phase.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.operators.algebra import Identity
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import column_of
from sparse_recover.operators.lowering import TooLargeError
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.split_rows import joined_parts, split_parts
from sparse_recover.solvers.explicit.fetched import peaks
from sparse_recover.solvers.explicit.planning import working_sets
from sparse_recover.solvers.explicit.working_set import padded
from sparse_recover.solvers.form import Form, Point, Term, Unknown
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.solvers.iterate import WarmStart

# Each round starts its solve afresh, so more entries than this would make it too slow.
_MOST_ROUNDS, _MOST_ENTRIES = 60, 2**22
# A peak under this share of the highest can wait.
_LEAST_SHARE = 0.1
# An idle atom stays while its pull is within this multiple of the worst excess.
_NEAR = 4
# A ball is out of reach if a round leaves more than this share of the misfit.
_LEAST_GAIN = 0.9


def phased_rounds(form: Form, A: Operator, tol: float) -> Iterator[Point]:
    """Each round's point, until one is within `tol`. `A` stands in for the data's operator."""
    penalty, data = form.terms
    assert isinstance(penalty.function, Norm1)
    assert data.offset is not None
    weights, y = np.full(penalty.size, penalty.function.weights), split_parts(data.offset)
    column = cache(partial(column_of, A))
    places, phases, sizes = np.empty(0, int), np.empty(0, complex), np.empty(0)
    pull = A.apply_adjoint(joined_parts(y)) / weights
    excess, last_misfit = np.abs(pull), math.inf
    for _ in range(_MOST_ROUNDS):
        new = np.flatnonzero(peaks(excess, A.dims) & (excess > _LEAST_SHARE * excess.max()))
        places, phases = np.append(places, new), np.append(phases, np.sign(pull[new]))
        if not new.size or places.size * y.size > _MOST_ENTRIES:
            break
        atoms = split_parts((np.array([*map(column, places)]) * phases[:, None]).T)
        fit = replace(data, maps={0: Matrix(atoms)}, offset=y, is_complex=False)
        sizes, dual = _solved(fit, weights[places], padded(sizes, places.size))
        x, slope = form.unknowns[0].zeros(), -A.apply_adjoint(joined_parts(dual))
        np.add.at(x, places, sizes * phases)
        yield Point([x], [slope, joined_parts(dual)])
        if data.function.violation(missed := y - atoms @ sizes, data.offset_norm, 0.0) > tol / 2:
            # These atoms cannot reach the ball, and their dual says nothing.
            if (misfit := length(missed)) > _LEAST_GAIN * last_misfit:
                break
            last_misfit = misfit
            excess = np.abs(pull := A.apply_adjoint(joined_parts(missed)) / weights)
            continue
        excess = np.abs(pull := slope / weights) - 1
        if excess.max() <= tol / 2:
            return
        kept = (sizes > 0) | ((pull[places].conj() * phases).real > 1 - _NEAR * excess.max())
        places, phases, sizes = places[kept], phases[kept], sizes[kept]
    raise TooLargeError


def _solved(fit: Term, weights: Array, start: Array) -> tuple[Array, Array]:
    """The atoms' sizes, and the data's dual."""
    signs = Term(Box(0.0, weights=weights), {0: Identity(weights.shape)})
    method = working_sets(Form((Unknown(weights.size, False),), (signs, fit)))
    assert method is not None
    *_, last = method.iterates(WarmStart(Point([start], [])))
    return last.point().x[0], last.point().duals[1]
