"""Colour fidelity on one photograph (Lin): input responses against reintegrated estimates."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.blockwise import multiply_along_dimension
from specrec_core._utils.progress import track_progress
from specrec_core._utils.validation import match_channels
from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import RGB_COORD, encode_srgb
from specrec_core.colour.lookup_table import LookUpTable
from specrec_core.fidelity import (
    colour_fidelity,
    compute_response_delta_e,
    compute_response_to_srgb,
    fidelity_statistics,
    fit_colour_matrix,
    require_well_conditioned,
)
from specrec_core.io.raster.primaries import convert_primaries, read_icc_primaries
from specrec_core.methods.base import Method
from specrec_core.methods.colour_exact import ColourExact
from specrec_core.methods.ridge import GAMMA_GRID, RidgeMethod
from specrec_core.metrics import mrae

_CONTEXT_RADIUS = 24  # pixels around the target pixel that a spatial method receives
_WHITE_RANGE = 0.001, 4.0  # from a very dark photograph to a white two stops above clipping


def raw_photograph(
    image: xr.DataArray,
    camera: Camera,
    white: ArrayLike | None = None,
    matrix: ArrayLike | None = None,
    longest: int = 512,
) -> xr.Dataset:
    """Convert `image` to the responses of `camera`, with their response-to-sRGB matrix.

    Parameters
    ----------
    image : responses, or a spectral scene, which is captured first. A developed file, such
        as a JPEG, is mapped into the camera's space, and a grey one counts as equal R, G and B
    camera : the camera that the methods were trained for
    white, matrix : as in `colour_fidelity`, with 1 as the image's full scale
    longest : a larger image is subsampled to at most this many pixels per side

    Returns
    -------
    Dataset
        `responses`, the matrix `to_srgb`, and `truth` if the image was spectral.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import raw_photograph
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> raw_photograph(garden, camera).responses.dims
    ('y', 'x', 'channel')
    """
    validate_white_point(white)
    validate_colour_matrix(matrix)
    step = -(-max(image.sizes["y"], image.sizes["x"]) // longest)
    image = image.thin(y=step, x=step).transpose("y", "x", ...).compute()
    truth = {"truth": image} if "wavelength" in image.dims else {}
    is_grey = image.sizes.get("channel") == 1 < len(camera.channels)
    is_encoded = bool(set(image.attrs.get("transfer", ())) - {"linear"})
    is_developed = is_grey or is_encoded or "primaries" in image.attrs
    if is_developed:
        image = _as_linear_srgb(image)
    responses = camera.capture(image) if truth else match_channels(image, camera.channels, "camera")
    to_srgb = compute_response_to_srgb(responses, camera, white, matrix)
    if is_developed:
        responses = responses.copy(data=responses.values @ np.linalg.pinv(to_srgb))

    responses = responses.assign_coords(channel=camera.channels).drop_attrs()
    return xr.Dataset({"responses": responses, "to_srgb": (("channel", "rgb"), to_srgb), **truth})


def validate_white_point(white: ArrayLike | None) -> None:
    """Raise ValueError if `white` is not relative to the image's full scale, e.g. in counts."""
    low, high = _WHITE_RANGE
    if white is not None and not all(low <= value <= high for value in np.ravel(white)):
        raise ValueError(
            f"The white point must lie from {low:g} to {high:g}, where 1 is the image's full "
            f"scale; got {np.ravel(white).tolist()}. Divide 8-bit values by 255."
        )


def validate_colour_matrix(matrix: ArrayLike | None) -> None:
    """Raise ValueError if `matrix` is malformed, ill-conditioned or far from unit scale."""
    if matrix is None:
        return
    if not np.isfinite(matrix).all() or np.size(matrix) % 3:
        raise ValueError(
            f"The colour matrix must be three rows of finite numbers; "
            f"got {np.asarray(matrix).tolist()}."
        )
    require_well_conditioned(rows := np.reshape(matrix, (3, -1)))
    if not 0.2 <= (norm := np.linalg.norm(rows, 2)) <= 20:
        raise ValueError(
            "The colour matrix is out of scale: its 2-norm must be from 0.2 to 20; "
            f"got {norm:.3g}. Each row should sum to about 1."
        )


