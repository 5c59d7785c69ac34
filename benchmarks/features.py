"""Every other feature of the library and the command line, at its usual size and at ten times."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from browser_driver import SPECREC_COMMAND
from inputs import (
    CAMERA,
    compute_example_scale,
    create_mixed_spectra,
    create_photograph,
    enlarge_image,
    save_multipage_tiff,
)
from timing import Case, print_scaling_table

import specrec_core as sr
from specrec_core import experiments
from specrec_core.calibration.example_data import EXAMPLE_CORNERS


def create_command(*arguments: object) -> Callable[[], object]:
    return partial(
        subprocess.run, [*SPECREC_COMMAND, *map(str, arguments)], check=True, capture_output=True
    )


def create_library_cases(scale: int) -> Iterator[Case]:
    chart, scenes = create_mixed_spectra(300 * scale), sr.training_scenes(16 * scale)
    image, auto = create_photograph(scale / 2), sr.Auto(CAMERA)
    for model in (sr.Polynomial(), sr.RootPolynomial(), sr.APlus(256, 2048), auto):
        name = type(model).__name__
        yield f"`{name}.fit` on pixels", partial(model.fit, CAMERA.capture(scenes), scenes)
    yield "`Auto.fit` on patches", partial(auto.fit, CAMERA.capture(chart), chart)
    for name in ("predict", "interval", "unfamiliar"):
        yield f"`Auto.{name}`", partial(getattr(auto, name), image)
    exact = sr.ColourExact(sr.RootPolynomial(2), CAMERA).fit(CAMERA.capture(chart), chart)
    yield "`ColourExact.predict`", partial(exact.predict, image)

    cube, table = auto.predict(image), sr.LookUpTable()
    yield "`denoise`", partial(sr.denoise, image, sr.PixelNoise.of(CAMERA.replace(noise=0.02)))
    yield "`Camera.capture` with noise", partial(CAMERA.replace(noise=0.02).capture, cube)
    yield "`spectral_angle`", partial(sr.spectral_angle, cube, cube)
    linear = ["pseudoinverse", "pca", "polynomial"]
    yield "`compare`", partial(sr.compare, linear, CAMERA.capture(chart), chart, progress=False)
    yield "`LookUpTable.fit`", partial(table.fit, image, image.clip(0, 1) ** 0.45)
    yield "`LookUpTable.apply`", partial(table.apply, image)
    yield "`relight`", partial(sr.relight, cube, "A")
    yield "`Camera.capture`", partial(CAMERA.capture, cube)
    yield "`delta_e2000`", partial(sr.delta_e2000, sr.to_lab(cube), sr.to_lab(cube, "A"))
    yield "Relighting with `to_srgb`", partial(sr.to_srgb, cube, "FL11")
    held_out = create_mixed_spectra(2_000 * scale)
    yield "`design_map`", partial(experiments.design_map, chart, held_out)
    yield "`optimise_filters`", partial(experiments.optimise_filters, chart, held_out)


def create_calibration_cases(scale: int) -> Iterator[Case]:
    factor = compute_example_scale(scale / 2)
    images = {
        name: enlarge_image(experiments.load_example(name), factor)
        for name in ("chart", "painting", "dark", "flat")
    }
    spectra, corners = (
        experiments.load_example("spectra"),
        [(x * factor, y * factor) for x, y in EXAMPLE_CORNERS],
    )
    frames = {name: images[name] for name in ("dark", "flat")}
    read = partial(experiments.chart_from_photograph, images["chart"], spectra, corners, **frames)
    yield "`chart_from_photograph`", read
    find = partial(experiments.chart_from_photograph, images["chart"], spectra, **frames)
    yield "The same, finding the chart", find
    yield "`align_channels`", partial(experiments.align_channels, images["painting"])
    chart = read()
    yield (
        "`calibrate` and its check",
        lambda: experiments.calibration_check(experiments.calibrate(chart)),
    )

    with TemporaryDirectory() as name:
        files = {
            key: save_multipage_tiff(image, Path(name, f"{key}.tif"))
            for key, image in images.items()
        }
        table, model, cube = (Path(name, file) for file in ("s.csv", "model.nc", "cube.nc"))
        sr.write_spectra(spectra, table)
        frame_arguments = "--dark", files["dark"], "--flat", files["flat"]
        corner_text = " ".join(f"{x:.0f},{y:.0f}" for x, y in corners)
        chart_arguments = (
            table,
            "--photo",
            files["chart"],
            "--corners",
            corner_text,
            *frame_arguments,
        )
        yield "`specrec fit`", create_command("fit", *chart_arguments, "-o", model, "--overwrite")
        yield "`specrec evaluate`", create_command("evaluate", model, *chart_arguments)
        subject = model, files["painting"], *frame_arguments
        yield (
            "`specrec reconstruct`",
            create_command("reconstruct", *subject, "-o", cube, "--overwrite"),
        )


def main() -> None:
    print_scaling_table(create_library_cases)
    print_scaling_table(create_calibration_cases)
