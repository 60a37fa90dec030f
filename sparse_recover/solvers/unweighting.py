"""Move the weights of noisy measurements from a blur or a projection into the data's function.

Weights hide the operator's spectrum, and the heaviest sets the step for all. In the function they
cost nothing, since its proximal step is entrywise.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import product, split_multiple
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.radon import Radon
from sparse_recover.solvers.fitting import meet_ball
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Function, Huber, Norm1, Norm2Ball, SumSquares
from sparse_recover.solvers.functions.base import like
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.scales import row_weights

# This share of the largest weight stands in for zero.
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Weighted(Function):
    """`plain` of weights·z. It only takes steps: the certificate sees the term as it was."""

    plain: Function
    weights: Array
    typical: float

    def slope(self, magnitude: float, size: int) -> float:
        return self.typical * self.plain.slope(self.typical * magnitude, size)

    def dual_prox(self, v: Array, step: float) -> Array:
        weights: Any = like(self.weights, v)
        squares = weights * weights
        if not isinstance(self.plain, Norm2Ball):
            return weights * self.plain.dual_prox(v / weights, step / squares)
        softness = meet_ball(weights * v, squares, None, step * self.plain.radius, 0.0)
        return v * (squares / (squares + softness))


def unweighted(form: Form) -> Restatement | None:
    found = {k: new for k, term in enumerate(form.terms) if (new := _unweighted(term))}
    if not found:
        return None
    restated = replace(form, terms=tuple(found.get(k, t) for k, t in enumerate(form.terms)))

    def scaled(point: Point, power: int) -> Point:
        pairs = zip((term.function for term in restated.terms), point.duals, strict=False)
        duals = [y * f.weights**power if isinstance(f, Weighted) else y for f, y in pairs]
        return replace(point, duals=duals)

    return Restatement(restated, lambda point: scaled(point, 1), lambda point: scaled(point, -1))


def _unweighted(term: Term) -> Term | None:
    f = term.function
    if not (term.sole and term.offset is not None) or term.is_equality:
        return None
    if not isinstance(f, SumSquares | Norm2Ball | Huber | Norm1) or getattr(f, "group", 1) > 1:
        return None
    block, op = term.sole
    # Weights that are mostly zero are a mask, which does no worse in the operator.
    if (weights := row_weights(term, block)) is None or np.mean(weights == 0) > 0.5:
        return None
    multiple, (_, *inner) = split_multiple(op)
    instrument = next((factor for factor in inner if not isinstance(factor, Gather)), None)
    sizes = np.abs(weights := multiple * weights.astype(float))
    # Weights on Fourier samples are part of the spectrum, and may be there to even it out.
    if not isinstance(instrument, Blur | Radon):
        return None
    weights = np.where(sizes > 0, weights, _TINY * sizes.max())
    function = Weighted(f, weights, float(np.exp(np.log(sizes[sizes > 0]).mean())))
    return Term(function, {block: product(*inner)}, term.offset / weights, term.is_complex)
