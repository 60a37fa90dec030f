"""The convex functions that terms are made of."""

from sparse_recover.solvers.functions.base import Constraint, Function
from sparse_recover.solvers.functions.box import Box
from sparse_recover.solvers.functions.budget import Budget
from sparse_recover.solvers.functions.entrywise import Bounded, Norm1, Norm1Ball, NormInf
from sparse_recover.solvers.functions.euclidean import Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.functions.losses import Hinge, Huber, Poisson, SquaredHinge
from sparse_recover.solvers.functions.nuclear import NuclearNorm
from sparse_recover.solvers.functions.ranked import SortedNorm1

__all__ = [
    "Bounded",
    "Box",
    "Budget",
    "Constraint",
    "Function",
    "Hinge",
    "Huber",
    "Norm1",
    "Norm1Ball",
    "Norm2",
    "Norm2Ball",
    "NormInf",
    "NuclearNorm",
    "Poisson",
    "SortedNorm1",
    "SquaredHinge",
    "SumSquares",
]
