"""Loaders for the downloaded data sets, in the formats that their authors published."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from specrec_core._utils.progress import track_progress
from specrec_core._utils.validation import make_quantity_attrs
from specrec_core.datasets.cache import (
    get_cache_directory,
    get_download_urls,
    is_cached_file_valid,
    read_verified_file,
)
from specrec_core.datasets.catalogue import DOWNLOADED_CAMERA
from specrec_core.spectra import VISIBLE, resample

_CHART_VARIABLES = {"colorchecker_dc": "XRite_DC", "colorchecker_sg": "XRite_DSG"}
_RGB = ["R", "G", "B"]
_CAVE_VALIDATION_SCENES = (
    "balloons",
    "oil_painting",
    "sponges",
    "fake_and_real_lemons",
    "superballs",
)
_CAVE_8_BIT_SCENE = "watercolors"  # Too coarsely quantised in the shadows for a relative error.


def load_downloaded_set(name: str) -> xr.DataArray:
    """Return one of `DOWNLOADED_SETS` as (patch, wavelength) on `VISIBLE`."""
    if name == "pigments":
        return _load_pigments()
    files = list(get_download_urls(name))
    if name in _CHART_VARIABLES:
        charts = _read_matlab(name, *files)["spectral_reflectance_data"]
        values, wavelengths = charts[_CHART_VARIABLES[name]], charts["wavelength"].astype(int)
        patches = [str(index + 1) for index in range(len(values))]
    else:
        # Each line is a quoted name and 36 values. Gamblin's paints come before Divolo's.
        text = b"\n".join(read_verified_file(name, file) for file in reversed(files)).decode()
        lines = [line.split('"') for line in text.splitlines() if line.strip()]
        patches, wavelengths = [line[1] for line in lines], np.arange(380, 731, 10)
        values = np.array([line[2].split() for line in lines], dtype=float)
    spectra = xr.DataArray(values, {"patch": patches, "wavelength": wavelengths})
    return resample(spectra, VISIBLE, "linear")


def _load_pigments() -> xr.DataArray:
    from specrec_core.io.spectra import read_spectra

    for file in get_download_urls("pigments"):
        read_verified_file("pigments", file)
    spectra = read_spectra(get_cache_directory() / "pigments/averages.hdr", scale="fraction")
    first = spectra.isel(wavelength=[0])
    note = f"pigments: 400 nm repeats the first measured band, {first.wavelength.item():.0f} nm"
    bands = [first.assign_coords(wavelength=VISIBLE[:1]), resample(spectra, VISIBLE[1:])]
    return xr.concat(bands, "wavelength").assign_attrs(extrapolated=note)


def load_downloaded_sensitivities() -> xr.DataArray:
    """Return the Sony IMX135's (wavelength, channel) curves, with its two greens averaged."""
    table = _read_matlab(DOWNLOADED_CAMERA, *get_download_urls(DOWNLOADED_CAMERA))["data"]
    wavelengths, green_1, red, blue, green_2 = table.T
    curves = np.c_[red, (green_1 + green_2) / 2, blue]
    return xr.DataArray(curves, {"wavelength": wavelengths, "channel": _RGB})


def load_cave(part: Literal["train", "validation"]) -> xr.DataArray:
    """Load the CAVE scenes, reduced to means of 4 × 4 pixels. Needs `download("cave")`.

    Parameters
    ----------
    part : {"train", "validation"}
        16 scenes, or 5 others.

    Returns
    -------
    DataArray (scene, y, x, wavelength)
        Reflectance on `VISIBLE`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_cave("validation").shape  # doctest: +SKIP
    (5, 128, 128, 31)
    """
    if part not in ("train", "validation"):
        raise ValueError(f"part must be 'train' or 'validation'; got {part!r}.")
    if is_cached_file_valid(preprocessed_file := f"cave/{part}_128.nc"):
        content = read_verified_file("cave", preprocessed_file)
        scenes = xr.load_dataarray(BytesIO(content), engine="h5netcdf")
    else:
        excluded = (*_CAVE_VALIDATION_SCENES, _CAVE_8_BIT_SCENE)
        training_names = [name for name in _group_cave_files() if name not in excluded]
        names = training_names if part == "train" else list(_CAVE_VALIDATION_SCENES)
        cubes = [
            load_cave_scene(name).coarsen(y=4, x=4).reduce(np.mean)
            for name in track_progress("Reading CAVE", names)
        ]
        scenes = xr.concat(cubes, "scene").assign_coords(scene=names)
    attrs = make_quantity_attrs("reflectance")
    return scenes.drop_encoding().rename("reflectance").assign_attrs(attrs)


