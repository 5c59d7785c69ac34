"""The error measures that `compare` reports."""

import xarray as xr

from specrec_core import metrics
from specrec_core._utils.validation import get_quantity
from specrec_core.colour.colorimetry import Observer
from specrec_core.colour.difference import Formula
from specrec_core.colour.illuminants import Illuminants
from specrec_core.colour.metamerism import metamerism_index

HIGHER_IS_BETTER = ("gfc", "psnr", "ssim")
_SPECTRAL_METRICS = (
    metrics.rmse,
    metrics.mse,
    metrics.mae,
    metrics.mrae,
    metrics.gfc,
    metrics.spectral_angle,
)
_COLOUR_FORMULAS: dict[str, Formula] = {"delta_e": 2000, "delta_e76": 76, "delta_e94": 94}
_MIN_SSIM_IMAGE_SIZE = 11


def compute_sample_measures(
    estimate: xr.DataArray, truth: xr.DataArray, illuminant: Illuminants, observer: Observer
) -> dict[str, xr.DataArray]:
    """Return per-sample measures. Colour measures require reflectance that covers 420–680 nm."""
    measures = {measure.__name__: measure(estimate, truth) for measure in _SPECTRAL_METRICS}
    wavelengths = truth["wavelength"].values
    if get_quantity(truth) == "reflectance" and wavelengths[0] <= 420 and wavelengths[-1] >= 680:
        for name, formula in _COLOUR_FORMULAS.items():
            measures[name] = metrics.colour_accuracy(estimate, truth, illuminant, formula, observer)
        measures["metamerism_index"] = metamerism_index(estimate, truth, observer=observer)
    return measures


def compute_image_measures(
    estimate: xr.DataArray, truth: xr.DataArray, peak: float
) -> dict[str, xr.DataArray]:
    """Return per-image measures. For PSNR, a patch is treated as an image."""
    measures = {"psnr": metrics.psnr(estimate, truth, peak)}
    if min(truth.sizes.get("y", 0), truth.sizes.get("x", 0)) >= _MIN_SSIM_IMAGE_SIZE:
        measures["ssim"] = metrics.ssim(estimate, truth, peak)
    return measures
