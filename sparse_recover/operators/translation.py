"""Our equivalents of PyLops' operators, which run faster and know their structure."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pywt
import scipy.sparse

from sparse_recover.arrays import gaussian, is_complex, is_single, length, with_precision
from sparse_recover.operators.algebra import Identity, product, scaled, split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.blocks import Blocks
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.fourier import Cosine, Fourier
from sparse_recover.operators.given import MOST_DENSIFIED
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.operators.pointwise import Diagonal, Gather
from sparse_recover.operators.stack import Stack
from sparse_recover.operators.wavelet import Wavelet

Convert = Callable[[Any], Operator]

_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-12, 2e-6
# No derivative looks further than this, even at an edge.
_REACH = 2


def translate(op: Any, convert: Convert, name: str) -> Operator | None:
    """The same map, if it is one of PyLops' own that we have. `convert` wraps any of its parts."""
    if not type(op).__module__.startswith("pylops."):
        return None
    # By name, since several of these classes are private.
    match kind := type(op).__name__:
        case "_ProductLinearOperator":
            return product(*map(convert, op.args))
        case "_SumLinearOperator":
            return convert(op.args[0]) + convert(op.args[1])
        case "_ScaledLinearOperator":
            return convert(op.args[0]) * op.args[1]
        case "_AdjointLinearOperator":
            return convert(op.args[0]).H
        case "_ColumnLinearOperator":
            whole = convert(op.Op)
            return product(whole, Gather(whole.dims, np.arange(whole.shape[1])[op.cols]).H)
        case "MatrixMult" if op.A.shape == op.shape:
            return Matrix(op.A, name)
        case "Diagonal":
            return Diagonal(np.broadcast_to(op.diag, op.dims))
        case "Real":
            return Identity(op.dims).on_real().H
        case "Restriction":
            return Gather(op.dims, _positions(op.dims).take(op.iava, axis=op.axis))
        case "VStack":
            return Stack([convert(block) for block in op.ops])
        case "HStack":
            return Stack([convert(block).H for block in op.ops]).H
        case "Gradient" if op.kind != "centered" and len(set(op.sampling)) == 1:
            return _one_sided(Gradient(op.dims), op.kind) / op.sampling[0]
        case "Convolve1D" | "Smoothing1D" | "MRI2D":
            return convert(op.Op)
    guess = _repeated(op, convert) if kind in ("BlockDiag", "Kronecker") else _guess(op, kind)
    if guess is not None and _agree(guess, op):
        return guess
    if kind == "BlockDiag":
        return _small_blocks(op.ops, name) or Blocks(once_each(convert, op.ops))
    return None


def once_each(convert: Convert, operators: Sequence[Any]) -> list[Operator]:
    """An operator that is repeated is converted once, and so is known to be the same."""
    distinct = {id(op): op for op in operators}
    converted = {key: convert(op) for key, op in distinct.items()}
    return [converted[id(op)] for op in operators]


def _guess(op: Any, kind: str) -> Operator | None:
    """What the operator is under its usual options. A probe finds out about the others."""
    dims = tuple(map(int, op.dims))
    match kind:
        case "Identity":
            return Identity(dims)
        case "DCT":
            return Cosine(dims, axes=op.axes)
        case "FirstDerivative" if op.kind != "centered":
            return _one_sided(Gradient(dims, [op.axis]), op.kind) / op.sampling
        case "FirstDerivative" | "SecondDerivative" if len(dims) == 1:
            return _stencil(op)
        case "_Convolve1Dshort" | "ConvolveND" | "Convolve2D" | "Smoothing2D":
            # PyLops has padded the kernel, so that its origin is in the middle.
            is_kernel = op.h.ndim == len(dims) and op.h.any() and np.isfinite(op.h).all()
            return Blur(dims, op.h, "constant") if is_kernel else None
        case "DWT" | "DWT2D" | "DWTND":
            return _wavelet(op, dims)
    return _fourier(op, dims) if kind.startswith("_FFT") else None


def _small_blocks(blocks: Any, name: str) -> Operator | None:
    """Several small matrices as one sparse one, on which the exact methods work."""
    is_plain = all(type(b).__name__ == "MatrixMult" and b.A.shape == b.shape for b in blocks)
    if not is_plain or sum(b.A.size for b in blocks) > MOST_DENSIFIED:
        return None
    parts = [scipy.sparse.coo_array(with_precision(b.A, False)) for b in blocks]
    return Matrix(scipy.sparse.block_diag(parts, format="csr"), name)


