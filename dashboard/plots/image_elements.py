"""RGB images, heat maps and image panels, in pixel coordinates with y pointing down."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_dashboard.plots.style import (
    HOVER,
    Options,
    apply_bokeh_style,
    create_annotation,
    enable_zoom,
    escape_braces,
    framed,
    styled,
)

type RelativePosition = tuple[float, float]  # (y, x) as fractions of the image's height and width

X, Y = hv.Dimension("x", unit="px"), hv.Dimension("y", unit="px")
DELTA_E2000, DELTA_E76 = (hv.Dimension("delta_e", label=name) for name in ("ΔE2000", "ΔE76"))
ASPECT_RATIO = 1.5

_CHANNELS = [hv.Dimension(name) for name in "RGB"]


def create_rgb_image(pixels: xr.DataArray, label: str = "") -> hv.RGB:
    """Return an RGB element for (y, x, rgb) uint8 `pixels`."""
    planes = pixels.variable.transpose(..., "y", "x").values
    return styled(hv.RGB, (*_get_image_axes(pixels), *planes), [X, Y], _CHANNELS, label=label)


def create_heat_map(
    values: xr.DataArray,
    quantity: hv.Dimension,
    top: float,
    label: str = "",
    colour_bar: bool = True,
    **options: Any,
) -> hv.Image:
    """Return an Image of (y, x) `values`, on a colour scale clipped to [0, `top`]."""
    style: Options = {"cmap": "magma", "clim": (0, top), "colorbar": colour_bar}
    style["hover_tooltips"] = [(quantity.label, "@image{0.00[00]}"), ("x, y", "$x{0}, $y{0}")]
    if colour_bar:
        style |= {"cticks": [(0, "0"), (top / 2, f"{top / 2:g}"), (top, f"{top:g}+")]}
    data = *_get_image_axes(values), values.variable.transpose("y", "x").values
    return styled(hv.Image, data, [X, Y], quantity, label=label, **HOVER | style | options)


def create_image_panel(
    *layers: Any, title: str, width: int, limits: dict[str, Any], **options: Any
) -> Any:
    """Overlay `layers` without axes, `width` pixels wide. Panels of one layout zoom together."""
    (left, right), (top, bottom) = limits["xlim"], limits["ylim"]
    size = {"frame_width": width, "frame_height": round(width * (bottom - top) / (right - left))}
    no_axes = {"xaxis": None, "yaxis": None, "invert_yaxis": True, "show_grid": False, "border": 3}
    no_axes["show_legend"] = False
    tools = {"default_tools": ["pan", "wheel_zoom", "reset"], "active_tools": ["pan", "wheel_zoom"]}
    style = {"title": escape_braces(title), "hooks": [apply_bokeh_style, enable_zoom]}
    return framed(*layers, **size | no_axes | tools | style | limits | options)


def compute_view_limits(
    image: xr.DataArray, focus: RelativePosition | None = None, zoom: float = 1
) -> dict[str, Any]:
    """Return `xlim` and `ylim` of a 3:2 view of `image`, magnified by `zoom` about `focus`."""
    (left, right), (top, bottom) = get_extent(image, "x"), get_extent(image, "y")
    view_width = max(right - left, ASPECT_RATIO * (bottom - top)) / zoom

    def compute_range(
        start: float, end: float, length: float, centre: float
    ) -> tuple[float, float]:
        slack = end - start - length
        start += (
            slack / 2 if slack <= 0 else min(max(centre * (end - start) - length / 2, 0), slack)
        )
        return start, start + length

    down, across = focus or (0.5, 0.5)
    return {
        "xlim": compute_range(left, right, view_width, across),
        "ylim": compute_range(top, bottom, view_width / ASPECT_RATIO, down),
    }


def create_focus_marker(image: xr.DataArray, focus: RelativePosition | None) -> hv.Points | None:
    """Return a marker at `focus` that is visible on light and dark pixels."""
    if focus is None:
        return None
    y, x = (
        np.interp(fraction, (0, 1), get_extent(image, dim))
        for fraction, dim in zip(focus, "yx", strict=True)
    )
    style: Options = {"size": 13, "line_color": "white", "line_width": 2, "fill_color": "black"}
    return create_annotation(hv.Points, ([x], [y]), [X, Y], fill_alpha=0.35, **style)


def locate_pixel(image: xr.DataArray | xr.Dataset, x: float, y: float) -> dict[str, int]:
    """Return `down` and `across` in thousandths of the image, or {} if (x, y) is outside it."""
    (top, bottom), (left, right) = get_extent(image, "y"), get_extent(image, "x")
    fractions = {"down": (y - top) / (bottom - top), "across": (x - left) / (right - left)}
    if not all(0 <= fraction < 1 for fraction in fractions.values()):
        return {}
    return {name: int(1000 * fraction) for name, fraction in fractions.items()}


def get_extent(image: xr.DataArray | xr.Dataset, dim: str) -> tuple[float, float]:
    """Return the outer edges of the first and last pixels along `dim`."""
    centres = _get_pixel_centres(image, dim)
    half_pixel = np.ptp(centres) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return float(centres.min() - half_pixel), float(centres.max() + half_pixel)


def _get_pixel_centres(image: xr.DataArray | xr.Dataset, dim: str) -> np.ndarray:
    return image.coords[dim].values if dim in image.coords else np.arange(image.sizes[dim])


def _get_image_axes(image: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    return _get_pixel_centres(image, "x"), _get_pixel_centres(image, "y")


def ensure_pixel_coordinates(image: xr.DataArray) -> xr.DataArray:
    """Assign any missing `x` and `y` coordinates, so that positions survive subsampling."""
    return image.assign_coords({dim: _get_pixel_centres(image, dim) for dim in "xy"})
