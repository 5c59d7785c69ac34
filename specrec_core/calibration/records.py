"""Typed records for a chart's `attrs` and a model's `calibration_`.

Model files store the class and field names of the `saveable` records, so renaming one requires a
format migration. The model loader imports this module: keep its imports light.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import xarray as xr

from specrec_core._utils.saveable import saveable
from specrec_core.equations import Array
from specrec_core.methods.auto.noise import PixelNoise


@saveable
@dataclass(frozen=True)
class ToneCurve:
    """A mapping from stored values to linear light, estimated from a chart."""

    name: str  # a standard transfer function, or "fitted"
    full_scale: float  # the stored value of white
    file_transfer: str  # the transfer function that the file was read with, which this replaces
    file_transfer_source: str  # "assumed", "stated", "given" or "raw"
    fitted_parameters: list[float] | None = None  # gamma, toe and shoulder
    held_out_errors: list[float] = field(default_factory=list)  # with the file's curve, then this

    def to_dict(self) -> dict[str, Any]:
        """Return the entry that the provenance JSON has for this curve."""
        return {
            "scale": self.full_scale,
            "replaces": [self.file_transfer, self.file_transfer_source],
            "name": self.name,
            **({"shape": self.fitted_parameters} if self.fitted_parameters else {}),
            "errors": self.held_out_errors,
        }


@saveable
@dataclass(frozen=True)
class CaptureConditions:
    """The conditions that must match between a chart and the photographs that it calibrates."""

    has_dark_frame: bool | None = None  # None if unknown, as for a table of responses
    has_flat_field: bool | None = None
    exposures: list[float] = field(default_factory=list)  # per file, relative to the flat field's
    transfer: str = ""  # as "name (source)"
    primaries: list[float] | None = None
    file_names: list[str] = field(default_factory=list)
    tone_curve: ToneCurve | None = None  # None keeps the file's transfer function
    encoding_attrs: dict[str, dict[str, Any]] = field(default_factory=dict)  # by frame role
    is_simulated: bool = False


@saveable
@dataclass(frozen=True)
class InputFile:
    role: str
    name: str
    sha256: str | None  # None if the file was deleted before it was hashed
    overrides: str | None = None  # the reader keywords that the user passed

    def to_dict(self) -> dict[str, Any]:
        overrides = {} if self.overrides is None else {"overrides": self.overrides}
        return {"role": self.role, "name": self.name, "sha256": self.sha256, **overrides}


@saveable
@dataclass(frozen=True)
class Provenance:
    version: str  # of specrec
    inputs: list[InputFile]
    settings: dict[str, Any]  # JSON values, keyed by the labels that a report shows

    def to_dict(self) -> dict[str, Any]:
        inputs = [file.to_dict() for file in self.inputs]
        return {"specrec": self.version, "inputs": inputs, "settings": self.settings}


@dataclass(frozen=True)
class Alignment:
    """Each channel's offset from the reference channel, before it was aligned."""

    summary: str
    shift_x: list[float]  # pixels, at the image centre
    shift_y: list[float]
    scale: list[float]
    rotation: list[float]  # degrees clockwise

    @classmethod
    def from_attrs(cls, attrs: dict[str, Any]) -> Self | None:
        """Return the alignment in the `attrs` of a result of `align_channels`, or None."""
        keys = ("alignment", "shift_x", "shift_y", "scale", "rotation")
        return cls(*(attrs[key] for key in keys)) if "alignment" in attrs else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "alignment": self.summary,
            "shift_x": self.shift_x,
            "shift_y": self.shift_y,
            "scale": self.scale,
            "rotation": self.rotation,
        }


@dataclass(frozen=True)
class ChartGeometry:
    corners: list[list[float]]  # (x, y) pixels, clockwise from the top left
    rows: int
    columns: int
    is_detected: bool  # False if the caller passed the corners

    def to_dict(self) -> dict[str, Any]:
        shape = {"rows": self.rows, "columns": self.columns}
        return {"corners": self.corners, **shape, "chart found": self.is_detected}


@dataclass(frozen=True)
class SensorSimulation:
    noise: float
    read_noise: float | None
    bits: int | None
    seed: int

    def to_dict(self) -> dict[str, Any]:
        noise = {"noise": self.noise, "read noise": self.read_noise}
        return {**noise, "bits": self.bits, "seed": self.seed}


@dataclass(frozen=True)
class ChartSettings:
    """How a chart was read. Indexing takes the keys of the provenance JSON."""

    spectra_label: str
    excluded_patches: dict[str, str]  # the fault of each, by patch name
    tone_curve: ToneCurve | None = None
    geometry: ChartGeometry | None = None
    alignment: Alignment | None = None
    simulation: SensorSimulation | None = None

    def to_dict(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "spectra": self.spectra_label,
            "left out": self.excluded_patches,
        }
        if self.simulation is None:
            settings["tone curve"] = self.tone_curve.to_dict() if self.tone_curve else "as read"
        for record in (self.geometry, self.alignment, self.simulation):
            if record is not None:
                settings |= record.to_dict()
        return settings

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


@saveable
@dataclass(frozen=True, eq=False)
class CalibrationRecord:
    """What `calibrate` stores in `model.calibration_`. Format 1 lacks the fields with defaults."""

    summary: str  # the method's title and its cross-validation errors
    check: xr.Dataset  # saved without its attrs, which the fields below restore
    scheme: str  # of the cross-validation
    mismatch_warning: str  # empty unless the calibration was forced
    conditions: CaptureConditions
    responses: Array | None = None  # (patch, channel), of the usable patches
    noise: PixelNoise | None = None
    denoise: bool = False  # the default for subjects
    provenance: Provenance | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layout: str = ""
