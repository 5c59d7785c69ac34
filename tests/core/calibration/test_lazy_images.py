"""Lazy reconstruction, on a Dask cluster in another process."""

import dask
import numpy as np
import pytest

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_core.methods.networks.hscnn import pretrained_network

CAMERA = sr.load_camera(illuminant="D65")


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    # A worker process, so that each method must be pickled.
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                     scheduler_kwargs={"dashboard": False}, memory_limit=0) as workers,
        Client(workers, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


def fail_on_compute(*_, **__):
    raise AssertionError("The image was computed.")


@pytest.mark.parametrize("name", sr.METHODS)
def test_method_stays_lazy_and_runs_on_cluster(name, cluster):
    if sr.METHODS[name].takes == "images":
        model = pretrained_network(CAMERA)
    else:
        model = ex.fit_on_chart(name, CAMERA, sr.load_reflectances("colorchecker24"))
    image = CAMERA.capture(sr.load_scene("marbles", (64, 48)))
    with dask.config.set(scheduler=fail_on_compute):
        lazy = model.predict(image.chunk(y=32))
    assert lazy.chunksizes["y"] == (32, 32)
    np.testing.assert_allclose(lazy.compute(scheduler=cluster), model.predict(image), atol=1e-5)


def test_frames_and_files_stay_lazy(tmp_path, cluster):
    ex.write_example(tmp_path)
    cubes = []
    for lazy in (False, True):
        images = {
            name: sr.read_image(tmp_path / f"{name}.tif", lazy=lazy)
            for name in ("chart", "painting", "dark", "flat")
        }
        frames = {name: images[name] for name in ("dark", "flat")}
        spectra = sr.read_spectra(tmp_path / "spectra.csv")
        chart = ex.chart_from_photograph(images["chart"], spectra, ex.EXAMPLE_CORNERS, **frames)
        cubes.append(ex.reconstruct_cube(ex.calibrate(chart, "pca"), images["painting"], **frames))
    assert cubes[1].chunks and cubes[1].dtype == np.float32
    np.testing.assert_allclose(cubes[1].compute(scheduler=cluster), cubes[0], atol=1e-5)
