"""Loaders for reflectance sets and cameras by name.

Readers and download code are imported on use, so that built-in names load neither.
"""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.errors import InputError
from specrec_core.camera import Camera
from specrec_core.spectra import VISIBLE, join_sets, resample
from specrec_data import load_builtin_table

BUILT_IN_SETS = ("aces190", "cie99", "colorchecker24", "leaves", "flowers", "soils", "built")
BUILT_IN_CAMERAS = ("nikon_d5100", "canon_5d_mark_ii")
DEFAULT_CAMERA = BUILT_IN_CAMERAS[0]
DOWNLOADED_SETS = (
    "colorchecker_dc",
    "colorchecker_sg",
    "kremer",
    "artists",
    "restoration",
    "pigments",
)
DOWNLOADED_CAMERA = "sony_imx135"


def list_reflectances() -> list[str]:
    """Return the names that are available to `load_reflectances`.

    Returns
    -------
    list of str
        The built-in sets, then those that are installed or downloaded.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.list_reflectances()[:3]
    ['aces190', 'cie99', 'colorchecker24']
    """
    from specrec_core.datasets.cache import is_downloaded

    installed_sets = ["munsell"] if find_spec("luxpy") else []
    return [*BUILT_IN_SETS, *installed_sets, *filter(is_downloaded, DOWNLOADED_SETS)]


def load_reflectances(*names: str) -> xr.DataArray:
    """Load measured reflectances by name, on `VISIBLE`.

    Parameters
    ----------
    *names : str
        One or more of `list_reflectances()`. `pigments` is measured from 405 nm, so its 400 nm band
        repeats that value, and `attrs["extrapolated"]` says so.

    Returns
    -------
    DataArray (patch, wavelength)
        The sets joined along `patch`. The coordinate `dataset` names each patch's set.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_reflectances("colorchecker24", "cie99").shape
    (123, 31)
    """
    if not names:
        raise ValueError(f"names must include one of {', '.join(list_reflectances())}; got none.")
    return join_sets([_load_set(name) for name in names], names)


def _load_set(name: str) -> xr.DataArray:
    if name in BUILT_IN_SETS:
        return load_builtin_table(f"spectra/{name}", "patch", "wavelength")
    if name == "munsell":
        return _load_munsell()
    if name in DOWNLOADED_SETS:
        from specrec_core.datasets.published import load_downloaded_set

        return load_downloaded_set(name)
    raise InputError(
        f"Unknown data set {str(name)!r}. Choose from {', '.join(list_reflectances())}.",
        "For a file, use read_spectra.",
    )


@cache
def _load_munsell() -> xr.DataArray:
    # luxpy is GPL, so its data file is read in place and the package is never imported.
    package = find_spec("luxpy")
    if package is None or package.origin is None:
        raise ValueError("The data set 'munsell' requires luxpy: run `pip install luxpy`.")
    table = np.loadtxt(Path(package.origin).parent / "data/rfls/Munsell1269.dat", delimiter=",")
    patches = [f"chip {number}" for number in range(1, table.shape[1])]
    spectra = xr.DataArray(table[:, 1:].T, {"patch": patches, "wavelength": table[:, 0]})
    return resample(spectra, VISIBLE, "linear")


def list_cameras() -> list[str]:
    """Return the names that are available to `load_camera`.

    Returns
    -------
    list of str
        The built-in cameras, then any that is downloaded.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.list_cameras()[:2]
    ['nikon_d5100', 'canon_5d_mark_ii']
    """
    from specrec_core.datasets.cache import is_downloaded

    return [*BUILT_IN_CAMERAS, *filter(is_downloaded, [DOWNLOADED_CAMERA])]


def load_camera(
    name: str | os.PathLike[str] = DEFAULT_CAMERA,
    *,
    wavelengths: ArrayLike = VISIBLE,
    cut: bool = False,
    **settings: Any,
) -> Camera:
    """Load a measured camera, by name or from a file of sensitivities.

    Parameters
    ----------
    name : str or path
        One of `list_cameras()`, or a file that `read_sensitivities` reads. For that reader's
        overrides, call it yourself and pass the resampled curves to `Camera`.
    wavelengths : array-like
        The camera's grid, in nanometres. It must cover at least 95% of each channel.
    cut : bool
        Accept less, because a filter or the illuminant excludes the light beyond the grid.
    **settings
        Those of `Camera`, such as `illuminant`, `noise` and `bits`.

    Returns
    -------
    Camera

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_camera("nikon_d5100", bits=12).channels.tolist()
    ['R', 'G', 'B']
    """
    if name in BUILT_IN_CAMERAS:
        curves = load_builtin_table(f"cameras/{name}", "wavelength", "channel")
    elif name == DOWNLOADED_CAMERA:
        from specrec_core.datasets.published import load_downloaded_sensitivities

        curves = load_downloaded_sensitivities()
    elif (path := Path(name)).suffix or path.is_file():
        from specrec_core.io.spectra import read_sensitivities

        curves = resample(read_sensitivities(path), wavelengths, cut=cut)
        return Camera(curves.rename(path.stem), **settings)
    else:
        choices = ", ".join(list_cameras())
        raise ValueError(f"Unknown camera {name!r}. Choose from {choices}, or give a file's path.")
    return Camera(resample(curves, wavelengths, "linear", cut=cut).rename(name), **settings)
