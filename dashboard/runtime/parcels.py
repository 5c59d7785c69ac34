"""HTTP route that serves each pending download at an unguessable URL.

`panel serve --plugins specrec_dashboard.runtime.parcels` adds the route to any Panel server.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from tornado.iostream import StreamClosedError
from tornado.web import HTTPError, RequestHandler

from specrec_dashboard.server.process import PROCESS

_CHUNK_BYTES = 2**20


@dataclass(eq=False)
class PendingDownload:
    """A file that is served at the relative `url` while this object is referenced."""

    path: Path
    on_delivered: Callable[[], None]
    url: str = field(default_factory=lambda: f"specrec-parcels/{secrets.token_hex(24)}")

    def __post_init__(self) -> None:
        PROCESS.downloads[self.url] = self


class _DownloadHandler(RequestHandler):
    def head(self, url: str) -> None:
        if not (download := PROCESS.downloads.get(url)):
            raise HTTPError(404)
        self._download = download
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Length", download.path.stat().st_size)
        name = quote(download.path.name)
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{name}")
        self.set_header("Cache-Control", "no-store")

    async def get(self, url: str) -> None:
        self.head(url)
        with suppress(StreamClosedError):
            with self._download.path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    self.write(chunk)
                    await self.flush()
                    await asyncio.sleep(0)  # or a fast client would block the event loop
            self._download.on_delivered()


ROUTES = [(r"/(specrec-parcels/\w+)", _DownloadHandler)]
