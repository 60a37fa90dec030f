"""The primal half of the splitting: one block's step, in a metric that its basis diagonalises."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sparse_recover.arrays import (
    Array,
    BothPrecisions,
    length,
    weighted_square,
    widened,
    with_precision,
)
from sparse_recover.solvers.fitting import Fit
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.layout import Layout
from sparse_recover.solvers.structure import exact_spectrum
from sparse_recover.threads import kernel


class Primal:
    """One block's iterate, kept as coefficients in its basis."""

    def __init__(
        self, form: Form, block: int, layout: Layout, start: Array, rhos: Sequence[float]
    ) -> None:
        self._basis, self._fitted = layout.basis, layout.fitted
        self._bounds = {k: self._basis.diagonal(bound) for k, bound in layout.bounds.items()}
        self._counts = BothPrecisions(self._basis.multiplicity)
        self._fit = None
        # With no term to split, the metric has only to keep the step well defined.
        self._least_metric = 1.0
        if layout.fitted is not None:
            term = form.terms[layout.fitted]
            squares = self._basis.diagonal(exact_spectrum(term.maps[block]))
            self._fit = Fit(term, self._basis, squares)
            self._least_metric = 1e-12 * rhos[layout.fitted] * squares.max() or 1.0
        self._latest = self._state_of(start)
        self.state = self._latest.copy()
        self._steps = self._weights = np.zeros(0)

    def _state_of(self, x: Array) -> Array:
        return self._basis.forward(x)

    def set_metric(self, rhos: Mapping[int, float], single: bool) -> None:
        """Use the metric Σ ρ_i·bound_i."""
        metric = np.zeros(self._basis.multiplicity.size)
        for index, bound in self._bounds.items():
            metric += rhos[index] * bound
        # A mode that no term sees takes the step of the weakest one that is seen.
        if metric.min() <= (unseen := 1e-14 * metric.max()):
            seen = metric[metric > unseen]
            np.maximum(metric, seen.min() if seen.size else self._least_metric, out=metric)
        metric = with_precision(metric, single)
        self._steps, self._weights = 1 / metric, metric * self._counts.like(metric)
        self.state = with_precision(self.state, single)

    def step(self, gradient: Array | None, relaxation: float) -> tuple[Array, float]:
        """Take a proximal step; return the extrapolated point and the step's squared length."""
        new = self.state.copy() if gradient is None else self._basis.forward(gradient)
        if gradient is not None:
            _descend(self.state, self._steps, new)
        if self._fit is not None:
            self._fit.step(new, self._steps)
        extrapolated, square = self._move_to(new, self._weights, relaxation)
        return self._basis.inverse(extrapolated), square

    def _move_to(self, new: Array, weights: Array, relaxation: float) -> tuple[Array, float]:
        self._latest, extrapolated = new, np.empty_like(new)
        share = weights.dtype.type(relaxation if self._bounds else 1)
        return extrapolated, _extrapolate(self.state, new, weights, share, extrapolated)

    def value(self) -> Array:
        """The latest proximal point, in double precision."""
        return self._basis.inverse(widened(self._latest))

    def fitted_dual(self) -> dict[int, Array]:
        return {} if self._fit is None or self._fitted is None else {self._fitted: self._fit.dual()}

    def seen_by(self, index: int, state: Array) -> float:
        """The length of a state, or of a move, in the norm of term `index`'s bound."""
        return math.sqrt(weighted_square(state, self._bounds[index] * self._basis.multiplicity))


class PartialPrimal(Primal):
    """The same for a basis that spans only an operator's rows, so the iterate is x itself.

    Outside the rows the metric is a single number.
    """

    def __init__(
        self, form: Form, block: int, layout: Layout, start: Array, rhos: Sequence[float]
    ) -> None:
        super().__init__(form, block, layout, start, rhos)
        self._scalars = {k: float(b.values) for k, b in layout.bounds.items() if b.is_scalar}

    def _state_of(self, x: Array) -> Array:
        return x.copy()

    def set_metric(self, rhos: Mapping[int, float], single: bool) -> None:
        super().set_metric(rhos, single)
        outside = sum(rhos[index] * bound for index, bound in self._scalars.items())
        self._outside_step = 1 / outside if outside else float(self._steps.max())
        self._weights = np.full(self.state.size, 1 / self._outside_step, self._steps.dtype)

    def step(self, gradient: Array | None, relaxation: float) -> tuple[Array, float]:
        moved = self.state if gradient is None else self.state - self._outside_step * gradient
        before = self._basis.forward(moved)
        after = before.copy()
        if gradient is not None and len(self._scalars) < len(self._bounds):
            after += (self._outside_step - self._steps) * self._basis.forward(gradient)
        if self._fit is not None:
            self._fit.step(after, self._steps)
        return self._move_to(moved + self._basis.inverse(after - before), self._weights, relaxation)

    def value(self) -> Array:
        return widened(self._latest)

    def seen_by(self, index: int, state: Array) -> float:
        if index in self._scalars:
            return math.sqrt(self._scalars[index]) * length(state)
        return super().seen_by(index, self._basis.forward(state))


@kernel
def _descend(x: Array, steps: Array, gradient: Array) -> None:
    for j in range(x.size):
        gradient[j] = x[j] - steps[j] * gradient[j]


@kernel
def _extrapolate(x: Array, new: Array, weights: Array, share: float, out: Array) -> float:
    square = share - share
    for j in range(x.size):
        change = new[j] - x[j]
        square += weights[j] * (change.real * change.real + change.imag * change.imag)
        out[j] = new[j] + change
        x[j] += share * change
    return square
