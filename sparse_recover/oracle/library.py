"""The ideal risk in a library of bases."""

from typing import Any

from sparse_recover.checks import as_number
from sparse_recover.estimators.adaptive.libraries import as_signal, open_library


def library_risk(
    x: Any, library: Any, sigma: float, *, wavelet: Any = "db4", levels: int | None = None
) -> float:
    """The least Σ min(|B x|², σ²) over the bases B of a library.

    This is the risk of an oracle that picks both the basis and the coefficients to keep.
    `library`, `wavelet` and `levels` are as in `best_basis`.

    >>> round(library_risk([3, 3, 3, 3], "cosine-packets", sigma=0.5), 6)
    0.25
    """
    bases = open_library(library, as_signal(x, "x"), "x", wavelet, levels)
    return bases.best(as_number(sigma, "sigma") ** 2)[1]
