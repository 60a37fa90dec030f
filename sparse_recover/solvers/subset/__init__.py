"""Best subset selection: the exact search, and the heuristics beside it.

Each algorithm takes a `SubsetProblem` and returns an iterator of its best point so far, which
pauses often and ends when it is proved or finished. None of them has a time limit.
"""

from sparse_recover.solvers.subset.exact import branch_and_bound, every_size
from sparse_recover.solvers.subset.greedy import forward_selection, orthogonal_matching_pursuit
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem
from sparse_recover.solvers.subset.swaps import swap_search
from sparse_recover.solvers.subset.thresholding import hard_thresholding_pursuit

__all__ = [
    "Incumbent",
    "SubsetProblem",
    "branch_and_bound",
    "every_size",
    "forward_selection",
    "hard_thresholding_pursuit",
    "orthogonal_matching_pursuit",
    "swap_search",
]
