"""Finish basis pursuit through an operator exactly, once its answer proves to be sparse.

Splitting finds the large entries quickly, but the smallest only after hundreds of iterations.
Least squares on the support, grown by the entries that its residual points to, finds them all.
A dual that matches their signs, and stays within the weights elsewhere, then proves the answer.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from sparse_recover.arrays import Array, Map, length, rms, widened, with_precision
from sparse_recover.operators.algebra import product
from sparse_recover.solvers.coefficients.change_of_basis import penalty_and_data
from sparse_recover.solvers.form import Form, Point, Unknown, cast
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.least_squares import least_squares
from sparse_recover.solvers.precision import suits_single

_FIRST_ATTEMPT = 25
_ROUNDS = 12
_ROUNDING = 1e-13
# Single precision can cut a residual to this share of itself.
_SINGLE_GAIN = 1e-5
# The support's columns are well conditioned while they number under this share of the rows.
_FULLEST = 0.75


def with_sparse_finish(form: Form, method: Method, tol: float) -> Method:
    """`method`, with attempts at the finish if the form is basis pursuit."""
    if (terms := penalty_and_data(form)) is None:
        return method
    penalty, data = terms
    f = penalty.function
    is_plain = isinstance(f, Norm1) and f.group == 1
    is_nonneg = isinstance(f, Box) and f.is_nonneg
    if not ((is_plain or is_nonneg) and data.is_equality):
        return method
    finish = _Finish(form, form.terms.index(penalty), tol)

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        due = _FIRST_ATTEMPT
        for count, iterate in enumerate(method.iterates(warm), start=1):
            yield iterate
            if count >= due:
                due = int(1.6 * due)
                yield from finish.attempt(iterate)

    description = f"{method.description}, and least squares on the support to finish"
    return replace(method, description=description, iterates=iterates)


class _Finish:
    """Works on the coefficients c = W x, with A = K Wᴴ."""

    def __init__(self, form: Form, penalty: int, tol: float) -> None:
        self._form, self._index, self._tol = form, penalty, tol
        self._penalty, self._data = form.terms[penalty], form.terms[1 - penalty]
        self._coefficients = Unknown(self._penalty.size, self._penalty.is_complex)
        self._A = product(self._data.maps[0], self._penalty.maps[0].H)
        assert self._data.offset is not None
        assert isinstance(self._penalty.function, Norm1 | Box)
        self._y = cast(self._data.offset, self._data.is_complex)
        self._weights = np.broadcast_to(self._penalty.function.weights, self._penalty.size)
        self._nonneg = isinstance(self._penalty.function, Box)
        self._most = (
            _FULLEST
            * self._data.size
            * (1 + self._data.is_complex)
            / (1 + self._penalty.is_complex)
        )
        self._products = 0

    @cached_property
    def _single(self) -> bool:
        """Found only once a solve needs it, since the norm may take an estimate."""
        return not self._A.is_explicit and suits_single(self._form, [self._data.maps[0].norm ** 2])

    def attempt(self, iterate: Iterate) -> Iterator[Iterate]:
        point = iterate.point()
        at_limit = self._strength(point.duals[self._index]) >= self._weights * (1 - 1e-5)
        if at_limit.sum() > self._most:
            return
        self._products = 0
        c = self._fit(np.flatnonzero(at_limit), self._penalty.image(point.x))
        dual = None if c is None else self._prove(c, point.duals[1 - self._index])
        if c is not None and dual is not None:
            x = self._form.unknowns[0].cast(self._penalty.maps[0].apply_adjoint(c))
            duals = [-self._correlate(dual), dual]
            finished = Point([x], duals[:: -1 if self._index else 1])
            yield Iterate(lambda: finished, steps=self._products)

    def _strength(self, values: Array) -> Array:
        return values if self._nonneg else np.abs(values)

    def _correlate(self, residual: Array) -> Array:
        self._products += 1
        return self._coefficients.cast(self._A.apply_adjoint(residual))

    def _spread(self, support: Array, values: Array) -> Array:
        c = np.zeros(self._coefficients.size, values.dtype)
        c[support] = values
        return c

    def _combine(self, support: Array, values: Array) -> Array:
        return cast(self._A.apply(self._spread(support, values)), self._data.is_complex)

    def _maps(self, support: Array) -> tuple[Map, Map]:
        return partial(self._combine, support), lambda residual: self._correlate(residual)[support]

    def _solve(
        self, forward: Map, adjoint: Map, residual: Array, target: float, patience: int
    ) -> tuple[Array, Array]:
        """`least_squares`, in single precision if that will do: the next round mends its error."""
        size = length(residual) or 1.0
        single = self._single and target >= _SINGLE_GAIN * size
        unit = with_precision(residual / size, single)
        change, left = least_squares(forward, adjoint, unit, target / size, patience)
        return size * widened(change), size * widened(left)

    def _fit(self, support: Array, c: Array) -> Array | None:
        """Sparse coefficients that fit the data to rounding."""
        values, size, leeway = c[support], length(self._y), self._data.leeway
        exact = _ROUNDING * size
        for _ in range(_ROUNDS):
            residual = self._y - self._combine(support, values)
            before = length(residual)
            target = max(exact, leeway / 10, 1e-3 * before)
            change, residual = self._solve(*self._maps(support), residual, target, patience=3)
            values, missed = values + change, length(residual)
            if missed <= exact + leeway / 2:
                # The data's rounding is spread evenly, unlike the error of the solve.
                dust = 4 * length(values) / self._y.size**0.5 if leeway else 1e3 * abs(values).max()
                kept = self._strength(values) > dust * missed / size
                if kept.all():
                    c = self._spread(support, values)
                    return c if missed <= exact or self._is_cheap(residual, c) else None
                support, values = support[kept], values[kept]
                continue
            # What is not explained acts as noise: entries below it go, and those above it come.
            pull = self._strength(self._correlate(residual))
            noise = rms(pull)
            gain = (size / length(values)) ** 2 if values.any() else 0.0
            kept = self._strength(values) * gain > 2 * noise
            pull[support] = 0
            new = np.flatnonzero(pull > 3.5 * noise) if missed > 2e-3 * before else support[:0]
            support = np.concatenate([support[kept], new])
            values = np.concatenate([values[kept], np.zeros(new.size)])
            if support.size > self._most or not support.size or missed > 0.9 * before:
                return None
        return None

    def _is_cheap(self, residual: Array, c: Array) -> bool:
        """Whether fitting the residual too would hardly raise the objective."""
        pulls = np.abs(self._correlate(residual)) / np.where(self._weights, self._weights, np.inf)
        return bool(length(residual) ** 2 <= self._tol / 5 * pulls.max() * (self._weights @ abs(c)))

    def _prove(self, c: Array, dual: Array) -> Array | None:
        """A multiplier ν for which −Aᴴν is a subgradient at `c`, to within the tolerance."""
        goal = self._weights * np.sign(c)
        held = (c != 0) | (self._weights == 0)
        accuracy = 0.2 * self._tol * self._weights.max()
        for _ in range(_ROUNDS):
            slopes = -self._correlate(dual)
            strength = self._strength(slopes)
            over = (strength > self._weights) & ~held
            if not over.any() and np.abs(slopes - goal)[c != 0].max() <= accuracy:
                return dual
            # Entries near their limits are held inside them.
            near = (strength > 0.97 * self._weights) & ~held & over.any()
            goal[near] = 0.9 * self._weights[near] * np.sign(slopes[near])
            held |= near
            support = np.flatnonzero(held)
            if support.size > self._most:
                return None
            error = (slopes - goal)[support]
            target = 0.02 * length(error) if over.any() else accuracy
            change, _ = self._solve(*self._maps(support)[::-1], error, target, patience=6)
            dual = dual + change
        return None
