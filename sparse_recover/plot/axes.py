"""The axes that a picture goes on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def as_axes(ax: Any) -> Axes:
    """`ax`, or those of a new figure if it is None."""
    import matplotlib.pyplot as plt

    if ax is None:
        return plt.subplots(layout="constrained")[1]
    if not isinstance(ax, plt.Axes):
        raise TypeError(
            f"ax must be Matplotlib axes, got {type(ax).__name__}. Pass later arguments by name."
        )
    return ax
