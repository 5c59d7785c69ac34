"""Stated quantities, scales and units in tables. Each synthetic file encodes the reflectance R."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import specrec_core as sr

CASES_DIRECTORY = Path(__file__).parent / "cases"
WAVELENGTHS = np.arange(400, 701, 10)
R = 0.10 + 0.001 * (WAVELENGTHS - 400)
A = -np.log10(R)
DARK = 2.5 * R  # R / 40 in percent, which looks like a fraction
WHITE = np.full(31, 40900)
COUNTS = 900 + 40000 * R


def format_columns(*columns, separator=",", x=WAVELENGTHS):
    return "".join(separator.join(f"{v:.10g}" for v in row) + "\n" for row in np.c_[x, *columns])


def format_row(name, values, template="{:.10g}"):
    return ",".join([name, *map(template.format, values)]) + "\n"


def format_cgats(file_type, keywords, values, field="SPEC_{}"):
    fields = " ".join(map(field.format, WAVELENGTHS))
    return (
        f"{file_type}\n{keywords}\nBEGIN_DATA_FORMAT\nSAMPLE_ID {fields}\nEND_DATA_FORMAT\n"
        f"BEGIN_DATA\n1 {' '.join(map(str, values))}\nEND_DATA\n"
    )


def format_jcamp(data, y_units="REFLECTANCE", extra_records="##YFACTOR=0.001\n", title="tile"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24 $$ a comment\n##XUNITS=NANOMETERS\n##YUNITS={y_units}\n"
        f"##FIRSTX=400,0\n##LASTX=700\n##NPOINTS=31\n{extra_records}{data}\n##END=\n"
    )


def format_spectrasuite_block(role, counts):
    data = "##XYPOINTS= (XY..XY)\n" + "".join(
        f"{x:.2f}; {y:.3f}\n".replace(".", ",").replace(";", ",")
        for x, y in zip(WAVELENGTHS, counts, strict=True)
    )
    return format_jcamp(data, "Transmission (%)", "", f"EXPORTED SPECTRA: {role} SPECTRUM")


JAZ = "Jaz Data File\n++++++++\nSpectrometers: JAZA0000\n>>>>>Begin Processed Spectral Data<<<<<\n"
AVANTES = (
    "Integration time [ms]: 6,0\nWave   ;Dark ;Ref ;Sample ;{}\n[nm];[counts];[counts];[counts]"
)
OVERLAPPING_WAVELENGTHS = np.r_[400:571:10, 552, 562, 572, 580:701:10]
HEADER = format_row("name", WAVELENGTHS)
CXF = (CASES_DIRECTORY / "tile.cxf").read_text()

REFLECTANCE_TABLES = {
    "Avantes 7": AVANTES.format("Transmittance")
    + ";[% transmittance]\n"
    + format_columns(0 * R, WHITE, COUNTS, 100 * R, separator=";").replace(".", ","),
    "Jaz": JAZ
    + "W\tD\tR\tS\tP\n"
    + format_columns(0 * R + 900, WHITE, COUNTS, 100 * R, separator="\t")
    + ">>>>>End Processed Spectral Data<<<<<\n",
    "SVC": "/*** Spectra Vista SIG Data ***/\nintegration= 200, 30, 10, 400, 30, 10\n"
    "units= Radiance, Radiance\ndata= \n" + format_columns(WHITE, COUNTS, 100 * R, separator="  "),
    "sed on 0-1": "Units: W/m^2/sr/nm\nData:\nChan.#\tWvl\tNorm. DN (Ref.)\tNorm. DN (Target)\t"
    "-log Reflect.\tReflect. [1.0]\n"
    + format_columns(WAVELENGTHS, WHITE, COUNTS, A, R, separator="\t", x=range(31)),
    "sed ratio": "Wvl\tIrrad. (Ref.)\tIrrad. (Target)\tTgt./Ref. %\n"
    + format_columns(WHITE, COUNTS, 100 * R, separator="\t"),
    "readings without units": "nm,Dark,Reference,Sample,%R\n"
    + format_columns(R, WHITE, COUNTS, 100 * R),
    "absorbance beside": "nm,Abs,Reflectance,SD\n" + format_columns(A, R, R / 100),
    "mean and deviation": "nm,tile_mean,tile_sd\n" + format_columns(R, R / 100),
    "readings in rows": HEADER
    + format_row("Sample (counts)", COUNTS)
    + format_row("R (%)", 100 * R),
    "ECOSTRESS": "Name: Tile\nX Units: Wavelength (micrometers)\nY Units: Reflectance (percent)\n"
    "First X Value: 0.7\n\n"
    + format_columns(100 * R[::-1], separator="\t", x=WAVELENGTHS[::-1] / 1000),
    "times 10000": "nm,Reflectance x 10000\n" + format_columns(1e4 * R),
    "scale factor": "Scale factor: 10000\nnm,tile\n" + format_columns(1e4 * R),
    "times 10^4": "nm,Reflectance × 10^4\n" + format_columns(1e4 * R),
    "per mille": "nm,Reflectance (‰)\n" + format_columns(1e3 * R),
    "lg": "nm,lg(1/R)\n" + format_columns(A),
    "percent signs": "nm,Reflectance (%)\n" + format_columns(100 * R).replace("\n", "%\n"),
    "percent signs in rows": "Units: %\n" + HEADER + format_row("a", 100 * R, "{:.1f}%"),
    "wavenumbers": "Wavenumber,tile\n" + format_columns(R, x=1e7 / WAVELENGTHS),
    "cm-1": "cm-1,%T\n" + format_columns(100 * R, x=1e7 / WAVELENGTHS),
    "cm-1 above": "XUNITS\t1/CM\nXYDATA\n" + format_columns(R, x=1e7 / WAVELENGTHS, separator="\t"),
    "cm-1 in rows": format_row("name", 1e7 / WAVELENGTHS, "{:.6f} cm-1") + format_row("a", R),
    "brackets": format_row("name", WAVELENGTHS, "[{}]") + format_row("a", R),
    "numbered bands": format_row("name", enumerate(WAVELENGTHS), "Band {0[0]} [{0[1]} nm]")
    + format_row("a", R),
    "commented header": format_row("# name", WAVELENGTHS) + format_row("# one", R),
    "comments": "# a tile\n# nm R\n"
    + format_columns(R, separator=" ").replace("550", "# lamp 2 on\n550"),
    "other settings": "Humidity (%): 40\nGloss (%),12\nSample: ABS\nLamp power: 10 W\n"
    "Spectralon 99% reflectance standard\nDark counts,900\n"
    "White reflectance (%): 99\nTile reflectance (%),99\nnm,tile\n" + format_columns(R),
    "another percentage": format_row("name,Gloss (%)", WAVELENGTHS) + format_row("a,20", R),
    "long, with a total": "name,nm,R\n"
    + format_columns(R).replace("\n", "\na,").join(["a,", ""]).removesuffix("a,")
    + f"Total,{WAVELENGTHS.sum()},{R.sum()}\n",
    "a total without wavelength": "nm,a\n" + format_columns(R) + f",{R.sum()},Total\n",
    "JCAMP differences": format_jcamp("##XYDATA=(X++(Y..Y))\n400 A00J0S0\n500 B00J0T0\n700 D00"),
    "JCAMP squeezed": format_jcamp("##XYDATA=(X++(Y..Y))\n400A00J0A20J0T8"),
    "JCAMP pairs": format_jcamp("##XYPOINTS=(XY..XY)\n" + format_columns(1000 * R)),
    "JCAMP from SpectraSuite": "##TITLE= EXPORT\n##DATA TYPE= LINK\n"
    + format_spectrasuite_block("PROCESSED", COUNTS)
    + format_spectrasuite_block("DARK", 0 * R + 900)
    + format_spectrasuite_block("REFERENCE", WHITE),
    "CxF without a start": CXF.replace('"cs1" StartWL="400"', '"cs1"'),
    "Argyll reflectance": format_cgats(
        "SPECT", 'MEAS_TYPE "REFLECTIVE"\nSPECTRAL_NORM "100"', 100 * R
    ),
}
DARK_PERCENT_TABLES = {
    "heading": "nm,R (%)\n" + format_columns(DARK),
    "times 100": "nm,R*100\n" + format_columns(DARK),
    "units row": "nm,tile\n,%\n" + format_columns(DARK),
    "comment": "# values in percent\n# made on Monday\n" + format_columns(DARK),
    "footer": format_columns(DARK, separator="\t")
    + "\n[Measurement Information]\nPhotometric mode\t%R\n",
    "title": "Reflectance (%) of a black card\n" + HEADER + format_row("a", DARK),
    "corner": format_row("%R", WAVELENGTHS) + format_row("a", DARK),
    "labels": format_row("name", WAVELENGTHS, "%R {} nm") + format_row("a", DARK),
    "units under wavelengths": HEADER + "," + "%," * 30 + "%\n" + format_row("a", DARK),
    "units column": format_row("name,Unit", WAVELENGTHS) + format_row("a,%", DARK),
    "CGATS field": format_cgats("CGATS.17", "", DARK, "SPECTRAL_PCT_{}"),
    "Jaz": JAZ
    + "W\tD\tR\tS\tP\n"
    + format_columns(0 * R, 0 * R + 4000, 100 * R, DARK, separator="\t"),
    "Argyll chart": format_cgats("CTI3", "", DARK),
}
ABSORBANCE_TABLES = {
    "heading": (CASES_DIRECTORY / "absorbance_heading.txt").read_text(),
    "preamble": (CASES_DIRECTORY / "absorbance_preamble.txt").read_text(),
    "JASCO": "XUNITS\tNANOMETERS\nYUNITS\tABSORBANCE\nXYDATA\n" + format_columns(A, separator="\t"),
    "Avantes": AVANTES.format("Absorbance")
    + ";[A.U]\n"
    + format_columns(R, WHITE, COUNTS, A, separator=";"),
    "Jaz": JAZ + "W\tD\tR\tS\tP\n" + format_columns(0 * R + 900, WHITE, COUNTS, A, separator="\t"),
    "PerkinElmer": "nm, A\n" + format_columns(A),
    "title": "# Absorbance of tile 1\nnm,a\n" + format_columns(A),
    "any key": "Result type: absorbance\n" + format_columns(A),
    "A before wavelengths": format_row("name", WAVELENGTHS, "A{}") + format_row("a", A),
    "A as a unit": "Ordinate type A\n" + format_columns(A),
    "German": "Messmodus: Extinktion\n" + format_columns(A),
    "converted": "# Reflectance converted to absorbance\n" + format_columns(A),
    "Cary": "tile,\nWavelength (nm),Abs\n" + format_columns(A),
    "spaces": "Wavelength (nm) Optical density\n" + format_columns(A, separator=" "),
    "OceanView": "Data from Absorbance__0__1.txt Node\n\nUser: lab\n"
    + format_columns(A, separator="\t"),
    "labels": format_row("name", WAVELENGTHS, "Abs{}") + format_row("a", A),
    "JCAMP": format_jcamp("##XYPOINTS=(XY..XY)\n" + format_columns(1000 * A), "ABSORBANCE"),
    "CGATS": format_cgats("CGATS.17", 'QUANTITY "absorbance"', A),
}
RADIANCE_TABLES = {
    "heading": "nm,Irradiance\n" + format_columns(R),
    "title": "Spectrum of the halogen lamp\n" + format_columns(R),
    "flux": "nm,Radiant flux\n" + format_columns(R),
    "dotted units": "nm,W.m-2.sr-1.nm-1\n" + format_columns(R),
    "units": "nm,lamp\n,W/m²/nm\n" + format_columns(R),
    "Jaz": JAZ.replace("Data File", "Absolute Irradiance File")
    + "W\tD\tS\tP\n"
    + format_columns(WHITE, COUNTS, R, separator="\t"),
    "CxF": CXF.replace("Reflectance", "Emissive"),
    "CCSS": format_cgats("CCSS", 'SPECTRAL_NORM "1.0"', R),
    "Argyll": format_cgats("SPECT", 'MEAS_TYPE "AMBIENT"\nSPECTRAL_NORM "100"', R),
    "i1": format_cgats("LGOROWLENGTH 1", 'MEASUREMENT_SOURCE "Illumination=Emission Filter=No"', R),
}
INVALID_TABLES = {
    "fraction among percent": (
        (CASES_DIRECTORY / "fraction_and_percent.csv").read_text(),
        "'c' may be on",
    ),
    "scope": (
        AVANTES.format("Scope") + "\n" + format_columns(R, R, R, R, separator=";"),
        "raw counts",
    ),
    "no reference": (
        "Data File\nReference Spectrum Present: No\n" + format_columns(R),
        "raw counts",
    ),
    "ASD": (
        "Spectrum file is raw data\nWavelength,a.asd\n" + format_columns(300 * R),
        "raw counts",
    ),
    "count rate": ("nm,cps\n" + format_columns(R), "raw counts"),
    "raw": ("nm,Raw\n" + format_columns(100 * R), "counts"),
    "emissivity": ("nm,Emissivity\n" + format_columns(1 - R), "such as emissivity"),
    "milli-absorbance": ("nm,Absorbance (mAU)\n" + format_columns(1000 * A), "mAU"),
    "K/S": ("nm,K/S\n" + format_columns(R), 'quantity="kubelka-munk"'),
    "ambiguous quantity": (
        format_cgats("SPECT", 'SPECTRAL_NORM "100"', 100 * R),
        "could be an illuminant",
    ),
    "not a fraction": ("nm,R (0-1)\n" + format_columns(100 * R), "white is 1, but values reach 39"),
    "fractions under percent heading": (
        "Units: %\n" + format_columns(R, R, R, 2 * R),
        "stated scale is percent",
    ),
    "typo is not an overlap": (
        "nm,a\n" + format_columns(R).replace("560,", "460,"),
        "460 nm appears twice",
    ),
    "JCAMP truncated": ((CASES_DIRECTORY / "tile.jdx").read_text()[:-30], "truncated"),
    "JCAMP count": (format_jcamp("##XYDATA=(X++(Y..Y))\n400 1 2 3"), "NPOINTS is 31, but 3"),
    "JCAMP repeats": (format_jcamp("##XYDATA=(X++(Y..Y))\n400 As9999999999"), "more values follow"),
    "JCAMP check": (format_jcamp("##XYDATA=(X++(Y..Y))\n400 A00J0S0\n500 B01J0T0"), "check value"),
    "JCAMP of NMR": (
        REFLECTANCE_TABLES["JCAMP pairs"].replace("NANOMETERS", "HZ"),
        "XUNITS are 'HZ'",
    ),
    "CxF of Lab": (CXF.replace("ReflectanceSpectrum", "ColorCIELab"), "no CxF3 spectra"),
    "XML entities": ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "Entities"),
}


@pytest.fixture
def read_table(tmp_path):
    def write_and_read(text, reader=sr.read_spectra, **overrides):
        (tmp_path / "a.txt").write_text(text, "utf-8")
        return reader(tmp_path / "a.txt", **overrides)

    return write_and_read


def assert_spectrum(spectra, values=R, quantity="reflectance"):
    np.testing.assert_allclose(spectra.wavelength, WAVELENGTHS, atol=1e-4)
    np.testing.assert_allclose(spectra, [values], atol=1e-5)
    assert spectra.quantity == quantity


@pytest.mark.parametrize(
    ("name", "patch", "values"),
    [
        ("log_one_over_r.csv", "log(1/R)", R),
        ("dark_percent_preamble.txt", "value", R / 40),
        ("sentinel_999.csv", "tile", np.where(WAVELENGTHS == 520, np.nan, R)),
        ("sentinel_usgs.csv", "tile", np.where(WAVELENGTHS % 300 == 100, np.nan, R)),
        ("counts_beside_reflectance.txt", "counts_beside_reflectance", R),
        ("field.sed", "field", R),
        ("tile.jdx", "tile", R),
        ("tile.cxf", "tile", R),
    ],
)
def test_instrument_export_is_read(name, patch, values):
    spectra = sr.read_spectra(CASES_DIRECTORY / name)
    assert_spectrum(spectra, values)
    assert spectra.patch == patch


@pytest.mark.parametrize("case", REFLECTANCE_TABLES)
def test_reflectance_is_extracted(read_table, case):
    assert_spectrum(read_table(REFLECTANCE_TABLES[case]))


@pytest.mark.parametrize("case", DARK_PERCENT_TABLES)
def test_stated_percent_is_applied(read_table, case):
    assert_spectrum(read_table(DARK_PERCENT_TABLES[case]), R / 40)


@pytest.mark.parametrize("case", ABSORBANCE_TABLES)
def test_absorbance_conversion_requires_override(read_table, case):
    with pytest.raises(ValueError, match='quantity="absorbance"'):
        read_table(ABSORBANCE_TABLES[case])
    assert_spectrum(read_table(ABSORBANCE_TABLES[case], quantity="absorbance"))


def test_kubelka_munk_override_converts_to_reflectance(read_table):
    assert_spectrum(
        read_table("nm,K/S\n" + format_columns((1 - R) ** 2 / (2 * R)), quantity="kubelka-munk")
    )


@pytest.mark.parametrize("case", RADIANCE_TABLES)
def test_emission_is_read_as_radiance(read_table, case):
    assert_spectrum(read_table(RADIANCE_TABLES[case]), quantity="radiance")


def test_display_ccss_is_radiance():
    assert sr.read_spectra(CASES_DIRECTORY / "display.ccss").quantity == "radiance"


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_invalid_table_error_names_cause(read_table, case):
    text, message = INVALID_TABLES[case]
    with pytest.raises(ValueError, match=message) as caught:
        read_table(text)
    assert set(re.findall(r"(\w+)=", caught.value.advice)) == set(caught.value.parameters)


def test_patch_names_do_not_set_quantity(read_table):
    spectra = read_table(
        "nm,white,dark,ABS,Reflective tape,Power red,PVC\n" + format_columns(*[R] * 6)
    )
    np.testing.assert_allclose(spectra, [R] * 6)
    np.testing.assert_allclose(
        read_table("nm,white,dark,Reflectance tile\n" + format_columns(R, R, R)), [R] * 3
    )
    spectra = read_table("nm,white,dark,red\n,%R,%R,%R\n" + format_columns(*[100 * R] * 3))
    np.testing.assert_allclose(spectra, [R] * 3)


@pytest.mark.parametrize(
    "line",
    [
        "# converted from absorbance to reflectance",
        "# reflectance, not absorbance",
        "# Reflectance = sample counts / white counts",
        "# radiance factor",
        "Description: high absorbance black paint",
        "ABS plastic, white",
        "Abs. reflectance",
    ],
)
def test_incidental_keyword_does_not_set_quantity(read_table, line):
    assert_spectrum(read_table(f"{line}\n" + format_columns(R, separator="\t")))


def test_stated_missing_value_code_becomes_nan(read_table):
    spectra = read_table(
        "# missing value: 0\nnm,a\n" + format_columns(np.where(WAVELENGTHS < 450, 0, R))
    )
    assert_spectrum(spectra, np.where(WAVELENGTHS < 450, np.nan, R))


@pytest.mark.parametrize(
    ("name", "footer"), [("gypsum", ""), ("mean", ""), ("gypsum", "Average,550,0.25\n")]
)
def test_long_table_keeps_last_sample_and_drops_total(read_table, name, footer):
    lines = "".join(
        f"chalk,{nm},{r}\n{name},{nm},{r}\n" for nm, r in zip(WAVELENGTHS, R, strict=True)
    )
    np.testing.assert_allclose(read_table("name,nm,R\n" + lines + footer), [R, R])


def test_flat_black_is_accepted_in_percent_table(read_table):
    black = 0.5 + R / 2
    spectra = read_table(
        HEADER + format_row("a", 100 * R) + format_row("b", 90 * R) + format_row("black", black)
    )
    np.testing.assert_allclose(spectra.sel(patch="black"), black / 100)


def test_workbook_fractions_under_percent_heading_are_rejected(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["nm", "R (%)"], *zip(WAVELENGTHS.tolist(), R.tolist(), strict=True)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="stated scale is percent"):
        sr.read_spectra(tmp_path / "a.xlsx")


@pytest.mark.parametrize("code", [-1, -999.25, 1e20, -99, -9999, 9999, 65535, -32768, 9.96921e36])
@pytest.mark.parametrize("scale", [1, 100])
def test_missing_value_code_becomes_nan(read_table, code, scale):
    spectra = read_table("nm,a\n" + format_columns(np.where(WAVELENGTHS < 450, code, scale * R)))
    assert_spectrum(spectra, np.where(WAVELENGTHS < 450, np.nan, R))


def test_detector_overlap_is_split_at_midpoint(read_table):
    repeated = sr.read_spectra(CASES_DIRECTORY / "detector_overlap.txt")
    np.testing.assert_allclose(repeated, [np.linspace(0.1, 0.4, 61)])
    is_second_detector = np.arange(len(OVERLAPPING_WAVELENGTHS)) > 17
    for order in (slice(None), slice(None, None, -1)):
        spectra = read_table(
            format_columns(
                np.where(is_second_detector, 0.6, 0.5)[order], x=OVERLAPPING_WAVELENGTHS[order]
            )
        )
        np.testing.assert_allclose(spectra[0], np.where(spectra.wavelength > 561, 0.6, 0.5))


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.asd", "ViewSpec"), ("a.RFL8", "AvaSoft"), ("a.ProcSpec", "OceanView"), ("a.csv", "CSV")],
)
@pytest.mark.parametrize("reader", [sr.read_spectra, sr.read_responses])
def test_binary_file_error_names_export_program(tmp_path, name, advice, reader):
    (tmp_path / name).write_bytes(b"as7" + bytes(40) + R.tobytes())
    with pytest.raises(ValueError, match=f"binary file.*{advice}"):
        reader(tmp_path / name)


@pytest.mark.parametrize("space", " \u00a0\u202f\u2009")
@pytest.mark.parametrize("separator", ";\t,")
def test_spaces_are_read_as_thousands_separators(read_table, space, separator):
    text = (CASES_DIRECTORY / "responses_spaced_thousands.csv").read_text()
    responses = read_table(text.replace(" ", space).replace(";", separator), sr.read_responses)
    assert responses[:2].values.tolist() == [[12345, 23456, 9876], [1234, 2345, 987]]


@pytest.mark.parametrize(
    "headings",
    [
        "R_SD,G_SD,B_SD,CIE L,CIE a,CIE b",
        "SD R,StdDev G,B (sd),L*,a*,b*",
        "X,Y,Z,L,a,b",
        "Lstar,astar,bstar,L_D50,a_D50,b_D50",
        "row,col,n_pixels,L*,C*,h",
        "CIE X,CIE Y,CIE Z,L*(D65),a*(D65),b*(D65)",
        "XYZ_X,XYZ_Y,XYZ_Z,Rsd,σG,B.stdev",
    ],
)
def test_statistics_and_colorimetry_are_not_channels(read_table, headings):
    text = (CASES_DIRECTORY / "responses_with_sd_and_lab.csv").read_text()
    responses = read_table(f"patch,R,G,B,{headings}\n" + text.partition("\n")[2], sr.read_responses)
    assert responses.channel.values.tolist() == ["R", "G", "B"]
    assert responses[0].values.tolist() == [0.1, 0.2, 0.3]


def test_long_response_table_is_rejected(read_table):
    with pytest.raises(ValueError, match="give each channel a column"):
        read_table("patch,channel,value\na,R,5\na,G,9\nb,R,2\nb,G,4\nTotal,,20", sr.read_responses)


@pytest.mark.parametrize("names", ["X,Y,Z", "C,M,Y"])
def test_xyz_and_cmy_are_channels(read_table, names):
    responses = read_table(f"patch,{names}\na,1,2,3\nb,4,5,6", sr.read_responses)
    assert responses.channel.values.tolist() == names.split(",")
