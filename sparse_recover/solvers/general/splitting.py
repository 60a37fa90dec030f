"""The general algorithm: primal–dual splitting in a metric M ⪰ Σ ρ_i K_iᴴ K_i.

    x⁺   = argmin g(x) + ⟨Σ K_iᴴ y_i + c, x⟩ + ½‖x − x⁻‖²_M
    y_i⁺ = prox of ρ_i f_i* at y_i + ρ_i (K_i (2x⁺ − x⁻) − b_i)

where g is the term whose proximal step the basis makes exact, if any. With a scalar M this is
Chambolle and Pock's method, and with M = Σ ρ_i K_iᴴ K_i it is ADMM, or Douglas–Rachford. Steps
are over-relaxed, and come in epochs of growing length. After each, every ρ_i moves towards the
ratio of the distances that y_i and K_i x travelled, which minimises the bound on the error.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sparse_recover.arrays import Array, length, rms, sketch, with_precision
from sparse_recover.solvers.form import Form, Point
from sparse_recover.solvers.general.dual import Dual, relax
from sparse_recover.solvers.general.layout import Layout, lay_out
from sparse_recover.solvers.general.penalties import first_penalties
from sparse_recover.solvers.general.primal import PartialPrimal, Primal
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import SHORTEST_SINGLE_STEP, suits_single
from sparse_recover.solvers.scales import first_guess

_RELAXATION = 1.7
# An epoch is this share of the iterations so far.
_SHORTEST_EPOCH, _EPOCH_SHARE = 5, 0.36
_LARGEST_JUMP, _FURTHEST = 30.0, 1e3
# No penalty falls far below this share of ‖y‖ / ‖K x‖.
_LEAST_SHARE = 0.7
# Late iterates often circle the answer, as in a linear programme; their average cuts inside.
_FIRST_AVERAGED = 150
_MOST_SINGLE_STEPS = 2000


def splitting(form: Form, special: Mapping[int, Dual] | None = None) -> Method:
    """`special` gives the duals of terms that take their steps in a way of their own.

    The warm start must then have a point and every penalty.
    """
    layouts = [lay_out(form, block, special or ()) for block in range(len(form.unknowns))]
    name = "ADMM" if all(layout.is_exact for layout in layouts) else "primal–dual splitting"
    steps = "; ".join(dict.fromkeys(map(str, layouts)))
    return Method(
        f"{name}, with {steps}",
        lambda warm: _iterates(_Splitting(form, layouts, warm, special or {}), warm),
    )


def _iterates(solver: _Splitting, warm: WarmStart) -> Iterator[Iterate]:
    done, size = 0, 0.0
    while True:
        start = solver.landmarks()
        mean = [state.copy() for state in solver.states()] if done >= _FIRST_AVERAGED else None
        shortest = SHORTEST_SINGLE_STEP * size if solver.single else 0.0
        least = math.inf
        for count in range(1, max(_SHORTEST_EPOCH, int(_EPOCH_SHARE * done)) + 1):
            step = solver.step()
            done, least = done + 1, min(least, step)
            yield Iterate(solver.point, residual=step)
            for total, state in zip(mean, solver.states(), strict=True) if mean else ():
                relax(total, state, 1 / count)
            # Within an epoch, steps never lengthen unless the metric is too small.
            if (diverges := step > max(4 * least, 1e-4 * size)) or step < shortest:
                break
        if diverges and not solver.is_exact:
            solver.margin *= 1.5
        if mean is not None:
            solver.swap(mean)
            if solver.step() > step:
                solver.swap(mean)
        size = solver.rebalance(start)
        del start, mean
        solver.single &= step >= shortest and done < _MOST_SINGLE_STEPS
        solver.configure()
        warm.rhos.update((index, dual.rho) for index, dual in solver.duals.items())


def _near(earlier: float | None, fresh: float) -> float:
    """An earlier solve's penalty, which may have run away, as it does under a zero radius."""
    return fresh if earlier is None else min(max(earlier, fresh / _FURTHEST), fresh * _FURTHEST)


def _ratio(primal: float, dual: float) -> float:
    return dual / primal if primal else math.inf if dual else math.nan


