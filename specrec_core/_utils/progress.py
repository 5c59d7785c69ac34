"""Progress reporting through a context-local callback."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

type ProgressCallback = Callable[[str, float], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def watch_progress(watcher: ProgressCallback) -> Iterator[None]:
    """Call `watcher(task, fraction)` as the computation in this block advances.

    An exception raised by `watcher` cancels the computation, or the task "Compiling" once its
    kernel is cached. That task is reported from a background thread.

    Parameters
    ----------
    watcher : callable
        Takes the name of a task and its completed fraction, from 0 to 1.

    Returns
    -------
    context manager
        For a `with` statement.

    Examples
    --------
    >>> import specrec_core as sr
    >>> scene, updates = sr.load_scene("garden"), []
    >>> with sr.watch_progress(lambda task, fraction: updates.append((task, fraction))):
    ...     xyz = sr.to_xyz(scene)
    >>> updates[-1]
    ('Processing pixels', 1.0)
    """
    token = _callback.set(watcher)
    try:
        yield
    finally:
        _callback.reset(token)


def report_progress(task: str, fraction: float) -> None:
    if callback := _callback.get():
        callback(task, fraction)


def track_progress[Item](task: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield `items`, reporting the completed fraction before each one and at the end."""
    for index, item in enumerate(items):
        report_progress(task, index / len(items))
        yield item
    report_progress(task, 1.0)
