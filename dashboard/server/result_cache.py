"""A thread-safe cache of the results of calls, bounded in bytes."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

from specrec_dashboard.server.calls import Call, Given

_MODEL_BYTES = 4 * 2**20  # assumed for a fitted model, which does not know its size
_ENTRY_OVERHEAD_BYTES = 2**16
_MAX_ERRORS = 100


class ResultCache:
    """Calls that are not private go to the `shared` cache. Concurrent requests compute once."""

    def __init__(self, megabytes: int, shared: ResultCache | None = None) -> None:
        self._shared = shared
        self._values: LRUCache = LRUCache(megabytes * 2**20, _get_size)
        self._errors: LRUCache = LRUCache(_MAX_ERRORS)
        self._pinned: dict[Call, Any] = {}
        self._running: set[Call] = set()
        self._changed = threading.Condition()

    def __contains__(self, call: Call) -> bool:
        owner = self._get_owner(call)
        return call in owner._pinned or call in owner._values

    def __getitem__(self, call: Any) -> Any:
        """Return the value of a Call or a Given. Any other argument is its own value."""
        if isinstance(call, tuple):
            return tuple(self[item] for item in call)
        if not isinstance(call, Call):
            return call.value if isinstance(call, Given) else call
        return self.get_or_compute(
            call, lambda: call.function(*self[call.args], **self.resolve_kwargs(call))
        )

    def get(self, call: Call) -> Any:
        """Return the cached value of `call`, or None. It never computes or waits."""
        owner = self._get_owner(call)
        with owner._changed:
            return owner._pinned[call] if call in owner._pinned else owner._values.get(call)

    def get_error(self, call: Call) -> Exception | None:
        """Return the exception that the last attempt to compute `call` raised, or None."""
        owner = self._get_owner(call)
        with owner._changed:
            return owner._errors.get(call)

    def find_dependent_error(self, call: Call) -> Exception | None:
        """Return the exception of `call`, or of a call on it whose other inputs did not fail."""
        errors: dict[Call, Exception] = {}
        for cache in filter(None, (self, self._shared)):
            with cache._changed:
                errors |= cache._errors
        for failed, error in errors.items():
            if failed == call or (call in failed.inputs and not errors.keys() & failed.inputs):
                return error
        return None

    def get_or_compute[Value](self, call: Call, compute: Callable[[], Value]) -> Value:
        if (owner := self._get_owner(call)) is not self:
            return owner.get_or_compute(call, compute)
        with self._changed:
            self._changed.wait_for(lambda: call not in self._running)
            if call in self:
                return self.get(call)
            self._running.add(call)
            self._errors.pop(call, None)
        try:
            value = compute()
            with self._changed:
                if _get_size(value) <= self._values.maxsize:
                    self._values[call] = value
            return value
        except Exception as error:
            with self._changed:
                self._errors[call] = error
            raise
        finally:
            with self._changed:
                self._running.remove(call)
                self._changed.notify_all()

    def resolve_kwargs(self, call: Call) -> dict[str, Any]:
        return {name: self[value] for name, value in call.kwargs.items()}

    def pin_result(self, call: Call) -> None:
        """Exempt the cached values of `call` and of all its inputs from eviction."""
        with self._changed:
            if call in self._values:
                self._pinned[call] = self._values.pop(call)
        for argument in call.inputs:
            self.pin_result(argument)

    def discard_dependents(self, given: Given) -> None:
        """Remove every entry that was computed from `given`, so that it can be freed."""
        with self._changed:
            for entries in (self._values, self._errors):
                for call in [call for call in entries if given in call.givens]:
                    del entries[call]

    def clear(self) -> None:
        with self._changed:
            self._values.clear()
            self._errors.clear()

    def _get_owner(self, call: Call) -> ResultCache:
        return self if self._shared is None or call.private else self._shared


def _get_size(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_get_size, value)) + _ENTRY_OVERHEAD_BYTES
    default = _MODEL_BYTES if hasattr(value, "predict") else 0
    return getattr(value, "nbytes", default) + _ENTRY_OVERHEAD_BYTES
