"""A PyLops operator keeps its values, whether or not we have an equivalent."""

import numpy as np
import pylops
import pylops.signalprocessing as signal
import pytest

import sparse_recover as sr
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.foreign import Foreign
from tests.dense import check_operator, random_array

SHAPE = (7, 12)
PULSE, SPOT = random_array(6), random_array((3, 4))
FORWARD = [pylops.FirstDerivative(SHAPE, axis, 0.5, "forward") for axis in (0, 1)]

OURS = {
    "identity": pylops.Identity(9),
    "convolution": signal.Convolve1D(30, PULSE, offset=4),
    "convolution of columns": signal.Convolve1D(SHAPE, PULSE[:5], axis=0),
    "complex convolution": signal.Convolve1D(30, PULSE + 1j, offset=1, dtype=complex),
    "2-D convolution": signal.Convolve2D(SHAPE, SPOT, offset=(2, 1)),
    "convolution of slices": signal.ConvolveND((5, 2, 6), SPOT, (1, 1), axes=(0, 2)),
    "smoothing": pylops.Smoothing1D(3, SHAPE),
    "2-D smoothing": pylops.Smoothing2D((3, 5), SHAPE),
    "dct": signal.DCT(SHAPE),
    "fft": signal.FFT(9, engine="scipy"),
    "fft of real input": signal.FFT(9, dtype=float),
    "unscaled fft": signal.FFT2D(SHAPE, norm="none"),
    "averaging fft": signal.FFTND((3, 4, 5), norm="1/n"),
    "centred fft": signal.FFT2D(SHAPE, ifftshift_before=True, fftshift_after=True),
    "fft, shifted after": signal.FFT2D(SHAPE, fftshift_after=True),
    "fft, shifted before": signal.FFT2D(SHAPE, ifftshift_before=True),
    "mri": pylops.medical.MRI2D(SHAPE, random_array(SHAPE) > 0),
    "gradient": pylops.Gradient(SHAPE, 2.0, kind="forward"),
    "derivative": FORWARD[1],
    "backward gradient": pylops.Gradient(SHAPE, 2.0, kind="backward"),
    "backward derivative": pylops.FirstDerivative(SHAPE, 0, 0.5, "backward", edge=True),
    "centred derivative": pylops.FirstDerivative(13, edge=True, order=5),
    "second derivative": pylops.SecondDerivative(11, sampling=3, edge=True),
    "forward second derivative": pylops.SecondDerivative(3, kind="forward"),
    "stacked derivatives": pylops.VStack(FORWARD),
    "dictionary": pylops.HStack([pylops.Identity(9), signal.DCT(9).H]),
    "wavelet": signal.DWT(32, wavelet="db2", level=3),
    "2-D wavelet": signal.DWT2D((16, 32), wavelet="db2", level=2),
    "padded wavelet": signal.DWT2D(SHAPE, level=2),
    "3-D wavelet": signal.DWTND((4, 8, 8), level=2),
    "a block for each trace": pylops.BlockDiag([signal.Convolve1D(30, PULSE, offset=4)] * 3),
    "a block for each slice": pylops.BlockDiag([2 * signal.Convolve2D(SHAPE, SPOT, (2, 1))] * 2),
    "a matrix for each trace": pylops.BlockDiag([pylops.MatrixMult(SPOT)] * 5),
    "unlike blocks": pylops.BlockDiag([pylops.MatrixMult(SPOT), pylops.MatrixMult(-SPOT)]),
    "kronecker": pylops.Kronecker(pylops.MatrixMult(SPOT), pylops.MatrixMult(SPOT.T[:2])),
    "kronecker of columns": pylops.Kronecker(signal.Convolve1D(30, PULSE), pylops.Identity(4)),
    "ragged blocks": pylops.BlockDiag([pylops.MatrixMult(SPOT), pylops.Identity(2)]),
    "dct of rows": signal.DCT(SHAPE, axes=[1]),
    "fft of rows": signal.FFT(SHAPE),
    "wavelet of rows": signal.DWT((8, 16), level=2),
    "wavelet of colours": signal.DWT2D((15, 16, 3), (0, 1), "db2", 2),
    "wavelet of columns": signal.DWT((8, 5), axis=0, level=2),
    "shifted fft of frames": signal.FFT2D((3, 5, 4), norm="none", fftshift_after=True),
}
THEIRS = {
    "truncating identity": pylops.Identity(5, 9),
    "a pulse for each trace": signal.Convolve1D(SHAPE, random_array((7, 3)), offset=1),
    "long pulse": signal.Convolve1D(4, PULSE),
    "dct of type 4": signal.DCT(9, type=4),
    "padded fft": signal.FFT(9, nfft=16),
    "half an fft": signal.FFT(10, real=True),
    "fft, shifted on one axis": signal.FFT2D(SHAPE, fftshift_after=(True, False)),
    "centred gradient": pylops.Gradient(SHAPE),
    "uneven gradient": pylops.Gradient(SHAPE, (1.0, 2.0), kind="forward"),
    "biorthogonal wavelet": signal.DWT(32, wavelet="bior2.2"),
}