def _as_linear_srgb(image: xr.DataArray) -> xr.DataArray:
    from imagecodecs import cms_profile

    if image.sizes["channel"] == 1:
        return image.isel(channel=[0, 0, 0]).assign_coords(channel=RGB_COORD[1])
    return convert_primaries(
        image, np.asarray(read_icc_primaries(cms_profile("srgb"))).ravel().tolist()
    )


def fit_rendering(photograph: xr.Dataset) -> LookUpTable:
    """Fit an end-of-pipe look-up table for a `photograph` that has no rendered version.

    Parameters
    ----------
    photograph : the result of `raw_photograph`

    Returns
    -------
    LookUpTable
        From responses to sRGB, with an automatic exposure gain.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import fit_rendering, raw_photograph
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> photograph = raw_photograph(garden, camera, longest=32)
    >>> fit_rendering(photograph).apply(photograph.responses).dims
    ('y', 'x', 'rgb')
    """
    to_srgb = photograph["to_srgb"].values
    white = xr.DataArray(np.linalg.pinv(to_srgb).sum(axis=0), dims="channel")
    # Clipping at white keeps saturated highlights neutral instead of magenta.
    linear = multiply_along_dimension(
        photograph["responses"].clip(max=white), "channel", to_srgb, RGB_COORD
    )
    # Raw photographs are often dark, so apply a gain as a camera's pipeline would.
    peak = np.clip(np.percentile(linear, 99.5), 0.02, 1)
    rendered = linear.copy(data=encode_srgb(linear.values / peak))
    return LookUpTable().fit(photograph["responses"], rendered)


def fidelity_study(
    models: Sequence[Method],
    photograph: xr.Dataset,
    camera: Camera,
    rendering: LookUpTable,
    gamma: float | None = None,
    exposure: float = 1.0,
    exact: bool = False,
) -> xr.Dataset:
    """Return each model's colour fidelity on one photograph (Lin's Figures 3 and 4).

    Parameters
    ----------
    models : fitted methods
    photograph : the result of `raw_photograph`
    camera : the camera that the models were trained for
    rendering : the result of `fit_rendering`
    gamma : replaces each regression's own γ
    exposure : scales the responses and their white, so an exposure-invariant method keeps its map
    exact : whether to correct each estimate with `ColourExact`

    Returns
    -------
    Dataset
        `delta_e` (method, y, x) as ΔE76, its `mean` and `p99`, and the 8-bit image `rendered` from
        each model's spectra.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import fidelity_study, fit_rendering, raw_photograph
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> model = sr.Pseudoinverse().fit(camera.capture(garden), garden)
    >>> photograph = raw_photograph(garden, camera, longest=32)
    >>> study = fidelity_study([model], photograph, camera, fit_rendering(photograph), gamma=0)
    >>> bool(study.p99.max() < 0.01)
    True
    """
    responses = exposure * photograph["responses"]
    to_srgb = photograph["to_srgb"].values / exposure
    maps, images = [], []
    for model in models:
        reintegrated = _configure_model(model, camera, gamma, exact).integrate(
            responses, camera.weights
        )
        maps.append(compute_response_delta_e(responses, reintegrated, to_srgb).values)
        images.append((255 * rendering.apply(reintegrated).values + 0.5).astype(np.uint8))
    labels = {"method": [model.label for model in models]}
    delta_e = xr.DataArray(np.array(maps), labels, ("method", "y", "x"))
    rendered = ("method", "y", "x", "rgb"), np.array(images)
    return fidelity_statistics(delta_e).assign(delta_e=delta_e, rendered=rendered)


