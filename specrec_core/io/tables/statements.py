"""Parsing of the quantity, scale and units that a table's headings and preamble state."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from specrec_core.io.checks import format_names
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.vocabulary import (
    detect_quantity,
    detect_scale,
    detect_units,
    extract_statement,
)

# Keys whose value describes the wavelengths (x) or the measured values (y).
_X_KEY = re.compile(r"\W*(x|wavelength)[\W_]*(units?|axis|label)\b|\W*abscissa", re.I)
_Y_KEY = re.compile(
    r"\W*(y|y[\W_]*(units?|axis|label|type|mode)|ordinate( \w+)?|units?|quantity|values|scale"
    r"|(\w+[ _]?)?mod(e|us)|measurement|(data|measurement|spectrum)[ _]?(type|units?)|signal"
    r"|columns|reflectance( units?)?)\b[\s:=]+(?P<value>.*)",
    re.I,
)
_SCALE_KEY = re.compile(
    r"\W*(reflectance )?scal(e|ing)([ _]factor)?[\s:=]+(?P<factor>10+|0\.0*1)$", re.I
)
_ABSORBANCE_KEY = re.compile(r"\W*(y\W*units?|units?|ordinate( \w+)?)[\s:=]+AU?$", re.I)
_MISSING_VALUE_KEY = re.compile(
    r"\W*(no[ _]?data([ _]value)?|(missing|fill)[ _]?value)[\s:=]+(?P<code>-?\d+(\.\d+)?)$", re.I
)
_FREE_TEXT_KEY = re.compile(r"^\W*(comment|note|title|description|data|type)s?\s*[:=]", re.I)
# A line that names or sets something: it has a key, or ends in a number, "yes" or "no".
_SETTING_LINE = re.compile(
    r"[:=] (?!(absorbance|(ir)?radiance|reflectance)$)|=\S|^\W*(sample|name|file|reference)\b"
    r"|^(?!.*\b(of|spectr)).*\s(yes|no|[\d.,]+)$",
    re.I,
)
_VALUE_DESCRIPTION = re.compile(
    r"\b(values|data|spectr(a|um))( are| given)* (in|as|[(\[])|^\W*(in )?(%|percent)\W*$", re.I
)
# Headings of the raw readings and statistics that accompany a result.
_SAMPLE_HEADING = re.compile(r"(raw )?(sample|target|scope.*|raw|signal)( spectrum)?", re.I)
_REFERENCE_HEADING = re.compile(
    r"(raw |white )?(dark|ref\.?|reference|white|background)( spectrum)?", re.I
)
_DEVIATION_HEADING = re.compile(r"(.*[\W_])?(sd|st\w*[\W_]*dev\w*|error|uncertainty)(\W.*)?", re.I)
_MEAN_HEADING = re.compile(r"(.*[\W_])?(mean|average|avg)([\W_].*)?", re.I)
_QUANTITY_PRIORITY = ("reflectance", "log(1/R)", "absorbance", "kubelka-munk", "radiance")


def find_stated_units(lines: Iterable[str]) -> str | None:
    """Return the units in a line such as `X Units: Wavelength (micrometers)`."""
    return next(filter(None, (detect_units(line) for line in lines if _X_KEY.match(line))), None)


def parse_text_lines(metadata: SpectralMetadata, lines: Sequence[str]) -> None:
    """Update `metadata` from `lines` such as `Y units: Absorbance`, then from titles and comments.

    Unrelated settings, such as `Humidity (%): 40` or `Sample: ABS`, are ignored.
    """
    for line in lines:
        if match := _SCALE_KEY.match(line):
            factor = float(match["factor"])
            metadata.scale = metadata.scale or max(factor, 1 / factor)
        elif match := _MISSING_VALUE_KEY.match(line):
            metadata.missing_value_code = float(match["code"])
        elif _ABSORBANCE_KEY.match(line):
            metadata.parse_statements("absorbance")
        elif match := _Y_KEY.match(line):
            metadata.parse_statements(match["value"])
    for line in lines:
        title = extract_statement(_FREE_TEXT_KEY.sub("", line).lstrip("#/ "))
        value = re.sub(r".*: |.*[%)\]] [\d.,]+$", "", title)
        if detect_quantity(value) and detect_scale(value):  # Such as "Result: reflectance x 10000".
            metadata.parse_statements(value)
        elif not _SETTING_LINE.search(title) and (
            detect_quantity(title) or _VALUE_DESCRIPTION.search(title)
        ):
            metadata.parse_statements(title)


def select_result_spectra(
    spectra: np.ndarray, headings: Sequence[Sequence[str]], metadata: SpectralMetadata
) -> np.ndarray:
    """Return `spectra` on one scale, without the raw readings and deviations beside a result.

    `headings` has the labels of each spectrum. Their quantity and scale are stored in `metadata`.
    """
    if not any(
        detect_quantity(label) or detect_scale(label) or _MEAN_HEADING.fullmatch(label)
        for labels in headings[:20]
        for label in labels
    ):
        return spectra
    statements = [_parse_labels(labels) for labels in headings]
    quantities = np.array([statement.quantity or "" for statement in statements])
    is_result, quantity = _select_preferred_quantity(quantities, headings)
    metadata.quantity = metadata.quantity or quantity
    if not is_result.all() and metadata.names:
        names = np.array(metadata.names)
        metadata.notes.append(f"left out beside the result: {format_names(names[~is_result])}")
        metadata.names = names[is_result].tolist() if is_result.sum() > 1 else None
    scales = np.array([statement.scale or np.nan for statement in statements])[is_result]
    if metadata.scale or np.isnan(scales).any():
        return spectra[is_result]
    metadata.scale = float(scales.max())
    return spectra[is_result] * (metadata.scale / scales[:, None])


def _parse_labels(labels: Sequence[str]) -> SpectralMetadata:
    metadata = SpectralMetadata()
    metadata.parse_statements(*labels)
    return metadata


def _select_preferred_quantity(
    quantities: np.ndarray, headings: Sequence[Sequence[str]]
) -> tuple[np.ndarray, str | None]:
    """Return (mask of the spectra to keep, their quantity)."""
    is_sample, is_reference, is_deviation, is_mean = (
        np.array([any(map(pattern.fullmatch, labels)) for labels in headings])
        for pattern in (_SAMPLE_HEADING, _REFERENCE_HEADING, _DEVIATION_HEADING, _MEAN_HEADING)
    )
    has_quantity = quantities != ""
    is_reading = is_sample | (is_reference & is_sample.any())  # A chart also has a "white" patch.
    is_name = ~(has_quantity | is_reading | is_deviation)
    if is_name.sum() > has_quantity.sum() or not has_quantity.any():
        # The headings are names, and a few may contain a keyword. "SD" counts only beside a mean.
        return ~(is_deviation & ~is_mean & is_mean.any()), None
    for quantity in _QUANTITY_PRIORITY:
        if (is_preferred := (quantities == quantity) & ~is_deviation).any():
            return is_preferred | is_name, quantity
    return (is_name, None) if is_name.any() else (~is_name, str(quantities[has_quantity][0]))
