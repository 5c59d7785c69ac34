"""Decoding, linearization and stacking of camera images."""

import gc
import hashlib
import struct
import tempfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
import xarray as xr
from PIL import Image, ImageCms, ImageOps
from synthetic_raw import save_dng

import specrec_core as sr
from specrec_core.io.provenance import describe_files
from specrec_core.io.raster import block_reading
from specrec_core.io.raster.formats import tiff
from specrec_core.io.raster.orientation import match_orientation
from specrec_core.io.raster.primaries import convert_primaries
from specrec_core.io.raster.transfer_functions import encode_transfer_function

PIXELS_16 = np.random.default_rng(0).integers(0, 65536, (50, 37, 3), np.uint16)
PIXELS_8 = (PIXELS_16 >> 8).astype(np.uint8)
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def decode_srgb(x):
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def make_png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def save_png(path, pixels, **chunks):
    data = imagecodecs.png_encode(np.ascontiguousarray(pixels))
    extra = b"".join(make_png_chunk(name.encode(), body) for name, body in chunks.items())
    path.write_bytes(data[:33] + extra + data[33:])
    return path


def make_grey_profile(curve):
    return bytes(128) + struct.pack(">I4sII", 1, b"kTRC", 144, len(curve)) + curve


def make_iccp_chunk(profile):
    return {"iCCP": b"name\0\0" + zlib.compress(profile)}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(block_reading, "compute_block_height", lambda width, band_count: 11)


@pytest.mark.parametrize(
    ("pixels", "chunks", "curve"),
    [
        (PIXELS_8, {}, decode_srgb),
        (PIXELS_16, {}, lambda x: x),
        (PIXELS_16, {"sRGB": b"\0", "gAMA": struct.pack(">I", 45455)}, decode_srgb),
        (PIXELS_16, {"gAMA": struct.pack(">I", 50000)}, np.square),
        (PIXELS_8, {"gAMA": struct.pack(">I", 100000)}, lambda x: x),
        (PIXELS_8, {"cICP": bytes([1, 8, 0, 1]), "sRGB": b"\0"}, lambda x: x),
        (PIXELS_16, make_iccp_chunk(SRGB_PROFILE), decode_srgb),
        (
            PIXELS_16,
            make_iccp_chunk(make_grey_profile(b"curv" + struct.pack(">4xIH", 1, 512))),
            np.square,
        ),
        (
            PIXELS_16,
            make_iccp_chunk(make_grey_profile(b"curv" + struct.pack(">4xI2H", 2, 0, 13107))),
            lambda x: x / 5,
        ),
        (
            PIXELS_16,
            make_iccp_chunk(make_grey_profile(b"para" + struct.pack(">4xH2xi", 0, 2 << 16))),
            np.square,
        ),
    ],
)
def test_transfer_function_follows_tags_or_bit_depth(tmp_path, pixels, chunks, curve):
    image = sr.read_image(save_png(tmp_path / "a.png", pixels, **chunks))
    assert (image.dims, image.dtype, image.saturation) == (("y", "x", "channel"), np.float32, 1)
    assert image.channel.values.tolist() == ["R", "G", "B"]
    np.testing.assert_allclose(image, curve(pixels / np.iinfo(pixels.dtype).max), atol=3e-5)


def test_unsupported_transfer_function_requires_override(tmp_path):
    for chunks in ({"cICP": bytes([9, 16, 0, 1])}, make_iccp_chunk(bytes(132))):
        path = save_png(tmp_path / "a.png", PIXELS_16, **chunks)
        with pytest.raises(ValueError, match="transfer=") as error:
            sr.read_image(path)
        assert error.value.parameters == ("transfer",)
        assert "transfer=" not in error.value.problem
    np.testing.assert_allclose(
        sr.read_image(path, transfer="2"), (PIXELS_16 / 65535) ** 2, atol=1e-6
    )
    np.testing.assert_allclose(sr.read_image(path, transfer="linear", scale=4095), PIXELS_16 / 4095)


