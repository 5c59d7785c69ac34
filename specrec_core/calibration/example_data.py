"""Synthetic photographs and spectra for trying the calibration workflow."""

from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from specrec_core.camera import Camera
from specrec_core.datasets.catalogue import load_reflectances
from specrec_core.datasets.scenes import load_scene
from specrec_core.equations import Array
from specrec_core.io.atomic import open_atomic_path
from specrec_core.io.writers import write_spectra

EXAMPLE_CORNERS = ((62, 52), (420, 38), (436, 286), (52, 272))
EXAMPLE_SIZE = (480, 320)
_IMAGE_SHAPE = EXAMPLE_SIZE[::-1]
_ORIGIN = "synthetic: measured spectra seen by a simulated seven-band camera"


def load_example(name: str) -> xr.DataArray:
    """Return a synthetic photograph, by a noisy seven-band camera in uneven light, or its spectra.

    Parameters
    ----------
    name : "chart" and "second_chart" are 4 × 6, at `EXAMPLE_CORNERS`, with "spectra" and
        "second_spectra". "painting" is a photograph of "truth". "dark" and "flat" suit all three

    Returns
    -------
    example : (y, x, channel) responses, (patch, wavelength) spectra, or the true cube

    >>> from specrec_core.experiments import load_example
    >>> load_example("chart").shape
    (320, 480, 7)
    """
    examples = _generate_examples()
    if name not in examples:
        raise ValueError(f"name must be one of {', '.join(examples)}; got {name!r}.")
    return examples[name].copy()


def write_example(folder: str | PathLike, overwrite: bool = False) -> None:
    """Write the example photographs as 16-bit TIFFs, and the spectra as CSV.

    Parameters
    ----------
    folder : created if it does not exist. The file stems are the names that `load_example` takes
    overwrite : whether to replace existing files
    """
    import tifffile

    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, array in _generate_examples().items():
        if "patch" in array.dims:
            write_spectra(array, Path(folder, f"{name}.csv"), overwrite)
        elif "channel" in array.dims:
            pages = np.rint(65535 * array.transpose("channel", ...).values).astype(np.uint16)
            with open_atomic_path(Path(folder, f"{name}.tif"), overwrite) as temporary_path:
                tifffile.imwrite(
                    temporary_path, pages, photometric="minisblack", description=_ORIGIN
                )


@cache
def _generate_examples() -> dict[str, xr.DataArray]:
    camera = Camera.gaussian(7, bits=12, illuminant="D50", noise=0.006)
    noiseless_camera = Camera(camera.sensitivities, camera.illuminant)
    # Without `dataset`, they count as this chart's measurements and not as an average.
    spectra = load_reflectances("colorchecker24").drop_vars("dataset")
    second_spectra = load_reflectances("cie99")[1:97:4]
    truth = load_scene("garden", _IMAGE_SHAPE)
    y, x = np.indices(_IMAGE_SHAPE) / _IMAGE_SHAPE[1]
    illumination = xr.DataArray(0.85 - 0.7 * ((x - 0.42) ** 2 + (y - 0.3) ** 2), dims=("y", "x"))
    scenes = {
        "chart": truth.copy(data=_render_chart(spectra.values)),
        "second_chart": truth.copy(data=_render_chart(second_spectra.values)),
        "painting": truth,
        "flat": xr.full_like(truth, 0.95),
        "dark": xr.zeros_like(truth),
    }
    examples = {"spectra": spectra, "second_spectra": second_spectra, "truth": truth}
    for seed, (name, scene) in enumerate(scenes.items()):
        responses = (noiseless_camera.capture(scene) * illumination + 0.02).astype(np.float32)
        photograph = camera.record(responses, seed).drop_attrs()
        examples[name] = photograph.assign_attrs(saturation=1.0, origin=_ORIGIN)
    return examples


def _render_chart(spectra: Array) -> Array:
    """Return the cube of a framed 4 × 6 chart on a grey wall, in perspective."""
    import cv2

    corners = np.array([EXAMPLE_CORNERS, ((0, 0), (6, 0), (6, 4), (0, 4))], np.float32)
    image_to_chart = cv2.getPerspectiveTransform(corners[0], corners[1])
    rows, columns = np.indices(_IMAGE_SHAPE) + 0.5
    u, v = np.moveaxis(cv2.perspectiveTransform(np.dstack([columns, rows]), image_to_chart), -1, 0)
    chart_distance = np.maximum(np.abs(u - 3) - 3, np.abs(v - 2) - 2)  # negative inside
    inset = 0.44 - np.maximum(np.abs(u % 1 - 0.5), np.abs(v % 1 - 0.5))
    # Edges are anti-aliased over one pixel, which is 1/60 of a patch.
    alpha = ((chart_distance < 0) * np.clip(60 * inset + 0.5, 0, 1))[..., None]
    background = 0.03 + 0.27 * np.clip(60 * (chart_distance - 0.25), 0, 1)[..., None]
    patch_spectra = spectra[6 * v.astype(int).clip(0, 3) + u.astype(int).clip(0, 5)]
    return alpha * patch_spectra + (1 - alpha) * background