def _repeated(op: Any, convert: Convert) -> Operator | None:
    """One operator on every row of an array, and perhaps another on every column."""
    if blocks := getattr(op, "ops", None):
        first, second = Identity(len(blocks)), convert(blocks[0])
    else:
        first, second = convert(op.Op1), convert(op.Op2)
    across = _along(second, (first.shape[1], second.shape[1]), 1)
    down = _along(first, (first.shape[1], second.shape[0]), 0)
    return None if across is None or down is None else down @ across


def _along(op: Operator, dims: tuple[int, int], axis: int) -> Operator | None:
    match split_multiple(op):
        case multiple, []:
            return scaled(Identity(dims), multiple)
        case multiple, [Matrix() as matrix]:
            return scaled(AlongAxis(matrix, dims, axis), multiple)
        case multiple, [Blur() as blur] if blur.mode != "valid":
            shape = (dims[0], *blur.dims) if axis else (*blur.dims, dims[1])
            return scaled(Blur(shape, np.expand_dims(blur.kernel, axis - 1), blur.mode), multiple)
    return None


def _one_sided(gradient: Gradient, kind: str) -> Operator:
    """Backward differences are the forward ones a place later, with the zero coming first."""
    if kind == "forward":
        return gradient
    fields = zip(_positions(gradient.dimsd), gradient.axes, strict=True)
    return Gather(gradient.dimsd, np.array([np.roll(f, 1, axis) for f, axis in fields])) @ gradient


def _stencil(op: Any) -> Operator:
    """A signal's derivative as a band, read from combs too sparse for two teeth to meet."""
    size, width = op.shape[1], 2 * _REACH + 1
    rows = np.arange(size)
    combs = np.array([op.matvec(1.0 * (rows % width == k)).real for k in range(width)], float)
    shifts = [shift for shift in range(-_REACH, _REACH + 1) if abs(shift) < size]
    bands = [combs[(rows + s) % width, rows][max(-s, 0) : size - max(s, 0)] for s in shifts]
    return Matrix(scipy.sparse.diags_array(bands, offsets=shifts, format="csr"))


def _fourier(op: Any, dims: tuple[int, ...]) -> Operator:
    is_centered = bool(np.all(op.ifftshift_before))
    axes = _axes(op)
    fourier: Operator = Fourier(dims, centered=is_centered, axes=axes)
    if np.all(op.fftshift_after) != is_centered:
        shift = np.fft.ifftshift if is_centered else np.fft.fftshift
        fourier = Gather(dims, shift(_positions(dims), axes)) @ fourier
    power = {"NONE": 0.5, "ONE_OVER_N": -0.5}.get(op.norm.name, 0)
    fourier *= math.prod(dims[axis] for axis in axes) ** power
    return fourier if op.clinear else fourier.on_real()


def _axes(op: Any) -> list[int]:
    return np.ravel(op.axes if hasattr(op, "axes") else op.axis).tolist()


def _wavelet(op: Any, dims: tuple[int, ...]) -> Operator | None:
    padded = tuple(map(int, op.dimsd))
    is_ours = op.wavelet == "haar" or op.wavelet.startswith(("db", "sym", "coif"))
    if not (is_ours and op.level):
        return None
    ours = Wavelet(padded, op.wavelet, op.level, axes=_axes(op))
    # PyLops tiles an array with the bands, where we list them.
    coarse, *levels = pywt.array_to_coeffs(_positions(padded), op.sl)
    tiles = [coarse, *(level[key] for level in levels for key in sorted(level))]
    places = [np.moveaxis(tile, ours.axes, range(len(ours.axes))).ravel() for tile in tiles]
    wavelet = Gather(padded, np.concatenate(places)).H @ ours
    if padded == dims:
        return wavelet
    return wavelet @ Gather(padded, _positions(padded)[tuple(map(slice, dims))]).H


def _positions(dims: tuple[int, ...]) -> Any:
    return np.arange(np.prod(dims)).reshape(dims)


def _agree(ours: Operator, theirs: Any) -> bool:
    if ours.shape != theirs.shape:
        return False
    x = gaussian(ours.shape[1], complex=is_complex(theirs) and theirs.clinear)
    image = np.asarray(theirs.matvec(x.copy()))
    rounding = _SINGLE_ROUNDING if is_single(image) or is_single(theirs) else _DOUBLE_ROUNDING
    return length(ours.apply(x) - image) <= rounding * length(image)