class _Splitting:
    def __init__(
        self, form: Form, layouts: Sequence[Layout], warm: WarmStart, special: Mapping[int, Dual]
    ) -> None:
        self.form, self.is_exact = form, all(layout.is_exact for layout in layouts)
        guess = warm.point.x if special and warm.point else first_guess(form)
        x, duals = (guess, []) if warm.point is None else (warm.point.x, warm.point.duals)
        if special:
            rhos, warm.point = [warm.rhos[k] for k in range(len(form.terms))], None
        else:
            rhos = first_penalties(form, guess if any(block.any() for block in guess) else x)
        self.primals = [
            (Primal if layout.basis.spectrum.is_complete else PartialPrimal)(
                form, k, layout, x[k], rhos
            )
            for k, layout in enumerate(layouts)
        ]
        # Above one, it makes up for an estimate of a norm that proved too low.
        self.margin = 1.0
        fitted = {layout.fitted for layout in layouts}
        self.duals = {
            k: special.get(k)
            or Dual(term, duals[k] if duals else term.zeros(), _near(warm.rhos.get(k), rhos[k]))
            for k, term in enumerate(form.terms)
            if k not in fitted
        }
        is_split = all(layout.bounds for layout in layouts)
        self.single = is_split and suits_single(form, [*rhos, *map(rms, guess)])
        self.configure()

    def configure(self) -> None:
        """Apply the current penalties and precision."""
        rhos = {index: self.margin * dual.rho for index, dual in self.duals.items()}
        for primal in self.primals:
            primal.set_metric(rhos, self.single)
        for dual in self.duals.values():
            dual.set_precision(self.single)
        self._linear = {k: with_precision(c, self.single) for k, c in self.form.linear.items()}

    def step(self) -> float:
        """One iteration; returns the length of its step."""
        duals = {index: dual.state for index, dual in self.duals.items()}
        extrapolated, square = [], 0.0
        for block, primal in enumerate(self.primals):
            gradient = self.form.adjoint(block, duals)
            if (c := self._linear.get(block)) is not None:
                gradient = c if gradient is None else gradient + c
            x, part = primal.step(gradient, _RELAXATION)
            extrapolated.append(x)
            square += part
        square += sum(dual.step(extrapolated, _RELAXATION) for dual in self.duals.values())
        return math.sqrt(square)

    def states(self) -> list[Array]:
        return [primal.state for primal in self.primals] + [d.state for d in self.duals.values()]

    def landmarks(self) -> list[Array]:
        """The states, as far as `rebalance` needs them: of a dual, only distances."""
        return [p.state.copy() for p in self.primals] + [
            sketch(d.state) for d in self.duals.values()
        ]

    def swap(self, states: list[Array]) -> None:
        parts: list[Primal | Dual] = [*self.primals, *self.duals.values()]
        for k, part in enumerate(parts):
            part.state, states[k] = states[k], part.state

    def _lengths(self, parts: Sequence[Array]) -> list[tuple[float, float]]:
        """For each split term, how long K x and y are in a state or a move."""
        return [
            (
                math.hypot(*(self.primals[k].seen_by(index, parts[k]) for k in dual.term.maps)),
                length(y),
            )
            for (index, dual), y in zip(self.duals.items(), parts[len(self.primals) :], strict=True)
        ]

    def rebalance(self, start: Sequence[Array]) -> float:
        """Move each penalty half way to its ratio since `start`, which is overwritten.

        Returns the length of the iterate, or of longer data, in the same norm as its steps.
        """
        states = self.states()
        moves = [np.subtract(a, b, out=b) for a, b in zip(self.landmarks(), start, strict=True)]
        square = 0.0
        for dual, size, way in zip(
            self.duals.values(), self._lengths(states), self._lengths(moves), strict=True
        ):
            # x can drift far where the objective is flat, which is no reason for a tiny penalty.
            wish = np.fmax(_ratio(*way), _LEAST_SHARE * _ratio(*size)) / dual.rho
            if not math.isnan(wish):
                dual.rho *= math.sqrt(min(max(float(wish), 1 / _LARGEST_JUMP), _LARGEST_JUMP))
            square += dual.rho * max(size[0], dual.term.offset_norm) ** 2 + size[1] ** 2 / dual.rho
        return math.sqrt(square)

    def point(self) -> Point:
        x, duals = [], {k: dual.value() for k, dual in self.duals.items()}
        for block, primal in enumerate(self.primals):
            duals.update(primal.fitted_dual())
            index = self.form.shaping_term(block)
            if index is not None and (dual := self.duals.get(index, primal.inner_duals.get(index))):
                x.append(dual.term.maps[block].apply_adjoint(dual.primal()))
            else:
                x.append(primal.value())
        return Point(x, [duals[index] for index in range(len(self.form.terms))])
