"""The list of image formats, and dispatch to the one that opens a file."""

import re
from pathlib import Path
from typing import cast

from specrec_core.io.backend import find_backend
from specrec_core.io.checks import MAX_BANDS, FileFormatError, check_limit, wrap_read_errors
from specrec_core.io.raster.backend_types import FileSignature, ImageBackend
from specrec_core.io.raster.formats import bmp, camera_raw, jpeg, matlab_numpy, png, tiff

# The first match wins. Many raw files begin with TIFF's magic number.
IMAGE_BACKENDS = (
    camera_raw.IMAGE_BACKEND,
    matlab_numpy.IMAGE_BACKEND,
    png.IMAGE_BACKEND,
    jpeg.IMAGE_BACKEND,
    tiff.IMAGE_BACKEND,
    bmp.IMAGE_BACKEND,
)
_UNSUPPORTED_FORMATS = {
    b"....ftyp(hei[cxms]|hev[cx]|m[is]f1)": "HEIC",
    b"....ftypavi[fs]": "AVIF",
    b"RIFF....WEBP": "WebP",
    rb"\xff\x0a|....JXL ": "JPEG XL",
    b"....jP  ": "JPEG 2000",
    b"8BPS": "Photoshop",
    b"GIF8": "GIF",
    rb"v/1\x01": "OpenEXR",
    b"FOVb": "Sigma raw",
}


def select_image_backend(path: Path) -> ImageBackend:
    """Return the backend that can open `path`, or raise FileFormatError."""
    with path.open("rb") as file:
        signature = FileSignature(path.suffix.lower(), file.read(12))
    if backend := find_backend(IMAGE_BACKENDS, signature):
        return cast(ImageBackend, backend)
    for pattern, name in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, signature.magic, re.DOTALL):
            raise FileFormatError(
                f"its format is {name}, which is not supported; "
                "export it as 16-bit TIFF, PNG or JPEG"
            )
    names = ", ".join(backend.name for backend in IMAGE_BACKENDS)
    raise FileFormatError(
        f"it is not in a supported image format ({names}); "
        "export it as 16-bit TIFF from the program that made it"
    )


def list_image_files(directory: Path) -> list[Path]:
    """Return the images in `directory` in natural sort order: band_2 before band_10."""
    suffixes = {suffix for backend in IMAGE_BACKENDS for suffix in backend.directory_suffixes}
    files = [
        file
        for file in directory.iterdir()
        if file.suffix.lower() in suffixes and not file.name.startswith(".")
    ]
    with wrap_read_errors(directory):
        check_limit(len(files), MAX_BANDS, "images")
        if not files:
            names = ", ".join(b.name for b in IMAGE_BACKENDS if b.directory_suffixes)
            raise FileFormatError(f"it contains no image files ({names}); export them as TIFF")
    return sorted(
        files,
        key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.lower()),
    )
