"""Recognise ½‖x − y‖² + TV(x), perhaps with x between two numbers."""

from collections.abc import Iterator

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.denoising.accelerated import Denoiser
from sparse_recover.solvers.denoising.one_dimension import denoise_line
from sparse_recover.solvers.denoising.variation import find_variation
from sparse_recover.solvers.form import Form, Point, cast
from sparse_recover.solvers.functions import Norm1, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import LEAST_SINGLE_TOL

# After this many iterations, the general algorithm's far dearer ones do better.
_PATIENCE = 3000


def tv_denoising(form: Form, tol: float) -> Method | None:
    if form.linear or (variation := find_variation(form)) is None or len(variation.others) != 1:
        return None
    (fit,), is_complex = variation.others, form.unknowns[0].is_complex
    squares, gradient, box = fit.function, variation.gradient, variation.box
    if not (fit.is_direct and isinstance(squares, SumSquares) and fit.is_complex == is_complex):
        return None
    y = fit.zeros() if fit.offset is None else cast(fit.offset, is_complex)
    scaled = Norm1(variation.norm.weights / squares.curvature, variation.norm.group)

    def point(x: Array, field: Array) -> Point:
        x = box.project(x)
        duals = variation.duals(y, squares.curvature * field, squares.curvature)
        duals[fit] = squares.curvature * (x - y)
        return Point([x], [duals[term] for term in form.terms])

    def exact(warm: WarmStart) -> Iterator[Iterate]:
        x = denoise_line(y, scaled.weights)
        yield Iterate(lambda: point(x, np.append(np.cumsum(x - y)[:-1], 0)))

    def accelerated(warm: WarmStart) -> Iterator[Iterate]:
        denoiser = Denoiser(y, gradient, scaled, box, single=tol >= LEAST_SINGLE_TOL)
        due = 0.0
        while denoiser.iterations < _PATIENCE:
            steps = denoiser.advance()
            if is_due := denoiser.iterations >= due:
                value, gap = denoiser.value_and_gap()
                # The gap falls no faster than this.
                due = denoiser.iterations * min((gap / tol) ** (1 / 3.5), 4)
            figures = (squares.curvature * value, gap, 0.0)
            yield Iterate.reckoned(lambda: point(*denoiser.answer()), steps, figures, is_due)

    if len(gradient.axes) == 1 and max(gradient.dims) == y.size and not is_complex:
        return Method("dynamic programming, which is exact for TV denoising in 1-D", exact)
    if variation.suits_sweeps:
        return Method(
            "accelerated primal–dual steps in one fused pass, for TV denoising", accelerated
        )
    return None
