import pytest
from synthetic_charts import render_chart

import specrec_core as sr
from specrec_core import experiments as ex


@pytest.fixture(scope="session")
def example():
    names = "chart spectra second_chart second_spectra painting truth dark flat"
    return {name: ex.load_example(name) for name in names.split()}


@pytest.fixture(scope="session")
def frames(example):
    return {name: example[name] for name in ("dark", "flat")}


@pytest.fixture(scope="session")
def example_chart(example, frames):
    corners = ex.EXAMPLE_CORNERS
    return ex.chart_from_photograph(example["chart"], example["spectra"], corners, **frames)


@pytest.fixture(scope="session")
def example_model(example_chart):
    return ex.calibrate(example_chart, "pseudoinverse")


@pytest.fixture(scope="session")
def rgb_capture():
    """(photograph, patch centres) of a ColorChecker under D65."""
    responses = sr.load_camera(illuminant="D65").capture(sr.load_reflectances("colorchecker24"))
    return render_chart(responses, 4, 6, rotation=10, span=0.8)


@pytest.fixture(scope="session")
def rgb_model(rgb_capture):
    return ex.calibrate(ex.chart_from_photograph(rgb_capture[0]), "pseudoinverse")
