"""Elements and axes for plots over wavelength."""

from typing import Any

import holoviews as hv
import numpy as np
from numpy.typing import ArrayLike

from specrec_core._utils.validation import get_quantity
from specrec_core.equations import Array
from specrec_dashboard.plots.palette import TRUTH_COLOUR, get_wavelength_colours
from specrec_dashboard.plots.style import HOVER, Options, create_annotation, framed, styled

WAVELENGTH = hv.Dimension("wavelength", label="Wavelength", unit="nm")
REFLECTANCE = hv.Dimension("reflectance", label="Reflectance")
TRUTH_STYLE: dict[str, Any] = {"color": TRUTH_COLOUR, "line_width": 5}


_STRIP_HEIGHT = 0.04  # of the spectral colour strip, as a fraction of the value range


def create_spectrum_curve(
    wavelengths: Array, values: Array, quantity: hv.Dimension = REFLECTANCE, **options: Any
) -> hv.Curve:
    return styled(hv.Curve, (wavelengths, values), WAVELENGTH, quantity, **HOVER | options)


def create_interval_area(
    wavelengths: Array,
    lower: Array,
    upper: Array,
    quantity: hv.Dimension = REFLECTANCE,
    **options: Any,
) -> hv.Area:
    bounds = [hv.Dimension(name, label=f"{quantity.label}, {name}") for name in ("lower", "upper")]
    style: Options = {"fill_alpha": 0.22, "line_alpha": 0, "show_legend": False} | options
    return styled(hv.Area, (wavelengths, lower, upper), WAVELENGTH, bounds, **style)


def create_quantity_dimension(spectra: Any) -> hv.Dimension:
    """Return the Dimension for the quantity of `spectra`, such as reflectance or radiance."""
    return hv.Dimension(name := get_quantity(spectra), label=name.capitalize())


def create_wavelength_plot(
    wavelengths: Array,
    value_limits: tuple[float, float],
    *layers: Any,
    right_margin: float = 0,
    **options: Any,
) -> hv.Overlay:
    """Overlay `layers` on a wavelength axis with a strip of spectral colours.

    `right_margin` extends the axis by that fraction of the wavelength range.
    """
    (low, top), start, end = value_limits, float(wavelengths[0]), float(wavelengths[-1])
    strip_bottom = low - _STRIP_HEIGHT * (top - low)
    edges = np.linspace(start, end, 76)
    colours = get_wavelength_colours((edges[1:] + edges[:-1]) / 2)
    strip = create_swatches(edges[:-1], strip_bottom, np.r_[edges[2:], end], low, colours)
    axes: Options = {
        "xlim": (start, end + right_margin * (end - start)),
        "ylim": (strip_bottom, top + low - strip_bottom),
        "xlabel": WAVELENGTH.pprint_label,
        "xticks": compute_wavelength_ticks(wavelengths),
    }
    return framed(*layers, strip, **axes | options)


def compute_wavelength_ticks(wavelengths: Array) -> list[int]:
    """Return round ticks within `wavelengths`, so that the label margin has none."""
    start, end = wavelengths[[0, -1]]
    step = next(
        step for step in (1, 5, 10, 20, 50, 100, 200, 500, 2000, 10**9) if end - start < 8 * step
    )
    return list(range(int(np.ceil(start / step)) * step, int(end) + 1, step))


def create_swatches(
    left: ArrayLike, bottom: ArrayLike, right: ArrayLike, top: ArrayLike, colours: ArrayLike
) -> hv.Rectangles:
    columns = tuple(map(np.ravel, np.broadcast_arrays(left, bottom, right, top, colours)))
    return create_annotation(hv.Rectangles, columns, None, "colour", color="colour", line_alpha=0)


def create_filter_areas(wavelengths: Array, curves: Array, alpha: float) -> hv.Polygons:
    """Return the (wavelength, channel) `curves` as filled areas in their peak colours."""
    x = np.r_[wavelengths[0], wavelengths, wavelengths[[-1, 0]]]
    outlines = [
        {"x": x, "y": np.r_[0, curve, 0, 0], "colour": colour}
        for curve, colour in zip(curves.T, get_peak_colours(wavelengths, curves), strict=True)
    ]
    return create_annotation(
        hv.Polygons, outlines, None, "colour", color="colour", fill_alpha=alpha, line_alpha=0
    )


def get_peak_colours(wavelengths: Array, curves: Array) -> list[str]:
    """Return the spectral colour at the peak of each of the (wavelength, channel) `curves`."""
    weights = np.nan_to_num(curves) ** 4
    return get_wavelength_colours(wavelengths @ weights / np.maximum(weights.sum(axis=0), 1e-300))