def fidelity_loop(
    models: Sequence[Method],
    photograph: xr.Dataset,
    camera: Camera,
    rendering: LookUpTable,
    down: float = 0.5,
    across: float = 0.5,
    gamma: float | None = None,
    exposure: float = 1.0,
    exact: bool = False,
) -> xr.Dataset:
    """Return one pixel's response, its estimates and their responses (Lin's Figure 1).

    Parameters
    ----------
    models, photograph, camera, rendering, gamma, exposure, exact : as in `fidelity_study`
    down, across : the pixel, as fractions of the image's height and width

    Returns
    -------
    Dataset
        `response` and `swatch`; each method's `estimate`, `response_again`, `swatch_again` and
        `delta_e`; and `truth` if it is known.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import fidelity_loop, fit_rendering, raw_photograph
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> model = sr.Pseudoinverse().fit(camera.capture(garden), garden)
    >>> photograph = raw_photograph(garden, camera, longest=32)
    >>> fidelity_loop([model], photograph, camera, fit_rendering(photograph)).estimate.dims
    ('method', 'wavelength')
    """
    pixel = {"y": int(down * photograph.sizes["y"]), "x": int(across * photograph.sizes["x"])}
    window = {
        dim: slice(max(index - _CONTEXT_RADIUS, 0), index + _CONTEXT_RADIUS)
        for dim, index in pixel.items()
    }
    centre = {dim: index - window[dim].start for dim, index in pixel.items()}
    crop = exposure * photograph["responses"].isel(window)
    response = crop.isel(centre)
    spectra = [
        configured.predict(crop).isel(centre) if model.spatial else configured.predict(response)
        for model in models
        for configured in [_configure_model(model, camera, gamma, exact)]
    ]
    labels = {"method": [model.label for model in models], "wavelength": camera.wavelengths}
    estimate = xr.DataArray(np.array([spectrum.values for spectrum in spectra]), labels)
    reintegrated = multiply_along_dimension(
        estimate, "wavelength", camera.weights.values, ("channel", camera.channels)
    )
    loop = xr.Dataset(
        {
            "response": response,
            "swatch": rendering.apply(response),
            "estimate": estimate / exposure,
            "response_again": reintegrated,
            "swatch_again": rendering.apply(reintegrated),
            "delta_e": compute_response_delta_e(
                reintegrated, response, photograph["to_srgb"].values / exposure
            ),
        }
    )
    return loop.assign(truth=photograph["truth"].isel(pixel)) if "truth" in photograph else loop


def gamma_tradeoff(models: Sequence[Method], camera: Camera, scenes: xr.DataArray) -> xr.Dataset:
    """Return each model's spectral error and colour error at every γ.

    Parameters
    ----------
    models : fitted methods. One that has no γ has the same errors throughout
    camera : the camera that they were trained for
    scenes : spectral images to score on

    Returns
    -------
    Dataset
        `mrae` and the mean fidelity `delta_e`, as (method, gamma). `best` is each model's own γ.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import gamma_tradeoff
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> model = sr.Pseudoinverse().fit(camera.capture(garden), garden)
    >>> errors = gamma_tradeoff([model], camera, garden[::8, ::8]).delta_e
    >>> float(errors.idxmax("gamma")[0])
    1000.0
    """
    gammas, responses = (0.0, *GAMMA_GRID), camera.capture(scenes)
    matrix = fit_colour_matrix(camera)

    def compute_errors(model: Method) -> tuple[float, float]:
        colour = colour_fidelity(model, responses, camera, matrix=matrix)
        return mrae(model.predict(responses), scenes).values.mean(), colour.values.mean()

    results = [
        [compute_errors(model.with_gamma(gamma)) for gamma in gammas]
        if isinstance(model, RidgeMethod)
        else [compute_errors(model)] * len(gammas)
        for model in track_progress("Sweeping γ", models)
    ]
    spectral, colour = np.moveaxis(np.array(results), -1, 0)
    return xr.Dataset(
        {
            "mrae": (("method", "gamma"), spectral),
            "delta_e": (("method", "gamma"), colour),
            "best": ("method", [getattr(model, "gamma_", 0.0) for model in models]),
        },
        {"method": [model.label for model in models], "gamma": list(gammas)},
    )


def _configure_model(model: Method, camera: Camera, gamma: float | None, exact: bool) -> Method:
    model.require_camera(camera)
    if gamma is not None and isinstance(model, RidgeMethod):
        model = model.with_gamma(gamma)
    return ColourExact.around(model, camera) if exact else model
