"""Lookup of the active Dask client."""

import sys
from contextlib import suppress
from typing import Any


def find_dask_client() -> Any:
    """Return the default `distributed.Client`, or None if there is none."""
    # `distributed` is optional and slow to import, and no client exists unless it is imported.
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.default_client()
    return None
