"""Parsing, unit conversion and validation of a file's wavelengths."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from specrec_core.io.checks import FileFormatError, check_option
from specrec_core.io.metadata import SpectralMetadata

type WavelengthsLike = str | Sequence[float] | np.ndarray
_NANOMETRES_PER_UNIT = {"nm": 1.0, "um": 1e3, "angstrom": 0.1, "m": 1e9}
WAVELENGTH_UNITS = (*_NANOMETRES_PER_UNIT, "cm-1")
_MAX_RANGE_LENGTH = 100_000
_ONE_NUMBER_LABEL = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(\D*)")
_BRACKETED_NUMBER_LABEL = re.compile(r".*\d.*[(\[]( ?[\d.,]+ ?[^\W\d]*) ?[)\]] ?([^\W\d]*)")


def parse_label_numbers(labels: Iterable[str]) -> np.ndarray:
    """Return the number in each label of the most common pattern, and NaN for other `labels`.

    >>> from specrec_core.io.wavelengths import parse_label_numbers
    >>> parse_label_numbers(["name", "D65", "R400", "R410 nm"]).tolist()
    [nan, nan, 400.0, 410.0]
    >>> parse_label_numbers(["Band 1 [400 nm]", "Band 2 [410 nm]"]).tolist()
    [400.0, 410.0]
    """
    matches = [
        _ONE_NUMBER_LABEL.fullmatch(label) or _match_two_number_label(label)
        for label in map(str.lower, labels)
    ]
    patterns = [match and re.sub(r"nm|[uµμ]m|[\W_]", "", match[1] + match[3]) for match in matches]
    counts = Counter(pattern for pattern in patterns if pattern is not None)
    most_common = max(counts, key=lambda pattern: counts[pattern], default=None)
    return np.array(
        [
            float(match[2].replace(",", ".")) if match and pattern == most_common else np.nan
            for match, pattern in zip(matches, patterns, strict=True)
        ]
    )


def _match_two_number_label(label: str) -> re.Match[str] | None:
    """Match the wavelength in a `label` such as `Band 1 (450 nm)` or `25000 cm-1`."""
    bracketed = _BRACKETED_NUMBER_LABEL.fullmatch(label[:100])
    text = bracketed[1] if bracketed else re.sub(r"cm\^?-1|1/cm", "", label)
    return _ONE_NUMBER_LABEL.fullmatch(text)


def parse_wavelengths(
    wavelengths: WavelengthsLike, band_count: int | None = None
) -> np.ndarray | None:
    """Parse a reader's `wavelengths` argument.

    A range without a step is spread over `band_count` bands, or gives None if that is unknown.

    >>> from specrec_core.io.wavelengths import parse_wavelengths
    >>> parse_wavelengths("400:420:10").tolist(), parse_wavelengths("400-700", 3).tolist()
    ([400.0, 410.0, 420.0], [400.0, 550.0, 700.0])
    """
    try:
        if not isinstance(wavelengths, str):
            return np.asarray(wavelengths, dtype=float).ravel()
        text = wavelengths.strip("[]() ")
        if not re.search(r"[-–:]", text):
            return np.array(re.split(r"[\s,;]+", text.strip()), dtype=float)
        first, last, *step = map(float, re.split(r"[-–:]", text))
        if step:
            span = abs(last - first)
            band_count = round(span / step[0]) + 1
            if band_count > _MAX_RANGE_LENGTH or not np.isclose((band_count - 1) * step[0], span):
                raise ValueError(text)
        return None if band_count is None else np.linspace(first, last, band_count)
    except ValueError, ArithmeticError:
        raise FileFormatError(
            'wavelengths must be written as "400-700", "400:700:10" (first, last, step) or '
            f'"400,442,500"; got {str(wavelengths)[:40]!r}',
            parameters=["wavelengths"],
        ) from None


def convert_to_nanometres(values: np.ndarray, units: str) -> np.ndarray:
    return 1e7 / values.clip(1e-9) if units == "cm-1" else values * _NANOMETRES_PER_UNIT[units]


def resolve_wavelengths(
    metadata: SpectralMetadata,
    band_count: int,
    override: WavelengthsLike | None,
    units: str | None,
    allow_duplicates: bool = False,
) -> np.ndarray:
    """Return each band's wavelength in nanometres, in the file's order.

    `override` and `units` replace the wavelengths and the units that `metadata` states.
    """
    check_option("units", units, WAVELENGTH_UNITS)
    values = metadata.wavelengths if override is None else parse_wavelengths(override, band_count)
    if values is None:
        raise FileFormatError(
            f"the {band_count} bands have no wavelengths",
            'set wavelengths=, such as "400-700"',
            ["wavelengths"],
        )
    if len(values) != band_count:
        raise FileFormatError(
            f"there are {band_count} bands but {len(values)} wavelengths",
            "set wavelengths=",
            ["wavelengths"],
        )
    if units is None:
        default_units = "um" if values.max() < 100 and values.min() < 1 else "nm"
        units = (metadata.units if override is None else None) or default_units
        if override is None or units != "nm":
            metadata.notes.append(f"units: {units}")
    nanometres = np.round(convert_to_nanometres(values, units), 6)
    if not (nanometres.min() >= 100 and nanometres.min() < 3000 and nanometres.max() < 1e6):
        raise FileFormatError(
            f"{values.min():g}–{values.max():g} {units} are not optical wavelengths",
            "set units= or wavelengths=",
            ["units", "wavelengths"],
        )
    if override is None:
        check_mistyped_wavelength(nanometres)
    if not allow_duplicates:
        check_unique_wavelengths(nanometres)
    return nanometres


def check_mistyped_wavelength(wavelengths: np.ndarray) -> None:
    """Raise if adding or removing one digit of an outlier would complete an even series."""
    ordered = np.sort(wavelengths)
    for outlier, others in ((ordered[0], ordered[1:]), (ordered[-1], ordered[:-1])):
        if len(others) < 5 or others[0] < 100:
            continue
        step = np.diff(others).min()
        if not 0 < np.ptp(others) <= 1.001 * len(others) * step:  # even, with at most one gap
            continue
        series = others[0] + step * np.arange(-1, round(np.ptp(others) / step) + 2)
        for expected in sorted({f"{nm:g}" for nm in series} - {f"{nm:g}" for nm in others}):
            shorter, longer = sorted((expected, f"{outlier:g}"), key=len)
            if any(longer[:i] + longer[i + 1 :] == shorter for i in range(len(longer))):
                raise FileFormatError(
                    f"the wavelength {outlier:g} is probably a typo for {expected}; correct it"
                )


def check_unique_wavelengths(nanometres: np.ndarray) -> None:
    distinct, counts = np.unique(nanometres, return_counts=True)
    if counts.max() > 1:
        duplicate = distinct[counts.argmax()]
        raise FileFormatError(f"{duplicate:g} nm appears twice; remove the duplicate")


def select_nonoverlapping_bands(nanometres: np.ndarray) -> np.ndarray:
    """Return a mask of the bands to keep, splitting each detector overlap at its midpoint.

    >>> import numpy as np
    >>> from specrec_core.io.wavelengths import select_nonoverlapping_bands
    >>> bands = np.array([400, 410, 420, 430, 440, 425, 435, 445, 455, 465])
    >>> bands[select_nonoverlapping_bands(bands)].tolist()
    [400, 410, 420, 430, 435, 445, 455, 465]
    """
    keep_all = np.ones(len(nanometres), bool)
    ascending = nanometres if nanometres[0] < nanometres[-1] else -nanometres
    starts = np.flatnonzero(np.diff(ascending) < 0) + 1
    if not 0 < len(starts) < 4 or min(map(len, detectors := np.split(ascending, starts))) < 4:
        return keep_all
    midpoints = []
    for first, second in pairwise(detectors):
        # A mistyped wavelength also steps backwards, but has a jump before or after it.
        is_even = all(np.ptp(steps) < steps.min() for steps in np.diff([first[-3:], second[:3]]))
        if not is_even or first[-1] - second[0] > 0.8 * min(np.ptp(first), np.ptp(second)):
            return keep_all
        midpoints.append((first[-1] + second[0]) / 2)
    ranges = zip(detectors, pairwise([-np.inf, *midpoints, np.inf]), strict=True)
    return np.concatenate([(bands > low) & (bands <= high) for bands, (low, high) in ranges])
