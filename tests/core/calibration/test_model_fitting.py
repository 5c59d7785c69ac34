"""Fitting on a chart, and its cross-validation."""

import numpy as np
import pytest
import xarray as xr

import specrec_core as sr
from specrec_core import experiments as ex

COLORCHECKER = sr.load_reflectances("colorchecker24")
NIKON_CAMERA = sr.load_camera("nikon_d5100")


def cross_validate(chart, method):
    return ex.calibration_check(ex.calibrate(chart, method))


def test_leave_one_out_matches_scikit_learn(example_chart):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import LeaveOneOut, cross_val_predict

    check = cross_validate(example_chart, "pseudoinverse")
    x, y = example_chart.responses.values, example_chart.spectra.values
    expected = cross_val_predict(LinearRegression(fit_intercept=False), x, y, cv=LeaveOneOut())
    np.testing.assert_allclose(check.estimate, expected, atol=1e-7)
    np.testing.assert_allclose(check.rmse, np.sqrt(((expected - y) ** 2).mean(1)), atol=1e-7)
    assert check.scheme == "Leave-one-out check"


def test_custom_estimator_calibrates(example_chart):
    from sklearn.linear_model import LinearRegression

    custom = cross_validate(example_chart, LinearRegression(fit_intercept=False))
    np.testing.assert_allclose(
        custom.rmse, cross_validate(example_chart, sr.Pseudoinverse()).rmse, atol=1e-6
    )


def test_duplicate_patches_share_fold(example):
    once = example["spectra"]
    twice = xr.concat([once, once.assign_coords(patch=np.arange(24).astype(str))], "patch")
    charts = [ex.chart_from_responses(NIKON_CAMERA.capture(s), s) for s in (once, twice)]
    checks = [cross_validate(chart, "pseudoinverse") for chart in charts]
    np.testing.assert_allclose(checks[1].rmse[:24], checks[0].rmse, atol=1e-9)
    assert "repeated" in checks[1].scheme


def test_pixel_method_rejects_table():
    chart = ex.chart_from_responses(NIKON_CAMERA.capture(COLORCHECKER), COLORCHECKER)
    with pytest.raises(ValueError, match="learns from pixels"):
        ex.calibrate(chart, "non-averaged")


def test_large_chart_uses_ten_folds():
    check = cross_validate(ex.chart_from_camera(NIKON_CAMERA, sr.load_reflectances("cie99")), "pca")
    assert check.scheme.startswith("10-fold") and check.rmse.count() == 99


def test_partial_wavelength_range_has_no_colour_error(example_chart):
    check = cross_validate(example_chart.sel(wavelength=slice(500, 700)), "pca")
    assert check.delta_e.isnull().all() and "ΔE" not in ex.summarise(check)


def test_simulated_check_matches_noisy_pixel_error(real_data):
    curves = sr.read_sensitivities(real_data / "formats/MS_Camera_QE.csv")
    camera = ex.camera_from_curves(curves, cut=True)
    model = ex.calibrate(
        ex.chart_from_camera(camera, sr.load_reflectances("aces190")), "pseudoinverse"
    )
    test_spectra = sr.load_reflectances("cie99")
    expected = sr.rmse(
        model.predict(camera.replace(noise=0.01, bits=12).capture(test_spectra)), test_spectra
    )
    assert ex.calibration_check(model).rmse.mean() == pytest.approx(
        float(expected.mean()), rel=0.35
    )


def test_check_contains_report_data(rgb_model):
    check = ex.calibration_check(rgb_model)
    errors = sr.delta_e2000(sr.to_lab(check.estimate, "D50"), sr.to_lab(COLORCHECKER, "D50")).values
    expected = [errors.mean(), np.percentile(errors, 90), errors.max()]
    np.testing.assert_allclose(check.statistics, expected, rtol=1e-4)
    verdict = ex.judge(check, mean=expected[0] + 0.1, worst=expected[2] - 0.1)
    assert verdict.passed.values.tolist() == [True, False]
    x, y = check.outline.mean("corner")[18].values
    assert check.picture.sel(x=x, y=y, method="nearest").min() > 180
    assert check.to_netcdf(engine="h5netcdf")
