"""The public names of `specrec_core.calibration`, which users import from `experiments`."""

from specrec_core.calibration.camera_curves import camera_from_curves
from specrec_core.calibration.channel_alignment import align_channels
from specrec_core.calibration.chart_dataset import (
    chart_from_camera,
    chart_from_photograph,
    chart_from_responses,
)
from specrec_core.calibration.errors import CaptureError
from specrec_core.calibration.example_data import (
    EXAMPLE_CORNERS,
    EXAMPLE_SIZE,
    load_example,
    write_example,
)
from specrec_core.calibration.frame_correction import correct
from specrec_core.calibration.model_evaluation import calibration_check, judge, summarise, verify
from specrec_core.calibration.model_fitting import calibrate
from specrec_core.calibration.preprocessing import LIMITS, pixel_noise, prepare_photograph
from specrec_core.calibration.previews import preview_cube, preview_photograph, spectra_at
from specrec_core.calibration.reconstruction import (
    reconstruct_cube,
    reconstruct_intervals,
    region_spectra,
    unfamiliar_mask,
)
from specrec_core.calibration.reference_spectra import select_patches
from specrec_core.calibration.region_statistics import outlined_spectra

__all__ = [
    "EXAMPLE_CORNERS",
    "EXAMPLE_SIZE",
    "LIMITS",
    "CaptureError",
    "align_channels",
    "calibrate",
    "calibration_check",
    "camera_from_curves",
    "chart_from_camera",
    "chart_from_photograph",
    "chart_from_responses",
    "correct",
    "judge",
    "load_example",
    "outlined_spectra",
    "pixel_noise",
    "prepare_photograph",
    "preview_cube",
    "preview_photograph",
    "reconstruct_cube",
    "reconstruct_intervals",
    "region_spectra",
    "select_patches",
    "spectra_at",
    "summarise",
    "unfamiliar_mask",
    "verify",
    "write_example",
]
