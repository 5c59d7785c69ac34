"""JPEG image backend."""

from pathlib import Path

import numpy as np

from specrec_core.io.checks import FileFormatError, check_image_size
from specrec_core.io.raster.backend_types import ImageBackend, ReadOptions
from specrec_core.io.raster.exif import EXIF_IFD, EXPOSURE_TAGS, apply_exif_tags, compute_exposure
from specrec_core.io.raster.stored_image import ColourTags, StoredImage


def open_jpeg(path: Path, options: ReadOptions) -> StoredImage:
    # Image.open has a pixel limit below the resolution of a medium-format camera.
    from PIL.JpegImagePlugin import JpegImageFile

    with JpegImageFile(path) as file:
        check_image_size((file.height, file.width, len(file.getbands())), in_memory=True)
        if file.mode not in ("L", "RGB"):
            raise FileFormatError(
                f"its colour mode must be RGB or greyscale, but is {file.mode}; export it as RGB"
            )
        image = StoredImage(
            np.atleast_3d(np.asarray(file)),
            bit_depth=8,
            tags=ColourTags(icc_profile=file.info.get("icc_profile")),
            is_rgb=file.mode == "RGB",
        )
        apply_exif_tags(image, file.info.get("exif", b""))
        return image


def read_jpeg_exposure(path: Path) -> float | None:
    from PIL.JpegImagePlugin import JpegImageFile

    with JpegImageFile(path) as file:
        tags = file.getexif().get_ifd(EXIF_IFD)
    return compute_exposure(*(tags.get(code, 0) for code in EXPOSURE_TAGS.values()))


IMAGE_BACKEND = ImageBackend(
    "JPEG",
    can_open=lambda signature: signature.magic.startswith(b"\xff\xd8\xff"),
    open=open_jpeg,
    directory_suffixes=(".jpg", ".jpeg"),
    read_exposure=read_jpeg_exposure,
)
