"""Mehrotra's predictor–corrector method for a saddle point with bounded duals."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparse_recover.arrays import Array, inner, length

_MOST_STEPS = 80
_NEAR_BOUNDARY = 0.99
_ROUNDING, _TINY = 1e-17, 1e-12
# With no feasible point to head for, x runs off, to where rounding would hide the violation.
# Only a slope may lead it that far, since its ray shows that the objective is unbounded.
_ASTRAY = 1e8
# How far a ball's softness may change in a step, relatively.
_LEAST_GROWTH, _MOST_GROWTH = -0.8, 4.0

# From f and g to the dx and du with Gᵀ du = f and G dx − d·du = g.
Solve = Callable[[Array, Array], tuple[Array, Array]]
# From d, which is not negative, to that.
Factor = Callable[[Array], Solve]


class Saddle(NamedTuple):
    """min over x of ⟨c, x⟩ + max of ⟨u, Gx − b⟩ − ½ Σ softness·u² over lower ≤ u ≤ upper.

    Where `ball` is not zero, the softness is that multiple for which ‖ball·(Gx − b)‖ = 1.
    """

    G: Any
    c: Array
    b: Array
    softness: Array
    lower: Array
    upper: Array
    ball: Array


class _Move(NamedTuple):
    x: Array
    u: Array
    slacks: Array
    prices: Array
    softness: Array | float


def follow_path(problem: Saddle, factor: Factor) -> Iterator[tuple[Array, Array, float]]:
    """Yield x, u and their relative error, for a problem whose answer is of order one."""
    G, c, b, softness, lower, upper, ball = problem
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
        growth = 0.0
        if size:
            # The residual is softness·u, and its length must come to one.
            slope = (ball * softness / size) ** 2 * u
            growth = -(math.log(size) + inner(slope, du)) / max(1 + inner(slope, softer[1]), _TINY)
            growth = min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)
            dx, du = dx + growth * softer[0], du + growth * softer[1]
        ds = -signs * du[rows]
        dp = (aim - prices * ds) / slacks - prices
        steepest = -min((ds / slacks).min(initial=0), (dp / prices).min(initial=0))
        step = _Move(dx, du, ds, dp, growth * softness * in_ball if size else 0.0)
        return step, _NEAR_BOUNDARY / max(steepest, _NEAR_BOUNDARY)

    left, in_ball = 1.0, ball > 0
    has_ball = in_ball.any()
    for _ in range(_MOST_STEPS):
        pull, misfit = transposed @ u + c, G @ x - b - softness * u
        gap = inner(slacks, prices)
        value = abs(inner(c, x) + inner(u, misfit + softness * u / 2))
        is_astray = left * length(x) > _ASTRAY and inner(c, x) >= -length(c)
        if is_astray or not math.isfinite(gap + value + length(x)):
            return
        size = length(ball * softness * u) if has_ball else 0.0
        yield x, u, max(gap / value, left, abs(size - has_ball)) if value else math.inf
        if gap <= _ROUNDING * value and left <= _ROUNDING:
            return
        solve = factor(softness + by_row(prices / slacks))
        if size:
            softer = solve(np.zeros(x.size), softness * u * in_ball)
        step, share = move(solve, 0.0)
        if rows.size:
            reached = inner(slacks + share * step.slacks, prices + share * step.prices)
            aim = (reached / gap) ** 3 * gap / rows.size - step.slacks * step.prices
            step, share = move(solve, aim)
        x, u, slacks, prices, softness = (
            a + share * d for a, d in zip((x, u, slacks, prices, softness), step, strict=True)
        )
        left *= 1 - share
