"""`compare`, against scikit-learn's cross-validation and SciPy's paired interval."""

import numpy as np
import pytest
import xarray as xr
from scipy.stats import ttest_rel
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import specrec_core as sr

CAMERA = sr.load_camera(illuminant="D65", bits=12)
SPECTRA = sr.load_reflectances("cie99", "soils", "colorchecker24")
RESPONSES = CAMERA.capture(SPECTRA)
CHART = sr.load_reflectances("colorchecker24")
METHODS = {"ridge": sr.Pseudoinverse(0.1), "nearest": KNeighborsRegressor(3)}
REFERENCE_ESTIMATORS = {"ridge": Ridge(0.1, fit_intercept=False), "nearest": KNeighborsRegressor(3)}


@pytest.mark.parametrize("folds", [4, "dataset"])
def test_patch_scores_match_scikit_learn(folds):
    result = sr.compare(METHODS, RESPONSES[::-1].T, SPECTRA, folds, camera=CAMERA)
    assert result.rmse.dims == ("method", "patch")
    assert result.patch.equals(result.truth.patch) and (result.patch == SPECTRA.patch).all()
    assert result.fit_seconds.shape == (2, 4 if folds == 4 else 3) and result.fit_seconds.min() > 0
    groups = SPECTRA.dataset.values if folds == "dataset" else result.held_out_in.values
    for name, estimator in REFERENCE_ESTIMATORS.items():
        values = cross_val_predict(
            estimator, RESPONSES.values, SPECTRA.values, groups=groups, cv=LeaveOneGroupOut()
        )
        actual, estimate = result.sel({"method": name}), SPECTRA.copy(data=values)
        np.testing.assert_allclose(actual.estimate, values, atol=1e-10)
        for measure in (sr.rmse, sr.mrae, sr.gfc, sr.spectral_angle, sr.psnr, sr.metamerism_index):
            np.testing.assert_allclose(actual[measure.__name__], measure(estimate, SPECTRA))
        np.testing.assert_allclose(actual.delta_e, sr.colour_accuracy(estimate, SPECTRA))
        assert actual.fidelity.mean() > 0.1
    assert not METHODS["ridge"].is_fitted


@pytest.mark.parametrize(("measure", "sign"), [("rmse", 1), ("gfc", -1)])
def test_summary_matches_paired_t_interval(measure, sign):
    result = sr.compare(METHODS, CAMERA.capture(CHART), CHART)
    table = result.summary(measure, level=0.9)
    best, other = result[measure].sel({"method": table.index.values}).values
    assert sign * best.mean() < sign * other.mean()
    interval = ttest_rel(other, best).confidence_interval(0.9)
    tail = np.percentile(other, [95, 100] if sign > 0 else [5, 0])
    expected = [other.mean(), np.median(other), *tail, (other - best).mean(), *interval]
    np.testing.assert_allclose(table.iloc[1, :7], expected)
    assert (table.iloc[0][["difference", "lower", "upper"]] == 0).all()
    assert result.summary(["mae", measure], 0.9).loc[measure].equals(table)


@pytest.mark.parametrize("folds", [6, "dataset", "patch"])
def test_duplicates_of_held_out_patch_are_not_trained_on(folds):
    copies = sr.join_sets([CHART, CHART[:12], CHART[12:] * 0.9], ["chart", "copy", "darker"])
    result = sr.compare([KNeighborsRegressor(1)], CAMERA.capture(copies), copies, folds)
    assert result.rmse.min() > 0.001


def test_summary_has_rows_per_illuminant():
    illuminants = ["FL11", "A"]
    result = sr.compare(METHODS, CAMERA.capture(CHART), CHART, illuminant=illuminants, observer=10)
    means = result.summary(["rmse", "delta_e", "metamerism_index"])["mean"]
    estimate = result.estimate.sel({"method": "ridge"})
    for illuminant in illuminants:
        expected = sr.colour_accuracy(estimate, CHART, illuminant, observer=10).mean()
        assert means[f"delta_e ({illuminant})", "ridge"] == pytest.approx(float(expected))
    expected = sr.metamerism_index(estimate, CHART, observer=10).mean()
    assert means["metamerism_index", "ridge"] == pytest.approx(float(expected))
    assert result.summary("delta_e").index.names == ["measure", "method"]


