"""The assets of a saved lesson, each compressed once. `lesson.js` decodes them."""

import zlib
from base64 import b64encode

import numpy as np

from specrec_dashboard.rendering.raster import Assets

_VALUE_STEP = 2.0**-16  # a map's digits below this are never shown, and do not compress


class AssetArchive:
    def __init__(self) -> None:
        self._lines: dict[str, str] = {}
        self.size = 0  # in bytes

    def add_assets(self, assets: Assets) -> None:
        for asset_id in assets.keys() - self._lines.keys():
            self._lines[asset_id] = f"{asset_id} {compress(_filter(asset_id, assets[asset_id]))}"
            self.size += len(self._lines[asset_id])

    def format_lines(self) -> str:
        """Return a line for each asset: its id, a space, and its data in base64."""
        return "\n".join(self._lines.values())


def compress(content: bytes) -> str:
    return b64encode(zlib.compress(content)).decode()


def _filter(asset_id: str, content: bytes) -> bytes:
    """Split pixels and values into byte planes, and take the differences along each."""
    if asset_id[0] not in "pv":
        return content
    if asset_id[0] == "v":
        content = (np.round(np.frombuffer(content, "<f4") / _VALUE_STEP) * _VALUE_STEP).tobytes()
    planes = np.frombuffer(content, np.uint8).reshape(-1, 4).T.ravel()
    return np.diff(planes, prepend=np.uint8(0)).tobytes()
