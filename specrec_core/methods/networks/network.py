"""A trained ONNX network as a `Method`, bound to the camera that it was trained for."""

import json
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.blockwise import Kernel
from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import match_channels, require_wavelengths
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.io.atomic import open_atomic_path
from specrec_core.methods.base import Method
from specrec_core.methods.networks.tiled_inference import (
    map_with_overlap,
    measure_margin,
    open_session,
    predict_tiles,
)
from specrec_core.methods.pairs import Pairs


@dataclass(eq=False)
class Network(Method):
    """An ONNX network from linear (N, channel, H, W) responses to (N, wavelength, H, W) spectra.

    `onnx_` holds its bytes. `margin_` is the overlap of tiles in pixels, which covers the receptive
    field, or None if that field is the entire image. `load_network` makes one from a file.
    """

    camera: Camera | None = field(default=None, kw_only=True)
    name: str = field(default="Network", kw_only=True)

    @property
    def label(self) -> str:
        return self.name

    @property
    def spatial(self) -> bool:
        return True

    def require_camera(self, camera: Camera) -> None:
        super().require_camera(camera)
        if self.camera is not None:
            _require_matching_camera(self.camera.weights, camera, self.label)

    def export(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write an ONNX file. Its metadata records the bands and the camera, for `load_network`.

        Parameters
        ----------
        path : path
            The file is written atomically.
        overwrite : bool
            Whether to replace an existing file.
        """
        import onnx

        self._require_fitted()
        metadata = {
            "wavelengths": self.wavelengths_.tolist(),
            "quantity": self.quantity_,
            "margin": self.margin_,
        }
        if self.camera is not None:
            weights = match_channels(self.camera.weights, self.channels_, "model")
            metadata["weights"] = weights.values.tolist()
        graph = onnx.load_from_string(self.onnx_.tobytes())
        onnx.helper.set_model_props(graph, {"specrec": json.dumps(metadata)})
        with open_atomic_path(path, overwrite) as temporary_path:
            temporary_path.write_bytes(graph.SerializeToString())

    def _load_onnx(self, onnx_bytes: bytes, camera: Camera, quantity: str | None = None) -> Self:
        """Set the fitted attributes from `onnx_bytes`, a network that was trained for `camera`."""
        properties = open_session(onnx_bytes).get_modelmeta().custom_metadata_map
        metadata = json.loads(properties.get("specrec", "{}"))
        if "weights" in metadata:
            coords = {"wavelength": metadata["wavelengths"]}
            weights = xr.DataArray(metadata["weights"], coords, ("wavelength", "channel"))
            _require_matching_camera(weights, camera, self.label)
        if metadata:
            wavelengths = np.array(metadata["wavelengths"])
            require_wavelengths(camera.wavelengths, wavelengths, "camera", "network")
        self.camera, self.onnx_ = camera, np.frombuffer(onnx_bytes, np.uint8)
        self.margin_: int | None = (
            metadata["margin"] if metadata else measure_margin(onnx_bytes, camera)
        )
        self.channels_, self.wavelengths_ = camera.channels, camera.wavelengths
        self.quantity_ = quantity or metadata.get("quantity", "reflectance")
        return self

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        raise ValueError(
            f"{self.label} was loaded from an ONNX file, so it cannot be fitted. "
            "Train an HSCNNR instead."
        )

    def _kernel(self, weights: Array) -> Kernel:
        raise ValueError(f"{self.label} uses neighbouring pixels, so it has no per-pixel kernel.")

    def _predict_weighted(
        self, responses: xr.DataArray, weights: Array, output_coordinate: tuple[str, NDArray]
    ) -> xr.DataArray:
        require_image_dims(tuple(responses.dims), self.label)
        images = responses.transpose(..., "y", "x", "channel")
        dtype = np.float32 if images.dtype == np.float32 else np.float64
        predict = partial(predict_tiles, self.onnx_.tobytes(), self.margin_, weights.astype(dtype))
        values = map_with_overlap(predict, images.data, self.margin_, weights.shape[1], dtype)
        output_dim, labels = output_coordinate
        coords = {key: coord for key, coord in images.coords.items() if "channel" not in coord.dims}
        result = xr.DataArray(
            values, coords | {output_dim: labels}, (*images.dims[:-1], output_dim)
        )
        order = (output_dim if dim == "channel" else dim for dim in responses.dims)
        return result.transpose(*order).rename(None)


def load_network(path: str | os.PathLike, camera: Camera, quantity: str | None = None) -> Network:
    """Load a custom network from an ONNX file.

    Parameters
    ----------
    path : path
        A network from linear N×K×H×W responses to N×bands×H×W spectra, for any H and W.
    camera : Camera
        The camera that it was trained for, on the wavelengths of the network's bands.
    quantity : str, optional
        "reflectance" or "radiance". The default is the file's metadata, or else reflectance.

    Returns
    -------
    model : Network
        Fitted.

    Examples
    --------
    >>> import specrec_core as sr
    >>> camera = sr.load_camera(illuminant="D65")
    >>> sr.pretrained_network(camera).export("custom.onnx", overwrite=True)
    >>> sr.load_network("custom.onnx", camera).label
    'custom'
    """
    import onnx
    from google.protobuf.message import DecodeError

    if quantity not in (None, "reflectance", "radiance"):
        raise ValueError(f"quantity must be 'reflectance' or 'radiance'; got {quantity!r}.")
    try:
        graph = onnx.load(path, format="protobuf")  # also reads any external weight files
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(f"{Path(path).name} is not a valid ONNX network ({error}).") from error
    return Network(name=Path(path).stem)._load_onnx(graph.SerializeToString(), camera, quantity)


def require_image_dims(dims: tuple, label: str) -> None:
    if not {"y", "x"} <= set(dims):
        raise ValueError(
            f"{label} uses neighbouring pixels, so it needs images with 'y' and 'x' dimensions; "
            f"got {dims}. For patches, choose another method."
        )


def _require_matching_camera(trained_weights: xr.DataArray, camera: Camera, label: str) -> None:
    if trained_weights.shape == camera.weights.shape:
        weights = match_channels(trained_weights, camera.channels, "camera")
        has_same_bands = np.allclose(weights["wavelength"], camera.wavelengths)
        if has_same_bands and np.allclose(weights, camera.weights, rtol=0, atol=1e-6):
            return
    raise InputError(
        f"{label} was trained for another camera or illuminant.",
        "Train one for this camera with HSCNNR(camera=camera).fit(camera.capture(cubes), cubes), "
        "which needs the `train` extra.",
        ("camera",),
    )
