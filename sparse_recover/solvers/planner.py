"""Which algorithms to run, in order. Each is prepared only if those before it fall short."""

from collections.abc import Iterator

from sparse_recover.operators.given import stored_matrix
from sparse_recover.solvers.coefficients.planning import coefficient_steps
from sparse_recover.solvers.coefficients.sparse_finish import with_sparse_finish
from sparse_recover.solvers.denoising import (
    find_variation,
    line_denoising,
    nested_variation,
    tv_denoising,
)
from sparse_recover.solvers.explicit.factor import is_large_and_sparse
from sparse_recover.solvers.explicit.flat_matrices import with_matrices_hidden
from sparse_recover.solvers.explicit.planning import working_sets, working_sets_in_basis
from sparse_recover.solvers.explicit.regression import block_descent
from sparse_recover.solvers.explicit.slope import slope_steps
from sparse_recover.solvers.explicit.spike_finish import with_spike_finish
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.general.splitting import splitting
from sparse_recover.solvers.interior import banded_interior_point, dense_interior_point, dense_steps
from sparse_recover.solvers.interior.few_columns import few_columns
from sparse_recover.solvers.iterate import Method
from sparse_recover.solvers.projected_dantzig import projected_dantzig
from sparse_recover.solvers.restating.even_bounds import with_even_bounds
from sparse_recover.solvers.restating.projecting import without_free_block
from sparse_recover.solvers.restating.unweighting import unweighted
from sparse_recover.solvers.subset.planning import subset_search

_MOST_PROJECTED, _LEAST_TRIED = 5000, 200
# On a large sparse matrix, a larger support is found sooner by first-order steps.
_MOST_FACTORED_SUPPORT = 2000


def plan(form: Form, tol: float, patience: int | None = None) -> Iterator[Method]:
    """`patience` limits the iterations of the general algorithm."""
    if not all(term.function.is_convex for term in form.terms):
        yield subset_search(form)
        return
    exact = working_sets(form) or working_sets_in_basis(form)
    is_sparse = bool(exact) and is_large_and_sparse(stored_matrix(form.terms[-1].maps[0]))
    descent = block_descent(form, tol) if not exact or is_sparse else None
    descent = descent or slope_steps(form, tol)
    if descent:
        yield descent
    if exact and descent:
        # Where descent fails, the weight is tiny, and is best approached afresh from larger ones.
        yield banded_interior_point(form, 1) or exact.afresh(_MOST_FACTORED_SUPPORT)
        yield from filter(None, [coefficient_steps(form, tol)])
    elif exact or (descent and dense_steps(form)):
        yield from filter(None, [exact or few_columns(form)])
        if dense_steps(form):
            yield dense_interior_point(form)
    elif (change := without_free_block(form)) and (steps := _on_orthonormal(change.form, tol)):
        yield change.around(steps)
    else:
        yield from _others(form, tol)
    yield general(form, tol).at_most(patience)


def _others(form: Form, tol: float) -> Iterator[Method]:
    """Each cheap method runs for as long as the next would take to set up, or to finish."""
    most = dense_steps(form)
    # With no curvature, first-order steps mostly take thousands of iterations on a dense matrix.
    is_curved = any(term.function.is_smooth for term in form.terms)
    if (growth := few_columns(form)) and not (is_curved and with_matrices_hidden(form)):
        yield growth
    trial = most if most is None or is_curved else (most - _LEAST_TRIED) // 2
    if (trial is None or trial > 0) and (hidden := with_matrices_hidden(form)):
        light, steps = hidden
        for method in (*_specialists(light, tol), general(light, tol)):
            yield method.at_most(trial or steps)
    elif most is None:
        yield from _specialists(form, tol)
    elif is_curved:
        yield general(form, tol).at_most(most)
    if most is not None:
        yield dense_interior_point(form)


def _specialists(form: Form, tol: float) -> Iterator[Method]:
    # Under a ball, plain TV's own exact step is the quicker.
    most_balls = 0 if find_variation(form) else 1
    method = line_denoising(form) or tv_denoising(form, tol)
    if method := method or banded_interior_point(form, most_balls):
        yield method
    elif change := unweighted(form):
        yield from map(change.steering, nested_variation(change.form))
    elif method := projected_dantzig(form, tol) or coefficient_steps(form, tol):
        yield with_spike_finish(form, method, tol)
    else:
        yield from nested_variation(form)


def _on_orthonormal(form: Form, tol: float) -> Method | None:
    """A method that needs no more of the data term than orthonormal rows, or its norm."""
    if method := coefficient_steps(form, tol):
        return with_spike_finish(form, method, tol)
    is_onto = any(term.offset is not None and term.maps[0].row_gain for term in form.terms)
    return general(form, tol).at_most(_MOST_PROJECTED) if is_onto else None


def general(form: Form, tol: float) -> Method:
    if change := unweighted(form) or with_even_bounds(form):
        return change.steering(splitting(change.form))
    return with_spike_finish(form, with_sparse_finish(form, splitting(form), tol), tol)
