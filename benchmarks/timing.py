"""How both sides of a race are timed."""

import math
import statistics
import time
from dataclasses import dataclass
from functools import partial

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """One case of a race. Its error is computed outside both solvers, or None if they differ."""

    case: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float
    our_error: float | None
    allowed_error: float = 0.0
    by_hand_seconds: float | None = None

    @property
    def ratio(self):
        return self.peer_seconds / max(self.our_seconds, self.by_hand_seconds or 0)

    @property
    def verdict(self):
        verdict = "met" if self.ratio >= self.target else "missed"
        if self.our_error is None:
            return f"{verdict}, time only"
        return verdict if self.our_error <= self.allowed_error else "INACCURATE"

    def __str__(self):
        ours = " / ".join(map(_in_ms, filter(None, (self.our_seconds, self.by_hand_seconds))))
        # Rounded down, so that no miss looks like its target.
        ratio = f"{math.floor(10 * self.ratio) / 10}×"
        cells = self.case, self.peer, _in_ms(self.peer_seconds), ours, ratio, f"{self.target:g}×"
        return f"| {' | '.join(cells)} | {self.verdict} |"


def _in_ms(seconds):
    return f"{1e3 * seconds:,.{1 if seconds >= 1e-3 else 2}f}"


def timed(job, budget=1.5, most=30):
    """The median seconds of `job()` after a warm-up, and its result."""
    result = job()
    seconds = []
    while not seconds or (sum(seconds) < budget and len(seconds) < most):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def fewest_iterations(solve, is_accurate, most=20_000):
    """The least count, within 5%, at which a peer's `solve(count)` is accurate, or None."""
    low, high = 0, 8
    while not is_accurate(solve(high)):
        if high >= most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > max(1, high // 20):
        middle = (low + high) // 2
        low, high = (low, middle) if is_accurate(solve(middle)) else (middle, high)
    return high


def seconds_when_accurate(solve, is_accurate):
    """The time of a peer's `solve(tolerance)` at the loosest accurate one, to a factor of three."""
    for tolerance in np.logspace(-2, -12, 21):
        if is_accurate(solve(tolerance)):
            return timed(partial(solve, tolerance))[0]
    raise RuntimeError("The peer is not accurate at any tolerance.")
