import os
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from specrec_core import METHODS

settings.register_profile("seeded", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory of measured data that may not be redistributed."""
    directory = os.environ.get("SPECREC_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("SPECREC_TEST_DATA does not name the directory of real data")
    return Path(directory).resolve()


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    """Keep every test, and every process that it starts, away from the user's downloads."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("SPECREC_DATA", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def restore_method_registry():
    """A method that one test registers must not appear on the next one's pages."""
    with patch.dict(METHODS):
        yield


@pytest.fixture
def downloaded(real_data, monkeypatch):
    """The directory of real data, serving as the cache of downloads."""
    monkeypatch.setenv("SPECREC_DATA", str(real_data))
    return real_data


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pytorch") and not find_spec("torch"):
        pytest.skip("PyTorch is not installed: add `train` to EXTRAS")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, except in the tests that it runs again with PyTorch."""
    report = yield
    needs_pytorch = "pytorch" in getattr(report, "keywords", ())
    if report.skipped and os.environ.get("SPECREC_NO_SKIPS") and not needs_pytorch:
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


pytest_make_collect_report = pytest_runtest_makereport
