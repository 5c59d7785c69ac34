"""Chunked file uploads into a private directory, under sanitised file names."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import panel as pn
import param

from specrec_dashboard.server.session import get_session
from specrec_dashboard.server.tab_storage import TabStorage
from specrec_dashboard.widgets.controls import Control
from specrec_dashboard.widgets.jobs import Job, describe_error

MAX_UPLOAD_BYTES = 2**30
MAX_UPLOAD_FILES = 500

_BUTTON_CSS = """
.button {
  display: block; position: relative; padding: 0.25rem 0.6rem; border-radius: 4px; cursor: pointer;
  font-size: 0.8125rem; font-weight: 500; line-height: 1.75; text-align: center;
  color: var(--mui-palette-primary-main, #1976d2);
  border: 1px solid color-mix(in srgb, currentColor 50%, transparent);
}
.button:hover { background: color-mix(in srgb, currentColor 6%, transparent) }
.button:has(:focus-visible) { outline: 2px solid }
input { position: absolute; inset: 0; width: 100%; opacity: 0; cursor: pointer }
"""


class UploadControl(Control):
    """A file button. `read(paths)` runs in a thread, and `on_result` receives its return value.

    The files are kept until the next successful upload, or until the tab's storage is cleared.
    """

    def __init__(
        self,
        label: str,
        help: str,
        read: Callable[[list[Path]], Any],
        on_result: Callable[[Any], Any],
        multiple: bool = False,
        name: str = "upload",
    ) -> None:
        widget = FileButton(label=label, multiple=multiple, sizing_mode="stretch_width", margin=0)
        super().__init__(widget, help, name)
        self._read, self._on_result, self._job = read, on_result, Job()
        self._session, self._storage_key = get_session(), f"{name}: {label}"
        self._storage, self._in_progress_key = self._session.storage, f"{name}: {label}, uploading"
        self._transfer: _Transfer | None = None
        self.append(self._job)
        widget.on_msg(lambda event: self._receive_message(event.data))
        if self._storage.values.pop(self._in_progress_key, False):
            self.show_error("The upload was interrupted. Choose the file again.")

    def _receive_message(self, message: dict[str, Any]) -> None:
        try:
            if "files" in message:
                self._transfer = _Transfer(message["files"], self.widget.multiple, self._storage)
                self._storage.values[self._in_progress_key] = True
                self._session.set_pending(self, True)
                self.show_error("")
            elif "chunk" not in message:
                raise ValueError("The browser could not read this. Choose files, not a directory.")
            else:
                self.widget.received_bytes += len(message["chunk"])
                if transfer := self._transfer:
                    transfer.append_chunk(message["chunk"])
                    if transfer.is_complete:
                        self._end_transfer()
                        self._start_reading(transfer.paths, transfer.directory)
        except (ValueError, OSError) as error:
            self._end_transfer()
            self.widget.rejection_count += 1
            self.show_error(getattr(error, "strerror", None) or str(error))

    def _end_transfer(self) -> None:
        self._storage.values.pop(self._in_progress_key, None)
        self._session.call_soon(lambda: self._session.set_pending(self, False))
        self._transfer = None

    def _start_reading(self, paths: list[Path], directory: TemporaryDirectory) -> None:
        def on_result(result: Any) -> None:
            self._on_result(result)
            self._storage.values[self._storage_key] = directory

        def on_error(error: Exception) -> None:
            server_path = re.escape(directory.name) + r"[/\\]?"
            self.show_error(re.sub(server_path, "", describe_error(error)))
            directory.cleanup()

        self._job.start(lambda: self._read(paths), on_result, on_error)


class FileButton(pn.custom.JSComponent):
    """Uploads in chunks. Panel's file inputs buffer a whole upload, which blocks all sessions."""

    label = param.String()
    multiple = param.Boolean()
    max_bytes = param.Integer(MAX_UPLOAD_BYTES)
    received_bytes = param.Integer(doc="Acknowledges chunks, so that the browser sends more.")
    rejection_count = param.Integer(doc="An increment aborts the upload in progress.")

    _esm = "file_button.js"
    _stylesheets: ClassVar = [_BUTTON_CSS]


class _Transfer:
    """An upload in progress. `files` gives the name and size of each file, in sending order."""

    def __init__(self, files: list[dict[str, Any]], multiple: bool, storage: TabStorage) -> None:
        names = [_sanitise_file_name(file["name"]) for file in files]
        sizes = [int(file["size"]) for file in files]
        _validate_files(names, sizes, MAX_UPLOAD_FILES if multiple else 1)
        self.directory: TemporaryDirectory = storage.create_upload_directory()
        self.paths = [Path(self.directory.name, name) for name in names]
        self._remaining_bytes = dict(zip(self.paths, sizes, strict=True))

    @property
    def is_complete(self) -> bool:
        return not self._remaining_bytes

    def append_chunk(self, chunk: bytes) -> None:
        """Write `chunk` to the end of the first incomplete file."""
        path, remaining_bytes = next(iter(self._remaining_bytes.items()))
        if len(chunk) > remaining_bytes:
            raise ValueError(f"{path.name} changed while it was uploaded. Choose it again.")
        with path.open("ab") as file:
            self._remaining_bytes[path] -= file.write(chunk)
        if not self._remaining_bytes[path]:
            del self._remaining_bytes[path]


def _validate_files(names: list[str], sizes: list[int], max_count: int) -> None:
    if len(names) > max_count:
        allowed = f"at most {max_count} files" if max_count > 1 else "one file"
        raise ValueError(f"Choose {allowed}; got {len(names)}.")
    if empty := [name for name, size in zip(names, sizes, strict=True) if size <= 0]:
        raise ValueError(f"{empty[0]} is empty: it has 0 bytes. Save or copy it again.")
    if sum(sizes) > MAX_UPLOAD_BYTES:
        raise ValueError(
            f"An upload can hold {MAX_UPLOAD_BYTES // 2**20} MB at most; "
            f"got {sum(sizes) / 2**20:.1f} MB."
        )
    folded = [name.casefold() for name in names]
    if duplicates := [name for name in names if folded.count(name.casefold()) > 1]:
        raise ValueError(f"Two of these files have the same name, {duplicates[0]}. Rename one.")


def _sanitise_file_name(name: str) -> str:
    """Return a short name that cannot refer to a path outside its directory."""
    return re.sub(r"[^\w .,()+=-]", "_", name)[-80:].strip(". ") or "file"
