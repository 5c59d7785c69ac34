"""Inference and validation of the scale: the stored value that means a reflectance of 1."""

from collections.abc import Callable

import numpy as np

from specrec_core.io.checks import FileFormatError, format_names
from specrec_core.io.metadata import SpectralMetadata

NAMED_SCALES = {"fraction": 1.0, "percent": 100.0}
_SCALE_ADVICE = 'set scale="percent" or scale="fraction"'


def parse_scale(scale: str | float) -> float:
    """Return the divisor that a reader's `scale` argument specifies."""
    try:
        divisor = NAMED_SCALES.get(str(scale)) or float(scale)
    except ValueError:
        divisor = np.nan
    if not 0 < divisor < np.inf:
        raise FileFormatError(
            f'scale must be "fraction", "percent" or a positive number; got {scale!r}',
            parameters=["scale"],
        )
    return divisor


def compute_peak_levels(spectra: np.ndarray, nanometres: np.ndarray) -> np.ndarray:
    """Return each spectrum's 95th percentile over 400–700 nm, to ignore spikes and noisy ends."""
    is_visible = (nanometres >= 400) & (nanometres <= 700)
    ordered = np.sort(spectra[:, is_visible] if is_visible.any() else spectra, axis=1)  # NaN last
    ranks = np.ceil(0.95 * (np.sum(~np.isnan(ordered), axis=1) - 1)).astype(int)
    return np.nan_to_num(ordered[np.arange(len(ordered)), ranks])


def infer_scale(metadata: SpectralMetadata, compute_levels: Callable[[], np.ndarray]) -> float:
    """Return the stated scale, or else infer it from the peak levels of `compute_levels`."""
    if metadata.scale:
        metadata.notes.append(f"scale: {metadata.scale:g} (stated in the file)")
        return metadata.scale
    levels = compute_levels()
    max_level, median_level = levels.max(), np.median(levels)
    evidence = f"values reach {max_level:.4g}"
    if max_level <= 1.5 or (max_level <= 3 and median_level <= 1):
        metadata.notes.append(f"scale: fraction ({evidence})")
        return 1.0
    if max_level > 200:
        raise FileFormatError(
            f"{evidence}, too high for a reflectance, even in percent",
            'set scale= to the value of white, or quantity="radiance"',
            ["scale", "quantity"],
        )
    if max_level > 3 and median_level > 1.5:
        metadata.notes.append(f"scale: percent ({evidence})")
        return 100.0
    if max_level > 3:
        location = f" in {metadata.names[levels.argmax()]!r}" if metadata.names else ""
        problem = f"{evidence}{location}, but most spectra stay below 1.5"
    else:
        problem = f"{evidence}: a very dark sample in percent, or a fluorescent one on 0–1"
    raise FileFormatError(problem, _SCALE_ADVICE, ["scale"])


def check_scale_plausibility(
    reflectances: np.ndarray, nanometres: np.ndarray, metadata: SpectralMetadata, scale: float
) -> None:
    """Raise if `reflectances`, already divided by `scale`, are implausible for that scale."""
    levels = compute_peak_levels(reflectances, nanometres)
    evidence = f"values reach {levels.max() * scale:.4g}"
    if np.median(levels) > 3:
        problem = f"the stated value of white is {scale:g}, but {evidence}"
        raise FileFormatError(problem, _SCALE_ADVICE, ["scale"])
    # A few spectra may all be below 1%, unless the heading could describe a display format.
    max_dark_count = 0 if metadata.has_percent_formatting else 3
    if scale == 100 and len(levels) > max_dark_count and levels.max() <= 0.01:
        problem = f"the stated scale is percent, but {evidence} only, in all spectra"
        raise FileFormatError(problem, _SCALE_ADVICE, ["scale"])
    if scale == 100 and not metadata.scale and (is_dark := levels <= 0.0105).any():
        # A true black is flat, whereas a colour stored on 0–1 is not.
        min_levels = -compute_peak_levels(-reflectances, nanometres)
        is_colour = is_dark & (levels > 1.6 * min_levels) & (levels - min_levels > 0.001)
        names = np.array(metadata.names)
        if is_colour.any():
            raise FileFormatError(
                f"most spectra are in percent, but {format_names(names[is_colour])} may be on 0–1; "
                "use one scale for all spectra",
                'set scale="percent" if they are that dark',
                ["scale"],
            )
        metadata.notes.append(f"black, below 1%: {format_names(names[is_dark])}")