def test_tiff_icc_profile_overrides_bit_depth_default(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_16, iccprofile=SRGB_PROFILE)
    np.testing.assert_allclose(
        sr.read_image(tmp_path / "a.tif"), decode_srgb(PIXELS_16 / 65535), atol=3e-5
    )


def test_exif_colour_space_sets_transfer_function(tmp_path):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 1}
    image = sr.read_image(save_png(tmp_path / "a.png", PIXELS_16, eXIf=exif.tobytes()[6:]))
    np.testing.assert_allclose(image, decode_srgb(PIXELS_16 / 65535), atol=1e-6)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_pillow(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a{suffix}"
    Image.fromarray(PIXELS_8).save(path, exif=exif)
    with Image.open(path) as file:
        expected = np.asarray(ImageOps.exif_transpose(file))
    np.testing.assert_allclose(
        sr.read_image(path, lazy=True), decode_srgb(expected / 255), atol=1e-6
    )


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("mode", "as_mode"), [("P", "RGB"), ("RGBA", "RGB"), ("LA", "L"), ("L", "L")]
)
def test_palette_alpha_and_greyscale_modes_are_converted(tmp_path, suffix, mode, as_mode):
    source = Image.fromarray(PIXELS_8).convert(mode)
    source.save(tmp_path / f"a{suffix}")
    expected = decode_srgb(np.atleast_3d(source.convert(as_mode)) / 255)
    np.testing.assert_allclose(sr.read_image(tmp_path / f"a{suffix}"), expected, atol=1e-6)


def test_varying_alpha_band_requires_override(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_16[..., [0, 1, 2, 0]], photometric="rgb")
    with pytest.raises(ValueError, match="alpha=") as error:
        sr.read_image(tmp_path / "a.tif")
    assert error.value.parameters == ("alpha",)
    assert sr.read_image(tmp_path / "a.tif", alpha="channel").shape[2] == 4
    assert sr.read_image(tmp_path / "a.tif", alpha="drop").shape[2] == 3


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_is_rejected(tmp_path, suffix):
    Image.fromarray(PIXELS_8).convert("CMYK").save(tmp_path / f"a{suffix}")
    with pytest.raises(ValueError, match="CMYK"):
        sr.read_image(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize(
    "layout", [{"rowsperstrip": 50}, {"rowsperstrip": 7, "byteorder": ">"}, {"tile": (16, 32)}]
)
def test_tiff_layouts_are_chunked_by_rows(tmp_path, small_blocks, planar, compression, layout):
    stored = PIXELS_16.transpose(2, 0, 1) if planar else PIXELS_16
    options = {"compression": compression, "predictor": bool(compression)} | layout
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    image = sr.read_image(tmp_path / "a.tif", lazy=True)
    assert image.chunks == ((11, 11, 11, 11, 6), (37,), (3,))
    np.testing.assert_allclose(image, PIXELS_16 / 65535)


def test_jpeg_compressed_tiff_matches_tifffile(tmp_path, small_blocks):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_8, compression="jpeg", tile=(16, 16))
    expected = decode_srgb(tifffile.imread(tmp_path / "a.tif") / 255)
    np.testing.assert_allclose(sr.read_image(tmp_path / "a.tif"), expected, atol=1e-6)


