"""Reading of camera images as linear values."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from specrec_core.io.checks import FilePath, wrap_read_errors
from specrec_core.io.metadata import SpectralMetadata, build_source_attrs
from specrec_core.io.raster.backend_types import ReadOptions
from specrec_core.io.raster.block_reading import Layer, check_last_layer, stack_layers
from specrec_core.io.raster.image_backends import list_image_files, select_image_backend
from specrec_core.io.raster.linearization import drop_overridden_gain, make_linear_layer
from specrec_core.io.raster.primaries import detect_primaries
from specrec_core.io.raster.stored_image import StoredImage

_SINGLE_FILE_ATTRS = ("white", "matrix", "provenance")


def read_image(
    path: FilePath | Sequence[FilePath],
    *,
    lazy: bool = False,
    transfer: str | float | None = None,
    scale: str | float | None = None,
    alpha: str | None = None,
    variable: str | None = None,
    band_axis: str | None = None,
) -> xr.DataArray:
    """Read a photograph as linear float32 (y, x, channel), on which full scale is 1.

    Parameters
    ----------
    path
        A PNG, JPEG, TIFF, BMP, camera raw, MATLAB or NumPy file. Several files, or a directory
        of them, are stacked as channels.
    lazy
        Return Dask chunks of whole rows, about a megapixel each.
    transfer
        The transfer function to invert: "linear", "srgb", "bt709" or a gamma such as 2.2. The
        default is the file's tag, or else sRGB for 8-bit files and linear for deeper ones.
    scale
        The stored value that means 1, such as 4095 for 12 bits in a 16-bit file.
    alpha
        "drop" the last band of an RGBA file, or keep it as a "channel".
    variable
        Which array of a MATLAB file to read.
    band_axis
        Whether the channels of a MATLAB or NumPy array are its "first" or "last" axis.

    Returns
    -------
    xarray.DataArray
        Pixels in display orientation, not white-balanced, with NaN for missing values.
        `attrs["inferred"]` lists the inferred choices. `paths`, `channels_per_file`, `transfer`,
        `transfer_source` and `orientation` have an entry for each file. Where known, there are
        also `exposure`, `primaries`, `saturation`, `white` and `matrix`: see docs/images.md.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from PIL import Image
    >>> Image.new("RGB", (6, 4), (188, 188, 188)).save("grey.png")
    >>> image = sr.read_image("grey.png")
    >>> image.shape, round(float(image.mean()), 2), image.attrs["transfer"]
    ((4, 6, 3), 0.5, ['srgb'])
    """
    paths = _expand_paths(path)
    overrides: dict[str, Any] = {
        "transfer": transfer,
        "scale": scale,
        "alpha": alpha,
        "variable": variable,
        "band_axis": band_axis,
    }
    options = ReadOptions(lazy=lazy, **overrides)
    metadata = SpectralMetadata(attrs=build_source_attrs(paths[0], **overrides))
    layers: list[Layer] = []
    file_attrs: list[dict[str, list[Any]]] = []
    saturations: list[Any] = []
    for file in paths:
        with wrap_read_errors(file):
            stored, layer, attrs = _open_image_file(file, options)
            layers.append(layer)
            check_last_layer(layers, lazy)
        file_attrs.append(attrs)
        metadata.notes += stored.metadata.notes
        saturations.append(stored.metadata.attrs.get("saturation"))

    if None not in saturations:
        metadata.attrs["saturation"] = min(saturations)
    for key in file_attrs[0]:
        if all(key in attrs for attrs in file_attrs):
            metadata.attrs[key] = [value for attrs in file_attrs for value in attrs[key]]
    image = stack_layers(layers, "channel", lazy)
    if len(paths) > 1:
        metadata.notes.append(f"channels: {', '.join(file.name for file in paths)}")
    elif stored.is_rgb and layer.band_count == 3:
        image = image.assign_coords(channel=["R", "G", "B"])
        declared = stored.metadata.attrs
        metadata.attrs |= {key: declared[key] for key in _SINGLE_FILE_ATTRS if key in declared}
        _add_sidecar_white_point(paths[0], metadata)
    return image.assign_attrs(metadata.build_attrs())


def _expand_paths(path: FilePath | Sequence[FilePath]) -> list[Path]:
    """Return `path` as a list of files, with each directory replaced by its images."""
    items = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(item) for item in path]
    if not items:
        raise ValueError(f"path must be one file, or several to stack as channels; got {path!r}.")
    return [
        file for item in items for file in (list_image_files(item) if item.is_dir() else [item])
    ]


def _open_image_file(
    path: Path, options: ReadOptions
) -> tuple[StoredImage, Layer, dict[str, list[Any]]]:
    """Return the stored image, its linear layer, and its entries of the per-file attributes."""
    backend = select_image_backend(path)
    stored = backend.open(path, options)
    drop_overridden_gain(stored, options.scale)
    layer, transfer = make_linear_layer(path, stored, options)
    attrs: dict[str, list[Any]] = {
        "paths": [str(layer.path)],
        "channels_per_file": [layer.band_count],
        "transfer": [transfer.name],
        "transfer_source": [transfer.source],
        "orientation": [stored.orientation if 2 <= stored.orientation <= 8 else 1],
    }
    if backend.read_exposure and (exposure := backend.read_exposure(path)) is not None:
        attrs["exposure"] = [exposure]
    is_rgb = stored.is_rgb and layer.band_count == 3
    if is_rgb and (primaries := detect_primaries(stored.tags, transfer.name)) is not None:
        attrs["primaries"] = primaries.ravel().tolist()
    return stored, layer, attrs


def _add_sidecar_white_point(path: Path, metadata: SpectralMetadata) -> None:
    """Set `white` from a JSON file with the same stem as `path`, as INTEL-TAU provides."""
    sidecar = path.with_suffix(".json")
    if sidecar.is_file() and b"illuminant_color_raw" in (data := sidecar.read_bytes()):
        with wrap_read_errors(sidecar):
            red, green, blue = map(float, json.loads(data)["illuminant_color_raw"])
        metadata.attrs["white"] = [red, green, blue]
        metadata.notes.append(f"white: from {sidecar.name}")
