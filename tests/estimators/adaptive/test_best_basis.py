import dataclasses
import itertools
import math

import numpy as np
import pandas as pd
import pytest
import pywt

import sparse_recover as sr
from sparse_recover.oracle.library import library_risk
from tests.dense import check_operator, dense, random_array
from tests.estimators.adaptive.references import capped, partitions, window

PACKETS = ["wavelet-packets", "cosine-packets"]


def mixture(shape, seed):
    """Heavy tails, a slope and a tone, so that the best trees vary."""
    rng = np.random.default_rng(seed)
    t = np.arange(math.prod(shape)).reshape(shape)
    tone = np.cos(rng.uniform(0, 3) * t) * (t > rng.integers(t.size))
    return 0.3 * rng.standard_t(2, shape) + 3 * tone + t * rng.uniform(0, 4) / t.size


def halves(x, wavelet, axis):
    even = x.shape[axis] // 2 * 2
    paired, odd = np.split(x, [even], axis)
    low, high = pywt.dwt(paired, wavelet, "periodization", axis)
    return low, np.concatenate([high, odd], axis)


def costs_of_all_packet_trees(x, wavelet, levels, cap):
    costs = [capped(x, cap)]
    if levels:
        children = [x]
        for axis in range(x.ndim):
            children = [half for child in children for half in halves(child, wavelet, axis)]
        below = [costs_of_all_packet_trees(child, wavelet, levels - 1, cap) for child in children]
        costs += map(sum, itertools.product(*below))
    return costs


def local_cosines(size, start, stop, left, right):
    frequencies = np.arange(stop - start) + (0.5 if stop < size else 0)
    waves = np.cos(np.pi * np.outer(frequencies, np.arange(size) + 0.5 - start) / (stop - start))
    atoms = waves * window(size, start, stop, left, right)
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "wavelet", "levels"),
    [((32,), "db2", 4), ((45,), "haar", 4), ((8, 12), "db2", 2), ((11, 7), "haar", 2)],
)
def test_wavelet_packet_search_equals_brute_force(shape, wavelet, levels, seed):
    y = mixture(shape, seed)
    least = min(costs_of_all_packet_trees(y, wavelet, levels, cap=1))
    options = {"wavelet": wavelet, "levels": levels}
    basis = sr.best_basis(y, "wavelet-packets", sigma=0.5, threshold=2, **options)
    assert capped(basis @ y, 1) == pytest.approx(least)
    assert library_risk(y, "wavelet-packets", 1, **options) == pytest.approx(least)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [32, 45])
def test_cosine_packet_search_equals_brute_force(size, seed):
    y = mixture((size,), seed)
    bases = partitions(size, levels=3)
    atoms = {segment: local_cosines(size, *segment) for segment in set().union(*bases)}
    costs = {segment: capped(rows @ y, 1) for segment, rows in atoms.items()}
    least = min(sum(map(costs.get, basis)) for basis in bases)
    basis = sr.best_basis(y, "cosine-packets", sigma=0.5, threshold=2, levels=3)
    chosen = list(zip(*dataclasses.astuple(basis.segments), strict=True))
    assert chosen in bases
    np.testing.assert_allclose(dense(basis), np.vstack([atoms[s] for s in chosen]), atol=1e-12)
    assert capped(basis @ y, 1) == pytest.approx(least)
    assert library_risk(y, "cosine-packets", 1, levels=3) == pytest.approx(least)


@pytest.mark.parametrize(
    ("library", "shape"),
    [
        *itertools.product(PACKETS, [(1,), (2,), (3,), (17,), (257,), (1000,)]),
        *(("wavelet-packets", shape) for shape in [(33, 47), (6, 7, 9)]),
    ],
)
def test_bases_are_orthonormal_on_any_shape(library, shape):
    basis = sr.best_basis(mixture(shape, 0), library, sigma=0.1, wavelet="db2")
    assert (basis.dims, basis.row_gain, basis.column_gain) == (shape, 1, 1)
    check_operator(basis)


@pytest.mark.parametrize("library", PACKETS)
def test_noise_alone_is_not_split(library):
    basis = sr.best_basis(np.clip(random_array(512), -3, 3), library, sigma=2)
    tiles = basis.tiling
    assert len(np.unique(tiles.time, axis=0)) == 1 or len(np.unique(tiles.frequency, axis=0)) == 1


@pytest.mark.parametrize("library", PACKETS)
@pytest.mark.parametrize(("time", "frequency"), [(150, 0.09), (500, 0.21), (800, 0.41)])
def test_the_strongest_tile_holds_the_burst(library, time, frequency):
    t = np.arange(1024)
    y = np.exp(-(((t - time) / 20) ** 2)) * np.cos(2 * np.pi * frequency * t)
    basis = sr.best_basis(y, library, sigma=0.05, wavelet="sym8")
    strongest, tiles = np.abs(basis @ y).argmax(), basis.tiling
    assert tiles.time[strongest].mean() == pytest.approx(time, abs=64)
    assert tiles.frequency[strongest].mean() == pytest.approx(frequency, abs=0.02)
    np.testing.assert_allclose(np.diff(tiles.time) * np.diff(tiles.frequency), 0.5)


