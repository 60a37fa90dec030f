"""Adding, dropping and swapping columns of a fit that keeps its overlaps."""

from collections.abc import Generator, Iterator

import numpy as np

from sparse_recover.arrays import Array, squared, times
from sparse_recover.kernels import kernel
from sparse_recover.solvers.subset.design import Design, lengths
from sparse_recover.solvers.subset.fit import LEAST_REMAINDER, Fit

# How many columns are forced in, or out, to leave a local minimum.
_KICKS = (1, 2, 4)

Steps = Generator[Fit | None, None, Fit]


def descend(fit: Fit) -> Steps:
    """Take the best single move until none helps."""
    while True:
        moved = next((other for other in _neighbours(fit) if improves(other.value, fit)), None)
        if moved is None:
            return fit
        fit = moved
        yield fit


def _neighbours(fit: Fit) -> Iterator[Fit]:
    """The best addition, removal and swap that should help, most promising first."""
    objective, error = fit.design.problem.objective, fit.squared_error
    moves: list[tuple[float, int | None, int | None]] = []
    if fit.size < fit.design.problem.k and (gains := fit.gains()).any():
        moves.append((objective(fit.size + 1, error - gains.max()), None, int(gains.argmax())))
    if fit.size:
        place = _weakest(fit)
        moves.append((objective(fit.size - 1, error + fit.losses[place]), place, None))
        assert fit.overlaps is not None
        gains, places = best_swaps(fit, fit.design, fit.overlaps, fit.correlations, fit.remainders)
        gains[fit.support] = -np.inf
        j = int(gains.argmax())
        moves.append((objective(fit.size, error - gains[j]), int(places[j]), j))
    for value, leaving, entering in sorted(moves, key=lambda move: move[0]):
        if improves(value, fit):
            other = fit if leaving is None else fit.dropped(leaving)
            yield (other if entering is None else other.added(entering)).settled()


def escape(best: Fit) -> Steps:
    """Leave a local minimum by forcing a few columns in or out and descending again."""
    kicks = [(kick, count) for count in _KICKS for kick in (_overfilled, _replaced)]
    turn = failures = 0
    while failures < len(kicks):
        kick, count = kicks[turn % len(kicks)]
        fit = kick(best, count)
        yield None
        if set(fit.support) != set(best.support):
            fit = yield from descend(fit)
        turn, failures = turn + 1, failures + 1
        if improves(fit.value, best):
            best, failures = fit, 0
            yield best
    return best


def _overfilled(fit: Fit, count: int) -> Fit:
    """Add the best columns, then drop the weakest."""
    size = fit.size
    fit = _filled(fit, count, np.empty(0, int))
    while fit.size > size:
        fit = fit.dropped(_weakest(fit)).settled()
    return fit


def _replaced(fit: Fit, count: int) -> Fit:
    """Drop the weakest columns, then add the best others."""
    support, size = fit.support, fit.size
    while fit.size > max(size - count, 0):
        fit = fit.dropped(_weakest(fit)).settled()
    return _filled(fit, size - fit.size, support)


def _filled(fit: Fit, count: int, barred: Array) -> Fit:
    for _ in range(count):
        gains = fit.gains()
        gains[barred] = 0
        if gains.any():
            fit = fit.added(int(gains.argmax())).settled()
    return fit


def _weakest(fit: Fit) -> int:
    return int(np.where(fit.counted, fit.losses, np.inf).argmin())


def improves(value: float, fit: Fit) -> bool:
    """Whether `value` beats the fit by more than rounding, which could otherwise make a cycle."""
    problem = fit.design.problem
    distance = max(fit.squared_error**0.5 - 2 * problem.negligible**0.5, 0)
    return bool(value < problem.objective(fit.size, distance**2))


def best_swaps(
    fit: Fit, design: Design, overlaps: Array, correlations: Array, remainders: Array
) -> tuple[Array, Array]:
    """For each column, the fall in squared error from its best swap, and whose place it takes."""
    places = np.flatnonzero(fit.counted)
    weights = fit.weights[:, places]
    # Row i is the direction, in the basis, that leaves the span with column i.
    directions = (weights / lengths(weights)).T
    gains, winners = np.full(remainders.size, -np.inf), np.zeros(remainders.size, int)
    _score_swaps(
        directions.conj() @ overlaps,
        directions @ fit.projections,
        places,
        correlations,
        remainders,
        design.nonneg,
        gains,
        winners,
    )
    return gains, winners


@kernel
def _score_swaps(
    shares: Array,
    freed: Array,
    places: Array,
    correlations: Array,
    remainders: Array,
    nonneg: Array,
    gains: Array,
    winners: Array,
) -> None:
    for i in range(freed.size):
        part, place = freed[i], places[i]
        loss = squared(part)
        for j in range(gains.size):
            correlation = correlations[j] + times(shares[i, j], part)
            remainder = remainders[j] + squared(shares[i, j])
            gain = squared(correlation) / remainder - loss
            allowed = (remainder > LEAST_REMAINDER) & (not nonneg[j] or correlation.real > 0)
            if allowed & (gain > gains[j]):
                gains[j], winners[j] = gain, place
