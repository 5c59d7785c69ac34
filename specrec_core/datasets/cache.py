"""The manifest of downloadable data sets, and their files in the local cache."""

import csv
import hashlib
import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir

from specrec_data import DATA_DIRECTORY


@cache
def load_manifest() -> dict[str, Any]:
    return tomllib.loads((DATA_DIRECTORY / "downloads.toml").read_text("utf-8"))


@cache
def load_hashes() -> dict[str, str]:
    """Return the published SHA-256 of each file, by its path relative to the cache."""
    lines = (DATA_DIRECTORY / "download_hashes.csv").read_text("utf-8").splitlines()
    return {row["file"]: row["sha256"] for row in csv.DictReader(lines)}


@cache
def get_download_urls(name: str) -> dict[str, str]:
    """Return the URL of each file of the data set `name`, by its path relative to the cache."""
    return {
        file: match.expand(url_template)
        for pattern, url_template in load_manifest()[name]["addresses"].items()
        for file in load_hashes()
        if (match := re.fullmatch(pattern, file))
    }


def get_cache_directory() -> Path:
    """Return $SPECREC_DATA, or else the system's cache directory for specrec."""
    return Path(os.environ.get("SPECREC_DATA") or user_cache_dir("specrec")).expanduser()


def is_downloaded(name: str) -> bool:
    """Return whether the files of the data set `name` exist. Reading them verifies their hashes."""
    directory = get_cache_directory()
    file_sets = load_manifest()[name].get("ready_made"), get_download_urls(name)
    return any(files and all((directory / file).is_file() for file in files) for files in file_sets)


def has_published_hash(file: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == load_hashes()[file]


def is_cached_file_valid(file: str) -> bool:
    path = get_cache_directory() / file
    return path.is_file() and has_published_hash(file, path.read_bytes())


def read_verified_file(name: str, file: str) -> bytes:
    """Return the content of `file` of the data set `name`, after checking its SHA-256."""
    path = get_cache_directory() / file
    advice = f"Run `specrec data {name}`, or download({name!r}) in Python."
    if not path.is_file():
        raise ValueError(f"{name} is not downloaded: the cache lacks {file}. {advice}")
    if not has_published_hash(file, content := path.read_bytes()):
        raise ValueError(f"The cached {file} is damaged: its SHA-256 differs. {advice}")
    return content
