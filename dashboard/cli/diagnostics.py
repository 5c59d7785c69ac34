"""Prints notes and warnings to stderr, and rewrites error advice to name command options."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from specrec_core._utils.errors import InputError
from specrec_dashboard.state.error_advice import format_input_error

_PARAMETER_ADVICE = {
    "wavelengths": "change --wavelengths",
    "cut": "to ignore that light, add --cut-camera",
}
# By `CaptureError.culprit`.
_CULPRIT_ADVICE = {
    "grid": "The options are --rows, --columns and --patches FIRST..LAST.",
    "corners": 'The option is --corners "X,Y X,Y X,Y X,Y".',
    "camera": "The options are --wavelengths and --cut-camera.",
    "exposure": "The option is --exposure.",
}


def print_note(text: str) -> None:
    typer.echo(text, err=True)


def print_warning(text: str) -> None:
    typer.secho(f"WARNING: {text}", err=True, fg="red", bold=True)


def format_error(error: Exception) -> str:
    """Return the message of `error` on one line, naming the options that can resolve it."""
    message = str(error)
    if isinstance(error, InputError):
        message = format_input_error(error, _PARAMETER_ADVICE)
        if message == error.problem:
            message += " " + _CULPRIT_ADVICE.get(getattr(error, "culprit", ""), "")
    return " ".join(message.split())


@contextmanager
def print_library_warnings() -> Iterator[None]:
    """Print the warnings of this block when it ends, without their source locations."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    # Each cross-validation fold repeats the first fit's warnings, so keep the first from each line.
    for warning in {(item.filename, item.lineno): item for item in reversed(caught)}.values():
        print_warning(str(warning.message))
