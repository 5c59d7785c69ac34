"""Lin's colour fidelity: the ΔE76 between a response and the response of its reconstruction."""

from functools import lru_cache, partial
from typing import Protocol, runtime_checkable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.blockwise import apply_along_dimension, count_samples
from specrec_core._utils.validation import describe_grid, match_channels
from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import SRGB_TO_XYZ, Observer, compute_srgb_weights
from specrec_core.colour.difference import make_difference_kernel
from specrec_core.colour.illuminants import compute_illuminant_power
from specrec_core.equations import Array
from specrec_core.spectra import resample
from specrec_data import load_builtin_table

_MAX_CONDITION_NUMBER = 100  # real cameras' colour matrices are under 10


@runtime_checkable
class SupportsIntegrate(Protocol):
    def require_camera(self, camera: Camera) -> None: ...

    def integrate(self, responses: xr.DataArray, weights: xr.DataArray) -> xr.DataArray: ...


def colour_fidelity(
    model: SupportsIntegrate,
    image: xr.DataArray,
    camera: Camera,
    white: ArrayLike | None = None,
    matrix: ArrayLike | None = None,
) -> xr.DataArray:
    """Return the ΔE76 between each response and the response of its reconstruction (Lin, 2020).

    Both go raw → white balance → colour matrix → sRGB → CIELAB. No true spectra are
    needed, and no cube is allocated.

    Parameters
    ----------
    model : Method
        Fitted for `camera`.
    image : DataArray with `channel`
        Linear responses.
    camera : Camera
        Captures the reconstruction, without noise or quantisation.
    white : array-like, optional
        The response to a perfect white. By default the image's attribute, or else the camera's.
    matrix : array-like, optional
        3 × channel, from balanced responses to linear sRGB. By default the image's attribute, or
        else `fit_colour_matrix(camera)`.

    Returns
    -------
    DataArray
        The ΔE76 of each pixel, without `channel`. A NaN pixel gives NaN.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera(illuminant="D65")
    >>> model = sr.Pseudoinverse(gamma=0).fit(camera.capture(chart), chart)
    >>> errors = sr.colour_fidelity(model, sr.load_photograph("coffee", camera), camera)
    >>> errors.dims, round(float(errors.max()), 3)
    (('y', 'x'), 0.0)
    """
    if not isinstance(camera, Camera):
        raise TypeError(
            f"camera must be a Camera; got {type(camera).__name__}. "
            "Load one by name or path with load_camera."
        )
    if not isinstance(model, SupportsIntegrate):
        raise TypeError(
            f"model must be a Method; got {type(model).__name__}. "
            "Wrap an estimator in Regressor, and fit that."
        )
    image = match_channels(image, camera.channels, "camera")
    model.require_camera(camera)
    recaptured = model.integrate(image, camera.weights)
    to_srgb = compute_response_to_srgb(image, camera, white, matrix)
    return compute_response_delta_e(image, recaptured, to_srgb)


def compute_response_to_srgb(
    image: xr.DataArray,
    camera: Camera,
    white: ArrayLike | None = None,
    matrix: ArrayLike | None = None,
) -> Array:
    """Return the (channel, 3) matrix from responses to linear sRGB, including white balance."""
    channel_count = len(camera.channels)
    white = np.ravel(image.attrs.get("white", camera.white) if white is None else white)
    if white.shape != (channel_count,) or not (np.isfinite(white) & (white > 0)).all():
        raise ValueError(f"The white point must be {channel_count} numbers > 0; got {white}.")
    if is_default := matrix is None:
        matrix = image.attrs["matrix"] if "matrix" in image.attrs else _fit_cached_matrix(camera)
    matrix = np.asarray(matrix, dtype=float)
    shape = 3, channel_count
    if matrix.shape not in (shape, (3 * channel_count,)) or not np.isfinite(matrix).all():
        raise ValueError(
            f"The colour matrix must be 3 × {channel_count} finite numbers; got {matrix.tolist()}."
        )
    if not is_default:
        require_well_conditioned(matrix.reshape(shape))
    return matrix.reshape(shape).T / white[:, None]


