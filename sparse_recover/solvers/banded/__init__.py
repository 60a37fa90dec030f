"""An interior-point method for signals, whose differences make first-order steps crawl."""

from sparse_recover.solvers.banded.planning import banded_interior_point

__all__ = ["banded_interior_point"]
