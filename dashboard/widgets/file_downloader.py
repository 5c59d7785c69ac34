"""Invisible component that sends a large file to the browser."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import panel as pn
import param

from specrec_dashboard.runtime.parcels import PendingDownload
from specrec_dashboard.server.session import get_session

_CHUNK_BYTES = 2**22


class FileDownloader(pn.custom.JSComponent):
    """Sends a file over HTTP if the server has the route, or else in chunks over the websocket.

    Panel's FileDownload sends one base64 string, which blocks the server and fails at a few hundred
    megabytes. `show_status` receives progress messages. The component must be part of the page.
    """

    file_info = param.Dict({})
    chunk = param.Dict({})

    _esm = "file_downloader.js"

    def __init__(self, show_status: Callable[[str], None]) -> None:
        super().__init__(margin=0, height=0)
        self._show_status, self._session = show_status, get_session()
        self._pending_download: PendingDownload | None = None
        self.on_msg(lambda event: self._send_chunk(event.data["offset"]))

    def send(self, path: Path, directory: TemporaryDirectory) -> None:
        """Send the file `path`. Its `directory` is deleted after delivery, or at the next send."""

        def show_completion() -> None:
            if self._pending_download and self._pending_download.path == path:
                self._pending_download = None
                self._show_status(f"Downloaded {path.name}.")

        def on_delivered() -> None:
            directory.cleanup()
            self._session.call_soon(show_completion)

        self._pending_download = PendingDownload(path, on_delivered)
        self.file_info = {
            "name": path.name,
            "size": path.stat().st_size,
            "url": self._pending_download.url if self._session.is_served else "",
            "directory": Path(directory.name).name,  # unique, so an identical file is sent again
        }

    def _send_chunk(self, offset: Any) -> None:
        if not (download := self._pending_download):
            return
        with download.path.open("rb") as file:
            file.seek(offset)
            chunk = file.read(_CHUNK_BYTES)
        if chunk:
            self._show_status(f"Downloading… {offset / self.file_info['size']:.0%}")
            self.chunk = {"offset": offset, "bytes": chunk}
        else:
            self.chunk = {}
            download.on_delivered()
