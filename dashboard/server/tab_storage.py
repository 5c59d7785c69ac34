"""What the server keeps for one browser tab, across reloads and dropped connections."""

import os
import threading
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakSet

KEEP_MINUTES = float(os.environ.get("SPECREC_KEEP_MINUTES", 5))


class TabStorage:
    """One tab's files and values."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}  # stored by pages; without any, a reload starts anew
        self.user_data: Any = None  # the uploads and results that all pages share
        self.upload_directories: WeakSet[TemporaryDirectory] = WeakSet()
        self.secret, self.session_count = "", 0
        self.expiry_timer: threading.Timer | None = None
        self._directories: WeakSet[TemporaryDirectory] = WeakSet()

    def create_directory(self) -> TemporaryDirectory:
        """Return a private directory. It is deleted when unreferenced, or else by `clear`."""
        directory = TemporaryDirectory(prefix="specrec-", ignore_cleanup_errors=True)
        self._directories.add(directory)
        return directory

    def create_upload_directory(self) -> TemporaryDirectory:
        directory = self.create_directory()
        self.upload_directories.add(directory)
        return directory

    def persist_widget(self, name: str, widget: Any) -> None:
        """Restore the value that `widget` had before a reload, and store each new value."""
        if name in self.values:
            widget.value = self.values[name]
        widget.param.watch(lambda event: self.values.update({name: event.new}), "value")

    def clear(self) -> None:
        for directory in list(self._directories):
            directory.cleanup()
        self.values.clear()
        self.user_data = None


class TabRegistry:
    """The storage of each served tab. It is cleared `KEEP_MINUTES` after its last session ends."""

    def __init__(self) -> None:
        self._storages: set[TabStorage] = set()
        self._lock = threading.RLock()

    def acquire(self, storage: TabStorage) -> None:
        with self._lock:
            self._storages.add(storage)
            storage.session_count += 1
            if storage.expiry_timer:
                storage.expiry_timer.cancel()

    def release(self, storage: TabStorage) -> None:
        with self._lock:
            storage.session_count -= 1
            if not storage.session_count:
                seconds = 60 * KEEP_MINUTES if storage.values else 0
                storage.expiry_timer = threading.Timer(seconds, self._expire, [storage])
                storage.expiry_timer.daemon = True
                storage.expiry_timer.start()

    def exchange(self, storage: TabStorage, secret: str) -> TabStorage:
        """Return the storage that is kept under `secret`, or else `storage`, which takes it."""
        with self._lock:
            previous = next((other for other in self._storages if other.secret == secret), None)
            if secret and previous and previous.values:
                self.acquire(previous)
                self.release(storage)
                return previous
            if previous:
                previous.secret = ""
            storage.secret = secret
            return storage

    def clear(self) -> None:
        for storage in list(self._storages):
            storage.clear()

    def _expire(self, storage: TabStorage) -> None:
        with self._lock:
            if storage.session_count:
                return
            self._storages.discard(storage)
        storage.clear()
