import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import specrec_core as sr
from specrec_core import experiments
from specrec_core.datasets import downloads
from specrec_dashboard import plots
from specrec_dashboard.cli.main import app
from specrec_dashboard.report import paper_tables


def run_cli(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_bootstrap_table_has_published_gains_and_reproduced_errors():
    study = experiments.bootstrap_tables(experiments.stand_ins(), seeds=[0, 1])
    round_1, round_5 = (paper_tables.build_bootstrap_table(study, rounds) for rounds in (1, 5))
    np.testing.assert_allclose(round_1["Paper", "Gain, %"][2:].astype(int), [30, 38, 14, 36])
    np.testing.assert_allclose(round_5["Paper", "Gain, %"].astype(int), [-60, 52, 50, 57, 26, 69])
    errors = study["mse"].values[:, 5].mean(axis=0)
    np.testing.assert_allclose(round_5["Ours", "After"].astype(float), 1e4 * errors, atol=0.005)


def test_histograms_share_bins_and_report_overflow():
    errors = xr.DataArray([[0.1] * 4, [0.1, 0.1, 0.1, 9]], dims=("method", "pixel"))
    labels = {"method": ["pca", "bootstrap"], "title": ("method", ["PCA", "Bootstrap"])}
    study = xr.Dataset({"pixel_mae": errors}, labels)
    first, second = (plots.operator_histogram(study, name) for name in study.method.values)
    np.testing.assert_array_equal(first.edges, second.edges)
    assert (first["share"][0], second["share"][0], second["share"][-1]) == (100, 75, 0)
    assert "25.0% lie beyond" in second.opts["title"]


def test_reproduce_does_not_overwrite_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "specrec-report.html").write_text("existing")
    with pytest.raises(FileExistsError):
        run_cli("reproduce")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]


def test_data_command_shows_terms_and_downloads_only_named_sets(monkeypatch):
    fetched = []
    monkeypatch.setattr(downloads, "download", fetched.append)
    listing = run_cli("data")
    assert all(f"{item.name} (absent" in listing for item in sr.list_downloads())
    with pytest.raises(ValueError, match="Unknown download 'kramer'"):
        run_cli("data", "cave", "kramer")
    assert fetched == []
    assert "non-commercial" in run_cli("data", "kremer")
    run_cli("data", "--all")
    assert fetched == ["kremer", *(item.name for item in sr.list_downloads())]
