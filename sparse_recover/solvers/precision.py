"""Iterations start in single precision, and go on in double once rounding would show."""

import math
from collections.abc import Iterable

from sparse_recover.operators.algebra import factors_of
from sparse_recover.solvers.explicit.flat_matrices import Hidden
from sparse_recover.solvers.form import Form

# Single precision ends when a step is this short, relative to the iterate.
SHORTEST_SINGLE_STEP = 2e-6
# A method that cannot change precision on the way stays in double for a tighter tol than this.
LEAST_SINGLE_TOL = 1e-5
# Below this many unknowns, calls cost more than arithmetic.
_LEAST_UNKNOWNS = 4096
# A dense matrix with this many entries is read twice as fast, however few the unknowns.
_LEAST_ENTRIES = 200_000


def suits_single(form: Form, magnitudes: Iterable[float]) -> bool:
    """Whether it pays, and squares of the `magnitudes` stay far inside its range."""
    is_large = form.size >= _LEAST_UNKNOWNS
    factors = (f for term in form.terms for op in term.maps.values() for f in factors_of(op))
    is_large |= any(isinstance(f, Hidden) and math.prod(f.shape) >= _LEAST_ENTRIES for f in factors)
    return is_large and all(1e-10 < magnitude < 1e10 for magnitude in magnitudes if magnitude)
