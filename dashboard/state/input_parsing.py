"""Parsers for the text inputs that the command line and the Your data page share."""

import re
from collections.abc import Iterable

from specrec_core.io.checks import FileFormatError
from specrec_core.io.wavelengths import parse_wavelengths

type Point = tuple[float, float]

_TABLE_PARAMETERS = ("scale", "orientation", "sheet", "decimal", "encoding")
_SPECTRA_PARAMETERS = (*_TABLE_PARAMETERS, "units", "wavelengths", "variable")
# The parameters that a user can override, for each kind of input file.
READER_PARAMETERS = {
    "photo": ("transfer", "scale", "alpha", "variable", "band_axis"),
    "spectra": (*_SPECTRA_PARAMETERS, "quantity"),
    "responses": (*_TABLE_PARAMETERS, "channels"),
    "camera": _SPECTRA_PARAMETERS,
    "illuminant": (*_SPECTRA_PARAMETERS, "name"),
}
PARAMETER_CHOICES = {
    "alpha": ["drop", "channel"],
    "band_axis": ["first", "last"],
    "orientation": ["rows", "columns"],
    "decimal": [".", ","],
    "units": ["nm", "um", "angstrom", "m", "cm-1"],
    "quantity": ["reflectance", "radiance", "absorbance", "kubelka-munk"],
}
_FREE_TEXT_VALUES = {
    "transfer": "“linear”, “srgb”, “bt709” or a gamma such as 2.2",
    "scale": "“percent”, “fraction” or the stored value of white, such as 4095",
    "variable": "an array's name",
    "name": "a spectrum's name",
    "sheet": "a sheet's name or number",
    "encoding": "a name such as “cp1251”",
    "wavelengths": "a range such as “400:700:10”",
    "channels": "names such as “R,G,B”",
}
_MAX_BANDS = 401
_ASSIGNMENT = re.compile(r"""[\s,;]*(\w+)\s*=\s*("[^"]*"|'[^']*'|.+?(?=[\s,;]+\w+\s*=|\s*$))""")


def describe_valid_values(parameter: str) -> str:
    if parameter in _FREE_TEXT_VALUES:
        return _FREE_TEXT_VALUES[parameter]
    *others, last = (f"“{choice}”" for choice in PARAMETER_CHOICES[parameter])
    return f"{', '.join(others)} or {last}"


def parse_overrides(kind: str, text: str) -> dict[str, str]:
    """Parse NAME=VALUE pairs into keyword arguments for the reader of this `kind` of file.

    >>> from specrec_dashboard.state.input_parsing import parse_overrides
    >>> parse_overrides("spectra", 'scale="percent", sheet=Chart 2 decimal=,')
    {'scale': 'percent', 'sheet': 'Chart 2', 'decimal': ','}
    """
    overrides = {name: value.strip("\"'") for name, value in _ASSIGNMENT.findall(text)}
    parameters = READER_PARAMETERS[kind]
    if _ASSIGNMENT.sub("", text).strip() or not set(overrides) <= set(parameters):
        raise ValueError(
            f"An override must be NAME=VALUE, where NAME is one of {', '.join(parameters)}; "
            f"got {text!r}."
        )
    return overrides


def parse_bands(text: str) -> tuple[float, ...]:
    """Parse the wavelengths to estimate, in nm.

    >>> from specrec_dashboard.state.input_parsing import parse_bands
    >>> parse_bands("400:700:100")
    (400.0, 500.0, 600.0, 700.0)
    """
    try:
        bands = parse_wavelengths(text)
    except FileFormatError:
        bands = None
    if bands is None or not 2 <= len(bands) <= _MAX_BANDS:
        raise ValueError(
            f"Wavelengths must be first:last:step in nm, as in 400:700:10, with 2 to {_MAX_BANDS} "
            f"bands; got {text!r}."
        )
    return tuple(bands.tolist())


def parse_number(text: str, name: str) -> float | None:
    """Parse a decimal or a fraction, or return None for blank `text`. Errors start with `name`.

    >>> from specrec_dashboard.state.input_parsing import parse_number
    >>> [parse_number(text, "Exposure") for text in ("0,5", " ×2 ", "1/4", "")]
    [0.5, 2.0, 0.25, None]
    """
    if not text.strip():
        return None
    numerator, is_fraction, denominator = text.strip(" ×xX").replace(",", ".").partition("/")
    try:
        return float(numerator) / (float(denominator) if is_fraction else 1)
    except ValueError, ZeroDivisionError:
        raise ValueError(f"{name} must be a number, such as 2 or 0.5; got {text!r}.") from None


def parse_points(text: str) -> tuple[Point, ...]:
    """Parse x,y pixel coordinates, with any brackets and separators.

    >>> from specrec_dashboard.state.input_parsing import parse_points
    >>> parse_points("(1, 2), (3.5, 4) 5,6; 7 8")
    ((1.0, 2.0), (3.5, 4.0), (5.0, 6.0), (7.0, 8.0))
    """
    numbers = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text)]
    if len(numbers) % 2 or not numbers:
        raise ValueError(
            f'Points must be x,y pairs of pixels, as in "60,50 420,40"; got {text!r}, '
            f"which has {len(numbers)} numbers."
        )
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def format_points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
