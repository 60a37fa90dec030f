"""Recognise ℓ1 in an orthonormal basis beside one Euclidean data term, and pace its solver."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Map
from sparse_recover.operators.algebra import factors_of, product
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.multi_coil import MultiCoil
from sparse_recover.operators.virtual_coils import virtual_coils
from sparse_recover.operators.wavelet_samples import fused
from sparse_recover.solvers.coefficients.change_of_basis import on_coefficients, penalty_and_data
from sparse_recover.solvers.coefficients.solver import CoefficientSolver, CoilSolver
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Norm1, Norm2Ball, SumSquares
from sparse_recover.solvers.general.fitting import is_onto
from sparse_recover.solvers.general.layout import lay_out
from sparse_recover.solvers.iterate import Iterate, Method

_PATIENCE = 5000
_LONG, _MOST_SINGLE_STEPS, _LEAST_SINGLE_GAP = 200, 1500, 3e-5
# The step is revised after each epoch; the first two also set its floor.
_EPOCH, _FLOOR_EPOCHS = 4, 2
# Later epochs are this share of the steps so far, so that the slow modes stand out.
_EPOCH_SHARE = 0.25
# The gap is not measured again until it could have reached tol, falling at the lesser of this
# rate and this multiple of its mean rate so far.
_FASTEST_DECAY, _SPURT = 0.8, 2.5
# A solve takes about ten iterations for each unit of step·‖K‖². Up to this, that costs less than
# fitting a circulant to a blur and taking its FFTs.
_LONGEST_PLAIN_STEP = 12


def coefficient_steps(form: Form, tol: float) -> Method | None:
    if (terms := penalty_and_data(form)) is None:
        return None
    penalty, data = terms
    f, g, W, K = penalty.function, data.function, penalty.maps[0], data.maps[0]
    if not (isinstance(f, Norm1) and f.group == 1 and np.all(f.weights)) or data.is_equality:
        return None
    has_projection = is_onto(K, penalty.is_complex, data.is_complex)
    if has_projection and not K.column_gain and isinstance(g, SumSquares | Norm2Ball):
        name = "Douglas–Rachford"
    elif isinstance(g, SumSquares | Norm2Ball) and _needs_no_preconditioner(form, penalty, data):
        name = "primal–dual"
    else:
        return None
    description = f"{name} steps on the coefficients, for ℓ1 in an orthonormal basis"

    def solve(restated: Form) -> Method:
        return Method(description, lambda warm: _run(restated, K.norm, warm.point, tol))

    return on_coefficients(form, penalty, data, fused(product(K, W.H)), solve)


def _run(form: Form, norm: float, start: Point | None, tol: float) -> Iterator[Iterate]:
    """Coils' samples are mixed first, after which most of their duals can take longer steps."""
    penalty, data = form.terms
    assert data.offset is not None
    if (coils := virtual_coils(data.maps[0])) is None:
        return _iterates(CoefficientSolver(form, norm, start), tol)

    def converted(point: Point, convert: Map) -> Point:
        return replace(point, duals=[*point.duals[:1], *map(convert, point.duals[1:])])

    data = replace(data, maps={0: coils.operator}, offset=coils.mix(data.offset))
    start = start and converted(start, coils.mix)
    is_plain = penalty.is_complex and isinstance(factors_of(coils.operator)[0], MultiCoil)
    kind = CoilSolver if is_plain and isinstance(data.function, SumSquares) else CoefficientSolver
    solver = kind(replace(form, terms=(penalty, data)), norm, start, coils.shares)
    return (it.mapped(lambda point: converted(point, coils.unmix)) for it in _iterates(solver, tol))


def _iterates(solver: CoefficientSolver, tol: float) -> Iterator[Iterate]:
    due, epoch_end = 1.0, _EPOCH
    for count in range(1, _PATIENCE + 1):
        solver.advance()
        if is_due := count >= due:
            figures = solver.figures()
            error = max(figures[1:])
            decay = min(_FASTEST_DECAY, _SPURT * (1 - math.log(min(error, 1) or 1)) / count)
            due = count + min(math.log(max(error / tol, 1)) / decay, 4 + count / 2)
        yield Iterate.reckoned(solver.point, 1, figures, is_due)
        if count == epoch_end:
            solver.revise_norm()
            solver.hasten(count)
            solver.revise_step(count <= _FLOOR_EPOCHS * _EPOCH)
            epoch_end += max(_EPOCH, int(_EPOCH_SHARE * count))
        is_worn = count == _MOST_SINGLE_STEPS or (count == _LONG and solver.is_coarse())
        if is_worn or error < max(tol / 4, _LEAST_SINGLE_GAP):
            solver.widen()


def _needs_no_preconditioner(form: Form, penalty: Term, data: Term) -> bool:
    K = data.maps[0]
    is_blur = K.spectrum is None and any(isinstance(factor, Blur) for factor in factors_of(K))
    if is_blur and isinstance(data.function, SumSquares):
        assert isinstance(penalty.function, Norm1)
        assert data.offset is not None
        pull = np.abs(penalty.image([form.unknowns[0].cast(K.apply_adjoint(data.offset))]))
        weight = np.mean(penalty.function.weights) / data.function.curvature
        if 0 < pull.mean() <= _LONGEST_PLAIN_STEP * weight:
            return True
    return lay_out(form, 0).is_plain and K.norm > 0
