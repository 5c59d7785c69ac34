"""Files as their authors published them. Expected values were read from the files' text."""

import numpy as np
import pandas as pd
import pytest

import specrec_core as sr


@pytest.mark.parametrize(
    ("name", "shape", "patch", "wavelength", "value"),
    [
        ("formats/CC_Avg30_spectrum_CGATS.txt", (24, 36), "orange", 390, 0.05369),
        ("formats/cc24_ref.cie", (24, 71), "A02", 385, 0.13029),
        ("formats/X-Rite_Digital_Colour_Checker.txt", (10, 36), "X4", 400, 0.1715),
        ("formats/Gepe-G-2001-LED.sp", (1, 106), "Gepe-G-2001-LED", 403.333333, 0.117211),
        ("formats/Krinov.txt", (337, 26), "Roof tile, red", 410, 0.081),
        ("formats/OO_comma.txt", (1, 2048), "OO_comma", 884.34, 0.25222),
        ("formats/OOusb4000.txt", (1, 3648), "OOusb4000", 888.37, -0.12792),
        ("formats/NA_Han_Blue.txt", (1, 2956), "NA_Han_Blue", 360.161, 0.227),
        ("formats/babelcolor.xlsx", (140, 36), "A3", 390, 0.1083),
        ("formats/MS_Camera_QE.csv", (16, 233), "C12", 356, 0.00558),
        ("formats/Canon_EOS_600D_380_780_5.json", (3, 81), "G", 385, 0.000508070098577881),
        ("chart_7band/measured_spectra.csv", (37, 2151), "dark skin", 351, 0.056057),
    ],
)
def test_published_table_matches_stored_value(real_data, name, shape, patch, wavelength, value):
    spectra = sr.read_spectra(real_data / name)
    assert spectra.shape == shape
    assert spectra.sel(patch=patch, wavelength=wavelength) == pytest.approx(value)


def test_clean_tables_match_pandas(real_data):
    for path in real_data.glob("spectra/*.csv"):
        np.testing.assert_allclose(sr.read_spectra(path), pd.read_csv(path, index_col=0))
    for path in real_data.glob("cameras/*.csv"):
        np.testing.assert_allclose(sr.read_sensitivities(path), pd.read_csv(path, index_col=0))


def test_pigment_list_requires_wavelengths(real_data):
    path = real_data / "originals/KremerHistorical.txt"
    with pytest.raises(ValueError, match="wavelengths="):
        sr.read_spectra(path)
    spectra = sr.read_spectra(path, wavelengths="380:730:10").sel(wavelength=sr.VISIBLE)
    expected = pd.read_csv(real_data / "spectra/kremer.csv", index_col=0)
    np.testing.assert_allclose(spectra, expected, atol=1e-5)


def test_envi_and_matlab_spectra_are_read(real_data):
    library = sr.read_spectra(real_data / "formats/optimized.sli")
    stored = np.fromfile(real_data / "formats/optimized.sli", "<f4").reshape(313, 180)
    np.testing.assert_array_equal(library, stored)
    assert library.wavelength[[0, 1, -1]].values.tolist() == [400, 410, 2450]
    anchors = real_data / "formats/icvl_anchors.mat"
    with pytest.raises(ValueError, match="variable="):
        sr.read_spectra(anchors)
    assert sr.read_spectra(anchors, variable="anchor_A", wavelengths=sr.VISIBLE).shape == (1024, 31)


def test_cave_directory_matches_netcdf(real_data):
    downsampled = sr.read_cube(real_data / "cave/validation_128.nc").sel(scene="balloons")
    full_size = sr.read_cube(real_data / "cave/balloons_ms")
    np.testing.assert_allclose(full_size.coarsen(y=4, x=4).mean(), downsampled, atol=1e-4)


def test_watercolors_is_linear_despite_srgb_tag(real_data):
    band = sr.read_cube(real_data / "cave/watercolors_ms").sel(wavelength=550).values
    ramp = np.array([band[483:493, x - 5 : x + 5].mean() for x in (258, 223, 188, 153)])
    np.testing.assert_allclose(ramp / ramp[0], np.array([0.91, 0.59, 0.36, 0.19]) / 0.91, atol=0.06)


def test_published_photographs_are_read(real_data):
    raw = sr.read_image(real_data / "formats/colorchart.dng")
    assert raw.shape == (1156, 1734, 3)
    assert raw.max() == pytest.approx((12128 - 2056) / (15000 - 2056), abs=1e-3)
    np.testing.assert_allclose(np.reshape(raw.matrix, (3, 3)).sum(axis=1), 1, atol=1e-5)
    assert sr.read_image(real_data / "chart_7band/image.mat").shape == (342, 408, 7)
    photograph = sr.read_image(real_data / "intel_tau/field_002.png")
    np.testing.assert_allclose(photograph.white, [0.596688, 0.743557, 0.301805], atol=1e-6)
    assert len(np.unique(photograph)) > 10_000
