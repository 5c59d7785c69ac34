"""Reading of the attributes and arrays of an untrusted HDF5 model file.

As a script, it reads the file that its argument names and writes the result to stdout as .npz.
"""

import faulthandler
import io
import sys
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

_BASE_TIMEOUT_SECONDS, _MIN_BYTES_PER_SECOND = 4, 20e6


def read_contents(stream: BinaryIO) -> dict[str, Any]:
    """Return `specrec_format`, `model` and each array by name, or {} for any other HDF5 file."""
    remaining_bytes = stream.seek(0, io.SEEK_END)
    with h5py.File(stream) as file:
        if "specrec_format" not in file.attrs:
            return {}
        contents = {name: np.asarray(file.attrs[name]) for name in ("specrec_format", "model")}
        for name in file:
            # HDF5 can link to other files, and can declare far more data than it stores.
            if not isinstance(file.get(name, getlink=True), h5py.HardLink):
                raise ValueError(f"{name} must be a dataset; got a link.")
            array = file[name]
            if array.attrs.get("CLASS") == b"DIMENSION_SCALE":
                continue
            remaining_bytes -= array.nbytes
            is_in_file = not (array.external or array.is_virtual or remaining_bytes < 0)
            if not is_in_file or array.dtype.kind not in "iuf":
                raise ValueError(f"{name} must be a numeric array that is stored in this file.")
            contents[name] = array[...]
    return contents


if __name__ == "__main__":
    path, archive = Path(sys.argv[1]), io.BytesIO()
    timeout = _BASE_TIMEOUT_SECONDS + path.stat().st_size / _MIN_BYTES_PER_SECOND
    faulthandler.dump_traceback_later(timeout, exit=True)
    with path.open("rb") as source:
        np.savez(archive, allow_pickle=False, **read_contents(source))
    faulthandler.cancel_dump_traceback_later()
    sys.stdout.buffer.write(archive.getbuffer())