def load_cave_scene(name: str) -> xr.DataArray:
    """Load one CAVE scene at full size. Needs `download("cave")`.

    Parameters
    ----------
    name : str
        Such as "balloons". An unknown name gives an error that lists them all.

    Returns
    -------
    DataArray (y, x, wavelength)
        Reflectance on `VISIBLE`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_cave_scene("balloons").shape  # doctest: +SKIP
    (512, 512, 31)
    """
    files = _group_cave_files()
    if name not in files:
        raise ValueError(f"Unknown CAVE scene {name!r}. Choose from {', '.join(files)}.")
    bands = [np.atleast_3d(_read_png("cave", file))[..., 0] for file in files[name]]
    cube = _normalize_integers(np.stack(bands, axis=-1))
    coords, dims = {"wavelength": VISIBLE}, ("y", "x", "wavelength")
    return xr.DataArray(cube, coords, dims, name, make_quantity_attrs("reflectance"))


def load_intel_tau() -> dict[str, xr.DataArray]:
    """Load twelve linear Sony IMX135 photographs. Needs `download("intel_tau")`.

    Returns
    -------
    dict of DataArray (y, x, channel)
        By name. `attrs["white"]` is the response to white under the scene's illuminant.

    Examples
    --------
    >>> import specrec_core as sr
    >>> len(sr.load_intel_tau())  # doctest: +SKIP
    12
    """
    photographs = {}
    for name in sorted({Path(file).stem for file in get_download_urls("intel_tau")}):
        metadata = json.loads(read_verified_file("intel_tau", f"intel_tau/{name}.json"))
        # Only the illuminant's chromaticity is published. As in `Camera`, white peaks at 1.
        white = np.array(metadata["illuminant_color_raw"])
        attrs = {"white": white / white.max(), "origin": "an INTEL-TAU photograph"}
        values = _normalize_integers(_read_png("intel_tau", f"intel_tau/{name}.png"))
        photographs[name] = xr.DataArray(
            values, {"channel": _RGB}, ("y", "x", "channel"), name, attrs
        )
    return photographs


def load_chart_7band() -> tuple[xr.DataArray, xr.DataArray]:
    """Load a ColorChecker photographed in seven bands. Needs `download("chart_7band")`.

    Returns
    -------
    responses : DataArray (patch, pixel, channel)
        The same number of evenly spread pixels from each patch, not flat-fielded.
    spectra : DataArray (patch, wavelength)
        The measured reflectances, on `VISIBLE`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> responses, spectra = sr.load_chart_7band()  # doctest: +SKIP
    >>> spectra.shape  # doctest: +SKIP
    (24, 31)
    """
    name = "chart_7band"
    content = read_verified_file(name, f"{name}/measured_spectra.csv")
    table = pd.read_csv(BytesIO(content), index_col=0).loc[:, "dark skin":].iloc[:, :24]
    patches = table.columns.tolist()
    spectra = xr.DataArray(table.to_numpy().T, {"patch": patches, "wavelength": table.index.values})
    image = _read_matlab(name, f"{name}/image.mat")["I_hyper"]
    labels = _read_png(name, f"{name}/patch_labels.png")
    regions = [image[labels == index + 1] for index in range(len(patches))]
    pixel_count = min(map(len, regions))
    pixels = [region[np.arange(pixel_count) * len(region) // pixel_count] for region in regions]
    channels = [f"{centre} nm" for centre in (400, 442, 500, 550, 600, 647, 700)]
    responses = xr.DataArray(
        np.array(pixels), {"patch": patches, "channel": channels}, ("patch", "pixel", "channel")
    )
    return responses, resample(spectra, VISIBLE).assign_attrs(make_quantity_attrs("reflectance"))


def _group_cave_files() -> dict[str, list[str]]:
    """Return the band files of each CAVE scene."""
    files: dict[str, list[str]] = {}
    for file in get_download_urls("cave"):
        files.setdefault(Path(file).parent.name.removesuffix("_ms"), []).append(file)
    return files


def _read_matlab(name: str, file: str) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(BytesIO(read_verified_file(name, file)), simplify_cells=True)


def _read_png(name: str, file: str) -> np.ndarray:
    from imagecodecs import png_decode

    return png_decode(read_verified_file(name, file))


def _normalize_integers(values: np.ndarray) -> np.ndarray:
    """Scale `values` to 0–1 by the maximum of their dtype."""
    return values / np.float32(np.iinfo(values.dtype).max)
