"""Spectra and responses in text files and workbooks of various layouts."""

import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import specrec_core as sr

VALUES = [[0.1, 0.25, 0.3], [0.7, 0.6, 0.85]]
ROWS = "a,0.1,0.25,0.3\nb,0.7,0.6,0.85\n"
COLUMNS = "400,0.1,0.7\n550,0.25,0.6\n700,0.3,0.85\n"
CGATS = """CGATS.17
ORIGINATOR "A lab"  # A comment
BEGIN_DATA_FORMAT
SAMPLE_ID SAMPLE_NAME RGB_R RGB_G RGB_B
LAB_L SPEC_400 SPEC_550 SPEC_700
END_DATA_FORMAT
NUMBER_OF_SETS 2
BEGIN_DATA
2 "b" 4 5 6 50 70 60 85
1 "a" 1 2 3 40 10 25 30
END_DATA
"""
LAYOUT_VARIANTS = {
    "clean": "patch,400,550,700\n" + ROWS,
    "no corner": ",400,550,700\n" + ROWS,
    "R's row names": '"400","550","700"\n' + ROWS,
    "units": "name,400nm,550 nm,700\n" + ROWS,
    "prefix": "name,R400,R550,R700\n" + ROWS,
    "micrometres": "name,0.4,0.55,0.7\n" + ROWS,
    "ångströms": "name,4000 Å,5500 Å,7000 Å\n" + ROWS,
    "descending": "name,700,550,400\na,0.3,0.25,0.1\nb,0.85,0.6,0.7",
    "percent": "name,400,550,700\na,10,25,30\nb,70,60,85",
    "percent signs": "name,400,550,700\na,10%,25%,30%\nb,70 %,60 %,85 %",
    "semicolons": "name;400;550;700\r\na;0,1;0,25;0,3\r\nb;0,7;0,6;0,85\r\n;;;\r\n",
    "three decimals": "name\t400\t550\t700\na\t10,000\t25,000\t30,000\nb\t70,000\t60,000\t85,000",
    "quoted commas": 'name,400,550,700\na,"0,1","0,25","0,3"\nb,"0,7","0,6","0,85"',
    "spaces": "name   400  550  700\n a 0.1 0.25 0.3\n b  0.7 0.6 0.85 ",
    "preamble": "Chart of 3 May 2026\nAverages,10\nRange,400,700\n\nname,400,550,700\n" + ROWS,
    "extra columns": "ID,Name,L*,D65,400,550,700,Note\n101,a,5,1,.1,.25,.3,x\n102,b,6,2,.7,.6,.85,",
    "totals": "name,400,550,700\n" + ROWS + "Total,0.8,0.85,1.15\nExported on Monday",
    "AutoSum": "name,400,550,700\n" + ROWS + "Total,400.8,550.85,701.15",
    "repeated header": "name,400,550,700\na,0.1,0.25,0.3\nname,400,550,700\nb,0.7,0.6,0.85",
    "columns": "wavelength,a,b\n" + COLUMNS,
    "columns, units row": "Operator,Ann\nλ,a,b\nnm,R,R\n" + COLUMNS + "End",
    "columns, peaks row": "Channel,a,b,,\nNM,650,415,,\n" + COLUMNS,
    "columns, index": ",nm,a,b\n0,400,0.1,0.7\n1,550,0.25,0.6\n2,700,0.3,0.85",
    "columns, labelled": ",a,b\n400 nm,0.1,0.7\n550 nm,0.25,0.6\n700 nm,0.3,0.85",
    "columns, micrometres": "Wavelength (µm);a;b\n0,4;0,1;0,7\n0,55;0,25;0,6\n0,7;0,3;0,85",
    "columns, paired": "a,,b,\nnm,R,nm,R\n400,0.1,400,0.7\n550,0.25,550,0.6\n700,0.3,700,0.85",
    "columns, wavelengths last": "a,b,nm\n0.1,0.7,400\n0.25,0.6,550\n0.3,0.85,700",
    "long": "name,nm,R\na,400,.1\na,550,.25\na,700,.3\nb,400,.7\nb,550,.6\nb,700,.85",
    "long, invisible": "name,nm,R\na\u200b,400,.1\na,550,.25\na,700,.3\n"
    "b,400,.7\nb,550,.6\nb,700,.85",
    "CGATS": CGATS,
}
SIX_BAND_ROWS = "a,0.2,0.25,0.3,0.35,0.4,0.45\nb,0.1,0.2,0.1,0.3,0.1,0.2"
INVALID_TABLES = {
    "word": (
        "name,400,550,700\na,0.1,about 0.2,0.3",
        "line 2, column 3 must be a number.*got 'about 0.2'",
    ),
    "short line": ("name,400,550,700\n" + ROWS + "c,0.1,0.", "line 4 has 3 cells where 4"),
    "unquoted decimal commas": (
        "name,400,550,700\na,0,1,0,25,0,3",
        "line 2 has . cells, more",
    ),
    "unquoted decimal commas, columns": (
        "nm,a\n400,0,1\n550,0,25\n700,0,3",
        "line 2 has . cells, more",
    ),
    "comma in a name": (
        "name,400,550,700\nred, deep,0.1,0.2,0.3\n" + ROWS,
        "line 2 has . cells, more",
    ),
    "duplicate wavelength": ("name,400,550,550\n" + ROWS, "550 nm appears twice"),
    "typo": ("nm,a,b\n" + COLUMNS + "71O,0.1,0.2\n720,0.1,0.2", "line 5 has '71O'"),
    "typo in header": ("name,400,41O,420,430\na,0.1,0.2,0.3,0.4", "headed '41O'"),
    "typo at the end": ("name,400,410,420,43O\na,0.1,0.2,0.3,0.4", "headed '43O'"),
    "letters at the start": ("name,4OO,410,420,430\na,0.1,0.2,0.3,0.4", "headed '4OO'"),
    "first digit": ("name,u00,410,420,430\na,0.1,0.2,0.3,0.4", "headed 'u00'"),
    "first digit, last band": ("name,680nm,690nm,&00nm\na,0.1,0.2,0.3", "headed '&00nm'"),
    "letter after a prefix": ("name,R400,R410,R420,R43O\na,0.1,0.2,0.3,0.4", "headed 'R43O'"),
    "digit too many": (
        "name,400,410,4200,430,440,450\n" + SIX_BAND_ROWS,
        "4200 is probably a typo for 420",
    ),
    "digit too few": (
        "name,R40,R410,R420,R430,R440,R450\n" + SIX_BAND_ROWS,
        "40 is probably a typo for 400",
    ),
    "digit too many, columns": (
        "nm,a\n400,.1\n410,.2\n420,.1\n430,.3\n440,.1\n4500,.2",
        "4500 is probably a typo for 450",
    ),
    "no wavelengths": (ROWS, "wavelengths="),
    "rising values": ("a,0.41,0.52,0.63\nb,0.2,0.3,0.1\n", "wavelengths="),
    "mixed scales": ("name,400,550,700\n" + ROWS + "c,10,20,30", "30 in 'c'.*scale="),
    "dark or bright": ("name,400,550,700\na,1.9,2.1,2.4", "scale="),
    "counts": ("name,400,550,700\na,900,2100,4000", "scale=.*quantity="),
    "absorbance": ("nm,Absorbance\n400,0.1\n550,0.3\n700,0.2", "absorbance"),
    "ambiguous orientation": (
        "0,400,550,700\n400,.1,.2,.3\n550,.1,.2,.3\n700,.1,.2,.3",
        "orientation=",
    ),
    "CGATS truncated": (CGATS[:-20], "truncated"),
    "CGATS count": (CGATS.replace("SETS 2", "SETS 3"), "NUMBER_OF_SETS is 3"),
    "CGATS no spectra": (CGATS.replace("SPEC_", "A").replace("00", ""), "no spectral fields"),
    "empty": ("", "empty"),
    "prose": ("Nothing to see\nhere", "no table"),
}


