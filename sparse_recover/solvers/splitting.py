"""The general algorithm: primal–dual splitting in a metric M ⪰ Σ ρ_i K_iᴴ K_i.

    x⁺   = argmin g(x) + ⟨Σ K_iᴴ y_i + c, x⟩ + ½‖x − x⁻‖²_M
    y_i⁺ = prox of ρ_i f_i* at y_i + ρ_i (K_i (2x⁺ − x⁻) − b_i)

where g is the data term that the basis diagonalises, if any. With a scalar M this is Chambolle
and Pock's method, and with M = Σ ρ_i K_iᴴ K_i it is ADMM, or Douglas–Rachford. Steps are
over-relaxed. After each epoch every ρ_i moves towards the ratio of the distances that y_i and
K_i x travelled, which minimises the method's bound on the error.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence

import numpy as np

from sparse_recover.arrays import Array, inner, length, real_view, with_precision
from sparse_recover.solvers.form import Form, Point, Term, cast, rms
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.metric import Block, Layout, lay_out
from sparse_recover.solvers.scales import first_guess, first_penalties
from sparse_recover.threads import kernel

P = dict(
    relax=1.8,
    first=5,
    grow=0.36,
    smooth=0.5,
    gain=1.0,
    rho0=1.0,
    single=1,
    halpern=10**9,
    trace=0,
    jump=30.0,
)
# Below this many unknowns, calls cost more than arithmetic, and single precision gains nothing.
_LEAST_SINGLE = 4096


def splitting(form: Form) -> Method:
    layouts = [lay_out(form, block) for block in range(len(form.unknowns))]
    name = "ADMM" if all(layout.is_exact for layout in layouts) else "primal–dual splitting"
    steps = "; ".join(dict.fromkeys(map(str, layouts)))
    return Method(f"{name}, with {steps}", lambda warm: _iterates(form, layouts, warm))


class Dual:
    """One term's dual iterate."""

    def __init__(self, term: Term, start: Array, rho: float) -> None:
        self.term, self.rho = term, rho
        self.state = cast(start, term.is_complex).copy()
        self.latest = self._argument = self.state.copy()
        self._offset: Array | None = None

    def set_precision(self, single: bool) -> None:
        self.state = with_precision(self.state, single)
        self._argument = np.empty_like(self.state)
        if self.term.offset is not None:
            self._offset = with_precision(cast(self.term.offset, self.term.is_complex), single)

    def step(self, x: Sequence[Array], relaxation: float) -> float:
        """Ascend from the extrapolated point `x`; return the step's squared length."""
        image = self.term.image(x)
        if self._offset is not None:
            image = image - self._offset
        state = real_view(self.state)
        number = state.dtype.type
        _ascend(state, number(self.rho), real_view(image), real_view(self._argument))
        self.latest = self.term.function.dual_prox(self._argument, self.rho)
        return _relax(state, real_view(self.latest), number(relaxation)) / self.rho

    def primal(self) -> Array:
        """The value of K x − b that the latest dual is a subgradient at."""
        argument = with_precision(self._argument, False)
        return self.term.function.prox(argument / self.rho, 1 / self.rho)


