"""Every operator keeps its promises, alone and through the algebra."""

import numpy as np
import pylops
import pytest
import pywt
import scipy.fft
import scipy.sparse
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import check_operator, dense, dense_spectrum, random_array

SHAPE = (6, 9)
MASK = random_array(SHAPE) > 0
F, W, G = sr.Fourier(SHAPE, MASK), sr.Wavelet(SHAPE, "db2"), sr.Gradient(SHAPE)

CATALOGUE = {
    "fourier": sr.Fourier(SHAPE),
    "sampled fourier": F,
    "centred fourier": sr.Fourier(SHAPE, MASK, centered=True),
    "fourier of real input": F.on_real(),
    "cosine": sr.Cosine(SHAPE, MASK),
    "fourier of each row": sr.Fourier(SHAPE, MASK, centered=True, axes=1),
    "fourier of columns, sampled alike": sr.Fourier(SHAPE, MASK[:, [0] * 9], axes=[0]),
    "cosine of each column": sr.Cosine(SHAPE, MASK, axes=0),
    "a mask for each frame": sr.blockwise(F, sr.Fourier(SHAPE, ~MASK)),
    "one mask for all frames": sr.blockwise(F, F, F),
    "a blur of each colour": sr.blockwise(*[sr.Blur(SHAPE, np.ones((3, 3)))] * 2),
    "diagonal blocks": sr.blockwise(sr.Mask(MASK), 2 * sr.Identity(4)),
    "blocks of real input": sr.blockwise(*[F.on_real()] * 2),
    "mask": sr.Mask(MASK),
    "diagonal": sr.Diagonal(random_array(SHAPE, complex=True)),
    "gradient": G,
    "gradient in 3-D": sr.Gradient((3, 1, 4)),
    "gradient along one axis": sr.Gradient((3, 5, 4), axes=[1]),
    "matrix": sr.operator(random_array((4, 7), complex=True)),
    "fortran matrix": sr.operator(np.asfortranarray(random_array((4, 7)))),
    "sparse matrix": sr.operator(scipy.sparse.random_array((5, 8), density=0.4, rng=0)),
    "scipy operator": sr.operator(scipy.sparse.linalg.aslinearoperator(random_array((4, 7)))),
    "pylops derivative": sr.operator(pylops.FirstDerivative(SHAPE)),
    "pylops real fft": sr.operator(pylops.signalprocessing.FFT(10, real=True)),
    "pylops product": sr.operator(pylops.Restriction(9, [1, 4]) @ pylops.signalprocessing.FFT(9)),
    "synthesis": F @ W.H,
    "multiple": -2.5 * F,
    "complex multiple": (1 + 2j) * W,
    "weighted": sr.Diagonal(np.arange(1.0, F.shape[0] + 1)) @ F,
    "sum": W + sr.Cosine(SHAPE),
    "difference with pylops": sr.Cosine(9) - pylops.Identity(9),
    "gram": F.H @ F,
    "power": sr.Cosine(SHAPE) ** 2,
    "transpose": F.T,
    "stack": sr.stack(G, sr.Identity(SHAPE)),
    "dictionary": sr.dictionary(W, sr.Fourier(SHAPE)),
}


@pytest.mark.parametrize("name", CATALOGUE)
def test_operator_and_its_adjoint_keep_their_promises(name):
    check_operator(CATALOGUE[name])
    check_operator(CATALOGUE[name].H)


@pytest.mark.parametrize("shape", [(8,), (7,), (6, 9), (3, 4, 5)])
def test_transforms_match_their_definitions(shape):
    x, mask = random_array(shape, complex=True), random_array(shape, seed=1) > -0.5
    centred = np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(x), norm="ortho"))
    np.testing.assert_allclose(sr.Fourier(shape, mask) @ x, np.fft.fftn(x, norm="ortho")[mask])
    np.testing.assert_allclose(sr.Fourier(shape, mask, centered=True) @ x, centred[mask])
    np.testing.assert_allclose(sr.Cosine(shape, mask) @ x, scipy.fft.dctn(x, norm="ortho")[mask])
    differences = [np.diff(x, axis=k, append=x.take([-1], k)) for k in range(x.ndim)]
    np.testing.assert_allclose(sr.Gradient(shape) @ x, differences)


@pytest.mark.parametrize("axes", [(0,), (-1,), (0, 1), (2, 0), (1, 2)])
def test_transforms_along_some_axes_match_their_definitions(axes):
    shape = (8, 12, 16)
    x, mask = random_array(shape, complex=True), random_array(shape, seed=1) > 0
    spectrum = np.fft.fftn(np.fft.ifftshift(x, axes), axes=axes, norm="ortho")
    centred = sr.Fourier(shape, mask, centered=True, axes=axes)
    np.testing.assert_allclose(centred @ x, np.fft.fftshift(spectrum, axes)[mask])
    cosines = scipy.fft.dctn(x, axes=axes, norm="ortho")
    np.testing.assert_allclose(sr.Cosine(shape, axes=axes) @ x, cosines)

    along = sorted(axis % 3 for axis in axes)
    coarse, *details = pywt.wavedecn(x, "db2", "periodization", 1, along)
    theirs = [coarse, *(level[key] for level in details for key in sorted(level))]
    wavelet = sr.Wavelet(shape, "db2", 1, axes=axes)
    for band, expected in zip(wavelet.bands, theirs, strict=True):
        moved = np.moveaxis(expected, along, range(len(along)))
        np.testing.assert_allclose(band.of(wavelet @ x), moved, atol=1e-12)


