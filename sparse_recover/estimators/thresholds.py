"""Where to threshold.

Internally a magnitude is the root mean square of `freedom` real Gaussian numbers, in units of
the noise: one for a real coefficient, two for a complex one, and more for a block.
"""

import functools
import math
from typing import Any

import numpy as np
import scipy.optimize
import scipy.special

from sparse_recover.arrays import Array, inner, is_complex
from sparse_recover.checks import as_array, as_choice, as_count, as_number

THRESHOLDS = ("universal", "minimax", "sure", "fdr")
_SCALAR_RULES = ("hard", "soft", "garrote")
_MOST_TO_SORT, _SAMPLED = 4096, 256
_BINS_PER_SIGMA = 128
_LARGEST_BINNED = 16


def universal_threshold(n: int, sigma: float = 1.0, *, complex: bool = False) -> float:
    """σ√(2 log n), which n samples of noise seldom exceed; σ√(log n) for complex noise."""
    return as_number(sigma, "sigma") * universal_multiple(as_count(n, "n"), 1 + bool(complex))


def minimax_threshold(
    n: int, sigma: float = 1.0, *, rule: str = "soft", complex: bool = False
) -> float:
    """The threshold with the least worst-case ratio of risk to σ² + Σ min(|θ|², σ²).

    >>> round(minimax_threshold(256), 2)
    1.86
    """
    rule = as_choice(rule, "rule", _SCALAR_RULES)
    return as_number(sigma, "sigma") * minimax_multiple(as_count(n, "n"), 1 + bool(complex), rule)


def sure_threshold(x: Any, sigma: float, *, rule: str = "soft", hybrid: bool = True) -> float:
    """The threshold, up to the universal one, that minimises Stein's estimate of the risk.

    The estimate is too noisy on very sparse `x`, where `hybrid` switches to the universal
    threshold.

    >>> sure_threshold([0.1, -0.5, 1, 4], sigma=1)
    1.0
    """
    x, sigma = as_array(x, "x"), as_number(sigma, "sigma", positive=True)
    rule = as_choice(rule, "rule", _SCALAR_RULES)
    return sigma * sure_multiple(np.abs(x) / sigma, 1 + is_complex(x), rule, hybrid)


def fdr_threshold(x: Any, sigma: float, q: float = 0.05) -> float:
    """The threshold at which `hard_threshold` keeps what Benjamini–Hochberg rejects at level q.

    >>> round(fdr_threshold([4, 2.5, 2.1, 0.3], sigma=1), 2)
    2.08
    """
    x, sigma = as_array(x, "x"), as_number(sigma, "sigma", positive=True)
    if not 0 < (q := as_number(q, "q")) < 1:
        raise ValueError(f"q is a rate of false discoveries, so must lie in (0, 1); got {q}.")
    return sigma * fdr_multiple(np.abs(x) / sigma, 1 + is_complex(x), q)


def universal_multiple(n: int, freedom: int) -> float:
    """For blocks, the level that one in n exceeds."""
    if freedom <= 2:
        return math.sqrt(2 * math.log(n) / freedom)
    return float(exceeded_with(1 / n, freedom))


def theorem_multiple(universal: float, constant: float = 16) -> float:
    """√A (1 + universal), for which basis selection has an oracle inequality if A exceeds 8.

    The default A minimises that inequality's factor, A / (1 − 8 / A).
    """
    return math.sqrt(constant) * (1 + universal)


def equivalent_multiple(real_multiple: float, freedom: int) -> float:
    """The multiple that noise exceeds about as often as real noise exceeds `real_multiple`."""
    return 1 + (real_multiple - 1) / math.sqrt(freedom)


@functools.lru_cache(maxsize=256)
def minimax_multiple(n: int, freedom: int, rule: str) -> float:
    means = np.concatenate([[1e-6], np.arange(0.1, 8, 0.1)])
    ideal = 1 / n + np.minimum(means**2, 1)

    def worst_ratio(threshold: float) -> float:
        # The ratio's limit at infinity, which soft thresholding approaches from below.
        limit = (1 + threshold**2 * (rule == "soft")) / ideal[-1]
        return max((_risks(means, threshold, freedom, rule) / ideal).max(), limit)

    bounds = (0, universal_multiple(n, freedom) + 2)
    return float(scipy.optimize.minimize_scalar(worst_ratio, bounds=bounds, method="bounded").x)