def test_saved_result_reproduces_summary(tmp_path):
    result = sr.compare(METHODS, RESPONSES, SPECTRA, "dataset")
    result.to_netcdf(tmp_path / "result.nc")
    saved = xr.load_dataset(tmp_path / "result.nc")
    assert sr.Comparison(saved.data_vars).summary().equals(result.summary())


def test_duplicate_labels_share_fold_and_keep_interval_width():
    duplicated = xr.concat([CHART, CHART], "patch")
    single_result, duplicated_result = (
        sr.compare(METHODS, CAMERA.capture(chart), chart, "patch") for chart in (CHART, duplicated)
    )
    assert duplicated_result.sizes["fold"] == 24 and len(set(duplicated_result.group.values)) == 24
    doubled = single_result.isel(patch=[*range(24)] * 2)
    np.testing.assert_allclose(doubled.summary().lower, single_result.summary().lower)
    remeasured = xr.concat([CHART, 0.9 * CHART], "patch")
    folds = sr.compare(["pca"], CAMERA.capture(remeasured), remeasured).held_out_in.values
    np.testing.assert_array_equal(folds[:24], folds[24:])


def test_images_are_split_by_scene_or_into_strips():
    scenes = sr.training_scenes(3, shape=(12, 14))
    responses = CAMERA.capture(scenes)
    result = sr.compare(["pseudoinverse"], responses, scenes, "scene")
    model = sr.Pseudoinverse().fit(responses[1:], scenes[1:])
    np.testing.assert_allclose(result.ssim[0, 0], sr.ssim(model.predict(responses[0]), scenes[0]))
    assert result.rmse.dims == ("method", "scene", "y", "x") and "estimate" not in result
    strips = sr.compare(METHODS, responses[0], scenes[0], 3)
    assert strips.held_out_in.values.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert strips.summary("ssim").lower.isna().all() and strips.summary().lower.notna().all()


def test_compare_accepts_pixels_and_masked_patches():
    pixels = CAMERA.replace(noise=0.05).capture(CHART.expand_dims(pixel=5))
    masked = CHART.where(CHART.patch != CHART.patch[3])
    result = sr.compare(["pseudoinverse", "non-averaged"], pixels, masked)
    assert result.rmse.isnull().sum() == 2 * 5
    assert not result.rmse[0].equals(result.rmse[1])
    np.testing.assert_allclose(
        result.summary()["mean"], np.sort(result.rmse.mean(["patch", "pixel"]))
    )


def test_scored_spectra_are_excluded_from_prior():
    spectra = sr.load_reflectances("cie99")[:12]
    methods = {
        "default": sr.Bounded(sr.Auto(CAMERA)),
        "without": sr.Bounded(sr.Auto(CAMERA, prior=["aces190"])),
    }
    np.testing.assert_array_equal(*sr.compare(methods, CAMERA.capture(spectra), spectra, 2).rmse)


def test_cluster_matches_local_result_and_reports_progress():
    from distributed import Client, get_task_stream

    local, fractions = sr.compare(METHODS, RESPONSES, SPECTRA, 2), []
    cluster = Client(processes=False, n_workers=1, dashboard_address=None, scheduler_port=0)
    with (
        cluster,
        get_task_stream() as tasks,
        sr.watch_progress(lambda _, fraction: fractions.append(fraction)),
    ):
        remote = sr.compare(METHODS, RESPONSES, SPECTRA, 2)
    xr.testing.assert_allclose(remote.rmse, local.rmse)
    assert len(tasks.data) == 4 and fractions[:5] == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("methods", "folds", "message"),
    [
        (["pca"], 25, "from 2 to 24"),
        (["pca"], "maker", "one of: dataset, patch"),
        (["pca"], "dataset", "all are colorchecker24"),
        (["wiener"], 5, "needs the camera"),
        ([sr.PCA(), sr.PCA(2)], 5, "unique names; got 'PCA' twice"),
        ({"many": KNeighborsRegressor(50)}, 5, "Raised by many, with fold 0"),
    ],
)
def test_invalid_arguments_raise(methods, folds, message):
    with pytest.raises(ValueError, match=message):
        sr.compare(methods, CAMERA.capture(CHART), CHART, folds)
