"""Thresholding rules. Each scales a coefficient by a real gain, so phases are kept."""

from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape, is_complex, times
from sparse_recover.checks import as_array, as_count
from sparse_recover.estimators.cyclic import filtered
from sparse_recover.kernels import kernel
from sparse_recover.threads import run_split

# Above the threshold, a rule's gain is 1 − (threshold / |x|)^power; 0 stands for no shrinking.
_POWERS = {"hard": 0, "soft": 1, "garrote": 2, "block": 2}
RULES = tuple(_POWERS)


def hard_threshold(x: Any, threshold: Any) -> Array:
    """Keep the entries with |x| ≥ threshold. `threshold` is a number, or broadcasts to `x`.

    >>> hard_threshold([0.5, 1, -3], 1).tolist()
    [0.0, 1.0, -3.0]
    """
    return _shrunk(x, threshold, "hard")


def soft_threshold(x: Any, threshold: Any) -> Array:
    """x (1 − threshold / |x|)₊, which takes `threshold` off each modulus.

    >>> soft_threshold([0.5, 2, -4], 1).tolist()
    [0.0, 1.0, -3.0]
    """
    return _shrunk(x, threshold, "soft")


def garrote_threshold(x: Any, threshold: Any) -> Array:
    """x (1 − threshold² / |x|²)₊: continuous like soft, and unbiased for large x like hard.

    >>> garrote_threshold([0.5, 2, -4], 1).tolist()
    [0.0, 1.5, -3.75]
    """
    return _shrunk(x, threshold, "garrote")


def block_threshold(x: Any, threshold: Any, width: int | None = None) -> Array:
    """The garrote, with |x|² averaged over a block centred on each entry.

    Blocks wrap around. `width` is their odd side: by default 7 in one dimension, otherwise 3.
    """
    if width is not None and (width := as_count(width, "width")) % 2 == 0:
        raise ValueError(f"width must be odd, so that each block has a centre; got {width}.")
    return _shrunk(x, threshold, "block", width)


def shrink_in_place(
    x: Array, threshold: float | Array, rule: str, magnitudes: Array | None = None
) -> None:
    """Apply a rule to contiguous `x`, with no checks, judging by `magnitudes` if given."""
    flat, power = x.reshape(-1), _POWERS[rule]
    thresholds = np.array(threshold, dtype=x.real.dtype).reshape(-1)
    if magnitudes is None and thresholds.size == 1 and not is_complex(x):
        run_split(_shrink_real, x.size, x.size, flat, thresholds[0], power)
    else:
        sizes = np.abs(flat) if magnitudes is None else magnitudes.reshape(-1)
        run_split(_shrink, x.size, x.size, flat, sizes, thresholds, power)


def weigh_in_place(x: Array, pilot: Array, noise: float | Array) -> None:
    """Scale contiguous `x` by |pilot|² / (|pilot|² + noise²), ideal if `pilot` were the truth."""
    _weigh(x.reshape(-1), pilot.reshape(-1), np.array(noise, dtype=float).reshape(-1))


def block_sides(shape: Shape, width: int | None = None, spacing: int = 1) -> Shape:
    """The block's side along each axis: odd, and never so long that it meets itself."""
    width = width or (7 if sum(side > 1 for side in shape) == 1 else 3)
    fitting = (max(side // spacing, 1) for side in shape)
    return tuple(min(width, count - 1 + count % 2) for count in fitting)


def block_magnitudes(x: Array, sides: Shape, spacing: int = 1) -> Array:
    """The root mean square of each entry's block, whose members lie `spacing` apart."""
    # In this unit, squares neither overflow nor vanish in single precision.
    unit = (sizes := np.abs(x)).max(initial=0) or 1
    energy = (sizes / unit) ** 2
    for axis, side in enumerate(sides):
        shifts = spacing * (np.arange(side) - side // 2)
        energy = filtered(energy, axis, np.full(side, 1 / side), shifts)
    return unit * np.sqrt(energy)


def as_levels(value: Any, name: str, shape: Shape) -> Array:
    """Non-negative numbers: a single one, or one for each entry of an array of `shape`."""
    levels = as_array(value, name, real=True, finite=False)
    if not (levels >= 0).all():
        raise ValueError(f"{name} must not be negative or NaN; got {levels.min()}.")
    if levels.size == 1:
        return levels.reshape(())
    if levels.squeeze().shape == tuple(side for side in shape if side > 1):
        return levels.reshape(shape)
    try:
        return np.broadcast_to(levels, shape)
    except ValueError:
        raise ValueError(
            f"{name} has shape {levels.shape}; pass one number, or an array that broadcasts "
            f"to shape {shape}."
        ) from None


def _shrunk(x: Any, threshold: Any, rule: str, width: int | None = None) -> Array:
    x = as_array(x, "x").copy()
    magnitudes = block_magnitudes(x, block_sides(x.shape, width)) if rule == "block" else None
    shrink_in_place(x, as_levels(threshold, "threshold", x.shape), rule, magnitudes)
    return x


@kernel
def _gain(size: float, threshold: float, power: int) -> float:
    """What a rule multiplies a surviving coefficient by."""
    if power == 0 or threshold == 0:
        return 1.0
    soft = (size - threshold) / size
    return soft if power == 1 else soft * (2 - soft)


@kernel
def _shrink(start: int, stop: int, x: Array, sizes: Array, thresholds: Array, power: int) -> None:
    step = np.uintp(thresholds.size > 1)
    for j in range(np.uintp(start), np.uintp(stop)):
        threshold = thresholds[j * step]
        x[j] = 0 if sizes[j] < threshold else times(x[j], _gain(sizes[j], threshold, power))


@kernel
def _shrink_real(start: int, stop: int, x: Array, threshold: float, power: int) -> None:
    """The common case, in a loop that vectorises."""
    for j in range(np.uintp(start), np.uintp(stop)):
        size = abs(x[j])
        x[j] = 0 if size < threshold else x[j] * _gain(size, threshold, power)


@kernel
def _weigh(x: Array, pilot: Array, noise: Array) -> None:
    step = np.uintp(noise.size > 1)
    for j in range(np.uintp(x.size)):
        signal = np.float64(pilot[j].real) ** 2 + np.float64(pilot[j].imag) ** 2
        variance = noise[j * step] ** 2
        # Written as a quotient, it would be reordered into a cube, which overflows far sooner.
        x[j] = times(x[j], 1 - variance / max(signal + variance, 1e-300))
