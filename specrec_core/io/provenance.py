"""Names and checksums of input files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from specrec_core.io.checks import FilePath


def describe_files(paths: Iterable[FilePath]) -> list[dict[str, str]]:
    """Return each file's `name`, without its directory, and its `sha256`."""
    descriptions = []
    for path in map(Path, paths):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        descriptions.append({"name": path.name, "sha256": digest})
    return descriptions
