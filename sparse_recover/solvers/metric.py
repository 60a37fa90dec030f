"""The primal half of the splitting: one block's step, in a metric that a transform diagonalises."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers import structure
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.fitting import Fit, can_fit
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Norm2Ball
from sparse_recover.threads import kernel

_BASIS_NAMES = {
    "identity": "entrywise",
    "fft": "in the Fourier basis",
    "dct": "in the cosine basis",
}


@dataclass(frozen=True)
class Layout:
    """How one block's step treats each of its terms.

    Attributes:
        basis: what the metric is diagonal in.
        fitted: the term that the step meets exactly, if any.
        bounds: for each other term, a spectrum that is nowhere below its Kᴴ K.
        is_exact: whether all of those equal Kᴴ K, which makes the splitting ADMM.
    """

    basis: Basis
    fitted: int | None
    bounds: Mapping[int, Spectrum]
    is_exact: bool

    def __str__(self) -> str:
        spectrum = self.basis.spectrum
        where = _BASIS_NAMES[spectrum.basis]
        if spectrum.basis == "identity" and spectrum.rotation is not None:
            where = "in the operator's own basis"
        kind = "an exact linear step" if self.is_exact else "a preconditioned step"
        return f"{kind} {where}" + ("" if self.fitted is None else " that fits the data exactly")


def lay_out(form: Form, block: int) -> Layout:
    unknown = form.unknowns[block]
    terms = {index: term for index, term in enumerate(form.terms) if block in term.maps}
    ranked = sorted(terms, key=lambda index: _rank(terms[index]))
    exact = {index: structure.exact_spectrum(terms[index].maps[block]) for index in ranked}

    def circulant(index: int) -> Spectrum | None:
        return structure.circulant_bound(terms[index].maps[block], unknown)

    # The data's operator is the worst conditioned, so it has the first choice of basis.
    wishes = (exact[index] or circulant(index) for index in ranked)
    chosen = next((s for s in wishes if s is not None and not s.is_scalar), Spectrum.scalar(1))

    def fits(spectrum: Spectrum | None) -> bool:
        return spectrum is not None and (spectrum.is_scalar or spectrum.shares_basis(chosen))

    fitted = next((index for index in ranked if can_fit(terms[index]) and fits(exact[index])), None)
    bounds = {}
    for index in ranked:
        bound = exact[index]
        if not fits(bound) and chosen.basis == "fft":
            bound = circulant(index)
        if not fits(bound):
            op = terms[index].maps[block]
            bound = Spectrum.scalar(
                op.norm**2 if exact[index] is None else exact[index].values.max()
            )
        if index != fitted:
            # By Cauchy–Schwarz, blocks that share a term can step apart at this price.
            bounds[index] = bound.scaled(len(terms[index].maps))
    is_exact = all(fits(exact[index]) and terms[index].sole for index in ranked)
    return Layout(Basis(chosen, unknown), fitted, bounds, is_exact)


def _rank(term: Term) -> tuple[bool, bool, bool]:
    is_data = term.offset is not None or bool(np.any(term.function.anchor()))
    return not is_data, not can_fit(term), not isinstance(term.function, Norm2Ball)


class Block:
    """One block's iterate, kept as coefficients in its basis."""

    def __init__(self, form: Form, block: int, layout: Layout, start: Array) -> None:
        self.basis = layout.basis
        self.bounds = {index: self.basis.diagonal(bound) for index, bound in layout.bounds.items()}
        self.fit = None
        if layout.fitted is not None:
            term = form.terms[layout.fitted]
            squares = self.basis.diagonal(structure.exact_spectrum(term.maps[block]))
            self.fit = Fit(term, self.basis, squares)
        self.state = self.basis.forward(start)
        self.latest = self.state.copy()
        self._steps = self._weights = np.zeros(0)

    def set_metric(self, rhos: Mapping[int, float], alone: float, single: bool) -> None:
        """Use the metric Σ ρ_i·bound_i, or `alone` times the identity where there is none."""
        metric = sum((rhos[index] * bound for index, bound in self.bounds.items()), start=0.0)
        metric = metric + np.zeros(self.state.size)
        # A mode that no term sees takes the step of the weakest one that is seen.
        seen = metric[metric > 1e-14 * metric.max()]
        metric = np.maximum(metric, seen.min() if seen.size else alone)
        self._steps = with_precision(1 / metric, single)
        self._weights = with_precision(metric * self.basis.multiplicity, single)
        self.state = with_precision(self.state, single)

    def step(self, gradient: Array | None, relaxation: float) -> tuple[Array, float]:
        """Take a proximal step; return the extrapolated point and the step's squared length."""
        if gradient is None:
            new = self.state.copy()
        else:
            new = self.basis.forward(gradient)
            _descend(self.state, self._steps, new)
        if self.fit is not None:
            self.fit.step(new, self._steps)
        self.latest, extrapolated = new, np.empty_like(new)
        alpha = self._steps.dtype.type(relaxation)
        square = _extrapolate(self.state, new, self._weights, alpha, extrapolated)
        return self.basis.inverse(extrapolated), square

    def value(self) -> Array:
        """The latest proximal point, in double precision."""
        return self.basis.inverse(self.latest.astype(np.result_type(self.latest, float)))

    def size(self) -> float:
        """The iterate's length in the metric."""
        return math.sqrt(np.sum(self._weights * np.abs(self.state) ** 2, dtype=float))


@kernel
def _descend(x: Array, steps: Array, gradient: Array) -> None:
    for j in range(x.size):
        gradient[j] = x[j] - steps[j] * gradient[j]


@kernel
def _extrapolate(x: Array, new: Array, weights: Array, relaxation: float, out: Array) -> float:
    square = relaxation - relaxation
    for j in range(x.size):
        change = new[j] - x[j]
        square += weights[j] * (change.real * change.real + change.imag * change.imag)
        out[j] = new[j] + change
        x[j] += relaxation * change
    return square
