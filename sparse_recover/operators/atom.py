"""The lazy CVXPY atom behind `A @ expression`."""

import math
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.lin_ops import lin_utils

from sparse_recover.arrays import Array, Shape, real_view
from sparse_recover.checks import as_array
from sparse_recover.operators.base import Operator
from sparse_recover.operators.lowering import TooLargeError, real_matrix


class Applied(AffAtom):
    """An operator applied to an expression, kept real because CVXPY requires that of new atoms.

    The arguments are the input, or its real and imaginary parts. A complex output is returned
    as two rows, real and imaginary, which `act` joins again.
    """

    def __init__(self, *arguments: Any) -> None:
        *parts, self.operator, self.output_shape, self.stacked = arguments
        super().__init__(*parts)

    def get_data(self) -> list[Any]:
        return [self.operator, self.output_shape, self.stacked]

    def name(self) -> str:
        return f"{self.operator!r} @ ({', '.join(arg.name() for arg in self.args)})"

    def shape_from_args(self) -> Shape:
        return (2, self.operator.shape[0]) if self.stacked else self.output_shape

    def sign_from_args(self) -> tuple[bool, bool]:
        return False, False

    def is_incr(self, idx: int) -> bool:
        return False

    def is_decr(self, idx: int) -> bool:
        return False

    def _supports_diffengine(self) -> bool:
        return False

    def numeric(self, values: list[Any]) -> Array:
        x, *imaginary = (v.toarray() if scipy.sparse.issparse(v) else v for v in values)
        if imaginary:
            x = np.array(x, np.result_type(x, np.complex64), order="C")
            x.imag = imaginary[0]
        y = self.operator.apply(as_array(x, "the operator's input", finite=False))
        if not self.stacked:
            return y.real.reshape(self.output_shape)
        return real_view(y.astype(np.result_type(y, np.complex64), copy=False)).reshape(-1, 2).T

    def graph_implementation(
        self, arg_objs: list[Any], shape: Shape, data: Any = None
    ) -> tuple[Any, list[Any]]:
        try:
            matrix = real_matrix(self.operator, len(arg_objs) == 2, self.stacked)
        except TooLargeError as error:
            raise TooLargeError(
                f'{error} Solve without a matrix: problem.solve(method="sparse_recover").'
            ) from None
        matrix = matrix[_fortran_order(shape)]
        size = self.operator.shape[1]
        columns = _fortran_order(self.args[0].shape)
        products = []
        for part, arg in enumerate(arg_objs):
            block = matrix[:, part * size + columns].tocsc()
            constant = lin_utils.create_const(block, block.shape, sparse=True)
            flat = lin_utils.reshape(arg, (size, 1))
            products.append(lin_utils.mul_expr(constant, flat, (block.shape[0], 1)))
        return lin_utils.reshape(lin_utils.sum_expr(products), shape), []


def act(op: Operator, expression: cp.Expression) -> cp.Expression:
    """`op @ expression`: `dims`-shaped input gives `dimsd`, and flat input gives flat output."""
    rows, columns = op.shape
    shapes = {(columns, 1): (rows, 1), (columns,): (rows,), op.dims: op.dimsd}
    if expression.shape not in shapes:
        raise ValueError(
            f"{op!r} takes an expression of shape {op.dims}, or flat in C order with {columns} "
            f"entries; got shape {expression.shape}. For an operator that does not know the "
            "shape of its input, use sr.operator(A, dims=...)."
        )
    shape = shapes[expression.shape]
    if not expression.is_complex():
        parts = [expression]
    elif op.real_input:
        raise ValueError(f"{op!r} takes only real input; apply it to a real expression.")
    else:
        parts = [cp.real(expression), cp.imag(expression)]
    if op.real_output or not (op.complex_output or len(parts) == 2):
        return Applied(*parts, op, shape, False)
    joined = np.array([1, 1j]) @ Applied(*parts, op, shape, True)
    return joined if len(shape) == 1 else cp.reshape(joined, shape, order="C")


def match_applied(expression: cp.Expression) -> tuple[Operator, cp.Expression] | None:
    """The operator and its input, if `act` built `expression` (before any final reshape)."""
    atom = expression.args[1] if type(expression) is MulExpression else expression
    if not isinstance(atom, Applied) or atom.stacked == (atom is expression):
        return None
    return atom.operator, atom.args[0].args[0] if len(atom.args) == 2 else atom.args[0]


def _fortran_order(shape: Shape) -> Array:
    """The C-order position of each entry, listed in CVXPY's Fortran order."""
    return np.arange(math.prod(shape)).reshape(shape).ravel(order="F")