@pytest.mark.parametrize("undecimated", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"), [((37, 30, 3), (0, 1)), ((5, 33, 40), (1, 2)), ((19, 700), 0), ((3, 1), 1)]
)
def test_a_wavelet_along_some_axes_is_that_of_each_slice(shape, axes, undecimated):
    x, wavelet = random_array(shape), sr.Wavelet(shape, undecimated=undecimated, axes=axes)
    slices = np.moveaxis(x, wavelet.axes, range(len(wavelet.axes)))
    single = sr.Wavelet(slices.shape[:-1], undecimated=undecimated)
    np.testing.assert_allclose(wavelet @ x, (single @ slices).ravel(), atol=1e-12)
    check_operator(wavelet)


def test_blocks_act_on_their_own_frames():
    x, other = random_array((2, *SHAPE)), sr.Fourier(SHAPE, ~MASK)
    np.testing.assert_allclose(sr.blockwise(F, other) @ x, np.r_[F @ x[0], other @ x[1]])
    np.testing.assert_allclose(sr.blockwise(G, G) @ x, [G @ x[0], G @ x[1]])


def test_threaded_gradient_matches_numpy():
    x = random_array((613, 701))
    differences = [np.diff(x, axis=k, append=x.take([-1], k)) for k in range(2)]
    np.testing.assert_allclose(sr.Gradient(x.shape) @ x, differences)
    check_operator(sr.Gradient(x.shape))


def test_products_keep_structure():
    assert (F @ W.H).row_gain == 1
    assert (3 * F @ W.H).norm == pytest.approx(3)
    assert (F @ W.H).spectrum.basis == "fft"
    assert G.norm == pytest.approx(np.linalg.norm(dense(G), 2))
    assert sr.operator(pylops.signalprocessing.FFT(9)).row_gain == 1


def test_circulant_bound_is_above_the_gram_matrix():
    gram = dense(G).T @ dense(G)
    assert np.linalg.eigvalsh(dense_spectrum(G.circulant_bound(), 54) - gram).min() > -1e-12


def test_wrong_adjoint_is_refused():
    matrix = random_array((5, 5))
    inverse = scipy.sparse.linalg.LinearOperator(
        (5, 5), matvec=matrix.dot, rmatvec=np.linalg.inv(matrix).dot
    )
    with pytest.raises(ValueError, match="adjoint of A is wrong"):
        sr.operator(inverse)


def test_wrong_input_shape_is_refused():
    with pytest.raises(ValueError, match=r"takes input of shape \(6, 9\)"):
        F @ np.ones((9, 6))


def test_flat_input_gives_flat_output_and_integers_become_double():
    image = G @ np.arange(54)
    assert (image.shape, image.dtype) == ((108,), np.float64)


def test_identity_takes_a_shape_as_other_operators_do():
    assert sr.Identity(5).dims == (5,)
    assert sr.Identity([2, 3]).dimsd == (2, 3)
    with pytest.raises(ValueError, match="shape must be positive integers"):
        sr.Identity(0)


def test_reshaping_checks_its_shapes():
    A = sr.Fourier(SHAPE)
    assert (A.reshaped(54, [9, 6]).dims, A.reshaped(54, [9, 6]).dimsd) == ((54,), (9, 6))
    with pytest.raises(ValueError, match="the sizes differ"):
        A.reshaped(53)
    with pytest.raises(ValueError, match="dims must be positive"):
        A.reshaped(-1)


def test_a_list_of_operators_is_told_to_be_unpacked():
    with pytest.raises(TypeError, match="Unpack it"):
        sr.stack([sr.Cosine(4), sr.Identity(4)])


@pytest.mark.parametrize("A", [sr.Mask(np.eye(6)), sr.Wavelet((4, 8)).H])
def test_matrix_products_inherited_from_pylops_keep_flat_shapes(A):
    np.testing.assert_allclose(A.todense(), dense(A), atol=1e-12)
    assert A.rmatmat(np.ones((A.shape[0], 2))).shape == (A.shape[1], 2)


def test_a_product_across_transposed_shapes_is_refused_until_reshaped():
    F, W = sr.Fourier((16, 32)), sr.Wavelet((32, 16))
    with pytest.raises(ValueError, match=r"another order.*reshaped\(\(32, 16\)\)"):
        F @ W.H
    c = random_array(W.shape[0], False)
    assert np.allclose(F.reshaped((32, 16)) @ W.H @ c, F @ (W.H @ c).reshape(16, 32))


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_a_foreign_operator_has_its_norm_in_any_units(unit):
    matrix = random_array((20, 30), False)
    A = sr.operator(scipy.sparse.linalg.aslinearoperator(unit * matrix))
    assert A.norm / unit == pytest.approx(np.linalg.norm(matrix, 2), rel=0.03)
