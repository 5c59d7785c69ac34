"""The studies behind the dashboard. Each is a pure function from settings to a Dataset."""

from specrec_core.experiments.bootstrap import (
    bootstrap_maps,
    bootstrap_spectra,
    bootstrap_study,
    example_patches,
)
from specrec_core.experiments.comparison import (
    chart_methods,
    fit_on_chart,
    join_methods,
    method_study,
    rename_method,
    split_patches,
)
from specrec_core.experiments.design import design_map, optimise_filters
from specrec_core.experiments.fidelity import (
    fidelity_loop,
    fidelity_study,
    fit_on_scenes,
    fit_rendering,
    gamma_tradeoff,
    raw_photograph,
)
from specrec_core.experiments.lab.alignment import align_channels
from specrec_core.experiments.lab.calibration import calibrate
from specrec_core.experiments.lab.camera_curves import camera_from_curves
from specrec_core.experiments.lab.chart import (
    chart_from_camera,
    chart_from_photograph,
    chart_from_responses,
)
from specrec_core.experiments.lab.chart_spectra import select_patches
from specrec_core.experiments.lab.checks import calibration_check, judge, summarise, verify
from specrec_core.experiments.lab.corrections import correct
from specrec_core.experiments.lab.example import (
    EXAMPLE_CORNERS,
    EXAMPLE_SIZE,
    load_example,
    write_example,
)
from specrec_core.experiments.lab.previews import preview_cube, preview_photograph, spectra_at
from specrec_core.experiments.lab.problems import CaptureError
from specrec_core.experiments.lab.reconstruction import (
    LIMITS,
    pixel_noise,
    prepare_photograph,
    reconstruct_cube,
    reconstruct_intervals,
    region_spectra,
    unfamiliar_mask,
)
from specrec_core.experiments.lighting import (
    metamer_study,
    reconstruct,
    relighting_study,
    scene_colours,
)
from specrec_core.experiments.lin import Bench, benches, end_of_pipe, fidelity_table, lin_study
from specrec_core.experiments.regions import outlined_spectra
from specrec_core.experiments.ribes_schmitt import (
    bootstrap_tables,
    chart_study,
    noisy_chart,
    stand_ins,
)

__all__ = [
    "EXAMPLE_CORNERS",
    "EXAMPLE_SIZE",
    "LIMITS",
    "Bench",
    "CaptureError",
    "align_channels",
    "benches",
    "bootstrap_maps",
    "bootstrap_spectra",
    "bootstrap_study",
    "bootstrap_tables",
    "calibrate",
    "calibration_check",
    "camera_from_curves",
    "chart_from_camera",
    "chart_from_photograph",
    "chart_from_responses",
    "chart_methods",
    "chart_study",
    "correct",
    "design_map",
    "end_of_pipe",
    "example_patches",
    "fidelity_loop",
    "fidelity_study",
    "fidelity_table",
    "fit_on_chart",
    "fit_on_scenes",
    "fit_rendering",
    "gamma_tradeoff",
    "join_methods",
    "judge",
    "lin_study",
    "load_example",
    "metamer_study",
    "method_study",
    "noisy_chart",
    "optimise_filters",
    "outlined_spectra",
    "pixel_noise",
    "prepare_photograph",
    "preview_cube",
    "preview_photograph",
    "raw_photograph",
    "reconstruct",
    "reconstruct_cube",
    "reconstruct_intervals",
    "region_spectra",
    "relighting_study",
    "rename_method",
    "scene_colours",
    "select_patches",
    "spectra_at",
    "split_patches",
    "stand_ins",
    "summarise",
    "unfamiliar_mask",
    "verify",
    "write_example",
]
