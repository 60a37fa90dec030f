"""When to check an iterate. A check costs several iterations, so each should be likely to pass."""

import math

from sparse_recover.solvers.iterate import Iterate

# An algorithm that reckons its own gap cannot see infeasibility, so it is checked in the end.
_LONGEST_TRUST = 500
_SHORTEST_WAIT = 4
# Checks come at least this often, as a multiple of the iterations so far.
_LONGEST_STRETCH = 2.5
# Well past this many iterations a check costs next to nothing, and they come closer.
_LATE, _LATE_STRETCH = 400, 1.15
# Predictions aim this far below tol, since a near miss costs another check.
_AIM = 0.8
# A check waits this share of the iterations more, if the certificate will then be sharper.
_LONGEST_DELAY = 0.2


class Schedule:
    """Predicts one algorithm's error in two ways, and checks when either says that it will pass.

    One takes it as proportional to the algorithm's residual; the other, as a power of the count.
    """

    def __init__(self, tol: float, first_check: int, longest_wait: float) -> None:
        self._tol, self._longest_wait = tol, longest_wait
        self._taken, self._due = 0, float(first_check)
        self._error = self._rate = math.inf
        self.waiting, self._sharper = 0, 0.0

    def predict(self, iterate: Iterate) -> float:
        if not iterate.residual:
            return self._error
        return iterate.residual * (1 if iterate.is_gap and not self._taken else self._rate)

    def is_due(self, iterate: Iterate) -> bool:
        self.waiting += iterate.steps
        if iterate.residual is None or self.waiting >= self._longest_wait:
            return True
        if iterate.is_gap and not self._taken:
            return iterate.residual <= self._tol or self.waiting >= _LONGEST_TRUST
        is_near = iterate.residual == 0 or self.predict(iterate) <= _AIM * self._tol
        is_due = is_near or self._taken + self.waiting >= self._due
        delay = 0 if iterate.is_gap else self._sharper - self.waiting
        is_due &= not 0 < delay <= _LONGEST_DELAY * (self._taken + self.waiting)
        return is_due and self.waiting >= max(_SHORTEST_WAIT, 0.06 * self._taken)

    def record(self, iterate: Iterate, error: float, sharper_in: float) -> None:
        self._sharper = sharper_in
        taken = self._taken + self.waiting
        stretch = min(_LONGEST_STRETCH, _LATE_STRETCH + _LATE / max(taken, 1))
        if self._taken and self.waiting and 0 < self._tol < error < self._error < math.inf:
            power = math.log(self._error / error) / math.log(taken / self._taken)
            needed = math.log(error / (_AIM * self._tol)) / max(power, 3.0)
            stretch = math.exp(min(needed, math.log(stretch)))
        elif error <= 50 * self._tol:
            # The soonest that the certificate can use the iterate's travel.
            stretch = min(stretch, 1.5)
        self._taken, self._due, self.waiting, self._error = taken, stretch * taken, 0, error
        self._rate = error / iterate.residual if iterate.residual else math.inf
