"""Loader for the built-in sRGB photographs."""

import numpy as np
import xarray as xr

from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import decode_srgb
from specrec_core.fidelity import compute_response_to_srgb
from specrec_data import DATA_DIRECTORY

PHOTOGRAPHS = ("coffee", "chelsea", "rocket")


def load_photograph(name: str, camera: Camera) -> xr.DataArray:
    """Load a built-in sRGB photograph, mapped into a camera's linear space. It is not raw data.

    Parameters
    ----------
    name : {"coffee", "chelsea", "rocket"}
    camera : Camera
        It must have three channels.

    Returns
    -------
    DataArray (y, x, channel)

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_photograph("coffee", sr.load_camera()).shape
    (256, 384, 3)
    """
    from PIL import Image

    if name not in PHOTOGRAPHS:
        raise ValueError(f"Unknown photograph {name!r}. Choose from {', '.join(PHOTOGRAPHS)}.")
    if len(camera.channels) != 3:
        raise ValueError(
            f"camera must have 3 channels for a photograph; got {len(camera.channels)}."
        )
    with Image.open(DATA_DIRECTORY / "photographs" / f"{name}.png") as file:
        linear_srgb = decode_srgb(np.asarray(file) / 255)
    image = xr.DataArray(linear_srgb, {"channel": camera.channels}, ("y", "x", "channel"), name)
    responses = linear_srgb @ np.linalg.inv(compute_response_to_srgb(image, camera))
    origin = "an sRGB photograph mapped into the camera's linear space"
    return image.copy(data=responses.astype(np.float32)).assign_attrs(origin=origin)
