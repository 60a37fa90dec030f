"""Spikes under photon noise, or beside a background: Newton's method on fetched columns.

Each round adds a column from every peak of the gradient, solves the lasso that the loss's
quadratic model makes of the columns held, and searches along the way there.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, inner
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import FEW_COLUMNS
from sparse_recover.operators.stack import Stack
from sparse_recover.solvers.explicit.fetched import FetchedSet, peaks
from sparse_recover.solvers.explicit.lasso import lasso_iterates
from sparse_recover.solvers.explicit.working_set import largest
from sparse_recover.solvers.form import Form, Point, Term, split_by
from sparse_recover.solvers.functions import Box, Norm1, Poisson, SumSquares

_MOST_ROUNDS, _MOST_HALVINGS, _LEAST_GROWTH = 150, 30, 100
# Below this share of its count, an intensity's loss goes on as a parabola.
_FAINT = 1e-4
# A zero count has no curvature, and is given this share of the brightest count's.
_LEAST_CURVATURE = 1e-3
_ROUNDING = 1e-13


class SpikeModel(NamedTuple):
    """A smooth `fit` to the blocks end to end, each entry with a weight and perhaps a sign."""

    fit: Term
    block: int
    weights: Array
    is_signed: Array

    @property
    def operator(self) -> Operator:
        return Stack([op.H for _, op in sorted(self.fit.maps.items())]).H


def spike_model(form: Form) -> SpikeModel | None:
    """None unless one `block` is made sparse, and the others have a few entries in all."""
    fits = [term for term in form.terms if not term.is_shaping]
    sizes = [unknown.size for unknown in form.unknowns]
    if form.linear or len(fits) != 1 or sum(sizes) - max(sizes) > FEW_COLUMNS:
        return None
    fit, block = fits[0], int(np.argmax(sizes))
    is_real = not fit.is_complex and not any(unknown.is_complex for unknown in form.unknowns)
    is_smooth = isinstance(f := fit.function, Poisson) and bool(f.counts.any())
    is_smooth = is_smooth or (isinstance(f, SumSquares) and len(sizes) > 1)
    if not (is_real and is_smooth and len(fit.maps) == len(sizes)):
        return None
    shaping = {min(term.maps): term.function for term in form.terms if term is not fit}
    if block not in shaping or len(shaping) < len(form.terms) - 1:
        return None
    # Signed spikes meet the bound that keeps a dark pixel's intensity from going negative.
    if isinstance(fit.function, Poisson) and not isinstance(shaping[block], Box):
        return None
    weights, is_signed = [], []
    for k, size in enumerate(sizes):
        match f := shaping.get(k, Norm1(0.0)):
            case Norm1(group=1) | Box(is_nonneg=True):
                weights.append(np.full(size, f.weights))
                is_signed.append(np.full(size, isinstance(f, Norm1)))
            case _:
                return None
    return SpikeModel(fit, block, np.concatenate(weights), np.concatenate(is_signed))


def newton_rounds(form: Form, model: SpikeModel, A: Operator) -> Iterator[Point]:
    """`A` stands in for the model's operator."""
    fit, weights, x = model.fit, model.weights, np.zeros(form.size)
    z, first = -fit.data, sum(unknown.size for unknown in form.unknowns[: model.block])
    spikes = slice(first, first + form.unknowns[model.block].size)
    # The first model is taken at a perfect fit, since x = 0 may predict no counts at all.
    perfect = fit.function.anchor() + fit.zeros()
    _, slope, curvature = _expansion(fit, perfect)
    slope += curvature * (z - perfect)
    for done in range(_MOST_ROUNDS):
        pull = -A.apply_adjoint(slope)
        excess = np.where(model.is_signed, np.abs(pull), pull) - weights
        if not done:
            held = FetchedSet(A, np.pad(pull[spikes], (first, x.size - spikes.stop)))
        excess[held.columns] = 0
        excess[spikes] *= peaks(excess[spikes], fit.maps[model.block].dims)
        if (new := largest(excess, max(_LEAST_GROWTH, int(np.count_nonzero(x))))).size:
            held.add(new)
        if not (columns := held.columns).size:
            return
        # With each sign fixed for the round, signed and unsigned entries are alike.
        signs = np.where(model.is_signed & (np.where(x, x, pull) < 0), -1.0, 1.0)[columns]
        atoms = scipy.sparse.diags_array(signs * held.norms[columns]) @ held.atoms
        sizes, root = np.abs(x[columns]), np.sqrt(curvature)
        matrix, target = (atoms * root).T, root * (sizes @ atoms) - slope / root
        matrix = matrix.tocsc() if held.is_sparse else matrix
        solves = lasso_iterates(matrix, target, weights[columns], True, sizes)
        move = deque(solves, maxlen=1)[0][0] - sizes
        way, cost = move @ atoms, inner(weights[columns], move)
        share = _step_length(fit, z, way, cost) if done else 1.0
        fall = -inner(slope, way) - cost
        x[columns], z = signs * (sizes + share * move).clip(0), z + share * way
        value, slope, curvature = _expansion(fit, z)
        yield _point(form, fit, x, slope)
        if done and share * fall <= _ROUNDING * (value + inner(weights, np.abs(x))):
            return


def _expansion(fit: Term, z: Array) -> tuple[float, Array, Array]:
    """The loss's value, gradient and positive curvature at z."""
    f = fit.function
    if isinstance(f, SumSquares):
        return f.value(z), f.curvature * z, np.full(z.size, f.curvature)
    assert isinstance(f, Poisson)
    is_dark = f.counts == 0
    near = np.where(is_dark, 1.0, np.maximum(z, _FAINT * f.counts))
    slope, curvature = f.weights * (1 - f.counts / near), f.weights * f.counts / near**2
    beyond = np.where(is_dark, z, z - near)
    value = f.value(near * ~is_dark) + inner(beyond, slope + curvature * beyond / 2)
    least = _LEAST_CURVATURE * np.mean(f.weights) / f.counts.max()
    return value, slope + curvature * beyond, np.maximum(curvature, least)


def _step_length(fit: Term, z: Array, way: Array, cost: float) -> float:
    """The first of 1, ½, ¼, … that lowers the objective, whose penalty changes by `cost`."""
    before = _expansion(fit, z)[0]
    for share in 0.5 ** np.arange(_MOST_HALVINGS):
        if _expansion(fit, z + share * way)[0] + share * cost <= before + _ROUNDING * abs(before):
            return float(share)
    return 0.0


def _point(form: Form, fit: Term, x: Array, slope: Array) -> Point:
    blocks = split_by(x.copy(), form.unknowns)
    duals = [
        slope if term is fit else -fit.maps[min(term.maps)].apply_adjoint(slope)
        for term in form.terms
    ]
    return Point(blocks, duals)
