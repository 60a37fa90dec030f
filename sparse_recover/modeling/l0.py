"""The atom that counts non-zeros."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.atom import Atom

from sparse_recover.arrays import Shape
from sparse_recover.checks import as_array
from sparse_recover.modeling.convex_rules import Piece, Pieces, rule, unordered
from sparse_recover.modeling.tree import nodes
from sparse_recover.solvers.functions.count import Count, UnsupportedCountError


def l0(x: Any) -> cp.Expression:
    """The number of non-zeros of an expression or an array, real or complex.

    `sr.solve` finds the proved best subset for a least-squares objective with `lam * l0(x)` as a
    penalty, or with `l0(x) <= k`. Entries left out, as in `l0(x[1:])`, are always in the model.

    >>> float(l0([0, 3, 1e-300]).value)
    2.0
    """
    if not isinstance(x, cp.Expression):
        x = cp.Constant(as_array(x, "x"))
    # CVXPY cannot carry a new atom's complex argument as far as the error below.
    return L0(cp.abs(x) if x.is_complex() else x)


def refuse_l0(problem: cp.Problem) -> None:
    """For a problem that could not be read: if it holds `l0`, say what is supported."""
    if any(isinstance(node, L0) and not node.is_constant() for node in nodes(problem)):
        raise UnsupportedCountError("This model is not best subset selection")


class L0(Atom):
    """It passes for convex, since it may stand wherever a norm may. Nothing can lower it."""

    def name(self) -> str:
        return f"sr.l0({self.args[0].name()})"

    def shape_from_args(self) -> Shape:
        return ()

    def sign_from_args(self) -> tuple[bool, bool]:
        return True, False

    def is_atom_convex(self) -> bool:
        return True

    def is_atom_concave(self) -> bool:
        return False

    def is_incr(self, idx: int) -> bool:
        return self.args[0].is_nonneg()

    def is_decr(self, idx: int) -> bool:
        return False

    def _supports_diffengine(self) -> bool:
        return False

    def _grad(self, values: list[Any]) -> list[None]:
        return [None]

    @Atom.numpy_numeric
    def numeric(self, values: list[Any]) -> float:
        return float(np.count_nonzero(values[0]))

    def graph_implementation(self, arg_objs: list[Any], shape: Shape, data: Any = None) -> Any:
        raise UnsupportedCountError("No conic solver can count non-zeros")


@rule(L0)
def _(e: Any, weights: Any) -> Pieces:
    (arg,) = e.args
    yield Piece(Count(weights), unordered(arg.args[0] if isinstance(arg, cp.abs) else arg))
