"""Draw images side by side, with their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex, length
from sparse_recover.checks import as_array, as_shaped
from sparse_recover.solvers.result import Result

_INCHES_PER_PANEL = 2.8


def images(
    estimates: Mapping[str, Any], axes: Any = None, *, truth: Any = None, **style: Any
) -> Any:
    """Draw images, or the `x` of `Result`s, under their names and on one grey scale.

    Given `truth`, it comes first and sets the scale, each title gives the relative error
    ‖x − truth‖ / ‖truth‖, and a second row shows |x − truth|. Complex images show their modulus.

    Args:
        axes: one per image, `truth` included. Pass one row for no error images, or two.
        style: for `imshow` in the first row, such as `vmin`, `vmax` and `cmap`.

    Returns:
        The array of axes. Its figure is `axes.flat[0].figure`.
    """
    if not isinstance(estimates, Mapping) or not estimates:
        raise ValueError('estimates must map titles to images, such as {"lasso": x}.')
    truth = None if truth is None else _as_image(truth, "truth")
    arrays = {name: _as_image(x, f"estimates[{name!r}]", truth) for name, x in estimates.items()}
    if truth is None:
        axes = _grid(axes, 1, len(arrays))
        _draw_row(axes, list(arrays), list(arrays.values()), list(arrays.values()), style)
        return axes
    axes = _grid(axes, 2, len(arrays) + 1)
    top, *below = axes.reshape(-1, len(arrays) + 1)
    errors = [np.abs(x - truth) for x in arrays.values()]
    titles = [
        f"{name}\nerror {_relative(error, truth)}"
        for name, error in zip(arrays, errors, strict=True)
    ]
    _draw_row(top, ["truth", *titles], [truth, *arrays.values()], [truth], style)
    for corner, *row in below:
        _draw_row(row, [""] * len(row), errors, errors, {"cmap": "magma", "vmin": 0})
        corner.set_axis_off()
        bar = corner.inset_axes((0.9, 0.05, 0.05, 0.9))
        corner.figure.colorbar(row[0].images[-1], cax=bar, location="left", label="|error|")
    return axes


def _as_image(value: Any, name: str, truth: Array | None = None) -> Array:
    value = value.x if isinstance(value, Result) else value
    if truth is not None:
        return as_shaped(value, name, truth.shape, "truth")
    image = as_array(value, name)
    if image.ndim != 2:
        raise ValueError(f"{name} has shape {image.shape}; reshape or slice it to a 2-D image.")
    return image


def _grid(axes: Any, most_rows: int, columns: int) -> Any:
    if axes is None:
        import matplotlib.pyplot as plt

        size = (_INCHES_PER_PANEL * columns, _INCHES_PER_PANEL * most_rows + 0.4)
        axes = plt.subplots(most_rows, columns, figsize=size, layout="constrained")[1]
    axes = np.atleast_1d(axes)
    if axes.size not in (columns, most_rows * columns):
        raise ValueError(
            f"axes has shape {axes.shape}, but there are {columns} images, any truth included. "
            "Pass one axes for each, and a second row if you want to see errors against truth."
        )
    return axes


def _draw_row(
    axes: Any, titles: list[str], row: list[Array], scale: list[Array], style: dict[str, Any]
) -> None:
    """Draw `row` on the range of values that `scale` spans."""
    low = min(_shown(image).min() for image in scale)
    high = max(_shown(image).max() for image in scale)
    limits = {} if "norm" in style else {"vmin": low, "vmax": high if high > low else low + 1}
    for ax, title, image in zip(np.ravel(axes), titles, row, strict=True):
        ax.imshow(_shown(image), **{"cmap": "gray", **limits, **style})
        ax.set(title=title, xticks=[], yticks=[])


def _shown(image: Array) -> Array:
    return np.abs(image) if is_complex(image) else image


def _relative(error: Array, truth: Array) -> str:
    if not truth.any():
        return f"{length(error):.3g}"
    ratio = length(error) / length(truth)
    return f"{ratio:.1%}" if ratio >= 1e-3 else f"{ratio:.1e}"
