"""Print the tables of results/accuracy.md: python benchmarks/accuracy.py [DIRECTORY].

DIRECTORY, or else SPECREC_TEST_DATA, holds the downloaded data. The default is specrec's own cache.
"""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product, starmap

import numpy as np
import xarray as xr
from timing import print_heading, print_row

import specrec_core as sr

Row = tuple[str, ...]
HELD_OUT = ("artists", "restoration", "munsell", "leaves")
# Materials that the intervals' settings were not chosen on, and two that they were.
REPORTED, CHOSEN_ON = ("artists", "restoration", "munsell", "flowers", "built"), ("leaves", "soils")
CHARTS = (("colorchecker24",), ("colorchecker_sg",), ("colorchecker_dc", "kremer"))


def compute_mse(model: sr.Method, responses: xr.DataArray, spectra: xr.DataArray) -> float:
    return float(sr.mse(model.predict(responses), spectra).mean())


def score_intervals(bounds: xr.Dataset, truth: xr.DataArray) -> tuple[float, float]:
    """The score of a 90% interval is its width plus 20 times each miss (Gneiting and Raftery)."""
    excess = (bounds["lower"] - truth).clip(0) + (truth - bounds["upper"]).clip(0)
    return float((excess == 0).mean()), float(
        (bounds["upper"] - bounds["lower"] + 20 * excess).mean()
    )


def time_auto_fit(
    camera: sr.Camera, responses: xr.DataArray, spectra: xr.DataArray
) -> tuple[sr.Auto, str]:
    """The fitted model, and the shortest of three fits' processor times."""
    times = []
    for _ in range(3):
        start = time.process_time()
        model = sr.Auto(camera).fit(responses, spectra)
        times.append(time.process_time() - start)
    return model, f"{min(times):.2f} s"


def format_values(values: list[float], style: str = ".2f") -> str:
    return ", ".join(format(value, style) for value in values)


def iterate_chart_rows(name: str, camera: sr.Camera) -> Iterator[Row]:
    chart, pigments = sr.load_reflectances("colorchecker_dc"), sr.load_reflectances("kremer")
    both = sr.load_reflectances("colorchecker_dc", "kremer")
    sets = [(camera.capture(unseen), unseen) for unseen in map(sr.load_reflectances, HELD_OUT)]
    bootstraps = [
        sr.Bootstrap(sr.Pseudoinverse(), iterations=100, rounds=5, seed=seed).fit(
            camera.capture(chart), chart, selection=(camera.capture(pigments), pigments)
        )
        for seed in range(20)
    ]
    baseline = np.mean(
        [[compute_mse(model, *pair) for pair in sets] for model in bootstraps], axis=0
    )
    models = [sr.Auto(camera, seed).fit(camera.capture(both), both) for seed in range(5)]
    ratios = np.array([[compute_mse(model, *pair) for pair in sets] for model in models]) / baseline
    means = np.exp(np.log(ratios).mean(axis=1))
    figure = f"{means[0]:.2f} (five seeds: {means.min():.2f}–{means.max():.2f})"
    yield f"{name}: MSE over the bootstrap's, geometric mean", figure
    yield f"{name}: the same on {', '.join(HELD_OUT)}", format_values(list(ratios[0]))

    fold, coverages = np.arange(len(both)) % 5, []
    for index in range(5):
        seen, unseen = both[fold != index], both[fold == index]
        model = sr.Auto(camera).fit(camera.capture(seen), seen)
        bounds = model.interval(camera.capture(unseen), materials="training")
        coverages.append(score_intervals(bounds, unseen)[0])
    yield (
        f'{name}: coverage of held-out fifths, `materials="training"`',
        f"{np.mean(coverages):.0%}",
    )

    small = sr.load_reflectances("colorchecker24")
    noisy, coarse = replace(camera, noise=0.02), replace(camera, bits=6)
    for condition, real, stated, exposure in (
        ("clean", camera, camera, 1),
        ("2% noise", noisy, noisy, 1),
        ("6 bits", coarse, coarse, 1),
        ("half the exposure", camera, camera, 0.5),
        ("lamp A, not stated", replace(camera, illuminant="A"), camera, 1),
        ("no camera", camera, None, 1),
    ):
        figures = []
        for training in (small, both):
            responses = real.capture(exposure * training)
            auto, plain = (
                m.fit(responses, training) for m in (sr.Auto(stated), sr.Pseudoinverse())
            )
            pairs = [(real.capture(exposure * unseen, seed=1), unseen) for _, unseen in sets]
            values = [compute_mse(auto, *pair) / compute_mse(plain, *pair) for pair in pairs]
            worst = f"{max(values):.2f}" + (
                f" on {HELD_OUT[np.argmax(values)]}" * (max(values) > 1)
            )
            figures.append(f"{np.exp(np.log(values).mean()):.2f} ({worst})")
        yield f"{name}: against R·pinv(C), {condition}", "; ".join(figures)
    times = [time_auto_fit(camera, camera.capture(data), data)[1] for data in (small, both)]
    yield f"{name}: time to fit 24, 454 patches", ", ".join(times)


