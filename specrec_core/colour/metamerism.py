"""The CIE special metamerism index for a change of illuminant."""

from functools import partial

import numpy as np
import xarray as xr

from specrec_core._utils.blockwise import Kernel, apply_along_dimension, count_samples
from specrec_core._utils.validation import match_spectra
from specrec_core.colour.colorimetry import (
    Observer,
    compute_relative_xyz_weights,
    select_visible_bands,
)
from specrec_core.colour.difference import Formula, select_delta_e_kernel
from specrec_core.colour.illuminants import Illuminant, Illuminants, map_illuminants
from specrec_core.equations import Array, cielab


def metamerism_index(
    estimate: xr.DataArray,
    truth: xr.DataArray,
    illuminant: Illuminants = "A",
    reference: Illuminant = "D65",
    formula: Formula = 76,
    observer: Observer = 2,
) -> xr.DataArray:
    """Return the CIE special metamerism index for a change of illuminant (CIE 15).

    It is the ΔE under `illuminant` of two spectra that match under `reference`. They seldom match
    exactly, so the estimate's X, Y and Z are first scaled by the ratios that would make them match.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Reflectances on one grid.
    illuminant : str, DataArray, or a list or dict of them
        The test illuminant. Several add the dimension `illuminant`.
    reference : str or DataArray
        The illuminant under which the spectra should match.
    formula : {76, 94, 2000}
        The ΔE formula.
    observer : {2, 10}
        The CIE 1931 2° or the CIE 1964 10° observer.

    Returns
    -------
    DataArray
        The index for each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera(illuminant="D65")
    >>> responses = camera.capture(chart)
    >>> estimate = sr.Pseudoinverse().fit(responses, chart).predict(responses)
    >>> sr.metamerism_index(estimate, chart, ["A", "FL11"]).dims
    ('illuminant', 'patch')
    """
    truth, _ = select_visible_bands(match_spectra(truth, estimate))
    estimate, grid = select_visible_bands(estimate)
    delta_e = select_delta_e_kernel(formula, count_samples("wavelength", estimate, truth))
    reference_weights = compute_relative_xyz_weights(grid, reference, observer)

    def compute_index(illuminant: Illuminant) -> xr.DataArray:
        test_weights = compute_relative_xyz_weights(grid, illuminant, observer)
        kernel = partial(_compute_corrected_delta_e, delta_e, reference_weights, test_weights)
        return apply_along_dimension("wavelength", kernel, estimate, truth, name="spectra")

    return map_illuminants(illuminant, compute_index).rename("metamerism_index")


def _compute_corrected_delta_e(
    delta_e: Kernel,
    reference_weights: Array,
    test_weights: Array,
    estimate: Array,
    truth: Array,
    out: Array,
) -> None:
    expected, actual = truth @ reference_weights, estimate @ reference_weights
    ratios = np.divide(expected, actual, out=np.ones_like(actual), where=actual > 0)
    delta_e(cielab(truth @ test_weights), cielab(estimate @ test_weights * ratios), out)
