"""A computation as a value: it can be compared, cached, run, and shown as code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Given:
    """A visitor's own data, with the expression or call that gives it. It is never shared."""

    value: Any = field(repr=False)
    code: str | Call


class Call:
    """`function(*args, **kwargs)`, where an argument may be a Call, a Given or a tuple of them."""

    def __init__(self, function: Callable, /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self._key = function, args, tuple(kwargs.items())
        self._hash = hash(self._key)
        arguments = list(_flatten((*args, *kwargs.values())))
        self.inputs = [argument for argument in arguments if isinstance(argument, Call)]
        self.givens: frozenset[Given] = frozenset().union(
            (argument for argument in arguments if isinstance(argument, Given)),
            *(call.givens for call in self.inputs),
        )
        self.private = bool(self.givens)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Call) and self._key == other._key)


def _flatten(values: tuple) -> Iterator[Any]:
    for value in values:
        yield from _flatten(value) if isinstance(value, tuple) else (value,)