def iterate_real_chart_rows() -> Iterator[Row]:
    pixels, spectra = sr.load_chart_7band()
    responses, errors = pixels.mean("pixel"), []
    for method in (sr.Auto(), sr.Pseudoinverse(), sr.RootPolynomial(2)):
        squares = [
            compute_mse(
                method.fit(responses[~left], spectra[~left]), responses[left], spectra[left]
            )
            for left in np.eye(len(spectra), dtype=bool)
        ]
        errors.append(np.sqrt(np.mean(squares)))
    what = "`chart_7band`, leave-one-out RMSE: `Auto`, R·pinv(C), RPR2"
    yield what, format_values(errors, ".3f")


def iterate_image_rows(camera: sr.Camera) -> Iterator[Row]:
    daylight = sr.resample(sr.load_illuminant("D65"), method="linear")
    training, validation = (
        (scenes * daylight).assign_attrs(quantity="radiance")
        for scenes in (sr.load_cave("train"), sr.load_cave("validation"))
    )
    responses, unseen = camera.capture(training), camera.capture(validation)

    def compute_mrae(model: sr.Method, exposure: float = 1) -> float:
        return float(sr.mrae(model.predict(exposure * unseen), exposure * validation).mean())

    auto, seconds = time_auto_fit(camera, responses, training)
    baselines = [
        method.fit(responses, training, validation=(unseen, validation))
        for method in (sr.Pseudoinverse("auto"), sr.Polynomial(6), sr.RootPolynomial(6), sr.APlus())
    ]
    errors = [compute_mrae(baseline_model) for baseline_model in baselines]
    yield "CAVE: MRAE of LR, PR6, RPR6, A+", format_values(errors, ".3f")
    others = [compute_mrae(sr.Auto(camera, seed).fit(responses, training)) for seed in range(1, 5)]
    error = compute_mrae(auto)
    seeds = f"five seeds: {min(error, *others):.4f}–{max(error, *others):.4f}"
    figure = f"{error:.4f}, {1 - error / min(errors):.0%} below the best ({seeds})"
    yield "CAVE: MRAE of `Auto`", figure
    for exposure, word in ((0.5, "half"), (2, "double")):
        pair = [
            compute_mrae(auto, exposure),
            min(compute_mrae(baseline_model, exposure) for baseline_model in baselines),
        ]
        yield f"CAVE at {word} the exposure: `Auto`, the best rival", format_values(pair, ".3f")
    bounds = auto.interval(unseen)
    coverage = [
        score_intervals(bounds.sel(scene=s), validation.sel(scene=s))[0] for s in unseen.scene
    ]
    yield "CAVE: coverage of each scene", format_values(coverage, ".0%")
    yield "CAVE: time to fit", seconds

    photographs = list(sr.load_intel_tau().values())
    plain = sr.Polynomial(6, gamma=1).fit(responses, training)
    for name, model in (
        ("PR6 at γ = 1", plain),
        ("`ColourExact` around it", sr.ColourExact.around(plain, camera)),
        ("`Auto`", auto),
    ):
        maps = [sr.colour_fidelity(model, photograph, camera) for photograph in photographs]
        worst = max(float(sr.fidelity_statistics(delta_e)["p99"]) for delta_e in maps)
        yield (
            f"INTEL-TAU: fidelity ΔE, 99th percentile, worst image; {name}",
            f"{worst:.4f}",
        )


