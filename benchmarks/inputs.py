"""Synthetic inputs of any size, made from the built-in data."""

import math
import os
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr

import specrec_core as sr
from specrec_core.calibration.example_data import EXAMPLE_SIZE

CAMERA = sr.load_camera(illuminant="D65")


def enlarge_image(image: xr.DataArray, factor: float) -> xr.DataArray:
    indices = {
        dim: (np.arange(int(image.sizes[dim] * factor)) / factor).astype(int) for dim in "yx"
    }
    large = image.isel(indices)
    return large.copy(data=np.ascontiguousarray(large))


def create_photograph(megapixels: float) -> xr.DataArray:
    """A built-in photograph, enlarged and with fresh noise in every pixel."""
    small = sr.load_photograph(os.environ.get("PHOTOGRAPH", "chelsea"), CAMERA)
    large = enlarge_image(small, (megapixels * 1e6 / small.sizes["y"] / small.sizes["x"]) ** 0.5)
    return CAMERA.replace(noise=0.005).record(large)


def compute_example_scale(megapixels: float) -> float:
    """How many times to enlarge the example's photographs, along each side."""
    return (megapixels * 1e6 / math.prod(EXAMPLE_SIZE)) ** 0.5


def save_multipage_tiff(image: xr.DataArray, path: Path) -> Path:
    """A 16-bit TIFF with a page for each channel."""
    pages = (65535 * image.transpose("channel", ...).values).astype("u2")
    tifffile.imwrite(path, pages, photometric="minisblack")
    return path


def save_cxf(spectra: xr.DataArray, path: Path) -> Path:
    objects = "".join(
        f'<Object Name="s{index}"><ColorValues><ReflectanceSpectrum ColorSpecification="c">'
        f"{' '.join(map(str, values))}</ReflectanceSpectrum></ColorValues></Object>"
        for index, values in enumerate(spectra.values.round(5).tolist())
    )
    path.write_text(
        '<CxF xmlns="http://colorexchangeformat.com/CxF3-core"><Resources>'
        f"<ObjectCollection>{objects}</ObjectCollection><ColorSpecificationCollection>"
        '<ColorSpecification Id="c"><MeasurementSpec><WavelengthRange StartWL="400" '
        'Increment="10"/></MeasurementSpec></ColorSpecification>'
        "</ColorSpecificationCollection></Resources></CxF>"
    )
    return path


def create_mixed_spectra(count: int) -> xr.DataArray:
    """Mixtures of measured spectra."""
    pool = sr.load_reflectances("flowers", "built").drop_vars(["patch", "dataset"])
    first, second = np.random.default_rng(0).integers(len(pool), size=(2, count))
    return ((pool[first] + pool[second]) / 2).assign_coords(patch=[f"s{i}" for i in range(count)])
