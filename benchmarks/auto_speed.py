"""`Auto` on a real megapixel, beside scikit-learn's PR6: python benchmarks/auto_speed.py.

The photographs are INTEL-TAU's if they have been downloaded, and otherwise a built-in one.
"""

import os
from functools import partial

import xarray as xr
from inputs import CAMERA, create_photograph
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from timing import measure_call, print_heading, print_row

import specrec_core as sr


def main() -> None:
    if directory := os.environ.get("SPECREC_TEST_DATA"):
        os.environ["SPECREC_DATA"] = directory
    camera, image = CAMERA, create_photograph(1)
    if "sony_imx135" in sr.list_cameras():
        camera = sr.load_camera("sony_imx135", illuminant="D65")
        image = xr.concat(list(sr.load_intel_tau().values())[:10], "y")
    chart, scenes = sr.load_reflectances("colorchecker24"), sr.training_scenes(4)
    responses = camera.capture(scenes)
    pr6 = make_pipeline(PolynomialFeatures(6, include_bias=False), Ridge(fit_intercept=False))
    pr6.fit(responses.values.reshape(-1, 3), scenes.values.reshape(-1, 31))
    baseline_seconds = measure_call(
        partial(pr6.predict, image.values.reshape(-1, 3).astype(float))
    ).seconds

    print_heading("Fitted on", "`predict`", "Faster than PR6", "`interval` / `predict`")
    for name, model in {
        "A chart": sr.Auto(camera).fit(camera.capture(chart), chart),
        "A chart, camera unknown": sr.Auto().fit(camera.capture(chart), chart),
        "Pixels": sr.Auto(camera).fit(responses, scenes),
    }.items():
        predict, interval = (
            measure_call(partial(function, image), budget_seconds=1).seconds
            for function in (model.predict, model.interval)
        )
        print_row(
            name,
            f"{1e3 * predict:.0f} ms",
            f"{baseline_seconds / predict:.1f}×",
            f"{interval / predict:.2f}×",
        )


if __name__ == "__main__":
    main()
