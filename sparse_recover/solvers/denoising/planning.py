"""Recognise ½‖x − y‖² + TV(x) for a real x, perhaps between two numbers."""

from collections.abc import Iterator

import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.denoising.accelerated import Denoiser
from sparse_recover.solvers.denoising.one_dimension import denoise_line
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Box, Norm1, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

# Shorter lines leave the kernels' loops too short to vectorise.
_SHORTEST_LINE = 16
# After this many iterations, the general algorithm's far dearer ones do better.
_PATIENCE = 3000
_LEAST_SINGLE_TOL = 1e-5


def tv_denoising(form: Form, tol: float) -> Method | None:
    if len(form.unknowns) != 1 or form.linear or any(term.is_complex for term in form.terms):
        return None
    data = [t for t in form.terms if t.is_direct and isinstance(t.function, SumSquares)]
    variations = [t for t in form.terms if _is_variation(t)]
    boxes = [t for t in form.terms if t.is_direct and _is_interval(t)]
    if len(data) != 1 or len(variations) != 1 or len(form.terms) != 2 + len(boxes):
        return None
    (fit,), (variation,) = data, variations
    squares, norm, (gradient,) = fit.function, variation.function, factors_of(variation.maps[0])
    assert isinstance(gradient, Gradient)
    box = boxes[0].function if boxes else Box()
    assert isinstance(squares, SumSquares)
    assert isinstance(norm, Norm1)
    assert isinstance(box, Box)
    y = fit.zeros() if fit.offset is None else fit.offset
    scaled = Norm1(norm.weights / squares.curvature, norm.group)

    def point(x: Array, field: Array) -> Point:
        x, field = box.project(x), squares.curvature * with_precision(field, False)
        duals = {fit: squares.curvature * (x - y), variation: field}
        for term in boxes:
            free = y - gradient.apply_adjoint(field) / squares.curvature
            duals[term] = squares.curvature * (free - box.project(free))
        return Point([x], [duals[term] for term in form.terms])

    def exact(warm: WarmStart) -> Iterator[Iterate]:
        x = denoise_line(y, scaled.weights)
        yield Iterate(lambda: point(x, np.append(np.cumsum(x - y)[:-1], 0)))

    def accelerated(warm: WarmStart) -> Iterator[Iterate]:
        denoiser = Denoiser(y, gradient, scaled, box, single=tol >= _LEAST_SINGLE_TOL)
        due = 0.0
        while denoiser.iterations < _PATIENCE:
            steps = denoiser.advance()
            if is_due := denoiser.iterations >= due:
                value, gap = denoiser.value_and_gap()
                # The gap falls no faster than this.
                due = denoiser.iterations * min((gap / tol) ** (1 / 3.5), 4)
            figures = (squares.curvature * value, gap, 0.0)
            yield Iterate.reckoned(lambda: point(*denoiser.answer()), steps, figures, is_due)

    if len(gradient.axes) == 1 and max(gradient.dims) == y.size:
        return Method("dynamic programming, which is exact for TV denoising in 1-D", exact)
    if gradient.dims[-1] >= _SHORTEST_LINE and len(gradient.dims) > 1:
        return Method(
            "accelerated primal–dual steps in one fused pass, for TV denoising", accelerated
        )
    return None


def _is_variation(term: Term) -> bool:
    f, (op, *others) = term.function, factors_of(term.maps[0])
    is_gradient = isinstance(op, Gradient) and not others and term.offset is None
    return is_gradient and isinstance(f, Norm1) and f.group in (1, len(op.axes))


def _is_interval(term: Term) -> bool:
    f = term.function
    return (
        isinstance(f, Box) and np.ndim(f.lower) == np.ndim(f.upper) == 0 and not np.any(f.weights)
    )
