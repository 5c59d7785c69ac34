"""The records that each module in `formats` provides, and the arguments that they receive."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from specrec_core.io.backend import Backend
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.stored_image import StoredImage

type OpenedCube = tuple[xr.DataArray, SpectralMetadata]  # float32, (..., y, x, wavelength)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `read_image` and `read_cube` that affect decoding."""

    lazy: bool = False
    transfer: str | float | None = None
    scale: str | float | None = None
    alpha: str | None = None
    variable: str | None = None
    band_axis: str | None = None
    band_count: int | None = None  # The length of `wavelengths`, if that is a list.
    missing_chunks: str | None = None


class FileSignature(NamedTuple):
    suffix: str  # In lower case.
    magic: bytes  # The first 12 bytes.


@dataclass(frozen=True)
class ImageBackend(Backend[FileSignature, Callable[[Path, ReadOptions], StoredImage]]):
    """A format of `read_image`. A directory is searched for files with `directory_suffixes`."""

    directory_suffixes: tuple[str, ...] = ()
    read_exposure: Callable[[Path], float | None] | None = None


@dataclass(frozen=True)
class CubeWriter:
    """A format of `write_cube`. `write(cube, path, attrs, overwrite)` must be atomic."""

    suffixes: tuple[str, ...]
    write: Callable[[xr.DataArray, Path, dict[str, str], bool], None]
    supports_scenes: bool = False


@dataclass(frozen=True)
class CubeBackend(Backend[Path, Callable[[Path, ReadOptions], OpenedCube]]):
    """A format of `read_cube`, and of `write_cube` if it has a `writer`."""

    writer: CubeWriter | None = None