def sure_multiple(magnitudes: Array, freedom: int, rule: str, hybrid: bool = True) -> float:
    n = magnitudes.size
    universal = universal_multiple(n, freedom)
    excess = inner(magnitudes, magnitudes) / n - 1
    if hybrid and excess <= math.log2(n) ** 1.5 / math.sqrt(n * min(freedom, 2)):
        return universal
    sizes, counts = _tally(_untied(magnitudes, universal) if freedom == 1 else magnitudes)
    # The estimate drops as the threshold passes a magnitude, and rises in between.
    candidates = np.append(0.0, sizes[sizes <= universal])

    def running(values: Array | float) -> Array:
        return np.append(0.0, np.cumsum(counts * values))

    def over_survivors(values: Array | float) -> Array:
        return np.append(np.cumsum((counts * values)[::-1])[::-1], 0.0)[: candidates.size]

    risks = running(sizes**2 - 2)[: candidates.size]
    inverses = 1 / np.maximum(sizes, 1e-12)
    if rule == "soft":
        risks += candidates**2 * over_survivors(1)
        risks -= (2 - 2 / freedom) * candidates * over_survivors(inverses)
    elif rule == "hard":
        # The jump adds the density of the magnitudes at the threshold, counted in a window.
        reach = n**-0.2
        below, above = running(1)[np.searchsorted(sizes, [candidates - reach, candidates + reach])]
        risks += candidates * (above - below) / (freedom * reach)
        # The rule keeps a magnitude at the threshold, which was counted as killed.
        candidates *= 1 + 1e-5
    else:
        risks += (candidates**2 - 2 + 4 / freedom) * candidates**2 * over_survivors(inverses**2)
    return float(candidates[risks.argmin()])


def fdr_multiple(magnitudes: Array, freedom: int, q: float = 0.05) -> float:
    n = magnitudes.size
    large = np.sort(magnitudes[magnitudes >= exceeded_with(q, freedom)])
    # Stepping down to the number that pass the current level ends at the largest that is valid.
    count = max(large.size, 1)
    while True:
        level = float(exceeded_with(q * count / n, freedom))
        passing = max(large.size - int(np.searchsorted(large, level)), 1)
        if passing >= count:
            return level
        count = passing


def _untied(magnitudes: Array, limit: float) -> Array:
    """Magnitudes of integer data, spread towards their neighbours: the estimate needs a density."""
    sample = magnitudes.reshape(-1)[:: 1 + 2 * (magnitudes.size // _SAMPLED // 2)]
    small = sample[sample < limit]
    levels = np.unique(small.round(3))
    if not 2 < levels.size <= small.size / 4:
        return magnitudes
    step = float(np.median(np.diff(levels)))
    shifts = np.random.default_rng(0).triangular(-step, 0, step, magnitudes.shape)
    return np.abs(magnitudes + shifts) / math.sqrt(1 + step**2 / 6)


def _tally(magnitudes: Array) -> tuple[Array, Array]:
    """Distinct magnitudes in order, and their counts. Binning spares a long array the sort."""
    if magnitudes.size <= _MOST_TO_SORT:
        return np.unique(magnitudes.astype(float), return_counts=True)
    bins = np.minimum(magnitudes.reshape(-1), _LARGEST_BINNED) * _BINS_PER_SIGMA
    counts = np.bincount(bins.astype(np.intp))
    return (np.arange(counts.size) + 0.5) / _BINS_PER_SIGMA, counts


def exceeded_with(probability: float, freedom: int) -> float:
    return math.sqrt(scipy.special.chdtri(freedom, probability) / freedom)


def _risks(means: Array, threshold: float, freedom: int, rule: str) -> Array:
    """E|η(y) − μ|² for each |μ|, by quadrature over the non-central χ density of |y|."""
    nodes, weights = _quadrature()
    means = means[:, None]
    reach = 8 / math.sqrt(freedom)
    low, high = np.maximum(threshold, means - reach), np.maximum(threshold, means + 1) + reach
    sizes = low + (high - low) * nodes
    kept = sizes * (1 if rule == "hard" else 1 - (threshold / sizes) ** (1 + (rule != "soft")))
    order, argument = freedom / 2 - 1, freedom * sizes * means
    common = freedom * sizes * (sizes / means) ** order
    common *= np.exp(-freedom * (sizes - means) ** 2 / 2) * (high - low) * weights
    mass, alignment = (common * scipy.special.ive(k, argument) for k in (order, order + 1))
    return (means**2).ravel() + (kept**2 * mass - 2 * means * kept * alignment).sum(axis=1)


@functools.cache
def _quadrature() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    return (nodes + 1) / 2, weights / 2
