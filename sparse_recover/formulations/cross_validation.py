"""Score falling weights until well past the best, on held-out rows or otherwise."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.mapping import mapper
from sparse_recover.threads import run_split, serial_blas

FOLDS = 10
# The path is followed a stretch at a time, until the score has risen this far above its least.
_PER_DECADE, _STRETCH, _MOST_DECADES, _RISE = 10, 5, 12, 1.2
# Past this share of the rows, a fit all but interpolates and no longer changes.
_SATURATED = 0.9
# Past this share, each step is dear and overfits more, so this smaller rise is enough.
_DENSE, _DENSE_RISE = 0.6, 1.08
_PASSES_PER_FOLD = 10
# On a smaller matrix the folds spend their time in Python, where threads only hinder each other.
_LEAST_THREADED = 30_000

# Weights → their scores, and the share of the possible support that the last one fills.
Scores = Callable[[Array], tuple[Array, float]]


def cross_validate(
    fold: Callable[[tuple[Any, Array]], tuple[Array, float]],
    splits: Sequence[Any],
    entries: int,
    candidates: float | Array,
    executor: Any = None,
) -> tuple[Array, Array]:
    """The weights tried, and each split's errors as a column, for a matrix of `entries`.

    `fold` scores a split and some weights. `candidates` are the weights, or one to descend from.
    """
    errors: list[Array] = []
    with mapper(fold, executor) as map_round:

        def score(weights: Array) -> tuple[Array, float]:
            trials = [(split, weights) for split in splits]
            is_threaded = executor is None and entries >= _LEAST_THREADED
            work = _PASSES_PER_FOLD * len(splits) * entries * is_threaded
            with serial_blas():
                parts = run_split(lambda i, j: map_round(trials[i:j]), len(splits), work)
            found, filled = zip(*itertools.chain(*parts), strict=True)
            errors.append(np.nan_to_num(np.column_stack(found), nan=np.inf, posinf=np.inf))
            return errors[-1].sum(axis=1), min(filled)

        if isinstance(candidates, np.ndarray):
            score(candidates)
        else:
            candidates, _ = descend(score, candidates)
    return candidates, np.concatenate(errors)


def descend(score: Scores, top: float) -> tuple[Array, Array]:
    """Weights falling from `top` until well past the best, and their scores."""
    weights, scores = np.zeros(0), np.zeros(0)
    while len(weights) < (_MOST_DECADES if top else 1) * _PER_DECADE:
        # The first stretch is longer, since the score can rise before it falls.
        steps = len(weights) + np.arange(_STRETCH if len(weights) else _PER_DECADE)
        more = top * 10.0 ** (-steps / _PER_DECADE)
        found, filled = score(more)
        weights = np.append(weights, more)
        scores = np.append(scores, np.where(np.isnan(found), np.inf, found))
        settled = abs(scores[-1] - scores[-2]) <= 0.01 * scores[-1] if scores[-1] < np.inf else True
        rise = _DENSE_RISE if filled >= _DENSE and scores[-1] > scores[-2] else _RISE
        if scores[-1] >= rise * scores.min() or (filled >= _SATURATED and settled):
            break
    return weights, scores


def filled_share(x: Array, rows: int) -> float:
    """How near a solution's support is to the largest possible."""
    used = np.count_nonzero(x)
    # With rows to spare, the last few columns may be short ones that matter.
    return used / rows if rows <= x.size else float(used == x.size)


def folds(rows: int, count: int) -> list[Array]:
    """Masks of the rows that each fold holds out, the same on every call."""
    labels = np.random.default_rng(0).permutation(rows) % count
    return [labels == fold for fold in range(min(count, rows))]
