"""Cube backend for a directory with one greyscale image per band, such as a CAVE scene."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from specrec_core.io.checks import FileFormatError, wrap_read_errors
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import CubeBackend, OpenedCube, ReadOptions
from specrec_core.io.raster.block_reading import (
    Layer,
    check_last_layer,
    read_sample_rows,
    stack_layers,
)
from specrec_core.io.raster.image_backends import list_image_files, select_image_backend
from specrec_core.io.raster.linearization import drop_overridden_gain, make_cube_layer
from specrec_core.io.raster.stored_image import ColourTags, StoredImage
from specrec_core.spectra import VISIBLE

_CAVE_FILE_NAME = re.compile(r".*_ms_\d\d\.png", re.IGNORECASE)


def open_band_directory(path: Path, options: ReadOptions) -> OpenedCube:
    if (path / path.name).is_dir():
        path /= path.name  # CAVE archives extract to a nested directory of the same name.
    files = list_image_files(path)
    metadata = SpectralMetadata()
    if cave_files := [file for file in files if _CAVE_FILE_NAME.fullmatch(file.name)]:
        if missing := set(range(1, 32)) - {int(file.stem[-2:]) for file in cave_files}:
            raise FileFormatError(
                f"a CAVE scene has bands 01 to 31, and {min(missing):02} is missing"
            )
        files, metadata.wavelengths = cave_files, np.asarray(VISIBLE, dtype=float)
        metadata.quantity, metadata.scale = "reflectance", 1.0
        metadata.notes.append("wavelengths: 400–700 nm (CAVE)")
    elif (wavelengths := _parse_file_name_wavelengths(files)) is not None:
        metadata.wavelengths = wavelengths
        metadata.notes.append("wavelengths: from the file names")
    layers: list[Layer] = []
    integer_flags = set()
    for file in files:
        with wrap_read_errors(file):
            image = select_image_backend(file).open(file, ReadOptions())
            drop_overridden_gain(image, options.scale)
            if cave_files:  # `watercolors` is tagged sRGB, but its chart's grey ramp is linear.
                image.tags = ColourTags(declared_transfers={"CAVE": "linear"})
            _check_greyscale(image)
            integer_flags.add(image.is_normalized_integer)
            if len(integer_flags) > 1:
                raise FileFormatError(
                    "the bands mix integer and floating-point images; export them with one type"
                )
            layer = make_cube_layer(file, image, replace(options, alpha="drop"))
            convert = partial(_convert_first_band, layer.convert)
            layers.append(replace(layer, convert=convert, band_count=1))
            check_last_layer(layers, options.lazy)
            metadata.notes += image.metadata.notes
            metadata.attrs |= image.metadata.attrs
            metadata.quantity = metadata.quantity or image.metadata.quantity
            metadata.scale = metadata.scale or image.metadata.scale
    return stack_layers(layers, "wavelength", options.lazy), metadata


def _check_greyscale(image: StoredImage) -> None:
    colours = read_sample_rows(image.rows)[..., : image.rows.shape[2] - image.has_alpha]
    if np.ptp(colours, axis=2).any():
        raise FileFormatError(
            "it is a colour image, but each band must be greyscale; move it out of the directory"
        )


def _convert_first_band(
    convert: Callable[[np.ndarray], np.ndarray], stored: np.ndarray
) -> np.ndarray:
    return convert(stored[..., :1])


def _parse_file_name_wavelengths(files: list[Path]) -> np.ndarray | None:
    """Parse names such as `scan_01_450nm` or `450`. Return None for frame counters."""
    for pattern in (r"(\d+(?:\.\d+)?)[ _]?nm", r"(?<!\d)([1-9]\d{2,3})$"):
        matches = [re.search(pattern, file.stem, re.IGNORECASE) for file in files]
        numbers = np.array([float(match[1]) if match else np.nan for match in matches])
        is_spaced = len(files) > 1 and np.diff(np.sort(numbers)).min() > 1 and numbers.min() < 780
        if np.isfinite(numbers).all() and ("nm" in pattern or is_spaced):
            return numbers
    return None


CUBE_BACKEND = CubeBackend(
    "directory of band images", can_open=Path.is_dir, open=open_band_directory
)
