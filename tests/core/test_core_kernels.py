"""The compiled colour, error and noise kernels against NumPy, and their selection by input size."""

import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.interpolate import RegularGridInterpolator

import specrec_core as sr
from specrec_core import camera, equations
from specrec_core._kernels import colour, lattice, metrics, noise, roots
from specrec_core._utils.blockwise import MIN_IMAGE_SAMPLES, get_thread_count
from specrec_core.colour import rendering
from specrec_core.colour.colorimetry import encode_srgb

ROWS = arrays(float, (6, 3), elements=st.floats(-0.25, 2), fill=st.nothing())
RGB_CAMERA = sr.load_camera(illuminant="D65", noise=0.01)


def run_kernel(kernel, *arguments, shape=6):
    out = np.empty(shape)
    kernel(*arguments, out)
    return out


@given(st.floats(1e-25, 1e25), st.integers(1, 10))
def test_roots_match_power(value, degree):
    actual = run_kernel(roots.compute_roots, np.array([value, 0, -value]), degree, shape=3)
    assert actual == pytest.approx([value ** (1 / degree), 0, 0], rel=1e-13, abs=0)


@given(ROWS, ROWS)
def test_lab_matches_equation(rows, matrix):
    expected = equations.cielab(rows @ matrix[:3])
    np.testing.assert_allclose(colour.compute_lab(rows, matrix[:3]), expected, atol=1e-9)


@given(ROWS, st.integers(0, 99))
def test_delta_e_matches_equations(xyz, seed):
    first = equations.cielab(xyz)
    pair = first, first + np.random.default_rng(seed).normal(0, 20, first.shape)
    actual = run_kernel(colour.compute_delta_e76, *pair)
    np.testing.assert_allclose(actual, equations.delta_e76(*pair))
    actual = run_kernel(colour.compute_delta_e2000, *pair)
    np.testing.assert_allclose(actual, equations.delta_e2000(*pair), atol=1e-6)


@given(st.integers(0, 99))
def test_rgb_delta_e76_matches_equations(seed):
    rng = np.random.default_rng(seed)
    weights, pair = rng.normal(0.3, 0.5, (3, 3)), rng.random((2, 40, 3)) ** 4
    expected = equations.delta_e76(*equations.cielab(pair @ weights))
    actual = run_kernel(colour.compute_rgb_delta_e76, weights, *pair, shape=40)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@given(ROWS, ROWS)
def test_mean_errors_match_equations(estimates, truth):
    for flags, equation in (
        ((True, False), equations.mse),
        ((False, False), equations.mae),
        ((False, True), equations.mrae),
    ):
        actual = run_kernel(metrics.compute_mean_errors, *flags, estimates, truth)
        np.testing.assert_allclose(actual, equation(estimates, truth), atol=1e-15)


def test_noise_hash_equals_numpy_version():
    rng = np.random.default_rng(0)
    keys = rng.integers(2**64, size=100_000, dtype=np.uint64)
    bits = rng.integers(2**26, size=100_000, dtype=np.uint32)
    actual, expected = noise.hash_to_uniform(keys, bits), camera.hash_to_uniform(keys, bits)
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_table_look_up_equals_numpy_version():
    values = np.r_[np.linspace(-0.5, 1.5, 10_001), np.nan, np.inf, -np.inf].astype(np.float32)
    table = np.arange(1, 256, dtype=np.uint8)
    expected = rendering.look_up_nearest(values, table)
    np.testing.assert_array_equal(colour.look_up_nearest(values, table), expected, strict=True)


@given(ROWS)
def test_uint8_encoding_matches_srgb_curve(linear):
    actual = rendering.encode_srgb_uint8(xr.DataArray(linear))
    assert np.abs(actual - 255 * encode_srgb(linear)).max() < 0.61


