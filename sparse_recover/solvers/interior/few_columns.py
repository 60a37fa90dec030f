"""Interior points on a growing few of a wide matrix's columns, for an answer that is sparse.

This serves what descent does not: losses with a kink, and constraints such as a simplex.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import Identity
from sparse_recover.operators.given import FEW_COLUMNS, explicit_matrix, known_matrix
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.norms import column_norms
from sparse_recover.solvers.form import Form, Point, Term, Unknown
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.solvers.interior.dense import MOST_COPIED, dense_interior_point
from sparse_recover.solvers.interior.saddle import is_entrywise
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

_FIRST_COLUMNS, _LEAST_COLUMNS, _MOST_ROUNDS = 40, 500, 25
# The multiplications in one step's normal equations. With fewer, all the columns are cheap.
_LEAST_WORK, _MOST_WORK = 3e8, 2e9
# From this residual on, a point is near enough to say which columns are used or missing.
_NEAR = 1e-3
_TIE = 1e-9


def few_columns(form: Form) -> Method | None:
    sizes = [unknown.size for unknown in form.unknowns]
    block, size = int(np.argmax(sizes)), max(sizes)
    place = form.shaping_term(block)
    if size < _LEAST_COLUMNS or form.size - size > FEW_COLUMNS or place is None:
        return None
    own, others = form.terms[place], [t for k, t in enumerate(form.terms) if k != place]
    box = Box(weights=f.weights) if isinstance(f := own.function, Norm1) else f
    if not (isinstance(box, Box) and own.is_shaping and is_entrywise(form)):
        return None
    if np.any(box.anchor()) or not np.any(box.weights) | np.any(np.equal(box.lower, 0)):
        return None
    fits = [term for term in others if term.size > FEW_COLUMNS]
    if not all(op.is_explicit and op.is_real for term in others for op in term.maps.values()):
        return None
    if not fits or any(_is_unsuited(term, block) for term in fits):
        return None
    rows = sum(term.size for term in others)
    most = min(size / 3, math.sqrt(_MOST_WORK / rows), MOST_COPIED / rows)
    if most < 2 * _FIRST_COLUMNS or min(rows, size) * rows * size < _LEAST_WORK:
        return None
    description = "an interior-point method on a growing set of columns"
    return Method(description, lambda _: _Growth(form, block, own, box).iterates(int(most)))


def _is_unsuited(fit: Term, block: int) -> bool:
    """A few columns may be unable to meet many constraints."""
    op = fit.maps.get(block)
    return fit.function.restricts or op is None or explicit_matrix(op) is None


class _Growth:
    """`box` is the function of the `block`'s `own` term."""

    def __init__(self, form: Form, block: int, own: Term, box: Box) -> None:
        self._form, self._block, self._own = form, block, own
        self._lower, self._upper, self._weights = (
            np.full(own.size, values) for values in (box.lower, box.upper, box.weights)
        )
        seeing = (term for term in form.terms if term is not own and block in term.maps)
        self._matrices = {term: known_matrix(term.maps[block]) for term in seeing}
        self._fit = max(self._matrices, key=lambda term: term.size)
        norms = column_norms(self._fit.maps[block]).reshape(-1)
        self._norms = np.where(norms > 0, norms, norms.max() or 1.0)

    def iterates(self, most: int) -> Iterator[Iterate]:
        data, back = self._fit.data, self._fit.maps[self._block].apply_adjoint
        columns = _top(self._excess(back(data - data.mean()), 0.0), _FIRST_COLUMNS)
        for _ in range(_MOST_ROUNDS):
            for iterate in dense_interior_point(self._restricted(columns)).iterates(WarmStart()):
                iterate = iterate.mapped(partial(self._spread, columns))
                if iterate.residual is not None and iterate.residual <= _NEAR:
                    point = iterate.point()
                    pull = point.duals[self._form.terms.index(self._own)]
                    excess = self._excess(pull, (1 + _TIE) * self._weights)
                    if missing := int(np.count_nonzero(np.delete(excess, columns) > 0)):
                        break
                yield iterate
            else:
                return
            used = int(np.count_nonzero(point.x[self._block]))
            # Of many columns that are alike, few stay in use.
            kept = columns[_top(excess[columns], min(2 * used + _FIRST_COLUMNS, columns.size))]
            # Those that nearly want to join come too, since each round starts afresh.
            growth = min(max(missing, _FIRST_COLUMNS // 2), kept.size, most - kept.size)
            if growth < min(missing, kept.size // 4):
                return
            excess[columns] = -np.inf
            columns = np.union1d(kept, _top(excess, growth))

    def _excess(self, pull: Array, weights: Array | float) -> Array:
        """How far the pull on each unit column exceeds what holds its entry at zero."""
        up, down = (
            np.where(self._upper > 0, pull, -np.inf),
            np.where(self._lower < 0, -pull, -np.inf),
        )
        return (np.maximum(up, down) - weights) / self._norms

    def _restricted(self, columns: Array) -> Form:
        form, block, terms = self._form, self._block, []
        for term in form.terms:
            if term is self._own:
                box = Box(self._lower[columns], self._upper[columns], self._weights[columns])
                term = replace(term, function=box, maps={block: Identity(columns.size)})
            elif term in self._matrices:
                part = self._matrices[term][:, columns]
                op = Matrix(part.toarray() if scipy.sparse.issparse(part) else part)
                term = replace(term, maps={**term.maps, block: op})
            terms.append(term)
        unknowns = list(form.unknowns)
        unknowns[block] = Unknown(columns.size, is_complex=False)
        linear = {k: c[columns] if k == block else c for k, c in form.linear.items()}
        return Form(tuple(unknowns), tuple(terms), linear)

    def _spread(self, columns: Array, point: Point) -> Point:
        """A restricted point as one of the form. Its own term's dual is the pull of the others."""
        form, block, x = self._form, self._block, list(point.x)
        x[block] = form.unknowns[block].zeros()
        x[block][columns] = point.x[block]
        duals = dict(enumerate(point.duals))
        del duals[place := form.terms.index(self._own)]
        pushed = form.adjoint(block, duals)
        assert pushed is not None
        duals[place] = -pushed - form.linear.get(block, 0)
        return Point(x, [duals[k] for k in range(len(form.terms))])


def _top(values: Array, count: int) -> Array:
    return np.sort(np.argpartition(values, -count)[-count:])
