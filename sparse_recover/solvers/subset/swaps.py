"""Local search by adding, dropping and swapping columns, for designs of any width.

Moves are made within a pool of a few hundred promising columns. A pass over the whole design
then scores every possible move and refills the pool, until no move anywhere helps.
"""

from collections.abc import Generator, Iterator

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.subset.design import (
    MOST_ENTRIES,
    Design,
    prepare,
    require_columns,
    require_room,
)
from sparse_recover.solvers.subset.fit import LEAST_REMAINDER, Fit, gains_from
from sparse_recover.solvers.subset.greedy import grow
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem, best_so_far
from sparse_recover.threads import kernel

_POOL = 192
# How many columns are forced in, or out, to leave a local minimum.
_KICKS = (1, 2, 4)
# A move must lower the objective by this fraction, so that rounding cannot make a cycle.
_LEAST_PROGRESS = 1e-12
# The multiplications in one block of a pass over the design.
_BLOCK_WORK = 2**30

Steps = Generator[Fit | None, None, Fit]


def swap_search(problem: SubsetProblem) -> Iterator[Incumbent]:
    """End at a subset that no single addition, removal or swap improves.

    Under sign constraints, only the most promising move of each kind is tried.
    """

    def steps() -> Iterator[Incumbent | None]:
        require_columns(problem)
        for fit in search((yield from prepare(problem)), thorough=True):
            yield fit and fit.incumbent()

    return best_so_far(problem, steps())


def search(design: Design, *, thorough: bool) -> Iterator[Fit | None]:
    """Feasible fits on pools of the design's columns, with None for a pause.

    Unless `thorough`, stop at the first subset that is a local minimum within its pool.
    """
    count = design.scales.size
    if count <= 2 * _POOL:
        fit = yield from _pooled(design, np.arange(count), np.empty(0, int))
        if thorough:
            yield from _escape(fit)
        return
    support, residual = np.empty(0, int), design.y
    # While many columns are still coming in, correlations alone are a good enough guide.
    while True:
        pool = _promising(design, abs(design.correlate(residual)), support)
        fit = yield from _pooled(design, pool, support)
        previous, support, residual = support, pool[fit.support], fit.residual
        if np.setdiff1d(support, previous).size <= support.size // 4:
            break
    while thorough:
        before = fit
        pool = _promising(design, (yield from _scores(design, fit, support)), support)
        fit = yield from _escape((yield from _pooled(design, pool, support)))
        support = pool[fit.support]
        if not _improves(fit.value, before):
            return


def _promising(design: Design, scores: Array, support: Array) -> Array:
    """The columns of the next pool, in order."""
    extra = min(_POOL + support.size, 1 + MOST_ENTRIES // (4 * design.y.size), scores.size)
    top = np.argpartition(scores, -extra)[-extra:]
    return np.unique(np.concatenate([top, support, np.flatnonzero(~design.counted)]))


def _pooled(design: Design, pool: Array, support: Array) -> Steps:
    """A local minimum within `pool`, starting from `support`."""
    empty = Fit.empty((yield from design.restricted(pool)), overlaps=True)
    best = yield from empty.extended(np.searchsorted(pool, support))
    yield best
    for fit in grow(best, Fit.gains):
        best = fit if fit.value < best.value else best
        yield fit
    return (yield from _descend(best))


def _descend(fit: Fit) -> Steps:
    """Take the best single move until none helps."""
    while True:
        moved = next((other for other in _neighbours(fit) if _improves(other.value, fit)), None)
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
        gains, places = _swaps(fit, fit.design, fit.overlaps, fit.correlations, fit.remainders)
        gains[fit.support] = -np.inf
        j = int(gains.argmax())
        moves.append((objective(fit.size, error - gains[j]), int(places[j]), j))
    for value, leaving, entering in sorted(moves, key=lambda move: move[0]):
        if _improves(value, fit):
            other = fit if leaving is None else fit.dropped(leaving)
            yield (other if entering is None else other.added(entering)).settled()


def _escape(best: Fit) -> Steps:
    """Leave a local minimum by forcing a few columns in or out and descending again."""
    kicks = [(kick, count) for count in _KICKS for kick in (_overfilled, _replaced)]
    turn = failures = 0
    while failures < len(kicks):
        kick, count = kicks[turn % len(kicks)]
        fit = kick(best, count)
        yield None
        if set(fit.support) != set(best.support):
            fit = yield from _descend(fit)
        turn, failures = turn + 1, failures + 1
        if _improves(fit.value, best):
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


def _improves(value: float, fit: Fit) -> bool:
    return value < fit.value * (1 - _LEAST_PROGRESS) - fit.design.problem.negligible


def _scores(design: Design, fit: Fit, support: Array) -> Generator[None, None, Array]:
    """For each column of the whole design, minus the objective after its best move into `fit`."""
    vectors = np.vstack([fit.basis, fit.residual])
    count = design.scales.size
    require_room(len(vectors), count)
    step = max(8, _BLOCK_WORK // (count * design.y.size)) if design.is_explicit else 1
    products = np.empty((len(vectors), count), vectors.dtype)
    for start in range(0, len(vectors), step):
        products[start : start + step] = design.correlate(vectors[start : start + step])
        yield
    overlaps, correlations = products[:-1], products[-1]
    remainders = (design.scales > 0) - np.einsum("ij,ij->j", overlaps.conj(), overlaps).real
    problem, size = design.problem, fit.size
    gains, _ = _swaps(fit, design, overlaps, correlations, remainders)
    values = problem.objective(size, fit.squared_error - gains)
    if size < problem.k:
        errors = fit.squared_error - gains_from(design, correlations, remainders)
        values = np.minimum(values, problem.objective(size + 1, errors))
    values[support] = np.inf
    return -values


def _swaps(
    fit: Fit, design: Design, overlaps: Array, correlations: Array, remainders: Array
) -> tuple[Array, Array]:
    """For each column, the fall in squared error from its best swap, and whose place it takes."""
    places = np.flatnonzero(fit.counted)
    weights = fit.weights[:, places]
    # Row i is the direction, in the basis, that leaves the span with column i.
    directions = (weights / np.sqrt((abs(weights) ** 2).sum(axis=0))).T
    gains, winners = np.full(remainders.size, -np.inf), np.zeros(remainders.size, int)
    _best_swaps(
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
def _best_swaps(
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
        loss = (part * part.conjugate()).real
        for j in range(gains.size):
            correlation = correlations[j] + shares[i, j] * part
            remainder = remainders[j] + (shares[i, j] * shares[i, j].conjugate()).real
            gain = (correlation * correlation.conjugate()).real / remainder - loss
            allowed = (remainder > LEAST_REMAINDER) & (not nonneg[j] or correlation.real > 0)
            if allowed & (gain > gains[j]):
                gains[j], winners[j] = gain, place
