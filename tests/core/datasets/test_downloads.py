import csv
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import specrec_core as sr
from specrec_core.datasets import cache, downloads

FILES = {
    "originals/GamblinConservationColors.txt": b'"Grey"\t' + b"0.25 " * 36 + b"\r\n",
    "originals/Divolo_Restauro.txt": b'"Terra d\'ombra"\t' + b"0.5\t" * 36,
}
FIRST_FILE, SECOND_FILE = sorted(FILES)


class MockPublisherHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.path[1:]
        self.server.requested_files.append(file)
        if file.startswith("pigments"):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((self.server.real_data / file).read_bytes())
            return
        fault = self.server.fault if file == SECOND_FILE else None
        if fault == "no response":
            self.server.finished.wait()
        if fault in ("disconnect", "no response"):
            return
        body = b"<html>Sign in</html>" if fault == "wrong content" else FILES[file]
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:20] if fault in ("truncated", "stalled") else body)
        if fault == "stalled":
            self.server.finished.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mock of the publishers, to which every URL in the manifest is redirected."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockPublisherHandler) as mock_server:
        mock_server.requested_files, mock_server.fault = [], None
        mock_server.finished = threading.Event()
        url = rf"http://127.0.0.1:{mock_server.server_port}/\g<0>"
        manifest = {
            name: {**entry, "addresses": dict.fromkeys(entry["addresses"], url)}
            for name, entry in cache.load_manifest().items()
        }
        mock_hashes = {file: hashlib.sha256(body).hexdigest() for file, body in FILES.items()}
        hashes = {**cache.load_hashes(), **mock_hashes}
        monkeypatch.setattr(cache, "load_manifest", lambda: manifest)
        monkeypatch.setattr(cache, "load_hashes", lambda: hashes)
        monkeypatch.setenv("SPECREC_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        cache.get_download_urls.cache_clear()
        threading.Thread(target=mock_server.serve_forever, args=[0.01]).start()
        yield mock_server
        mock_server.finished.set()
        mock_server.shutdown()
    cache.get_download_urls.cache_clear()


def list_cached_files():
    directory = cache.get_cache_directory()
    return sorted(str(path.relative_to(directory)) for path in directory.glob("*/*"))


def test_downloaded_set_is_listed_and_loads(server):
    assert "restoration" not in sr.list_reflectances()
    with pytest.raises(ValueError, match="specrec data restoration"):
        sr.load_reflectances("restoration")
    fractions = []
    with sr.watch_progress(lambda _, fraction: fractions.append(fraction)):
        sr.download("restoration")
    assert list(dict.fromkeys(fractions)) == [0, 0.5, 1]
    assert [item.name for item in sr.list_downloads() if item.present] == ["restoration"]
    assert "restoration" in sr.list_reflectances()
    at_550 = sr.load_reflectances("restoration").sel(wavelength=550).to_series()
    assert at_550.to_dict() == {"Grey": 0.25, "Terra d'ombra": 0.5}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "HTTP 404"),
        ("truncated", "try again"),
        ("disconnect", "try again"),
        ("wrong content", "SHA-256"),
    ],
)
def test_failed_download_keeps_complete_files_and_resumes(server, fault, message):
    server.fault = fault
    with pytest.raises((OSError, ValueError), match=message):
        sr.download("restoration")
    assert list_cached_files() == [FIRST_FILE]
    assert "restoration" not in sr.list_reflectances()
    server.fault = None
    sr.download("restoration")
    assert server.requested_files == [FIRST_FILE, SECOND_FILE, SECOND_FILE]


@pytest.mark.parametrize("fault", ["no response", "stalled"])
def test_watcher_cancels_stalled_download(server, fault):
    def cancel_once_stalled(task, fraction):
        if SECOND_FILE in server.requested_files:
            raise InterruptedError

    server.fault, start = fault, time.monotonic()
    with pytest.raises(InterruptedError), sr.watch_progress(cancel_once_stalled):
        sr.download("restoration")
    assert time.monotonic() - start < downloads._TIMEOUT_SECONDS / 3
    assert list_cached_files() == [FIRST_FILE]


def test_downloaded_pigments_record_extrapolation(server, real_data):
    server.real_data = real_data
    sr.download("pigments")
    pigments = sr.load_reflectances("pigments")
    stored = np.fromfile(real_data / "pigments/averages.sli", "<f4").reshape(1592, 186)
    np.testing.assert_array_equal(pigments.wavelength, sr.VISIBLE)
    np.testing.assert_array_equal(pigments.sel(wavelength=400), stored[:, 0])
    np.testing.assert_allclose(pigments.sel(wavelength=450), stored[:, 13:16].mean(1), atol=0.005)
    assert "400 nm repeats the first measured band, 405 nm" in pigments.extrapolated


def test_corrupt_cached_file_is_rejected_and_replaced(server):
    sr.download("restoration")
    (cache.get_cache_directory() / FIRST_FILE).write_bytes(
        FILES[FIRST_FILE].replace(b"0.5", b"0.6")
    )
    with pytest.raises(ValueError, match="damaged"):
        sr.load_reflectances("restoration")
    sr.download("restoration")
    assert sr.load_reflectances("restoration").max() == 0.5


def test_cached_file_has_default_permissions(server, tmp_path):
    sr.download("restoration")
    (reference := tmp_path / "reference").touch()
    assert (cache.get_cache_directory() / FIRST_FILE).stat().st_mode == reference.stat().st_mode


def test_unwritable_cache_error_names_variable(server):
    cache.get_cache_directory().write_text("a file, not a directory")
    with pytest.raises(OSError, match="SPECREC_DATA"):
        sr.download("restoration")


def test_unknown_name_error_lists_choices(server):
    with pytest.raises(ValueError, match=r"Choose from .*kremer"):
        sr.download("../kremer")


def test_manifest_matches_published_urls_and_hashes(real_data):
    rows = csv.DictReader((real_data / "downloads.tsv").read_text().splitlines(), delimiter="\t")
    actual = {
        file: (cache.load_hashes()[file], url)
        for item in sr.list_downloads()
        if item.name != "pigments"
        for file, url in cache.get_download_urls(item.name).items()
    }
    assert actual == {row["file"]: (row["sha256"], row["url"]) for row in rows}


def test_pigment_urls_match_published_commit():
    commit = "hildatobing/vis-hyppigments/09e067787466f869cf4ae65ec74917f280ef5510"
    assert list(cache.get_download_urls("pigments").values()) == [
        f"https://raw.githubusercontent.com/{commit}/Data/__speclib_averages.{suffix}"
        for suffix in ("hdr", "sli")
    ]


def test_populated_cache_makes_no_requests(server, real_data, monkeypatch):
    monkeypatch.setenv("SPECREC_DATA", str(real_data))
    assert all(item.present for item in sr.list_downloads())
    for name in ("cave", "intel_tau", "kremer"):
        sr.download(name)
    assert server.requested_files == []
