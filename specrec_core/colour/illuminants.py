"""CIE and measured illuminants, and conversion of reflectance to radiance."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import (
    describe_grid,
    get_wavelengths,
    make_quantity_attrs,
    require_finite,
    require_reflectance,
)
from specrec_core.equations import Array
from specrec_core.spectra import resample
from specrec_data import load_builtin_table

type Illuminant = str | xr.DataArray
type Illuminants = Illuminant | Sequence[Illuminant] | Mapping[str, Illuminant]

CIE_GRID = np.arange(380, 781, 5)


def _compute_illuminant_a(wavelengths: Array) -> Array:
    """Evaluate Planck's law at 2848 K, with c₂ = 1.435e7 nm·K as CIE 15 defines it."""
    return wavelengths**-5.0 / np.expm1(1.435e7 / (2848.0 * wavelengths))


_FORMULAS: dict[str, Callable[[Array], Array]] = {"A": _compute_illuminant_a, "E": np.ones_like}


def list_illuminants() -> list[str]:
    """Return the names of the built-in illuminants.

    Returns
    -------
    list of str
        Each is valid for any `illuminant` parameter.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.list_illuminants()[:3]
    ['A', 'D50', 'D65']
    """
    names = _load_tables()["illuminant"].values.tolist()
    return sorted([*_FORMULAS, *names], key=lambda name: name[0])


def load_illuminant(name: str, wavelengths: ArrayLike | None = None) -> xr.DataArray:
    """Return a CIE illuminant, scaled so that its peak between 380 and 780 nm is 1.

    Parameters
    ----------
    name : str
        One of `list_illuminants()`.
    wavelengths : array-like, optional
        In nanometres, 380–780 by 5 by default. "A" and "E" are formulas and take any grid. The
        others are tables, which are resampled inside their range.

    Returns
    -------
    DataArray
        The relative power along `wavelength`, as radiance.

    Examples
    --------
    >>> import specrec_core as sr
    >>> int(sr.load_illuminant("D65").idxmax())
    460
    >>> int(sr.load_illuminant("A", range(400, 2501, 20)).idxmax())
    1020
    """
    if name not in list_illuminants():
        raise ValueError(
            f"illuminant must be one of {', '.join(list_illuminants())}; got {name!r}."
        )
    grid = np.array(CIE_GRID if wavelengths is None else wavelengths, ndmin=1)
    if formula := _FORMULAS.get(name):
        peak = formula(CIE_GRID.astype(float)).max()
        spectrum = xr.DataArray(formula(grid) / peak, {"wavelength": grid})
    elif grid.min() < CIE_GRID[0] or grid.max() > CIE_GRID[-1]:
        raise ValueError(
            f"Illuminant {name} is tabulated for 380–780 nm, so it does not cover "
            f"{describe_grid(grid)}. Choose A or E, which are formulas, or a measured spectrum."
        )
    else:
        table = _load_tables().sel(illuminant=name, drop=True)
        spectrum = resample(table / table.max(), grid)
    return spectrum.rename(name).assign_attrs(make_quantity_attrs("radiance"))


def relight(spectra: xr.DataArray, illuminant: Illuminants = "D65") -> xr.DataArray:
    """Return the radiance of reflectances under an illuminant: reflectance × illuminant.

    Parameters
    ----------
    spectra : DataArray with `wavelength`
        Reflectances: patches or a cube. Dask-backed input stays lazy.
    illuminant : str, DataArray, or a list or dict of them
        A name from `list_illuminants()`, or a measured spectrum, which keeps its own scale.

    Returns
    -------
    DataArray
        Radiance on the same grid. Several illuminants add the dimension `illuminant`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> radiance = sr.relight(sr.load_reflectances("colorchecker24"), ["A", "FL11"])
    >>> radiance.dims, radiance.quantity
    (('illuminant', 'patch', 'wavelength'), 'radiance')
    """
    wavelengths = get_wavelengths(spectra)
    require_reflectance(spectra)
    dtype = np.float32 if spectra.dtype == np.float32 else float

    def multiply_spectra(illuminant: Illuminant) -> xr.DataArray:
        power = compute_illuminant_power(illuminant, wavelengths)
        return spectra * xr.Variable("wavelength", power.astype(dtype))

    radiance = map_illuminants(illuminant, multiply_spectra).drop_attrs(deep=False)
    return radiance.rename("radiance").assign_attrs(make_quantity_attrs("radiance"))


