"""Relighting of reconstructed scenes, and metamer sampling for one pixel."""

import numpy as np
import xarray as xr

from specrec_core._utils.blockwise import apply_in_blocks, multiply_along_dimension
from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import (
    RGB_COORD,
    SRGB_TO_XYZ,
    XYZ_COORD,
    compute_relative_xyz_to_srgb,
    compute_relative_xyz_weights,
    compute_srgb_weights,
    get_reflectance_wavelengths,
    make_lab_converter,
    to_lab,
)
from specrec_core.colour.difference import select_delta_e_kernel
from specrec_core.colour.illuminants import Illuminant, compute_illuminant_power
from specrec_core.colour.rendering import encode_srgb_uint8, to_srgb
from specrec_core.equations import Array
from specrec_core.fidelity import compute_response_to_srgb
from specrec_core.methods.base import Method
from specrec_core.metrics import colour_accuracy

RELIGHTING_METHODS = ["reconstruction", "white balance"]


def scene_colours(scene: xr.DataArray, illuminant: Illuminant = "D65") -> xr.Dataset:
    """Return `scene` with its true colours under `illuminant`.

    Parameters
    ----------
    scene : (y, x, wavelength) reflectances
    illuminant : an illuminant's name or spectrum

    Returns
    -------
    Dataset
        `reflectance`, CIELAB as `lab_values`, and the 8-bit sRGB `picture`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import scene_colours
    >>> scene_colours(sr.load_scene("garden"), "A").picture.dims
    ('y', 'x', 'rgb')
    """
    scene = scene.transpose("y", "x", "wavelength")
    weights = compute_srgb_weights(get_reflectance_wavelengths(scene), illuminant)
    linear = multiply_along_dimension(scene, "wavelength", weights, RGB_COORD)
    colours = {"lab_values": to_lab(scene, illuminant), "picture": encode_srgb_uint8(linear)}
    return xr.Dataset({"reflectance": scene, **colours})


def compute_delta_e_map(
    values: xr.DataArray, to_relative_xyz: Array, true_lab: xr.DataArray
) -> Array:
    """Return ΔE2000 from `true_lab`. `values @ to_relative_xyz` is XYZ divided by the white."""
    pixel_count = true_lab.size // 3
    convert_to_lab = make_lab_converter(to_relative_xyz, pixel_count)
    compute_delta_e = select_delta_e_kernel(2000, pixel_count)

    def compute_block(rows: Array, lab: Array, out: Array) -> None:
        compute_delta_e(convert_to_lab(rows), lab, out)

    return apply_in_blocks(compute_block, values.values, true_lab.values, width=None)


def reconstruct(model: Method, camera: Camera, scene: xr.DataArray) -> xr.Dataset:
    """Capture `scene` with `camera`, and estimate its spectra from the responses.

    Parameters
    ----------
    model : a fitted method
    camera : the camera that it was trained for
    scene : (y, x, wavelength) reflectances

    Returns
    -------
    Dataset
        `truth`, `responses`, `estimate`, and the camera's matrix `to_srgb`.
    """
    responses = camera.capture(scene.transpose("y", "x", "wavelength"))
    response_to_srgb = (("channel", "rgb"), compute_response_to_srgb(responses, camera))
    estimate = model.predict(responses)
    return xr.Dataset(
        {"truth": scene, "responses": responses, "estimate": estimate, "to_srgb": response_to_srgb}
    )


def relighting_study(reconstruction: xr.Dataset, lamp: Illuminant) -> xr.Dataset:
    """Relight a scene from its estimated spectra and by white balance, and score both.

    White balance scales the photograph's XYZ to the white of `lamp`.

    Parameters
    ----------
    reconstruction : the result of `reconstruct`
    lamp : the new illuminant's name or spectrum

    Returns
    -------
    Dataset
        The true `picture` and the `relit` one for each `way`, chromatically adapted to `lamp`, and
        `delta_e` (way, y, x) as ΔE2000.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import reconstruct, relighting_study
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> model = sr.Pseudoinverse().fit(camera.capture(garden), garden)
    >>> study = relighting_study(reconstruct(model, camera, garden), "A")
    >>> study.delta_e.mean(("y", "x")).idxmin().item()
    'reconstruction'
    """
    truth = scene_colours(reconstruction["truth"], lamp)
    wavelengths = get_reflectance_wavelengths(reconstruction["estimate"])
    response_to_xyz = reconstruction["to_srgb"].values @ SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=0)
    weights = compute_relative_xyz_weights(wavelengths, lamp)
    predictions = [
        multiply_along_dimension(reconstruction["estimate"], "wavelength", weights, XYZ_COORD),
        multiply_along_dimension(
            reconstruction["responses"], "channel", response_to_xyz, XYZ_COORD
        ),
    ]
    xyz_to_srgb = compute_relative_xyz_to_srgb(wavelengths, lamp)
    images = [
        encode_srgb_uint8(multiply_along_dimension(xyz, "xyz", xyz_to_srgb, RGB_COORD)).values
        for xyz in predictions
    ]
    maps = [compute_delta_e_map(xyz, np.eye(3), truth["lab_values"]) for xyz in predictions]
    return xr.Dataset(
        {
            "picture": truth["picture"],
            "relit": (("way", "y", "x", "rgb"), images),
            "delta_e": (("way", "y", "x"), maps),
        },
        {"way": RELIGHTING_METHODS},
    )


def metamer_study(
    model: Method,
    camera: Camera,
    scene: xr.DataArray,
    lamp: Illuminant,
    down: float = 0.5,
    across: float = 0.5,
    draws: int = 16,
    seed: int = 0,
) -> xr.Dataset:
    """Sample spectra that give one pixel's response, and compute their colours under `lamp`.

    Parameters
    ----------
    model : a fitted `Auto`, or another method that has its `sample`
    camera : the camera that it was trained for
    scene : (y, x, wavelength) reflectances
    lamp : the new illuminant's name or spectrum
    down, across : the pixel, as fractions of the scene's height and width
    draws, seed : the number of spectra to sample, and the random seed

    Returns
    -------
    Dataset
        `truth`, `estimate`, `metamers`, their colours `as_photographed` and `under_lamp`, their
        `delta_e` from the truth under the lamp, and the `lamp` spectrum.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import metamer_study
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden")
    >>> model = sr.experiments.fit_on_chart("auto", camera, sr.load_reflectances("colorchecker24"))
    >>> metamer_study(model, camera, garden, "A", draws=4).metamers.shape
    (4, 31)
    """
    if not hasattr(model, "sample"):
        raise TypeError(f"model must have a `sample` method, as Auto does; got {model.label}.")
    truth = scene.isel(y=int(down * scene.sizes["y"]), x=int(across * scene.sizes["x"]))
    response = camera.capture(truth)
    spectra = model.sample(response, draws, seed).transpose("draw", "wavelength")
    linear_srgb = (
        spectra.values @ camera.weights.values @ compute_response_to_srgb(response, camera)
    )
    power = compute_illuminant_power(lamp, camera.wavelengths)
    return xr.Dataset(
        {
            "truth": truth,
            "estimate": model.predict(response),
            "metamers": spectra,
            "as_photographed": encode_srgb_uint8(xr.DataArray(linear_srgb, dims=("draw", "rgb")))
            / 255,
            "under_lamp": to_srgb(spectra, lamp),
            "delta_e": colour_accuracy(spectra, truth, lamp),
            "lamp": ("wavelength", power / power.max()),
        }
    )
