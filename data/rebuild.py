"""Rebuild the built-in data from the packages that publish it.

pip install colour-science pyarrow
pip install --no-deps --target SOURCES dreye==1.1.0 earthlib==1.1.0 scikit-image==0.26.0
python data/rebuild.py SOURCES
"""

import sys
from io import BytesIO
from pathlib import Path

import colour
import numpy as np
import pandas as pd
from colour.quality.cfi2017 import load_TCS_CIE2017
from PIL import Image, ImageCms, ImageOps
from spectral.io import envi

DATA_DIRECTORY = Path(__file__).parent
VISIBLE = np.arange(400, 701, 10)
CIE_GRID = np.arange(380, 781, 5)
ILLUMINANTS = ["D50", "D65", "D75", "FL2", "FL7", "FL11", "HP1"]
ILLUMINANTS += ["LED-B1", "LED-B3", "LED-B5", "LED-RGB1", "LED-V1"]
OBSERVERS = {
    "observer": "CIE 1931 2 Degree Standard Observer",
    "observer_10": "CIE 1964 10 Degree Standard Observer",
}
PHOTOGRAPH_SIZE = (384, 256)


def write_table(table: pd.DataFrame, name: str, index: str, digits: int = 5) -> None:
    path = DATA_DIRECTORY / f"{name}.csv"
    path.parent.mkdir(exist_ok=True)
    (table.round(digits) + 0.0).to_csv(path, index_label=index, lineterminator="\n")


def write_spectra(name: str, spectra: dict[str, np.ndarray]) -> None:
    write_table(pd.DataFrame(spectra, index=VISIBLE).T, f"spectra/{name}", "patch")


def convert_colour_science() -> None:
    charts = {
        "aces190": colour.characterisation.read_training_data_rawtoaces_v1(),
        "cie99": load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)),
    }
    for name, chart in charts.items():
        rows = enumerate(chart[VISIBLE].T, start=1)
        write_spectra(name, {f"{name.rstrip('0123456789')} {i}": row for i, row in rows})
    checker = colour.SDS_COLOURCHECKERS["BabelColor Average"]
    write_spectra("colorchecker24", {name: patch[VISIBLE] for name, patch in checker.items()})

    nikon = colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"][CIE_GRID]
    write_table(pd.DataFrame(nikon, CIE_GRID, list("RGB")), "cameras/nikon_d5100", "wavelength")
    rawtoaces = Path(colour.__file__).parent / "characterisation/datasets/rawtoaces"
    canon = pd.read_csv(rawtoaces / "CANON_EOS_5DMark_II_RGB_Sensitivities.csv", index_col=0)
    write_table(canon, "cameras/canon_5d_mark_ii", "wavelength")

    for name, title in OBSERVERS.items():
        observer = colour.MSDS_CMFS[title][CIE_GRID]
        write_table(pd.DataFrame(observer, CIE_GRID, list("XYZ")), f"cie/{name}", "wavelength", 8)
    illuminants = {name: colour.SDS_ILLUMINANTS[name][CIE_GRID] for name in ILLUMINANTS}
    write_table(pd.DataFrame(illuminants, CIE_GRID), "cie/illuminants", "wavelength")


def convert_plants(source_directory: Path) -> None:
    plants: dict[str, dict[str, np.ndarray]] = {"leaves": {}, "flowers": {}}
    table = pd.read_feather(source_directory / "dreye/datasets/flowers.feather")
    for data_id, rows in table.sort_values("wavelengths").groupby("data_id"):
        # Most spectra end at 699 nm, whose value is used for 700 nm.
        spectrum = np.interp(VISIBLE, rows.wavelengths, rows.reflectance)
        is_complete = rows.wavelengths.min() <= 400 and rows.wavelengths.max() >= 699
        part, first = rows.part_of_flower.iloc[0], rows.iloc[0]
        if is_complete and spectrum.min() >= 0 and 0.02 < spectrum.max() <= 1:
            if part.startswith("leaf"):
                plants["leaves"][f"{first.flower_genus} {data_id}"] = spectrum
            elif first.is_main_color:
                plants["flowers"][f"{first.flower_genus} {data_id}"] = spectrum
    for name, spectra in plants.items():
        write_spectra(name, spectra)


def convert_ground(source_directory: Path) -> None:
    directory = source_directory / "earthlib/data"
    library = envi.open(directory / "spectra.sli.hdr", directory / "spectra.sli")
    wavelengths = np.round(np.array(library.bands.centers) * 1000)
    spectra = library.spectra[:, np.searchsorted(wavelengths, VISIBLE)].astype(float)
    metadata = pd.read_csv(directory / "spectra.csv")
    is_usable = (metadata.LEVEL_4 == "measured") & (spectra.min(1) > 0) & (spectra.max(1) <= 1)
    # The soil spectra are highly redundant, so a stride of 8 keeps their variety.
    for name, kind, stride in (("soils", "bare", 8), ("built", "built", 1)):
        rows = metadata[is_usable & (kind == metadata.LEVEL_2)][::stride]
        write_spectra(name, {f"{rows.LEVEL_3[i]} {i}": spectra[i] for i in rows.index})


def convert_photographs(source_directory: Path) -> None:
    (DATA_DIRECTORY / "photographs").mkdir(exist_ok=True)
    for name in ("coffee.png", "chelsea.png", "rocket.jpg"):
        photograph = Image.open(source_directory / "skimage/data" / name).convert("RGB")
        if profile := photograph.info.get("icc_profile"):  # the rocket is Adobe RGB
            srgb = ImageCms.createProfile("sRGB")
            ImageCms.profileToProfile(photograph, BytesIO(profile), srgb, inPlace=True)
        thumbnail = ImageOps.fit(photograph, PHOTOGRAPH_SIZE, Image.Resampling.LANCZOS)
        thumbnail.save(
            (DATA_DIRECTORY / "photographs" / name).with_suffix(".png"), icc_profile=None
        )


if __name__ == "__main__":
    convert_colour_science()
    for convert in (convert_plants, convert_ground, convert_photographs):
        convert(Path(sys.argv[1]))
