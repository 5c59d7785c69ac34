import sys
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge

import specrec_core as sr
from specrec_core.experiments import benches, end_of_pipe, fidelity_table, lin_paper, lin_study

CAMERA = sr.load_camera(illuminant="D65")


@pytest.fixture(scope="module")
def models():
    chart = sr.load_reflectances("aces190")
    methods = sr.Polynomial(2, gamma=0), sr.Pseudoinverse(gamma=1)
    return [model.fit(CAMERA.capture(chart), chart) for model in methods]


def test_fidelity_table_averages_per_image(models):
    large, small = (sr.load_photograph(name, CAMERA) for name in ("coffee", "rocket"))
    images = {"large": large[::4, ::4], "small": small[::16, ::16]}
    table = fidelity_table(models, images, CAMERA).sel({"method": "LR"})
    maps = [sr.colour_fidelity(models[1], image, CAMERA).values for image in images.values()]
    first, second = np.array([[errors.mean(), np.percentile(errors, 99)] for errors in maps])
    np.testing.assert_allclose(table["average"], (first + second) / 2, rtol=1e-5)
    np.testing.assert_allclose(table["deviation"], abs(first - second) / 2, rtol=1e-4)


def test_end_of_pipe_shift_correlates_with_delta_e(models):
    raw = sr.load_photograph("chelsea", CAMERA)[::4, ::4]
    rendered = raw.clip(0) ** 0.5
    result = end_of_pipe(models, raw, CAMERA, rendered)
    assert abs(result["original"].values - 255 * rendered.values).mean() < 1
    exact, regularised = abs(result["rendered"].astype(int) - result["original"]).max("rgb")
    assert exact.mean() < 0.01
    assert np.corrcoef(regularised.values.ravel(), result["delta_e"][1].values.ravel())[0, 1] > 0.7


def test_benches_without_pytorch_have_network_for_default_camera_only(downloaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    sony, default = benches()
    assert sony.network is None
    assert "PyTorch" in sony.sources["HSCNN-R"]
    assert "INTEL-TAU" in sony.sources["Photographs"] and len(sony.photographs) == 12
    default.network.require_camera(CAMERA)


@pytest.mark.pytorch
def test_lin_study_trains_unfitted_network_per_seed(monkeypatch):
    # The look-up tables take most of a study's time, and have their own test.
    monkeypatch.setattr(lin_paper, "end_of_pipe", lambda *_: xr.Dataset())
    (bench,) = benches()
    small = replace(
        bench,
        training=bench.training[:2, ::8, ::8],
        validation=bench.validation[:1, ::8, ::8],
        photographs={name: image[::16, ::16] for name, image in bench.photographs.items()},
        network=sr.HSCNNR(blocks=1, epochs=1, steps=5),
    )
    study = lin_study(small, seeds=[0, 1], methods=[Ridge()])
    assert study["method"].values.tolist() == ["LR", "PR6", "RPR6", "A+", "HSCNN-R", "Ridge"]
    methods = study["method"]
    assert methods[study["mrae"].std("seed") > 0].values.tolist() == ["A+", "HSCNN-R"]
    assert methods[study["at_gamma_one"].notnull()].values.tolist() == ["LR", "PR6", "RPR6"]


def test_regressions_on_real_data_match_numpy_reference(downloaded):
    bench = benches()[0]
    training, truth = (bench.camera.capture(bench.training), bench.training), bench.validation
    models = [sr.Pseudoinverse(10).fit(*training), sr.RootPolynomial(6, gamma=1).fit(*training)]
    errors = [sr.mrae(model.predict(bench.camera.capture(truth)), truth).mean() for model in models]
    np.testing.assert_allclose(errors, [0.191, 0.167], atol=1e-3)
    table = fidelity_table(models, bench.photographs, bench.camera)
    # The reference fitted its colour matrix on other spectra.
    np.testing.assert_allclose(table["average"].sel(statistic="mean"), [2.8, 0.48], rtol=0.2)
