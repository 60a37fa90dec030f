"""The positive root of a rising function, whose scale is only roughly known."""

import math
from collections.abc import Callable
from functools import cache

import scipy.optimize

# The search goes this far from its guess, in the logarithm.
_FURTHEST = 24.0


def positive_root(
    rising: Callable[[float], float], guess: float, stride: float = 2.0
) -> float | None:
    """None if there is none. The first `stride` is in the logarithm, and later ones grow."""
    if not 0 < guess < math.inf:
        return None
    at = cache(lambda log: rising(guess * math.exp(log)))
    is_low, start = at(0) < 0, 0.0
    while abs(start) < _FURTHEST:
        end = start + (stride if is_low else -stride)
        if (at(end) < 0) != is_low:
            return guess * math.exp(scipy.optimize.brentq(at, start, end, xtol=1e-11))
        start, stride = end, min(4 * stride, 2.0)
    return None