def map_illuminants(
    illuminants: Illuminants, function: Callable[[Illuminant], xr.DataArray]
) -> xr.DataArray:
    """Apply `function` to one illuminant, or to several along a new dimension `illuminant`."""
    if (
        isinstance(illuminants, xr.DataArray)
        and illuminants.ndim == 2
        and min(illuminants.shape) > 1
    ):
        rows = illuminants.transpose(..., "wavelength")
        illuminants = [row.rename(str(row[rows.dims[0]].item())) for row in rows]
    if isinstance(illuminants, str) or not isinstance(illuminants, Sequence | Mapping):
        return function(illuminants)
    if isinstance(illuminants, Mapping):
        names, items = list(illuminants), list(illuminants.values())
    else:
        items = list(illuminants)
        names = [
            item if isinstance(item, str) else str(item.name or f"lamp {number}")
            for number, item in enumerate(items, 1)
        ]
    if not items:
        raise ValueError(f"illuminant must hold at least one illuminant; got {illuminants!r}.")
    results = [function(item) for item in items]
    return xr.concat(results, "illuminant").assign_coords(illuminant=names)


def get_illuminant_spectrum(illuminant: Illuminant, wavelengths: Array) -> xr.DataArray:
    """Return `illuminant` at its native resolution. A formula is extended to `wavelengths`."""
    if isinstance(illuminant, str):
        low, high = int(wavelengths[0] // 5 * 5), int(wavelengths[-1] // 5 * 5)
        return _load_cached_spectrum(illuminant, min(low, 380), max(high + 5, 780))
    if not isinstance(illuminant, xr.DataArray):
        raise TypeError(
            f"illuminant must be one name or one DataArray; got {type(illuminant).__name__}. "
            'Label a measured spectrum with as_spectra(values, wavelengths, quantity="radiance").'
        )
    grid = get_wavelengths(illuminant, "illuminant's values")
    if illuminant.size != len(grid):
        raise ValueError(f"illuminant must be one spectrum; got sizes {dict(illuminant.sizes)}.")
    return xr.DataArray(illuminant.values.ravel().astype(float), {"wavelength": grid})


def compute_illuminant_power(illuminant: Illuminant, wavelengths: Array) -> Array:
    """Return the mean power of a named or measured `illuminant` in each band."""
    if isinstance(illuminant, str):
        return _compute_cached_power(illuminant, tuple(wavelengths)).copy()
    spectrum = get_illuminant_spectrum(illuminant, wavelengths)
    try:
        power = resample(spectrum, wavelengths).values
    except InputError as error:
        problem = f"The illuminant does not cover the wavelengths. {error.problem}"
        raise InputError(problem, error.advice, error.parameters) from None
    require_finite(power, "illuminant's values")
    if power.sum() <= 0:
        raise ValueError(f"The illuminant has no power at {describe_grid(wavelengths)}.")
    return power


def _load_tables() -> xr.DataArray:
    return load_builtin_table("cie/illuminants", "wavelength", "illuminant")


@cache
def _load_cached_spectrum(name: str, low: int, high: int) -> xr.DataArray:
    return load_illuminant(name, np.arange(low, high + 1, 5) if name in _FORMULAS else None)


@lru_cache(maxsize=256)
def _compute_cached_power(name: str, wavelengths: tuple[float, ...]) -> Array:
    grid = np.array(wavelengths)
    if name in _FORMULAS:
        return resample(get_illuminant_spectrum(name, grid), grid).values
    return load_illuminant(name, grid).values
