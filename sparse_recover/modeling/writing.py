"""Write an answer into a CVXPY problem, by the route that CVXPY's own solvers take."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
from cvxpy import settings
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.solver import Solver
from cvxpy.reductions.solvers.solving_chain import SolvingChain

from sparse_recover.threads import serial_blas


class _Finished(Solver):
    """The last link of a solving chain, for a solve that has already happened."""

    def name(self) -> str:
        return "sparse_recover"

    def invert(self, solution: Solution, inverse_data: Any) -> Solution:
        return solution

    # The rest of the interface is never reached.
    apply = cite = import_solver = solve_via_data = None


def write(
    problem: cp.Problem,
    status: str,
    value: float,
    primal: Mapping[int, Any],
    duals: Mapping[int, Any],
    iterations: int,
    seconds: float,
) -> None:
    """Set the variables, duals, status, value and solver statistics."""
    statistics = {settings.SOLVE_TIME: seconds, settings.NUM_ITERS: iterations}
    # The first call sets the statistics. Given the answer, it might warn without saying why.
    blank = Solution(settings.INFEASIBLE, value, {}, {}, statistics)
    problem.unpack_results(blank, SolvingChain(reductions=[_Finished()]), [None])
    # CVXPY evaluates the objective here.
    with serial_blas():
        problem.unpack(Solution(status, value, primal, duals, statistics))
