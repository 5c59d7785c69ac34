"""Conversion of the `calibration_` mapping of model formats 1 and 2."""

from typing import Any

import numpy as np

from specrec_core.calibration.records import (
    CalibrationRecord,
    CaptureConditions,
    InputFile,
    Provenance,
    ToneCurve,
)


def migrate_calibration(mapping: dict[str, Any]) -> CalibrationRecord:
    """Convert the `calibration_` mapping of formats 1 and 2 to a record."""
    check, provenance = mapping["check"], mapping.get("provenance")
    if "fault" not in check:  # In format 1, clipping was the only fault.
        check["fault"] = "patch", np.where(check["clipped"], "clipped", "")
    if provenance is not None:
        inputs = [InputFile(**file) for file in provenance["inputs"]]
        provenance = Provenance(provenance["specrec"], inputs, provenance["settings"])
    return CalibrationRecord(
        summary=mapping["method"],
        check=check,
        scheme=mapping["scheme"],
        mismatch_warning=mapping["warning"],
        conditions=_convert_conditions(mapping.get("conditions", {})),
        responses=mapping.get("responses"),
        noise=mapping.get("noise"),
        denoise=mapping.get("denoise", False),
        provenance=provenance,
        warnings=mapping.get("warnings", []),
        notes=mapping.get("notes", []),
        layout=mapping.get("layout", ""),
    )


def _convert_conditions(mapping: dict[str, Any]) -> CaptureConditions:
    tone_curve = None
    if tone := mapping.get("tone"):
        file_transfer, source = tone["replaces"]
        tone_curve = ToneCurve(
            tone["name"], tone["scale"], file_transfer, source, tone.get("shape"), tone["errors"]
        )
    return CaptureConditions(
        has_dark_frame=mapping.get("dark frame"),
        has_flat_field=mapping.get("flat field"),
        exposures=mapping.get("exposure", []),
        transfer=mapping.get("transfer", ""),
        primaries=mapping.get("primaries"),
        file_names=mapping.get("files", []),
        tone_curve=tone_curve,
        encoding_attrs=mapping.get("encodings", {}),
        is_simulated="simulated" in mapping,
    )
