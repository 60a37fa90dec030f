"""Find the total variation in a form, and the interval that may go with it."""

from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.denoising.one_dimension import Line
from sparse_recover.solvers.denoising.sweeps import Sweeps, line_of
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Box, Norm1

# Shorter lines leave the kernels' loops too short to vectorise.
_SHORTEST_LINE = 16


@dataclass(frozen=True)
class Variation:
    """norm(gradient @ x) within `box`, which `term` and `boxes` state, beside `others`."""

    gradient: Gradient
    norm: Norm1
    box: Box
    term: Term
    boxes: list[Term]
    others: list[Term]

    @property
    def suits_sweeps(self) -> bool:
        is_image = len(self.gradient.dims) > 1 and not self.is_line
        return is_image and line_of(self.gradient)[0] >= _SHORTEST_LINE

    @property
    def is_line(self) -> bool:
        """Whether it is that of one real signal."""
        dims = self.gradient.dims
        is_whole = len(self.gradient.axes) == 1 and max(dims) == self.term.size > 1
        return is_whole and not self.term.is_complex

    def sweeps(self, x: Array, field: Array) -> Sweeps | Line:
        if self.is_line:
            return Line(self.norm.weights, self.box, x, field)
        return Sweeps(self.gradient, self.norm, self.box, x, field)

    def duals(self, y: Array, field: Array, pull: float) -> dict[Term, Array]:
        """The duals of these terms beside pull/2·‖x − y‖², given the gradient's."""
        duals = {self.term: field}
        for term in self.boxes:
            free = y - self.gradient.apply_adjoint(field) / pull
            duals[term] = pull * (free - self.box.project(free))
        return duals


def find_variation(form: Form) -> Variation | None:
    if len(form.unknowns) != 1:
        return None
    boxes = [term for term in form.terms if term.is_shaping]
    box = boxes[0].function if boxes else Box()
    if len(boxes) > 1 or not isinstance(box, Box):
        return None
    if np.ndim(box.lower) or np.ndim(box.upper) or np.any(box.weights):
        return None
    for term in form.terms:
        match term.function, factors_of(term.maps[0]), term.offset:
            case Norm1() as norm, [Gradient() as gradient], None:
                if norm.group in (1, len(gradient.axes)):
                    others = [t for t in form.terms if t is not term and t not in boxes]
                    return Variation(gradient, norm, box, term, boxes, others)
    return None


@dataclass(frozen=True)
class Denoising:
    """A `variation` beside one `fit` of x itself to `y`, which make up `form`."""

    form: Form
    variation: Variation
    fit: Term
    y: Array

    def point(self, x: Array, field: Array, pull: float) -> Point:
        """From the answer for ½‖x − y‖²; `pull` turns the residual into the fit's dual."""
        x = self.variation.box.project(x)
        duals = self.variation.duals(self.y, pull * field, pull) | {self.fit: pull * (x - self.y)}
        return Point([x], [duals[term] for term in self.form.terms])


def find_denoising(form: Form) -> Denoising | None:
    if form.linear or (variation := find_variation(form)) is None or len(variation.others) != 1:
        return None
    (fit,), is_complex = variation.others, form.unknowns[0].is_complex
    if not fit.is_direct or fit.is_complex != is_complex:
        return None
    y = fit.data
    return Denoising(form, variation, fit, y)
