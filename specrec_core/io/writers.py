"""Writing of spectra, cubes, colour masters and masks."""

import csv
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from specrec_core._utils.blockwise import multiply_along_dimension
from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import get_quantity, get_wavelengths, require_dim
from specrec_core.colour.colorimetry import (
    RGB_COORD,
    compute_relative_xyz_weights,
    get_reflectance_wavelengths,
)
from specrec_core.io.atomic import open_atomic_path
from specrec_core.io.checks import FilePath
from specrec_core.io.metadata import FRACTION_QUANTITY_LABEL, TEXT_ATTRIBUTES
from specrec_core.io.raster import prophoto
from specrec_core.io.raster.cube_backends import CUBE_WRITERS
from specrec_core.io.raster.formats.tiff import TIFF_SUFFIXES, write_tiff_image

CUBE_SUFFIXES = tuple(sorted(CUBE_WRITERS))
_CLIPPING_TOLERANCE = 1e-3  # Clipping by less than this fraction of white is not reported.


def safe_csv(table: pd.DataFrame, index: bool = True) -> str:
    """Return `table` as CSV, with text escaped so that no spreadsheet runs it as a formula.

    >>> import pandas as pd
    >>> from specrec_core.io.writers import safe_csv
    >>> print(safe_csv(pd.DataFrame({"name": ["=SUM(A1)"], "error": [-0.5]}), index=False).strip())
    "name","error"
    "'=SUM(A1)",-0.5
    """

    def escape_formula(value: Any) -> Any:
        is_formula = isinstance(value, str) and re.match(r"[\s']*[-=+@]", value)
        return f"'{value}" if is_formula else value

    table = table.reset_index(allow_duplicates=True) if index else table.copy()
    for column, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(column, table.iloc[:, column].astype(object).map(escape_formula).array)
    # All text is quoted, or a spreadsheet that splits at semicolons would find "a;=1+1".
    table = table.rename(columns=escape_formula)
    with np.printoptions(legacy=False):  # Importing colour-science would reduce the precision.
        return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write_spectra(spectra: xr.DataArray, path: FilePath, overwrite: bool = False) -> None:
    """Write spectra as CSV: a row for each patch and a column for each wavelength in nm.

    Parameters
    ----------
    spectra
        One spectrum, or a list of them along any dimension, whose labels name the rows. Further
        columns state the quantity and, in the first row, any `method`, `limits` and `provenance`.
    path
        A name that ends in .csv.
    overwrite
        Replace an existing file.

    Returns
    -------
    None

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.write_spectra(sr.load_reflectances("aces190")[:3], "three.csv")
    >>> sr.read_spectra("three.csv").shape
    (3, 31)
    """
    wavelengths = get_wavelengths(spectra)
    if spectra.ndim > 2:
        raise InputError(
            f"spectra must have 1 or 2 dimensions for CSV; got {spectra.dims}.",
            "Use write_cube() for an image.",
        )
    _require_suffix(Path(path), (".csv",))
    spectra = spectra.transpose(..., "wavelength")
    row_dim = spectra.dims[0] if spectra.ndim == 2 else "patch"
    values = np.atleast_2d(spectra.values)
    names = spectra[row_dim].values if row_dim in spectra.coords else np.arange(1, len(values) + 1)
    table = pd.DataFrame(
        values,
        index=pd.Index([str(name) for name in np.atleast_1d(names)], name="patch"),
        columns=[f"{wavelength:.10g}" for wavelength in wavelengths],
    )
    quantity = get_quantity(spectra)
    table["quantity"] = FRACTION_QUANTITY_LABEL if quantity == "reflectance" else quantity
    for key, text in _serialize_attrs(spectra).items():
        table[key] = [text] + [""] * (len(table) - 1)
    with open_atomic_path(path, overwrite) as temporary_path:
        # Excel needs the byte order mark.
        temporary_path.write_text(safe_csv(table), encoding="utf-8-sig")


def write_cube(cube: xr.DataArray, path: FilePath, overwrite: bool = False) -> None:
    """Write a spectral image as float32. The write is atomic.

    Parameters
    ----------
    cube
        (y, x, wavelength); netCDF and Zarr also take `scene`. A Dask-backed cube is computed a few
        blocks at a time. Its `quantity`, `method`, `limits` and `provenance` are kept.
    path
        The suffix selects the format: ENVI (.hdr or .img), netCDF (.nc), TIFF (.tif) or Zarr
        (.zarr).
    overwrite
        Replace an existing file. A directory is replaced only if it contains one Zarr store and
        nothing else.

    Returns
    -------
    None

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.write_cube(sr.load_scene("garden"), "garden.nc")
    >>> sr.read_cube("garden.nc").dims
    ('y', 'x', 'wavelength')
    """
    path = Path(path)
    _require_suffix(path, CUBE_SUFFIXES)
    writer = CUBE_WRITERS[path.suffix.lower()]
    get_wavelengths(cube, "cube")  # Raises unless they exist and ascend.
    _require_pixels(cube)
    cube = cube.transpose(..., "y", "x", "wavelength")
    attrs = {"quantity": get_quantity(cube)} | _serialize_attrs(cube)
    if cube.ndim > 3 and not writer.supports_scenes:
        raise ValueError(
            f"A {path.suffix} file holds one image, so cube must have the dimensions "
            f"(y, x, wavelength); got {cube.dims}. Select one image, or use .nc."
        )
    writer.write(cube, path, attrs, overwrite)


