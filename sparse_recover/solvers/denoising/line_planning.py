"""Denoise a real signal exactly: under TV or its budget, by least squares, a ball or a norm."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import rms, separation
from sparse_recover.solvers.denoising.one_dimension import denoise_line, line_field
from sparse_recover.solvers.denoising.variation import find_denoising
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Norm1Ball, Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.roots import positive_root


def line_denoising(form: Form) -> Method | None:
    """Each of these is the penalised problem at some multiple of the weights."""
    budgets = [term.function for term in form.terms if isinstance(term.function, Norm1Ball)]
    found = find_denoising(replace(form, terms=tuple(map(_as_penalty, form.terms))))
    if found is None or not found.variation.is_line or found.fit.is_equality:
        return None
    y, variation, norm, g = found.y, found.variation, found.variation.norm, found.fit.function
    fits = SumSquares if budgets else SumSquares | Norm2 | Norm2Ball
    if len(budgets) > 1 or not isinstance(g, fits):
        return None

    def miss(multiple: float) -> float:
        """Rises through zero at that multiple."""
        x = variation.box.project(denoise_line(y, multiple * norm.weights))
        match g:
            case Norm2Ball():
                return separation(x, y) - g.radius
            case Norm2():
                return g.weight - separation(x, y) / multiple
        return budgets[0].radius - norm.value(variation.gradient.apply(x))

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        pull = g.curvature if isinstance(g, SumSquares) else 0.0
        is_given = pull and not budgets
        multiple = (
            1 / pull if is_given else positive_root(miss, rms(np.diff(y)) / np.max(norm.weights))
        )
        if multiple is not None:
            x, pull = denoise_line(y, multiple * norm.weights), pull or 1 / multiple
            yield Iterate(lambda: found.point(x, line_field(x, y), pull))

    return Method("dynamic programming, which is exact for TV denoising in 1-D", iterates)


def _as_penalty(term: Term) -> Term:
    f = term.function
    return replace(term, function=f.norm) if isinstance(f, Norm1Ball) else term