@pytest.fixture
def write_table(tmp_path):
    def write(text, encoding="utf-8", name="chart.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def assert_keywords_only_in_advice(error):
    assert not re.search(r"\w=", error.problem)
    assert set(re.findall(r"(\w+)=", error.advice)) == set(error.parameters)


@pytest.mark.parametrize("variant", LAYOUT_VARIANTS)
def test_read_spectra_accepts_layout_variant(write_table, variant):
    spectra = sr.read_spectra(write_table(LAYOUT_VARIANTS[variant]))
    assert spectra.dims == ("patch", "wavelength")
    assert spectra.patch.values.tolist() == ["a", "b"]
    assert spectra.wavelength.values.tolist() == [400, 550, 700]
    assert spectra.dataset.values.tolist() == ["chart", "chart"]
    assert spectra.quantity == "reflectance"
    np.testing.assert_allclose(spectra, VALUES)


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_read_spectra_rejects_invalid_table(write_table, case):
    text, message = INVALID_TABLES[case]
    with pytest.raises(ValueError, match=f"^chart.csv: .*{message}") as caught:
        sr.read_spectra(write_table(text))
    assert_keywords_only_in_advice(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_spectra_decodes_accented_names(write_table, encoding):
    spectra = sr.read_spectra(write_table("nm,Bleu céleste,Grün\n" + COLUMNS, encoding))
    assert spectra.patch.values.tolist() == ["Bleu céleste", "Grün"]


def test_overrides_replace_inferred_values(write_table):
    path = write_table("name;400;550;700\na;10,5;91,3;30")
    assert "scale: percent (values reach 91.3)" in sr.read_spectra(path).inferred.split("; ")
    assert sr.read_spectra(path, scale="1000")[0, 1] == pytest.approx(0.0913)
    assert sr.read_spectra(path, quantity="radiance")[0, 1] == 91.3
    assert sr.read_spectra(path, wavelengths="410-430").wavelength[1] == 420
    ambiguous = write_table(INVALID_TABLES["ambiguous orientation"][0])
    np.testing.assert_allclose(sr.read_spectra(ambiguous, orientation="rows")[0], [0.1, 0.2, 0.3])
    np.testing.assert_allclose(sr.read_spectra(ambiguous, orientation="columns")[0], [0.1] * 3)
    assert (
        sr.read_spectra(write_table("nm,синий,b\n" + COLUMNS, "cp1251"), encoding="cp1251").patch[0]
        == "синий"
    )


@pytest.mark.parametrize(
    "parameter", ["scale", "units", "orientation", "wavelengths", "quantity", "decimal", "encoding"]
)
def test_invalid_override_error_names_parameter(write_table, parameter):
    with pytest.raises(ValueError, match=f"{parameter}.*nonsense|nonsense.*{parameter}=") as caught:
        sr.read_spectra(write_table(LAYOUT_VARIANTS["clean"]), **{parameter: "nonsense"})
    assert caught.value.parameters == (parameter,)


@pytest.mark.parametrize(
    "text",
    [ROWS, '"a"\t\t0.1 \t0.25\t0.3\n"b" \t0.7\t0.6\t0.85\t', "a,b\n0.1,0.7\n0.25,0.6\n0.3,0.85"],
)
def test_wavelengths_override_labels_table_without_axis(write_table, text):
    spectra = sr.read_spectra(write_table(text), wavelengths="400:700:150")
    assert spectra.patch.values.tolist() == ["a", "b"]
    np.testing.assert_allclose(spectra, VALUES)


def test_index_row_and_column_are_dropped(write_table):
    path = write_table(",0,1,2\n0,0.1,0.25,0.3\n1,0.7,0.6,0.85\n2,0.1,0.25,0.3\n3,0.7,0.6,0.85")
    np.testing.assert_allclose(sr.read_spectra(path, wavelengths="400,550,700"), VALUES * 2)
    with pytest.raises(ValueError, match="line 3 has 2 cells"):
        sr.read_spectra(write_table(ROWS + "c,0.1"), wavelengths="400,550,700")


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "inf"])
def test_empty_cell_becomes_nan_and_is_reported(write_table, cell):
    spectra = sr.read_spectra(write_table(f"name,400,550,700\na,0.1,{cell},0.3\nb,0.7,0.6,0.85"))
    np.testing.assert_allclose(spectra, [[0.1, np.nan, 0.3], VALUES[1]])
    assert "empty cells: 1 (first 'a' at 550 nm)" in spectra.inferred


