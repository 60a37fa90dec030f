"""Measures of how well a few coefficients stand for all."""

from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.checks import as_array, as_number


def approximation_error(theta: Any, terms: Any) -> Any:
    """The norm of what is left once the `terms` largest coefficients are kept.

    An array of counts gives an array of errors.

    >>> approximation_error([3, -12, 4], [0, 1, 2, 3]).tolist()
    [13.0, 5.0, 3.0, 0.0]
    """
    counts = as_array(terms, "terms", real=True)
    if (counts < 0).any() or (counts % 1).any():
        raise ValueError(f"terms must be whole numbers, none negative; got {terms!r}.")
    smallest_first = np.append(0.0, np.cumsum(np.sort(energies(theta), axis=None)))
    return np.sqrt(smallest_first[np.maximum(smallest_first.size - 1 - counts, 0).astype(int)])


def weak_lp_norm(theta: Any, p: float) -> float:
    """The largest k^(1/p) |θ|₍ₖ₎, where |θ|₍ₖ₎ is the k-th largest modulus.

    >>> weak_lp_norm([1, -3, 2], p=1)
    4.0
    """
    ordered = np.sqrt(np.sort(energies(theta), axis=None)[::-1])
    ranks = np.arange(1, np.count_nonzero(ordered) + 1)
    factors = ranks ** (1 / as_number(p, "p", positive=True))
    return float(np.max(factors * ordered[: ranks.size], initial=0))


def energies(theta: Any) -> Array:
    """|θ|², in double precision."""
    return np.abs(as_array(theta, "theta")).astype(float) ** 2
