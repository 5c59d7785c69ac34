"""Writes interrupted by real signals or a file size limit, in one forked process for each trial."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")

FILE_NAMES = ["a.nc", "a.hdr", "a.tif", "a.zarr", "master.tif"]
TRIAL_SCRIPT = """
import json, os, resource, signal, sys, traceback
import h5netcdf, h5py, numpy as np, tifffile, xarray as xr, zarr
import specrec_core as sr
import specrec_core.io.writers, specrec_core.serialization.model_file  # Once, before forking.

values = np.random.default_rng(0).uniform(0.2, 0.8, (64, 64, 31)).astype("f4")
cube = xr.DataArray(values, {"wavelength": sr.VISIBLE}, ("y", "x", "wavelength"))
patches = cube[0].rename(x="patch")
model = sr.Pseudoinverse().fit(sr.load_camera().capture(patches), patches)

class SignalOnDelete:
    def __init__(self, signum):
        self.signum = signum
    def __del__(self):  # h5py loses Ctrl-C in finalizers like this one.
        signal.raise_signal(self.signum)

def write_file(name):
    if name == "model.nc":
        return model.save(name)
    (sr.write_image if name == "master.tif" else sr.write_cube)(cube, name)

def write_with_fault(name, fault):
    if fault.isdigit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(fault), int(fault)))
        return write_file(name)
    signum = signal.Signals[fault.split()[0]]
    send_signal = SignalOnDelete if "finalizer" in fault else signal.raise_signal
    def on_progress(task, fraction):
        if task == "Writing" and fraction:
            send_signal(signum)
    with sr.watch_progress(on_progress):
        write_file(name)

signal.signal(signal.SIGINT, signal.default_int_handler)
for name, fault in json.loads(sys.argv[1]):
    os.mkdir(f"{name} {fault}")
    if not os.fork():
        os.chdir(f"{name} {fault}")
        try:
            write_with_fault(name, fault)
        except BaseException as error:
            print(json.dumps([f"{name} {fault}", repr(error)]), flush=True)
        os._exit(0)
    os.wait()
"""
EXPECTED_ERRORS = {
    "SIGINT": "KeyboardInterrupt",
    "SIGINT finalizer": "KeyboardInterrupt",
    "SIGTERM": "SystemExit(143)",
    "100": "larger than this system allows",
    "16000": "larger than this system allows",
}
CASES = [(name, fault) for name in FILE_NAMES for fault in EXPECTED_ERRORS] + [("model.nc", "100")]


@pytest.fixture(scope="module")
def trial_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trials")
    command = [sys.executable, "-c", TRIAL_SCRIPT, json.dumps(CASES)]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return directory, dict(map(json.loads, process.stdout.splitlines()))


@pytest.mark.parametrize(("name", "fault"), CASES)
def test_interrupted_write_raises_and_leaves_no_files(trial_results, name, fault):
    directory, errors = trial_results
    assert EXPECTED_ERRORS[fault] in errors[f"{name} {fault}"]
    assert not list((directory / f"{name} {fault}").iterdir())
