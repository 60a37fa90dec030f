"""Read a whole CVXPY problem into a Form."""

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from sparse_recover.arrays import Array, length
from sparse_recover.modeling.affine import Affine
from sparse_recover.modeling.affine_rules import AffineReader, UnknownAtomError, dense_value
from sparse_recover.modeling.bound_rules import Bound, read_bound, require_reachable
from sparse_recover.modeling.convex_rules import (
    Larger,
    Linear,
    Piece,
    as_groups,
    places_in_unordered,
    read,
)
from sparse_recover.modeling.epigraphs import Cap, caps
from sparse_recover.modeling.grouping import with_loops_joined
from sparse_recover.modeling.tree import holds_operator
from sparse_recover.solvers.form import Form, InfeasibleError, Term, Unknown
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Budget,
    Function,
    Hinge,
    Norm1,
    Norm2Ball,
    SumSquares,
)
from sparse_recover.solvers.functions.base import ROUNDED, compact
from sparse_recover.solvers.functions.groups import group_norms

# From a term's dual to its constraint's.
Convert = Callable[[Any], Any]
# The constants of a maximum's two sides are alike within this factor.
_ALIKE = 1e3
_SIGNS = {
    "nonneg": Box(lower=0.0),
    "pos": Box(lower=0.0),
    "nonpos": Box(upper=0.0),
    "neg": Box(upper=0.0),
}


@dataclass(frozen=True)
class Model:
    """A problem in standard form. Its objective is sign·(the form's + constant).

    `variables` are the form's blocks, and `caps` the variables that were left out. `duals` gives,
    for a constraint's id, its term if it has one, and the map from that term's dual to CVXPY's.
    """

    form: Form
    sign: float
    constant: float
    duals: Mapping[int, tuple[int | None, Convert]]
    variables: list[cp.Variable]
    caps: list[Cap]


def read_problem(problem: cp.Problem) -> Model:
    """Raises UnknownAtomError where there is no rule."""
    reader = _Reader(problem)
    variables = problem.variables()
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    reader.add_objective(problem.objective.expr, sign)
    lowered = [cap for cap in caps(problem) if reader.lower(cap)]
    gone = {part.id for cap in lowered for part in (cap.variable, *cap.constraints)}
    kept = [block for block, variable in enumerate(variables) if variable.id not in gone]
    for block in kept:
        reader.add_attributes(variables[block])
    for constraint in problem.constraints:
        if constraint.id not in gone:
            reader.add_constraint(constraint)
    form = Form(reader.unknowns, tuple(reader.terms), reader.slopes(), reader.inner_constant)
    form = form.on_blocks(kept) if lowered else form
    return Model(form, sign, reader.constant, reader.duals, [variables[k] for k in kept], lowered)


