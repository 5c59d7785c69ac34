"""Controls for one chart: its photograph or response table, its spectra, grid and corners."""

import math
from contextlib import suppress
from typing import Any

import panel_material_ui as pmui
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.pages.your_data.controls import ChangeCallback, PersistentControl, create_row
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.pages.your_data.photograph_inputs import (
    PhotographInputs,
    get_photograph_size,
)
from specrec_dashboard.rendering.drawing import Drawing
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.state.input_parsing import Point, format_points, parse_points
from specrec_dashboard.state.settings import Settings
from specrec_dashboard.widgets.controls import WIDGET_PARAMS, create_button

CORNERS_CAPTION = "Each white square should lie inside a patch. If not, drag the yellow corners."
_SOURCES = {"Photograph": "photo", "Table": "table"}
_MAX_GRID_SIZE = 60  # rows or columns
_MAX_LISTED_PATCHES = 5_000
_DEFAULT_CORNERS = (0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)  # fractions of the image size


class ChartInputs:
    """`name` is "chart" for the calibration chart, which a saved model may replace, or "second"."""

    def __init__(self, name: str, settings: Settings, on_change: ChangeCallback) -> None:
        self._settings, self._on_change, is_first = settings, on_change, name == "chart"
        self._example_prefix, title = ("", "Chart") if is_first else ("second_", "Second chart")
        sources = _SOURCES | ({"Model": "model"} if is_first else {})
        source_buttons = pmui.RadioButtonGroup(
            options=sources, value="photo", variant="outlined", **WIDGET_PARAMS
        )
        self.source = PersistentControl(
            source_buttons, "What you have of the chart.", f"{name}-source", on_change
        )
        self.photograph = PhotographInputs(f"{title} photograph", name, on_change, is_first)
        self._table_input = FileInputControl(
            f"{title} responses",
            "A row for each patch and a column for each channel.",
            "responses",
            f"{name}-table",
            on_change,
        )
        self._spectra_input = FileInputControl(
            f"{title} spectra",
            "CSV, Excel, CGATS and more. Without them, an average ColorChecker's.",
            "spectra",
            f"{name}-spectra",
            self._on_spectra_change,
        )
        self._first_patch, self._last_patch = (
            PersistentControl(
                pmui.Select(
                    label=f"{end} patch",
                    options=self._get_patch_options(end),
                    value="",
                    **WIDGET_PARAMS,
                ),
                help,
                f"{name}-{end.lower()}",
                self._on_spectra_change,
            )
            for end, help in (("First", "If the file holds more than the chart."), ("Last", ""))
        )
        counts = {"Work it out": 0} | {str(n): n for n in range(1, _MAX_GRID_SIZE + 1)}
        self._rows, self._columns = (
            PersistentControl(
                pmui.Select(label=label, options=counts, value=0, **WIDGET_PARAMS),
                "",
                f"{name}-{label.lower()}",
                on_change,
            )
            for label in ("Rows", "Columns")
        )
        self._corners = PersistentControl(
            pmui.TextInput(label="Corners", placeholder="x,y x,y x,y x,y", **WIDGET_PARAMS),
            "In pixels, in any order. Leave it empty to have them found.",
            f"{name}-corners",
            on_change,
        )
        self._zoom = PersistentControl(
            pmui.Switch(label="Zoom in", **WIDGET_PARAMS), "", f"{name}-zoom", on_change
        )
        self._detect_button = create_button("Find the chart again", self._corners.reset)

        photograph, patch_range = self.photograph, [self._first_patch, self._last_patch]
        grid = [self._rows, self._columns]
        photograph.file_input.dependent_controls += [self._corners, self._zoom]
        self._table_input.dependent_controls += [photograph.force, photograph.exposure]
        self._spectra_input.dependent_controls += [*patch_range, *grid, photograph.force]
        source_buttons.param.watch(self._on_source_change, "value")
        main_inputs = [photograph.file_input, self._table_input, self._spectra_input]
        self.file_inputs = [*main_inputs, *photograph.frame_inputs.values()]
        self.main_controls = [*main_inputs, *patch_range]
        self.options = [*grid, self._corners, *photograph.options]
        self.figure_controls = create_row(self._zoom, self._detect_button)
        self._register_spectra()

    @property
    def upload(self) -> UploadedFile | None:
        """The photograph or the table, whichever is the selected source."""
        uploads = {"photo": self.photograph.upload, "table": self._table_input.upload}
        return uploads.get(self.source.value)

    def get_error_controls(self) -> dict[str, Any]:
        controls = {"grid": self._rows, "corners": self._corners, "spectra": self._spectra_input}
        return self.photograph.get_error_controls() | controls

    def update_controls(self) -> None:
        """Show only the controls that have an effect on the selected source."""
        source = self.source.value
        for control in (self.photograph.file_input, *self.options):
            control.visible = source == "photo"
        self._table_input.visible = source == "table"
        self._spectra_input.visible = source != "model"
        self.photograph.exposure.visible = self.upload is not None
        has_patch_range = source != "model" and self._has_patch_list()
        self._first_patch.visible = self._last_patch.visible = has_patch_range
        self._detect_button.visible = bool(self._corners.value.strip())

    def create_chart_call(self, frames: dict[str, Any], **wavelength_kwargs: Any) -> Call:
        """Return the call that reads the patches of the upload, or else of the example."""
        spectra = self._select_spectra()
        if self.source.value == "table":
            return Call(experiments.chart_from_responses, self.upload, spectra, **wavelength_kwargs)
        if not self.upload:
            spectra = Call(experiments.load_example, f"{self._example_prefix}spectra")
        layout = {
            "corners": self._parse_corners(),
            "rows": self._rows.value,
            "columns": self._columns.value,
        }
        kwargs = {key: value for key, value in layout.items() if value} | wavelength_kwargs
        kwargs |= self.photograph.get_correction_kwargs(frames)
        return Call(experiments.chart_from_photograph, self._get_image(), spectra, **kwargs)

    def create_drawing(self, chart: Call | None = None) -> Drawing:
        """Return the photograph marked with `chart`, or without one with corners to drag."""
        preview = Call(experiments.preview_photograph, self._get_image())
        options = {"zoom": True} if self._zoom.value else {}
        if chart:
            return Drawing(plots.marked_chart, preview, chart=chart, **options)
        width, height = get_photograph_size(self.upload)
        default_corners = [(x * width, y * height) for x, y in _DEFAULT_CORNERS]
        corners = tuple(map(self._clip_to_image, self._get_manual_corners() or default_corners))
        return Drawing(plots.marked_chart, preview, corners=corners, **options)

    def list_notes(self, check: xr.Dataset, chart_figure: Any) -> list[str]:
        """Return the layout and notes of `check`, after the corners of `chart_figure` if given."""
        notes = [check.attrs["layout"], *check.attrs["notes"]]
        if chart_figure:
            origin = "Its corners are" if self._get_manual_corners() else "The chart was found at"
            notes.insert(0, f"{origin} {format_points(self._get_drawn_corners(chart_figure.call))}")
        return notes

    def move_corner(self, drawing: Drawing, start: Point, end: Point) -> None:
        """Move the corner that is nearest to `start` to `end`."""
        if drawing.study != Call(experiments.preview_photograph, self._get_image()):
            return  # The figure is dimmed, and shows a previous photograph.
        corners = list(self._get_manual_corners() or self._get_drawn_corners(drawing))
        nearest_index = min(range(4), key=lambda index: math.dist(corners[index], start))
        corners[nearest_index] = self._clip_to_image(end)
        self._corners.widget.value = format_points(corners)

    def _get_image(self) -> Call | Given:
        return self.upload or Call(experiments.load_example, f"{self._example_prefix}chart")

    def _get_drawn_corners(self, drawing: Drawing) -> Any:
        options = drawing.kwargs
        return options.get("corners") or self._settings.results[options["chart"]].attrs["corners"]

    def _parse_corners(self) -> tuple[Point, ...]:
        try:
            return parse_points(self._corners.value) if self._corners.value.strip() else ()
        except ValueError as error:
            raise experiments.CaptureError(str(error), "corners") from None

    def _get_manual_corners(self) -> tuple[Point, ...]:
        """Return the points in the Corners input, or () unless it holds exactly four."""
        with suppress(ValueError):
            if len(corners := self._parse_corners()) == 4:
                return corners
        return ()

    def _clip_to_image(self, point: Point) -> Point:
        width, height = get_photograph_size(self.upload)
        return min(max(point[0], 0), width), min(max(point[1], 0), height)

    def _has_patch_list(self) -> bool:
        upload = self._spectra_input.upload
        return upload is not None and upload.value.sizes["patch"] <= _MAX_LISTED_PATCHES

    def _get_patch_options(self, end: str) -> dict[str, str]:
        upload = self._spectra_input.upload
        names = upload.value["patch"].values.tolist() if upload and self._has_patch_list() else []
        return {f"The file's {end.lower()}": ""} | {name: name for name in names}

    def _select_spectra(self) -> Call | Given | None:
        upload = self._spectra_input.upload
        if not (upload and (self._first_patch.value or self._last_patch.value)):
            return upload
        names = upload.value["patch"].values.tolist()
        patch_range = self._first_patch.value or names[0], self._last_patch.value or names[-1]
        return Call(experiments.select_patches, upload, patch_range)

    def _on_source_change(self, _: object) -> None:
        for control in self._table_input.dependent_controls:  # shared with the photograph
            control.reset()

    def _on_spectra_change(self) -> None:
        self._first_patch.widget.options = self._get_patch_options("First")
        self._last_patch.widget.options = self._get_patch_options("Last")
        self._register_spectra()
        self._on_change()

    def _register_spectra(self) -> None:
        upload = self._spectra_input.upload
        if upload and upload.value.attrs["quantity"] == "reflectance":
            spectra = Call(sr.resample, self._select_spectra())
            self._spectra_input.register_choice(self._settings, "spectra", spectra)
