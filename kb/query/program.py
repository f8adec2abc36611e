"""The world's clauses as a Prolog program: spelled, checked, and kept up as facts are told."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ...errors import InputError, QueryError
from ...prolog.bridge import PrologError
from ...prolog.clauses import arguments, respelled
from ...prolog.database import Database, Described, Indicator
from ...prolog.terms import String, Term, fact_text, quote
from ..storage.parts import Clause, Clauses
from ..storage.world import World
from .spelling import ANY, CORE_STATE, NeedsTiesError, Speller, Ties, nearest_predicate, plain_sort

_VOLATILE = re.compile(r"get_time|cputime|realtime|statistics|random|maybe")
"""How Prolog reads the clock or throws dice."""
_HELP = {"evidence": "What was reported.", "own": "Defined by this KB's facts and rules."}


class LoadedProgram:
    """A world's rules and facts, loaded into a Prolog database.

    A clause that cannot be used raises an `InputError` with its file and line.
    """

    def __init__(
        self,
        world: World,
        database: Database,
        built_in: dict[Indicator, Described],
        ties: Ties | None,
        *,
        sandbox: bool,
    ) -> None:
        self._world, self._database, self._ties, self._sandbox = world, database, ties, sandbox
        self._built_in = built_in

    def load(self) -> None:
        """Start over from the world's clauses."""
        world, database = self._world, self._database
        self._parts = _clause_parts(world)
        clauses = world.clauses.values()
        rules = {c.id: (c.source, c.text) for c in clauses if c.name is None}
        self._is_volatile = any(_VOLATILE.search(text) for _, text in rules.values())
        facts = {_indicator(c): c.id for c in reversed(clauses) if c.name is not None}
        with self._blaming():
            mentions, own = database.new_program(
                rules, facts, self._ties.text if self._ties else ""
            )
        self.rules = mentions
        """What each rule mentions and declares, by its id."""
        self.predicates = self._built_in | own
        self.hidden = {key for key in own.keys() & self._built_in if self._built_in[key].help}
        """The predicates of crewlog's that this KB defines for itself."""
        # A KB may have used the name of some state for its own ends before crewlog had it.
        state = {key for key, (kind, *_) in self.predicates.items() if kind == "state"}
        self.speller = Speller(world, self._mixed_sorts(), lenient=state - CORE_STATE)

        spelled = self._spelled(clauses)
        if self.speller.is_stale():  # A clause named a robot that a later one introduces.
            spelled = self._spelled(clauses)
        with self._blaming():
            database.add_clauses(spelled)
        self.unsafe = database.close_program()

    def follow(self, clauses_changed: bool) -> bool:
        """Take in what the world was told. False if the program has to be loaded again."""
        if clauses_changed:
            before, self._parts = self._parts, _clause_parts(self._world)
            added = [self._world.clauses[c.id] for c in _only_in(self._parts, before)]
            removed = _only_in(before, self._parts)
            if not all(map(self._is_fact_of_known_predicate, added + removed)):
                return False
            if removed:
                self._database.remove_clauses(clause.id for clause in removed)
            with self._blaming():
                self._database.add_clauses(self._spelled(added))
        return not self.speller.is_stale()

    def repeats(self, goal: str) -> bool:
        """Whether a goal's answers surely follow from the world alone."""
        return self._sandbox and not self._is_volatile and not _VOLATILE.search(goal)

    def goal_constants(self, mentions: Sequence[Term]) -> list[Any]:
        """The spelling of each constant of a goal, or None where it stays as it was written."""
        for kind, args in mentions:
            if kind == "unknown" and self._sandbox:
                raise QueryError(self.unknown(*args))
            if kind == "ties" and not self._ties:
                ties = Ties(args[0], frozenset(args[1]))
                if any(map(self.speller.would_respell, ties.sorts)):
                    raise NeedsTiesError(ties)
        return self._constants(mentions, stored=False)

    def unknown(self, name: str, arity: int) -> str:
        """The message for a call to an undefined predicate."""
        nearest = nearest_predicate(name, arity, list(self.public()), cutoff=0.6)
        suggestion = f"; did you mean {nearest}?" if nearest else ""
        return f"unknown predicate {quote(name)}/{arity}{suggestion}"

    def signatures(self) -> dict[str, str]:
        signatures = {}
        for name, arity in sorted(self.public()):
            kind, sorts, text = self.predicates[name, arity]
            listed = f"({', '.join(map(_sort_text, sorts))})" if sorts else ""
            signatures[quote(name) + listed] = _HELP.get(kind, text)
        return signatures

    def public(self) -> Iterator[Indicator]:
        """The predicates that are shown to users."""
        return (
            key for key, (kind, _, text) in self.predicates.items() if kind != "library" or text
        )

    def mentions(self, clause: Clause) -> list[Term]:
        """What a rule mentions, or the arguments of a fact that have a sort; see `sorts.pl`."""
        if clause.name is None:
            return self.rules[clause.id]
        name, arity = _indicator(clause)
        kind, sorts, _ = self.predicates[name, arity]
        return [
            Term("name", (arg, sort, (name, arity, position) if kind == "state" else ()))
            for position, (arg, sort) in enumerate(zip(clause.args, sorts, strict=True), 1)
            if isinstance(sort, str)
        ]

    def text(self, clause: Clause) -> str:
        """A clause with its names spelled as the KB has them, for a Prolog that matches exactly."""
        mentions = [mention for mention in self.mentions(clause) if mention.name == "name"]
        spellings = self._constants(mentions, stored=True)
        if clause.name is not None:
            fact = self._fact(clause, iter(spellings))
            return fact_text(*fact) if isinstance(fact, Term) else clause.text
        meanings: dict[str, set[Any]] = defaultdict(set)
        for (_, (constant, *_)), spelling in zip(mentions, spellings, strict=True):
            if isinstance(constant, str):
                meanings[constant].add(spelling or constant)
        return respelled(
            clause.text, {old: min(new) for old, new in meanings.items() if len(new) == 1}
        )

    def _is_fact_of_known_predicate(self, clause: Clause) -> bool:
        described = self.predicates.get(_indicator(clause))
        return described is not None and described.kind in ("state", "own")

    def _mixed_sorts(self) -> dict[str, set[str]]:
        """For each sort, those that share an argument with it in the user's own predicates."""
        groups = [set(self._ties.sorts)] if self._ties else []
        for mentions in self.rules.values():
            sorts: dict[str, set[str]] = defaultdict(set)
            for kind, args in mentions:
                if kind == "variable" and isinstance(args[1], str):
                    sorts[args[0]].add(args[1])
            groups += sorts.values()
        mixed: dict[str, set[str]] = defaultdict(set)
        for group in groups:
            for sort in group:
                mixed[sort] |= group - {sort, ANY}
        return mixed

    def _constants(self, mentions: Sequence[Term], *, stored: bool) -> list[Any]:
        constants = []
        for kind, args in mentions:
            if kind == "name":
                constants.append(self.speller.constant(*args, stored=stored))
            elif kind == "variable":
                lone = stored and Term("lone", args[:1]) in mentions
                self.speller.check_variable(*args[:2], stored=stored, lone=lone)
        return constants

    def _spelled(self, clauses: Iterable[Clause]) -> list[Term]:
        spelled = []
        for clause in clauses:
            if clause.name == "triple":
                self.speller.add_resources(clause.args)
            try:
                constants = self._constants(self.mentions(clause), stored=True)
            except QueryError as error:
                raise InputError(str(error), clause.source, clause.line) from None
            if clause.name is None:
                spelled.append(Term("rule", (clause.id, constants)))
            else:
                spelled.append(Term("fact", (clause.id, self._fact(clause, iter(constants)))))
        return spelled

    def _fact(self, clause: Clause, spellings: Iterator[Any]) -> Term | str:
        name, arity = _indicator(clause)
        args: Iterable[Any] = clause.args
        if '"' in clause.text:
            pairs = zip(args, arguments(clause.text) or (), strict=True)
            args = [String(arg) if text[0] == '"' else arg for arg, text in pairs]
        spelled = []
        for arg, sort in zip(args, self.predicates[name, arity][1], strict=True):
            spelling = next(spellings) if isinstance(sort, str) else None
            spelled.append(arg if spelling is None else spelling)
        return Term(name, tuple(spelled)) if arity else name

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except PrologError as error:
            if (clause := self._world.clauses.get(error.place or -1)) is None:
                raise
            raise InputError(str(error), clause.source, clause.line) from None


def _clause_parts(world: World) -> dict[int, Clauses]:
    return {part.id: part for part in world.parts(Clauses)}


def _only_in(parts: Mapping[int, Clauses], others: Mapping[int, Clauses]) -> list[Clause]:
    return [c for id_ in sorted(parts.keys() - others.keys()) for c in parts[id_].numbered()]


def _sort_text(sort: object) -> str:
    match sort:
        case Term("+", (required,)):
            return f"+{_sort_text(required)}"
        case list([item]):
            return f"[{_sort_text(item)}]"
        case str() if sort != ANY:
            return plain_sort(sort).removeprefix("$")
    return "goal" if sort == 0 else "_"


def _indicator(clause: Clause) -> Indicator:
    """Of a plain fact. A rule has none that any predicate has."""
    return ("", -1) if clause.name is None else (clause.name, len(clause.args))
