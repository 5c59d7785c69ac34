"""Vendor-specific handling of spectrometer files: implicit headings and binary formats."""

import re

import numpy as np

_SOFTWARE_BY_SUFFIX = {
    r"asd": "ViewSpec Pro (ASD)",
    r"procspec": "OceanView or SpectraSuite (Ocean Optics)",
    r"(abs|drk|irr|raw|ref|rfl|roh|trm)(8x?)?": "AvaSoft (Avantes)",
    r"spc": "GRAMS, UVProbe or the program that wrote it",
    r"sp[ag]": "OMNIC (Thermo)",
    r"sp": "Spectrum or UV WinLab (PerkinElmer)",
    r"jw[sb]": "Spectra Manager (JASCO)",
    r"[bd]sw": "Cary WinUV (Agilent)",
    r"\d{1,3}": "OPUS (Bruker)",
    r"mes": "SpectraMagic (Konica Minolta)",
}
_JAZ_HEADINGS = {
    "W": "Wavelength",
    "D": "Dark(counts)",
    "R": "Reference(counts)",
    "S": "Sample(counts)",
}


def get_export_advice(suffix: str) -> str:
    """Return instructions for exporting a binary file with this `suffix` as text."""
    for pattern, software in _SOFTWARE_BY_SUFFIX.items():
        if re.fullmatch(rf"\.({pattern})", suffix, re.IGNORECASE):
            return f"open it in {software} and export the spectra as text or CSV"
    return "export the table as text, CSV or xlsx from the program that wrote it"


def insert_explicit_headings(text: str) -> str:
    """Add the headings that SVC and Ocean Optics exports imply, preserving line numbers."""
    head = text[:5000]
    if re.search(r"^name=|Spectra Vista", head, re.M) and (data := re.search(r"\ndata=.*", text)):
        header = "\nnm\tReference\tTarget\tReflectance(%)"
        return "\n" * text.count("\n", 0, data.start()) + header + text[data.end() :]
    if jaz_header := re.search(r"^W(([\t ,;])[DRS]){1,3}\2P(?=\s*$)", head, re.MULTILINE):
        separator, lines = jaz_header[2], text[jaz_header.end() :].split("\n")
        middle_row = lines[len(lines) // 2].split(separator)
        headings = _JAZ_HEADINGS | {"P": _infer_jaz_result_heading(middle_row)}
        header = separator.join(headings[letter] for letter in jaz_header[0].split(separator))
        text = text.replace(jaz_header[0], header, 1)
    if "Irradiance" not in head:  # Without a white reference the values cannot be reflectance.
        text = text.replace("\nReference Spectrum Present: No", "\nUnits: counts", 1)
    return text


def _infer_jaz_result_heading(row: list[str]) -> str:
    """Infer the unstated quantity of a Jaz file's last column from the counts in `row`."""
    try:
        _, dark, white, sample, result = (float(cell.replace(",", ".")) for cell in row)
        ratio = (sample - dark) / (white - dark)
    except ValueError, ZeroDivisionError:
        return "Processed"
    if np.isclose(result, 100 * ratio, rtol=0.05):
        return "Reflectance(%)"
    return "Absorbance" if ratio > 0 and abs(result + np.log10(ratio)) < 0.02 else "Processed"
