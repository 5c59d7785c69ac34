"""Step 2: reconstruct a photograph's spectral cube, and inspect its spectra."""

from collections.abc import Iterator
from typing import Any, ClassVar

import panel as pn
import panel_material_ui as pmui
import xarray as xr

from specrec_core import experiments
from specrec_core.calibration.capture_validation import get_calibration_record
from specrec_dashboard.pages.your_data.calibration_step import CalibrationStep
from specrec_dashboard.pages.your_data.controls import (
    ChangeCallback,
    OptionsSection,
    PersistentControl,
    create_grid,
)
from specrec_dashboard.pages.your_data.cube_controls import CubeControls
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.pages.your_data.photograph_inputs import (
    PhotographInputs,
    get_photograph_size,
)
from specrec_dashboard.pages.your_data.step import MissingInputError, Step
from specrec_dashboard.rendering.drawing import Stage
from specrec_dashboard.server.calls import Call
from specrec_dashboard.widgets.controls import WIDGET_PARAMS
from specrec_dashboard.widgets.figure_markup import Figure


class ReconstructionStep(Step):
    """Until a photograph is uploaded here, it reconstructs the calibration chart's."""

    preview_call: Call  # a download repeats it at full resolution
    spectra: xr.Dataset
    regions: xr.Dataset | None

    name, title = "reconstruct", "2. Reconstruct"
    figures: ClassVar = [
        Figure("image", "The cube", "Tap for a spectrum, or draw a region.", input="outline"),
        Figure(
            "spectra", "The spectra", "Shading is a point's 90% interval, or a region's spread."
        ),
    ]

    def __init__(self, calibration: CalibrationStep, on_change: ChangeCallback) -> None:
        self._calibration, self._settings = calibration, calibration.settings
        self._photograph = PhotographInputs("Photograph to reconstruct", "subject", on_change)
        self._denoise = PersistentControl(
            pmui.Switch(label="Denoise", **WIDGET_PARAMS),
            "Smooths as much as the chart's noise calls for, and keeps edges.",
            "denoise",
            on_change,
        )
        self.cube_controls = CubeControls(self._settings, on_change)
        self._options = OptionsSection("Exposure and frames", self._photograph.options)
        super().__init__(self._options)
        self._last_file_identity = self._get_file_identity()
        self._last_saved_model = calibration.model_input.upload

    @property
    def upload(self) -> UploadedFile | None:
        chart = self._calibration.upload if self._calibration.source == "photo" else None
        return self._photograph.upload or chart

    def create_controls(self) -> list[pn.viewable.Viewable]:
        photograph = self._photograph
        return [create_grid(photograph.file_input, self._denoise, photograph.force), self._options]

    def create_figure_controls(self, key: str) -> list[pn.viewable.Viewable]:
        return self.cube_controls.create_figure_controls(key)

    def list_file_inputs(self) -> list[FileInputControl]:
        return [self._photograph.file_input, *self._photograph.frame_inputs.values()]

    def get_error_controls(self) -> dict[str, Any]:
        return self._photograph.get_error_controls()

    def update_controls(self) -> None:
        photograph, source = self._photograph, self._calibration.source
        saved_model = self._calibration.model_input.upload
        photograph.exposure.visible = photograph.align.visible = photograph.upload is not None
        self._denoise.visible = source == "photo" or bool(
            source == "model" and saved_model and experiments.pixel_noise(saved_model.value)
        )
        if self._get_file_identity() is not self._last_file_identity:
            self._last_file_identity = self._get_file_identity()
            self.cube_controls.clear_marks()
        self.cube_controls.image_size = get_photograph_size(self.upload)
        self.cube_controls.update_controls()
        if saved_model is not self._last_saved_model:  # It may be fitted for denoised photographs.
            self._last_saved_model = saved_model
            record = get_calibration_record(saved_model.value) if saved_model else None
            self._denoise.widget.value = bool(record and record.denoise)
        super().update_controls()

    def plan_stages(self) -> Iterator[Stage]:
        frames = self._photograph.get_frame_uploads().values()
        if frames and not self._photograph.upload:
            names = " and ".join(frame.name for frame in frames)
            raise MissingInputError(f"Upload the photograph that goes with {names}.")
        self._calibration.require_done()
        if not (self.upload or self._calibration.is_example()):
            raise MissingInputError(
                "Upload a photograph, taken with the chart's camera and lights."
            )
        model = self._calibration.create_model_call()
        yield self.cube_controls.plan_stage(model, self._create_preview_call(model))

    def show_results(self, figures: dict[str, Any]) -> None:
        self.preview_call, preview = figures["image"].call.study, figures["image"].result
        self.spectra = figures["spectra"].result
        self.regions = self._settings.results[figures["spectra"].call.kwargs.get("regions")]
        self.cube_controls.update_band_range(preview["cube"])
        subject = self.upload.name if self.upload else "The synthetic painting"
        if self.upload and not self._photograph.upload:
            subject += ", the chart's own photograph"
        size = "{} × {} pixels".format(*preview.attrs["size"])
        wavelengths = preview["wavelength"].values
        bands = f"{len(wavelengths)} bands, {wavelengths[0]:g}–{wavelengths[-1]:g} nm"
        status = f"{subject}: {size} in {bands}."
        self.show_status(status, [preview.attrs["warnings"]], [preview.attrs["notes"]])

    def _create_preview_call(self, model: Any) -> Call:
        frames = self._calibration.get_frames()
        if self._photograph.upload:
            kwargs = self._photograph.get_correction_kwargs(frames)
            kwargs |= self._photograph.get_comparison_kwargs()
        else:
            kwargs = self._calibration.chart.photograph.get_correction_kwargs(frames)
        if self._denoise.visible:
            kwargs["denoise"] = self._denoise.value
        image = self.upload or Call(experiments.load_example, "painting")
        return Call(experiments.preview_cube, model, image, **kwargs)

    def _get_file_identity(self) -> object:
        """Return an object that changes with the uploaded file, but not with its overrides."""
        return self.upload and self.upload.directory
