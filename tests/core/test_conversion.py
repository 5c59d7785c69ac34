"""Conversion of in-memory data with as_spectra and as_responses."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from oracle import colour

import specrec_core as sr

GRID, NAMES = [400, 550, 700], ["moss", "sand"]
VALUES = np.array([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]])
WIDE = pd.DataFrame(VALUES, NAMES, GRID)
DISTRIBUTIONS = [colour.SpectralDistribution(row, GRID, name=name) for name, row in WIDE.iterrows()]
TABLES = {
    "wide": WIDE,
    "tall": WIDE.T,
    "long": WIDE.stack(),
    "descending": WIDE.iloc[:, ::-1],
    "headings with units": WIDE.rename(columns="{} nm".format),
    "names in a column": WIDE.rename(columns=str).reset_index(),
    "wavelengths in a column": WIDE.T.rename_axis("Wavelength (nm)").reset_index(),
    "colour's table": colour.MultiSpectralDistributions(VALUES.T, GRID, NAMES),
    "colour's list": DISTRIBUTIONS,
    "colour's dict": dict(zip(NAMES, DISTRIBUTIONS, strict=True)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_table_layouts_give_same_spectra(kind):
    spectra = sr.as_spectra(TABLES[kind])
    assert (spectra.dims, spectra.quantity) == (("patch", "wavelength"), "reflectance")
    assert (spectra.patch.values.tolist(), spectra.wavelength.values.tolist()) == (NAMES, GRID)
    np.testing.assert_array_equal(spectra, VALUES)


@pytest.mark.parametrize("single", [DISTRIBUTIONS[0], WIDE.loc["moss"]])
def test_single_spectrum_keeps_name_and_values(single):
    spectrum = sr.as_spectra(single)
    assert (spectrum.name, spectrum.to_series().to_dict()) == ("moss", WIDE.loc["moss"].to_dict())


@pytest.mark.parametrize(
    ("values", "dims"),
    [
        (VALUES.T, ("wavelength", "patch")),
        (pd.DataFrame(VALUES.T), ("patch", "wavelength")),
        (np.zeros((3, 4, 3), int), ("y", "x", "wavelength")),
        (dask.array.zeros((3, 4, 5)), ("wavelength", "y", "x")),
    ],
)
def test_wavelength_axis_is_inferred(values, dims):
    spectra = sr.as_spectra(values, GRID)
    assert (spectra.dims, spectra.dtype) == (dims, float)
    assert bool(spectra.chunks) == isinstance(values, dask.array.Array)


def test_colour_science_objects_build_camera():
    illuminant = sr.as_spectra(colour.SDS_ILLUMINANTS["D65"], quantity="radiance")
    curves = sr.as_spectra(colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"])
    camera = sr.Camera(sr.resample(curves, method="linear"), illuminant)
    np.testing.assert_allclose(camera.weights, sr.load_camera(illuminant="D65").weights, atol=1e-5)


def test_responses_keep_labels_and_masks():
    table = sr.as_responses(pd.DataFrame(VALUES, NAMES, list("RGB")).reset_index())
    assert table.sel(patch="sand", channel="G") == 0.5
    assert sr.as_responses(pd.Series([0.1, 0.2], ["B", "R"])).sel(channel="R") == 0.2
    assert sr.as_responses(table.rename(patch="row", channel="band"), list("RGB")).equals(table)
    masked = sr.as_responses(np.ma.masked_less(VALUES, 0.15), list("RGB"), names=NAMES)
    assert masked.equals(table.where(table > 0.15))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((VALUES,), "wavelengths is required"),
        ((VALUES, sr.VISIBLE), "31 labels for 'wavelength'"),
        ((VALUES, [0.4, 0.55, 0.7]), "in nanometres"),
        ((VALUES, [400, 400, 700]), "without repeats"),
        ((np.zeros((3, 3, 5)), GRID), "Two axes"),
        ((WIDE * 100,), "Divide percent by 100"),
        ((WIDE, [410, 550, 700]), "must equal the labels of values"),
        ((WIDE.assign(weight=2),), "weight are not wavelengths"),
        ((WIDE.set_axis([501, 502]),), "Both the columns .* and the index"),
    ],
)
def test_as_spectra_rejects_ambiguous_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        sr.as_spectra(*arguments)


def test_unlabelled_input_error_names_converter():
    with pytest.raises(TypeError, match="as_spectra"):
        sr.to_lab(VALUES)
    with pytest.raises(TypeError, match="as_responses"):
        sr.LookUpTable().fit(VALUES, VALUES)
