"""Draw how a solve converged, and how coefficients move along a path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparse_recover.arrays import is_complex
from sparse_recover.checks import as_array, as_choice
from sparse_recover.formulations.paths import Path
from sparse_recover.plot.axes import as_axes
from sparse_recover.solvers.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's colours repeat after this many.
_MOST_NAMES = 10


def convergence(
    results: Result | Mapping[str, Result], ax: Axes | None = None, *, against: str = "iteration"
) -> Axes:
    """Draw the gap at each check of a solve, or of several named ones, on a logarithmic scale.

    A dashed line shows any violation of the constraints. `against` is "iteration" or "seconds".
    Figures below rounding are drawn at rounding; an infinite gap is a triangle on the top edge.
    """
    as_choice(against, "against", ("iteration", "seconds"))
    named = results if isinstance(results, Mapping) else {"gap": results}
    if not named or not all(isinstance(result, Result) for result in named.values()):
        raise TypeError("results must be a Result, or map names to Results.")
    ax = as_axes(ax)
    for name, result in named.items():
        across = [getattr(check, against) for check in result.history]
        gaps, violations = np.reshape([(c.gap, c.violation) for c in result.history], (-1, 2)).T
        floor = np.finfo(float).eps
        (line,) = ax.plot(across, np.maximum(gaps, floor), ".-", label=name)
        if (unknown := np.compress(np.isinf(gaps), across)).size:
            edge: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            ax.plot(unknown, np.ones(unknown.size), "^", c=line.get_color(), **edge)
            ax.update_datalim([(unknown[0], 1)])
        if violations.any():
            label = f"{name}, violation" if named is results else "violation"
            ax.plot(across, np.maximum(violations, floor), "x--", c=line.get_color(), label=label)
    ax.set(xlabel=against, ylabel="relative error", yscale="log")
    ax.legend()
    return ax


def path(
    values: Any, coefficients: Any, ax: Axes | None = None, *, names: Sequence[Any] | None = None
) -> Axes:
    """Draw each coefficient against a weight, a bound or a subset's size.

    Args:
        values: the weights, bounds or sizes. Positive floats that span more than a factor of
            ten get a logarithmic axis.
        coefficients: a `Path`; or one row, or one `Result`, per value. Rows of NaN leave a break,
            columns of zeros are left out, and complex coefficients show their modulus.
        names: one per column. The legend names the ten that grow largest.
    """
    across = as_array(values, "values", real=True).reshape(-1)
    coefficients = coefficients.x if isinstance(coefficients, Path) else coefficients
    if isinstance(coefficients, Sequence) and all(isinstance(c, Result) for c in coefficients):
        size = max((c.x.size for c in coefficients if c.x is not None), default=0)
        coefficients = [np.full(size, np.nan) if c.x is None else c.x.ravel() for c in coefficients]
    rows = as_array(coefficients, "coefficients", finite=False)
    if rows.shape[:1] != across.shape:
        raise ValueError(
            f"coefficients has shape {rows.shape}, but needs one row for each of the "
            f"{across.size} values. Transpose it if its columns are the solutions."
        )
    rows = (np.abs(rows) if is_complex(rows) else rows).reshape(across.size, -1)
    labels = None if names is None else [str(name) for name in names]
    if labels is not None and len(labels) != rows.shape[1]:
        raise ValueError(f"names has {len(labels)} entries for {rows.shape[1]} coefficients.")
    peaks = np.abs(np.nan_to_num(rows)).max(axis=0)
    shown = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]
    order = np.argsort(across)
    ax = as_axes(ax)
    style = "-" if across.size > 1 else "o"
    lines = ax.plot(across[order], rows[np.ix_(order, shown)], style, linewidth=1.2)
    if labels is not None and lines:
        for line in lines[_MOST_NAMES:]:
            line.set(color="0.75", zorder=1)
        ax.legend(lines[:_MOST_NAMES], [labels[j] for j in shown[:_MOST_NAMES]], fontsize="small")
    is_wide = np.asarray(values).dtype.kind == "f" and 0 < 10 * across.min() < across.max()
    ax.set(xscale="log" if is_wide else "linear", ylabel="coefficient")
    return ax
