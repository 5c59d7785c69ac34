"""A synthetic photograph of 100 megapixels to a cube of 12.4 GB, which needs that much disk."""

import sys
import time
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile
from browser_driver import SPECREC_COMMAND
from inputs import CAMERA, enlarge_image
from timing import print_heading, print_row

import specrec_core as sr

SIDE = 10_000
_LIBRARY = """import sys, specrec_core as sr
model, photograph, cube = sys.argv[1:]
sr.write_cube(sr.load_model(model).predict(sr.read_image(photograph, lazy=True)), cube)"""
_LAYOUTS = {
    "One LZW strip": ({"compression": "lzw", "rowsperstrip": SIDE}, "c.hdr"),
    "Deflate tiles": ({"compression": "zlib", "tile": (512, 512)}, "c.nc"),
    "One uncompressed strip": ({}, "c.tif"),
}


def time_command(name: str, command: list, output: str) -> None:
    with TemporaryDirectory() as directory:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, Path(directory, output)], stdout=DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0
        print_row(name, output, f"{time.perf_counter() - start:.0f} s", f"{peak / 1e9:.1f} GB")


def main() -> None:
    scene = CAMERA.capture(sr.load_scene("garden", (1000, 1000))).astype(np.float32)
    pixels = enlarge_image((60_000 * scene.clip(0, 1)).astype(np.uint16), SIDE / 1000).values
    pixels += np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint8)
    chart = sr.load_reflectances("aces190")
    print_heading("Work", "Output", "Time", "Peak memory")
    with TemporaryDirectory() as directory:
        photograph, linear, auto = (Path(directory, name) for name in ("a.tif", "lr.nc", "auto.nc"))
        for model, path in ((sr.Pseudoinverse(), linear), (sr.Auto(CAMERA), auto)):
            model.fit(CAMERA.capture(chart), chart).save(path)
        for name, (layout, output) in _LAYOUTS.items():
            tifffile.imwrite(photograph, pixels, photometric="rgb", **layout)
            time_command(name, [sys.executable, "-c", _LIBRARY, linear, photograph], output)
        time_command(
            "`specrec reconstruct`",
            [*SPECREC_COMMAND, "reconstruct", auto, photograph, "-o"],
            "c.hdr",
        )
