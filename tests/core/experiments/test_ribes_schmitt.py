import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import specrec_core as sr
from specrec_core.experiments import bootstrap_tables, chart_study, noisy_chart, stand_ins


@pytest.fixture(scope="module")
def chart():
    spectra = sr.load_reflectances("cie99")
    return noisy_chart(spectra, pixels=8), spectra


def test_bootstrap_tables_fall_back_to_builtin_sets():
    study = bootstrap_tables(stand_ins(), seeds=[0, 1])
    assert study["dataset"].values[:2].tolist() == ["aces190", "cie99"]
    assert study["role"].values.tolist() == ["training", "selection", *["held out"] * 4]
    before, after = study["mse"].sel(seed=1, dataset="cie99", round=[0, 5]).values
    gain = study["improvement"].sel(seed=1, dataset="cie99", round=5)
    assert gain.item() == pytest.approx(100 * (1 - after / before))


def test_bootstrap_tables_on_real_data_match_numpy_reference(downloaded):
    study = bootstrap_tables(stand_ins()).sel(dataset=["colorchecker_dc", "kremer", "artists"])
    plain = study["mse"].sel(seed=0, round=0)
    np.testing.assert_allclose(plain, [6.964e-5, 1.616e-5, 3.649e-4], rtol=2e-3)
    gains = study["improvement"].sel(round=5).mean("seed")  # from other random draws
    np.testing.assert_allclose(gains, [-34, 37, 17], atol=6)


def test_chart_study_matches_explicit_operators(chart):
    pixels, spectra = (part.values for part in chart)
    means = pixels.mean(axis=1)
    plain = np.linalg.pinv(means[::2]) @ spectra[::2]
    basis = np.linalg.svd(spectra[::2])[2][:7]
    operators = {
        "pseudoinverse": plain,
        "pca": plain @ basis.T @ basis,
        "non-averaged": np.linalg.pinv(pixels[::2].reshape(-1, 7)) @ spectra[::2].repeat(8, axis=0),
    }
    study = chart_study(*chart, seeds=[0])
    for name, operator in operators.items():
        sets = (means[::2], spectra[::2]), (means[1::2], spectra[1::2])
        expected = [abs(x @ operator - r).mean() for x, r in sets]
        by_pixel = abs(pixels[1::2] @ operator - spectra[1::2, None]).mean(axis=-1)
        actual = study.sel({"method": name, "seed": 0})
        np.testing.assert_allclose(actual["mae"], [*expected, by_pixel.mean()], rtol=1e-6)
        np.testing.assert_allclose(actual["pixel_mae"], by_pixel, rtol=1e-6)


def test_only_bootstrap_on_test_depends_on_test_half(chart):
    pixels, spectra = chart
    corrupted = spectra.copy()
    corrupted[1::2] = 0.5
    first, second = (chart_study(pixels, r, [0, 1])["mae"] for r in (spectra, corrupted))
    changed = (first != second).sel(set="train").any("seed")
    assert changed["method"][changed].values.tolist() == ["bootstrap-on-test"]
    assert first.sel({"method": "bootstrap"}).std("seed").min() > 0


def test_chart_study_adds_row_for_custom_method(chart):
    errors = chart_study(*chart, [0], [LinearRegression(fit_intercept=False)])["mae"]
    assert errors["title"][-1] == "LinearRegression"
    np.testing.assert_allclose(errors[-1], errors[0])


def test_chart_study_on_real_chart_matches_reference(downloaded):
    errors = chart_study(*sr.load_chart_7band())["mae"].sel(set="averaged test").mean("seed")
    errors = errors.sel({"method": ["pseudoinverse", "bootstrap-on-test"]})
    np.testing.assert_allclose(errors, [0.061, 0.059], atol=1e-3)


def test_chart_study_rejects_duplicate_row(chart):
    with pytest.raises(ValueError, match=r"must not repeat a row .* got 'pca'"):
        chart_study(*chart, [0], ["pca"])
