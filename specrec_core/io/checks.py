"""Size limits, argument checks and error reporting shared by all readers."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from specrec_core._utils.errors import InputError

type FilePath = str | os.PathLike[str]

MAX_TABLE_BYTES = 500_000_000
MAX_TABLE_CELLS = 50_000_000
MAX_PIXELS = 500_000_000
MAX_BANDS = 4096
MAX_VALUES_IN_MEMORY = 1_000_000_000


class FileFormatError(InputError):
    """A file cannot be read. `wrap_read_errors` prefixes the problem with the file's name."""


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert an exception in this block to an InputError whose message names `path`."""
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise FileFormatError("the file is empty; export or copy it again")
        yield
    except PermissionError, MemoryError:
        raise
    except Exception as error:  # Each decoder has its own exception types for a damaged file.
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist") from None
        if hasattr(error, "file"):
            raise  # A nested `wrap_read_errors` has already named its file.
        cause = error if isinstance(error, FileFormatError) else InputError(str(error))
        problem = " ".join(cause.problem.replace(str(path.absolute()), path.name).split())
        if not isinstance(error, FileFormatError):
            problem = f"the file is damaged, cut short or in another format ({problem[:150]})"
        wrapped = InputError(f"{path.name}: {problem}", cause.advice, cause.parameters)
        vars(wrapped)["file"] = path.name
        raise wrapped from error


def check_limit(count: int, limit: int, unit: str, remedy: str = "split or crop it") -> None:
    if count > limit:
        raise FileFormatError(
            f"the file has {count:,} {unit}, over the limit of {limit:,}; {remedy}"
        )


def check_image_size(shape: tuple[int, ...], in_memory: bool) -> None:
    """Check a header's `shape`, with the bands last, against the limits."""
    if min(shape) < 1:
        raise FileFormatError(f"the image has no pixels (its size is {format_shape(shape)})")
    check_limit(math.prod(shape[:-1]), MAX_PIXELS, "pixels")
    check_limit(shape[-1], MAX_BANDS, "bands")
    if in_memory:
        check_memory(math.prod(shape))


def check_memory(value_count: int) -> None:
    if value_count > MAX_VALUES_IN_MEMORY:
        raise FileFormatError(
            f"the file has {value_count:,} values to load into memory, over the limit of "
            f"{MAX_VALUES_IN_MEMORY:,}; only TIFF, ENVI, netCDF and Zarr can be read in blocks",
            "read one of those with lazy=True",
            ["lazy"],
        )


def check_option(parameter: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        problem = f"{parameter} must be one of {format_names(choices)}; got {value!r}"
        raise FileFormatError(problem, parameters=[parameter])


def select_single_candidate(candidates: Collection[str], description: str, parameter: str) -> str:
    """Return the only one of `candidates`. If there are several, advise setting `parameter`."""
    if not candidates:
        raise FileFormatError(f"the file has no {description}")
    if len(candidates) > 1:
        problem = f"the file has several {description} ({format_names(candidates)})"
        raise FileFormatError(problem, f"choose one with {parameter}=", [parameter])
    return next(iter(candidates))


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    quoted = [repr(str(name)[:40]) for name in islice(names, max_count + 1)]
    return ", ".join(quoted[:max_count]) + ", …" * (len(quoted) > max_count)


def format_shape(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))
