"""Write a calibration report as one self-contained HTML file without scripts."""

import base64
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from imagecodecs import jpeg8_encode
from jinja2 import Environment, StrictUndefined

import specrec_core as sr
from specrec_core import experiments
from specrec_core.calibration.capture_validation import get_calibration_record
from specrec_core.io.atomic import open_atomic_path


def write_calibration_report(
    model: sr.Method,
    path: str | PathLike[str],
    second: xr.Dataset | None = None,
    limits: Mapping[str, float | None] | None = None,
    overwrite: bool = False,
    warnings: Sequence[str] = (),
) -> None:
    """Write the annotated chart, each patch's spectra and Lab, the verdict and all warnings.

    Parameters
    ----------
    model : from `experiments.calibrate`, or from `load_model` of one
    path : the HTML file to write
    second : a second chart's check, from `experiments.verify`
    limits : upper limits on ΔE2000 under D50, with the keys "mean", "p90" or "worst"
    overwrite : whether to replace an existing file
    warnings : additional ones to list, such as the subject's
    """
    checks = {} if second is None else {"Second chart": second}
    if second is None or get_calibration_record(model):
        checks = {"Calibration chart": experiments.calibration_check(model)} | checks
    charts = [_build_chart_context(title, check, limits or {}) for title, check in checks.items()]
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    html = template.render(
        method=getattr(model, "approach_", f"Method: {model.label}."),
        charts=charts,
        warnings=warnings,
        outcomes=[row["passed"] for chart in charts for row in chart["verdict"].values()],
        caveat=experiments.LIMITS,
    )
    with open_atomic_path(path, overwrite) as temporary_path:
        temporary_path.write_text(html, "utf-8")


def _build_chart_context(
    title: str, check: xr.Dataset, limits: Mapping[str, float | None]
) -> dict[str, Any]:
    wavelengths = check["wavelength"].values
    y_max = max(1.0, float(check["measured"].max()))
    patches = (check.isel(patch=index) for index in range(check.sizes["patch"]))
    return check.attrs | {
        "title": title,
        "summary": experiments.summarise(check),
        "statistics": check["statistics"].to_series().dropna().to_dict(),
        "verdict": experiments.judge(check, **limits).to_dataframe().to_dict("index"),
        "axes": f"{wavelengths[0]:g}–{wavelengths[-1]:g} nm, 0–{y_max:.2g}",
        "patches": [_build_patch_context(patch, y_max) for patch in patches],
        "picture": _encode_picture(check["picture"]) if "picture" in check else None,
        "provenance": json.loads(check.attrs["provenance"]),
    }


def _build_patch_context(patch: xr.Dataset, y_max: float) -> dict[str, Any]:
    context = {name: patch[name].item() for name in ("patch", "fault", "rmse", "delta_e_d50")}
    wavelengths = patch["wavelength"].values
    x = 200 * (wavelengths - wavelengths[0]) / np.ptp(wavelengths)  # The SVG is 200 × 50.
    for name in ("measured", "estimate"):
        points = np.c_[x, 50 - 50 * patch[name].values / y_max]
        lab = patch[f"{name}_lab"].values if f"{name}_lab" in patch else [np.nan]
        context[name] = {
            "curve": _format_svg_points(points[np.isfinite(points).all(axis=1)]),
            "lab": lab if np.isfinite(lab).all() else None,
        }
    if "outline" in patch:
        outline = patch["outline"].values
        context |= {"outline": _format_svg_points(outline), "centre": outline.mean(axis=0)}
    return context


def _format_svg_points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _encode_picture(picture: xr.DataArray) -> dict[str, Any]:
    """Return a base64 JPEG, and its (left, top, width, height) in the photograph's pixels."""
    x, y = picture["x"].values, picture["y"].values
    stride = x[1] - x[0]
    jpeg = jpeg8_encode(np.ascontiguousarray(picture.values, np.uint8), level=90)
    box = x[0], y[0], len(x) * stride, len(y) * stride
    return {"jpeg": base64.b64encode(jpeg).decode(), "box": box}
