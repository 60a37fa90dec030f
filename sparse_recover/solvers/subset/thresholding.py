"""Hard thresholding: exact for orthonormal columns, and the step of a pursuit for others."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.least_squares import conjugate_gradients
from sparse_recover.solvers.subset.design import Design, prepare
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem, best_so_far

# How far conjugate gradients reduce the gradient while the support is still changing.
_ROUGH = 1e-3
_MOST_CG_STEPS = 1000
_MOST_HALVINGS = 30
_LEAST_PROGRESS = 1e-9


def hard_threshold(problem: SubsetProblem) -> Incumbent:
    """The optimum when Aᴴ A is a multiple of the identity."""
    A, y = problem.A, problem.y
    assert A.column_gain
    scale = np.sqrt(A.column_gain)
    full = A.apply_adjoint(y) / A.column_gain
    support = _largest(problem, full * scale, length(y - A.apply(full)) ** 2, 1.0, problem.k)
    x = problem.zero().x
    x[support] = full[support]
    size = np.count_nonzero(x[problem.counted])
    value = float(problem.objective(size, length(y - A.apply(x)) ** 2))
    return Incumbent(x, value, bound=value)


def hard_thresholding_pursuit(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Take a gradient step, keep the largest entries and refit them, until they repeat.

    The step is halved whenever the objective would not fall. Only products with A are needed.
    """
    return best_so_far(problem, _pursue(problem))


def _pursue(problem: SubsetProblem) -> Iterator[Incumbent | None]:
    design = yield from prepare(problem)
    support = np.flatnonzero(~problem.counted)
    x, residual, best = yield from _refit(design, support, problem.zero().x, _ROUGH)
    yield best
    penalised = problem.objective(problem.k, 1) > problem.objective(0, 1)
    halvings = 0
    gradient = design.correlate(residual)
    while halvings < _MOST_HALVINGS:
        step = 0.5**halvings
        offset = length(residual) ** 2 - step * length(gradient) ** 2
        # Left to a penalty alone, the first step would let in every column that leaks signal.
        most = min(problem.k, 2 * np.flatnonzero(x).size + 1) if penalised else problem.k
        support = _largest(problem, x + step * gradient, offset, step, most)
        if np.array_equal(support, np.flatnonzero(x)):
            break
        trial, trial_residual, point = yield from _refit(design, support, x, _ROUGH)
        if point.value < best.value * (1 - _LEAST_PROGRESS) - problem.negligible:
            x, residual, best, halvings = trial, trial_residual, point, 0
            gradient = design.correlate(residual)
            yield best
        else:
            halvings += 1
    # Twice, since the first accurate fit shows which entries are only rounding.
    for _ in range(2):
        support = np.flatnonzero((abs(x) ** 2 > 100 * problem.negligible) | ~problem.counted)
        x, residual, point = yield from _refit(design, support, x, 0.0)
    yield point


def _largest(problem: SubsetProblem, target: Array, offset: float, step: float, most: int) -> Array:
    """The best support of at most `most`, if the error is `offset` + ‖x − target‖² / `step`."""
    squares = abs(target) ** 2 / step
    useful = (squares > problem.negligible) & (~problem.nonneg | (target.real > 0))
    candidates = np.flatnonzero(useful & problem.counted)
    if candidates.size > most:
        candidates = candidates[np.argpartition(-squares[candidates], most)[:most]]
    candidates = candidates[np.argsort(-squares[candidates], kind="stable")]
    kept = useful & ~problem.counted
    lost = ~kept
    lost[candidates] = False
    # Summed from the small end, so that large entries do not swamp the choice among small ones.
    tails = np.cumsum(np.append(squares[lost].sum(), squares[candidates[::-1]]))[::-1]
    kept[candidates[: problem.objective(np.arange(tails.size), offset + tails).argmin()]] = True
    return np.flatnonzero(kept)


def _refit(
    design: Design, support: Array, start: Array, reduction: float
) -> Generator[None, None, tuple[Array, Array, Incumbent]]:
    """Least squares on `support`, less any entries that come out with the wrong sign."""
    while True:
        x = np.zeros_like(start)
        if isinstance(design.matrix, np.ndarray):
            part = yield from design.restricted(support)
            x[support], residual = yield from _least_squares(part, start[support], reduction)
        else:
            x[support] = start[support]
            scales = np.zeros_like(design.scales)
            scales[support] = design.scales[support]
            x, residual = yield from _least_squares(replace(design, scales=scales), x, reduction)
        negative = design.nonneg[support] & (x[support].real < 0)
        if not negative.any():
            return x, residual, design.incumbent(support, x[support], length(residual) ** 2)
        support, start = support[~negative], x


def _least_squares(
    design: Design, x: Array, reduction: float
) -> Generator[None, None, tuple[Array, Array]]:
    """The solution and its residual, by conjugate gradients from `x`."""
    steps = conjugate_gradients(design.apply, design.correlate, design.y - design.apply(x))
    change, residual, size = next(steps)
    enough = max(reduction**2 * size, design.problem.negligible / 100)
    for _ in range(_MOST_CG_STEPS):
        if size <= enough:
            break
        change, residual, size = next(steps, (change, residual, 0.0))
        yield
    return x + change, residual
