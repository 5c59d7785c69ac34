"""Determine a sampled chart's tone curve and its faulty patches."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import format_labels
from specrec_core.calibration.camera_model_fit import (
    MIN_PATCH_COUNT,
    apply_candidate_gammas,
    build_subset_model,
    compute_outlier_residuals,
    select_gamma,
)
from specrec_core.calibration.frame_correction import Frames, apply_dark_and_flat, compute_responses
from specrec_core.calibration.records import ToneCurve
from specrec_core.calibration.region_statistics import compute_patch_means
from specrec_core.calibration.tone_curve import (
    describe_tone_curve,
    get_file_transfer,
    select_tone_curve,
)
from specrec_core.equations import Array

_FAULT_DESCRIPTIONS = {
    "clipped": "clipped",
    "masked": "without values",
    "glare": "too bright, as from glare or a pale cover",
    "mismatch": "not the colour of the spectrum, as if covered, faded or misprinted",
}


class ChartInspection(NamedTuple):
    pixels: Array  # (patch, pixel, channel) linear responses
    faults: NDArray  # a key of _FAULT_DESCRIPTIONS for each patch, or ""
    applied_curve: ToneCurve | None = None
    recommended_curve: ToneCurve | None = None  # not applied if the user passed `transfer`


def inspect_chart(
    frames: Frames,
    spectra: xr.DataArray,
    is_clipped: NDArray,
    centres: Array | None,
    matches_spectra: bool,
) -> ChartInspection:
    """Inspect `frames`, which have one patch per row.

    The tone curve and the outliers are estimated only if `matches_spectra` is true.
    """
    image = frames["photograph"]
    primaries = image.attrs.get("primaries")
    pixels = compute_responses(frames, None, primaries).values
    means = compute_patch_means(pixels)
    is_finite = np.isfinite(means).all(axis=1) & np.isfinite(spectra.values).all(axis=1)
    faults = np.select([is_clipped, ~is_finite], ["clipped", "masked"], "").astype("U8")
    usable = np.flatnonzero(faults == "")
    if not matches_spectra or len(usable) < MIN_PATCH_COUNT:
        return ChartInspection(pixels, faults)
    usable_spectra, usable_centres = spectra[usable], None if centres is None else centres[usable]

    # Outliers bias the curve and a wrong curve masks outliers, so start from the best coarse gamma.
    gamma_variants = apply_candidate_gammas(means[usable])
    _, gamma_index = select_gamma(gamma_variants, usable_spectra, usable_centres)
    residuals = compute_outlier_residuals(
        gamma_variants[gamma_index], usable_spectra, usable_centres
    )
    inliers = usable[~residuals.any(axis=1)]
    frame_means = [
        xr.DataArray(compute_patch_means(frame.values)[inliers], attrs=frame.attrs)
        for frame in frames.values()
    ]
    best_curve, is_significant = select_tone_curve(
        frame_means,
        lambda *values: apply_dark_and_flat((), **dict(zip(frames, values, strict=True))),
        build_subset_model(spectra, centres, inliers),
    )
    recommended_curve = best_curve if is_significant else None
    applied_curve = None if get_file_transfer(image)[1] == "given" else recommended_curve

    # Outliers are clearest under the best curve, even if that curve is not applied.
    linear_means = compute_patch_means(compute_responses(frames, best_curve, None).values)
    residuals = compute_outlier_residuals(linear_means[usable], usable_spectra, usable_centres)
    is_glare, is_outlier = (residuals > 0).all(axis=1), residuals.any(axis=1)
    faults[usable] = np.select([is_glare, is_outlier], ["glare", "mismatch"], "")
    if applied_curve:
        pixels = compute_responses(frames, applied_curve, primaries).values
    return ChartInspection(pixels, faults, applied_curve, recommended_curve)


def list_inspection_warnings(
    inspection: ChartInspection, patch_names: NDArray, source: str
) -> list[str]:
    """Return a warning for each kind of fault, and for a wrong tone curve, in `source`."""
    warnings = [
        f"Left out of the {source}, being {description}: {format_labels(patch_names[mask], 16)}."
        for fault, description in _FAULT_DESCRIPTIONS.items()
        if (mask := inspection.faults == fault).any()
    ]
    if curve := inspection.recommended_curve:
        outcome = (
            "That curve is used, for the subject too."
            if inspection.applied_curve
            else "The curve that you chose is kept; without that override, the chart would choose."
        )
        warnings.append(f"In the {source}, {describe_tone_curve(curve)}. {outcome}")
    return warnings
