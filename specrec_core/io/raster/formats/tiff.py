"""TIFF backends for images and cubes."""

import json
import math
import struct
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.io.atomic import open_atomic_path
from specrec_core.io.checks import FileFormatError, check_image_size, check_limit, check_memory
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import (
    CubeBackend,
    CubeWriter,
    ImageBackend,
    OpenedCube,
    ReadOptions,
)
from specrec_core.io.raster.band_detection import find_band_axis
from specrec_core.io.raster.block_reading import RowSource, stack_layers
from specrec_core.io.raster.block_writing import write_band_sequential, write_pixel_interleaved
from specrec_core.io.raster.exif import EXPOSURE_TAGS, compute_exposure, parse_exif_transfer
from specrec_core.io.raster.gdal_metadata import (
    BandItems,
    list_gdal_wavelength_labels,
    parse_gdal_packing,
    read_gdal_band_items,
)
from specrec_core.io.raster.linearization import drop_overridden_gain, make_cube_layer
from specrec_core.io.raster.packing import parse_description
from specrec_core.io.raster.stored_image import ColourTags, StoredImage
from specrec_core.io.raster.tiff_rows import TiffRows, get_segment_shape, open_tiff_file
from specrec_core.io.vocabulary import detect_units
from specrec_core.io.wavelengths import parse_label_numbers

TIFF_SUFFIXES = (".tif", ".tiff")
_MAX_PAGES = 50_000
# Each block decodes the strips that it overlaps, so larger strips are decoded once, on opening.
_MAX_LAZY_STRIP_PIXELS = 2**23
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6  # Photometric codes.
_JPEG_COMPRESSIONS = (6, 7)
_CHROMATICITY_TAGS = ("WhitePoint", "PrimaryChromaticities")


def open_tiff(path: Path, options: ReadOptions) -> StoredImage:
    with open_tiff_file(path) as file:
        pages = _select_image_pages(file)
        first_page = pages[0]
        photometric = _get_decoded_photometric(first_page)
        band_count = first_page.samplesperpixel * len(pages)
        shape = (first_page.imagelength, first_page.imagewidth, band_count)
        page_indices = [page.index for page in pages]
        rows: RowSource = TiffRows(path.absolute(), page_indices, shape, first_page.dtype)
        is_json = first_page.description.startswith('{"')
        description = json.loads(first_page.description) if is_json else {}
        band_items = read_gdal_band_items(pages)
        metadata = _parse_metadata(file, pages, description, band_items)
        packing = parse_gdal_packing(band_items, first_page.tags.valueof("GDAL_NODATA"), metadata)
        bit_depth = first_page.bitspersample if isinstance(first_page.bitspersample, int) else 8

        has_page_per_row = _has_page_per_row(first_page, description, metadata, options.band_count)
        has_large_strips = (
            not first_page.is_final
            and get_segment_shape(first_page)[0] * shape[1] > _MAX_LAZY_STRIP_PIXELS
        )
        if has_page_per_row or has_large_strips or photometric in (_MIN_IS_WHITE, _PALETTE):
            check_memory(math.prod(shape))
            pixels = rows[:]
            if has_page_per_row:
                pixels = pixels.transpose(2, 0, 1)
                metadata.notes.append("bands: along the last axis")
            if photometric == _MIN_IS_WHITE:
                pixels = (1 if pixels.dtype.kind == "f" else 2**bit_depth - 1) - pixels
            if photometric == _PALETTE:
                pixels, bit_depth = (first_page.colormap.T >> 8).astype(np.uint8)[pixels[..., 0]], 8
            rows = pixels
        check_image_size(rows.shape, in_memory=False)
        tags = _read_colour_tags(first_page)
        if packing.gain is not None or (metadata.scale and not first_page.iccprofile):
            tags = ColourTags(declared_transfers={"scale stated in the file": "linear"})
        return StoredImage(
            rows,
            bit_depth,
            metadata,
            tags,
            is_rgb=photometric in (_RGB, _PALETTE),
            has_alpha=len(pages) == 1 and first_page.extrasamples[-1:] in ((1,), (2,)),
            orientation=int(first_page.tags.valueof("Orientation", 1)),
            packing=packing,
        )


