"""How both sides of a race are timed."""

import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """One case of a race. Errors are computed outside both solvers."""

    case: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float
    our_error: float = 0.0
    allowed_error: float = 0.0

    @property
    def ratio(self):
        return self.peer_seconds / self.our_seconds

    @property
    def verdict(self):
        if not self.our_error <= self.allowed_error:
            return "INACCURATE"
        return "met" if self.ratio >= self.target else "MISSED"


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