def test_cgats_illuminant_is_radiance_on_exact_wavelengths(write_table):
    text = (
        'SPECT\nSPECTRAL_START_NM "380"\nSPECTRAL_END_NM "390"\nSPECTRAL_NORM "1900"\n'
        "BEGIN_DATA_FORMAT\nSPEC_380 SPEC_383 SPEC_387 SPEC_390\nEND_DATA_FORMAT\n"
        "BEGIN_DATA\n1 20 50 4\nEND_DATA"
    )
    assert sr.read_spectra(write_table(text)).quantity == "radiance"
    illuminant = sr.read_illuminant(write_table(text))
    np.testing.assert_allclose(illuminant.wavelength, np.linspace(380, 390, 4))
    assert illuminant.values.tolist() == [1, 20, 50, 4]
    with pytest.raises(ValueError, match="name="):
        sr.read_illuminant(write_table("nm,a,b\n" + COLUMNS))
    assert sr.read_illuminant(write_table("nm,a,b\n" + COLUMNS), name="b")[0] == 0.7


def test_read_sensitivities_keeps_stored_scale(write_table):
    curves = sr.read_sensitivities(write_table("nm,red,Green\n400,1,70\n550,25,60\n700,900,0"))
    assert curves.dims == ("wavelength", "channel")
    assert curves.sel(channel="R").values.tolist() == [1, 25, 900]
    document = '{"spectral_data": {"index": {"main": ["R", "G"]}, "data": {"main": %s}}}'
    path = write_table(document % '{"500": [3, 4], "400": [1, 2]}', name="camera.json")
    assert sr.read_sensitivities(path).values.tolist() == [[1, 2], [3, 4]]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_workbook_sheet_is_detected_or_required(tmp_path):
    table = [
        ["Title"],
        [],
        [None, "patch", 400, 550, 700],
        [None, 1, *VALUES[0]],
        [None, "01", *VALUES[1]],
    ]
    spectra = sr.read_spectra(write_workbook(tmp_path / "a.xlsx", Notes=[["Lamp", 2]], Chart=table))
    assert spectra.patch.values.tolist() == ["1", "01"]
    np.testing.assert_allclose(spectra, VALUES)
    path = write_workbook(tmp_path / "b.xlsx", Before=table, After=table[:-1])
    with pytest.raises(ValueError, match=r"'Before', 'After'.*sheet="):
        sr.read_spectra(path)
    assert len(sr.read_spectra(path, sheet="After")) == len(sr.read_spectra(path, sheet=3)) == 1


