"""What running goals ask of Python: spellings, a relation's facts, and a predicate's rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ...mdrs.tensors.counts import COUNT
from ...prolog.database import Grounded
from ...prolog.terms import Term, term_text
from ..storage.world import World
from .notes import cited
from .predicate import Predicate
from .program import Program

_FACTS_PER_PAGE = 20_000
_FIRST_ROWS = 16
_KEPT_ROWS = 100_000
_KEPT_GROUNDINGS = 32
_LARGEST_GROUNDING = 20_000


class _Page(NamedTuple):
    """Some of the rows of a call."""

    call: Term
    start: int
    rows: list[Sequence[Any]]


class WorldServer:
    """Answers `python/2` for one mirror."""

    def __init__(self, world: World, predicates: Sequence[Predicate], program: Program) -> None:
        self._world, self._program = world, program
        self._predicates = {(each.name, len(each.sorts)): each for each in predicates}
        self.loaded: dict[str, int] = {}
        """How many facts Prolog has of each relation that it has loaded."""
        self.retracted: dict[str, list[int]] = {}
        self.kept_rows = 0
        self.groundings: dict[Hashable, tuple[Grounded, list[_Page]]] = {}
        """To be cleared whenever Prolog's clauses change."""
        self._served: list[_Page] | None = None

    def grounded(self, key: Hashable, ground: Callable[[], Grounded]) -> Grounded:
        """`ground()`, or its last result if the predicates that it asked still give the same rows.

        Asking them again costs far less than grounding.
        """
        if kept := self.groundings.get(key):
            grounded, pages = kept
            if all(self._found(call, start)[0] == rows for call, start, rows in pages):
                return grounded
        self._served = pages = []
        try:
            grounded = ground()
        finally:
            self._served = None
        if len(self.groundings) >= _KEPT_GROUNDINGS:
            self.groundings.clear()
        if len(grounded[1]) <= _LARGEST_GROUNDING:
            self.groundings[key] = grounded, pages
        return grounded

    def __call__(self, request: Term) -> str:
        match request.name:
            case "rows":
                return self._rows(*request.args)
            case "facts":
                return self._page(*request.args)
            case "cited":
                return term_text(cited(self._world.clauses[request.args[0]]))
            case "texts":
                return term_text([self._world.clauses[id_].text for id_ in request.args[0]])
        return term_text(self._program.goal_constants(*request.args))

    def _page(self, relation: str, start: int) -> str:
        size, end = len(self._world.oracle[relation].counts.tensor), start + _FACTS_PER_PAGE
        facts = facts_text(self._world, relation, start, end)
        if end < size:
            return f"{facts}-{end}"
        self.loaded[relation] = size
        self.retracted[relation] = self._world.retracted(relation)
        return f"{facts}-end"

    def _found(self, call: Term, start: int) -> tuple[list[Sequence[Any]], str]:
        """Each page is computed afresh and is eight times the last, so no iterator stays open."""
        found = self._predicates[call.name, len(call.args)](self._world, *call.args)
        if isinstance(found, list):
            return found, "end"
        end = 8 * start or _FIRST_ROWS
        page = list(islice(found, start, end))
        return page, str(end) if len(page) == end - start else "end"

    def _rows(self, call: Term, start: int) -> str:
        name, args = call
        predicate, (found, following) = self._predicates[name, len(args)], self._found(call, start)
        if self._served is not None:
            self._served.append(_Page(call, start, found))
        self.kept_rows += len(found) + 1
        memory = "full" if self.kept_rows > _KEPT_ROWS else "free" if predicate.kept else "none"
        if memory == "full":
            self.kept_rows = 0
        rows = [
            ",".join(["_" if v is arg else term_text(v) for v, arg in zip(row, args, strict=True)])
            for row in found
        ]
        return f"page([{','.join([f'[{row}]' for row in rows])}],{following},{memory})"


def facts_text(world: World, relation: str, start: int, end: int) -> str:
    """Some of a relation's distinct atoms, as the text of a list."""
    tensor = world.oracle[relation].counts.tensor
    indices = tensor.indices[start:end][tensor.values[start:end, COUNT] > 0]
    columns = []
    for sort, column in zip(world.signatures[relation], indices.T.tolist(), strict=True):
        spellings = world.names[sort].spellings
        quoted = {number: term_text(spellings[number]) for number in set(column)}
        columns.append(map(quoted.__getitem__, column))
    opening = f"{term_text(relation)}("
    facts = f"),{opening}".join(map(",".join, zip(*columns, strict=True)))
    return f"[{opening}{facts})]" if facts else "[]"
