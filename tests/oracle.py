"""Reference colorimetry from colour-science, without its warnings or NumPy print options."""

import warnings

import numpy as np

with warnings.catch_warnings(action="ignore"), np.printoptions():
    import colour

OBSERVERS = {
    2: colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"],
    10: colour.MSDS_CMFS["CIE 1964 10 Degree Standard Observer"],
}
_FINE_GRID, _COARSE_GRID = colour.SpectralShape(380, 780, 1), colour.SpectralShape(380, 780, 10)


def compute_e308_weights(illuminant, curves=OBSERVERS[2]):
    """Return the ASTM E308 table for 400–700 nm by 10, whose second column sums to 1."""
    with warnings.catch_warnings(action="ignore"):
        spectrum = colour.SDS_ILLUMINANTS[illuminant].copy().align(_FINE_GRID)
        table = colour.colorimetry.tristimulus_weighting_factors_ASTME2022(
            curves.copy().align(_FINE_GRID), spectrum, _COARSE_GRID
        )
    return colour.colorimetry.adjust_tristimulus_weighting_factors_ASTME308(
        table / 100, _COARSE_GRID, colour.SpectralShape(400, 700, 10)
    )


def compute_xyz(spectra, illuminant="D65", observer=2):
    return np.asarray(spectra) @ compute_e308_weights(illuminant, OBSERVERS[observer])


def compute_lab(spectra, illuminant="D65", observer=2):
    white = colour.XYZ_to_xy(compute_xyz(np.ones(31), illuminant, observer))
    return colour.XYZ_to_Lab(compute_xyz(spectra, illuminant, observer), white)
