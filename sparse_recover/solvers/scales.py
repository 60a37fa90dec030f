"""The units of a problem: a first guess at the unknown, and the size of each term's dual."""

import math
import weakref
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, gaussian, inner, length
from sparse_recover.operators.algebra import unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import explicit_matrix, remembered
from sparse_recover.operators.norms import column_norms
from sparse_recover.solvers.form import Form, Term, Unknown, cast
from sparse_recover.solvers.structure import after_synthesis
from sparse_recover.solvers.weights import weights_apart

_ZERO_COLUMN = 1e-14
_PROBES = 8


_sizes: weakref.WeakKeyDictionary[Form, list[float]] = weakref.WeakKeyDictionary()


def first_guess(form: Form) -> list[Array]:
    """For each block, its share of a rough fit to the term that has most data."""
    guess: list[Array | None] = [None] * len(form.unknowns)
    for term in sorted(form.terms, key=_data_held, reverse=True):
        unset = [block for block in term.maps if guess[block] is None]
        if unset and (target := _target(term)) is not None:
            for block in unset:
                share = target / len(term.maps) if len(term.maps) > 1 else target
                guess[block] = _rough_fit(term.maps[block], share, form.unknowns[block])
    blocks = [u.zeros() if x is None else x for u, x in zip(form.unknowns, guess, strict=True)]
    _sizes[form] = [max(length(x), _unweighted_size(form, k)) for k, x in enumerate(blocks)]
    return blocks


def _data_held(term: Term) -> tuple[bool, int]:
    """A constant, such as a prior mean, says nothing of how the unknown varies."""
    if term.offset is None:
        return False, 0
    varies = np.ndim(term.function.anchor()) or (term.offset != term.offset[0]).any()
    return bool(varies), term.size


def _unweighted_size(form: Form, block: int) -> float:
    """A rough fit to weighted data follows only the heaviest, which may be the faintest."""
    sizes = [0.0]
    for term in form.terms:
        if term.offset is None or block not in term.maps:
            continue
        if apart := weights_apart(term.maps[block]):
            # A row is faint only if every block's weight on it is, unlike those of optical flow.
            found = filter(None, map(weights_apart, term.maps.values()))
            op, heaviest = apart[1], np.max([np.abs(weights) for weights, _ in found], axis=0)
            data = term.offset / np.where(apart[0], np.copysign(heaviest, apart[0]), np.inf)
            fit = _rough_fit(op, data, form.unknowns[block]) if data.any() else None
            sizes.append(0.0 if fit is None else length(fit))
    return max(sizes)


def natural_sizes(form: Form) -> list[float]:
    """The norm that the data suggest for each block."""
    if form not in _sizes:
        first_guess(form)
    return _sizes[form]


def entry_sizes(form: Form, block: int) -> Array | float:
    """For each entry, the size at which its column alone is as long as the data; zero if unknown.

    Where columns have their own units, a single natural size would suit only the longest.
    """
    pull: Any = 0.0
    for term in form.terms:
        if term.offset_norm and block in term.maps:
            pull = np.hypot(pull, _lengths(unrestricted(term.maps[block])) / term.offset_norm)
    return 1 / np.where(pull > 0, pull, np.inf)


@remembered
def _lengths(op: Operator) -> Array | float:
    """Roughly those of the columns; zero where unknown, or only rounding."""
    if explicit_matrix(op) is not None:
        norms = column_norms(op).reshape(-1)
    elif op.spectrum is not None:
        return op.norm
    elif op.is_explicit:
        probes = (gaussian(op.shape[0], complex=False, seed=seed) for seed in range(_PROBES))
        norms = np.sqrt(sum(np.abs(op.apply_adjoint(probe)) ** 2 for probe in probes) / _PROBES)
    else:
        return 0.0
    return norms * (norms > _ZERO_COLUMN * norms.max())


def value_at(term: Term, distance: float) -> float:
    """Roughly the term's value when its argument is this far from the best."""
    each = distance / math.sqrt(term.size)
    return term.size * each * term.function.slope(each, term.size)


def distance_worth(term: Term, value: float, distance: float) -> float:
    """The inverse of `value_at` from a first `distance`, for slopes constant to proportional."""
    for _ in range(12):
        distance *= math.sqrt(value / value_at(term, distance)) if distance else 0.0
    return distance


def _target(term: Term) -> Array | None:
    target = term.function.anchor() + (0.0 if term.offset is None else term.offset)
    return cast(target + term.zeros(), term.is_complex) if np.any(target) else None


def _rough_fit(op: Operator, target: Array, unknown: Unknown) -> Array | None:
    """The best constant if that explains most of the data, and the best multiple of Kᴴ(rest)."""
    if not op.column_gain and (found := after_synthesis(op, unknown)):
        instrument, synthesis, image = found
        fit = _rough_fit(instrument, target, image)
        return (
            None if fit is None else unknown.cast(synthesis.apply_adjoint(fit)) / synthesis.norm**2
        )
    level: complex = 0.0
    back = unknown.cast(op.apply_adjoint(target))
    if not op.column_gain:
        flat = op.apply(np.ones(unknown.size))
        overlap = back.sum()
        is_seen = length(flat) * length(target) > 1e-3 * length(back) * math.sqrt(unknown.size)
        if is_seen and abs(overlap) > 0.7 * length(flat) * length(target):
            level = (overlap if op.clinear else overlap.real) / inner(flat, flat)
            back = unknown.cast(op.apply_adjoint(target - level * flat))
    if gain := op.column_gain or (op.row_gain if op.clinear else None):
        return level + back / gain
    square = length(op.apply(back)) ** 2
    return level + back * (inner(back, back) / square if square else 0) if square or level else None
