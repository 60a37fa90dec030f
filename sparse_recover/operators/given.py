"""The matrix behind an operator, where the user gave one or it is very sparse."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, with_precision
from sparse_recover.operators.algebra import (
    Adjoint,
    Product,
    Scalar,
    Sum,
    factors_of,
    split_multiple,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.pointwise import Diagonal, Gather
from sparse_recover.operators.products import is_large_single
from sparse_recover.operators.stack import Stack

# A matrix with at most this many entries may be formed unasked.
MOST_DENSIFIED = 250_000
# So may one with this many columns, which take as many products.
FEW_COLUMNS = 16
_LONGEST_ROW = 24


def remembered(find: Callable[..., Any]) -> Callable[..., Any]:
    """Keep `find(op, *details)` on the operator, so that a re-solve does not look again."""

    @functools.wraps(find)
    def recall(op: Operator, *details: Any) -> Any:
        findings = op.__dict__.setdefault("_findings", {})
        if (key := (find.__name__, *details)) not in findings:
            findings[key] = find(op, *details)
        return findings[key]

    return recall


@remembered
def explicit_matrix(op: Operator) -> Any:
    """The dense or sparse matrix of `op`, if the user gave one and at most scaled or sliced it."""
    factors = factors_of(op)
    matrices = [_given_matrix(factor) for factor in factors]
    if all(matrix is None for matrix in matrices):
        return None
    for k, factor in enumerate(factors):
        if matrices[k] is None and not isinstance(factor, Scalar | Diagonal | Gather):
            return None
    # A product of two thin matrices, such as Aᴴ A, can be far larger than both.
    given = [matrix.size for matrix in matrices if matrix is not None]
    if len(given) > 1 and op.shape[0] * op.shape[1] > max(sum(given), MOST_DENSIFIED):
        return None
    pairs = zip(factors, matrices, strict=True)
    parts: list[Any] = [
        f.sparse_matrix() if m is None else with_precision(m, False) for f, m in pairs
    ]
    return functools.reduce(lambda left, right: left @ right, parts)


def known_matrix(op: Operator) -> Any:
    """`explicit_matrix`, or else the sparse one that needs no probing; None if there is neither."""
    matrix = explicit_matrix(op)
    return op.sparse_matrix() if matrix is None else matrix


def column_of(op: Operator, j: int, unit: complex = 1.0) -> Array:
    x = np.zeros(op.shape[1], type(unit))
    x[j] = unit
    return op.apply(x)


def formed_columns(op: Operator) -> Array:
    """The dense matrix of an operator with few columns."""
    return np.array([*map(op.apply, np.eye(op.shape[1]))]).T


def stored_matrix(op: Operator) -> Any:
    """`explicit_matrix` for those who read it through `multiply`, so that single stays single."""
    match factors_of(op):
        case [Matrix(A=A)] if is_large_single(A):
            return A
    return explicit_matrix(op)


def _given_matrix(op: Operator) -> Any:
    if isinstance(op, Matrix):
        return op.A
    if isinstance(op, Stack):
        return _stacked(op)
    is_given = isinstance(inner := op.H, Matrix | Stack)
    return matrix.conj().T if is_given and (matrix := _given_matrix(inner)) is not None else None


@remembered
def _stacked(stack: Stack) -> Any:
    """Given matrices on top of each other: dense, unless any is sparse or sees only a slice."""
    blocks: list[Any] = []
    for block in stack.blocks:
        match split_multiple(block):
            case multiple, [Matrix(A=np.ndarray() as A)]:
                blocks.append(A if multiple == 1 else multiple * with_precision(A, False))
            case _, [Matrix()] | [Matrix(), Gather()]:
                blocks.append(block.sparse_matrix())
            case _:
                return None
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.vstack(blocks)
    return scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in blocks], format="csr")


def has_short_rows(op: Operator) -> bool:
    """Whether each factor has a few entries to a row, so that `sparse_matrix` is small."""
    match op:
        case Scalar() | Diagonal() | Gather() | Gradient():
            return True
        case Matrix() if scipy.sparse.issparse(op.A):
            return bool(op.A.count_nonzero(axis=1).max() <= _LONGEST_ROW)
        case Adjoint(inner=Gather() as gather):
            return gather.row_gain is not None
        case Product(factors=parts) | Stack(blocks=parts):
            return all(map(has_short_rows, parts))
        case Sum():
            return has_short_rows(op.left) and has_short_rows(op.right)
    return False
