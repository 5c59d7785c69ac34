"""Views of a cube, and the spectra of its selected points and regions."""

from collections.abc import Sequence
from typing import Any, Literal

import holoviews as hv
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core import to_srgb
from specrec_core.colour.colorimetry import encode_srgb, has_colour
from specrec_dashboard.plots.axis_limits import compute_value_limits, round_up_limit
from specrec_dashboard.plots.image_elements import (
    X,
    Y,
    compute_view_limits,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.labels import create_labels, deduplicate_labels, separate_positions
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR, get_point_colours, to_hex_colours
from specrec_dashboard.plots.spectral_elements import (
    create_interval_area,
    create_quantity_dimension,
    create_spectrum_curve,
    create_wavelength_plot,
)
from specrec_dashboard.plots.style import Options, create_annotation, create_keyed_overlay

type View = Literal["colour", "band", "doubts"]

_GREYS = to_hex_colours(encode_srgb(np.linspace(0, 1, 256))[:, None].repeat(3, axis=1))
_WARNING_FLAGS = "unfamiliar", "clipped"
_POINT_VARIABLES = "estimate", "lower", "upper", "truth", *_WARNING_FLAGS
_FALSE_COLOUR_POSITIONS = [0.8, 0.5, 0.17]  # of R, G and B, as fractions of the band count


def reconstructed_image(
    preview: xr.Dataset,
    view: View = "colour",
    wavelength: float = 550,
    spectra: xr.Dataset | None = None,
    regions: Sequence[ArrayLike] = (),
    illuminant: Any = None,
) -> hv.Overlay:
    """Plot the cube in colour, in one band, or with unfamiliar and clipped pixels highlighted.

    Parameters
    ----------
    preview : from `preview_cube`
    view : "colour", "band" or "doubts"
    wavelength : of the band, in nm
    spectra : from `spectra_at`. Its points get numbered markers
    regions : outlines to draw, each a list of (x, y) corners
    illuminant : the illuminant of the colour view. By default, D65

    Returns
    -------
    figure : an RGB, or an Image of the band, under any markers

    Examples
    --------
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> preview = ex.preview_cube(model, ex.load_example("painting"), 120)
    >>> plots.reconstructed_image(preview, "band", 600).dframe().columns.tolist()
    ['x', 'y', 'reflectance']
    """
    cube = preview["cube"]
    if view == "band":
        image, title = create_band_image(cube, wavelength, estimate_white_level(cube))
    elif view == "doubts":
        grey = 0.7 * preview["picture"].values.mean(axis=2, keepdims=True)
        pixels, title = grey.astype(np.uint8).repeat(3, axis=2), "Only Auto finds unfamiliar pixels"
        if "unfamiliar" in preview:
            pixels[preview["unfamiliar"].values] = 255, 190, 0
            title = f"Yellow: unlike any patch, {preview['unfamiliar'].values.mean():.1%}"
        pixels[preview["clipped"].values] = 255, 0, 160
        title += f". Pink: clipped, {preview['clipped'].values.mean():.1%}"
        image = create_rgb_image(preview["picture"].copy(data=pixels))
    else:
        is_relit = illuminant is not None and has_colour(cube)
        image = create_rgb_image(
            render_cube_rgb(cube, illuminant) if is_relit else preview["picture"]
        )
        title = "Rendered from the estimated spectra"
    points = np.zeros((0, 2)) if spectra is None else np.c_[spectra["x"], spectra["y"]]
    return create_image_panel(
        image,
        *create_selection_markers(points, regions),
        title=title,
        width=600,
        limits=compute_view_limits(cube),
    )


def tapped_spectra(
    spectra: xr.Dataset, wavelength: float | None = None, regions: xr.Dataset | None = None
) -> hv.Overlay:
    """Plot the estimates at the selected points, with 90% intervals if the method has them.

    Parameters
    ----------
    spectra : from `spectra_at`. Its `truth`, if present, is drawn dashed
    wavelength : where to draw a cursor, in nm
    regions : from `outlined_spectra`. Each mean is drawn within one standard deviation

    Returns
    -------
    figure : a Curve for each `patch`, and an Area for each interval

    Examples
    --------
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> preview = ex.preview_cube(model, ex.load_example("painting"), 120)
    >>> plots.tapped_spectra(ex.spectra_at(model, preview, [(8, 20)])).NdOverlay.I.keys()
    ['1 (x 8, y 20)']
    """
    wavelengths, quantity = spectra["wavelength"].values, create_quantity_dimension(spectra)
    rows = [
        {name: spectra[name].values[index] for name in _POINT_VARIABLES if name in spectra}
        for index in range(spectra.sizes["patch"])
    ]
    patches = spectra["patch"].values.tolist()
    for region in [] if regions is None else _split_regions(regions):
        mean, deviation = region["mean"].values, region["std"].values
        rows.append({"estimate": mean, "lower": mean - deviation, "upper": mean + deviation})
        rows[-1] |= {"truth": region["truth"].values} if "truth" in region else {}
        patches.append(f"{len(rows)} (region)")
    lines, bands, truths, texts = {}, {}, {}, []
    colours = get_point_colours(len(rows))
    for patch, row, colour in zip(deduplicate_labels(patches), rows, colours, strict=True):
        lines[patch] = create_spectrum_curve(
            wavelengths, row["estimate"], quantity, color=colour, line_width=2.5
        )
        if "lower" in row:
            bands[patch] = create_interval_area(
                wavelengths, row["lower"], row["upper"], quantity, color=colour
            )
        if "truth" in row:
            style: Options = {"label": "True", "color": colour, "line_dash": "dashed"}
            truths[patch] = create_spectrum_curve(wavelengths, row["truth"], quantity, **style)
        texts.append(
            " ".join([str(len(lines)), *(flag for flag in _WARNING_FLAGS if row.get(flag))])
        )
    curves = [values for row in rows for name, values in row.items() if name not in _WARNING_FLAGS]
    low, top = compute_value_limits([], *curves, min_upper=1e-8 if rows else 1)
    heights = separate_positions([max(row["estimate"][-1], 0.03 * top) for row in rows], 0.06 * top)
    cursor = [] if wavelength is None else [(wavelength, low, wavelength, top)]
    return create_wavelength_plot(
        wavelengths,
        (low, top),
        create_keyed_overlay(lines, "patch"),
        create_keyed_overlay(bands, "patch"),
        create_keyed_overlay(truths, "patch"),
        create_labels(
            wavelengths[-1] + 0.01 * np.ptp(wavelengths),
            heights,
            texts,
            colours,
            {"patch": list(lines)},
        ),
        create_annotation(hv.Segments, cursor, color=FOREGROUND_COLOUR, line_dash="dashed"),
        right_margin=0.25,
        ylabel=quantity.label,
        show_legend=False,
        height=440,
    )


def _split_regions(regions: xr.Dataset) -> list[xr.Dataset]:
    return [regions.isel(region=index) for index in range(regions.sizes["region"])]


def render_cube_rgb(
    cube: xr.DataArray, illuminant: Any, white: float | None = None
) -> xr.DataArray:
    """Return (y, x, rgb) uint8: sRGB under `illuminant` if `has_colour`, else false colour."""
    if has_colour(cube):
        levels = to_srgb(cube, illuminant).transpose("y", "x", "rgb")
    else:
        bands = cube.transpose("y", "x", "wavelength")[..., select_false_colour_bands(cube)]
        levels = bands.copy(data=encode_srgb(bands.values / (white or estimate_white_level(cube))))
    pixels = np.rint(255 * np.nan_to_num(levels.values).clip(0, 1)).astype(np.uint8)
    coords = {dim: cube[dim] for dim in "yx" if dim in cube.coords}
    return xr.DataArray(pixels, coords, ("y", "x", "rgb"))


def select_false_colour_bands(cube: xr.DataArray) -> list[int]:
    return [int(fraction * cube.sizes["wavelength"]) for fraction in _FALSE_COLOUR_POSITIONS]


def create_band_image(cube: xr.DataArray, wavelength: float, white: float) -> tuple[hv.Image, str]:
    """Return (image, title) of the nearest band. sRGB-encoded greys separate dark materials."""
    band = cube.sel(wavelength=wavelength, method="nearest")
    title = f"{band['wavelength'].item():g} nm, from 0 (black) to {white:g} (white)"
    quantity = create_quantity_dimension(cube)
    return create_heat_map(band, quantity, white, colour_bar=False, cmap=_GREYS), title


def estimate_white_level(values: xr.DataArray, quantile: float = 0.999) -> float:
    """Return a round upper bound on the `quantile` of a subsample of the image `values`."""
    step = max(1, max(values.sizes["y"], values.sizes["x"]) // 60)
    sample = values.thin(y=step, x=step).values
    finite = sample[np.isfinite(sample)]
    return round_up_limit(float(np.quantile(finite, quantile)) if len(finite) else 1)


def create_selection_markers(
    points: ArrayLike, regions: Sequence[ArrayLike] = ()
) -> list[hv.Element]:
    """Return numbered markers for (x, y) `points`, then `regions`, coloured like their spectra."""
    points = np.reshape(points, (-1, 2))
    outlines = [np.vstack([corners, corners[:1]]) for corners in map(np.asarray, regions)]
    x, y = np.vstack([points, *(outline[:1] for outline in outlines)]).T
    colours = get_point_colours(len(x))
    paths = [
        {"x": outline[:, 0], "y": outline[:, 1], "colour": colour}
        for outline, colour in zip(outlines, colours[len(points) :], strict=True)
    ]
    marker_style = {"color": "colour", "size": 20, "line_color": "white", "line_width": 2}
    return [
        create_annotation(hv.Contours, paths, [X, Y], "colour", color="colour", line_width=3),
        create_annotation(hv.Points, (x, y, colours), [X, Y], "colour", **marker_style),
        create_labels(x, y, np.arange(1, len(x) + 1).astype(str), "#ffffff", text_align="center"),
    ]
