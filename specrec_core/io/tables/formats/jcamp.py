"""Backend for JCAMP-DX (McDonald and Wilks, Applied Spectroscopy 42, 1988), plain or compressed."""

import re

import numpy as np

from specrec_core.io.checks import FileFormatError, check_limit, format_names
from specrec_core.io.metadata import SpectralMetadata, SpectralTable
from specrec_core.io.tables.source import TableSource
from specrec_core.io.vocabulary import detect_units

# In compressed data a letter encodes the sign and first digit of a value, of a difference from
# the previous value, or of a repeat count.
_VALUE_DIGITS = dict(zip("ihgfedcba@ABCDEFGHI", range(-9, 10), strict=True))
_DIFFERENCE_DIGITS = dict(zip("rqponmlkj%JKLMNOPQR", range(-9, 10), strict=True))
_REPEAT_DIGITS = dict(zip("STUVWXYZs", range(1, 10), strict=True))
_TOKEN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?|[@%A-Za-s][\d.]*|[^\s,;]")
_SIGNATURE = re.compile(r"^\s*##\s*(XYDATA|XYPOINTS|JCAMP.?DX)\s*=", re.M | re.I)
_SPECTRASUITE_ROLES = ("PROCESSED SPECTRUM", "DARK SPECTRUM", "REFERENCE SPECTRUM")
_MAX_POINTS = 1_000_000


def can_open(source: TableSource) -> bool:
    return bool(_SIGNATURE.search(source.text[:20_000]))


def read_spectra(source: TableSource) -> SpectralTable:
    """Read every block that contains a spectrum. All must have the same wavelengths and units."""
    blocks = [
        block for block in _parse_blocks(source.text) if block.keys() & {"XYDATA", "XYPOINTS"}
    ]
    if not blocks:
        raise FileFormatError("the JCAMP-DX file has no XYDATA or XYPOINTS; export it as XY data")
    point_count = sum(abs(_parse_number(block, "NPOINTS", 0)) for block in blocks)
    check_limit(int(point_count), _MAX_POINTS, "points")
    axes, spectra = zip(*map(_parse_points, blocks), strict=True)
    names = [block.get("TITLE", "") for block in blocks]
    if not all(np.array_equal(axis, axes[0]) for axis in axes):
        raise FileFormatError(
            f"the {len(blocks)} blocks have different wavelengths; export one spectrum per file"
        )
    x_units = blocks[0].get("XUNITS", "")
    metadata = SpectralMetadata(axes[0], detect_units(x_units), names)
    if metadata.units is None and x_units:
        raise FileFormatError(
            f"XUNITS are {x_units[:40]!r}, not wavelengths; export an optical spectrum"
        )
    by_role = {name.rpartition(": ")[2]: y for name, y in zip(names, spectra, strict=True)}
    if by_role.keys() == set(_SPECTRASUITE_ROLES):
        # SpectraSuite stores counts in all three blocks, regardless of YUNITS and the first title.
        sample, dark, white = (by_role[role] for role in _SPECTRASUITE_ROLES)
        metadata.names, metadata.quantity, metadata.scale = None, "reflectance", 1.0
        metadata.notes.append("reflectance: (sample − dark) / (reference − dark)")
        reflectance = (sample - dark) / np.where(white == dark, np.nan, white - dark)
        return np.array([reflectance]), metadata
    if len(y_units := {block.get("YUNITS", "").upper() for block in blocks}) > 1:
        raise FileFormatError(
            f"the blocks have different YUNITS ({format_names(sorted(y_units))}); "
            "export one spectrum per file"
        )
    metadata.parse_statements(blocks[0].get("YUNITS", ""))
    return np.array(spectra), metadata


def _parse_blocks(text: str) -> list[dict[str, str]]:
    """Return each block's records by label. Labels ignore case, spaces, dashes and slashes."""
    blocks: list[dict[str, str]] = [{}]
    for record in re.split(r"^[ \t]*##", re.sub(r"\$\$.*", "", text), flags=re.MULTILINE)[1:]:
        label, _, value = record.partition("=")
        if (label := re.sub(r"[\s/_-]", "", label).upper()) == "TITLE":
            blocks.append({})
        blocks[-1][label] = value.strip()
    if "END" not in blocks[-1]:
        raise FileFormatError("the JCAMP-DX file is truncated (no ##END); export it again")
    return blocks


def _parse_number(block: dict[str, str], label: str, default: float | None = None) -> float:
    if label not in block and default is None:
        raise FileFormatError(f"the JCAMP-DX file has no {label}; export it again")
    return float(block.get(label, str(default)).replace(",", "."))


def _parse_points(block: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (x, y) values of `block`."""
    variable_list, _, data = (block.get("XYDATA") or block["XYPOINTS"]).partition("\n")
    if re.match(r"\s*\d+,\d+,? +-?\d+,\d+\s*(\n|$)", data) and "," in block.get("FIRSTX", ""):
        data = re.sub(r"(?<=\d),(?=\d)", ".", data)  # Non-standard decimal commas.
    if "++" in variable_list:
        point_count = int(_parse_number(block, "NPOINTS"))
        x = np.linspace(_parse_number(block, "FIRSTX"), _parse_number(block, "LASTX"), point_count)
        y = np.array(_decode_ordinates(data, point_count))
    else:
        numbers = np.array(re.findall(r"[^\s,;]+", data.replace("?", "nan")), dtype=float)
        x, y = numbers[::2] * _parse_number(block, "XFACTOR", 1), numbers[1::2]
        point_count = int(_parse_number(block, "NPOINTS", len(x)))
    if len(y) != point_count:
        raise FileFormatError(
            f"NPOINTS is {point_count}, but {len(y)} values follow; export the file again"
        )
    return x, y * _parse_number(block, "YFACTOR", 1)


def _decode_ordinates(data: str, point_count: int) -> list[float]:
    """Return the Y values of the `X++(Y..Y)` lines in `data`.

    >>> from specrec_core.io.tables.formats.jcamp import _decode_ordinates
    >>> _decode_ordinates("1 A0J2T\\n3 C4a?", 5)
    [10.0, 22.0, 34.0, -1.0, nan]
    """
    values: list[float] = []
    difference: float | None = None  # Set while the previous token was a difference.
    for line in data.splitlines():
        for index, token in enumerate(_TOKEN.findall(line)[1:]):
            letter, digits = token[0], token[1:]
            if letter in _REPEAT_DIGITS:
                repeat_count = int(f"{_REPEAT_DIGITS[letter]}{digits}") - 1
                if len(values) + repeat_count > point_count:
                    raise FileFormatError(
                        f"NPOINTS is {point_count}, but more values follow; export the file again"
                    )
                values += [values[-1] + (difference or 0) * (n + 1) for n in range(repeat_count)]
            elif letter in _DIFFERENCE_DIGITS:
                difference = float(f"{_DIFFERENCE_DIGITS[letter]}{digits}")
                values.append(values[-1] + difference)
            else:
                value = float(f"{_VALUE_DIGITS.get(letter, letter)}{digits}".replace("?", "nan"))
                if index or difference is None:
                    values.append(value)
                # After a difference, the next line starts by repeating the last value as a check.
                elif not np.isclose(value, values[-1]):
                    raise FileFormatError(
                        f"the check value in {line[:30]!r} must be {values[-1]:g}; got {value:g}, "
                        "so the file is damaged"
                    )
                difference = None
    return values
