"""Spectra and cubes in binary containers, written by the reference library of each format."""

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
from spectral.io import envi

import specrec_core as sr

WAVELENGTHS = np.array([400.0, 450, 500, 600, 700])
CUBE = np.random.default_rng(0).uniform(0.05, 1, (8, 7, 5)).astype(np.float32)
LABELLED_CUBE = xr.DataArray(
    CUBE, {"wavelength": WAVELENGTHS}, ("y", "x", "wavelength"), name="reflectance"
)


def save_matlab_v73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")


def assert_reads_cube(path, atol=1e-6, **overrides):
    for lazy in (False, True):
        cube = sr.read_cube(path, lazy=lazy, **overrides)
        assert (cube.chunks is not None) == lazy
        assert (cube.dims, cube.dtype) == (("y", "x", "wavelength"), np.float32)
        np.testing.assert_array_equal(cube.wavelength, WAVELENGTHS)
        np.testing.assert_allclose(cube, CUBE, atol=atol)
    return cube


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byteorder", [0, 1])
def test_envi_cube_reads_in_every_layout(tmp_path, interleave, byteorder):
    metadata = {"wavelength": WAVELENGTHS[::-1] / 1000, "reflectance scale factor": 10000}
    stored = np.round(CUBE[..., ::-1] * 10000).astype(np.int16)
    path = str(tmp_path / "a.hdr")
    envi.save_image(path, stored, interleave=interleave, byteorder=byteorder, metadata=metadata)
    assert_reads_cube(tmp_path / "a.hdr", atol=1e-4)
    assert_reads_cube(tmp_path / "a.img", atol=1e-4)


def test_envi_masks_ignore_value_and_rejects_missing_or_truncated_files(tmp_path):
    metadata = {"wavelength": WAVELENGTHS, "data ignore value": -9999, "data file": "other.img"}
    envi.save_image(str(tmp_path / "a.hdr"), np.where(CUBE > 0.9, -9999, CUBE), metadata=metadata)
    np.testing.assert_allclose(sr.read_cube(tmp_path / "a.hdr"), np.where(CUBE > 0.9, np.nan, CUBE))
    data = (tmp_path / "a.img").rename(tmp_path / "other.img")
    with pytest.raises(ValueError, match=r"put a\.img"):
        sr.read_cube(tmp_path / "a.hdr")
    with pytest.raises(ValueError, match=r"put other\.hdr"):
        sr.read_cube(data)
    (tmp_path / "a.img").write_bytes(data.read_bytes()[:-4])
    with pytest.raises(ValueError, match=r"1,120 bytes, but a\.img has 1,116"):
        sr.read_cube(tmp_path / "a.hdr")


def test_envi_library_reads_as_spectra(tmp_path):
    header = {
        "wavelength": WAVELENGTHS / 1000,
        "wavelength units": "um",
        "spectra names": ["a", "b c"],
    }
    envi.SpectralLibrary(CUBE[0, :2], header).save(str(tmp_path / "set"))
    spectra = sr.read_spectra(tmp_path / "set.sli")
    assert spectra.patch.values.tolist() == ["a", "b c"]
    np.testing.assert_array_equal(spectra.wavelength, WAVELENGTHS)
    np.testing.assert_allclose(spectra, CUBE[0, :2])


@pytest.mark.parametrize(
    "save", [save_matlab_v73, lambda path, **arrays: scipy.io.savemat(path, arrays)]
)
def test_matlab_variables_are_selected_and_interpreted(tmp_path, save):
    path = tmp_path / "a.mat"
    save(path, rad=CUBE * 4095, bands=WAVELENGTHS, rgb=CUBE[..., :3])
    icvl = sr.read_cube(path)
    assert icvl.quantity == "radiance"
    np.testing.assert_allclose(icvl, CUBE * 4095)
    save(path, cube=CUBE, bands=WAVELENGTHS, norm_factor=2.0)
    assert assert_reads_cube(path).quantity == "radiance"
    save(path, scan=100 * CUBE.transpose(2, 0, 1), wl=WAVELENGTHS)
    assert "scale: percent" in assert_reads_cube(path).inferred
    save(path, one=CUBE, two=CUBE / 2)
    with pytest.raises(ValueError, match="variable="):
        sr.read_cube(path)
    with pytest.raises(ValueError, match="wavelengths="):
        sr.read_cube(path, variable="one")
    assert_reads_cube(path, variable="one", wavelengths="400,450,500,600,700")
    np.testing.assert_array_equal(sr.read_image(path, variable="two"), CUBE / 2)
    for arrays in (
        {"R": CUBE[0].T, "lambda": WAVELENGTHS},
        {"data": np.column_stack([WAVELENGTHS, CUBE[0].T])},
    ):
        save(path, **arrays)
        np.testing.assert_allclose(sr.read_spectra(path), CUBE[0])


def test_matlab_struct_provides_patch_names(tmp_path):
    chart = {
        "wavelength": WAVELENGTHS,
        "values": CUBE[0, :2],
        "names": np.array(["a", "bc"], object),
    }
    scipy.io.savemat(tmp_path / "a.mat", {"chart": chart})
    assert sr.read_spectra(tmp_path / "a.mat").patch.values.tolist() == ["a", "bc"]


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_netcdf_accepts_other_dimension_names_and_units(tmp_path, engine):
    axis = xr.Variable("band", np.float32(WAVELENGTHS / 1000), {"units": "micrometers"})
    values = xr.Variable(("band", "row", "col"), 100 * CUBE.transpose(2, 0, 1), {"units": "%"})
    xr.Dataset({"data": values, "wavelengths": axis}).to_netcdf(tmp_path / "a.nc", engine=engine)
    assert_reads_cube(tmp_path / "a.nc")
    LABELLED_CUBE[0, :2].assign_coords(x=["a", "b"]).T.to_netcdf(tmp_path / "b.nc", engine=engine)
    spectra = sr.read_spectra(tmp_path / "b.nc")
    assert spectra.patch.values.tolist() == ["a", "b"]
    np.testing.assert_allclose(spectra, CUBE[0, :2])


