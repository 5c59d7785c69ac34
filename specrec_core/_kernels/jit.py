"""The numba decorator for all kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from specrec_core._kernels import compile_progress

compile_progress.register_listener()


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile `function` to release the GIL. It is cached if a cache directory is writable."""
    if function is None:
        return partial(compiled, **options)
    # Threads come from `map_in_threads`, because numba's own fallback pool is not thread-safe.
    fastmath = {"contract", "reassoc", "nsz"}
    defaults: dict[str, Any] = {
        "cache": True,
        "nogil": True,
        "error_model": "numpy",
        "fastmath": fastmath,
    }
    options = defaults | options
    try:
        return numba.njit(function, **options)
    except RuntimeError:  # numba found no writable cache directory
        options["cache"] = False
        return numba.njit(function, **options)
