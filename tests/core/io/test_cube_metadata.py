"""Interpretation of cube metadata: packing, quantity, missing values and band axis."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
from spectral.io import envi

import specrec_core as sr

CASES = Path(__file__).parent / "cases"
BAND_NAMES = [f"Band {n} [{nm} nm]" for n, nm in enumerate(sr.VISIBLE, 1)]
REFLECTANCE = 0.1 + 0.001 * (sr.VISIBLE - 400)
CUBE = np.broadcast_to(REFLECTANCE, (4, 6, 31)).astype(np.float32)
CUBE_WITH_NAN = CUBE.copy()
CUBE_WITH_NAN[1, 2] = np.nan


def insert_fill_value(stored, fill_value, dtype):
    return np.where(np.isnan(CUBE_WITH_NAN), fill_value, np.round(stored, 6)).astype(dtype)


def assert_reads_cube(path, expected=CUBE, **overrides):
    for lazy in (False, True):
        cube = sr.read_cube(path, lazy=lazy, **overrides)
        assert (cube.dtype, cube.quantity) == (np.float32, "reflectance")
        np.testing.assert_allclose(cube.wavelength, sr.VISIBLE, atol=1e-3)
        np.testing.assert_allclose(cube, expected, atol=2e-4)


def save_gdal(path, stored, nodata=None, **roles):
    items = "".join(
        f'<Item name="{role.upper()}" sample="{band}" role="{role}">{value}</Item>'
        for role, values in ({"description": [f"{nm} nm" for nm in sr.VISIBLE]} | roles).items()
        for band, value in enumerate(np.broadcast_to(values, 31))
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    tags += [(42113, "s", 0, nodata)] if nodata else []
    options = {"photometric": "minisblack", "planarconfig": "contig", "metadata": None}
    tifffile.imwrite(path, stored, extratags=tags, **options)
    return path


def save_envi(directory, stored, lines="", wavelengths=sr.VISIBLE):
    metadata = {} if wavelengths is None else {"wavelength": wavelengths}
    envi.save_image(str(directory / "a.hdr"), stored, metadata=metadata)
    with (directory / "a.hdr").open("a") as header:
        header.write(lines)
    return directory / "a.hdr"


def save_netcdf(path, stored, engine="h5netcdf", **attrs):
    array = xr.DataArray(stored, {"wavelength": sr.VISIBLE}, ("y", "x", "wavelength"), "v", attrs)
    array.to_netcdf(path, engine=engine)
    return path


def format_band_list(values):
    return "{" + ", ".join(map(str, np.broadcast_to(values, 31))) + "}"


def test_gdal_scale_is_applied_once():
    for overrides in ({}, {"scale": 10000}):
        assert_reads_cube(
            CASES / "times_10000_gdal.tif",
            np.broadcast_to(2 * REFLECTANCE, (4, 5, 31)),
            **overrides,
        )


def test_gdal_offset_nodata_and_units_are_applied(tmp_path):
    path, gains = tmp_path / "a.tif", np.linspace(1e-4, 2e-4, 31)
    stored = insert_fill_value(np.round((CUBE + 0.2) / gains), 0, "u2")
    assert_reads_cube(save_gdal(path, stored, "0", scale=gains, offset=-0.2), CUBE_WITH_NAN)
    np.testing.assert_allclose(sr.read_image(path), CUBE_WITH_NAN, atol=2e-4)
    assert_reads_cube(
        save_gdal(path, insert_fill_value(CUBE * 100, 255, "u1"), "255", unittype="%"),
        CUBE_WITH_NAN,
    )
    assert_reads_cube(save_gdal(path, CUBE * 50, scale_factor=0.02))
    assert_reads_cube(save_gdal(path, CUBE * 2.5, unittype="%"), CUBE / 40)
    assert_reads_cube(save_gdal(path, insert_fill_value(CUBE, -3.4e38, "f4")), CUBE_WITH_NAN)
    assert_reads_cube(
        save_gdal(path, CUBE, wavelength=1e7 / sr.VISIBLE, wavelength_units="Wavenumber")
    )
    assert_reads_cube(
        save_gdal(path, CUBE, description="", central_wavelength_um=sr.VISIBLE / 1000)
    )
    assert sr.read_cube(save_gdal(path, CUBE, unittype="W/m2/sr/um")).quantity == "radiance"


@pytest.mark.parametrize(
    ("stored", "lines"),
    [
        (
            CUBE * 5000 + 500,
            f"data gain values = {format_band_list(2e-4)}\n"
            f"data offset values = {format_band_list(-0.1)}",
        ),
        (
            CUBE * 1e4,
            f"data gain values = {format_band_list(1e-4)}\nreflectance scale factor = 10000",
        ),
        (
            CUBE * 1e4,
            f"data gain values = {format_band_list(7)}\n"
            f"data reflectance gain values = {format_band_list(1e-4)}",
        ),
        (CUBE * 1000, "description = {\n Reflectance x 1000, lamp at half power}"),
        (CUBE * 100, "; reflectance scale factor = 10000\nz plot titles = {nm, Reflectance (%)}"),
    ],
)
def test_envi_gain_and_scale_are_applied(tmp_path, stored, lines):
    path = save_envi(
        tmp_path, insert_fill_value(stored, 7, "i2"), f"data ignore value = 7\n{lines}"
    )
    assert_reads_cube(path, CUBE_WITH_NAN)


@pytest.mark.parametrize(
    "lines",
    [
        f"wavelength units = Wavenumber\nwavelength = {format_band_list(1e7 / sr.VISIBLE)}",
        f"wavelength units = Millimeters\nwavelength = {format_band_list(sr.VISIBLE / 1e6)}",
        f"wavelength units = GHz\nwavelength = {format_band_list(299792458 / sr.VISIBLE)}",
        f"wavelength = {format_band_list(sr.VISIBLE)}".replace(" 550,", "\n; second {half}\n550,"),
        f"wavelength = {sr.VISIBLE.tolist()}".replace(" 550,", "\n550,"),
        f"band names = {format_band_list(BAND_NAMES)}",
    ],
    ids=["wavenumber", "mm", "GHz", "comment", "square brackets", "band names"],
)
def test_envi_wavelengths_are_converted_to_nanometres(tmp_path, lines):
    assert_reads_cube(save_envi(tmp_path, CUBE, lines, wavelengths=None))


def test_envi_bad_bands_become_nan(tmp_path):
    is_good_band = (sr.VISIBLE != 450).astype(int)
    path = save_envi(
        tmp_path, np.where(is_good_band, CUBE, 900), f"bbl = {format_band_list(is_good_band)}"
    )
    assert_reads_cube(path, np.where(is_good_band, CUBE, np.nan))
    envi.SpectralLibrary(CUBE[0], {"wavelength": sr.VISIBLE}).save(str(tmp_path / "set"))
    with (tmp_path / "set.hdr").open("a") as header:
        header.write(f"bbl = {format_band_list(is_good_band)}")
    np.testing.assert_allclose(
        sr.read_spectra(tmp_path / "set.sli"), np.where(is_good_band, CUBE[0], np.nan)
    )


def test_overlapping_detector_bands_are_dropped(tmp_path):
    bands = np.r_[400:561:10, 550:701:10]
    stored = np.broadcast_to(0.1 + 0.001 * (bands - 400), (4, 6, len(bands)))
    assert_reads_cube(save_envi(tmp_path, stored, wavelengths=bands))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
@pytest.mark.parametrize(
    ("stored", "attrs"),
    [
        (insert_fill_value(CUBE, 9, "f4"), {"valid_range": [0.0, 1.0]}),
        (insert_fill_value(CUBE, 9.96921e36, "f4"), {}),
        (insert_fill_value(CUBE, -0.1, "f4"), {"missing_value": np.float32(-0.1)}),
        (
            insert_fill_value(CUBE * 1e4, 20000, "i2"),
            {"scale_factor": 1e-4, "valid_max": np.int16(10000)},
        ),
        (
            insert_fill_value(CUBE * 1e4, 20000, "i2"),
            {"scale_factor": 1e-4, "valid_range": [0.0, 1.0]},
        ),
        (insert_fill_value(CUBE * 1e4, -9999, "i2"), {"units": "1e-4"}),
        (
            insert_fill_value(CUBE * 1e4 - 10999, 5, "i2"),
            {"scale_factor": 0.01, "add_offset": 109.99, "units": "percent", "_FillValue": 5},
        ),
        (
            insert_fill_value(CUBE * 1e5, 65535, "u2").view("i2"),
            {"scale_factor": 1e-5, "_Unsigned": "true", "_FillValue": np.int16(-1)},
        ),
    ],
)
def test_cf_packing_is_decoded(tmp_path, engine, stored, attrs):
    assert_reads_cube(save_netcdf(tmp_path / "a.nc", stored, engine, **attrs), CUBE_WITH_NAN)
    table = xr.DataArray(stored[1], {"wavelength": sr.VISIBLE}, ("x", "wavelength"), "v", attrs)
    table.to_netcdf(tmp_path / "b.nc", engine=engine)
    np.testing.assert_allclose(sr.read_spectra(tmp_path / "b.nc"), CUBE_WITH_NAN[1], atol=2e-4)


@pytest.mark.parametrize("file_format", ["envi", "gdal", "netcdf", "matlab"])
@pytest.mark.parametrize("quantity", ["absorbance", "counts", "radiance"])
def test_other_quantities_are_not_read_as_reflectance(tmp_path, file_format, quantity):
    stored = -np.log10(CUBE)
    scipy.io.savemat(tmp_path / "a.mat", {quantity: stored, "wavelength": sr.VISIBLE})
    path = {
        "envi": save_envi(tmp_path, stored, f"z plot titles = {{Wavelength, {quantity}}}"),
        "gdal": save_gdal(tmp_path / "a.tif", stored, unittype=quantity),
        "netcdf": save_netcdf(tmp_path / "a.nc", stored, long_name=quantity),
        "matlab": tmp_path / "a.mat",
    }[file_format]
    if quantity == "radiance":
        assert sr.read_cube(path).quantity == "radiance"
        return
    with pytest.raises(ValueError, match=quantity):
        sr.read_cube(path)
    assert_reads_cube(path, quantity="absorbance")


@pytest.mark.parametrize("version", [2, 3])
def test_missing_zarr_chunk_requires_override(tmp_path, version):
    cube = xr.DataArray(CUBE, {"wavelength": sr.VISIBLE}, ("y", "x", "wavelength"), "v")
    cube.chunk(y=1).to_zarr(tmp_path / "a.zarr", zarr_format=version, consolidated=False)
    assert_reads_cube(tmp_path / "a.zarr")
    (tmp_path / "a.zarr/v" / ("1.0.0" if version == 2 else "c/1/0/0")).unlink()
    with pytest.raises(ValueError, match="1 of the 4 chunks") as error:
        sr.read_cube(tmp_path / "a.zarr", lazy=True)
    assert error.value.parameters == ("missing_chunks",)
    assert_reads_cube(tmp_path / "a.zarr", cube.where(cube.y != 1), missing_chunks="empty")


def test_band_axis_is_inferred_or_requires_override(tmp_path):
    square = np.broadcast_to(REFLECTANCE, (12, 12, 31))
    assert_reads_cube(CASES / "few_rows_many_bands.npy", square, wavelengths="400-700")
    scipy.io.savemat(tmp_path / "a.mat", {"scene": square})
    assert_reads_cube(tmp_path / "a.mat", square, wavelengths="400-700")
    tifffile.imwrite(tmp_path / "a.tif", square)
    assert_reads_cube(tmp_path / "a.tif", square, wavelengths="400-700")
    for stored, band_axis in (
        (CUBE, "last"),
        (CUBE.transpose(2, 0, 1)[..., :0:-1].repeat(9, 2), "first"),
    ):
        np.save(tmp_path / "a.npy", stored)
        with pytest.raises(ValueError, match="band_axis=") as error:
            sr.read_cube(tmp_path / "a.npy", wavelengths="400-700")
        assert error.value.parameters == ("band_axis",)
        expected = stored if band_axis == "last" else stored.transpose(1, 2, 0)
        assert_reads_cube(tmp_path / "a.npy", expected, wavelengths="400:700:10")
        assert_reads_cube(tmp_path / "a.npy", expected, wavelengths="400-700", band_axis=band_axis)


@pytest.mark.parametrize(
    "description",
    [
        "FLAASH result from flight_radiance.img",
        "ATCOR reflectance; input radiance x 100",
        "Dark corrected counts divided by white reference",
    ],
)
def test_description_of_source_data_does_not_set_quantity(tmp_path, description):
    assert_reads_cube(save_envi(tmp_path, CUBE, f"description = {{{description}}}"))


def test_uint16_maximum_is_fill_value_at_scale_10000(tmp_path):
    stored = insert_fill_value(np.round(CUBE * 1e4), 65535, "u2")
    assert_reads_cube(
        save_envi(tmp_path, stored, "reflectance scale factor = 10000"), CUBE_WITH_NAN
    )


def test_eight_bit_values_are_not_read_as_percent(tmp_path):
    with pytest.raises(ValueError, match="whole numbers"):
        sr.read_cube(save_envi(tmp_path, (CUBE * 500).astype("u1")))


def test_gdal_sidecar_scale_and_nodata_are_applied(tmp_path):
    entry = "<Scale>2e-05</Scale><NoDataValue>7.0E+00</NoDataValue>"
    bands = "".join(f'<PAMRasterBand band="{n}">{entry}</PAMRasterBand>' for n in range(1, 32))
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{bands}</PAMDataset>")
    assert_reads_cube(
        save_gdal(tmp_path / "a.tif", insert_fill_value(CUBE * 5e4, 7, "u2")), CUBE_WITH_NAN
    )
