"""Pages and commands replace the Python advice of an InputError with their own."""

import pytest

import specrec_core as sr
from specrec_core._utils.errors import InputError
from specrec_dashboard.cli.diagnostics import format_error
from specrec_dashboard.pages.your_data.reader_overrides import (
    create_override_controls,
    get_override_advice,
)
from specrec_dashboard.state.input_parsing import READER_PARAMETERS
from specrec_dashboard.widgets.jobs import describe_error


@pytest.mark.parametrize("format_message", [describe_error, format_error])
def test_python_advice_without_control_is_omitted(format_message):
    error = InputError("scale=2.csv: chunks are missing", "set missing_chunks=", ["missing_chunks"])
    assert format_message(error) == "scale=2.csv: chunks are missing"


def test_file_error_gets_control_advice_or_else_plain_advice(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "0.5,0.25\n" * 31)
    with pytest.raises(InputError, match="wavelengths=") as caught:
        sr.read_spectra(tmp_path / "a.csv")
    problem = caught.value.problem
    assert describe_error(caught.value).startswith(f"{problem}; save it as CSV")
    message = describe_error(caught.value, get_override_advice("spectra"))
    assert message.startswith(f"{problem}; set File's wavelengths to")


def test_error_without_file_gets_no_file_advice():
    error = InputError("The grids differ.", "Use resample().", ["wavelengths"])
    assert describe_error(error) == "The grids differ."
    assert format_error(error) == "The grids differ. Change --wavelengths."


def test_internal_fault_hides_its_message():
    message = describe_error(KeyError("private detail"))
    assert "KeyError" in message and "private detail" not in message


@pytest.mark.parametrize("kind", [kind for kind in READER_PARAMETERS if kind != "illuminant"])
def test_override_advice_names_control_of_every_reader_parameter(kind):
    controls = create_override_controls(kind, kind, lambda: None)
    assert tuple(controls) == READER_PARAMETERS[kind]
    for parameter, control in controls.items():
        error = InputError("a.csv: it is ambiguous", f"set {parameter}=", [parameter])
        message = describe_error(error, get_override_advice(kind))
        assert message.startswith(f"a.csv: it is ambiguous; set {control.widget.label} to ")
