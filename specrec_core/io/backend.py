"""The interface of a file format, and selection of the backend that can open a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Backend[Source, Opener: Callable]:
    """One file format. `can_open` inspects the source's name or content."""

    name: str
    can_open: Callable[[Source], bool]
    open: Opener


def find_backend[Source, Opener: Callable](
    backends: Iterable[Backend[Source, Opener]], source: Source
) -> Backend[Source, Opener] | None:
    """Return the first of `backends` that can open `source`, or None."""
    return next((backend for backend in backends if backend.can_open(source)), None)
