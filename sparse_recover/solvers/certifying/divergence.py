"""Recognise, from iterates that grow without end, a problem that has no answer."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from sparse_recover.arrays import Array, inner, length
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.functions import Box, Function, Norm2Ball, Poisson
from sparse_recover.solvers.functions.base import largest_ratio
from sparse_recover.solvers.general.fitting import unfitted
from sparse_recover.solvers.least_squares import conjugate_gradients
from sparse_recover.solvers.scales import entry_sizes, natural_sizes

# A point this many times larger than the data suggest is not an answer.
_FAR = 1e8
# At this multiple a point stands for a ray, which a term does not see if it sees only this share.
ENDLESS, _UNSEEN = 1e12, 1e-10
_STEEPEST = 1e100
# A misfit of this share of the data disproves nothing.
_MET = 1e-9


def infeasibility(
    form: Form, point: Point, following: Point, natural: Sequence[float]
) -> str | None:
    """The reason, if the duals or their latest step prove that no point in reach is feasible."""
    constraints = {k: term for k, term in enumerate(form.terms) if term.function.restricts}
    sizes = [max(length(x), size) for x, size in zip(point.x, natural, strict=True)]
    duals = {k: following.duals[k] for k in constraints}
    steps = {k: following.duals[k] - point.duals[k] for k in constraints}
    rays = chain((duals, steps), _against_bounds(constraints, following.x, steps))
    if not any(_separates(form, ray, sizes) for ray in rays):
        return None
    return _reason(list(constraints.values()), point.x)


def _against_bounds(
    constraints: Mapping[int, Term], x: Sequence[Array], steps: Mapping[int, Array]
) -> Iterator[dict[int, Array]]:
    """Rays for one constraint beside bounds on the unknown: its miss, and its dual's step.

    The bounds take up its push, once enough of K·1 is added that none is towards an open end.
    """
    match [*constraints.items()]:
        case [(own, Term(function=Box() as box) as bounds), (index, term)] if (
            bounds.is_shaping and term.maps.keys() == bounds.maps.keys()
        ):
            (op,) = term.maps.values()
        case _:
            return
    ends = np.isinf(box.upper) * 1.0 - np.isinf(box.lower) + bounds.zeros()
    lift = cast(op.apply(ends), term.is_complex)
    z = term.residual(x)
    for miss in z - term.function.project(z), steps[index]:
        push, gain = (ends * op.apply_adjoint(y).real for y in (miss, lift))
        ray = miss + largest_ratio(-push[gain > 0], gain[gain > 0]) * lift
        yield {index: ray, own: -op.apply_adjoint(ray).real}


class MisfitSearch:
    """Least squares on each ball or equality alone, which disproves it far sooner than duals do."""

    def __init__(self, form: Form) -> None:
        self._form, self._taken = form, 0
        self._searches: dict[int, tuple[Array, Iterator[tuple[Array, Array, float]]]] = {}

    def advance(
        self, point: Point, steps: int, natural: Sequence[float], is_late: Callable[[], str | None]
    ) -> str | None:
        """Go on to `steps` in all, unless late; say why if a constraint cannot be met."""
        more, self._taken = steps - self._taken, steps
        for index, term in enumerate(self._form.terms):
            if isinstance(f := term.function, Norm2Ball) and term.sole and term.offset_norm:
                block, op = term.sole
                if index not in self._searches:
                    self._searches[index] = self._start(term, block, op, point.x)
                start, search = self._searches[index]
                for change, residual, square in islice(search, more):
                    if is_late():
                        return None
                    misfit, size = length(residual), max(length(start + change), natural[block])
                    if misfit <= f.radius + _MET * term.offset_norm + term.leeway:
                        self._searches[index] = start, iter(())
                        break
                    if 2 * _FAR * math.sqrt(square) * size <= misfit * (misfit - f.radius):
                        x = [*point.x[:block], start + change, *point.x[block + 1 :]]
                        sizes = [size] * len(x)
                        if _separates(self._form, {index: -residual}, sizes):
                            return _reason([term], x)
        return None

    def _start(
        self, term: Term, block: int, op: Operator, x: Sequence[Array]
    ) -> tuple[Array, Iterator[tuple[Array, Array, float]]]:
        return x[block].copy(), conjugate_gradients(
            lambda d: cast(op.apply(d), term.is_complex),
            lambda r: self._form.unknowns[block].cast(op.apply_adjoint(r)),
            -term.residual(x),
        )


def _reason(constraints: Sequence[Term], x: Sequence[Array]) -> str:
    match constraints:
        case [Term(function=Norm2Ball(radius=radius)) as term]:
            return unfitted(term, radius, length(term.residual(x)))
    residuals = [(term.function, term.residual(x)) for term in constraints]
    missed = math.hypot(*(length(z - f.project(z)) for f, z in residuals))
    return f"The constraints cannot all be met: the nearest point found is {missed:.4g} outside."


def _separates(form: Form, ray: Mapping[int, Array], sizes: Sequence[float]) -> bool:
    """Farkas' test: any feasible x has ⟨Σ Kᴴy, x⟩ ≤ −margin."""
    margin = magnitude = 0.0
    duals = {}
    for index, direction in ray.items():
        term = form.terms[index]
        domain = _domain(term.function)
        y = duals[index] = domain.clip_dual(direction)
        support = domain.conjugate(y) + term.leeway * length(y)
        margin -= support + (0.0 if term.offset is None else inner(y, term.offset))
        magnitude += abs(support) + length(y) * term.offset_norm
    if not margin > 1e-10 * magnitude:
        return False
    reach = 0.0
    for block, size in enumerate(sizes):
        if (push := form.adjoint(block, duals)) is not None:
            # Beside one very long column, the others' entries are far above the natural size.
            reach += max(length(push) * size, length(push * entry_sizes(form, block)))
    return _FAR * reach <= margin


def unboundedness(form: Form, point: Point) -> str | None:
    """The reason, if the point lies far along a ray on which the objective falls for ever."""
    sizes = [length(x) for x in point.x]
    if not form.linear or max(sizes) <= ENDLESS * (max(natural_sizes(form)) or 1.0):
        return None
    rise = sum(inner(c, point.x[block]) for block, c in form.linear.items())
    for term in form.terms:
        z = term.image(point.x)
        z = z * (np.abs(z) > _UNSEEN * term.reach([max(sizes)] * len(sizes)))
        f, far = term.function, _STEEPEST / (length(z) or 1)
        # Far out, a constraint's slope is the largest dual that its conjugate allows.
        rise += inner(f.clip_dual(far * z), z) if f.restricts else f.value(far * z) / far
    if rise >= -1e-6 * sum(length(c) * sizes[block] for block, c in form.linear.items()):
        return None
    return "The linear term lowers the objective without end: bound or penalise the unknown."


def _domain(f: Function) -> Function:
    if isinstance(f, Box):
        return Box(f.lower, f.upper)
    return Box(0.0) if isinstance(f, Poisson) else f
