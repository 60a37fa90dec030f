"""Hand a Form to a conic solver, as a real problem in which everything is of order one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, rms
from sparse_recover.modeling.affine_rules import UnknownAtomError
from sparse_recover.modeling.conic_solvers import accuracy_options, solve_as_written
from sparse_recover.operators.algebra import OnReal
from sparse_recover.operators.lowering import MOST_NONZEROS, TooLargeError, real_matrix
from sparse_recover.operators.split_rows import joined_parts, split_parts
from sparse_recover.solvers import functions as fn
from sparse_recover.solvers.driving.driver import Settings
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.general.penalties import first_penalties
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.scales import distance_worth, entry_sizes, first_guess, value_at
from sparse_recover.solvers.snapping import snap


def method(form: Form, solver: str, settings: Settings, reason: str) -> Method:
    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        if form.terms and (point := _solve(form, solver, settings)):
            yield Iterate(lambda: point)

    return Method(f"{solver} on sparse matrices, {reason}", iterates)


def _solve(form: Form, solver: str, settings: Settings) -> Point | None:
    guess = first_guess(form)
    rhos = first_penalties(form, guess)
    largest = max(map(rms, guess)) or 1.0
    units = [np.maximum(rms(x) or largest, _plausible_sizes(form, k)) for k, x in enumerate(guess)]
    scalings = [
        np.tile(unit, 1 + u.is_complex) for unit, u in zip(units, form.unknowns, strict=True)
    ]
    x = [cp.Variable(u.size * (1 + u.is_complex)) for u in form.unknowns]
    costs: list[tuple[float, cp.Expression]] = []
    sets: list[cp.Constraint] = []
    links, scales = [], []
    for term in form.terms:
        matrices = {
            k: _matrix(form, term, k) @ scipy.sparse.diags_array(scalings[k]) for k in term.maps
        }
        scale = math.sqrt(sum(np.sum(m.data**2) for m in matrices.values()) / term.size)
        scale = max(scale, term.offset_norm / math.sqrt(term.size)) or 1.0
        z = cp.Variable(term.size * (1 + term.is_complex))
        offset = 0 if term.offset is None else _parts(term.offset, term.is_complex) / scale
        links.append(sum((m / scale) @ x[k] for k, m in matrices.items()) - offset == z)
        weight, cost, constraints = _spell(term, z, scale)
        costs.append((weight, cost))
        sets += constraints
        scales.append(scale)
    for k, c in form.linear.items():
        size = rms(c := units[k] * c)
        costs.append((size, _parts(c, form.unknowns[k].is_complex) / size @ x[k]))
    # The weakest cost is usually the regulariser, to which the optimum is proportional.
    unit = min((weight for weight, _ in costs if weight), default=1.0)
    objective = sum(weight / unit * cost for weight, cost in costs)
    problem = cp.Problem(cp.Minimize(objective), links + sets)
    solution = solve_as_written(problem, solver, accuracy_options(solver, settings))
    if solution.status not in cp.settings.SOLUTION_PRESENT:
        return None
    values = [
        size * _joined(np.zeros(v.size) if v.value is None else v.value, u.is_complex)
        for size, v, u in zip(units, x, form.unknowns, strict=True)
    ]
    duals = [
        _joined(link.dual_value, term.is_complex) * (unit / scale)
        for link, term, scale in zip(links, form.terms, scales, strict=True)
    ]
    return snap(
        form, Point(values, duals), [rhos[form.shaping_term(k) or 0] for k in range(len(x))]
    )


def _plausible_sizes(form: Form, block: int) -> Array:
    """The first guess follows the longest columns, and misses an intercept of centred data.

    A short column's entry can be far larger, unless a constraint or a penalty holds it.
    """
    count = form.unknowns[block].size
    sizes = np.full(count, entry_sizes(form, block))
    worth = sum(value_at(term, term.offset_norm) for term in form.terms if term.offset_norm)
    for term in form.terms:
        f = term.function
        if block not in term.maps or term.offset is not None or not sizes.any():
            continue
        if term.has_cost:
            sizes = np.minimum(
                sizes,
                distance_worth(term, worth, sizes.min() or 1.0) / (term.maps[block].norm or 1),
            )
        elif not (term.is_direct and isinstance(f, fn.Box) and f.is_nonneg):
            return np.zeros(count)
    # Too small a unit does less harm than too large a one.
    return sizes / (10 * math.sqrt(count))


def _matrix(form: Form, term: Term, block: int) -> scipy.sparse.csr_array:
    op = term.maps[block]
    is_complex = form.unknowns[block].is_complex
    return real_matrix(
        op.inner if isinstance(op, OnReal) and not is_complex else op, is_complex, term.is_complex
    )


def _parts(values: Array, is_complex: bool) -> Array:
    return split_parts(values) if is_complex else values.real


def _joined(parts: Array, is_complex: bool) -> Array:
    return joined_parts(parts) if is_complex else parts


def _spell(term: Term, z: cp.Variable, scale: float) -> tuple[float, Any, Sequence[cp.Constraint]]:
    """The term's function at scale·z, as a weight, a cost of order one, and constraints."""

    def norms(group: int) -> cp.Expression:
        rows = group * (1 + term.is_complex)
        return (
            cp.abs(z) if rows == 1 else cp.norm(cp.reshape(z, (rows, z.size // rows), "C"), axis=0)
        )

    def total(weights: Any, parts: cp.Expression) -> tuple[float, Any]:
        top = float(np.max(weights))
        return top, cp.sum(cp.multiply(weights / top, parts)) if top else 0

    match f := term.function:
        case fn.Norm1():
            return *total(scale * f.weights, norms(f.group)), []
        case fn.Norm1Ball():
            top, norm = total(scale * f.norm.weights, norms(f.norm.group))
            return 0, 0, [norm <= f.radius / top] if top else []
        case fn.SortedNorm1():
            return scale * f.weights[0], _sums_of_largest(f, norms(f.group)), []
        case fn.NormInf():
            return scale * f.weight, cp.max(norms(f.group)), []
        case fn.Bounded():
            return 0, 0, [norms(f.group) <= f.bounds / scale]
        case fn.SumSquares():
            return scale**2 * f.curvature / 2, cp.sum_squares(z), []
        case fn.Norm2():
            return scale * f.weight, cp.norm(z), []
        case fn.Norm2Ball():
            return 0, 0, [cp.norm(z) <= f.radius / scale if f.radius else z == 0]
        case fn.NuclearNorm():
            whole = parts = cp.reshape(z, (-1, term.size // f.rows), "C")
            if term.is_complex:
                whole = cp.hstack([parts, cp.vstack([-parts[f.rows :], parts[: f.rows]])]) / 2
            return scale * f.weight, cp.normNuc(whole), []
        case fn.Budget():
            weight, cost, rules = _spell(replace(term, function=f.loss), z, scale)
            return 0, 0, [cost <= f.level / weight, *rules]
        case fn.Huber():
            return *total(scale**2 * f.weights, cp.huber(norms(f.group), f.knee / scale)), []
        case fn.Hinge():
            top = float(np.max(f.below + f.above))
            sides = cp.multiply(-f.below / top, z), cp.multiply(f.above / top, z)
            return scale * top, cp.sum(cp.maximum(*sides)), []
        case fn.SquaredHinge():
            return *total(scale**2 * f.weights, cp.square(cp.pos(z))), []
        case fn.Poisson():
            return *total(scale * f.weights, cp.kl_div(f.counts / scale, z)), []
        case fn.Box():
            ends = [
                (sign, np.broadcast_to(end, z.shape)) for sign, end in ((-1, f.lower), (1, f.upper))
            ]
            bounds = [
                sign * z[finite] <= sign * end[finite] / scale
                for sign, end in ends
                if (finite := np.isfinite(end)).any()
            ]
            return *total(scale * f.weights, cp.abs(z)), bounds
    raise UnknownAtomError(f)


def _sums_of_largest(f: fn.SortedNorm1, sizes: cp.Expression) -> cp.Expression:
    """The norm over its first weight. CVXPY's own `dotsort` takes far more memory."""
    if 3 * f.conic_rows > MOST_NONZEROS:
        raise TooLargeError(
            f"A sorted norm takes {f.conic_rows:,} rows in a conic solver, which is past the "
            f'limit of {MOST_NONZEROS:,} non-zeros. Use solver="auto".'
        )
    shares = f.drops / f.weights[0]
    ranks = np.flatnonzero(shares)
    cuts = cp.Variable(ranks.size)
    above = cp.pos(cp.reshape(sizes, (-1, 1), "C") - cp.reshape(cuts, (1, -1), "C"))
    return (shares[ranks] * (ranks + 1)) @ cuts + cp.sum(above @ shares[ranks])