@pytest.mark.parametrize("name", OURS | THEIRS)
def test_values_are_kept(name):
    theirs = (OURS | THEIRS)[name]
    ours = sr.operator(theirs)
    is_complex = theirs.dtype.kind == "c"
    x = random_array(theirs.shape[1], complex=is_complex and theirs.clinear)
    y = random_array(theirs.shape[0], complex=is_complex, seed=1)
    assert (ours.dims, ours.dimsd) == (theirs.dims, theirs.dimsd)
    np.testing.assert_allclose(ours.matvec(x), theirs.matvec(x), atol=1e-12)
    np.testing.assert_allclose(ours.rmatvec(y), theirs.rmatvec(y), atol=1e-12)
    assert any(isinstance(factor, Foreign) for factor in factors_of(ours)) == (name in THEIRS)
    check_operator(ours)


@pytest.mark.parametrize("synthesis", [False, True])
def test_a_model_of_pylops_operators_gets_the_same_answer_in_as_many_steps(synthesis):
    image = sr.shepp_logan(64).astype(complex)
    mask = sr.variable_density_mask(image.shape, 0.3)
    F, W = sr.Fourier(image.shape, mask), sr.Wavelet(image.shape, "db2", 3)
    P = pylops.Restriction(image.size, np.flatnonzero(mask)) @ signal.FFT2D(image.shape)
    V = signal.DWT2D(image.shape, wavelet="db2", level=3)

    def solve(A, T):
        y = F @ image
        return sr.lasso(A @ T.H, y, 0.01) if synthesis else sr.lasso(A, y, 0.01, transform=T)

    ours, theirs = solve(F, W), solve(P, V)
    assert theirs.value == pytest.approx(ours.value, rel=1e-6)
    assert theirs.method == ours.method
    assert theirs.iterations <= ours.iterations + 3


@pytest.mark.parametrize("part", [pylops.Conj, pylops.Real, pylops.Imag])
def test_a_conjugate_or_a_part_is_not_taken_for_the_identity(part):
    theirs, x = part(8) @ pylops.signalprocessing.FFT(8), random_array(8, complex=True)
    ours = sr.operator(theirs)
    np.testing.assert_allclose(ours @ x, theirs @ x, atol=1e-12)
    assert (ours.column_gain == 1) == (part is pylops.Conj)
    np.testing.assert_allclose(
        theirs @ sr.basis_pursuit(theirs, theirs @ x).x, theirs @ x, atol=1e-9
    )


HALF_SPECTRUM = signal.FFT(8, real=True)
WINDOWS = signal.Sliding1D(HALF_SPECTRUM.H, signal.sliding1d_design(20, 8, 4, 5)[1], 20, 8, 4)
CONJUGATE = pylops.Conj(6)
ONLY_REAL_LINEAR = {
    "windowed real ffts": WINDOWS,
    "their adjoint": WINDOWS.H,
    "blocks of real ffts": pylops.BlockDiag([HALF_SPECTRUM.H] * 2),
    "beside a complex block": pylops.BlockDiag(
        [HALF_SPECTRUM.H, pylops.Identity(3, dtype=complex)]
    ),
    "imaginary part": pylops.Imag(6),
    "undeclared conjugate": pylops.FunctionOperator(
        CONJUGATE.matvec, CONJUGATE.rmatvec, 6, dtype=complex
    ),
}


@pytest.mark.parametrize("name", ONLY_REAL_LINEAR)
def test_no_imaginary_part_is_lost(name):
    theirs = ONLY_REAL_LINEAR[name]
    ours = sr.operator(theirs)
    x, y = (random_array(side, complex=True) for side in theirs.shape[::-1])
    np.testing.assert_allclose(ours.apply(x), theirs.matvec(x.copy()), atol=1e-12)
    np.testing.assert_allclose(ours.apply_adjoint(y), theirs.rmatvec(y.copy()), atol=1e-12)


def test_some_columns_of_an_operator():
    ours = sr.operator(signal.FFT(8).apply_columns([1, 4, 5]))
    np.testing.assert_allclose(ours @ [1, 2, 3], np.fft.fft([0, 1, 0, 0, 2, 3, 0, 0], norm="ortho"))
    check_operator(ours)


def test_a_lasso_through_windowed_real_ffts_agrees_with_fista():
    y = np.sin(0.9 * np.arange(20))
    theirs = pylops.optimization.sparsity.fista(WINDOWS, y, eps=0.1, niter=3000, tol=0, alpha=0.3)[
        0
    ]
    least = np.sum(abs(WINDOWS.matvec(theirs.ravel()) - y) ** 2) / 2 + 0.05 * abs(theirs).sum()
    assert sr.lasso(WINDOWS, y, 0.05).value == pytest.approx(least, rel=1e-4)
