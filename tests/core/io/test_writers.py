"""Writers of cubes, spectra, colour masters and masks."""

import csv
import io
import json

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import spectral
import tifffile
import xarray as xr
from oracle import colour

import specrec_core as sr
from specrec_core._utils.validation import make_quantity_attrs
from specrec_core.io import writers
from specrec_core.io.raster import block_writing
from specrec_core.io.raster.formats import netcdf_zarr

SUFFIXES = [".hdr", ".nc", ".tif", ".zarr"]
LIMITS = "Estimates, not pigment identification; ΔE = 2 on a chart flatters paint."
PROVENANCE = {"inputs": [{"name": "é  {1}; 5%20=.tif", "sha256": "0a" * 32}], "version": "0.1"}
CUBE = xr.DataArray(
    np.random.default_rng(0).uniform(0, 5, (9, 4, 3)).astype(np.float32),
    {"wavelength": [400, 403.25, 700]},
    ("y", "x", "wavelength"),
    attrs={
        "quantity": "reflectance",
        "method": "Polynomial(degree=3)",
        "limits": LIMITS,
        "provenance": json.dumps(PROVENANCE),
    },
)


def set_block_height(monkeypatch, height):
    for module in (block_writing, netcdf_zarr):
        monkeypatch.setattr(module, "compute_block_height", lambda width, band_count: height)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    set_block_height(monkeypatch, 2)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "cube",
    [CUBE, CUBE.T.chunk(y=3).assign_attrs(quantity="radiance"), CUBE[:1, :1], CUBE[:, :2, :1]],
    ids=["plain", "lazy", "one pixel", "one band"],
)
def test_cube_round_trips(tmp_path, suffix, cube):
    sr.write_cube(cube, tmp_path / f"a{suffix}")
    actual = sr.read_cube(tmp_path / f"a{suffix}")
    del actual.attrs["inferred"]
    cube = cube.assign_attrs(make_quantity_attrs(cube.quantity))
    xr.testing.assert_identical(actual, cube.transpose(*CUBE.dims).compute())


def test_cube_opens_in_reference_libraries(tmp_path):
    for suffix in SUFFIXES:
        sr.write_cube(CUBE, tmp_path / f"a{suffix}")
    envi = spectral.open_image(str(tmp_path / "a.hdr"))
    np.testing.assert_array_equal(envi.asarray(), CUBE)
    assert (envi.bands.centers, envi.metadata["limits"]) == ([400, 403.25, 700], LIMITS)
    for name in ("a.nc", "a.zarr"):
        with xr.open_dataarray(tmp_path / name) as opened:
            xr.testing.assert_equal(opened, CUBE)
            assert (opened.attrs, opened.wavelength.units) == (CUBE.attrs, "nm")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.asarray(), CUBE.transpose("wavelength", ...))
        assert file.shaped_metadata[0]["wavelength"] == [400, 403.25, 700]


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_scene_dimension_round_trips(tmp_path, suffix):
    scenes = xr.concat([CUBE, CUBE / 2], pd.Index(["a", "bé"], name="scene"))
    sr.write_cube(scenes.chunk(), tmp_path / f"a{suffix}")
    xr.testing.assert_equal(sr.read_cube(tmp_path / f"a{suffix}", lazy=True), scenes)
    with pytest.raises(ValueError, match="one image"):
        sr.write_cube(scenes, tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_overwrite_is_explicit_and_atomic(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    sr.write_cube(CUBE, path)
    files = set(tmp_path.rglob("*"))
    with pytest.raises(FileExistsError):
        sr.write_cube(CUBE / 2, path)

    def cancel_halfway(task, fraction):
        if fraction > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError), sr.watch_progress(cancel_halfway):
        sr.write_cube(CUBE / 2, path, overwrite=True)
    assert set(tmp_path.rglob("*")) == files
    sr.write_cube(sr.read_cube(path, lazy=True) * 2, path, overwrite=True)
    np.testing.assert_array_equal(sr.read_cube(path), CUBE * 2)


def test_chunks_are_computed_once_in_small_batches(tmp_path):
    computed_heights, progress_log = [], []

    def record_height(block):
        computed_heights.append(len(block))
        return block

    lazy = CUBE.chunk(y=3).data
    with sr.watch_progress(
        lambda task, fraction: progress_log.append((fraction, sum(computed_heights)))
    ):
        sr.write_cube(
            CUBE.copy(data=lazy.map_blocks(record_height, meta=lazy._meta)), tmp_path / "a.nc"
        )
    assert progress_log == [(0, 0), (0.5, 6), (1, 9)]


def test_cluster_streams_tiff_to_every_format(tmp_path):
    from distributed import Client

    tifffile.imwrite(tmp_path / "photo.tif", CUBE.values, photometric="rgb", compression="zlib")
    image = sr.read_image(tmp_path / "photo.tif", lazy=True)
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None):
        for suffix in SUFFIXES:
            sr.write_cube(CUBE.copy(data=image.data), tmp_path / f"a{suffix}")
            np.testing.assert_array_equal(sr.read_cube(tmp_path / f"a{suffix}", lazy=True), CUBE)


