"""Atomic creation of files and directories."""

import errno
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

_NO_SPACE_MESSAGES = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is exceeded",
    errno.EFBIG: "the file would be larger than this system allows",
}


@contextmanager
def open_atomic_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `path` on success.

    The temporary path has the target's name and does not exist yet. Its parent is a temporary
    directory next to the target, so the rename is atomic and default permissions apply.
    An exception, a full disk, Ctrl-C or SIGTERM removes that directory.
    """
    target = Path(path)
    require_writable(target, overwrite)
    try:
        with (
            raise_on_termination_signals() as signal_errors,
            tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as directory,
        ):
            temporary_path = Path(directory) / target.name
            yield temporary_path
            if not signal_errors:
                require_writable(target, overwrite)  # The target may have been created since.
                _replace_target(target, temporary_path)
    except OSError as error:
        if error.errno not in _NO_SPACE_MESSAGES:
            raise
        raise OSError(
            f"Cannot write {target.name}: {_NO_SPACE_MESSAGES[error.errno]}. Nothing was changed. "
            "Free some space, or write it elsewhere."
        ) from error


@contextmanager
def raise_on_termination_signals() -> Iterator[list[BaseException]]:
    """Make SIGTERM and SIGHUP raise in this block, as SIGINT does, so that cleanup code runs.

    Python ignores an exception raised in a finalizer, and h5py runs many. Each exception from a
    signal is therefore also appended to the yielded list, and the first is re-raised on exit.
    """
    signal_errors: list[BaseException] = []
    previous_handlers: dict[int, Any] = {}

    def handle_signal(signum: int, frame: FrameType | None) -> None:
        try:
            if previous_handlers[signum] is signal.SIG_DFL:
                sys.exit(128 + signum)
            previous_handlers[signum](signum, frame)
        except BaseException as error:
            signal_errors.append(error)
            raise

    try:
        if threading.current_thread() is threading.main_thread():
            for signum in signal.Signals:
                is_termination = signum.name in ("SIGINT", "SIGTERM", "SIGHUP")
                if is_termination and signal.getsignal(signum) not in (signal.SIG_IGN, None):
                    previous_handlers[signum] = signal.getsignal(signum)
                    signal.signal(signum, handle_signal)
        yield signal_errors
    finally:
        for handled_signum, handler in previous_handlers.items():
            signal.signal(handled_signum, handler)
        if signal_errors:
            raise signal_errors[0]


def require_writable(target: Path, overwrite: bool) -> None:
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {target}: the directory {target.parent} does not exist"
        )
    if os.path.lexists(target) and not overwrite:
        raise FileExistsError(f"{target} already exists: choose another name, or ask to overwrite")


def _replace_target(target: Path, temporary_path: Path) -> None:
    if target.exists() and target.is_dir() != temporary_path.is_dir():
        kind = "directory" if target.is_dir() else "file"
        raise FileExistsError(f"{target} is a {kind}, and is not replaced: choose another name")
    backup = temporary_path.with_name(f"{temporary_path.name}.old")
    try:
        if target.is_dir():  # A rename cannot replace a directory, so move it aside for deletion.
            target.rename(backup)
        temporary_path.replace(target)
    finally:
        if os.path.lexists(backup) and not os.path.lexists(target):
            backup.rename(target)
