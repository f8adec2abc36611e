"""The ground programs of recent goals, kept for as long as grounding again would give the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from ...prolog.bridge import Server
from ...prolog.terms import Term

READS_THE_CLOCK_OR_DICE = re.compile(r"get_time|cputime|realtime|statistics|random|maybe")
"""A program with such a word may ground differently each time."""
_MOST_GOALS = 32
_MOST_TERMS = 20_000

Grounded = tuple[list[dict[str, Any]], list[Term]]


class _Kept(NamedTuple):
    grounded: Grounded
    exchanges: list[tuple[Term, str]]
    """Each request for the rows of a Python predicate, and its reply."""


class Groundings:
    """A grounding follows from Prolog's clauses and from what Python's predicates tell it.

    `clear` this when the clauses change. The predicates are asked again each time, which costs far
    less than grounding.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._kept: dict[Hashable, _Kept] = {}

    def clear(self) -> None:
        self._kept.clear()

    def get(self, key: Hashable, ground: Callable[[Server], Grounded]) -> Grounded:
        """`ground(server)`, which must ask the server for every row that it uses."""
        kept = self._kept.get(key)
        if kept and all(self._server(request) == reply for request, reply in kept.exchanges):
            return kept.grounded
        exchanges = []

        def noting(request: Term) -> str:
            reply = self._server(request)
            if request.name == "rows":
                exchanges.append((request, reply))
            return reply

        grounded = ground(noting)
        if len(self._kept) >= _MOST_GOALS:
            self.clear()
        if len(grounded[1]) <= _MOST_TERMS:
            self._kept[key] = _Kept(grounded, exchanges)
        return grounded