def test_workbook_error_names_sheet(tmp_path):
    table = [["patch", 400, 550, 700], ["a", 0.1, 0.2, 0.3], ["b", 0.1, "x", 0.3]]
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["Lamp", 2]], Chart=table)
    with pytest.raises(ValueError, match=r"in sheet 'Chart', line 3.*sheet=") as caught:
        sr.read_spectra(path)
    assert_keywords_only_in_advice(caught.value)


def test_workbook_with_distant_cell_exceeds_limit(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="over the limit"):
        sr.read_spectra(tmp_path / "a.xlsx")


@given(
    st.integers(1, 6),
    st.integers(3, 40),
    st.sampled_from([",.", ";,", "\t,", "\t.", " ."]),
    st.sampled_from([1, 100]),
    st.booleans(),
    st.booleans(),
)
def test_generated_layout_round_trips(
    tmp_path_factory, patch_count, band_count, marks, scale, is_transposed, is_descending
):
    values = np.random.default_rng(band_count).uniform(0.05, 1, (patch_count, band_count)).round(4)
    wavelengths = np.linspace(380, 730, band_count).round(2)
    order = slice(None, None, -1 if is_descending else 1)
    grid = np.column_stack(
        [["nm", *range(1, patch_count + 1)], np.vstack([wavelengths, scale * values])[:, order]]
    )
    path = tmp_path_factory.mktemp("layout") / "a.txt"
    lines = ("|".join(row) for row in (grid.T if is_transposed else grid))
    path.write_text("\n".join(lines).replace(".", marks[1]).replace("|", marks[0]))
    spectra = sr.read_spectra(path)
    np.testing.assert_allclose(spectra, values)
    np.testing.assert_allclose(spectra.wavelength, wavelengths)


