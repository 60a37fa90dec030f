"""Draw images side by side, with their errors."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex, length
from sparse_recover.checks import as_array, as_shaped
from sparse_recover.plot.axes import as_axes
from sparse_recover.solvers.result import Result

_INCHES_PER_PANEL, _TITLE_WIDTH = 2.8, 30
_GEOMETRY = ("origin", "aspect", "extent", "interpolation")
# A longer image than this is stretched to fill its panel.
_MOST_OBLONG = 5


def images(
    estimates: Mapping[str, Any], axes: Any = None, *, truth: Any = None, **style: Any
) -> Any:
    """Draw images, or the `x` of `Result`s, under their names and on one grey scale.

    Given `truth`, it comes first and sets the scale, each title gives the relative error
    ‖x − truth‖ / ‖truth‖, and a second row shows |x − truth|. If any image is complex, all
    show their modulus.

    Args:
        axes: one per image, `truth` included. Pass one row for no error images, or two.
        style: for `imshow`. Colours, such as `vmin`, `vmax` and `cmap`, are the first row's alone.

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
    geometry = {key: value for key, value in style.items() if key in _GEOMETRY}
    for corner, *row in below:
        _draw_row(row, [""] * len(row), errors, errors, {"cmap": "magma", "vmin": 0, **geometry})
        corner.set_axis_off()
        bar = corner.inset_axes((0.9, 0.05, 0.05, 0.9))
        corner.figure.colorbar(row[0].images[-1], cax=bar, location="left", label="|error|")
    return axes


def _as_image(value: Any, name: str, truth: Array | None = None) -> Array:
    if isinstance(value, Result):
        if value.x is None:
            raise ValueError(f"{name} has no x: it is {value.status}, or has several variables.")
        value = value.x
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
    for ax in axes.flat:
        as_axes(ax)
    is_wrapped = axes.size > columns and axes.shape[-1] not in (columns, axes.size, 1)
    if is_wrapped or axes.size not in (columns, most_rows * columns):
        raise ValueError(
            f"axes has shape {axes.shape}, but there are {columns} images, any truth included. "
            "Pass one axes for each, and a second row if you want to see errors against truth."
        )
    return axes


def _draw_row(
    axes: Any, titles: list[str], row: list[Array], scale: list[Array], style: dict[str, Any]
) -> None:
    """Draw `row` on the range of values that `scale` spans."""
    if any(map(is_complex, row)):
        row, scale = [*map(np.abs, row)], [*map(np.abs, scale)]
    if all(np.ptp(image) == 0 for image in scale):
        scale = row
    low, high = min(image.min() for image in scale), max(image.max() for image in scale)
    if style.get("norm") == "log":
        low = min(image.min(where=image > 0, initial=high) for image in scale)
    defaults = {"cmap": "gray"}
    # A norm that is an object has limits of its own.
    if isinstance(style.get("norm") or "linear", str):
        defaults |= {"vmin": low, "vmax": high if high > low else low + (abs(low) or 1)}
    for ax, title, image in zip(np.ravel(axes), titles, row, strict=True):
        aspect = {"aspect": "auto"} if max(image.shape) > _MOST_OBLONG * min(image.shape) else {}
        ax.imshow(image, **(defaults | aspect | style))
        lines = (textwrap.fill(line, _TITLE_WIDTH) for line in str(title).splitlines())
        ax.set(title="\n".join(lines), xticks=[], yticks=[])


def _relative(error: Array, truth: Array) -> str:
    if not truth.any():
        return f"{length(error):.3g}"
    ratio = length(error) / length(truth)
    return f"{ratio:.1%}" if ratio >= 1e-3 else f"{ratio:.1e}"