@pytest.mark.parametrize("given", [0.2, None])
@pytest.mark.parametrize("signal", ["step", "nyquist"])
def test_selection_finds_the_better_of_haar_and_fourier(signal, given):
    t = np.arange(1024)
    x = 1.0 * (t >= 377) if signal == "step" else np.exp(-((t / 1024 - 0.5) ** 2) * 20) * (-1) ** t
    y = x + 0.2 * random_array(t.size)
    library = [sr.Wavelet(t.size, "haar"), sr.Fourier(t.size)]
    errors = [np.sum((sr.denoise(y, basis, sigma=given) - x) ** 2) for basis in library]
    assert max(errors) > 4 * min(errors)
    assert sr.best_basis(y, library, sigma=given) is library[np.argmin(errors)]


def test_ideal_risk_of_a_list_is_that_of_its_best_basis():
    x, turn = [3, 3], np.array([[1, 1], [1, -1]]) / math.sqrt(2)
    assert library_risk(x, [np.eye(2)], 1) == 2
    assert library_risk(x, [np.eye(2), turn], 1) == pytest.approx(1)
    assert library_risk(x, [np.eye(2), turn], 0) == 0


def test_a_list_may_join_the_packet_libraries():
    noise = 0.05 * random_array(1024)
    assert hasattr(sr.best_basis(sr.chirp(1024) + noise, PACKETS), "segments")
    assert hasattr(sr.best_basis(sr.blocks(1024) + noise, PACKETS, wavelet="haar"), "leaves")


def test_the_theorems_threshold_meets_its_oracle_inequality():
    x = 30 * sr.doppler(1024)
    y = x + random_array(1024)
    multiple = 4 * (1 + math.sqrt(2 * math.log(1024 * 8)))
    basis = sr.best_basis(y, "cosine-packets", sigma=1, threshold="theorem")
    by_number = sr.best_basis(y, "cosine-packets", sigma=1, threshold=multiple)
    np.testing.assert_array_equal(basis @ y, by_number @ y)
    error = np.sum((sr.denoise(y, basis, sigma=1, threshold=multiple, rule="hard") - x) ** 2)
    assert error <= 12 * multiple**2 * (1 + library_risk(x, "cosine-packets", 1))


@pytest.mark.parametrize("library", PACKETS)
def test_the_form_and_units_of_the_data_do_not_matter(library):
    y = np.round(20 * mixture((300,), 1))
    expected = sr.best_basis(y, library) @ y
    frozen = y.astype(">f8")
    frozen.flags.writeable = False
    forms = [y.tolist(), y.astype(int), y[:, None], pd.Series(y), frozen, y.astype(np.float32)]
    for form in [*forms, 1e-9 * y, 1e9 * y]:
        np.testing.assert_allclose(sr.best_basis(form, library) @ y, expected, atol=1e-9)


def test_noise_free_data_get_their_sparsest_basis():
    step = np.repeat([1.0, -2.0], 32)
    basis = sr.best_basis(step, "wavelet-packets", wavelet="haar")
    assert np.count_nonzero(np.abs(basis @ step) > 1e-9) == 2


@pytest.mark.parametrize(
    ("y", "library", "options", "message"),
    [
        (np.ones(8), "wavelets", {}, "library must be one of"),
        (np.ones(8), [], {}, "list of orthonormal bases"),
        (np.ones(8), sr.Cosine(8), {}, "list of orthonormal bases"),
        (np.ones(8), [2 * np.eye(8)], {}, r"library\[0\] must be an orthonormal"),
        (np.ones(8), [sr.Wavelet(8, undecimated=True)], {}, "must be an orthonormal"),
        (np.ones(8), [sr.Cosine(8), sr.Cosine(9)], {}, r"library\[1\] has shape"),
        (np.ones((8, 8)), "cosine-packets", {}, "are for signals"),
        (np.ones(8), "wavelet-packets", {"levels": 4}, "at most 3"),
        (np.ones(8), "wavelet-packets", {"sigma": -1}, "sigma"),
        (np.ones(8), "wavelet-packets", {"threshold": "sure"}, "threshold"),
        ([1, np.nan], "wavelet-packets", {}, "NaN"),
    ],
)
def test_bad_input_is_named(y, library, options, message):
    with pytest.raises(ValueError, match=message):
        sr.best_basis(y, library, **options)


@pytest.mark.parametrize("seed", range(8))
def test_rounding_does_not_choose_among_overlaps_of_equal_cost(seed):
    y = sr.doppler(512) * 10 + np.random.default_rng(seed).standard_normal(512)
    first, second = (sr.best_basis(s * y, "cosine-packets", sigma=s) for s in (1, 10))
    np.testing.assert_allclose(first @ y, second @ y, atol=1e-9)
