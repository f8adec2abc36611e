"""One KB's facts, rules and goals in Prolog. It knows nothing of where they come from."""

from __future__ import annotations

import itertools
import os
import re
import weakref
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import QueryError
from . import bridge
from .clauses import first_clause, goal_text
from .swipl import signal_stack_kept
from .terms import Term, term_text

Indicator = tuple[str, int]
"""A predicate's name and arity."""
Answer = dict[str, Any]
"""The values of a goal's variables, but for those that it left free.

An answer that holds only under some constraints has their texts under the key `constraints`. One
that is neither true nor false in the well-founded semantics has `truth`, which is `undefined`.
"""

Mode = Literal["plain", "trusted", "proved"]
"""A trusted goal is crewlog's own. Each answer to a proved one has the steps of its `proof`."""

_FOLDER = Path(__file__).parent
bridge.load(_FOLDER / "goals.pl")
_LIBRARIES = [str(path) for path in sorted(_FOLDER.glob("library/*.pl"))]
bridge.call(f"crewlog_catalogue:load_libraries({term_text(_LIBRARIES)})")


class Described(NamedTuple):
    kind: Literal["library", "state", "evidence", "own"]
    sorts: Sequence[Any]
    help: str = ""


@cache
def share(
    relations: tuple[tuple[str, Sequence[str]], ...], functions: tuple[tuple[str, str], ...]
) -> dict[Indicator, Described]:
    """Let the libraries call these relations, and every goal these Python predicates.

    A function is given as its signature in Prolog, such as `success(robot, process, _)`, and help.
    Gives the predicates that every KB then has.
    """
    pairs = ",".join(f"{signature}-{term_text(text)}" for signature, text in functions)
    rows = bridge.call(f"crewlog_catalogue:share({_signatures(relations)},[{pairs}])")
    return {(row[0], len(row[2])): Described(*row[1:]) for row in rows}


@lru_cache(16)
def _signatures(relations: tuple[tuple[str, Sequence[str]], ...]) -> str:
    return term_text(list(map(Term._make, relations)))


_abandoned: deque[list[str]] = deque()
"""The modules of databases that were never closed. A finalizer is no place to call Prolog."""


class Database:
    """Not for two threads at once. `server` answers the requests of the `.pl` files."""

    def __init__(
        self, relations: Mapping[str, tuple[str, ...]], server: bridge.Server, *, sandbox: bool
    ) -> None:
        while _abandoned:
            _destroy(_abandoned.pop())
        self._relations, self._server, self._sandbox = relations, server, sandbox
        self._evidence = self._program = _module_name()
        self._modules = [self._evidence]
        self._ids = itertools.count()
        self._released: list[int] = []
        weakref.finalize(self, _abandoned.append, self._modules)
        signatures = _signatures(tuple(relations.items()))
        bridge.call(f"crewlog_program:new_evidence({self._evidence},{signatures})")

    def close(self) -> None:
        _destroy(self._modules)

    def add_evidence(self, facts: str) -> None:
        """Add a list of facts, as text, to relations that are loaded."""
        bridge.call(f"crewlog_program:add_evidence({self._evidence},{facts})")

    def new_program(
        self, rules: Mapping[int, tuple[str, str]], facts: Mapping[Indicator, int], ties: str
    ) -> tuple[dict[int, list[Term]], dict[Indicator, Described]]:
        """Start over with these rules, and facts of these predicates (each with an id to blame).

        A rule is its source and its text. Gives what each rule mentions, and the KB's evidence and
        own predicates. `sorts.pl` has the mentions, and the meaning of `ties`.
        """
        _destroy(self._modules, keep=1)
        self._program = _module_name()
        self._modules.append(self._program)
        texts = [[id_, source, first_clause(text)[0]] for id_, (source, text) in rules.items()]
        heads = [[id_, *indicator] for indicator, id_ in facts.items()]
        mentions, own = self._call(
            "program:new_program", self._evidence, self._sandbox, texts, heads, ties
        )
        predicates = {(r, len(s)): Described("evidence", s) for r, s in self._relations.items()}
        predicates |= {indicator.args: Described("own", sorts) for indicator, sorts in own}
        return dict(zip(rules, mentions, strict=True)), predicates

    def add_clauses(self, clauses: Sequence[Term]) -> None:
        """Each is `fact(Id, Fact)`, or `rule(Id, Constants)` for the names that a rule mentions."""
        for start in range(0, len(clauses), 10_000):
            self._call("program:add_clauses", clauses[start : start + 10_000])

    def close_program(self) -> list[tuple[int, str]]:
        """Call this once the first clauses of a new program have been added.

        Gives each call that the sandbox will refuse if it is reached, as its rule's id and why.
        """
        return list(self._call("program:close_program"))

    def remove_clauses(self, ids: Iterable[int]) -> None:
        self._call("program:remove_clauses", list(ids))

    def prepare(self, text: str, parameters: Iterable[str], mode: Mode) -> PreparedGoal:
        written, id_ = goal_text(text), next(self._ids)
        try:
            return PreparedGoal(
                self, id_, *self._call("goals:prepare", id_, written, [*parameters], mode)
            )
        except bridge.PrologError as error:
            raise QueryError(_pointed(str(error), written, error.place)) from None

    def mentions(self, text: str) -> list[Term]:
        """The constants and variables of a goal that `prepare` has accepted; see `sorts.pl`."""
        return list(self._call("goals:goal_summary", goal_text(text)))

    def forget_goals(self) -> None:
        self._call("goals:forget_goals")

    def forget_rows(self) -> None:
        """Drop the rows of Python's predicates, and keep the goals."""
        self._ask("goals:forget_rows")

    def _call(self, name: str, *args: object) -> Any:
        return self._ask(name, term_text(args)[1:-1])

    def _ask(self, name: str, args: str = "", seconds: float | None = None, engine: int = 0) -> Any:
        goal = f"crewlog_{name}({self._program}{args and ','}{args})"
        return bridge.call(goal, self._server, seconds, engine)


