"""The primal half of the splitting: one block's step, in a metric that its basis diagonalises."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sparse_recover.arrays import (
    Array,
    length,
    squared,
    times,
    weighted_square,
    widened,
    with_precision,
)
from sparse_recover.kernels import kernel
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.general.dual import Dual
from sparse_recover.solvers.general.fitting import Fit, RowFit, can_fit
from sparse_recover.solvers.general.layout import Layout
from sparse_recover.solvers.structure import exact_spectrum
from sparse_recover.threads import run_split

# A share of the largest metric that rounding hides.
_UNSEEN = 1e-14


class Primal:
    """One block's iterate, kept as coefficients in its basis."""

    def __init__(
        self, form: Form, block: int, layout: Layout, start: Array, rhos: Sequence[float]
    ) -> None:
        self._basis, self._fitted = layout.basis, layout.fitted
        self._bounds = {k: self._basis.diagonal(bound) for k, bound in layout.bounds.items()}
        self._fit: Fit | RowFit | None = None
        # The duals of the terms that take their proximal steps inside this one's.
        self.inner_duals: dict[int, Dual] = {}
        self._least_metric = math.inf if any(b.any() for b in self._bounds.values()) else 1.0
        if layout.fitted is not None and not can_fit(form.terms[layout.fitted]):
            self._fit = RowFit(form.terms[layout.fitted], self._basis.unknown)
            self.inner_duals[layout.fitted] = self._fit.inner
        elif layout.fitted is not None:
            term = form.terms[layout.fitted]
            spectrum = exact_spectrum(term.maps[block])
            assert spectrum is not None
            squares = self._basis.diagonal(spectrum)
            self._fit = Fit(term, self._basis, squares)
            if math.isfinite(self._least_metric):
                # With no term to split, the metric has only to keep the step well defined.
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
        # A mode that no split term sees takes the longest step that any mode has had.
        if metric.min() <= (unseen := _UNSEEN * metric.max()):
            self._least_metric = metric.min(where=metric > unseen, initial=self._least_metric)
            np.maximum(metric, self._least_metric, out=metric)
        metric = with_precision(metric, single)
        self._steps, self._weights = 1 / metric, metric * self._basis.multiplicity
        self.state, self._latest = (with_precision(a, single) for a in (self.state, self._latest))
        if self._fit is not None:
            self._fit.set_steps(self._steps)

    def step(self, gradient: Array | None, relaxation: float) -> tuple[Array, float]:
        """Take a proximal step; return the extrapolated point and the step's squared length."""
        slope = np.zeros_like(self.state) if gradient is None else self._basis.forward(gradient)
        if self._fit is not None:
            self._fit.add_pull(self.state, slope)
        square = self._descend(slope, self._steps, self._weights, relaxation)
        return self._basis.inverse(slope), square

    def _descend(self, slope: Array, steps: Array, weights: Array, relaxation: float) -> float:
        """Step against `slope`, which is overwritten with the extrapolated point."""
        share = steps.dtype.type(relaxation if self._bounds else 1)
        arrays = (self.state, slope, steps, weights, self._latest)
        return sum(run_split(_descend, slope.size, slope.nbytes / 4, *arrays, share))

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
        # The step within the rows is a difference from this one, and must not be lost in it.
        longest = float(self._steps.min()) / _UNSEEN
        self._outside_step = min(1 / outside, longest) if outside else float(self._steps.max())
        self._even_steps = np.full(self.state.size, self._outside_step, self._steps.dtype)
        self._even_weights = 1 / self._even_steps

    def step(self, gradient: Array | None, relaxation: float) -> tuple[Array, float]:
        gradient = np.zeros_like(self.state) if gradient is None else gradient
        moved = self._basis.forward(self.state - self._outside_step * gradient)
        # Within the rows, the step differs from the one taken outside by steps·correction.
        correction = np.zeros_like(moved)
        if len(self._scalars) < len(self._bounds):
            correction = (1 - self._outside_step / self._steps) * self._basis.forward(gradient)
        if self._fit is not None:
            self._fit.add_pull(moved, correction)
        slope = gradient + self._basis.inverse(correction * (self._steps / self._outside_step))
        return slope, self._descend(slope, self._even_steps, self._even_weights, relaxation)

    def value(self) -> Array:
        return widened(self._latest)

    def seen_by(self, index: int, state: Array) -> float:
        if index in self._scalars:
            return math.sqrt(self._scalars[index]) * length(state)
        return super().seen_by(index, self._basis.forward(state))


@kernel
def _descend(
    start: int, stop: int, x: Array, slope: Array, steps: Array, weights: Array,
    latest: Array, share: float,
) -> float:  # fmt: skip
    square = share - share
    for j in range(np.uintp(start), np.uintp(stop)):
        change = times(slope[j], -steps[j])
        square += weights[j] * squared(change)
        latest[j] = new = x[j] + change
        slope[j] = new + change
        x[j] += times(change, share)
    return square
