"""Tell whether equalities hold data that were rounded to single precision.

The type does not tell, since CVXPY widens its constants.
"""

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Zero
from scipy.sparse import issparse

from sparse_recover.arrays import Array, real_view, with_precision
from sparse_recover.modeling.tree import nodes

_SAMPLE, _LEAST_FILLED = 256, 4


def has_rounded_equalities(problem: cp.Problem) -> bool:
    """They are judged together: a loop may have written the rows, and one's error moves all."""
    data = (
        leaf.value
        for constraint in problem.constraints
        if isinstance(constraint, Equality | Zero)
        for leaf in nodes(constraint)
        if isinstance(leaf, cp.Constant | cp.Parameter) and leaf.size <= constraint.size
    )
    return sum(_filled(values) for values in data if not issparse(values)) >= _LEAST_FILLED


def _filled(values: Array) -> int:
    """How many need the last digits of single precision; none if they are finer, or round."""
    values = np.ravel(values)
    parts = real_view(np.array(with_precision(values[values != 0][:_SAMPLE], False)))
    bits = parts.view(np.uint64)
    # Whole numbers that single precision holds exactly were not rounded by it.
    are_whole = not (parts % 1).any() and 4 * np.count_nonzero(abs(parts) <= 2**24) >= parts.size
    if np.bitwise_or.reduce(bits) % 2**29 or are_whole:
        return 0
    count = int(np.count_nonzero(bits % 2**32))
    return count if 3 * count >= np.count_nonzero(parts) else 0
