"""Tests of `Auto`'s ridge solver, augmentation, sensor model and use of BLAS threads."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import specrec_core as sr
from specrec_core.methods.auto.augmentation import compute_matern_basis, simulate_paints
from specrec_core.methods.auto.ridge_cv import fit_ridge_cv
from specrec_core.methods.auto.sensor_model import fit_sensor_model
from specrec_core.methods.pairs import Pairs


@pytest.mark.parametrize("fold_count", [3, 40])
def test_ridge_cv_matches_explicit_refitting(fold_count):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 8))
    targets = features @ rng.normal(size=(8, 2)) + 3 * rng.normal(size=(40, 2))
    folds = np.arange(40) % fold_count
    fit = fit_ridge_cv(features, targets, folds)
    ridge = Ridge(fit.penalty, fit_intercept=False)
    held_out = cross_val_predict(ridge, features, targets, cv=PredefinedSplit(folds))
    np.testing.assert_allclose(fit.held_out, held_out, atol=1e-9)
    np.testing.assert_allclose(fit.operator, ridge.fit(features, targets).coef_.T, atol=1e-9)


def test_matern_basis_reproduces_covariance():
    basis = compute_matern_basis(sr.VISIBLE, 80)
    np.testing.assert_allclose(basis.T @ basis, Matern(80, nu=1.5)(sr.VISIBLE[:, None]), atol=1e-6)


def test_simulated_paints_are_reflectances_near_their_parent():
    chart, rng = sr.load_reflectances("colorchecker24").values, np.random.default_rng(0)
    parents = np.tile(np.repeat(np.arange(24), 200), (2, 1))
    paints = simulate_paints(chart, sr.VISIBLE, parents, rng).reshape(24, 200, 31)
    assert paints.min() > 0 and paints.max() <= 1 + 1e-12
    assert np.abs(np.median(paints, axis=1) - chart).mean() < 0.02
    assert paints.std(axis=1).mean() > 0.03


def test_sensor_model_recovers_flare_and_noise_without_camera():
    camera, spectra = sr.load_camera(noise=0.01), sr.load_reflectances("aces190", "cie99")
    pairs = Pairs.from_labelled(camera.capture(spectra) + 0.03, spectra)
    sensor = fit_sensor_model(None, None, pairs, pairs.groups % 24)
    np.testing.assert_allclose(sensor.offset, 0.03, atol=0.003)
    for grey in (0.05, 0.6):
        simulated = sensor.simulate_responses(np.full((5_000, 31), grey), np.random.default_rng(0))
        np.testing.assert_allclose(simulated.mean(axis=0), grey * camera.white + 0.03, atol=0.003)
        deviation = np.sqrt(camera.variance(grey * camera.white))
        np.testing.assert_allclose(simulated.std(axis=0), deviation, rtol=0.3)


def test_blas_thread_count_is_restored_after_parallel_prediction():
    script = """
import specrec_core as sr, scipy.linalg, threadpoolctl
from specrec_core._utils.blas import limit_blas_threads
def get_thread_counts():
    return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
initial_counts = get_thread_counts()
camera, chart = sr.load_camera(), sr.load_reflectances("colorchecker24")
with limit_blas_threads():
    assert min(get_thread_counts()) == 1
model = sr.Auto(camera).fit(camera.capture(chart), chart)
model.predict(camera.capture(chart).expand_dims(pixel=5_000).chunk(pixel=700)).compute()
assert get_thread_counts() == initial_counts
"""
    # A subprocess is needed, because another thread of this process may hold the limit.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