@pytest.mark.parametrize("quantity", ["reflectance", "radiance"])
@pytest.mark.parametrize(
    "names",
    [
        ["=SUM(A1)", "'=x", "-1", "@a"],
        ['a,"b"', "a;=1+1", "two\nlines", "晶é"],
        ["400", "500", "600", "700"],
        ["01", "NA", "Total", "#3"],
    ],
)
def test_spectra_round_trip(tmp_path, names, quantity):
    spectra = CUBE[0].rename(x="patch").assign_coords(patch=names).assign_attrs(quantity=quantity)
    sr.write_spectra(spectra.astype(float), tmp_path / "a.csv")
    actual = sr.read_spectra(tmp_path / "a.csv").drop_vars("dataset")
    del actual.attrs["inferred"], actual.attrs["paths"]
    xr.testing.assert_identical(actual, spectra.assign_attrs(make_quantity_attrs(quantity)))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "a.csv").iloc[:, 1:4], spectra)
    with pytest.raises(FileExistsError):
        sr.write_spectra(spectra, tmp_path / "a.csv")


def test_single_spectrum_is_written_as_one_row(tmp_path):
    sr.write_spectra(CUBE[0, 0], tmp_path / "a.csv")
    np.testing.assert_allclose(sr.read_spectra(tmp_path / "a.csv"), CUBE[0, :1])


def test_safe_csv_escapes_formulas_and_keeps_numbers():
    table = pd.DataFrame({"=a": ["\t=b", "+c"], "n": [-1.5, 2]}, pd.Index(["@d", "e"], name="-f"))
    rows = list(csv.reader(io.StringIO(writers.safe_csv(table)), quoting=csv.QUOTE_NONNUMERIC))
    assert rows == [["'-f", "'=a", "n"], ["'@d", "'\t=b", -1.5], ["e", "'+c", 2]]


@pytest.mark.parametrize(
    "unrelated_file",
    ["photo.tif", "reflectance/model.nc", "in.zarr/.zgroup", "shots/1", "reflectance/a/1"],
)
def test_zarr_overwrite_rejects_unrelated_files(tmp_path, unrelated_file):
    sr.write_cube(CUBE, tmp_path / "a.zarr")
    (tmp_path / "a.zarr" / unrelated_file).parent.mkdir(exist_ok=True)
    (tmp_path / "a.zarr" / unrelated_file).write_text("{}")
    files = set(tmp_path.rglob("*"))
    with pytest.raises(FileExistsError, match=unrelated_file):
        sr.write_cube(CUBE, tmp_path / "a.zarr", overwrite=True)
    assert set(tmp_path.rglob("*")) == files


def test_zarr_chunks_may_span_blocks_or_be_empty(tmp_path, monkeypatch):
    set_block_height(monkeypatch, 27)
    tall = xr.concat([CUBE] * 7 + [CUBE * np.nan], "y")[:-1]
    sr.write_cube(tall.chunk(y=20), tmp_path / "a.zarr")
    np.testing.assert_array_equal(sr.read_cube(tmp_path / "a.zarr"), tall)


@pytest.mark.parametrize("paints", ["artists", "kremer", "restoration"])
def test_colour_master_matches_reference_lab_values(tmp_path, real_data, paints):
    spectra = sr.read_spectra(real_data / f"spectra/{paints}.csv")
    cube = xr.DataArray(spectra.values[:, None], {"wavelength": sr.VISIBLE}, CUBE.dims)
    sr.write_image(cube.chunk(y=2), tmp_path / "master.tif")
    with tifffile.TiffFile(tmp_path / "master.tif") as file:
        pixels, profile = file.asarray().reshape(-1, 1, 3), file.pages[0].iccprofile
    assert pixels.dtype == np.uint16
    decoded_lab = imagecodecs.cms_transform(
        pixels,
        profile,
        imagecodecs.cms_profile("lab4"),
        colorspace="rgb",
        outcolorspace="lab",
        outdtype="f8",
        intent=1,
    )
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]
    fine_grid = np.arange(380, 781)
    weights = observer[fine_grid] * colour.SDS_ILLUMINANTS["D50"][fine_grid][:, None]
    xyz = np.array([np.interp(fine_grid, sr.VISIBLE, row) for row in spectra.values]) @ weights
    white = weights.sum(axis=0)
    oracle_errors = colour.delta_E(
        decoded_lab[:, 0], colour.XYZ_to_Lab(xyz / white[1], colour.XYZ_to_xy(white))
    )
    to_lab_errors = colour.delta_E(decoded_lab[:, 0], sr.to_lab(spectra, "D50").values)
    assert to_lab_errors.max() < 0.05
    assert oracle_errors.max() < 0.5


def test_colour_master_is_prophoto_and_warns_of_lost_pixels(tmp_path):
    greys = xr.DataArray([[0.18, 1, 1.5, np.nan]], dims=("y", "x"))
    cube = greys.expand_dims(wavelength=sr.VISIBLE).assign_attrs(provenance=PROVENANCE)
    with pytest.warns(UserWarning, match="^1 pixels") as caught:
        sr.write_image(cube, tmp_path / "master.tif")
    assert len(caught) == 2
    actual = sr.read_image(tmp_path / "master.tif")
    np.testing.assert_allclose(actual[0].T, [[0.18, 1, 1, 0]] * 3, atol=1e-4)
    published = colour.RGB_COLOURSPACES["ProPhoto RGB"].matrix_RGB_to_XYZ
    np.testing.assert_allclose(actual.primaries, published.T.ravel(), atol=5e-4)
    assert json.loads(actual.provenance) == PROVENANCE
    with pytest.raises(ValueError, match="radiance"):
        sr.write_image(cube.assign_attrs(quantity="radiance"), tmp_path / "b.tif")
    with pytest.raises(ValueError, match="select one scene"):
        sr.write_image(cube.expand_dims("scene"), tmp_path / "b.tif")


def test_mask_is_white_where_true(tmp_path):
    mask = CUBE[..., 0] > 2
    sr.write_mask(mask.T.chunk(y=2), tmp_path / "mask.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "mask.tif"), 255 * mask)