class Splitting:
    def __init__(self, form: Form, layouts: Sequence[Layout], warm: WarmStart) -> None:
        self.form, self.layouts = form, layouts
        guess = first_guess(form)
        x = guess if warm.point is None else warm.point.x
        rhos = first_penalties(form, guess if any(block.any() for block in guess) else x)
        self.blocks = [Block(form, k, layout, x[k]) for k, layout in enumerate(layouts)]
        fitted = {layout.fitted for layout in layouts}
        has_duals = warm.point is not None and len(warm.point.duals) == len(form.terms)
        self.duals = {
            index: Dual(
                term,
                warm.point.duals[index] if warm.point and has_duals else term.zeros(),
                warm.rhos.get(index, P["rho0"] * rhos[index]),
            )
            for index, term in enumerate(form.terms)
            if index not in fitted
        }
        # With nothing to split, the metric only needs to keep the step well defined.
        self._alone = [
            1e-12 * rhos[layout.fitted] * form.terms[layout.fitted].maps[k].norm ** 2 or 1.0
            if layout.fitted is not None
            else 1.0
            for k, layout in enumerate(layouts)
        ]
        magnitudes = [*rhos, *(rms(block) for block in guess)]
        self.single = bool(P["single"]) and (
            sum(unknown.size for unknown in form.unknowns) >= _LEAST_SINGLE
            and all(block.bounds for block in self.blocks)
            and all(1e-9 < magnitude < 1e9 for magnitude in magnitudes)
        )
        self.configure()

    def configure(self) -> None:
        """Apply the current penalties and precision."""
        rhos = {index: dual.rho for index, dual in self.duals.items()}
        for block, alone in zip(self.blocks, self._alone, strict=True):
            block.set_metric(rhos, alone, self.single)
        for dual in self.duals.values():
            dual.set_precision(self.single)
        self._linear = {k: with_precision(c, self.single) for k, c in self.form.linear.items()}

    def step(self, relaxation: float) -> float:
        """One iteration; returns the squared length of its step."""
        duals = {index: dual.state for index, dual in self.duals.items()}
        extrapolated, square = [], 0.0
        for k, block in enumerate(self.blocks):
            gradient = self.form.adjoint(k, duals)
            if k in self._linear:
                gradient = self._linear[k] if gradient is None else gradient + self._linear[k]
            x, part = block.step(gradient, relaxation if block.bounds else 1.0)
            extrapolated.append(x)
            square += part
        return square + sum(dual.step(extrapolated, relaxation) for dual in self.duals.values())

    def states(self) -> list[Array]:
        return [part.state for part in (*self.blocks, *self.duals.values())]

    def size(self) -> float:
        """The squared length of the iterate, in the same norm as its steps."""
        primal = sum(block.size() ** 2 for block in self.blocks)
        return primal + sum(
            inner(dual.state, dual.state) / dual.rho for dual in self.duals.values()
        )

    def rebalance(self, before: Sequence[Array]) -> None:
        """Move each penalty towards the ratio of its dual's travel to the primal's."""
        moves = [now - then for now, then in zip(self.states(), before, strict=True)]
        for (index, dual), move in zip(self.duals.items(), moves[len(self.blocks) :], strict=True):
            travel = math.hypot(
                *(
                    self.blocks[k].basis.length(moves[k], self.blocks[k].bounds[index])
                    for k in dual.term.maps
                )
            )
            if travel or move.any():
                wish = P["gain"] * length(move) / (travel * dual.rho) if travel else math.inf
                dual.rho *= min(max(wish, 1 / P["jump"]), P["jump"]) ** P["smooth"]

    def point(self) -> Point:
        x = [block.value() for block in self.blocks]
        duals = {index: with_precision(dual.latest, False) for index, dual in self.duals.items()}
        for k, (block, layout) in enumerate(zip(self.blocks, self.layouts, strict=True)):
            if block.fit is not None and layout.fitted is not None:
                duals[layout.fitted] = block.fit.dual()
            direct = self.form.direct_term(k)
            if direct in self.duals:
                x[k] = self.duals[direct].primal()
        return Point(x, [duals[index].copy() for index in range(len(self.form.terms))])


def _iterates(form: Form, layouts: Sequence[Layout], warm: WarmStart) -> Iterator[Iterate]:
    solver = Splitting(form, layouts, warm)
    done = 0
    while True:
        before = [state.copy() for state in solver.states()]
        size = solver.size()
        count = max(P["first"], int(P["grow"] * done))
        halpern = done >= P["halpern"]
        for k in range(count):
            square = solver.step(2.0 if halpern else P["relax"])
            if halpern:
                for state, anchor in zip(solver.states(), before, strict=True):
                    _relax(
                        real_view(state),
                        real_view(anchor),
                        real_view(state).dtype.type(1 / (k + 2)),
                    )
            done += 1
            yield Iterate(solver.point, residual=math.sqrt(square))
            if solver.single and square < 1e-11 * size:
                solver.single = False
                break
        solver.rebalance(before)
        solver.configure()
        warm.rhos = {index: dual.rho for index, dual in solver.duals.items()}
        if P["trace"]:
            print(
                done,
                solver.single,
                f"{math.sqrt(square / (size or 1)):.1e}",
                [f"{r:.3g}" for r in warm.rhos.values()],
            )


@kernel
def _ascend(y: Array, rho: float, image: Array, out: Array) -> None:
    for j in range(y.size):
        out[j] = y[j] + rho * image[j]


@kernel
def _relax(y: Array, new: Array, relaxation: float) -> float:
    square = relaxation - relaxation
    for j in range(y.size):
        change = new[j] - y[j]
        square += change * change
        y[j] += relaxation * change
    return square