def iterate_coverage_rows(name: str, camera: sr.Camera) -> Iterator[Row]:
    """Fitted on the means of 64 pixels a patch, and tried on single pixels."""
    sets = [sr.load_reflectances(material) for material in (*REPORTED, *CHOSEN_ON)]
    for chart, noise in product((sr.load_reflectances(*names) for names in CHARTS), (0, 0.02)):
        sensor = camera.replace(noise=noise)
        means = sensor.capture(chart.expand_dims(pixel=64)).mean("pixel")
        model = sr.Auto(sensor).fit(means, chart)
        (coverages, scores), (_, on_training) = (
            np.transpose(
                [score_intervals(model.interval(sensor.capture(s), 0.9, kind), s) for s in sets]
            )
            for kind in ("unseen", "training")
        )
        reported = slice(len(REPORTED))
        values = [
            f"{100 * coverage:.0f}"
            for coverage in (*coverages[reported], coverages[reported].mean())
        ]
        ratio = np.exp(np.log(scores / on_training)[reported].mean())
        others = format_values(list(100 * coverages[len(REPORTED) :]), ".0f")
        yield name, str(len(chart)), f"{noise:.0%}", *values, f"{ratio:.2f}", others


def iterate_denoising_rows(name: str, camera: sr.Camera) -> Iterator[Row]:
    """RMS errors on the CAVE validation scenes, over that of an `Auto` that knows of no noise."""
    chart, scenes = sr.load_reflectances("colorchecker24"), sr.load_cave("validation")
    means = camera.capture(chart)
    noiseless_model = sr.Auto(camera).fit(means, chart)
    for level in (0.002, 0.01, 0.02, 0.04):
        sensor = camera.replace(noise=level)
        noise, noisy = sr.PixelNoise.of(sensor), sensor.capture(scenes)
        noisy_model, for_denoised = (
            sr.Auto(camera, noise=n).fit(means, chart) for n in (noise, noise.averaged(6))
        )
        smooth = sr.denoise(noisy, noise)
        base, *errors = (
            float(sr.rmse(model.predict(image), scenes).mean())
            for model, image in (
                (noiseless_model, noisy),
                (noisy_model, noisy),
                (noisy_model, smooth),
                (for_denoised, smooth),
            )
        )
        yield name, f"{level:.1%}", f"{base:.4f}", *(f"{error / base:.2f}" for error in errors)


def print_table(columns: Row, *parts: Iterator[Row]) -> None:
    print_heading(*columns)
    for cells in chain(*parts):
        print_row(*cells)


def main() -> None:
    if directory := (sys.argv[1] if len(sys.argv) > 1 else os.environ.get("SPECREC_TEST_DATA")):
        os.environ["SPECREC_DATA"] = directory
    cameras = {
        "IMX135": sr.load_camera("sony_imx135", bits=12),
        "7 filters": sr.Camera.gaussian(filters=7, bits=12),
        "16 filters": sr.Camera.gaussian(filters=16, bits=12),
    }
    main_cameras = list(cameras.items())[:2]
    print_table(
        ("Measure", "Result"),
        *starmap(iterate_chart_rows, main_cameras),
        iterate_real_chart_rows(),
        iterate_image_rows(sr.load_camera("sony_imx135")),
    )
    columns = "Camera", "Patches", "Noise", *REPORTED, "Mean", "Score", ", ".join(CHOSEN_ON)
    print_table(columns, *starmap(iterate_coverage_rows, cameras.items()))
    columns = "Camera", "Noise", "Not told", "Told", "Told, denoised", "Fitted for that"
    print_table(columns, *starmap(iterate_denoising_rows, main_cameras))


if __name__ == "__main__":
    main()
