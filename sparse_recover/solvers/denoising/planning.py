"""Recognise ½‖x − y‖² + TV(x), perhaps with x between two numbers.

In one dimension either part may be a constraint instead, and the fit may be unsquared.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import scipy.optimize

from sparse_recover.arrays import Array, rms, separation
from sparse_recover.solvers.denoising.accelerated import Denoiser
from sparse_recover.solvers.denoising.one_dimension import denoise_line, line_field
from sparse_recover.solvers.denoising.variation import find_variation
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.functions import Norm1, Norm1Ball, Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import LEAST_SINGLE_TOL

# After this many iterations, the general algorithm's far dearer ones do better.
_PATIENCE = 3000
# The search for a multiple strides through its logarithm.
_STRIDE, _MOST_STRIDES = 2.0, 12


def tv_denoising(form: Form, tol: float) -> Method | None:
    budgets = [term.function for term in form.terms if isinstance(term.function, Norm1Ball)]
    form = replace(form, terms=tuple(map(_as_penalty, form.terms))) if budgets else form
    if form.linear or (variation := find_variation(form)) is None or len(variation.others) != 1:
        return None
    (fit,), is_complex = variation.others, form.unknowns[0].is_complex
    g, gradient, box, norm = fit.function, variation.gradient, variation.box, variation.norm
    if not (fit.is_direct and fit.is_complex == is_complex) or fit.is_equality or budgets[1:]:
        return None
    y = fit.zeros() if fit.offset is None else cast(fit.offset, is_complex)
    is_plain = isinstance(g, SumSquares) and not budgets

    def point(x: Array, field: Array, pull: float) -> Point:
        """`pull` turns the residual into the fit's dual."""
        x = box.project(x)
        duals = variation.duals(y, pull * field, pull) | {fit: pull * (x - y)}
        return Point([x], [duals[term] for term in form.terms])

    def miss(multiple: float) -> float:
        """Rises through zero at the right multiple of the weights."""
        x = box.project(denoise_line(y, multiple * norm.weights))
        if budgets:
            return budgets[0].radius - norm.value(gradient.apply(x))
        if isinstance(g, Norm2Ball):
            return separation(x, y) - g.radius
        assert isinstance(g, Norm2)
        return g.weight - separation(x, y) / multiple

    def exact(warm: WarmStart) -> Iterator[Iterate]:
        pull = g.curvature if isinstance(g, SumSquares) else 0.0
        multiple = 1 / pull if is_plain else _root(miss, rms(np.diff(y)) / np.max(norm.weights))
        if multiple is not None:
            x, pull = denoise_line(y, multiple * norm.weights), pull or 1 / multiple
            yield Iterate(lambda: point(x, line_field(x, y), pull))

    def accelerated(warm: WarmStart) -> Iterator[Iterate]:
        assert isinstance(g, SumSquares)
        scaled = Norm1(norm.weights / g.curvature, norm.group)
        denoiser = Denoiser(y, gradient, scaled, box, single=tol >= LEAST_SINGLE_TOL)
        due = 0.0
        while denoiser.iterations < _PATIENCE:
            steps = denoiser.advance()
            if is_due := denoiser.iterations >= due:
                value, gap = denoiser.value_and_gap()
                # The gap falls no faster than this.
                due = denoiser.iterations * min((gap / tol) ** (1 / 3.5), 4)
            figures = (g.curvature * value, gap, 0.0)
            yield Iterate.reckoned(
                lambda: point(*denoiser.answer(), g.curvature), steps, figures, is_due
            )

    if variation.is_line and isinstance(
        g, SumSquares if budgets else SumSquares | Norm2 | Norm2Ball
    ):
        return Method("dynamic programming, which is exact for TV denoising in 1-D", exact)
    if is_plain and variation.suits_sweeps:
        return Method(
            "accelerated primal–dual steps in one fused pass, for TV denoising", accelerated
        )
    return None


def _as_penalty(term: Term) -> Term:
    f = term.function
    return replace(term, function=f.norm) if isinstance(f, Norm1Ball) else term


def _root(rising: Callable[[float], float], guess: float) -> float | None:
    """The positive root; None if there is none, as when a constraint is slack or cannot be met."""
    at = cache(lambda log: rising(guess * math.exp(log)))
    if not 0 < guess < math.inf:
        return None
    step = _STRIDE if at(0) < 0 else -_STRIDE
    for end in step * np.arange(1, _MOST_STRIDES):
        if (at(end) < 0) != (step > 0):
            return guess * math.exp(scipy.optimize.brentq(at, end - step, end, xtol=1e-11))
    return None
