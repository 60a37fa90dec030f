"""What the examples achieve on measurements from real instruments."""

import numpy as np
import pytest
import scipy.ndimage

import sparse_recover as sr
from examples import (
    deblur_saturn,
    few_view_tooth,
    multicoil_brain,
    radial_heart,
    scanner_mri,
    seismic_traces,
)
from examples.simulation import snr


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def test_scanner_brain_fits_its_samples_and_loses_its_noise(data_folder):
    scan = np.load(data_folder / "lustig_brain512.npz")
    zero_filled, result = scanner_mri.reconstruct(scan)
    assert result.status == "optimal"

    def spectrum(image):
        return np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(image)))

    mask = scan["mask"]
    assert snr(spectrum(result.x)[mask], (spectrum(zero_filled) * scan["pdf"])[mask]) > 20
    air = np.s_[:, :50]
    assert rms(result.x[air]) < rms(zero_filled[air]) / 3


def test_eight_coil_brain_is_6_db_above_zero_filling(data_folder):
    kspace = np.load(data_folder / "brain_8coil_full.npz")["kspace"]
    truth, zero_filled, result = multicoil_brain.reconstruct(kspace)
    assert result.status == "optimal"
    assert snr(np.abs(result.x), truth) > snr(zero_filled, truth) + 6


def test_radial_heart_loses_its_streaks_and_keeps_its_anatomy(data_folder):
    gridded, result = radial_heart.reconstruct(np.load(data_folder / "cardiac_radial25.npz"))
    assert result.status == "optimal"
    air, body = np.s_[:, 190:], np.s_[100:200, 60:150]
    assert rms(result.x[air]) / rms(result.x[body]) < rms(gridded[air]) / rms(gridded[body]) / 2
    assert np.corrcoef(abs(result.x[body]).ravel(), abs(gridded[body]).ravel())[0, 1] > 0.9


def test_tooth_axis_is_found(data_folder):
    scan = np.load(data_folder / "tooth.npz")
    center, _ = few_view_tooth.locate(scan["sinogram"][0], scan["theta_deg"])
    assert center == pytest.approx(296, abs=0.5)


def test_tooth_from_30_views_beats_back_projection(data_folder):
    full, direct, result = few_view_tooth.reconstruct(np.load(data_folder / "tooth.npz"))
    assert result.status == "optimal"
    assert result.x.min() >= 0
    assert snr(result.x, full) > snr(direct, full) + 8


def test_saturn_shows_the_gap_in_its_rings(data_folder):
    exposure = np.load(data_folder / "hst_saturn.npz")
    image, psf = exposure["image"], exposure["psf"]
    result = deblur_saturn.deblur(image, psf)
    assert result.status == "optimal"
    assert snr(sr.Blur(image.shape, psf) @ result.x, image) > 30

    def cassini_contrast(picture):
        across_rings = scipy.ndimage.uniform_filter1d(picture[:, 208], 2)[72:110]
        return 1 - across_rings.min() / across_rings.max()

    assert cassini_contrast(result.x) > 1.5 * cassini_contrast(image)
    around_bad_pixel = np.s_[18:39, 410:431]
    assert result.x[around_bad_pixel].max() < 10


def test_seismic_gaps_are_filled(data_folder):
    gather = seismic_traces.measured_gather(data_folder / "gom_cdp_nmo.npz")
    gapped, filled, result = seismic_traces.fill_in(gather)
    assert result.status == "optimal"
    missing = ~gapped.any(axis=1)
    assert missing.mean() == pytest.approx(0.4, abs=0.01)
    assert snr(filled[missing], gather[missing]) > 8
