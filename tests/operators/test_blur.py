import functools

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import sparse_recover as sr
from tests.dense import check_operator, dense, dense_spectrum, random_array

MODES = ["reflect", "wrap", "constant", "valid"]


def outer(*sides):
    return functools.reduce(np.multiply.outer, [random_array(n, seed=n) for n in sides])


def symmetric(shape):
    kernel = random_array(shape)
    for axis in range(kernel.ndim):
        kernel = kernel + np.flip(kernel, axis)
    return kernel


# Between them these take the direct, the separable and both FFT routes.
CASES = {
    "one tap": ((4, 5), [[2.0]]),
    "1-D, even": ((11,), random_array(4)),
    "1-D, long": ((3001,), random_array(300)),
    "small": ((7, 10), random_array((3, 2))),
    "one row": ((7, 10), random_array((1, 5))),
    "with zeros": ((13, 17), np.eye(7)[:, 1:]),
    "separable": ((37, 41), outer(7, 6)),
    "large": ((16, 18), random_array((12, 13))),
    "large, on prime sides": ((43, 47), random_array((12, 13))),
    "symmetric": ((9, 14), symmetric((5, 7))),
    "complex": ((6, 9), random_array((3, 4), complex=True)),
    "3-D": ((5, 6, 7), random_array((2, 3, 3))),
    "3-D, separable": ((9, 8, 11), outer(5, 1, 4)),
    "threaded": ((401, 503), outer(5, 4)),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_matches_scipy(name, mode):
    shape, kernel = CASES[name]
    x, blur = random_array(shape, complex=True), sr.Blur(shape, kernel, mode)
    if mode == "valid":
        expected = scipy.signal.convolve(x, kernel, "valid")
    else:
        expected = scipy.ndimage.convolve(x, kernel, mode=mode)
    np.testing.assert_allclose(blur @ x, expected, atol=1e-11)
    np.testing.assert_allclose(blur @ x.real + 1j * (blur @ x.imag), expected, atol=1e-11)
    check_operator(blur)


@pytest.mark.parametrize(
    ("mode", "padding"), [("reflect", "symmetric"), ("wrap",) * 2, ("constant",) * 2]
)
@pytest.mark.parametrize("kernel", [random_array((9, 14)), symmetric((15, 3)), outer(8, 11)])
@pytest.mark.parametrize("shape", [(2, 3), (1, 4)])
def test_kernel_larger_than_the_array(shape, kernel, mode, padding):
    x, blur = random_array(shape), sr.Blur(shape, kernel, mode)
    extended = np.pad(x, [((k - 1) // 2, k // 2) for k in kernel.shape], padding)
    np.testing.assert_allclose(blur @ x, scipy.signal.convolve(extended, kernel, "valid"))
    check_operator(blur)


def test_kernel_is_centred():
    np.testing.assert_array_equal(sr.Blur(5, [1, 2, 3]) @ np.eye(5)[2], [0, 1, 2, 3, 0])


def test_structure_is_claimed_only_where_it_holds():
    shape = (6, 7)
    assert sr.Blur(shape, random_array((2, 3)), "wrap").spectrum.basis == "fft"
    assert sr.Blur(shape, symmetric((3, 5))).spectrum.basis == "dct"
    assert sr.Blur(shape, np.ones((2, 2))).spectrum is None
    assert sr.Blur(shape, np.eye(3)).spectrum is None
    for product in (
        sr.Gradient(shape) @ sr.Blur(shape, symmetric((3, 5))),
        sr.Fourier(shape, random_array(shape) > 0) @ sr.Blur(shape, np.eye(3), "wrap"),
    ):
        assert product.spectrum is not None
        check_operator(product)


@pytest.mark.parametrize("mode", MODES)
def test_bounds_are_true_and_close(mode):
    blur = sr.Blur((17, 16), random_array((3, 2)), mode)
    matrix = dense(blur)
    assert 1 - 1e-12 <= blur.norm / np.linalg.norm(matrix, 2) <= 1.03
    if (bound := blur.circulant_bound()) is not None:
        assert np.linalg.eigvalsh(dense_spectrum(bound, 272) - matrix.T @ matrix).min() > -1e-10


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_of_the_kernel_do_not_matter(scale):
    x, kernel = random_array((9, 9)), random_array((3, 3))
    blur = sr.Blur(x.shape, scale * kernel)
    np.testing.assert_allclose(blur @ x / scale, scipy.ndimage.convolve(x, kernel))
    assert blur.spectrum is None


def test_intensities_stay_nonnegative():
    stars = random_array((64, 64)) > 3
    assert (sr.Blur(stars.shape, abs(random_array((15, 15)))) @ stars).min() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "one axis for each"),
        ((np.zeros((2, 2)),), "zero everywhere"),
        ((np.ones((5, 2)), "valid"), "does not fit"),
        ((np.ones((2, 2)), "same"), "mode must be one of"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sr.Blur((4, 4), *arguments)
