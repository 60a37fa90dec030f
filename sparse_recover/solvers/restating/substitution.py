"""Put a variable that an equality defines, as in r == A @ x - y, in the terms that use it."""

from dataclasses import replace

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import product, scaled, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.restating.rewrite import simplified

# More are likely a recurrence, whose unrolled maps would grow with each step.
_MOST_DEFINITIONS = 3


def substituted(form: Form) -> Restatement | None:
    """A variable that must have exact zeros or bounds stays, since its definition has neither."""
    definitions = [term for term in form.terms if term.is_equality and not term.sole]
    if len(definitions) > _MOST_DEFINITIONS or len(form.terms) == 1:
        return None
    for definition in definitions:
        for block, op in definition.maps.items():
            is_basis = op.row_gain and op.row_gain == op.column_gain and op.clinear
            is_alike = definition.is_complex == form.unknowns[block].is_complex
            # A linear term would leave a constant, which changes what `tol` is relative to.
            is_plain = form.shaping_term(block) is None and block not in form.linear
            if is_basis and is_alike and is_plain:
                return _without(form, definition, block)
    return None


def _without(form: Form, definition: Term, block: int) -> Restatement:
    own = definition.maps[block]
    inverse = scaled(own.H, 1 / (own.row_gain or 1))
    maps = {
        k: product(-inverse, unrestricted(op)) for k, op in definition.maps.items() if k != block
    }
    level = None if definition.offset is None else inverse.apply(definition.offset)
    kept = [k for k in range(len(form.unknowns)) if k != block]
    others = [k for k, term in enumerate(form.terms) if term is not definition]
    changed = (simplified(_put_in(form.terms[k], block, maps, level), form) for k in others)
    terms, undoings = zip(*changed, strict=True)
    restated = replace(form, terms=terms).on_blocks(kept)

    def into(point: Point) -> Point:
        return Point([point.x[k] for k in kept], [])

    def back(point: Point) -> Point:
        x = [*point.x[:block], form.unknowns[block].zeros(), *point.x[block:]]
        x[block] -= inverse.apply(definition.residual(x))
        duals = {k: undo(y) for k, undo, y in zip(others, undoings, point.duals, strict=True)}
        pull = form.adjoint(block, duals)
        price = definition.zeros() if pull is None else -inverse.apply_adjoint(pull)
        return Point(x, [duals.get(k, price) for k in range(len(form.terms))])

    return Restatement(restated, into, back, is_delicate=True)


def _put_in(term: Term, block: int, maps: dict[int, Operator], level: Array | None) -> Term:
    """The term with Σ maps[k] x[k] + level in place of the block."""
    if block not in term.maps:
        return term
    outer = unrestricted(term.maps[block])
    whole = {k: op for k, op in term.maps.items() if k != block}
    for k, op in maps.items():
        part = product(outer, op)
        whole[k] = unrestricted(whole[k]) + part if k in whole else part
    offset = term.offset
    if level is not None:
        shift = cast(outer.apply(level), term.is_complex)
        offset = -shift if offset is None else offset - shift
    return replace(term, maps=whole, offset=offset, offset_source=None)
