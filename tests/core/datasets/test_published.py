import numpy as np
import pandas as pd
import pytest
import xarray as xr

import specrec_core as sr
from specrec_core.datasets import catalogue, published


@pytest.mark.parametrize("name", sorted({*catalogue.DOWNLOADED_SETS} - {"pigments"}))
def test_downloaded_spectra_match_clean_tables(downloaded, name):
    expected = pd.read_csv(downloaded / f"spectra/{name}.csv", index_col=0)
    spectra = sr.load_reflectances(name)
    assert spectra["patch"].values.tolist() == expected.index.astype(str).tolist()
    np.testing.assert_allclose(spectra, expected, atol=6e-6)


def test_sony_camera_matches_clean_table(downloaded):
    expected = pd.read_csv(downloaded / "cameras/sony_imx135.csv", index_col=0).loc[sr.VISIBLE]
    assert "sony_imx135" in sr.list_cameras()
    np.testing.assert_allclose(sr.load_camera("sony_imx135").sensitivities, expected, atol=6e-5)


def test_cave_from_pngs_matches_preprocessed_scenes(downloaded, monkeypatch):
    preprocessed = sr.load_cave("validation")
    monkeypatch.setattr(published, "is_cached_file_valid", lambda file: False)
    monkeypatch.setattr(published, "_CAVE_VALIDATION_SCENES", ("balloons", "oil_painting"))
    xr.testing.assert_allclose(sr.load_cave("validation"), preprocessed[:2], atol=2e-5)


def test_cave_split_matches_preprocessed_scenes(downloaded, monkeypatch):
    expected = [sr.load_cave(part)["scene"].values.tolist() for part in ("train", "validation")]
    monkeypatch.setattr(published, "is_cached_file_valid", lambda file: False)
    scene = sr.load_scene(shape=(4, 4))
    monkeypatch.setattr(published, "load_cave_scene", lambda _: scene)
    names = [sr.load_cave(part)["scene"].values.tolist() for part in ("train", "validation")]
    assert names == expected


def test_cave_8_bit_scene_is_normalized(downloaded):
    from PIL import Image

    band = np.asarray(Image.open(downloaded / "cave/watercolors_ms/watercolors_ms_16.png"))
    scene = sr.load_cave_scene("watercolors")
    np.testing.assert_allclose(scene.sel(wavelength=550), band[..., 0] / 255, atol=1e-6)


def test_intel_tau_keeps_16_bits_and_white_point(downloaded):
    photographs = sr.load_intel_tau()
    first = photographs["field_002"]
    assert len(photographs) == 12
    assert len(np.unique(first)) > 10_000 and first.max() == 1
    np.testing.assert_allclose(first.attrs["white"], [0.8025, 1, 0.4059], atol=1e-4)


def test_chart_7band_responses_correlate_with_spectra(downloaded):
    pixels, spectra = sr.load_chart_7band()
    assert pixels.sizes == {"patch": 24, "pixel": 1805, "channel": 7}
    mean_responses = pixels.sel(channel="600 nm").mean("pixel")
    assert np.corrcoef(mean_responses, spectra.sel(wavelength=600))[0, 1] > 0.95
