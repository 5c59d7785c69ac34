"""The readers and writers, on a file of the usual size and on one ten times as large."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import imagecodecs
import numpy as np
import scipy.io
from inputs import CAMERA, create_mixed_spectra, create_photograph, save_cxf
from spectral.io import envi
from synthetic_raw import save_dng
from timing import Case, print_scaling_table

import specrec_core as sr
from specrec_core.methods.networks.hscnn import has_pytorch


def write_new_file(write: Callable[[Path], object], name: str) -> None:
    """Replacing a file would also time the disk, since Linux then flushes the new one."""
    with TemporaryDirectory() as directory:
        write(Path(directory, name))


def create_table_cases(scale: int, directory: Path) -> Iterator[Case]:
    spectra = create_mixed_spectra(2_000 * scale)
    yield "`write_spectra`", partial(write_new_file, partial(sr.write_spectra, spectra), "s.csv")
    sr.write_spectra(spectra, directory / "s.csv")
    spectra.to_netcdf(directory / "s.nc", engine="h5netcdf")
    table = spectra.to_pandas().round(5)
    table.to_excel(directory / "s.xlsx")
    fields = " ".join(f"SPEC_{nm:.0f}" for nm in table.columns)
    (directory / "s.cgats").write_text(
        f"CGATS.17\nBEGIN_DATA_FORMAT\nSAMPLE_NAME {fields}\nEND_DATA_FORMAT\n"
        f"BEGIN_DATA\n{table.to_csv(sep=' ', header=False)}END_DATA\n"
    )
    header = {"wavelength": list(table.columns), "spectra names": list(table.index)}
    envi.SpectralLibrary(table.values, header).save(str(directory / "s"))
    columns = {f"{nm:.0f}": list(column) for nm, column in table.items()}
    document = {"index": {"main": list(table.index)}, "data": {"main": columns}}
    (directory / "s.json").write_text(json.dumps({"spectral_data": document}))
    for name, file in {
        "CSV": "s.csv",
        "Excel": "s.xlsx",
        "CGATS": "s.cgats",
        "netCDF": "s.nc",
        "ENVI": "s.sli",
        "JSON": "s.json",
    }.items():
        yield f"`read_spectra`, {name}", partial(sr.read_spectra, directory / file)
    CAMERA.capture(spectra).to_pandas().to_csv(directory / "responses.csv")
    yield "`read_responses`, CSV", partial(sr.read_responses, directory / "responses.csv")

    chart = spectra[: 300 * scale]
    model = sr.Auto(CAMERA).fit(CAMERA.capture(chart), chart)
    yield "`Auto.save`", partial(write_new_file, model.save, "model.nc")
    model.save(directory / "model.nc")
    yield "`load_model`", partial(sr.load_model, directory / "model.nc")


def create_instrument_cases(scale: int, directory: Path) -> Iterator[Case]:
    nm = np.linspace(350, 2500, 2_150 * scale + 1)
    percent = 40 + 20 * np.sin(nm / 100)
    table = np.column_stack([nm, np.full_like(nm, 250), 2.5 * percent, percent])
    preambles = {
        "a.sed": "Measurement: REFLECTANCE\nData:\nWvl\tRad. (Ref.)\tRad. (Target)\tReflect. %",
        "a.sig": "/*** Spectra Vista SIG Data ***/\nunits= Radiance, Radiance\ndata=",
    }
    for file, preamble in preambles.items():
        np.savetxt(directory / file, table, "%.3f", "\t", header=preamble, comments="")
    records = (
        "##TITLE=a\n##JCAMP-DX=4.24\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##YFACTOR=0.0001\n"
        f"##FIRSTX=350\n##LASTX=2500\n##NPOINTS={len(nm)}\n##XYDATA=(X++(Y..Y))"
    )
    points = np.column_stack([nm, 100 * percent])
    np.savetxt(directory / "a.jdx", points, "%.1f %d", header=records, footer="##END=", comments="")
    save_cxf(create_mixed_spectra(2_000 * scale), directory / "a.cxf")
    for name, file in {
        ".sed": "a.sed",
        ".sig": "a.sig",
        "JCAMP-DX": "a.jdx",
        "CxF3": "a.cxf",
    }.items():
        yield f"`read_spectra`, {name}", partial(sr.read_spectra, directory / file)


def create_network_cases(scale: int, directory: Path) -> Iterator[Case]:
    if not has_pytorch():
        return
    scenes = sr.training_scenes(2)
    network = sr.HSCNNR(camera=CAMERA, blocks=4 * scale, epochs=1, steps=1)
    network.fit(CAMERA.capture(scenes), scenes)
    yield "`HSCNNR.export`", partial(write_new_file, network.export, "network.onnx")
    network.export(directory / "network.onnx")
    yield "`load_network`", partial(sr.load_network, directory / "network.onnx", CAMERA)


def create_image_cases(scale: int, directory: Path) -> Iterator[Case]:
    image, chart = create_photograph(scale / 2), create_mixed_spectra(300)
    cube = sr.Polynomial(2).fit(CAMERA.capture(chart), chart).predict(image)
    for name, file in {
        "ENVI": "c.hdr",
        "netCDF": "c.nc",
        "TIFF": "c.tif",
        "Zarr": "c.zarr",
    }.items():
        yield f"`write_cube`, {name}", partial(write_new_file, partial(sr.write_cube, cube), file)
        sr.write_cube(cube, directory / file)
        yield f"`read_cube`, {name}", partial(sr.read_cube, directory / file)
    yield (
        "`write_image`",
        partial(write_new_file, partial(sr.write_image, cube.clip(0, 1)), "master.tif"),
    )
    mask = cube.mean("wavelength") > 0.2
    yield "`write_mask`", partial(write_new_file, partial(sr.write_mask, mask), "mask.tif")
    np.save(directory / "c.npy", cube.values)
    scipy.io.savemat(directory / "c.mat", {"cube": cube.values})
    with h5py.File(directory / "c73.mat", "w", userblock_size=512) as matlab:
        matlab["cube"] = cube.values.T
    (directory / "bands").mkdir()
    for nm, band in zip(sr.VISIBLE, np.moveaxis(cube.values, -1, 0), strict=True):
        imagecodecs.imwrite(
            directory / f"bands/{nm:.0f}nm.tif", (65535 * band.clip(0, 1)).astype("u2")
        )
    for name, file in {
        "NumPy": "c.npy",
        "MATLAB v5": "c.mat",
        "MATLAB v7.3": "c73.mat",
        "a TIFF for each band": "bands",
    }.items():
        yield (
            f"`read_cube`, {name}",
            partial(sr.read_cube, directory / file, wavelengths=sr.VISIBLE),
        )

    pixels_16bit = (65535 * image.values.clip(0, 1)).astype(np.uint16)
    pixels_8bit = (pixels_16bit >> 8).astype(np.uint8)
    for file, pixels in {
        "a.tif": pixels_16bit,
        "a.png": pixels_16bit,
        "a.jpg": pixels_8bit,
        "a.bmp": pixels_8bit,
    }.items():
        imagecodecs.imwrite(directory / file, pixels)
    save_dng(directory / "a.dng", [0.1, 0.5, 0.9], side=round((pixels_16bit.size / 3) ** 0.5))
    for name, file in {
        "TIFF": "a.tif",
        "PNG": "a.png",
        "JPEG": "a.jpg",
        "BMP": "a.bmp",
        "raw": "a.dng",
    }.items():
        yield f"`read_image`, {name}", partial(sr.read_image, directory / file)


def create_cases(scale: int) -> Iterator[Case]:
    with TemporaryDirectory() as directory:
        yield from create_table_cases(scale, Path(directory))
        yield from create_instrument_cases(scale, Path(directory))
        yield from create_network_cases(scale, Path(directory))
        yield from create_image_cases(scale, Path(directory))


def main() -> None:
    print_scaling_table(create_cases)