def test_zarr_format_3_reads_without_suffix(tmp_path):
    LABELLED_CUBE.transpose("x", "wavelength", "y").to_zarr(tmp_path / "a", consolidated=False)
    assert_reads_cube(tmp_path / "a")


def test_tiff_cube_reads_in_every_layout(tmp_path):
    path = tmp_path / "a.tif"
    labels = {"Labels": [f"{band:g} nm" for band in WAVELENGTHS]}
    tifffile.imwrite(path, CUBE.transpose(2, 0, 1), imagej=True, metadata=labels)
    assert_reads_cube(path)
    tifffile.imwrite(path, CUBE)
    assert_reads_cube(path, wavelengths=WAVELENGTHS)
    stored = np.round(CUBE * 10000).astype(np.uint16)
    tifffile.imwrite(path, stored, planarconfig="contig", photometric="minisblack")
    with pytest.raises(ValueError, match="15% of their range; set scale=") as error:
        sr.read_cube(path, wavelengths=WAVELENGTHS)
    assert error.value.parameters == ("scale",)
    assert_reads_cube(path, atol=1e-4, wavelengths=WAVELENGTHS, scale=10000)


def test_band_directory_takes_wavelengths_from_file_names(tmp_path):
    for band, plane in zip(WAVELENGTHS, np.round(CUBE * 65535).transpose(2, 0, 1), strict=True):
        name = f"scan_{1000 - band:g}_{band:g}nm.png"
        (tmp_path / name).write_bytes(imagecodecs.png_encode(plane.astype("u2", order="C")))
    assert_reads_cube(tmp_path, atol=1e-5)


def test_cave_directory_error_names_missing_band(tmp_path):
    for band in range(1, 32):
        plane = np.full((2, 3, 3), band, np.uint8)
        (tmp_path / f"toy_ms_{band:02}.png").write_bytes(imagecodecs.png_encode(plane))
    cube = sr.read_cube(tmp_path)
    np.testing.assert_allclose(cube.sel(wavelength=410), np.full((2, 3), 2 / 255))
    (tmp_path / "toy_ms_07.png").unlink()
    with pytest.raises(ValueError, match="07 is missing"):
        sr.read_cube(tmp_path)


@pytest.mark.parametrize("suffix", [".mat", ".nc"])
@pytest.mark.parametrize("reference_type", ["link", "storage", "virtual"])
def test_hdf5_external_references_are_rejected(tmp_path, suffix, reference_type):
    other = str(tmp_path / "other.h5")
    save_matlab_v73(other, cube=CUBE.T)
    with h5py.File(tmp_path / f"a{suffix}", "w") as file:
        if reference_type == "link":
            file["group/cube"] = h5py.ExternalLink(other, "cube")
        elif reference_type == "storage":
            file.create_dataset("cube", (2, 2, 2), "u1", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout(CUBE.shape, "f4")
            layout[:] = h5py.VirtualSource(other, "cube", CUBE.shape)
            file.create_virtual_dataset("cube", layout)
    with pytest.raises(ValueError, match="other files"):
        sr.read_cube(tmp_path / f"a{suffix}")


def test_pickled_data_is_not_loaded(tmp_path):
    class CreatesFileWhenUnpickled:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    np.save(tmp_path / "a.npy", np.array([CreatesFileWhenUnpickled()] * 2), allow_pickle=True)
    with pytest.raises(ValueError, match=r"a\.npy"):
        sr.read_spectra(tmp_path / "a.npy")
    assert not (tmp_path / "unpickled").exists()
    LABELLED_CUBE.to_zarr(tmp_path / "a.zarr", zarr_format=2)
    array = tmp_path / "a.zarr/wavelength/.zarray"
    array.write_text(array.read_text().replace('"filters": null', '"filters": [{"id": "pickle"}]'))
    with pytest.raises(ValueError, match="pickled"):
        sr.read_cube(tmp_path / "a.zarr")


@pytest.mark.parametrize("suffix", [".mat", ".nc"])
def test_size_limit_is_checked_from_header(tmp_path, suffix):
    with h5py.File(tmp_path / f"a{suffix}", "w") as file:
        file.create_dataset("cube", (50_000, 50_000, 31), "f4", chunks=(8, 8, 31))
    with pytest.raises(ValueError, match="over the limit"):
        sr.read_cube(tmp_path / f"a{suffix}", lazy=True)


@pytest.mark.parametrize("name", ["a.nc", "a.tif", "a.mat", "a.npy"])
@pytest.mark.parametrize("fraction", [0.02, 0.5, 0.9])
def test_truncated_cube_error_names_file(tmp_path, name, fraction):
    sr.write_cube(LABELLED_CUBE, tmp_path / "a.nc")
    sr.write_cube(LABELLED_CUBE, tmp_path / "a.tif")
    scipy.io.savemat(tmp_path / "a.mat", {"cube": CUBE})
    np.save(tmp_path / "a.npy", CUBE)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(ValueError, match=f"^{name}: .*cut short") as error:
        sr.read_cube(tmp_path / name, wavelengths="400-700")
    assert str(tmp_path) not in str(error.value)


def test_unsupported_cube_format_error_lists_formats(tmp_path):
    (tmp_path / "a.dat").write_bytes(bytes(16))
    with pytest.raises(ValueError, match=r"^a\.dat: .*netCDF, Zarr.*ENVI.*TIFF"):
        sr.read_cube(tmp_path / "a.dat")