class PreparedGoal(NamedTuple):
    """A goal that has been read and checked. It lasts until `forget_goals`.

    Its `inputs` are the values of its parameters, as the items of a list in text.
    """

    database: Database
    id: int
    variables: list[str]
    parameters: Sequence[tuple[Any, Any]]
    """The sort and place of each; see `sorts.pl`."""

    def answers(self, inputs: str, limit: int, seconds: float | None) -> list[Answer]:
        """The first answers."""
        table = self.database._ask("goals:answers", f"{self.id},[{inputs}],{limit}", seconds)
        return _answers(self.variables, *table)

    def grounded(
        self, inputs: str, asked: str, seconds: float | None
    ) -> tuple[list[Term], list[Answer]]:
        """The ground program and the possible answers; see `grounded/5` in `goals.pl`."""
        args = f"{self.id},[{inputs}],{asked}"
        program, answers = self.database._ask("goals:grounded", args, seconds)
        return program, [{k: v for k, v in pairs if v is not None} for pairs in answers]


class Stream:
    """A goal that is answered one answer at a time, by a Prolog engine of its own.

    Once nothing refers to the stream, that engine is ended before the next is made.
    """

    def __init__(self, goal: PreparedGoal, inputs: str) -> None:
        database, self._goal, self._id = goal.database, goal, next(goal.database._ids)
        self.given = 0
        """How many answers it was asked for."""
        while database._released:
            database._call("goals:close_stream", database._released.pop())
        with signal_stack_kept():
            self._engine = database._ask("goals:open_stream", f"{self._id},{goal.id},[{inputs}]")
        weakref.finalize(self, database._released.append, self._id)

    def next(self, seconds: float | None) -> tuple[Answer | None, bool]:
        """The next answer if there is one, and whether the stream is known to end there."""
        self.given += 1
        reply = self._goal.database._ask("goals:next_answer", str(self._id), seconds, self._engine)
        if reply == "end":
            return None, True
        values, last = reply
        return _answers(self._goal.variables, 1, *([value] for value in values))[0], last == "true"


def _answers(variables: list[str], count: int, *columns: str | list[Any]) -> list[Answer]:
    answers: list[Answer] = [{} for _ in range(count)]
    for variable, column in zip((*variables, "constraints"), columns, strict=False):
        values = column.split("|") if isinstance(column, str) else column
        if variable == "truth":
            values = [None if value == "true" else value for value in values]
        for answer, value in zip(answers, values, strict=True):
            if value is not None:
                answer[variable] = value
    return answers


def _module_name() -> str:
    return f"crewlog_{os.urandom(8).hex()}"


def _destroy(modules: list[str], keep: int = 0) -> None:
    while len(modules) > keep:
        bridge.call(f"crewlog_program:destroy({modules.pop()})")


_SLIPS = {"!=": r"\=", "<=": "=<", " and ": "a comma", " or ": ";", "\u2018": "'"}


def _pointed(message: str, text: str, character: int | None) -> str:
    """A syntax error, with a caret under its place."""
    if character is None:
        return message
    before, after = text[: character + 1].rpartition("\n")[2], text[character + 1 :]
    before, after = before[-60:], after.partition("\n")[0][:40]
    for typed, meant in _SLIPS.items():
        if typed in before[-6:] + after[:6]:
            message += f"; Prolog writes {meant} for {typed.strip()}"
    if re.search(r"#[=<>\\]| ins? .*\.\.", text):
        message += "; CLP(FD) needs `:- use_module(library(clpfd)).` to be told first"
    return f"{message}\n  {before}{after}\n  {'^':>{len(before)}}"
