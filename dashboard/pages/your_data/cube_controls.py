"""Controls for viewing the cube: view mode, band, illuminant, and marked points and regions."""

from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.colour.colorimetry import has_colour
from specrec_dashboard import plots
from specrec_dashboard.pages.your_data.controls import ChangeCallback, PersistentControl, create_row
from specrec_dashboard.plots.palette import POINT_COLOURS
from specrec_dashboard.rendering.display import DRAG_TOOLS, Display, Points
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.server.calls import Call
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.input_parsing import Point, format_points, parse_points
from specrec_dashboard.state.settings import Settings
from specrec_dashboard.widgets.controls import (
    SLIDER_PARAMS,
    WIDGET_PARAMS,
    Control,
    bind_setting,
    create_button,
)

_MAX_MARKS = len(POINT_COLOURS)  # points, or regions
_REGIONS_KEY = "your data: regions"


class CubeControls:
    """The controls below the cube and its spectra. `image_size` is (width, height) in pixels."""

    def __init__(self, settings: Settings, on_change: ChangeCallback) -> None:
        self._settings, self._on_change = settings, on_change
        self.image_size: tuple[int, int] = experiments.EXAMPLE_SIZE
        self._stored_values = get_session().storage.values
        self._regions: list[Points] = self._stored_values.get(_REGIONS_KEY, [])
        self._has_colour = True
        views = settings.param.view.get_range()
        self._view = pmui.RadioButtonGroup(options=views, variant="outlined", **WIDGET_PARAMS)
        self._band = pmui.FloatSlider(
            label="Band (nm)",
            start=400,
            end=700,
            step=10,
            format="0[.]0",
            **SLIDER_PARAMS,
            **WIDGET_PARAMS,
        )
        self._illuminant = PersistentControl(
            pmui.Select(label="Lamp", options=sr.list_illuminants(), value="D65", **WIDGET_PARAMS),
            "",
            "cube-lamp",
            on_change,
        )
        self._illuminant.margin = 0
        self._drag_tool = pmui.RadioButtonGroup(
            options=DRAG_TOOLS, variant="outlined", **WIDGET_PARAMS
        )
        points = pmui.TextInput(label="Tapped points", placeholder="x,y x,y", **WIDGET_PARAMS)
        self._clear_button = create_button(
            "Clear", self.clear_marks, sizing_mode="fixed", width=80, align="center"
        )
        help = "Tap the image, or type x,y pixels."
        self._points = Control(create_row(points, self._clear_button), help, "points")
        self._points.margin = (8, 0)
        for name, widget in {"view": self._view, "band": self._band, "points": points}.items():
            bind_setting(settings, name, widget)

    def link_drag_tool(self, display: Display) -> None:
        self._drag_tool.link(display, value="drag_tool")

    def create_figure_controls(self, key: str) -> list[pn.viewable.Viewable]:
        if key == "image":
            view_row = create_row(self._view, self._band, self._illuminant, name="setting-band")
            view_row.margin = (10, 0, 0, 0)
            return [view_row, create_row(self._drag_tool, margin=(8, 0))]
        return [self._points]

    def plan_stage(self, model: Any, preview: Call) -> Stage:
        """Return the drawings of the cube `preview` and of its marked spectra."""
        view, illuminant = self._settings.view, self._illuminant.value
        spectra = Call(experiments.spectra_at, model, preview, self._validate_points() or None)
        band_options = {"wavelength": self._settings.band} if view == "band" else {}
        image_options: dict[str, Any] = {"view": view, "spectra": spectra}
        spectra_options = {}
        if view == "colour" and illuminant != "D65":
            image_options["illuminant"] = illuminant
        if regions := tuple(self._regions):
            image_options["regions"] = regions
            spectra_options["regions"] = Call(experiments.outlined_spectra, preview, regions)
        return {
            "image": Drawing(plots.reconstructed_image, preview, **image_options, **band_options),
            "spectra": Drawing(plots.tapped_spectra, spectra, **spectra_options, **band_options),
        }

    def update_controls(self) -> None:
        self._band.visible = self._settings.view == "band"
        self._illuminant.visible = self._settings.view == "colour" and self._has_colour
        self._clear_button.disabled = not (self._settings.points or self._regions)

    def update_band_range(self, cube: xr.DataArray) -> None:
        wavelengths = cube["wavelength"].values.astype(float).tolist()
        step = min(np.diff(wavelengths).tolist())
        self._band.param.update(start=wavelengths[0], end=wavelengths[-1], step=step)
        self._has_colour = has_colour(cube)
        self.update_controls()

    def add_point(self, x: float, y: float) -> None:
        if self._is_inside_image((x, y)):
            self._settings.points = format_points([*self._validate_points(), (x, y)][-_MAX_MARKS:])

    def add_region(self, outline: Points) -> None:
        self._regions = self._stored_values[_REGIONS_KEY] = [*self._regions, outline][-_MAX_MARKS:]
        self._on_change()

    def clear_marks(self) -> None:
        self._regions.clear()
        self._settings.points = ""
        self._on_change()

    def _is_inside_image(self, point: Point) -> bool:
        return all(0 <= value <= size for value, size in zip(point, self.image_size, strict=True))

    def _validate_points(self) -> tuple[Point, ...]:
        """Return the points that can be drawn, and show an error for any others."""
        text, message = self._settings.points, ""
        try:
            points = parse_points(text) if text.strip() else ()
        except ValueError as error:
            points, message = (), str(error)
        valid_points = tuple(filter(self._is_inside_image, points))
        if len(valid_points) < len(points):
            message = "Points outside the {} × {} photograph are left out.".format(*self.image_size)
        elif len(valid_points) > _MAX_MARKS:
            message = f"Only the first {_MAX_MARKS} points are shown."
        self._points.show_error(message)
        return valid_points[:_MAX_MARKS]
