import numpy as np
import pytest
import scipy.fft

import sparse_recover as sr
from sparse_recover.estimators.adaptive.chirplets import search_chirplets
from sparse_recover.estimators.spectral_noise import noise_level
from tests.dense import check_operator, random_array
from tests.estimators.adaptive.references import capped, partitions, snr, window

T = np.arange(2048) / 2048
CHIRPS = {
    "linear": sr.chirp(T.size),
    "cubic": np.sin(np.pi * T) * np.cos(2 * np.pi * T.size * (0.05 * T + 0.12 * T**3)),
    "hyperbolic": np.cos(2 * np.pi * T.size * 0.07 * np.log(1.2 - T)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [32, 45])
def test_search_equals_brute_force_over_trees_and_rates(size, seed):
    t = np.arange(size)
    y = 2 * np.exp(4j * np.sin((0.15 + 0.1 * seed) * t)) + 0.3 * random_array(size, True, seed)

    def cost(start, stop, left, right):
        length = stop - start
        bins = scipy.fft.next_fast_len(2 * length)
        tones = np.exp(-2j * np.pi * np.outer(np.arange(bins), t) / bins) / np.sqrt(bins)
        windowed = window(size, start, stop, left, right) * (y - y.mean())
        squares = (t - (start + stop - 1) / 2) ** 2
        rates = [2 * k / length**2 for k in range(-3, 4) if 2 * abs(k) <= length]
        flattened = [windowed * np.exp(-1j * np.pi * rate * squares) for rate in rates]
        return min(capped(tones @ signal, length / bins) for signal in flattened)

    frames = partitions(size, levels=3)
    costs = {segment: cost(*segment) for segment in set().union(*frames)}
    least = min(sum(map(costs.get, frame)) for frame in frames)
    frame, total = search_chirplets(y, 1.0, levels=3, rates=3)
    achieved = sum(capped(band.of(frame @ y), band.atom_norm**2) for band in frame.bands[1:])
    assert (total, achieved) == pytest.approx((least, least))


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("size", [2, 3, 37, 256, 301])
def test_the_frame_is_tight_on_any_length(size, complex):
    y = random_array(size, complex) * np.arange(size)
    estimate, frame = sr.chirplet_denoise(y, sigma=1, rates=4)
    assert (estimate.shape, estimate.dtype, frame.column_gain) == (y.shape, y.dtype, 1)
    check_operator(frame)


def test_bands_know_their_noise():
    frame = sr.chirplet_denoise(CHIRPS["cubic"][:1000], sigma=0.01, rates=4)[1]
    power = np.mean([np.abs(frame @ random_array(1000, seed=k)) ** 2 for k in range(200)], axis=0)
    for band in frame.bands[1:]:
        assert band.of(power).mean() == pytest.approx(band.atom_norm**2, rel=0.1)


@pytest.mark.parametrize(("wave", "start"), [(np.cos, 0.3), (lambda x: np.exp(1j * x), -0.1)])
def test_the_strongest_tile_follows_the_chirp(wave, start):
    t = np.arange(512)
    y = np.hanning(512) * wave(2 * np.pi * (start * t - 2e-4 * t**2 / 2))
    frame = sr.chirplet_denoise(y, sigma=0.1)[1]
    strongest, tiles = np.abs(frame @ y).argmax(), frame.tiling
    assert tiles.rate[strongest] == pytest.approx(-2e-4, rel=0.1)
    expected = start - 2e-4 * tiles.time[strongest].mean()
    assert tiles.frequency[strongest].mean() == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", CHIRPS)
def test_chirplets_beat_cosine_packets_which_beat_wavelets(name):
    x = CHIRPS[name]
    y = x + 0.3 * random_array(x.size)
    wavelets = snr(sr.denoise(y, sr.Wavelet(x.size, "sym8"), sigma=0.3), x)
    cosines = snr(sr.denoise(y, sr.best_basis(y, "cosine-packets")), x)
    assert snr(sr.chirplet_denoise(y)[0], x) > cosines + 3 > wavelets + 5


@pytest.mark.parametrize("name", CHIRPS)
def test_the_noise_is_estimated_under_a_loud_chirp(name):
    y = CHIRPS[name] + 0.05 * random_array(T.size)
    assert noise_level(y, None) == pytest.approx(0.05, rel=0.25)


def test_padding_does_not_hide_the_noise():
    y = np.pad(CHIRPS["cubic"] + 0.2 * random_array(T.size), 2 * T.size)
    assert noise_level(y, None) == pytest.approx(0.2, rel=0.3)


def test_chirplets_fit_the_bat_best(data_folder):
    call = np.load(data_folder / "bat.npz")["x"]
    sigma = 0.5 * call.std()
    y = call + sigma * random_array(call.size)
    cosines = sr.denoise(y, sr.best_basis(y, "cosine-packets", sigma=sigma), sigma=sigma)
    assert snr(sr.chirplet_denoise(y, sigma=sigma)[0], call) > snr(cosines, call) + 1


def test_offset_units_and_form_do_not_matter():
    y = sr.chirp(200) + 0.2 * random_array(200)
    expected = sr.chirplet_denoise(y)[0]
    np.testing.assert_allclose(sr.chirplet_denoise(y + 100)[0] - 100, expected, atol=1e-8)
    np.testing.assert_allclose(sr.chirplet_denoise(y[:, None])[0], expected[:, None], atol=1e-8)
    for unit in (1e-9, 1e9):
        np.testing.assert_allclose(sr.chirplet_denoise(unit * y)[0] / unit, expected, atol=1e-8)
    single = sr.chirplet_denoise(y.astype(np.float32))[0]
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, atol=1e-3)


@pytest.mark.parametrize("value", [0, 7])
def test_a_constant_is_returned(value):
    np.testing.assert_allclose(sr.chirplet_denoise([value] * 50)[0], value, atol=1e-12)


@pytest.mark.parametrize(
    ("y", "message"),
    [(np.ones((4, 4)), "are for signals"), ([1], "at least two"), (np.zeros(10**6), "Lower rates")],
)
def test_bad_input_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        sr.chirplet_denoise(y)