def require_well_conditioned(matrix: Array) -> None:
    singular_values = np.linalg.svdvals(matrix)
    if singular_values.min() <= singular_values.max() / _MAX_CONDITION_NUMBER:
        raise ValueError(
            "The colour matrix is singular, or nearly, so it merges different colours. Its "
            f"condition number must be < {_MAX_CONDITION_NUMBER}; got {np.linalg.cond(matrix):.3g}."
        )


@lru_cache(maxsize=16)
def _fit_cached_matrix(camera: Camera) -> Array:
    return fit_colour_matrix(camera)


def compute_response_delta_e(
    first: xr.DataArray, second: xr.DataArray, to_srgb: Array
) -> xr.DataArray:
    """Return the ΔE76 between two sets of responses, which `to_srgb` maps to linear sRGB."""
    weights = to_srgb @ SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=0)
    kernel = make_difference_kernel(76, weights, count_samples("channel", first, second))
    delta_e = apply_along_dimension("channel", kernel, first, second, name="responses")
    return delta_e.rename("delta_e")


def fidelity_statistics(delta_e: xr.DataArray) -> xr.Dataset:
    """Return the two statistics that Lin reports for each image.

    Parameters
    ----------
    delta_e : DataArray with `y` and `x`
        One or more ΔE maps. NaN pixels are ignored.

    Returns
    -------
    Dataset
        `mean` and `p99`, the 99th percentile, of each map.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> import specrec_core as sr
    >>> errors = xr.DataArray([[1.0, 3.0, np.nan]], dims=("y", "x"))
    >>> float(sr.fidelity_statistics(errors)["mean"])
    2.0
    """
    maps = delta_e.compute()
    p99 = xr.apply_ufunc(
        partial(np.nanpercentile, q=99), maps, input_core_dims=[["y", "x"]], vectorize=True
    )
    return xr.Dataset({"mean": maps.mean(("y", "x")), "p99": p99})


def fit_colour_matrix(camera: Camera, observer: Observer = 2) -> Array:
    """Fit the white-preserving matrix from white-balanced responses to linear sRGB.

    It is the least-squares fit on the `aces190` chart, under the camera's illuminant or else D65.

    Parameters
    ----------
    camera : Camera
        Only its sensitivity from 400 to 700 nm is used. A channel with at least half of its
        sensitivity outside that range gets zero weight.
    observer : {2, 10}
        The CIE 1931 2° or the CIE 1964 10° observer.

    Returns
    -------
    ndarray
        (3, channel), with rows that sum to 1.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.fit_colour_matrix(sr.load_camera("nikon_d5100")).sum(axis=1)
    array([1., 1., 1.])
    """
    bands = (camera.wavelengths >= 400) & (camera.wavelengths <= 700)
    wavelengths, weights = camera.wavelengths[bands], camera.weights.values[bands]
    if not (is_visible := weights.sum(axis=0) > camera.white / 2).any():
        raise ValueError(
            "camera must have a channel with most of its sensitivity in 400–700 nm; "
            f"got none in curves of {describe_grid(camera.wavelengths)}."
        )
    weights = weights[:, is_visible]
    illuminant = "D65" if camera.illuminant is None else camera.illuminant
    if camera.illuminant is None:
        weights = weights * compute_illuminant_power(illuminant, wavelengths)[:, None]
    table = load_builtin_table("spectra/aces190", "patch", "wavelength")
    chart = resample(table, wavelengths).values
    balanced = chart @ (weights / np.maximum(weights.sum(axis=0), 1e-12))
    srgb = chart @ compute_srgb_weights(wavelengths, illuminant, observer)
    # Fitting differences from the last channel constrains the rows to sum to 1.
    last = balanced[:, -1:]
    coefficients = np.linalg.lstsq(balanced[:, :-1] - last, srgb - last, rcond=None)[0]
    matrix = np.zeros((3, len(is_visible)))
    matrix[:, is_visible] = np.vstack([coefficients, 1 - coefficients.sum(axis=0)]).T
    return matrix
