"""Mehrotra's predictor–corrector method for a saddle point with bounded duals."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparse_recover.arrays import Array, inner, length

_MOST_STEPS = 80
_NEAR_BOUNDARY = 0.99
_ROUNDING = 1e-17

# From f and g to the dx and du with Gᵀ du = f and G dx − d·du = g.
Solve = Callable[[Array, Array], tuple[Array, Array]]
# From d, which is not negative, to that.
Factor = Callable[[Array], Solve]


class Saddle(NamedTuple):
    """min over x of ⟨c, x⟩ + max of ⟨u, Gx − b⟩ − ½ Σ softness·u² over lower ≤ u ≤ upper."""

    G: Any
    c: Array
    b: Array
    softness: Array
    lower: Array
    upper: Array


class _Move(NamedTuple):
    x: Array
    u: Array
    slacks: Array
    prices: Array


def follow_path(problem: Saddle, factor: Factor) -> Iterator[tuple[Array, Array, float]]:
    """Yield x, u and their relative error, for a problem whose answer is of order one."""
    G, c, b, softness, lower, upper = problem
    ends = [np.flatnonzero(np.isfinite(end)) for end in (lower, upper)]
    # Each finite bound on u has a row, a sign, a slack and a price.
    rows, signs = np.concatenate(ends), np.repeat([-1.0, 1.0], [end.size for end in ends])
    half = np.minimum((upper - lower) / 2, 1)
    x, u = np.zeros(c.size), np.clip(0, lower + half, upper - half)
    slacks = signs * (np.concatenate([lower[ends[0]], upper[ends[1]]]) - u[rows])
    prices, transposed = np.ones(rows.size), G.T

    def by_row(values: Array) -> Array:
        return np.bincount(rows, values, b.size)

    def move(solve: Solve, aim: Any) -> tuple[_Move, float]:
        """Newton's step to slacks·prices = aim, and how much of it keeps both positive."""
        dx, du = solve(-pull, by_row(signs * aim / slacks) - misfit)
        ds = -signs * du[rows]
        dp = (aim - prices * ds) / slacks - prices
        steepest = -min((ds / slacks).min(initial=0), (dp / prices).min(initial=0))
        return _Move(dx, du, ds, dp), _NEAR_BOUNDARY / max(steepest, _NEAR_BOUNDARY)

    left = 1.0
    for _ in range(_MOST_STEPS):
        pull, misfit = transposed @ u + c, G @ x - b - softness * u
        gap = inner(slacks, prices)
        value = abs(inner(c, x) + inner(u, misfit + softness * u / 2))
        if not math.isfinite(gap + value + length(x)):
            return
        yield x, u, max(gap / value, left) if value else math.inf
        if gap <= _ROUNDING * value and left <= _ROUNDING:
            return
        solve = factor(softness + by_row(prices / slacks))
        step, share = move(solve, 0.0)
        if rows.size:
            reached = inner(slacks + share * step.slacks, prices + share * step.prices)
            aim = (reached / gap) ** 3 * gap / rows.size - step.slacks * step.prices
            step, share = move(solve, aim)
        x, u, slacks, prices = (
            a + share * d for a, d in zip((x, u, slacks, prices), step, strict=True)
        )
        left *= 1 - share
