import numpy as np
import pytest
import pywt

import sparse_recover as sr
from sparse_recover.operators.wavelet_samples import WaveletSamples, fused
from tests.dense import check_operator, dense, random_array


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db4", "sym8", "coif1"])
@pytest.mark.parametrize("shape", [(64,), (4096,), (32, 96), (512, 512), (16, 24, 40)])
@pytest.mark.filterwarnings("ignore:Level value")
def test_equals_pywavelets(shape, wavelet):
    x = random_array(shape, complex=wavelet == "db2")
    expected = pywt.ravel_coeffs(pywt.wavedecn(x, wavelet, "periodization", 3))[0]
    W = sr.Wavelet(shape, wavelet, levels=3)
    np.testing.assert_allclose(W @ x, expected, atol=1e-11)
    np.testing.assert_allclose(W.H @ expected, x, atol=1e-9)


@pytest.mark.parametrize("undecimated", [False, True])
@pytest.mark.parametrize("shape", [(1,), (2,), (37,), (5, 1), (129, 255), (7, 10, 13), (3, 2050)])
def test_is_tight_on_every_shape(shape, undecimated):
    W = sr.Wavelet(shape, undecimated=undecimated)
    assert W.column_gain == 1
    assert undecimated or W.shape[0] == W.shape[1]
    check_operator(W)


def test_undecimated_transform_commutes_with_shifts():
    x, W = random_array((13, 18)), sr.Wavelet((13, 18), "db2", levels=2, undecimated=True)
    plain, shifted = W @ x, W @ np.roll(x, (2, 5), (0, 1))
    for band in W.bands:
        np.testing.assert_allclose(np.roll(band.of(plain), (2, 5), (0, 1)), band.of(shifted))


def test_bands_know_the_norms_of_their_atoms():
    W = sr.Wavelet((6, 20), "db2", levels=2, undecimated=True)
    norms = np.linalg.norm(dense(W), axis=1)
    for band in W.bands:
        np.testing.assert_allclose(band.of(norms), band.atom_norm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelet": "bior2.2"}, "not orthogonal"),
        ({"wavelet": "db0"}, "PyWavelets name"),
        ({"levels": 9}, "at most 4"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sr.Wavelet((16, 16), **options)


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize("shape", [(34,), (2, 12), (14, 6), (4, 6, 10)])
def test_fusing_with_fourier_samples_keeps_the_matrix(shape, levels, centered):
    A = sr.Fourier(shape, sr.uniform_mask(shape, 0.5), centered)
    plain = A @ sr.Wavelet(shape, "db3", levels).H
    assert isinstance(fused(plain), WaveletSamples)
    np.testing.assert_allclose(dense(fused(plain)), dense(plain), atol=1e-12)
    check_operator(fused(plain))


@pytest.mark.parametrize("shape", [(34,), (14, 6), (4, 6, 10), (320, 300)])
def test_a_round_trip_is_the_adjoint_and_then_the_map(shape):
    plain = sr.Fourier(shape, sr.uniform_mask(shape, 0.5)) @ sr.Wavelet(shape, "db3", 2).H
    rng = np.random.default_rng(0)
    y, gains = rng.standard_normal(2 * plain.shape[0]).view(complex), rng.random(plain.shape[1])
    back = np.empty(plain.shape[1], complex)
    seen = fused(plain).round_trip(y, back, lambda i, j: gains[i:j] * back[i:j])
    np.testing.assert_allclose(back, plain.H @ y, atol=1e-12)
    np.testing.assert_allclose(seen, plain @ (gains * back), atol=1e-12)


def one_level(x, wavelet):
    """PyWavelets along each axis, with an odd side's last sample joining the high channel."""
    bands = [x]
    for axis, side in enumerate(x.shape):
        pieces, bands = bands, []
        for piece in pieces:
            even, last = np.split(piece, [side - side % 2], axis)
            low, high = pywt.dwt(even, wavelet, "periodization", axis)
            bands += [low, np.concatenate([high, last], axis)]
    return np.concatenate([band.ravel() for band in bands])


@pytest.mark.parametrize("seed", range(60))
def test_every_row_length_and_precision_takes_the_same_steps(seed):
    rng = np.random.default_rng(seed)
    ndim = rng.integers(1, 5)
    shape = tuple(rng.integers(2, [3000, 300, 40, 12][ndim - 1] // rng.choice([1, 1, 3], ndim)))
    wavelet = rng.choice(["haar", "db2", "db3", "db4", "sym8", "coif5"])
    x = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if seed % 2 else 0)
    expected, W = one_level(x, wavelet), sr.Wavelet(shape, str(wavelet), 1)
    for dtype, atol in ((x.dtype, 1e-10), (np.complex64 if seed % 2 else np.float32, 1e-5)):
        np.testing.assert_allclose(W @ x.astype(dtype), expected, atol=atol)
        np.testing.assert_allclose(W.H @ expected.astype(dtype), x, atol=atol)
