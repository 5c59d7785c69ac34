"""The cost of importing the library, and of the first calibration after an install."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from browser_driver import SPECREC_COMMAND
from timing import print_heading, print_row

from specrec_core import experiments

REPEAT_COUNT = 7
IMPORT_CORE = """import specrec_core as sr
sr.load_reflectances, sr.Camera, sr.Pseudoinverse, sr.rmse, sr.colour_accuracy"""
COUNT_LINES = """
import sys
chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(7, 12, noise=0.01)
responses = camera.capture(chart)
estimate = sr.Pseudoinverse().fit(responses, chart).predict(responses)
sr.rmse(estimate, chart), sr.colour_accuracy(estimate, chart)
modules = [module for name, module in sys.modules.items() if name.startswith("specrec_core")]
print(sum(len(open(module.__file__, "rb").readlines()) for module in modules))"""


def time_command(*command: object, **options: object) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - start


def main() -> None:
    commands = {
        "`import xarray`": (sys.executable, "-c", "import xarray"),
        "`import specrec_core`, with the core's names": (sys.executable, "-c", IMPORT_CORE),
        "`specrec --help`": (*SPECREC_COMMAND, "--help"),
    }
    rounds = [[time_command(*args) for args in commands.values()] for _ in range(REPEAT_COUNT)]
    print_heading("Starting", "Result")
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print_row(name, f"{min(times):.2f} s")
    line_count = subprocess.check_output([sys.executable, "-c", IMPORT_CORE + COUNT_LINES])
    print_row("Lines loaded to capture, fit, predict and score", int(line_count))
    with TemporaryDirectory() as directory:
        experiments.write_example(directory)
        fit = "fit", "spectra.csv", "--photo", "chart.tif", "--overwrite"
        options = {"cwd": directory, "env": os.environ | {"NUMBA_CACHE_DIR": directory}}
        for name in ("The first `specrec fit --photo`", "The second"):
            print_row(name, f"{time_command(*SPECREC_COMMAND, *fit, **options):.1f} s")