def test_large_strip_is_spooled_to_temporary_file(tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr(tiff, "_MAX_LAZY_STRIP_PIXELS", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_16, compression="zlib", rowsperstrip=50)
    half = sr.read_image(tmp_path / "a.tif", lazy=True) / 2
    (tmp_path / "a.tif").unlink()
    gc.collect()
    np.testing.assert_allclose(half, PIXELS_16 / 65535 / 2)
    del half
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_tiff_pages_become_channels_except_thumbnails(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(PIXELS_8[:5, :5], metadata=None)
        for plane in PIXELS_16.transpose(2, 0, 1):
            file.write(plane, metadata=None)
    np.testing.assert_allclose(sr.read_image(tmp_path / "a.tif"), PIXELS_16 / 65535)


def test_ome_tiff_file_references_are_ignored(tmp_path):
    tifffile.imwrite(tmp_path / "other.tif", PIXELS_16[..., 1])
    xml = (
        '<?xml version="1.0"?><OME UUID="a"><Image><Pixels DimensionOrder="XYCZT" SizeX="37" '
        'SizeY="50" SizeC="1" SizeZ="1" SizeT="1" Type="uint16"><TiffData>'
        '<UUID FileName="other.tif">b</UUID></TiffData></Pixels></Image></OME>'
    )
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_16[..., 0], description=xml, metadata=None)
    np.testing.assert_allclose(sr.read_image(tmp_path / "a.tif"), PIXELS_16[..., :1] / 65535)


def test_files_stack_as_channels(tmp_path):
    paths = [
        save_png(tmp_path / f"band{n}.png", PIXELS_16[..., i]) for i, n in enumerate((2, 9, 10))
    ]
    np.testing.assert_allclose(sr.read_image(tmp_path), PIXELS_16 / 65535)
    np.testing.assert_allclose(sr.read_image(paths[::-1], lazy=True), PIXELS_16[..., ::-1] / 65535)
    with pytest.raises(ValueError, match=r"^small.png: it is 37 × 9 pixels, but band2.png is"):
        sr.read_image([*paths, save_png(tmp_path / "small.png", PIXELS_16[:9])])


def test_raw_is_linear_and_not_white_balanced(tmp_path):
    image = sr.read_image(save_dng(tmp_path / "a.DNG", [0.1, 0.5, 0.9]))
    np.testing.assert_allclose(image, np.broadcast_to([0.1, 0.5, 0.9], (64, 64, 3)), atol=1e-3)
    np.testing.assert_allclose(image.white, [0.5, 1, 0.8], atol=1e-4)
    np.testing.assert_allclose(image.matrix, np.eye(3).ravel(), atol=2e-3)
    clipped = sr.read_image(save_dng(tmp_path / "b.dng", [0.1, 1, 1.2]))
    assert (clipped[..., 1:] >= clipped.saturation).all()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.dng"])
@pytest.mark.parametrize("fraction", [0.01, 0.6])
def test_truncated_image_error_names_file(tmp_path, name, fraction):
    path = tmp_path / name
    save_dng(path, [0.5] * 3) if name == "a.dng" else Image.fromarray(PIXELS_8).save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"^{name}: .*cut short"):
        sr.read_image(path, lazy=True)


def test_size_limit_is_checked_from_header(tmp_path):
    header = make_png_chunk(b"IHDR", struct.pack(">IIBB3x", 90_000, 90_000, 8, 2))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header)
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_8, compression="zlib")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(90_000)
    for name in ("a.png", "a.tif"):
        with pytest.raises(ValueError, match="8,100,000,000 pixels, over the limit"):
            sr.read_image(tmp_path / name, lazy=True)


