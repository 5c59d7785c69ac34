"""Calibration records in model files, and their migration."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from synthetic_charts import write_and_read_8_bit

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_core.calibration.records import CaptureConditions, ToneCurve
from specrec_core.serialization.calibration_migration import migrate_calibration

SAVED_MODELS = Path(__file__).parents[1] / "io/saved_models"


def test_saved_model_keeps_check_and_flat_field(example, example_model, tmp_path):
    example_model.save(tmp_path / "model.nc")
    loaded = sr.load_model(tmp_path / "model.nc")
    xr.testing.assert_equal(ex.calibration_check(loaded), ex.calibration_check(example_model))
    with pytest.raises(ValueError, match="chart has a flat field and the photograph has none"):
        ex.reconstruct_cube(loaded, example["painting"], dark=example["dark"])


def test_record_survives_save_and_load(rgb_capture, tmp_path):
    image = write_and_read_8_bit(rgb_capture[0].values, tmp_path / "chart.png")
    model = ex.calibrate(ex.chart_from_photograph(image), "pseudoinverse", denoise=True)
    model.save(tmp_path / "model.nc")
    expected, actual = model.calibration_, sr.load_model(tmp_path / "model.nc").calibration_
    assert expected.conditions.tone_curve and expected.provenance.inputs
    for name in {field.name for field in fields(expected)} - {"check", "responses", "noise"}:
        assert getattr(actual, name) == getattr(expected, name)
    np.testing.assert_array_equal(actual.responses, expected.responses)
    np.testing.assert_array_equal(actual.noise.shot, expected.noise.shot)


@pytest.mark.parametrize(("file_format", "version"), [(1, None), (2, "0.1.0")])
def test_old_format_checks_and_reconstructs(file_format, version):
    model = sr.load_model(SAVED_MODELS / f"{file_format}-calibrated.nc")
    image = xr.DataArray(np.linspace(0.1, 0.5, 12).reshape(2, 2, 3), dims=("y", "x", "channel"))
    cube, check = ex.reconstruct_cube(model, image), ex.calibration_check(model)
    np.testing.assert_allclose(cube, model.predict(image))
    assert check.statistics.notnull().all()
    assert cube.method == f"Pseudo-inverse. {ex.summarise(check)}"
    provenance = json.loads(check.provenance)
    assert (provenance and provenance["specrec"]) == version
    assert json.loads(cube.provenance)["model"] == provenance


def test_migration_keeps_conditions_and_provenance(example_model):
    tone = {"scale": 255, "replaces": ["srgb", "assumed"], "name": "fitted"}
    tone |= {"shape": [2.0, 0.1, 0.5], "errors": [0.1, 0.02]}
    conditions = {"dark frame": False, "flat field": True, "exposure": [0.5], "files": ["a.jpg"]}
    conditions |= {"transfer": "srgb (assumed)", "primaries": [0.4] * 9, "tone": tone}
    file = {"role": "photograph", "name": "a.jpg", "sha256": "0a" * 32, "overrides": "scale=4095"}
    provenance = {"specrec": "0.1.0", "inputs": [file], "settings": {"tone curve": tone}}
    mapping = {"method": "PCA.", "check": ex.calibration_check(example_model), "scheme": "10-fold"}
    mapping |= {"warning": "forced", "conditions": conditions, "provenance": provenance}
    record = migrate_calibration(mapping)
    assert record.mismatch_warning == "forced" and record.provenance.to_dict() == provenance
    assert record.conditions == CaptureConditions(
        has_dark_frame=False,
        has_flat_field=True,
        exposures=[0.5],
        transfer="srgb (assumed)",
        primaries=[0.4] * 9,
        file_names=["a.jpg"],
        tone_curve=ToneCurve("fitted", 255, "srgb", "assumed", [2.0, 0.1, 0.5], [0.1, 0.02]),
    )
    assert record.conditions.tone_curve.to_dict() == tone