class _Reader:
    def __init__(self, problem: cp.Problem) -> None:
        self._problem, variables = problem, problem.variables()
        self.unknowns = tuple(Unknown(v.size, v.is_complex()) for v in variables)
        self.terms: list[Term] = []
        self.constant = self.inner_constant = 0.0
        self.duals: dict[int, tuple[int | None, Convert]] = {}
        self._linear: dict[int, Array] = {}
        # The lengths of the linear terms on each block, before any cancel.
        self._slopes = [0.0] * len(variables)
        self._blocks = {v.id: block for block, v in enumerate(variables)}
        self._affine = AffineReader(self._blocks)

    def slopes(self) -> dict[int, Array]:
        return {k: c for k, c in self._linear.items() if length(c) > 1e-14 * self._slopes[k]}

    def add_objective(self, objective: cp.Expression, sign: float) -> None:
        self._add_pieces(read(objective, sign), is_inside=False)
        self.terms = with_loops_joined(self.terms)

    def _add_pieces(self, pieces: Iterable[Piece | Linear | Larger], is_inside: bool) -> None:
        for piece in pieces:
            match piece:
                case Piece(function, argument):
                    self._add_term(function, argument)
                case Linear(weights, argument):
                    weights = np.broadcast_to(weights, argument.shape)
                    self._add_linear(weights, self._affine(argument), is_inside or piece.is_inside)
                case Larger():
                    self._add_larger(piece)

    def lower(self, cap: Cap) -> bool:
        """Put the floors in the variable's place, if the objective only presses it down."""
        block = self._blocks[cap.variable.id]
        is_pressed = block in self.slopes() and (self._linear[block] >= 0).all()
        if not is_pressed or any(block in term.maps for term in self.terms):
            return False
        weights = self._linear.pop(block).reshape(cap.variable.shape)
        first, *others = cap.constraints
        if len(cap.floors) == 2:
            share = self._add_larger(
                Larger(weights, *(cp.broadcast_to(f, weights.shape) for f in cap.floors))
            )
            self.duals[first.id] = len(self.terms) - 1, share
            for other in others:
                self.duals[other.id] = len(self.terms) - 1, lambda y: weights.ravel() - share(y)
            return True
        self._add_pieces(read(cap.lowest, weights), is_inside=True)
        if first.size == weights.size:
            self.duals[first.id] = None, lambda _: weights
        else:
            self.duals[first.id] = (
                len(self.terms) - 1,
                partial(_shared, weights.item(), *cap.floors),
            )
        return True

    def _add_linear(self, weights: Array, affine: Affine, is_inside: bool) -> None:
        weights = weights.astype(float).reshape(-1)
        if affine.constant is not None:
            constant = float(weights @ affine.constant.real)
            self.constant += constant
            self.inner_constant += (is_inside or bool(affine.maps)) * constant
        for block, op in affine.maps.items():
            slope = self.unknowns[block].cast(op.apply_adjoint(weights))
            self._linear[block] = self._linear.get(block, 0) + slope
            self._slopes[block] += length(slope)

    def _add_larger(self, piece: Larger) -> Callable[[Array], Array]:
        """One side plus a hinge. That side has the smaller constant, so that little cancels.

        Returns the map from the new term's dual to the weight that falls on the first side.
        """
        sides = [self._affine(side, finite=False) for side in (piece.first, piece.second)]
        base, other = sorted(sides, key=lambda side: (_constant_size(side), len(side.maps)))
        rise, weights = other.plus(base.times(-1.0)), piece.weights.reshape(-1)
        if base.maps and other.maps and _constant_size(other) <= _ALIKE * _constant_size(base):
            # Of two opposite slopes, as in a quantile's loss, this leaves the least linear part.
            self._add_linear(weights / 2, base.plus(other), True)
            self._append(Norm1(compact(weights / 2)), rise, False)
            return lambda y: weights / 2 + (y if other is sides[0] else -y)
        self._add_linear(weights, base, True)
        kept = np.arange(rise.size)
        if rise.constant is not None and not np.isfinite(rise.constant).all():
            if not (rise.constant < np.inf).all():
                raise ValueError("An infinite constant makes a maximum or a minimum infinite.")
            (kept,) = np.nonzero(np.isfinite(rise.constant) & (weights > 0))
        if kept.size:
            self._append(
                Hinge(0.0, compact(weights[kept])), rise.gathered((rise.size,), kept), False
            )
        return lambda y: y if other is sides[0] else weights - y

    def add_attributes(self, variable: cp.Variable) -> None:
        for name, setting in variable.attributes.items():
            if setting is None or setting is False or name == "complex":
                continue
            if name in _SIGNS:
                self._add_term(_SIGNS[name], variable)
            elif name == "bounds":
                bounds = (cp.Expression.cast_to_const(bound) for bound in variable.bounds)
                ends = (
                    np.broadcast_to(dense_value(b, finite=False), variable.shape) for b in bounds
                )
                self._add_term(Box(*map(compact, ends)), variable)
            else:
                raise UnknownAtomError(f"a variable with {name}")

    def add_constraint(self, constraint: cp.Constraint) -> None:
        if not isinstance(constraint, Equality | Zero | Inequality | NonNeg):
            raise UnknownAtomError(constraint)
        e = -constraint.expr if isinstance(constraint, NonNeg) else constraint.expr
        if e.is_constant():
            if not constraint.value():
                raise InfeasibleError(f"The constraint {constraint} has no variable, and is false.")
            return
        if isinstance(constraint, Equality | Zero):
            self._add_term(Norm2Ball(), e)
            convert: Convert | None = np.asarray
        elif e.is_affine():
            convert = self._add_ceiling(e)
        elif e.size > 1:
            convert = self._add_bounds(read_bound(e))
        else:
            convert = self._add_single_bound(e)
        if convert is not None:
            self.duals[constraint.id] = (len(self.terms) - 1, convert)

    def _add_ceiling(self, e: cp.Expression) -> Convert:
        """e ≤ 0, for an affine e."""
        affine = self._affine(e, finite=False)
        upper = 0.0 if affine.constant is None else compact(-affine.constant)
        if np.any(np.isneginf(upper)):
            raise InfeasibleError("No value lies beyond an infinite bound.")
        self._append(Box(upper=upper), Affine(affine.maps, None, affine.size), False)
        return np.asarray

    def _add_single_bound(self, e: cp.Expression) -> Convert | None:
        """As a bound on one function, or else on every entry under a maximum."""
        try:
            return self._add_sublevel(e)
        except UnknownAtomError:
            with contextlib.suppress(UnknownAtomError):
                return self._add_bounds(read_bound(e))
            raise

    def _add_sublevel(self, e: cp.Expression) -> Convert | None:
        """One function at most a constant. None if that always holds."""
        pieces = list(read(e, 1.0))
        level = self._level([piece for piece in pieces if isinstance(piece, Linear)])
        domains = [p for p in pieces if isinstance(p, Piece) and isinstance(p.function, Box)]
        varying = [p for p in pieces if not (isinstance(p, Linear) or any(p is d for d in domains))]
        piece = _joined(varying) if varying and level < np.inf else None
        require_reachable(level)
        if piece is None:
            logs = (p for p in varying if isinstance(p, Piece) and p.function.restricts)
            self._add_pieces([*domains, *(Piece(Box(0.0), p.argument) for p in logs)], False)
            return None
        bound, multiplier = self._sublevel(piece.function, level)
        self._add_pieces([*domains, Piece(bound, piece.argument)], is_inside=False)
        return multiplier

    def _level(self, pieces: list[Linear]) -> float:
        """Minus their sum. Their slopes must cancel, as in a likelihood written with logarithms."""
        scratch, sums = _Reader(self._problem), []
        for p in pieces:
            if p.argument.is_constant():
                sums.append(float(np.sum(p.weights * dense_value(p.argument, finite=False))))
            else:
                scratch._add_pieces([p], is_inside=False)
        if scratch.slopes():
            raise UnknownAtomError("a bound by a variable")
        level = -sum(sums) - scratch.constant
        return 0.0 if -ROUNDED * sum(map(abs, sums)) < level < 0 else level

    def _sublevel(self, f: Function, level: float) -> tuple[Function, Convert]:
        if known := f.sublevel(level):
            return known, lambda y: f.multiplier(y, level)
        # Conic solvers are better at a loss on plain matrices.
        if not (level and holds_operator(self._problem)):
            raise UnknownAtomError("a bound on a loss, at zero or in a model with no operator,")
        budget = Budget(f, level)
        return budget, lambda y: budget.pricing(y)[0]

    def _add_bounds(self, bound: Bound) -> Convert | None:
        """Entries, magnitudes or groups' norms at most a constant, wherever that is finite."""
        left, bounds = bound.left, bound.upper.reshape(-1)
        if left.is_affine():
            self._add_ceiling(left - bound.upper)
            return bound.back
        grouped, group = as_groups(left)
        require_reachable(bounds)
        if not (finite := np.isfinite(bounds)).any():
            return None
        if not finite.all():
            grouped = cp.reshape(grouped, (group, left.size), "C")[:, finite]
        self._add_term(Bounded(compact(bounds[finite]), group), grouped)

        def multipliers(y: Array) -> Array:
            values = np.zeros(finite.size)
            values[finite] = group_norms(y, group)
            return bound.back(values)

        return multipliers

    def _add_term(self, function: Function, argument: cp.Expression) -> None:
        self._append(function, self._affine(argument), argument.is_complex())

    def _append(self, function: Function, affine: Affine, is_complex: bool) -> None:
        if affine.constant is None:
            # CVXPY calls Fᴴ F x complex, although it may be a real x.
            maps = affine.maps.items()
            is_complex &= any(op.complex_output or self.unknowns[k].is_complex for k, op in maps)
        offset, source = (v if v is None else -v for v in (affine.constant, affine.source))
        self.terms.append(Term(function, affine.maps, offset, is_complex, source))


