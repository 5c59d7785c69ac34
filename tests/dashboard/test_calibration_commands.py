import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import xarray as xr

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_dashboard.cli.main import main

CORNERS = "--corners '62,52 420,38 436,286 52,272'"
FRAMES = "--dark dark.tif --flat flat.tif"
FIT = f"fit spectra.csv --photo chart.tif {CORNERS} {FRAMES} --method pseudoinverse"


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    frames = {role: ex.load_example(role) for role in ("dark", "flat")}
    chart = ex.chart_from_photograph(*map(ex.load_example, ("chart", "spectra")), **frames)
    path = tmp_path_factory.mktemp("model") / "model.nc"
    ex.calibrate(chart, "pseudoinverse").save(path)
    return path


@pytest.fixture
def run_specrec(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line in a directory with the example files."""
    ex.write_example(tmp_path)
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["specrec", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(error=exit_info.value.code, out=out, err=err)

    return run_command


def test_reconstruct_denoises_by_default_if_model_was_fitted_so(run_specrec):
    chart = ex.chart_from_photograph(*map(ex.load_example, ("chart", "spectra")))
    (model := ex.calibrate(chart, "pseudoinverse", denoise=True)).save("model.nc")
    for flag, denoise in (("", True), ("--no-denoise", False)):
        assert not run_specrec(
            f"reconstruct model.nc painting.tif -o c.nc --overwrite {flag}"
        ).error
        expected = ex.reconstruct_cube(model, sr.read_image("painting.tif"), denoise=denoise)
        np.testing.assert_allclose(sr.read_cube("c.nc"), expected, atol=1e-5)


def test_fit_reconstruct_and_evaluate_example(run_specrec):
    fitted = run_specrec(FIT)
    assert not fitted.error and "Leave-one-out check on 24 patches" in fitted.out
    assert "chart.tif: transfer: linear" in fitted.err
    assert not run_specrec(f"reconstruct model.nc painting.tif {FRAMES}").error
    cube = sr.read_cube("painting_cube.hdr")
    assert sr.rmse(cube, ex.load_example("truth")).mean() < 0.015
    assert "cannot identify a pigment" in cube.limits
    second = f"second_spectra.csv --photo second_chart.tif {CORNERS} {FRAMES}"
    result = json.loads(run_specrec(f"evaluate model.nc {second} --json").out)
    errors = [patch["rmse"] for patch in result["patches"]]
    assert len(errors) == 24 and result["mean"]["rmse"] == pytest.approx(np.mean(errors))
    assert max(errors) < 0.05 and result["warning"] is None


def test_fit_reads_raw_photograph_and_cgats_reference(run_specrec, real_data):
    photo, reference = (real_data / "formats" / name for name in ("colorchart.dng", "cc24_ref.cie"))
    fitted = run_specrec(f"fit '{reference}' --photo '{photo}'")
    assert not fitted.error and "scale: 100" in fitted.err and "Auto" in fitted.out
    assert not run_specrec(f"reconstruct model.nc '{photo}' -o cube.nc").error
    with xr.open_dataarray("cube.nc") as cube:
        assert cube.shape == (1156, 1734, 31)
        red = cube[810:840, 915:945].mean(("y", "x"))
    assert sr.rmse(red, sr.resample(sr.read_spectra(reference)).sel(patch="C03")) < 0.05


def test_response_table_and_simulation_give_same_model(run_specrec):
    responses = sr.load_camera(illuminant="A").capture(sr.load_reflectances("colorchecker24"))
    (4095 * responses[::-1]).to_pandas().to_csv("rgb.csv")
    fit = "fit spectra.csv --method pca"
    assert not run_specrec(f"{fit} --responses rgb.csv --set responses.scale=4095 -o a.nc").error
    assert not run_specrec(
        f"{fit} --camera nikon_d5100 --illuminant A --noise 0 --bits 0 -o b.nc"
    ).error
    first, second = (sr.load_model(name).predict(responses) for name in ("a.nc", "b.nc"))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_reconstruct_skips_invalid_files(run_specrec, tmp_path):
    run_specrec(FIT)
    (tmp_path / "broken.tif").write_text("not an image")
    files = "broken.tif missing.tif painting.tif"
    result = run_specrec(f"reconstruct model.nc {files} {FRAMES} -o out --format netcdf")
    assert "2 of 3" in result.error and "Skipped broken.tif" in result.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["painting_cube.nc"]


def test_mismatched_chart_requires_force(run_specrec, tmp_path):
    mismatched = FIT.replace("spectra.csv", "second_spectra.csv")
    assert "do not match" in run_specrec(mismatched).error and not (tmp_path / "model.nc").exists()
    assert run_specrec(f"{mismatched} --force").err.count("do not match") == 1
    assert "do not match" in run_specrec(f"reconstruct model.nc painting.tif {FRAMES}").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT, "already exists"),
        (f"{FIT} -o spectra.csv --overwrite", "one of the inputs"),
        (f"{FIT} -o new.nc --patches 1..20 --rows 4 --columns 6", "24 patches, but there are 20"),
        (f"{FIT} -o new.nc --rows 5", "--patches FIRST..LAST"),
        (f"{FIT} -o new.nc --method best", "Unknown method"),
        (f"{FIT} -o new.nc --method hscnn", "learns from images"),
        (f"{FIT} -o new.nc --wavelengths 400-700", "first:last:step"),
        (f"{FIT} -o new.nc --camera nikon_d5100", "7 channels and the camera has 3"),
        (f"{FIT} -o new.nc --set spectra.lazy=1", "NAME is one of"),
        (f"{FIT} -o new.nc --set spectra.scale=lots", "use --set spectra.scale= with “percent”"),
        ("fit spectra.csv -o new.nc", "--photo, --responses or --camera"),
        ("fit spectra.csv -o new.nc --photo flat.tif", "No chart"),
        (f"{FIT} -o new.nc --noise 0.01", "for a simulation"),
        (f"{FIT} -o new.nc --report new.nc", "would both become"),
        (f"{FIT} -o new.nc --report chart.tif --overwrite", "one of the inputs"),
        (f"{FIT} -o new.nc --method nowhere:make", "Cannot use the method"),
        (f"{FIT} -o new.nc --method sklearn.linear_model:Ridge", "--no-save"),
        (f"reconstruct model.nc painting.tif {FRAMES} --intervals", "Only the method Auto"),
        (f"reconstruct model.nc painting.tif {FRAMES} --region 0,0,900,9", "reaches outside"),
        ("reconstruct model.nc painting.tif --dark dark.tif", "flat field"),
        (f"reconstruct model.nc painting.tif {FRAMES} -o chart.tif", "already exists"),
        (f"reconstruct model.nc chart.tif {FRAMES} -o chart.tif --overwrite", "one of the inputs"),
        (f"reconstruct model.nc chart.tif painting.tif {FRAMES} -o one.nc", "cannot all become"),
        (f"reconstruct model.nc chart.tif other/Chart.png {FRAMES}", "would both become"),
        (f"reconstruct model.nc chart.tif {FRAMES} -o cube.png", "must be a directory"),
        (f"reconstruct model.nc chart.tif {FRAMES} --exposure 0", "above 0"),
        ("reconstruct spectra.csv chart.tif", "not a valid specrec model"),
    ],
)
def test_invalid_command_prints_one_line_and_writes_nothing(
    run_specrec, saved_model, tmp_path, line, message
):
    shutil.copy(saved_model, tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    error = run_specrec(line).error
    assert message in error and "\n" not in error
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_reconstruct_stacks_files_as_channels(run_specrec, tmp_path):
    run_specrec(FIT)
    (tmp_path / "wheel").mkdir()
    for band, page in enumerate(tifffile.imread("painting.tif"), 8):
        tifffile.imwrite(f"wheel/band{band}.tif", page)
    shutil.copytree("wheel", "copy")
    listed = " ".join(f"copy/band{band}.tif" for band in range(8, 15))
    for source, name in (("painting.tif", "a"), ("wheel", "b"), (f"{listed} --stack", "c")):
        assert not run_specrec(f"reconstruct model.nc {source} {FRAMES} -o {name}.nc").error
        np.testing.assert_array_equal(sr.read_cube(f"{name}.nc"), sr.read_cube("a.nc"))


def test_photograph_alone_gives_report_and_all_outputs(run_specrec, tmp_path):
    fitted = run_specrec(f"fit --photo chart.tif {FRAMES} --report report.html --max-mean 3")
    assert not fitted.error and "average ColorChecker" in fitted.out and "Passed" in fitted.err
    report = (tmp_path / "report.html").read_text("utf-8")
    assert hashlib.sha256((tmp_path / "chart.tif").read_bytes()).hexdigest() in report
    assert report.count("<polygon") == 24 and "average ColorChecker" in report
    assert str(tmp_path) not in report

    extras = "--master --intervals --unfamiliar --region leaf=100,40,120,60 --format netcdf"
    assert not run_specrec(f"reconstruct model.nc painting.tif {FRAMES} {extras}").error
    lower, cube, upper = (
        sr.read_cube(f"painting_{name}.nc") for name in ("lower", "cube", "upper")
    )
    assert (lower <= cube + 1e-6).all() and (cube < upper).all()
    leaf = sr.read_spectra("painting_regions.csv").sel(patch="leaf")
    np.testing.assert_allclose(leaf, cube[40:60, 100:120].mean(("y", "x")), atol=1e-5)
    master, mask = (tifffile.imread(f"painting_{name}.tif") for name in ("master", "unfamiliar"))
    assert (master.dtype, master.shape, mask.shape) == (np.uint16, (320, 480, 3), (320, 480))
    assert json.loads(cube.provenance)["inputs"][0]["name"] == "painting.tif"


def test_exceeded_limit_sets_exit_status_and_report_verdict(run_specrec, tmp_path):
    run_specrec(FIT)
    spectra = sr.read_spectra("second_spectra.csv")
    sr.write_spectra(spectra.assign_coords(patch=[f"<i>{n}" for n in range(24)]), "named.csv")
    line = f"evaluate model.nc named.csv --photo second_chart.tif {FRAMES} --json"
    result = run_specrec(f"{line} --report report.html --max-worst 0.01")
    assert result.error == 1 and "FAILED: worst" in result.err
    report = (tmp_path / "report.html").read_text("utf-8")
    worst = json.loads(result.out)["delta_e2000_d50"]["worst"]
    assert f">{worst:.2f}" in report.split("Second chart")[1] and "verdict Fail" in report
    assert "&lt;i&gt;3" in report and "<i>" not in report


def test_simulated_camera_check_matches_noisy_capture_error(run_specrec, real_data):
    curves = real_data / "formats/MS_Camera_QE.csv"
    line = f"fit aces190 --camera '{curves}' --method pseudoinverse"
    error = run_specrec(line).error
    assert "--cut-camera" in error and "cut=" not in error
    assert not run_specrec(f"{line} --cut-camera").error
    model, chart = sr.load_model("model.nc"), sr.load_reflectances("aces190")
    sensor = sr.load_camera(curves, cut=True, noise=0.01, bits=12)
    expected_rmse = sr.rmse(model.predict(sensor.capture(chart, seed=5)), chart).mean()
    assert ex.calibration_check(model).rmse.mean() == pytest.approx(float(expected_rmse), rel=0.25)


def test_custom_method_can_be_checked_or_saved(run_specrec, tmp_path):
    custom = FIT.replace("pseudoinverse", "sklearn.linear_model:LinearRegression")
    assert "Leave-one-out" in run_specrec(f"{custom} --no-save").out
    assert not (tmp_path / "model.nc").exists()
    (tmp_path / "my_methods.py").write_text("import specrec_core\nmake = specrec_core.PCA(4)")
    assert not run_specrec(FIT.replace("pseudoinverse", "my_methods:make")).error
    assert sr.load_model("model.nc").components == 4


def test_input_inside_output_directory_is_not_replaced(run_specrec, tmp_path):
    run_specrec(FIT)
    (tmp_path / "out.zarr").mkdir()
    shutil.copy("painting.tif", "out.zarr")
    line = f"reconstruct model.nc out.zarr/painting.tif {FRAMES} -o out.zarr --overwrite"
    assert "one of the inputs" in run_specrec(line).error
    assert (tmp_path / "out.zarr/painting.tif").exists()


def test_output_is_utf8_under_cp1252(tmp_path):
    command = ["-m", "specrec_dashboard.cli", "fit", "--camera", "nikon_d5100", "--method", "pca"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    log = subprocess.check_output([sys.executable, *command], cwd=tmp_path, env=environment)
    assert "ΔE2000" in log.decode("utf-8")
