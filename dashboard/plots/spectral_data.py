"""Plots of spectra and spectral images that need no experiment, for notebooks."""

from itertools import product

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_core import to_srgb
from specrec_core._utils.validation import get_quantity
from specrec_core.colour.colorimetry import has_colour
from specrec_dashboard.plots.axis_limits import compute_value_limits
from specrec_dashboard.plots.cube_views import render_cube_rgb
from specrec_dashboard.plots.image_elements import (
    create_image_panel,
    create_rgb_image,
    ensure_pixel_coordinates,
    get_extent,
)
from specrec_dashboard.plots.labels import (
    create_labels,
    deduplicate_labels,
    separate_positions,
    truncate_text,
)
from specrec_dashboard.plots.palette import get_channel_colours, get_point_colours, to_line_colours
from specrec_dashboard.plots.spectral_elements import (
    create_spectrum_curve,
    create_wavelength_plot,
    get_peak_colours,
)
from specrec_dashboard.plots.style import create_keyed_overlay

_MAX_LABEL_COUNT = 12
_MAX_IMAGE_SIDE = 1500  # pixels


def spectra(curves: xr.DataArray) -> hv.Overlay:
    """Plot spectra along any other dimensions. Reflectances are drawn in their sRGB colour.

    Parameters
    ----------
    curves : along `wavelength`. Along `channel` they are sensitivities, and R, G and B get those
        colours

    Returns
    -------
    figure : a Curve for each, keyed by the other dimensions, with labels if there are at most 12

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard import plots
    >>> figure = plots.spectra(sr.load_reflectances("colorchecker24"))
    >>> plots.numbers(figure.select(patch="red")).shape
    (31, 2)
    """
    table = curves.transpose(..., "wavelength")
    table = table if table.ndim > 1 else table.expand_dims(patch=[str(table.name or "")])
    wavelengths, values = table["wavelength"].values, table.values.reshape(-1, table.shape[-1])
    dims = list(map(str, table.dims[:-1]))
    keys = list(product(*(deduplicate_labels(table[dim].values) for dim in dims)))
    quantity = "sensitivity" if "channel" in dims else get_quantity(table)
    if "channel" in dims:
        peaks = get_peak_colours(wavelengths, values.T)
        colours = get_channel_colours([key[dims.index("channel")] for key in keys], peaks)
    elif has_colour(table):
        colours = to_line_colours(to_srgb(table))
    else:
        colours = get_point_colours(len(keys))
    dimension = hv.Dimension(quantity, label=quantity.capitalize())
    lines = {
        key: create_spectrum_curve(wavelengths, row, dimension, color=colour, show_legend=False)
        for key, row, colour in zip(keys, values, colours, strict=True)
    }
    limits, labels = compute_value_limits(values), None
    if 1 < len(keys) <= _MAX_LABEL_COUNT:
        heights = separate_positions(values[:, -1].clip(limits[1] / 10), limits[1] / 15)
        texts = [truncate_text(", ".join(map(str, key))) for key in keys]
        labels = create_labels(
            wavelengths[-1] + 0.01 * np.ptp(wavelengths),
            heights,
            texts,
            colours,
            dict(zip(dims, zip(*keys, strict=True), strict=True)),
        )
    return create_wavelength_plot(
        wavelengths,
        limits,
        create_keyed_overlay(lines, *dims),
        labels,
        right_margin=0.25 if labels else 0,
        show_legend=False,
        height=320,
    )


def scene(cube: xr.DataArray, illuminant: str = "D65") -> hv.RGB:
    """Plot a (y, x, wavelength) reflectance image under `illuminant`.

    Parameters
    ----------
    cube : subsampled to at most 1,500 pixels per side. Radiance and infrared get false colours
    illuminant : a name from `list_illuminants()`, or a measured spectrum

    Returns
    -------
    figure : an RGB over `x` and `y`
    """
    step = -(-max(cube.sizes["y"], cube.sizes["x"]) // _MAX_IMAGE_SIDE)
    pixels = render_cube_rgb(
        ensure_pixel_coordinates(cube).thin(y=step, x=step).compute(), illuminant
    )
    limits = {"xlim": get_extent(pixels, "x"), "ylim": get_extent(pixels, "y")}
    width = round(480 * min(1, pixels.sizes["x"] / pixels.sizes["y"]))
    return create_image_panel(
        create_rgb_image(pixels), title="", width=max(width, 20), limits=limits
    )
