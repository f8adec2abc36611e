"""Prolog predicates that are computed in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ...errors import QueryError
from ...prolog.terms import Term, shown

Rows = Iterable[Sequence[Any]]


class Predicate(NamedTuple):
    """A function that answers a Prolog goal, and the sorts of its arguments."""

    rows: Callable[..., Rows]
    sorts: tuple[str, ...]
    kept: bool = True

    @property
    def name(self) -> str:
        return self.rows.__name__

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.sorts)})"

    @property
    def help(self) -> str:
        return (self.rows.__doc__ or "").partition("\n")[0]


def predicate(*sorts: str, kept: bool = True) -> Callable[[Callable[..., Rows]], Predicate]:
    """Make a predicate of a function from the world and the arguments to rows of the arguments.

    A sort is a name, `[name]` for a list or `_` for none, with `+` before it if the argument must
    be bound. An unbound argument is None. Rows are unified with the call and kept until the world
    changes, and an iterator is read only as far as needed. `kb/predicates.py` lists them all.
    The docstring's first line is the help; a predicate with none is not shown to users.
    One that depends on the clock must not be `kept`.
    """
    return lambda rows: Predicate(rows, sorts, kept)


def listed(term: object) -> list[Any]:
    """An argument that has to be a list."""
    if not isinstance(term, list):
        raise QueryError(f"expected a list, not {shown(term)}")
    return term


def key_values(term: object) -> dict[str, Any]:
    """An argument that is a list of `Key=Value`, `Key-Value` or `Key(Value)`."""
    found = {}
    for pair in listed(term):
        match pair:
            case Term("=", (key, value)) | Term(key, (value,)) if None not in (key, value):
                found[str(key)] = value
            case (key, value) if type(pair) is tuple and None not in pair:
                found[str(key)] = value
            case _:
                raise QueryError(f"expected Key=Value with both bound, not {shown(pair)}")
    return found
