"""BMP image backend."""

from pathlib import Path

import numpy as np

from specrec_core.io.checks import check_image_size
from specrec_core.io.raster.backend_types import ImageBackend, ReadOptions
from specrec_core.io.raster.stored_image import StoredImage


def open_bmp(path: Path, options: ReadOptions) -> StoredImage:
    from PIL.BmpImagePlugin import BmpImageFile

    with BmpImageFile(path) as file:
        check_image_size((file.height, file.width, 4), in_memory=True)
        mode = {"1": "L", "P": "RGB"}.get(file.mode, file.mode)
        pixels = np.atleast_3d(np.asarray(file.convert(mode)))
        return StoredImage(pixels, bit_depth=8, is_rgb=mode != "L", has_alpha=mode == "RGBA")


IMAGE_BACKEND = ImageBackend(
    "BMP",
    can_open=lambda signature: signature.magic.startswith(b"BM"),
    open=open_bmp,
    directory_suffixes=(".bmp",),
)
