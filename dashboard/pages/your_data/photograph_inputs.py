"""Controls for a photograph and its dark frame, flat field, exposure and channel alignment."""

from typing import Any

import panel_material_ui as pmui

from specrec_core import experiments
from specrec_dashboard.pages.your_data.controls import ChangeCallback, PersistentControl
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.state.input_parsing import parse_number
from specrec_dashboard.widgets.controls import WIDGET_PARAMS

_FILE_HELP = "Raw, TIFF, PNG, JPEG or MATLAB. Several files stack as channels."
_FRAME_LABELS = {
    "dark": ("Dark frame", "Taken with the lens capped."),
    "flat": ("Flat field", "An even white board, under the same lights."),
}
_ALIGN_OPTIONS = {"If they are several files": "stacks", "Always": "always", "Never": "never"}


class PhotographInputs:
    """Exposure is relative to the calibration chart, so that chart's options omit it."""

    def __init__(
        self, label: str, name: str, on_change: ChangeCallback, is_calibration_chart: bool = False
    ) -> None:
        self.file_input = FileInputControl(label, _FILE_HELP, "photo", f"{name}-photo", on_change)
        self.frame_inputs = {
            role: FileInputControl(title, help, "photo", f"{name}-{role}", on_change)
            for role, (title, help) in _FRAME_LABELS.items()
        }
        self.exposure = PersistentControl(
            pmui.TextInput(label="Exposure", **WIDGET_PARAMS),
            "As a multiple of the first chart's, if it differs.",
            f"{name}-exposure",
            on_change,
        )
        self.align = PersistentControl(
            pmui.Select(
                label="Align the channels", options=_ALIGN_OPTIONS, value="stacks", **WIDGET_PARAMS
            ),
            "Corrects a shift, turn or change of scale between shots.",
            f"{name}-align",
            on_change,
        )
        self.force = PersistentControl(
            pmui.Switch(label="Ignore the mismatch", **WIDGET_PARAMS),
            "The warning then goes into each download.",
            f"{name}-force",
            on_change,
        )
        self.force.visible = self.force.value
        self.file_input.dependent_controls += [self.exposure, self.align, self.force]
        self.options: list[Any] = [*self.frame_inputs.values(), self.align]
        if not is_calibration_chart:
            self.options.insert(0, self.exposure)

    @property
    def upload(self) -> UploadedFile | None:
        return self.file_input.upload

    def get_frame_uploads(self) -> dict[str, UploadedFile]:
        """Return the uploaded frames by role: "dark" or "flat"."""
        return {role: item.upload for role, item in self.frame_inputs.items() if item.upload}

    def get_correction_kwargs(self, default_frames: dict[str, Any]) -> dict[str, Any]:
        """Return `dark`, `flat` and `align`. Uploaded frames replace `default_frames`."""
        align = {} if self.align.value == "stacks" else {"align": self.align.value == "always"}
        return default_frames | self.get_frame_uploads() | align

    def get_comparison_kwargs(self) -> dict[str, Any]:
        """Return `exposure` and `force`, which relate the photograph to the calibration chart."""
        try:
            exposure = parse_number(self.exposure.value, "Exposure")
        except ValueError as error:
            raise experiments.CaptureError(str(error), "exposure") from None
        kwargs = {} if exposure is None else {"exposure": exposure}
        return kwargs | ({"force": True} if self.force.value else {})

    def get_error_controls(self) -> dict[str, Any]:
        """Return the control that resolves each `CaptureError.culprit`."""
        return {"exposure": self.exposure, "mismatch": self.force, **self.frame_inputs}


def get_photograph_size(upload: UploadedFile | None) -> tuple[int, int]:
    """Return the (width, height) of `upload`, or of the example if it is None."""
    return upload.value.shape[1::-1] if upload else experiments.EXAMPLE_SIZE
