"""Reading and writing of model files: netCDF-4 followed by its SHA-256 (see docs/methods.md)."""

import hashlib
import io
import json
import subprocess
import sys
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from specrec_core.io.atomic import open_atomic_path
from specrec_core.serialization.encoding import Arrays

FORMAT_VERSION = 3
_MAX_FILE_BYTES = 10**9
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_CHECKSUM_PREFIX = b"\nspecrec sha256 "
_TRAILER_BYTES = len(_CHECKSUM_PREFIX) + 64


class ModelFile(NamedTuple):
    format_version: int
    description: str  # JSON
    arrays: Arrays


def write_model_file(
    path: str | PathLike, description: Any, arrays: Arrays, overwrite: bool
) -> None:
    import h5netcdf

    # Built in memory, because a full disk crashes HDF5. xarray cannot do that with a Dask cluster.
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        file.attrs.update(
            specrec_format=FORMAT_VERSION,
            specrec_version=version("specrec"),
            model=json.dumps(description),
        )
        for name, array in arrays.items():
            dimensions = {f"{name}.{axis}": size for axis, size in enumerate(array.shape)}
            file.dimensions.update(dimensions)
            file.create_variable(name, tuple(dimensions), array.dtype, array)
    content = buffer.getbuffer()
    if (size := len(content) + _TRAILER_BYTES) > _MAX_FILE_BYTES:
        raise ValueError(f"{_describe_size_limit(size)} Fit the model on fewer samples.")
    with open_atomic_path(path, overwrite) as temporary_path, temporary_path.open("wb") as stream:
        stream.writelines([content, _compute_trailer(content)])


def read_model_file(path: Path) -> ModelFile:
    with path.open("rb") as stream:
        if stream.read(len(_HDF5_SIGNATURE)) != _HDF5_SIGNATURE:
            raise make_invalid_file_error(path)
        if (size := stream.seek(0, io.SEEK_END)) > _MAX_FILE_BYTES:
            raise ValueError(f"{path.name} is not a specrec model. {_describe_size_limit(size)}")
        stream.seek(max(size - _TRAILER_BYTES, 0))
        has_checksum = stream.read().startswith(_CHECKSUM_PREFIX)
    try:
        contents = _read_with_checksum(path) if has_checksum else _read_in_subprocess(path)
        format_version = int(contents.pop("specrec_format").item())
        description = str(contents.pop("model"))
    except Exception as error:  # h5py raises errors of nearly every class
        raise make_invalid_file_error(path) from error
    if format_version > FORMAT_VERSION:
        raise ValueError(
            f"{path.name} has model format {format_version}, and this specrec reads formats up to "
            f"{FORMAT_VERSION}. Upgrade specrec."
        )
    if format_version != 1 and not has_checksum:
        raise make_invalid_file_error(path)
    return ModelFile(format_version, description, contents)


def make_invalid_file_error(path: Path) -> ValueError:
    return ValueError(
        f"{path.name} is not a valid specrec model: it is damaged, or is another kind of file. "
        "If it is a model, copy it again from its source, or fit it again."
    )


def _read_with_checksum(path: Path) -> dict[str, Any]:
    from specrec_core.serialization.hdf5_arrays import read_contents

    content = path.read_bytes()
    if content[-_TRAILER_BYTES:] != _compute_trailer(memoryview(content)[:-_TRAILER_BYTES]):
        raise ValueError(f"The SHA-256 of {path.name} does not match its content.")
    return read_contents(io.BytesIO(content))


def _read_in_subprocess(path: Path) -> dict[str, Any]:
    """Read format 1, which has no checksum. HDF5 can hang or crash on a damaged file."""
    command: list[Any] = [sys.executable, "-P", Path(__file__).with_name("hdf5_arrays.py"), path]
    return dict(np.load(io.BytesIO(subprocess.check_output(command, stderr=subprocess.PIPE))))


def _compute_trailer(content: memoryview) -> bytes:
    return _CHECKSUM_PREFIX + hashlib.sha256(content).hexdigest().encode()


def _describe_size_limit(size: int) -> str:
    return f"A model file must be <= {_MAX_FILE_BYTES / 1e9:g} GB; got {size / 1e9:.1f} GB."
