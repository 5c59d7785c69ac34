"""Step 1: fit a model to a chart's photograph or response table, or load a saved model."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import panel as pn
import panel_material_ui as pmui
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.calibration.capture_validation import get_calibration_record
from specrec_core.methods.registry import BUILT_IN_METHODS
from specrec_dashboard import plots
from specrec_dashboard.pages.your_data.chart_inputs import CORNERS_CAPTION, ChartInputs
from specrec_dashboard.pages.your_data.controls import (
    ChangeCallback,
    OptionsSection,
    PersistentControl,
    create_grid,
)
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.pages.your_data.step import MissingInputError, Step
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.state.input_parsing import parse_bands
from specrec_dashboard.state.settings import Settings
from specrec_dashboard.widgets.controls import WIDGET_PARAMS, create_setting_control
from specrec_dashboard.widgets.figure_markup import Figure

_DEFAULT_WAVELENGTHS = "400:700:10"
_CUT_LABEL = "Cut the curves to these wavelengths"


class CalibrationStep(Step):
    """`is_example()` returns whether the page has no uploads, and so shows the example."""

    name, title = "calibrate", "1. Calibrate"
    figures: ClassVar = [
        Figure("chart", "The chart", CORNERS_CAPTION, input="corners"),
        Figure("check", "The check", "Each patch, estimated by a fit that never saw it."),
    ]
    control_advice: ClassVar = Step.control_advice | {
        "wavelengths": "change Wavelengths in step 1",
        "cut": f"to ignore that light, switch on “{_CUT_LABEL}”",
    }

    def __init__(
        self, settings: Settings, on_change: ChangeCallback, is_example: Callable[[], bool]
    ) -> None:
        self.settings, self.is_example, self._on_change = settings, is_example, on_change
        self.check: xr.Dataset | None = None
        self.chart = ChartInputs("chart", settings, on_change)
        self.model_input = FileInputControl(
            "Saved model", "From this page or the command line.", "model", "model", on_change
        )
        self._method = create_setting_control(settings, "method")
        self._wavelengths = PersistentControl(
            pmui.TextInput(label="Wavelengths", value=_DEFAULT_WAVELENGTHS, **WIDGET_PARAMS),
            "To estimate: first:last:step in nm, within the spectra.",
            "bands",
            on_change,
        )
        self._camera_input = FileInputControl(
            "Camera sensitivities",
            "Auto uses them if they explain the chart.",
            "camera",
            "camera",
            self._on_camera_change,
        )
        illuminants = {"Flat, or not known": ""} | {name: name for name in sr.list_illuminants()}
        self._illuminant = PersistentControl(
            pmui.Select(label="Lamp", options=illuminants, value="", **WIDGET_PARAMS),
            "What lights the sensitivities.",
            "camera-lamp",
            on_change,
        )
        self._cut = PersistentControl(
            pmui.Switch(label=_CUT_LABEL, **WIDGET_PARAMS),
            "Right if a filter or the lamp keeps other light out.",
            "camera-cut",
            on_change,
        )
        self._camera_input.dependent_controls += [self._illuminant, self._cut]
        options = [self._wavelengths, self._camera_input, self._illuminant, self._cut]
        self._options = OptionsSection("Corners, frames and camera", self.chart.options + options)
        super().__init__(self._options)
        self._register_camera()

    @property
    def source(self) -> str:
        """The selected input: "photo", "table" or "model"."""
        return self.chart.source.value

    @property
    def upload(self) -> UploadedFile | None:
        return self.model_input.upload if self.source == "model" else self.chart.upload

    def create_controls(self) -> list[pn.viewable.Viewable]:
        chart = self.chart
        inputs = chart.source, self.model_input, *chart.main_controls
        return [create_grid(*inputs, self._method, chart.photograph.force), self._options]

    def create_figure_controls(self, key: str) -> list[pn.viewable.Viewable]:
        return [self.chart.figure_controls] if key == "chart" else []

    def list_file_inputs(self) -> list[FileInputControl]:
        return [*self.chart.file_inputs, self.model_input, self._camera_input]

    def get_error_controls(self) -> dict[str, Any]:
        controls = {"camera": self._camera_input, "wavelengths": self._wavelengths}
        return self.chart.get_error_controls() | controls | {"cut": self._cut}

    def update_controls(self) -> None:
        self.chart.update_controls()
        is_fitting, method = self.source != "model", self.settings.method
        self.model_input.visible, self._options.visible = not is_fitting, is_fitting
        self._method.visible = is_fitting and "method" not in self.settings.hide
        self._camera_input.visible = (
            method == "auto" or method not in BUILT_IN_METHODS or sr.METHODS[method].needs_camera
        )
        self._illuminant.visible = self._cut.visible = self._has_camera()
        super().update_controls()

    def plan_stages(self) -> Iterator[Stage]:
        if not (self.upload or self.is_example()):
            missing = {"photo": "the chart's photograph", "table": "the chart's responses"}
            raise MissingInputError(f"Upload {missing.get(self.source, 'a saved model')}.")
        if self.source == "photo":
            yield {"chart": self.chart.create_drawing(self._create_chart_call())}
        model = self.create_model_call()
        if not isinstance(model, Given) or get_calibration_record(model.value):
            check = Call(experiments.calibration_check, model)
            yield {"check": Drawing(plots.checked_patches, check)}

    def plan_fallback_stage(self) -> Stage:
        return {"chart": self.chart.create_drawing()} if self.source == "photo" else {}

    def show_results(self, figures: dict[str, Any]) -> None:
        check = self.check = figures["check"].result if "check" in figures else None
        if check is None:
            return self.show_status("This model was not calibrated on a chart, so it has no check.")
        model = self.settings.results[figures["check"].call.study.args[0]]
        notes = self.chart.list_notes(check, figures.get("chart"))
        notes.append(getattr(model, "approach_", ""))
        self.show_status(experiments.summarise(check), check.attrs["warnings"], notes)

    def require_done(self) -> None:
        if not self.is_done:
            raise MissingInputError("This follows once step 1 is done.")

    def create_model_call(self) -> Call | Given:
        """Return the call that fits the model, or the uploaded model."""
        if self.source == "model" and self.upload:
            return self.upload
        kwargs: dict[str, Any] = {"force": True} if self.chart.photograph.force.value else {}
        if self._has_camera():
            kwargs["camera"] = self._create_camera_call()
        chart = self._create_chart_call()
        return Call(experiments.calibrate, chart, self.settings.method, **kwargs)

    def get_frames(self) -> dict[str, Any]:
        """Return the chart's dark frame and flat field, the defaults for other photographs."""
        photograph = self.chart.photograph
        if self.is_example():
            return {role: Call(experiments.load_example, role) for role in photograph.frame_inputs}
        return photograph.get_frame_uploads() if self.source == "photo" else {}

    def get_wavelength_kwargs(self) -> dict[str, Any]:
        """Return the `wavelengths` to estimate as a keyword argument, or {} for the default."""
        if self.source == "model" and self.upload:
            return {"wavelengths": tuple(self.upload.value.wavelengths_.tolist())}
        is_default = self._wavelengths.value == _DEFAULT_WAVELENGTHS
        return {} if is_default else {"wavelengths": self._parse_wavelengths()}

    def _parse_wavelengths(self) -> tuple[float, ...]:
        try:
            return parse_bands(self._wavelengths.value)
        except ValueError as error:
            raise experiments.CaptureError(str(error), "wavelengths") from None

    def _create_chart_call(self) -> Call:
        return self.chart.create_chart_call(self.get_frames(), **self.get_wavelength_kwargs())

    def _has_camera(self) -> bool:
        return self._camera_input.visible and self._camera_input.upload is not None

    def _create_camera_call(self) -> Call:
        curves, illuminant = self._camera_input.upload, self._illuminant.value or None
        wavelengths, cut = self._parse_wavelengths(), self._cut.value
        return Call(experiments.camera_from_curves, curves, wavelengths, illuminant, cut=cut)

    def _on_camera_change(self) -> None:
        self._register_camera()
        self._on_change()

    def _register_camera(self) -> None:
        camera = Call(sr.Camera, Call(sr.resample, self._camera_input.upload))
        self._camera_input.register_choice(self.settings, "camera", camera)
