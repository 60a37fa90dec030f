"""An interior-point method for entrywise functions, on which first-order steps can crawl."""

from sparse_recover.solvers.interior.banded import banded_interior_point
from sparse_recover.solvers.interior.dense import dense_interior_point, dense_steps

__all__ = ["banded_interior_point", "dense_interior_point", "dense_steps"]
