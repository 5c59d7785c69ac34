"""Record the input files, the settings and the version behind a model or a cube."""

import json
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from specrec_core.calibration.frame_correction import FRAME_LABELS, Frames
from specrec_core.calibration.records import CalibrationRecord, InputFile, Provenance
from specrec_core.io.provenance import describe_files


def list_input_files(arrays_by_role: dict[str, xr.DataArray]) -> list[InputFile]:
    """Return a record for each file that the arrays were read from."""
    return [
        InputFile(role, path.name, _compute_sha256(path), array.attrs.get("overrides"))
        for role, array in arrays_by_role.items()
        for path in map(Path, array.attrs.get("paths", ()))
    ]


def list_frame_files(frames: Frames) -> list[InputFile]:
    return list_input_files({FRAME_LABELS[role]: frame for role, frame in frames.items()})


def create_provenance(inputs: list[InputFile], settings: dict[str, Any]) -> Provenance:
    return Provenance(version("specrec"), inputs, settings)


def format_model_provenance(provenance: Provenance | None) -> str:
    """Return a model's provenance as JSON, which is null for a model of format 1."""
    return json.dumps(provenance and provenance.to_dict())


def format_result_provenance(provenance: Provenance, record: CalibrationRecord | None) -> str:
    """Return a result's provenance as JSON, with that of its model under "model"."""
    model_provenance = record.provenance.to_dict() if record and record.provenance else None
    return json.dumps(provenance.to_dict() | {"model": model_provenance})


def _compute_sha256(path: Path) -> str | None:
    if not path.is_file():  # It was deleted after it was read.
        return None
    status = path.stat()
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(256)  # The dashboard samples the same photograph again after each corner drag.
def _hash_file(path: Path, cache_key: tuple[int, ...]) -> str:
    return describe_files([path])[0]["sha256"]
