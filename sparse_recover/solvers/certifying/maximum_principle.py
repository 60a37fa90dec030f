"""Where the optimum of TV beside a robust, entrywise fit must lie."""

import numpy as np

from sparse_recover.arrays import Array, inner
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Huber, Norm1, Poisson


def obeys_maximum_principle(form: Form, fit: Term) -> bool:
    """Whether an optimum lies within the range of the data, as clipping to it harms no term."""
    f = fit.function
    is_entrywise = isinstance(f, Poisson) or (isinstance(f, Huber | Norm1) and f.group == 1)
    if not (is_entrywise and fit.is_direct) or fit.is_complex:
        return False
    return all(term is fit or _is_variation(term) for term in form.terms)


def worst_pull(fit: Term, z: Array, residual: Array) -> float:
    """The most that ⟨residual, z − z*⟩ can then be, where z is `fit`'s argument."""
    offset = fit.data
    y = offset + fit.function.anchor()
    return inner(residual, z + offset - np.where(residual > 0, y.min(), y.max()))


def _is_variation(term: Term) -> bool:
    match term.function, term.sole and factors_of(term.sole[1]), term.offset:
        case Norm1(), [Gradient()], None:
            return True
    return False
