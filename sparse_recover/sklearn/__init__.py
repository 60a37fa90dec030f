"""scikit-learn estimators. They need the `sklearn` extra."""

from sparse_recover.sklearn.best_subset import BestSubset
from sparse_recover.sklearn.dantzig import DantzigSelector, DantzigSelectorCV

__all__ = ["BestSubset", "DantzigSelector", "DantzigSelectorCV"]
