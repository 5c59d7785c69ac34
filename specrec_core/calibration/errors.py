"""CaptureError, which identifies the input at fault, and helpers that name inputs in messages."""

from pathlib import Path
from typing import Literal, Self

import xarray as xr

from specrec_core._utils.errors import InputError

type Culprit = Literal[
    "photograph",
    "spectra",
    "corners",
    "grid",
    "dark",
    "flat",
    "exposure",
    "camera",
    "mismatch",
    "wavelengths",
]


class CaptureError(InputError):
    """A ValueError for a photograph, or an input that accompanies it, that cannot be used.

    Parameters
    ----------
    message : the problem, and how to resolve it
    culprit : the input at fault: "photograph" (or the table of responses), "spectra", "corners",
        "grid" (the rows and columns), "dark", "flat", "exposure", "wavelengths" or "camera". It is
        "mismatch" if the inputs are inconsistent, and `force=True` would continue

    >>> from specrec_core import experiments
    >>> try:
    ...     experiments.chart_from_photograph(experiments.load_example("flat"))
    ... except experiments.CaptureError as error:
    ...     print(error.culprit)
    photograph
    """

    def __init__(self, message: str, culprit: Culprit = "photograph") -> None:
        super().__init__(message)
        self.culprit = culprit

    @classmethod
    def from_error(cls, error: ValueError, culprit: Culprit) -> Self:
        """Attribute `error` to `culprit`, keeping the fields of an InputError."""
        converted = cls(str(error), culprit)
        if isinstance(error, InputError):
            converted.problem, converted.advice = error.problem, error.advice
            converted.parameters = error.parameters
        return converted


def get_file_names(array: xr.DataArray) -> list[str]:
    return [Path(path).name for path in array.attrs.get("paths", ())]


def describe_input(role: str, array: xr.DataArray) -> str:
    """Return `role` with the files of `array`, if it has any: "flat field (white.tif)"."""
    names = get_file_names(array)
    if len(names) > 2:
        return f"{role} ({names[0]} and {len(names) - 1} more)"
    return f"{role} ({' and '.join(names)})" if names else role