@pytest.mark.parametrize(
    "text",
    [
        "patch,R,G,B\na,1,2,3\nb,4,5,6",
        "Monday\nISO;100\n\nID;Name;red;green;blue;Note\n7;a;1,0;2;3;\n9;b;4;5;6;ok",
        ",R,G,B\na,1,2,3\nb,4,5,6\nTotal,5,7,9",
        '"R" "G" "B"\n"a" 1 2 3\n"b" 4 5 6',
        "patch,B,G,R\n,DN,DN,DN\na,3,2,1\nb,6,5,4",
        "channel,a,b\nR,1,4\nG,2,5\nB,3,6",
        "Name,x,y,R,G,B,Std R\na,1,1,1,2,3,.1\nb,1,2,4,5,6,.1",
        CGATS,
    ],
)
def test_read_responses_accepts_layout_variant(write_table, text):
    responses = sr.read_responses(write_table(text))
    assert responses.patch.values.tolist() == ["a", "b"]
    assert responses.channel.values.tolist() == ["R", "G", "B"]
    assert responses.values.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("header", ["patch,400,550,700", "patch,c1,c2,c3", ",1,2,3"])
def test_responses_and_spectra_have_equal_patch_names(write_table, header):
    rows = "\n1,.1,.2,.3\n01,.1,.2,.3\n1,.1,.2,.3\n1.50,.1,.2,.3"
    responses = sr.read_responses(write_table(header + rows))
    spectra = sr.read_spectra(write_table("patch,400,550,700" + rows))
    assert responses.shape == (4, 3)
    assert responses.patch.values.tolist() == ["1", "01", "1 (2)", "1.50"]
    assert spectra.patch.equals(responses.patch.assign_coords(dataset=spectra.dataset))


@pytest.mark.parametrize(
    "text", ["5,6,7\n9,8,7\n2,4,1", "1,5,6,7\n2,9,8,7\n3,2,4,1", "Title\n1,5,6,7\n2,9,8,7\n3,2,4,1"]
)
def test_responses_without_header_get_numbered_patches(write_table, text):
    responses = sr.read_responses(write_table(text))
    assert responses.patch.values.tolist() == ["1", "2", "3"]
    assert responses.values.tolist() == [[5, 6, 7], [9, 8, 7], [2, 4, 1]]


def test_read_responses_rejects_invalid_table(write_table):
    with pytest.raises(ValueError, match="patch 'a' has no value for channel 'B'"):
        sr.read_responses(write_table("patch,R,G,B\na,1,2,\nb,4,5,6\nc,1,1,1"))
    with pytest.raises(ValueError, match="patch 'b' has no value"):
        sr.read_responses(write_table("patch,R,G,B\na,1,2,3\nb,,,\nc,1,1,1"))
    with pytest.raises(ValueError, match=r"2\.370 could have a decimal mark"):
        sr.read_responses(write_table("patch;R;G\na;2.370;900\nb;12.500;3.000"))
    with pytest.raises(ValueError, match="every response is zero"):
        sr.read_responses(write_table(CGATS.replace("4 5 6", "0 0 0").replace("1 2 3", "0 0 0")))
    counts = write_table("patch\tR\tG\na\t1,234\t900\nb\t12,500\t3,000")
    with pytest.raises(ValueError, match="decimal="):
        sr.read_responses(counts)
    assert sr.read_responses(counts, decimal=".", channels="R").values.tolist() == [[1234], [12500]]
    assert sr.read_responses(counts, decimal=",", scale=2)[0, 0] == 0.617


def test_wavelengths_override_replaces_typo(write_table):
    spectra = sr.read_spectra(
        write_table(INVALID_TABLES["digit too many"][0]), wavelengths="400:450:10"
    )
    np.testing.assert_allclose(spectra.sel(wavelength=420), [0.3, 0.1])


def test_non_wavelength_columns_are_dropped(write_table):
    spectra = sr.read_spectra(write_table("name,Na,680,690,700,X10\na,1.5,0.2,0.3,0.4,20.5"))
    np.testing.assert_allclose(spectra, [[0.2, 0.3, 0.4]])
    micrometres = sr.read_spectra(write_table("name,0.7um,0.8um,0.9um,Gloss\na,0.2,0.3,0.4,20.5"))
    np.testing.assert_allclose(micrometres, [[0.2, 0.3, 0.4]])


def test_distant_band_and_numbered_samples_are_not_typos(write_table):
    with_infrared = sr.read_spectra(write_table("name,450,500,550,600,650,2200\n" + SIX_BAND_ROWS))
    assert with_infrared.wavelength[-1] == 2200
    rows = "".join(f"{nm},.1,.2,.3,.4,.5,.6\n" for nm in sr.VISIBLE)
    heated = sr.read_spectra(write_table("wavelength,10C,200C,300C,400C,500C,600C\n" + rows))
    assert heated.shape == (6, 31)