def _shared(weight: float, floor: cp.Expression, y: Array) -> Array:
    """The multipliers of the groups under one cap. Where all are zero, they share what is left."""
    norms = group_norms(y, y.size // floor.size)
    if y.size == floor.size == floor.args[0].size:
        norms = norms[places_in_unordered(floor.args[0])]
    return norms + max(weight - norms.sum(), 0) / floor.size


def _constant_size(affine: Affine) -> float:
    return 0.0 if affine.constant is None else length(affine.constant)


def _joined(pieces: list[Piece | Larger]) -> Piece:
    """The pieces as one function: a sum of ℓ1 norms, or of squares, is that of their stack."""
    match pieces:
        case [Piece() as piece]:
            return piece
        case [Larger(weights, z, floor)] if floor.is_constant() and not np.any(floor.value):
            return Piece(Hinge(0.0, compact(weights)), z)
    known = [piece for piece in pieces if isinstance(piece, Piece)]
    parts = [(piece.function, cp.vec(piece.argument, "C")) for piece in known]
    norms = [(f, z) for f, z in parts if isinstance(f, Norm1) and f.group == 1]
    squares = [math.sqrt(f.curvature) * z for f, z in parts if isinstance(f, SumSquares)]
    if len(squares) == len(pieces):
        return Piece(SumSquares(), cp.hstack(squares))
    if len(norms) < len(pieces):
        raise UnknownAtomError("a bound on a sum of anything but ℓ1 norms, or squares,")
    weights = np.concatenate([np.broadcast_to(f.weights, z.size) for f, z in norms])
    return Piece(Norm1(compact(weights)), cp.hstack([z for _, z in norms]))