def test_attributes_describe_each_stacked_file(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(PIXELS_8).save(tmp_path / "a.jpg", exif=exif)
    save_png(tmp_path / "b.png", PIXELS_16[..., 0], gAMA=struct.pack(">I", 50000))
    save_png(tmp_path / "c.png", PIXELS_16, **make_iccp_chunk(SRGB_PROFILE))
    image = sr.read_image(tmp_path)
    assert image.channels_per_file == [3, 1, 3]
    assert image.transfer == ["srgb", "gamma 2", "srgb"]
    assert image.transfer_source == ["assumed", "stated", "stated"]
    assert image.orientation == [3, 1, 1]
    assert describe_files(image.paths)[1] == {
        "name": "b.png",
        "sha256": hashlib.sha256((tmp_path / "b.png").read_bytes()).hexdigest(),
    }
    np.testing.assert_allclose(
        encode_transfer_function(image[..., 4:], "srgb"), PIXELS_16 / 65535, atol=1e-4
    )


def test_linear_icc_profile_is_identified_as_linear(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS_16, iccprofile=imagecodecs.cms_profile("linearrgb"))
    image = sr.read_image(tmp_path / "a.tif")
    assert (image.transfer, image.transfer_source) == (["linear"], ["stated"])
    np.testing.assert_allclose(image, PIXELS_16 / 65535)


@pytest.mark.parametrize("space", ["adobergb", "displayp3", "cHRM"])
def test_convert_primaries_matches_little_cms(tmp_path, space):
    profile = imagecodecs.cms_profile("adobergb" if space == "cHRM" else space)
    tags = make_iccp_chunk(profile)
    if space == "cHRM":
        chromaticities = (31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
        tags = {"cHRM": struct.pack(">8I", *chromaticities), "gAMA": struct.pack(">I", 45471)}
    wide_gamut = imagecodecs.cms_transform(PIXELS_16, SRGB_PROFILE, profile, colorspace="rgb")
    subject = sr.read_image(save_png(tmp_path / "a.png", wide_gamut, **tags), lazy=True)
    chart = sr.read_image(save_png(tmp_path / "b.png", PIXELS_16, sRGB=b"\0"))
    assert abs(subject - chart).max() > 0.1
    np.testing.assert_allclose(convert_primaries(subject, chart.primaries), chart, atol=2e-3)


@pytest.mark.parametrize(
    ("frame_orientation", "image_orientation"), [(1, 6), (6, 1), (8, 3), (5, 6), (7, 2), (4, 8)]
)
def test_match_orientation_aligns_sensor_pixels(tmp_path, frame_orientation, image_orientation):
    for code in (frame_orientation, image_orientation):
        tifffile.imwrite(tmp_path / f"{code}.tif", PIXELS_16, extratags=[(274, "H", 1, code)])
    frame, image = (
        sr.read_image(tmp_path / f"{code}.tif", lazy=True)
        for code in (frame_orientation, image_orientation)
    )
    xr.testing.assert_equal(match_orientation(frame, image), image)


@pytest.mark.parametrize("mode", ["RGB", "P", "L"])
def test_bmp_is_decoded_as_srgb(tmp_path, mode):
    source = Image.fromarray(PIXELS_8).convert(mode)
    source.save(tmp_path / "a.bmp")
    expected = decode_srgb(np.atleast_3d(source.convert("L" if mode == "L" else "RGB")) / 255)
    np.testing.assert_allclose(sr.read_image(tmp_path), expected, atol=1e-6)
    grey = sr.read_image(Path(__file__).parent / "cases/grey.bmp")
    np.testing.assert_allclose(grey, np.full((4, 6, 3), 0.503), atol=5e-4)


def test_heic_error_advises_export(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(ValueError, match=r"HEIC.*export it as"):
        sr.read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("black", [(0,), (1000,), (1000, 1000, 1000), (900, 1000, 1100)])
def test_linear_dng_is_scaled_from_black_to_white_level(tmp_path, black):
    pixels = np.full((64, 64, 3), 5000, np.uint16)
    pixels[:32] = black + (5000 - np.array(black)) * [0.1, 0.5, 0.9]
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (50714, "H", len(black), black),
        (50717, "H", 3, (5000,) * 3),
        (50728, "2I", 3, (1, 2, 1, 1, 4, 5)),
    ]
    options = {"photometric": "linear_raw", "planarconfig": "contig", "metadata": None}
    tifffile.imwrite(tmp_path / "a.dng", pixels, extratags=tags, **options)
    image = sr.read_image(tmp_path / "a.dng")
    np.testing.assert_allclose(image[0, 0], [0.1, 0.5, 0.9], atol=1e-3)
    np.testing.assert_allclose(image.white, [0.5, 1, 0.8], atol=1e-3)
    assert (image[32:] >= image.saturation).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_raw_orientation_matches_libraw(tmp_path, orientation):
    path = save_dng(tmp_path / "a.dng", [0.1] * 3, orientation=orientation)
    tifffile.memmap(path)[4:8, 20:24] = 5000
    with rawpy.imread(str(path)) as raw:
        expected = raw.postprocess(no_auto_bright=True)[..., 1]
    image = sr.read_image(path)
    assert image.orientation == [orientation]
    assert image.values[..., 1].flat[expected.argmax()] > 0.5


def test_raw_saturation_accounts_for_unequal_black_levels(tmp_path):
    image = sr.read_image(save_dng(tmp_path / "a.dng", [1, 1, 1], black=(800, 1000, 1000, 1200)))
    assert 0.8 < image.saturation <= image.min() + 1e-4
