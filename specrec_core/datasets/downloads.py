"""On-request download of the data sets that may not be redistributed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from specrec_core._utils.progress import report_progress
from specrec_core.datasets.cache import (
    get_cache_directory,
    get_download_urls,
    has_published_hash,
    is_cached_file_valid,
    is_downloaded,
    load_manifest,
)
from specrec_core.io.atomic import open_atomic_path

_TIMEOUT_SECONDS = 30  # Without receiving a byte.
_POLL_INTERVAL_SECONDS = 0.1  # Each poll reports progress, so that a watcher can cancel.
_MAX_FILE_BYTES = 100_000_000  # Far larger than any published file.


@dataclass(frozen=True)
class Download:
    """A data set that `download` offers, and whether it is in the cache."""

    name: str
    description: str
    credit: str
    terms: str
    size: int | None  # bytes, if known
    present: bool


def list_downloads() -> list[Download]:
    """Return every data set that `download` offers.

    Returns
    -------
    list of Download
        Each has a `name`, `description`, `credit`, `terms` and `size` in bytes, and is `present` if
        it is in the cache.

    Examples
    --------
    >>> import specrec_core as sr
    >>> {item.name: item.terms for item in sr.list_downloads()}["pigments"]
    'CC BY 4.0'
    """
    return [
        Download(
            name,
            entry["description"],
            entry["credit"],
            entry["terms"],
            entry.get("size"),
            is_downloaded(name),
        )
        for name, entry in load_manifest().items()
    ]


def download(name: str) -> None:
    """Download a data set into the cache, and check each file against its published SHA-256.

    The cache is $SPECREC_DATA, or else the system's cache directory. Valid files in it are kept, so
    a failed download resumes. A `watch_progress` watcher that raises cancels the download at once,
    even if the server has stalled.

    Parameters
    ----------
    name : str
        The name of one of `list_downloads()`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.download("pigments")  # doctest: +SKIP
    >>> sr.load_reflectances("pigments").shape  # doctest: +SKIP
    (1592, 31)
    """
    manifest = load_manifest()
    if name not in manifest:
        raise ValueError(f"Unknown download {name!r}. Choose from {', '.join(manifest)}.")
    preprocessed_files = manifest[name].get("ready_made")
    if preprocessed_files and all(map(is_cached_file_valid, preprocessed_files)):
        return
    task, urls = f"Downloading {name}", get_download_urls(name)
    for index, (file, url) in enumerate(urls.items()):
        report_fraction = partial(report_progress, task, index / len(urls))
        report_fraction()
        if not is_cached_file_valid(file):
            _write_cache_file(file, _fetch_verified_file(file, url, on_poll=report_fraction))
    report_progress(task, 1.0)


def _fetch_verified_file(file: str, url: str, on_poll: Callable[[], None]) -> bytes:
    """Return the content at `url`. A thread makes the request, so `on_poll` can cancel it."""
    from requests import RequestException

    future: Future[bytes] = Future()
    cancelled = threading.Event()
    # An executor's thread would block interpreter exit until a stalled request timed out.
    threading.Thread(target=_receive_content, args=(url, future, cancelled), daemon=True).start()
    try:
        while not wait([future], _POLL_INTERVAL_SECONDS).done:
            on_poll()
        content = future.result()
    except RequestException as error:
        response = error.response
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise OSError(
            f"Could not download {file} from {url} ({cause}). Check the connection and try again."
        ) from error
    finally:
        cancelled.set()
    if not has_published_hash(file, content):
        raise ValueError(
            f"The SHA-256 of {file} from {url} differs from the published one, so the file was "
            "discarded. It was truncated, or a proxy responded instead. Try again."
        )
    return content


def _receive_content(url: str, future: Future[bytes], cancelled: threading.Event) -> None:
    import requests

    content = bytearray()
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            for chunk in response.iter_content(2**16):
                if cancelled.is_set() or len(content) > _MAX_FILE_BYTES:
                    break
                content += chunk
        future.set_result(bytes(content))
    except Exception as error:
        future.set_exception(error)


def _write_cache_file(file: str, content: bytes) -> None:
    path = get_cache_directory() / file
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_path(path, overwrite=True) as temporary_path:
            temporary_path.write_bytes(content)
    except OSError as error:
        raise OSError(
            f"Could not write {file} in the cache ({error.strerror or error}). "
            "Set SPECREC_DATA to a writable directory with enough free space."
        ) from error
