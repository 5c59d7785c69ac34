import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

import specrec_core as sr
from specrec_core.io.raster.formats import camera_raw


@pytest.mark.parametrize("name", ["shot.jpg", "shot.tif"])
@pytest.mark.parametrize("iso", [200, (200, 0), (200, 400), (200, 200, 200)])
def test_exposure_is_read_from_exif(tmp_path, name, iso):
    exif = Image.Exif()
    exif[0x8769] = {0x829A: IFDRational(1, 50), 0x8827: iso, 0x829D: IFDRational(8)}
    Image.new("RGB", (4, 4)).save(tmp_path / name, exif=exif.tobytes())
    assert sr.read_image(tmp_path / name).exposure == pytest.approx([200 / 50 / 64])


@pytest.mark.parametrize("name", ["shot.jpg", "shot.tif", "shot.png"])
def test_exposure_is_absent_without_exif(tmp_path, name):
    Image.new("RGB", (4, 4)).save(tmp_path / name)
    assert "exposure" not in sr.read_image(tmp_path / name).attrs


def test_exposure_is_absent_for_raw_file_without_iso(real_data):
    assert camera_raw.read_raw_exposure(real_data / "formats/colorchart.dng") is None