def open_tiff_cube(path: Path, options: ReadOptions) -> OpenedCube:
    image = open_tiff(path, options)
    if image.is_rgb and image.rows.shape[2] == 3:
        raise FileFormatError("it is an RGB photograph, not a spectral cube", "use read_image()")
    drop_overridden_gain(image, options.scale)
    layer = make_cube_layer(path, image, replace(options, alpha="channel"))
    return stack_layers([layer], "wavelength", options.lazy), image.metadata


def read_tiff_exposure(path: Path) -> float | None:
    with open_tiff_file(path) as file:
        tags = file.pages.first.tags.valueof("ExifTag", {})
    return compute_exposure(*(tags.get(name, 0) for name in EXPOSURE_TAGS))


def _select_image_pages(file: Any) -> list[Any]:
    """Return the full-resolution pages, after checking that they are complete and consistent."""
    check_limit(len(file.pages), _MAX_PAGES, "pages")
    pages = [page for page in file.pages if not (page.is_reduced or page.is_mask)]
    if not pages:
        raise FileFormatError(
            "it contains only a preview, or is cut short; a raw file needs its original suffix"
        )
    largest = max(pages, key=lambda page: page.size)
    shape = (largest.imagelength, largest.imagewidth, largest.samplesperpixel)
    check_image_size(shape, in_memory=False)
    if not largest.is_final:
        check_memory(math.prod(get_segment_shape(largest)) * largest.shaped[-1])
    handle = file.filehandle
    handle.seek(file.pages.next_page_offset)
    (next_page_offset,) = struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))
    ends = (max(np.add(page.dataoffsets, page.databytecounts, dtype=float)) for page in pages)
    if next_page_offset or max(ends) > handle.size:
        raise FileFormatError(f"this TIFF is cut short, at {handle.size:,} bytes; copy it again")
    pages = [page for page in pages if page.size > largest.size / 4]  # Drop unmarked thumbnails.
    for page in pages:
        if (page.shape, page.dtype, page.imagedepth) != (largest.shape, largest.dtype, 1):
            raise FileFormatError(
                f"its pages must be 2-D images of one shape and type, {largest.shape} "
                f"{largest.dtype}; page {page.index} is {page.shape} {page.dtype}"
            )
    if (expected_count := (file.imagej_metadata or {}).get("images", 1)) > len(pages):
        raise FileFormatError(
            f"it has {len(pages)} pages, but its ImageJ header lists {expected_count}; "
            "save it as BigTIFF"
        )
    return pages


def _get_decoded_photometric(page: Any) -> int:
    """Return the photometric interpretation after decompression, or raise if it is unsupported."""
    is_jpeg = page.photometric == _YCBCR and page.compression in _JPEG_COMPRESSIONS
    photometric = _RGB if is_jpeg else page.photometric
    is_supported = photometric in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE)
    if not is_supported or page.dtype.kind not in "fiu":
        name = "CMYK" if photometric == _CMYK else getattr(photometric, "name", photometric)
        raise FileFormatError(
            f"its pixels are {name} {page.dtype}, which is not supported; "
            "export it as RGB or greyscale"
        )
    return photometric


def _has_page_per_row(
    page: Any, description: dict[str, Any], metadata: SpectralMetadata, band_count: int | None
) -> bool:
    """Whether this is a (y, x, band) array, which tifffile stores as one page for each y."""
    if len(description.get("shape", ())) != 3 or page.samplesperpixel != 1:
        return False
    if "axes" in description:
        return description["axes"][:2] == "YX"
    if metadata.wavelengths is not None:
        band_count = len(metadata.wavelengths)
    return find_band_axis(tuple(description["shape"]), band_count) == 2