@given(ROWS, st.integers(3, 6))
def test_lattice_interpolation_matches_scipy(colours, node_count):
    table = np.random.default_rng(node_count).random((node_count,) * 3 + (3,))
    trilinear = RegularGridInterpolator([np.linspace(0, 1, node_count)] * 3, table)
    expected = trilinear(np.sqrt((colours / 1.5).clip(0, 1)))
    actual = run_kernel(lattice.interpolate_table, table, 1.5, colours, shape=(6, 3))
    np.testing.assert_allclose(actual, expected)


def compute_fidelity(spectra, camera):
    chart = sr.load_reflectances("cie99")
    model = sr.Pseudoinverse(gamma=0.1).fit(camera.capture(chart), chart)
    return sr.colour_fidelity(model, camera.replace(noise=0).capture(spectra), camera)


@pytest.mark.parametrize(
    ("module", "kernel_name", "function"),
    [
        (noise, "hash_to_uniform", RGB_CAMERA.capture),
        (metrics, "compute_mean_errors", lambda x: sr.rmse(x, x**2)),
        (metrics, "compute_mean_errors", lambda x: sr.mae(x, x**2)),
        (metrics, "compute_mean_errors", lambda x: sr.mrae(x, x**2)),
        (colour, "compute_lab", sr.to_lab),
        (colour, "compute_lab", lambda x: sr.colour_accuracy(x, x**2, formula=94)),
        (colour, "compute_delta_e2000", lambda x: sr.colour_accuracy(x, x**2)),
        (colour, "compute_delta_e2000", lambda x: sr.delta_e2000(sr.to_lab(x), sr.to_lab(x**2))),
        (colour, "compute_delta_e76", lambda x: sr.metamerism_index(x, x**2)),
        (colour, "compute_delta_e76", lambda x: compute_fidelity(x, sr.Camera.gaussian(4))),
        (colour, "compute_rgb_delta_e76", lambda x: compute_fidelity(x, RGB_CAMERA)),
        (colour, "look_up_nearest", lambda x: rendering.encode_srgb_uint8(sr.to_srgb(x))),
    ],
)
def test_kernel_runs_only_for_image_sized_input(module, kernel_name, function, monkeypatch):
    kernel, calls = getattr(module, kernel_name), []

    def record_call(*arguments, **options):
        calls.append(kernel_name)
        return kernel(*arguments, **options)

    monkeypatch.setattr(module, kernel_name, record_call)
    spectra = sr.as_spectra(np.random.default_rng(0).random((MIN_IMAGE_SAMPLES, 31)), sr.VISIBLE)
    expected = function(spectra[:-1])
    assert not calls
    actual = function(spectra)
    assert calls
    xr.testing.assert_allclose(actual[:-1], expected, rtol=1e-7, atol=1e-9)


def test_chart_sized_input_does_not_import_numba():
    code = """
import sys
import specrec_core as sr
chart, camera = sr.load_reflectances(*sr.list_reflectances()), sr.load_camera(noise=0.01, bits=12)
responses = camera.capture(chart)
model = sr.Pseudoinverse().fit(responses, chart)
estimate = model.predict(responses)
for metric in (sr.rmse, sr.mae, sr.mrae, sr.gfc, sr.colour_accuracy, sr.metamerism_index):
    metric(estimate, chart)
sr.delta_e2000(sr.to_lab(estimate), sr.to_lab(chart))
sr.to_srgb(estimate)
sr.colour_fidelity(model, responses, camera)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("setting", "expected"), [("37", 37), ("", os.process_cpu_count())])
def test_thread_count_follows_numba_num_threads(setting, expected, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", setting)
    assert get_thread_count() == expected


def test_kernels_run_without_writable_cache():
    # With only this locator, numba finds no cache directory unless NUMBA_CACHE_DIR names one.
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    code = """
import numpy as np
from specrec_core._kernels.metrics import compute_mean_errors
compute_mean_errors(False, False, np.ones((1, 2)), np.zeros((1, 2)), out := np.empty(1))
assert out[0] == 1 and compute_mean_errors.stats.cache_path is None
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
