"""A world as Prolog sees it: kept in step with it, and answering what running goals ask of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from itertools import islice
from typing import Any, TypeVar

from ...errors import InputError, QueryError
from ...mdrs.tensors.counts import COUNT
from ...prolog.bridge import PrologError
from ...prolog.database import Database, Mode, PreparedGoal, share
from ...prolog.terms import Term, term_text
from ...records.relations import RELATIONS
from ..storage.parts import Clauses, Map, StoredPolicy
from ..storage.world import World
from .notes import cited
from .predicate import Predicate
from .program import LoadedProgram
from .spelling import CORE_STATE, Ties, prolog_sorts

_FACTS_PER_PAGE = 20_000
_FIRST_ROWS = 16
_KEPT_GOALS, _KEPT_ROWS, _KEPT_RESULTS = 1_000, 100_000, 32
_LARGEST_RESULT = 20_000

T = TypeVar("T", bound=Sized)
_Page = tuple[Term, int, list[Sequence[Any]]]
"""A call of a Python predicate, and its rows from some row on."""


class Mirror:
    """The Prolog module that holds one world's facts and rules, and the goals asked of it."""

    def __init__(
        self, world: World, predicates: Sequence[Predicate], ties: Ties | None, *, sandbox: bool
    ) -> None:
        self.world, self.revision = world, world.revisions.total()
        self._revisions, self._relations = world.revisions.copy(), len(world.signatures)
        self._predicates = {(each.name, len(each.sorts)): each for each in predicates}
        self._goals: dict[tuple[str, ...], PreparedGoal] = {}
        self._loaded: dict[str, tuple[int, list[int]]] = {}
        """For each relation that Prolog has loaded, its number of atoms and the retracted ones."""
        self._kept_rows = 0
        self._results: dict[Hashable, tuple[Any, list[_Page]]] = {}
        self._served: list[_Page] | None = None
        for name, arity in CORE_STATE:
            if len(world.signatures.get(name, ())) == arity:
                raise InputError(f"{name}/{arity} is built in; give the relation another name")
        functions = tuple((predicate.signature, predicate.help) for predicate in predicates)
        built_in = share(tuple(RELATIONS.items()), functions)
        try:
            self.database = Database(prolog_sorts(world), self._serve, sandbox=sandbox)
        except PrologError as error:
            raise InputError(str(error)) from None
        self.program = LoadedProgram(world, self.database, built_in, ties, sandbox=sandbox)
        self.program.load()

    def can_follow(self) -> bool:
        """False if a relation was declared, or a loaded atom has lost or regained its reports."""
        return len(self.world.signatures) == self._relations and all(
            self.world.retracted(relation) == was for relation, (_, was) in self._loaded.items()
        )

    def follow(self) -> None:
        """Take in what has changed in the world."""
        world, names = self.world, self.program.speller.revision
        changed, self._revisions = world.revisions - self._revisions, world.revisions.copy()
        self.revision, self._kept_rows = world.revisions.total(), 0
        for relation, (loaded, retracted) in self._loaded.items():
            if loaded < (size := len(world.oracle[relation].counts.tensor)):
                self.database.add_evidence(_facts_text(world, relation, loaded, size))
                self._loaded[relation] = size, retracted
                self._results.clear()
        if changed[Clauses]:
            self._results.clear()
        if changed[Map] or changed[StoredPolicy] or not self.program.follow(Clauses in changed):
            self._goals.clear()
            self.program.load()
        elif self.program.speller.revision != names:
            self._forget_goals()
        else:
            self.database.forget_rows()

    def goal(self, text: str, parameters: Mapping[str, object], mode: Mode) -> PreparedGoal:
        if (goal := self._goals.get(key := (text, mode, *parameters))) is None:
            if len(self._goals) >= _KEPT_GOALS:
                self._forget_goals()
            goal = self._goals[key] = self.database.prepare(text, parameters, mode)
        return goal

    def inputs(self, goal: PreparedGoal, parameters: Mapping[str, object]) -> str:
        """The values of a goal's parameters, spelled and as text."""
        if any(given is None for given in parameters.values()):
            raise InputError(
                "a parameter is None, which would match anything; leave it out instead"
            )
        value = self.program.speller.value
        sorted_ = zip(parameters.values(), goal.parameters, strict=True)
        return ",".join([term_text(value(given, sort, place)) for given, (sort, place) in sorted_])

    def kept(self, key: Hashable, run: Callable[[], T]) -> T:
        """`run()`, or its last result if no clause or row that Prolog then had has changed.

        Computing those rows again costs far less than grounding a goal.
        """
        result: T
        if key in self._results:
            result, pages = self._results[key]
            if all(self._found(call, start)[0] == rows for call, start, rows in pages):
                return result
        self._served = pages = []
        try:
            result = run()
        finally:
            self._served = None
        if len(self._results) >= _KEPT_RESULTS:
            self._results.clear()
        if len(result) <= _LARGEST_RESULT:
            self._results[key] = result, pages
        return result

    def _forget_goals(self) -> None:
        self._goals.clear()
        self._kept_rows = 0
        self.database.forget_goals()

    def _serve(self, request: Term) -> str:
        """The reply to `python/2`."""
        match request.name:
            case "rows":
                return self._rows(*request.args)
            case "facts":
                return self._facts(*request.args)
            case "cited":
                return term_text(cited(self.world.clauses[request.args[0]]))
            case "texts":
                return term_text([self.world.clauses[id_].text for id_ in request.args[0]])
        return term_text(self.program.goal_constants(*request.args))

    def _facts(self, relation: str, start: int) -> str:
        size, end = len(self.world.oracle[relation].counts.tensor), start + _FACTS_PER_PAGE
        facts = _facts_text(self.world, relation, start, end)
        if end < size:
            return f"{facts}-{end}"
        self._loaded[relation] = size, self.world.retracted(relation)
        return f"{facts}-end"

    def _found(self, call: Term, start: int) -> tuple[list[Sequence[Any]], str]:
        """Each page is computed afresh and is eight times the last, so no iterator stays open."""
        found = self._predicates[call.name, len(call.args)].rows(self.world, *call.args)
        if isinstance(found, list):
            return found, "end"
        end = 8 * start or _FIRST_ROWS
        page = list(islice(found, start, end))
        return page, str(end) if len(page) == end - start else "end"

    def _rows(self, call: Term, start: int) -> str:
        name, args = call
        predicate = self._predicates[name, len(args)]
        for position, (sort, arg) in enumerate(zip(predicate.sorts, args, strict=True), 1):
            if arg is None and sort[0] == "+":
                raise QueryError(f"argument {position} of {name}/{len(args)} must be bound")
        found, following = self._found(call, start)
        # A new name drops all goals, and so their results. Its rows need not be compared.
        if self._served is not None and name != "known_constant":
            self._served.append((call, start, found))
        self._kept_rows += len(found) + 1
        memory = "full" if self._kept_rows > _KEPT_ROWS else "free" if predicate.kept else "none"
        if memory == "full":
            self._kept_rows = 0
        rows = [
            ",".join(["_" if v is arg else term_text(v) for v, arg in zip(row, args, strict=True)])
            for row in found
        ]
        return f"page([{','.join([f'[{row}]' for row in rows])}],{following},{memory})"


def _facts_text(world: World, relation: str, start: int, end: int) -> str:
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
