"""Controls for the file readers' parameters, and the error advice that names those controls."""

import panel_material_ui as pmui

from specrec_dashboard.pages.your_data.controls import ChangeCallback, PersistentControl
from specrec_dashboard.state.input_parsing import (
    PARAMETER_CHOICES,
    READER_PARAMETERS,
    describe_valid_values,
)
from specrec_dashboard.widgets.controls import WIDGET_PARAMS

_LABELS = {
    "transfer": "Tone curve",
    "scale": "Scale",
    "alpha": "Transparency",
    "variable": "Variable",
    "band_axis": "Axis of bands",
    "orientation": "Orientation",
    "sheet": "Sheet",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "units": "Units",
    "wavelengths": "File's wavelengths",
    "quantity": "Quantity",
    "channels": "Channels",
}
_PLACEHOLDERS = {
    "transfer": "linear, srgb, bt709 or 2.2",
    "scale": "percent, fraction or 4095",
    "variable": "the array's name",
    "sheet": "its name or number",
    "encoding": "cp1251",
    "wavelengths": "400:700:10",
    "channels": "R,G,B",
}


def create_override_controls(
    kind: str, name: str, on_change: ChangeCallback
) -> dict[str, PersistentControl]:
    """Return a control for each parameter of the reader for this `kind` of file."""
    controls = {}
    for parameter in READER_PARAMETERS.get(kind, ()):
        params = WIDGET_PARAMS | {"label": _LABELS[parameter]}
        widget: pmui.TextInput | pmui.Select
        if choices := PARAMETER_CHOICES.get(parameter):
            options = {"As the file says": ""} | {choice: choice for choice in choices}
            widget = pmui.Select(options=options, value="", **params)
        else:
            widget = pmui.TextInput(placeholder=_PLACEHOLDERS[parameter], **params)
        controls[parameter] = PersistentControl(widget, "", f"{name}-{parameter}", on_change)
        controls[parameter].margin = (6, 0)
    return controls


def get_override_advice(kind: str) -> dict[str, str]:
    """Return the `control_advice` of `describe_error` for the reader of this `kind` of file.

    >>> from specrec_dashboard.pages.your_data.reader_overrides import get_override_advice
    >>> get_override_advice("photo")["band_axis"]
    'set Axis of bands to “first” or “last”'
    """
    return {
        parameter: f"set {_LABELS[parameter]} to {describe_valid_values(parameter)}"
        for parameter in READER_PARAMETERS.get(kind, ())
    }
