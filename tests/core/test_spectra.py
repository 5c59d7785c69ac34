"""Resampling of spectra."""

import numpy as np
import pytest
import xarray as xr

import specrec_core as sr
from specrec_core._utils.errors import InputError


def make_spectrum(wavelengths, function):
    return xr.DataArray(function(np.asarray(wavelengths, float)), {"wavelength": wavelengths})


def test_coarse_spectra_are_interpolated_linearly():
    coarse = make_spectrum(np.arange(380, 741, 20), lambda nm: np.sin(nm / 40) ** 2)
    expected = np.interp(sr.VISIBLE, coarse.wavelength, coarse)
    np.testing.assert_allclose(sr.resample(coarse), expected)


def test_dense_spectra_are_averaged_not_sampled():
    rippled = make_spectrum(
        np.arange(380, 730, 0.5), lambda nm: 0.5 + 0.2 * np.cos(2 * np.pi * nm / 10)
    )
    np.testing.assert_allclose(sr.resample(rippled), 0.5, atol=1e-9)
    np.testing.assert_allclose(sr.resample(rippled, method="linear"), 0.7)


def test_resample_preserves_power_of_narrow_lines():
    line = make_spectrum(np.arange(380, 781, 5), lambda nm: nm == 545)
    assert float(sr.resample(line).sum()) * 10 == pytest.approx(5)


def test_resample_preserves_ramp_on_uneven_grid():
    grid = np.r_[400, np.sort(np.random.default_rng(0).uniform(400, 700, 500)), 700]
    np.testing.assert_allclose(
        sr.resample(make_spectrum(grid, lambda nm: nm / 1e3)), sr.VISIBLE / 1e3
    )


def test_resample_to_same_grid_is_identity():
    chart = sr.load_reflectances("cie99").transpose()
    xr.testing.assert_identical(sr.resample(chart), chart)


@pytest.mark.parametrize(
    ("grid", "message", "parameters"),
    [
        (np.arange(400, 651, 10), "cover 400–650 nm.*660", ("wavelengths",)),
        (np.r_[400:500:5, 600:705:5], "no values between 495 and 600", ("wavelengths",)),
        (sr.VISIBLE[::-1], "ascend without repeats; got 690 after 700", ()),
    ],
)
def test_resample_rejects_gaps_and_unsorted_grids(grid, message, parameters):
    with pytest.raises(InputError, match=message) as caught:
        sr.resample(make_spectrum(grid, np.sqrt))
    assert caught.value.parameters == parameters


@pytest.mark.parametrize("lazy", [False, True])
def test_nan_propagates_only_to_dependent_bands(lazy):
    chart = sr.load_reflectances("colorchecker24")
    chart.loc["foliage", 690] = np.nan
    result = sr.resample(chart.chunk(patch=5) if lazy else chart, [500, 680, 685, 700], "linear")
    assert result.sel(patch="foliage").isnull().values.tolist() == [False, False, True, False]
    assert result.isnull().sum() == 1