def _read_colour_tags(page: Any) -> ColourTags:
    exif = page.tags.valueof("ExifTag", {})
    gamma = exif.get("Gamma") and exif["Gamma"][0] / exif["Gamma"][1]
    tags = ColourTags(icc_profile=page.iccprofile)
    tags.declared_transfers = parse_exif_transfer(exif.get("ColorSpace"), gamma)
    if (tables := page.tags.valueof("TransferFunction")) is not None:
        tags.transfer_tables = np.reshape(tables, (-1, 2**page.bitspersample))
    if None not in (points := [page.tags.valueof(name) for name in _CHROMATICITY_TAGS]):
        rationals = np.concatenate(points).reshape(-1, 2)
        tags.chromaticities = (rationals[:, 0] / rationals[:, 1]).tolist()
    return tags


def _parse_metadata(
    file: Any, pages: list[Any], description: dict[str, Any], band_items: list[BandItems]
) -> SpectralMetadata:
    """Parse the quantity, and the wavelengths from specrec, GDAL, ImageJ or the page names."""
    metadata = SpectralMetadata()
    metadata.parse_specrec_attributes(description)
    metadata.parse_statements(*(str(description.get(key, "")) for key in ("quantity", "units")))
    if not description and not file.is_ome:
        parse_description(metadata, pages[0].description)
    label_sources = (
        description.get("wavelength", description.get("wavelengths", [])),
        *list_gdal_wavelength_labels(band_items),
        (file.imagej_metadata or {}).get("Labels", []),
        [page.tags.valueof("PageName", "") for page in pages],
    )
    for source in label_sources:
        labels = [str(label) for label in np.ravel(source)]
        numbers = parse_label_numbers(labels)
        if labels and (numbers.min() >= 100 or 0 < numbers.min() < 1):
            declared_units = str(description.get("wavelength_units", ""))
            metadata.wavelengths = numbers
            metadata.units = detect_units(labels[0]) or detect_units(declared_units)
            break
    return metadata


def write_tiff_cube(cube: xr.DataArray, path: Path, attrs: dict[str, str], overwrite: bool) -> None:
    shape = (cube.shape[2], *cube.shape[:2])
    wavelengths = cube["wavelength"].values.astype(float).tolist()
    description = {"shape": shape, "axes": "CYX", "wavelength": wavelengths}
    description |= {"wavelength_units": "nm"} | attrs
    with open_atomic_path(path, overwrite) as temporary_path:
        offset = _write_tiff_header(
            temporary_path, description, shape=shape, dtype="<f4", photometric="minisblack"
        )
        write_band_sequential(cube, temporary_path, offset)


def write_tiff_image(
    image: xr.DataArray,
    path: Path,
    attrs: dict[str, str],
    overwrite: bool,
    encode: Callable[[np.ndarray], np.ndarray],
    **tiff_options: Any,
) -> None:
    """Write `encode(block)` for each block of rows of `image`, which is (y, x, channel)."""
    shape = image.shape if image.shape[2] > 1 else image.shape[:2]
    with open_atomic_path(path, overwrite) as temporary_path:
        offset = _write_tiff_header(
            temporary_path, attrs, shape=shape, rowsperstrip=64, **tiff_options
        )
        write_pixel_interleaved(image, temporary_path, offset, encode)


def _write_tiff_header(path: Path, description: dict[str, Any], **tiff_options: Any) -> int:
    """Create an uncompressed TIFF without pixels, and return their byte offset."""
    import tifffile

    # `metadata=` would write the same description, but would drop a width of 1.
    tiff_options |= {"description": json.dumps(description), "metadata": None}
    offset_and_size: Any = tifffile.imwrite(path, returnoffset=True, byteorder="<", **tiff_options)
    return offset_and_size[0]


IMAGE_BACKEND = ImageBackend(
    "TIFF",
    can_open=lambda signature: signature.magic.startswith((b"II", b"MM")),
    open=open_tiff,
    directory_suffixes=TIFF_SUFFIXES,
    read_exposure=read_tiff_exposure,
)
CUBE_BACKEND = CubeBackend(
    "TIFF",
    can_open=lambda path: path.suffix.lower() in TIFF_SUFFIXES,
    open=open_tiff_cube,
    writer=CubeWriter(TIFF_SUFFIXES, write_tiff_cube),
)
