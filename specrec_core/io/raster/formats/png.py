"""PNG image backend."""

import struct
import zlib
from pathlib import Path

import numpy as np

from specrec_core.io.checks import FileFormatError, check_image_size
from specrec_core.io.raster.backend_types import ImageBackend, ReadOptions
from specrec_core.io.raster.exif import apply_exif_tags
from specrec_core.io.raster.stored_image import ColourTags, StoredImage

_MAX_PROFILE_BYTES = 2**24


def open_png(path: Path, options: ReadOptions) -> StoredImage:
    from imagecodecs import png_decode

    data = path.read_bytes()
    chunks = _parse_chunks(data)
    pixels = np.atleast_3d(png_decode(data))
    band_count = pixels.shape[2]
    image = StoredImage(
        pixels,
        bit_depth=8 * pixels.itemsize,
        tags=_parse_colour_tags(chunks),
        is_rgb=band_count > 2,
        has_alpha=band_count in (2, 4),
    )
    apply_exif_tags(image, chunks.get(b"eXIf", b""))
    return image


def _parse_chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the chunks by name, without the pixel data. Check the image size in the header."""
    chunks: dict[bytes, bytes] = {}
    offset = 8
    while b"IEND" not in chunks:
        if offset + 12 > len(data):
            raise FileFormatError(
                f"this PNG is cut short: its {len(data):,} bytes have no IEND chunk; copy it again"
            )
        length, name = struct.unpack_from(">I4s", data, offset)
        chunks[name] = b"" if name == b"IDAT" else data[offset + 8 : offset + 8 + length]
        offset += length + 12
        if name == b"IHDR":
            width, height, _, colour_type = struct.unpack_from(">IIBB", chunks[name])
            check_image_size((height, width, 4 if colour_type else 1), in_memory=True)
    return chunks


def _parse_colour_tags(chunks: dict[bytes, bytes]) -> ColourTags:
    tags = ColourTags(cicp=chunks.get(b"cICP"))
    if b"iCCP" in chunks:
        compressed = chunks[b"iCCP"].partition(b"\0")[2][1:]
        tags.icc_profile = zlib.decompressobj().decompress(compressed, _MAX_PROFILE_BYTES)
    if b"cHRM" in chunks and b"sRGB" not in chunks:
        tags.chromaticities = (np.frombuffer(chunks[b"cHRM"], ">u4") / 1e5).tolist()
    if b"sRGB" in chunks:
        tags.declared_transfers = {"sRGB tag": "srgb"}
    elif gamma := int.from_bytes(chunks.get(b"gAMA", b"")):
        tags.declared_transfers = {"gAMA tag": 100_000 / gamma}
    return tags


IMAGE_BACKEND = ImageBackend(
    "PNG",
    can_open=lambda signature: signature.magic.startswith(b"\x89PNG"),
    open=open_png,
    directory_suffixes=(".png",),
)
