"""The input of a table backend: a file, its decoded text and the reader's overrides."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from specrec_core.io.checks import MAX_TABLE_BYTES, FileFormatError, check_limit
from specrec_core.io.tables.instruments import get_export_advice
from specrec_core.io.wavelengths import WavelengthsLike

_BINARY_CONTENT = re.compile(rb"(?!\xff\xfe|\xfe\xff)(%PDF|.{0,500}([\x01-\x08]|\0{8}))", re.DOTALL)
_DEFAULT_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


@dataclass
class TableSource:
    """A file to read, with the keywords of `read_spectra` or `read_responses`."""

    path: Path
    orientation: str | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    encoding: str | None = None
    wavelengths: WavelengthsLike | None = None
    units: str | None = None
    variable: str | None = None
    channels: str | None = None
    notes: list[str] = field(default_factory=list)  # The encoding or sheet that was inferred.

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def text(self) -> str:
        """The decoded content, with Unix line endings. Raises for a binary file."""
        from charset_normalizer import from_bytes

        if self.path.is_dir():
            raise FileFormatError("the path is a directory; choose a file")
        check_limit(self.path.stat().st_size, MAX_TABLE_BYTES, "bytes")
        if _BINARY_CONTENT.match(content := self.path.read_bytes()):
            advice = get_export_advice(self.suffix)
            raise FileFormatError(f"expected a table, but found a binary file; {advice}")
        encodings = [self.encoding] if self.encoding else _DEFAULT_ENCODINGS
        matches = from_bytes(content, cp_isolation=encodings, threshold=1.0)
        decoded = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if decoded is None:
            raise FileFormatError(
                f"the file cannot be decoded as {self.encoding or 'UTF-8, UTF-16 or Windows-1252'}",
                'set encoding= to a name such as "cp1251"',
                ["encoding"],
            )
        if not self.encoding and decoded.encoding not in ("ascii", "utf_8"):
            self.notes.append(f"encoding: {decoded.encoding}")
        return re.sub(r"\r\n?", "\n", str(decoded))
