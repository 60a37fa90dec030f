"""Move the weights on a blur's, a projection's or a gradient's outputs into the term's function.

Weights hide the operator's spectrum, and the heaviest sets the step for all. In the function they
cost nothing, since its proximal step is entrywise.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.radon import Radon
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Function, Huber, Norm1, Norm2Ball, Poisson, SumSquares
from sparse_recover.solvers.functions.base import Weights, like
from sparse_recover.solvers.general.fitting import meet_ball
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.weights import weights_apart

_BLOWN_UP = 1e3


@dataclass(frozen=True, eq=False)
class Weighted(Function):
    """`plain` of weights·z. It only takes steps: the certificate sees the term as it was."""

    plain: Function
    weights: Array

    @cached_property
    def typical(self) -> float:
        return float(np.exp(np.log(np.abs(self.weights[self.weights != 0])).mean()))

    @cached_property
    def divisors(self) -> Array:
        return np.where(self.weights, self.weights, self.typical)

    def slope(self, magnitude: float, size: int) -> float:
        return self.typical * self.plain.slope(self.typical * magnitude, size)

    def anchor(self) -> Weights:
        return self.plain.anchor() / self.divisors

    def dual_prox(self, v: Array, step: float) -> Array:
        weights = like(self.weights, v)
        if not isinstance(self.plain, Norm2Ball):
            divisors = like(self.divisors, v)
            return weights * self.plain.dual_prox(v / divisors, step / divisors**2)
        squares = weights * weights
        softness = meet_ball(weights * v, squares, None, step * self.plain.radius, 0.0)
        return v * (squares / (squares + softness))


def unweighted(form: Form) -> Restatement | None:
    found = {k: new for k, term in enumerate(form.terms) if (new := _unweighted(term))}
    if not found:
        return None
    restated = replace(form, terms=tuple(found.get(k, t) for k, t in enumerate(form.terms)))
    divisors = {k: f.divisors for k, t in found.items() if isinstance(f := t.function, Weighted)}
    return with_duals_scaled(restated, divisors)


def with_duals_scaled(restated: Form, factors: dict[int, Array]) -> Restatement:
    """The form in which these terms' duals are so many times as large."""

    def scaled(point: Point, power: int) -> Point:
        duals = [y * factors[k] ** power if k in factors else y for k, y in enumerate(point.duals)]
        return replace(point, duals=duals)

    return Restatement(restated, lambda point: scaled(point, 1), lambda point: scaled(point, -1))


def _unweighted(term: Term) -> Term | None:
    f = term.function
    is_known = isinstance(f, SumSquares | Norm2Ball | Huber | Poisson | Norm1)
    if not (term.sole and is_known and f.group == 1) or term.is_equality:
        return None
    block, op = term.sole
    if (apart := weights_apart(op)) is None or _is_mask(apart[0]):
        return None
    weights, inner = apart
    instrument = next((part for part in factors_of(inner) if not isinstance(part, Gather)), None)
    # Weights on Fourier samples are part of the spectrum, and may be there to even it out.
    if not isinstance(instrument, Blur | Radon | Gradient) or op.spectrum is not None:
        return None
    function = Weighted(f, weights)
    data = None if term.offset is None else term.offset / function.divisors
    if term.offset is not None and data is not None and _has_dead_rows(term.offset, data, weights):
        return None
    return Term(function, {block: inner}, data, term.is_complex)


def _is_mask(weights: Array) -> bool:
    """Zeros beside one other value, or mostly zeros, do no worse in the operator."""
    kept = weights[weights != 0]
    return 2 * kept.size <= weights.size or (kept.size < weights.size and not np.ptp(kept))


def _has_dead_rows(offset: Array, data: Array, weights: Array) -> bool:
    """Whether some rows see next to nothing but hold noise, which would become huge data."""
    before, after = np.abs(offset), np.abs(data)
    is_blown_up = (after > _BLOWN_UP * np.median(after)) & (before < np.median(before))
    return bool(is_blown_up.any() or before[weights == 0].any())
