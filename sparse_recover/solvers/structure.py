"""What can be found out about Kᴴ K beyond what an operator knows. Findings are kept with it."""

from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage

from sparse_recover.arrays import Array, Map, gaussian, is_complex, rms
from sparse_recover.operators.algebra import (
    Adjoint,
    Identity,
    OnReal,
    factors_of,
    product,
    same_factors,
    split_multiple,
    unrestricted,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import MOST_DENSIFIED, explicit_matrix, remembered
from sparse_recover.operators.lanczos import largest_eigenvalue
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import Unknown

# A decomposition of this many multiplications takes about a second.
_MOST_DECOMPOSED = 10**10
# Down to this ratio of its eigenvalues, a Gram matrix gives them all to 1e-13, and far sooner.
_LEAST_SQUARED = 1e-3
# A circulant bound pays for its FFTs once its typical value is this share of its peak.
_MOST_TYPICAL = 0.5
_FLOORS = (1e-5, 1e-3, 3e-2)
_MOST_MISFIT = 4.0
# The constant stands alone if its gain is this many times that of any other frequency.
_OUTSTANDING = 8.0
# A bound on the constant's gain is raised by this multiple of it, to cover its ties to the rest.
_LEVEL_ROOM = 3.0


def exact_spectrum(op: Operator) -> Spectrum | None:
    """Kᴴ K diagonalised: by the operator's own structure, or by decomposing its explicit part."""
    return op.spectrum or _decomposed(op)


@remembered
def _decomposed(op: Operator) -> Spectrum | None:
    on_real = isinstance(op, OnReal)
    factors = factors_of(op.inner if isinstance(op, OnReal) else op)
    if not on_real and (spectrum := _along_axes(op)):
        return spectrum
    for count in range(len(factors), 0, -1):
        matrix = explicit_matrix(product(*factors[:count]))
        if matrix is None:
            continue
        rest = factors[count:]
        if on_real and not all(factor.is_real for factor in rest):
            return None
        spectrum = _decompose(matrix, on_real)
        return product(*rest).pull_back(spectrum) if rest and spectrum else spectrum
    return None


def _along_axes(op: Operator) -> Spectrum | None:
    """For matrices on the left and the right of an array, from the spectrum of each."""
    multiple, factors = split_multiple(op)
    sides = [factor for factor in reversed(factors) if isinstance(factor, AlongAxis)]
    if not sides or len({side.axis for side in sides}) != len(factors):
        return None
    if sides[0].dimsd != sides[-1].dims and len(sides) > 1:
        return None
    rotation: Operator = Identity(sides[0].dims)
    values = np.full((1, 1), multiple**2)
    for side in sides:
        spectrum = _decomposed(side.matrix)
        if spectrum is None or not isinstance(rows := spectrum.rotation, Matrix):
            return None
        turn = AlongAxis(rows, rotation.dimsd, side.axis)
        turn.row_gain, turn.column_gain = rows.row_gain, rows.column_gain
        rotation, values = turn @ rotation, values * np.expand_dims(spectrum.values, 1 - side.axis)
    return Spectrum(np.broadcast_to(values, rotation.dimsd).flatten(), rotation=rotation)


def _decompose(matrix: Any, on_real: bool) -> Spectrum | None:
    rows, columns = matrix.shape
    if min(rows, columns) * rows * columns > _MOST_DECOMPOSED:
        return None
    if not isinstance(matrix, np.ndarray):
        if rows * columns > MOST_DENSIFIED:
            return None
        matrix = matrix.toarray()
    if on_real and is_complex(matrix):
        matrix = np.concatenate([matrix.real, matrix.imag])
    squares, right = _singular_pairs(matrix)
    rotation = Matrix(right)
    rotation.row_gain = 1.0
    rotation.column_gain = 1.0 if len(right) == columns else None
    return Spectrum(squares, rotation=rotation)


def _singular_pairs(A: Array) -> tuple[Array, Array]:
    """The squared singular values, and the conjugates of the right singular vectors as rows."""
    is_tall = len(A) >= A.shape[1]
    squares, vectors = np.linalg.eigh(A.conj().T @ A if is_tall else A @ A.conj().T)
    if squares[0] > _LEAST_SQUARED * squares[-1]:
        rows = vectors.conj().T
        return squares, rows if is_tall else rows / np.sqrt(squares)[:, None] @ A
    # LAPACK is a third quicker on a tall matrix.
    wide = np.linalg.qr(A, "r") if is_tall else A
    vectors, singular, _ = np.linalg.svd(wide.T, full_matrices=False)
    return singular**2, vectors.T


@remembered
def circulant_bound(op: Operator, unknown: Unknown) -> Spectrum | None:
    """An FFT spectrum above Kᴴ K that is well below ‖K‖² at most frequencies, if there is one."""
    known = op.circulant_bound()
    if known is not None and not unknown.is_complex:
        known = known.on_real()
    if known is not None or exact_spectrum(op) is not None:
        return known
    # Coefficients have no frequencies, but the image that they make has.
    if found := after_synthesis(op, unknown):
        instrument, synthesis, image = found
        bound = circulant_bound(instrument, image)
        return None if bound is None or bound.is_scalar else synthesis.pull_back(bound)

    gram = _gram(op, unknown)
    response = _central_response(gram, op, unknown)
    if response.flat[0] > _OUTSTANDING * response.flat[1:].max(initial=0):
        level, rest = level_and_rest(op, unknown)
        values = np.full(op.dims, rest)
        values.flat[0] = level
        return Spectrum(values, "fft")
    envelope = scipy.ndimage.maximum_filter(response, 5, mode="wrap")
    envelope = np.maximum(scipy.ndimage.uniform_filter(envelope, 3, mode="wrap"), 0)
    if not (peak := envelope.max()):
        return None
    probe = gaussian(unknown.size, complex=unknown.is_complex)
    # Boundaries respond unlike the middle, and show most where the middle responds least.
    for floor in _FLOORS:
        general = Spectrum(envelope / peak + floor, "fft")
        symbol = general if unknown.is_complex else general.on_real()
        if symbol is None or (typical := np.exp(np.log(symbol.values).mean())) > _MOST_TYPICAL:
            return None
        top = largest_eigenvalue(_whitened(gram, Basis(symbol, unknown)), probe)
        if top <= _MOST_MISFIT * peak:
            # A random matrix's response is uneven too, but says nothing of its other columns.
            return symbol.scaled(top) if top * typical < peak else None
    return None


def level_and_rest(op: Operator, unknown: Unknown) -> tuple[float, float]:
    """A gain for the constant and one for all else, which together are above Kᴴ K.

    Patterns of zeros and ones see the constant about as many times more strongly as they have rows.
    """
    gram = _gram(op, unknown)

    def centred(x: Array) -> Array:
        return x - x.mean()

    pushed = gram(unknown.zeros() + 1)
    level, tie = float(pushed.mean().real), rms(centred(pushed))
    probe = gaussian(unknown.size, complex=unknown.is_complex)
    rest = largest_eigenvalue(lambda x: centred(gram(centred(x))), probe)
    room = _LEVEL_ROOM * level
    return level + room, rest + (tie / room * tie if room > 0 else 0.0)


def _gram(op: Operator, unknown: Unknown) -> Map:
    return lambda x: unknown.cast(op.apply_adjoint(op.apply(x)))


def after_synthesis(op: Operator, unknown: Unknown) -> tuple[Operator, Operator, Unknown] | None:
    """If `op` is K Wᴴ for a tight frame W: K, Wᴴ, and the image between them."""
    *front, last = factors_of(unrestricted(op))
    is_synthesis = isinstance(last, Adjoint) and last.row_gain
    if not (front and is_synthesis and (last.is_real or unknown.is_complex)):
        return None
    image = Unknown(last.shape[0], unknown.is_complex and not last.real_output)
    return product(*front), last, image


def _whitened(gram: Map, basis: Basis) -> Map:
    root = basis.diagonal(basis.spectrum) ** -0.5

    def whiten(x: Array) -> Array:
        return basis.inverse(basis.forward(x) * root)

    return lambda x: whiten(gram(whiten(x)))


def _central_response(gram: Map, op: Operator, unknown: Unknown) -> Array:
    """The size of the frequency response at the middle of the array."""
    impulse = unknown.zeros().reshape(op.dims)
    impulse[tuple(side // 2 for side in op.dims)] = 1
    return np.abs(scipy.fft.fftn(gram(impulse.reshape(-1)).reshape(op.dims)))


def gram_root(op: Operator) -> Operator | None:
    """A, if `op` is written as Aᴴ A."""
    factors = factors_of(op)
    half = len(factors) // 2
    A = product(*factors[half:])
    return A if half and same_factors(factors[:half], factors_of(A.H)) else None
