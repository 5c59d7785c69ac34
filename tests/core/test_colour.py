"""Colorimetry, illuminants, colour differences and fidelity, against colour-science."""

import numpy as np
import oracle
import pytest
import xarray as xr
from oracle import colour

import specrec_core as sr
from specrec_core._utils.blockwise import MIN_IMAGE_SAMPLES
from specrec_core.colour.colorimetry import has_colour

CHART = sr.load_reflectances("colorchecker24")


@pytest.mark.parametrize("observer", [2, 10])
@pytest.mark.parametrize("illuminant", ["D65", "A", "FL11", "HP1", "LED-RGB1"])
def test_xyz_and_lab_follow_astm_e308(illuminant, observer):
    spectra = CHART * xr.DataArray(np.geomspace(0.01, 1, 24), dims="patch")
    arguments = spectra, illuminant, observer
    np.testing.assert_allclose(sr.to_xyz(*arguments), oracle.compute_xyz(*arguments), atol=1e-4)
    np.testing.assert_allclose(sr.to_lab(*arguments), oracle.compute_lab(*arguments), atol=0.01)


@pytest.mark.parametrize("grid", [np.arange(380, 781, 20), np.r_[380:500:0.7, 500.01:781:4]])
def test_xyz_under_narrow_lines_is_independent_of_grid(grid):
    fine = np.arange(380, 781, 0.25)
    lines = sr.as_spectra(0.01 + np.isin(fine, [435.75, 546, 611.5]), fine, quantity="radiance")
    dense, coarse = (sr.as_spectra(0.4 + 0.3 * np.sin(nm / 45), nm) for nm in (fine, grid))
    expected = (dense * lines).values @ oracle.OBSERVERS[2][fine]
    expected /= lines.values @ oracle.OBSERVERS[2][fine][:, 1]
    np.testing.assert_allclose(sr.to_xyz(coarse, lines), expected, atol=5e-4)


@pytest.mark.parametrize("illuminant", ["D65", "A"])
def test_srgb_is_adapted_to_illuminant(illuminant):
    white = colour.XYZ_to_xy(oracle.compute_xyz(np.ones(31), illuminant))
    xyz = oracle.compute_xyz(CHART, illuminant)
    expected = colour.XYZ_to_sRGB(xyz, white, "Bradford").clip(0, 1)
    np.testing.assert_allclose(sr.to_srgb(CHART, illuminant), expected, atol=2e-3)


@pytest.mark.parametrize(
    "function",
    [
        sr.to_xyz,
        sr.to_lab,
        sr.to_srgb,
        sr.relight,
        lambda spectra, illuminants: sr.colour_accuracy(spectra**1.1, spectra, illuminants),
        lambda spectra, illuminants: sr.metamerism_index(spectra**1.1, spectra, illuminants),
    ],
)
def test_multiple_illuminants_add_dimension(function):
    spectra = [sr.load_illuminant(name) for name in ("A", "FL11")]
    stacked = xr.concat(spectra, "patch").assign_coords(patch=["A", "FL11"])
    for illuminants in (["A", spectra[1]], {"A": spectra[0], "FL11": "FL11"}, stacked):
        result = function(CHART, illuminants)
        assert result.illuminant.values.tolist() == ["A", "FL11"]
        xr.testing.assert_allclose(
            result.sel(illuminant="FL11", drop=True), function(CHART, "FL11")
        )


def test_illuminants_a_and_e_accept_any_grid():
    expected = colour.sd_CIE_standard_illuminant_A(colour.SpectralShape(300, 1700, 20))
    illuminant = sr.load_illuminant("A", expected.wavelengths)
    np.testing.assert_allclose(100 * illuminant / illuminant.sel(wavelength=560), expected.values)
    grey = sr.as_spectra(np.full(71, 0.5), expected.wavelengths)
    np.testing.assert_allclose(sr.relight(grey, "E"), 0.5)
    np.testing.assert_allclose(sr.relight(grey, "A")[5:], illuminant[5:] / 2, rtol=0.01)
    with pytest.raises(ValueError, match=r"D65 is tabulated for 380–780 nm.*Choose A or E"):
        sr.relight(grey, "D65")


def test_relight_matches_camera_illuminant():
    radiance = sr.relight(CHART.astype(np.float32).chunk(patch=5), "A")
    assert radiance.chunks and radiance.dtype == np.float32
    ratio = sr.load_camera().capture(radiance) / sr.load_camera(illuminant="A").capture(CHART)
    np.testing.assert_allclose(ratio, float(ratio[0, 0]), rtol=1e-6)


@pytest.mark.parametrize(
    "illuminate",
    [
        lambda chart, illuminant: chart * illuminant,
        lambda chart, illuminant: (illuminant * chart / 2).mean("patch"),
        lambda chart, illuminant: (
            chart.drop_attrs().assign_attrs(quantity="reflectance") * illuminant
        ),
        lambda chart, illuminant: chart * illuminant.drop_attrs().assign_attrs(quantity="radiance"),
        lambda chart, illuminant: sr.relight(chart, illuminant) * chart,
    ],
)
def test_illuminant_is_never_applied_twice(illuminate):
    illuminant = sr.load_illuminant("A", sr.VISIBLE)
    radiance = illuminate(sr.as_spectra(CHART), illuminant)
    for function in (sr.to_lab, sr.relight, sr.load_camera(illuminant="D65").capture):
        with pytest.raises(ValueError, match="are radiance"):
            function(radiance)
    with pytest.raises(ValueError, match="are radiance"):
        sr.colour_accuracy(radiance, radiance.drop_attrs())
    reflectance = (radiance / illuminant).assign_attrs(quantity="reflectance")
    assert np.isfinite(sr.to_lab(reflectance)).all()


