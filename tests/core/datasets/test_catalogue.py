import subprocess
import sys

import measured
import numpy as np
import pytest

import specrec_core as sr


def test_munsell_matches_reference_without_importing_luxpy(real_data):
    expected = measured.load_spectra(real_data, "munsell")
    np.testing.assert_allclose(sr.load_reflectances("munsell"), expected, atol=1e-5)
    assert "luxpy" not in sys.modules


def test_load_reflectances_returns_copy_with_unique_names():
    all_sets = sr.load_reflectances(*sr.list_reflectances())
    assert all_sets.indexes["patch"].is_unique
    assert all_sets.min() >= 0 and all_sets.max() < 1.5
    sr.load_reflectances("cie99")[:] = 7
    assert sr.load_reflectances("cie99").max() < 1
    with pytest.raises(ValueError, match="Unknown data set"):
        sr.load_reflectances("../cie/observer")


def test_join_sets_keeps_quantity_and_rejects_mismatch():
    chart = sr.load_reflectances("colorchecker24")
    radiance = chart.assign_attrs(quantity="radiance")
    assert sr.join_sets([radiance, radiance], ["a", "b"]).quantity == "radiance"
    with pytest.raises(ValueError, match="b is radiance and the set a is reflectance"):
        sr.join_sets([chart, radiance], ["a", "b"])
    with pytest.raises(ValueError, match=r"405–705 nm.*resample"):
        sr.join_sets([chart, chart.assign_coords(wavelength=sr.VISIBLE + 5)], ["a", "b"])


def test_load_camera_reads_path(tmp_path):
    built_in = sr.load_camera()
    built_in.sensitivities.to_pandas().to_csv(path := tmp_path / "camera.csv")
    for name in (path, str(path)):
        np.testing.assert_allclose(sr.load_camera(name).weights, built_in.weights)
    with pytest.raises(FileNotFoundError, match=r"other\.csv"):
        sr.load_camera(tmp_path / "other.csv")
    with pytest.raises(ValueError, match="Choose from nikon_d5100"):
        sr.load_camera("nikon")


def test_load_scene_is_deterministic_and_labelled_synthetic():
    scene = sr.load_scene("garden", (40, 60))
    assert "synthetic" in scene.origin
    assert scene.equals(sr.load_scene("garden", (40, 60)))
    assert 0 <= scene.min() < scene.max() <= 1.05


def test_builtin_names_import_no_reader_or_heavy_library():
    script = (
        "import sys, specrec_core as sr; sr.list_reflectances(); sr.list_cameras(); "
        "sr.load_reflectances('cie99'); sr.load_camera(); print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "specrec_core.datasets.catalogue" in imported
    libraries = {
        "panel",
        "holoviews",
        "torch",
        "onnxruntime",
        "colour",
        "numba",
        "requests",
        "dask",
    }
    modules = {
        f"specrec_core.{name}" for name in ("io", "datasets.downloads", "datasets.published")
    }
    assert not imported & (libraries | modules)