def write_image(cube: xr.DataArray, path: FilePath, overwrite: bool = False) -> list[str]:
    """Write the colour master: a 16-bit ProPhoto RGB TIFF under D50, with its ICC profile.

    Colours that are brighter than white or outside ProPhoto are clipped, and missing pixels are
    black. A warning counts both.

    Parameters
    ----------
    cube
        Reflectance, (y, x, wavelength). A Dask-backed cube is computed a few blocks at a time.
        Its `method`, `limits` and `provenance` go into the TIFF's description, as JSON.
    path
        A name that ends in .tif or .tiff.
    overwrite
        Replace an existing file.

    Returns
    -------
    list of str
        The messages of those warnings.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.write_image(sr.load_scene("garden"), "master.tif")
    []
    >>> sr.read_image("master.tif").attrs["transfer"]
    ['gamma 1.8']
    """
    xyz_weights = compute_relative_xyz_weights(get_reflectance_wavelengths(cube), "D50")
    rgb_weights = xyz_weights @ prophoto.RELATIVE_XYZ_TO_PROPHOTO
    linear = multiply_along_dimension(cube, "wavelength", rgb_weights, RGB_COORD, "spectra")
    counts: Counter[str] = Counter()

    def encode_block(block: np.ndarray) -> np.ndarray:
        planes = np.moveaxis(block, -1, 0)
        minimum, maximum = reduce(np.minimum, planes), reduce(np.maximum, planes)
        is_missing = np.isnan(minimum)
        is_clipped = (minimum < -_CLIPPING_TOLERANCE) | (maximum > 1 + _CLIPPING_TOLERANCE)
        counts.update(missing=int(is_missing.sum()), clipped=int(is_clipped.sum()))
        block[is_missing] = 0
        return prophoto.encode_uint16(block)

    tiff_options = {
        "dtype": "<u2",
        "photometric": "rgb",
        "iccprofile": prophoto.build_icc_profile(),
    }
    _write_single_image(
        linear, Path(path), _serialize_attrs(cube), overwrite, encode_block, tiff_options
    )
    outcomes = {
        "missing": "are missing, and were written as black",
        "clipped": "are brighter than white or outside ProPhoto, and were clipped",
    }
    messages = [
        f"{counts[key]:,} pixels of {Path(path).name} {outcome}."
        for key, outcome in outcomes.items()
        if counts[key]
    ]
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return messages


def write_mask(mask: xr.DataArray, path: FilePath, overwrite: bool = False) -> None:
    """Write true and false pixels, such as those of `Auto.unfamiliar`, as white and black.

    Parameters
    ----------
    mask
        Booleans, (y, x). Its `method`, `limits` and `provenance` go into the description.
    path
        A name that ends in .tif or .tiff. The file is an 8-bit TIFF.
    overwrite
        Replace an existing file.

    Returns
    -------
    None
    """
    if mask.dtype != bool:
        raise ValueError(f"mask must have dtype bool; got {mask.dtype}. Compare it to a threshold.")
    _write_single_image(
        mask.expand_dims("channel", -1),
        Path(path),
        _serialize_attrs(mask),
        overwrite,
        encode=lambda block: block * np.uint8(255),
        tiff_options={"dtype": "u1", "photometric": "minisblack"},
    )


def _write_single_image(
    image: xr.DataArray,
    path: Path,
    attrs: dict[str, str],
    overwrite: bool,
    encode: Callable[[np.ndarray], np.ndarray],
    tiff_options: dict[str, Any],
) -> None:
    _require_suffix(path, TIFF_SUFFIXES)
    _require_pixels(image)
    if extra_dims := set(map(str, image.dims)) - {"y", "x", "rgb", "channel"}:
        raise ValueError(f"A TIFF holds one image: select one {' and '.join(sorted(extra_dims))}.")
    write_tiff_image(image.transpose("y", "x", ...), path, attrs, overwrite, encode, **tiff_options)


def _require_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"path must end in {' or '.join(suffixes)}; got {path.name}.")


def _require_pixels(image: xr.DataArray) -> None:
    for dim in ("y", "x"):
        require_dim(image, dim, "pixels")
    if not image.size:
        raise ValueError(f"The image must have at least one pixel; got sizes {dict(image.sizes)}.")


def _serialize_attrs(array: xr.DataArray) -> dict[str, str]:
    """Return the attributes that every format stores, as strings."""
    attrs = {key: array.attrs[key] for key in TEXT_ATTRIBUTES if array.attrs.get(key)}
    return {
        key: value if isinstance(value, str) else json.dumps(value, default=str)
        for key, value in attrs.items()
    }