@pytest.mark.parametrize("sample_count", [MIN_IMAGE_SAMPLES - 1, 20_000])
@pytest.mark.parametrize("spread", [0.5, 60])
def test_delta_e_matches_colour_science(spread, sample_count):
    rng = np.random.default_rng(0)
    first = rng.uniform([0, -100, -100], 100, (sample_count, 3))
    second = first + rng.normal(0, spread, first.shape)
    first[:10, 1:] = second[5:15, 1:] = 0
    pair = [xr.DataArray(lab, dims=("patch", "lab")) for lab in (first, second)]
    formulas = {"CIE 1976": sr.delta_e76, "CIE 1994": sr.delta_e94, "CIE 2000": sr.delta_e2000}
    for name, function in formulas.items():
        np.testing.assert_allclose(function(*pair), colour.delta_E(first, second, name), atol=1e-7)


@pytest.mark.parametrize("sample_count", [1, MIN_IMAGE_SAMPLES])
@pytest.mark.parametrize(
    ("first", "second", "published"),
    [  # Sharma, Wu and Dalal (2005), the pairs with nearly opposite hues
        ([50, 2.49, -0.001], [50, -2.49, 0.001], 7.1792),
        ([50, 2.49, -0.001], [50, -2.49, 0.0011], 7.2195),
        ([50, -0.001, 2.49], [50, 0.001, -2.49], 4.8045),
        ([50, -0.001, 2.49], [50, 0.0011, -2.49], 4.7461),
    ],
)
def test_ciede2000_matches_published_values_at_discontinuity(
    first, second, published, sample_count
):
    pair = [xr.DataArray([lab] * sample_count, dims=("patch", "lab")) for lab in (first, second)]
    np.testing.assert_allclose(sr.delta_e2000(*pair), published, atol=1e-4)
    np.testing.assert_allclose(sr.delta_e2000(*pair[::-1]), published, atol=1e-4)


def test_colour_fidelity_matches_reference_pipeline():
    camera, chart = sr.load_camera(illuminant="D65"), sr.load_reflectances("aces190")
    model = sr.Polynomial(3, gamma=0.1).fit(camera.capture(chart), chart)
    image = sr.load_photograph("coffee", camera).astype(float)
    white, matrix = (
        np.array([0.5, 0.9, 0.7]),
        np.array([[1.6, -0.5, -0.1], [-0.2, 1.5, -0.3], [0, -0.5, 1.5]]),
    )

    def convert_to_lab(raw):
        xyz = colour.sRGB_to_XYZ(raw.values / white @ matrix.T, apply_cctf_decoding=False)
        return colour.XYZ_to_Lab(xyz)

    expected = colour.delta_E(
        convert_to_lab(image), convert_to_lab(camera.capture(model.predict(image))), "CIE 1976"
    )
    errors = sr.colour_fidelity(model, image, camera, white, matrix)
    np.testing.assert_allclose(errors, expected, atol=0.005)
    tagged = image.assign_attrs(white=white, matrix=matrix.ravel())
    xr.testing.assert_allclose(sr.colour_fidelity(model, tagged, camera), errors)
    statistics = sr.fidelity_statistics(errors)
    assert float(statistics.p99) == pytest.approx(np.percentile(expected, 99), abs=0.005)


def test_colour_matrix_preserves_white_and_generalises():
    camera = sr.load_camera(illuminant="D65")
    matrix = sr.fit_colour_matrix(camera)
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    linear = camera.capture(CHART).values / camera.white @ matrix.T
    lab = colour.XYZ_to_Lab(colour.sRGB_to_XYZ(linear, apply_cctf_decoding=False))
    assert colour.delta_E(lab, oracle.compute_lab(CHART)).mean() < 1.5


def test_colour_matrix_ignores_infrared_channels():
    camera = sr.Camera.gaussian(8, wavelengths=range(400, 1001, 10), illuminant="A")
    matrix = sr.fit_colour_matrix(camera)
    np.testing.assert_allclose(matrix[:, :4].sum(axis=1), 1)
    assert not matrix[:, 4:].any()


def test_delta_e_matches_lab_components_by_label():
    lab, other = sr.to_lab(CHART), sr.to_lab(CHART**1.2)
    shuffled = sr.delta_e2000(lab.sel(lab=["b", "L", "a"]), other)
    xr.testing.assert_allclose(shuffled, sr.delta_e2000(lab, other))


def test_has_colour_requires_reflectance_over_420_to_680_nm():
    assert has_colour(CHART.sel(wavelength=slice(420, 680)))
    assert not has_colour(CHART.sel(wavelength=slice(430, 700)))
    assert not has_colour(CHART.sel(wavelength=slice(400, 670)))
    assert not has_colour(sr.relight(CHART))
