"""Step 3: measure the model's errors on a chart that it was not fitted to."""

from collections.abc import Iterator
from typing import Any, ClassVar

import panel as pn
import xarray as xr

from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.pages.your_data.calibration_step import CalibrationStep
from specrec_dashboard.pages.your_data.chart_inputs import CORNERS_CAPTION, ChartInputs
from specrec_dashboard.pages.your_data.controls import ChangeCallback, OptionsSection, create_grid
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.pages.your_data.step import MissingInputError, Step
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.server.calls import Call
from specrec_dashboard.widgets.figure_markup import Figure


class VerificationStep(Step):
    name, title = "verify", "3. Verify on a second chart"
    figures: ClassVar = [
        Figure("second", "The second chart", CORNERS_CAPTION, input="corners"),
        Figure("verification", "Its errors", "None of these patches was fitted."),
    ]
    control_advice: ClassVar = CalibrationStep.control_advice

    def __init__(self, calibration: CalibrationStep, on_change: ChangeCallback) -> None:
        self._calibration = calibration
        self.chart = ChartInputs("second", calibration.settings, on_change)
        self.check: xr.Dataset | None = None
        self._options = OptionsSection("Exposure, corners and frames", self.chart.options)
        super().__init__(self._options)

    @property
    def upload(self) -> UploadedFile | None:
        return self.chart.upload

    def create_controls(self) -> list[pn.viewable.Viewable]:
        controls = self.chart.source, *self.chart.main_controls, self.chart.photograph.force
        return [create_grid(*controls), self._options]

    def create_figure_controls(self, key: str) -> list[pn.viewable.Viewable]:
        return [self.chart.figure_controls] if key == "second" else []

    def list_file_inputs(self) -> list[FileInputControl]:
        return self.chart.file_inputs

    def get_error_controls(self) -> dict[str, Any]:
        return self.chart.get_error_controls()

    def update_controls(self) -> None:
        self.chart.update_controls()
        self._options.visible = self._has_chart() or self._has_uploads()
        super().update_controls()

    def plan_stages(self) -> Iterator[Stage]:
        if not self._has_chart() and self._has_uploads():
            missing = "photograph" if self._is_photograph() else "responses"
            raise MissingInputError(f"Upload the second chart's {missing}.")
        if not self._has_chart():
            raise MissingInputError(
                "Optional. A second chart, best of real paint, gives the fairest figure."
            )
        calibration = self._calibration
        calibration.require_done()
        frames, wavelength_kwargs = calibration.get_frames(), calibration.get_wavelength_kwargs()
        chart = self.chart.create_chart_call(frames, **wavelength_kwargs)
        if self._is_photograph():
            yield {"second": self.chart.create_drawing(chart)}
        kwargs = self.chart.photograph.get_comparison_kwargs()
        check = Call(experiments.verify, calibration.create_model_call(), chart, **kwargs)
        yield {"verification": Drawing(plots.checked_patches, check)}

    def plan_fallback_stage(self) -> Stage:
        return {"second": self.chart.create_drawing()} if self._is_photograph() else {}

    def show_results(self, figures: dict[str, Any]) -> None:
        check = self.check = figures["verification"].result
        notes = self.chart.list_notes(check, figures.get("second"))
        self.show_status(experiments.summarise(check), check.attrs["warnings"], notes)

    def _is_photograph(self) -> bool:
        return self.chart.source.value == "photo"

    def _has_chart(self) -> bool:
        return bool(self.upload) or (self._calibration.is_example() and self._is_photograph())

    def _has_uploads(self) -> bool:
        return any(item.upload for item in self.list_file_inputs() if item.visible)
