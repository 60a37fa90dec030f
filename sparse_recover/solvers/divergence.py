"""Recognise, from iterates that grow without end, a problem that has no answer."""

import math
from collections.abc import Sequence

from sparse_recover.arrays import inner, length
from sparse_recover.solvers.form import Form, Point
from sparse_recover.solvers.functions import Box, Function, Poisson

# A point this many times larger than the data suggest is not an answer.
_FAR = 1e8


def infeasibility(form: Form, point: Point, natural: Sequence[float]) -> str | None:
    """The reason, if the constraints' duals prove that no point within reach meets them."""
    margin = magnitude = 0.0
    duals, misses = {}, []
    for index, term in enumerate(form.terms):
        if term.function.restricts:
            domain = _domain(term.function)
            y = duals[index] = domain.clip_dual(point.duals[index])
            support = domain.conjugate(y)
            margin -= support + (0.0 if term.offset is None else inner(y, term.offset))
            magnitude += abs(support) + length(y) * term.offset_norm
    if not margin > 1e-10 * magnitude:
        return None
    # Any feasible x has ⟨Σ Kᴴy, x⟩ ≤ −margin.
    pushes = (form.adjoint(block, duals) for block in range(len(form.unknowns)))
    sizes = (max(length(x), size) for x, size in zip(point.x, natural, strict=True))
    reach = sum(length(p) * size for p, size in zip(pushes, sizes, strict=True) if p is not None)
    if _FAR * reach > margin:
        return None
    for index in duals:
        z = form.terms[index].residual(point.x)
        misses.append(length(z - form.terms[index].function.project(z)))
    return (
        "The constraints contradict each other or the data: "
        f"the least residual found is {math.hypot(*misses):.4g}."
    )


def unboundedness(form: Form, point: Point, value: float, natural: Sequence[float]) -> str | None:
    """The reason, if the point lies far along a feasible ray on which the objective falls."""
    sizes = [length(x) for x in point.x]
    steepest = sum(length(c) * sizes[block] for block, c in form.linear.items())
    if not (value < -1e-6 * steepest and max(sizes) > _FAR**1.5 * (max(natural) or 1.0)):
        return None
    for term in form.terms:
        z = term.residual(point.x)
        reach = sum(op.norm * sizes[block] for block, op in term.maps.items())
        if _FAR * length(z - term.function.project(z)) > reach:
            return None
    return "The linear term lowers the objective without end: bound or penalise the unknown."


def _domain(f: Function) -> Function:
    if isinstance(f, Box):
        return Box(f.lower, f.upper)
    return Box(0.0) if isinstance(f, Poisson) else f
