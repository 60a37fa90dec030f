"""The Dantzig selector when A has orthonormal rows, so that P = Aᴴ A is a projection.

ADMM on the pair (x, P x) has a closed linear step. The bound's block is weighted far above the
other, because the bound must be met entry by entry.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from sparse_recover.arrays import Array, is_single, length, widened, with_precision
from sparse_recover.operators.algebra import factors_of, product, same_factors
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.dual import relax
from sparse_recover.solvers.form import Form, Point, cast
from sparse_recover.solvers.functions import Bounded, Box, Norm1
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import SHORTEST_SINGLE_STEP, suits_single

_WEIGHT = 100.0
_RELAXATION = 1.6
# The shrinkage of each step, as a multiple of the bound.
_SHRINKAGE = 3.0
_PATIENCE = 1500


def projected_dantzig(form: Form) -> Method | None:
    if len(form.unknowns) != 1 or len(form.terms) != 2 or form.linear or form.direct_term(0) != 0:
        return None
    penalty, bound = form.terms
    f, g, gram = penalty.function, bound.function, bound.maps[0]
    if not (isinstance(f, Norm1 | Box) and np.any(f.weights) and isinstance(g, Bounded)):
        return None
    gain = _projection_gain(gram)
    if gain is None or bound.offset is None or bound.is_complex != penalty.is_complex:
        return None
    centre = cast(bound.offset, bound.is_complex) / gain
    limit = Bounded(g.bounds / gain, g.group)
    # A bound far below the signal gives basis pursuit, whose steps follow the signal.
    reach = max(float(np.mean(limit.bounds)), 0.003 * float(np.abs(centre).max()))
    step = _SHRINKAGE * reach / float(np.mean(f.weights))

    def project(v: Array) -> Array:
        return gram.apply(v) if gain == 1 else gram.apply(v) / gain

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        c = with_precision(centre, suits_single(form, [reach, step]))
        s, t = np.zeros_like(c), np.zeros_like(c)
        # The weight amplifies rounding in the multiplier.
        rounding = SHORTEST_SINGLE_STEP * _WEIGHT / 2 * length(c)
        for _ in range(_PATIENCE):
            x, r = f.prox(s, step), limit.project(t)
            excess, pull = t - r, x - s
            reached = project(x + pull)
            # The fit's two blocks land at x + pull + shift and at reached + shift.
            shift = project(r - excess + c) - reached
            shift *= _WEIGHT / (1 + _WEIGHT)
            square = relax(s, x + shift, _RELAXATION)
            square += _WEIGHT * relax(t, excess + reached + shift - c, _RELAXATION)
            yield Iterate(partial(point, x, excess), residual=math.sqrt(square))
            if is_single(c) and square < rounding**2:
                c, s, t = centre, widened(s), widened(t)

    def point(x: Array, excess: Array) -> Point:
        multiplier = widened(excess) * (_WEIGHT / step / gain)
        return Point([f.project(widened(x))], [-gram.apply(multiplier), multiplier])

    return Method("ADMM on (x, AᴴA x), for the Dantzig selector with orthonormal rows", iterates)


def _projection_gain(op: Operator) -> float | None:
    """c, if `op` is Aᴴ A with A Aᴴ = c I."""
    factors = factors_of(op)
    half = len(factors) // 2
    if not half or not op.clinear:
        return None
    A = product(*factors[half:])
    return A.row_gain if same_factors(factors[:half], factors_of(A.H)) else None
