"""Notes on likely slips in clauses and goals. A correct program should get none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import TYPE_CHECKING

from ...errors import InputError
from ...prolog.terms import Term, quote
from ..storage.parts import Clause
from ..storage.world import World
from .spelling import CORE_STATE, Speller, indicators, nearest_predicate

if TYPE_CHECKING:
    from ...prolog.database import Indicator
    from .program import LoadedProgram


_CORE_LIBRARY = indicators(
    "best/2 can_reach/3 count/2 duration/3 edge/3 eligible/2 fiber/2 ineligible/3 never_does/2 "
    "place/1 policy/4 route/5 score/2 sort_of/2 success/3 unexplored/1 visited/1 why/2"
)
"""A misspelling of these or of core state is an error, so neither list may ever grow."""
_SLIP = 0.85
"""How alike two names of predicates are if one is a slip for the other."""
_USED_BY_PROB = indicators("query/1 evidence/1 evidence/2")
_EXPANSIONS = {(name, arity) for name in ("term_expansion", "goal_expansion") for arity in (2, 4)}
_CONTEXT_KEY = re.compile(r"""\bmember(?:chk)?\(\s*'?([a-z]\w*)'?\s*=\s*("?)""")


def clause_notes(
    world: World, program: LoadedProgram, clauses: Collection[Clause], most: int
) -> list[str]:
    """What is odd about some of a program's clauses.

    Raises:
        InputError: A call is a slip for a built-in one, or two modules' predicates would merge.
    """
    mentions = [(clause, program.mentions(clause)) for clause in clauses]
    heads = {head: clause for clause in reversed([*clauses]) if (head := _head(program, clause))}
    if any(clause.name is None for clause in clauses):
        _check_modules(world, program)
    used = {m.args for rule in program.rules.values() for m in rule if m.name in ("calls", "open")}
    ids = {clause.id for clause in clauses}
    located = [
        *(
            (world.clauses[id_], f"a goal that gets here will stop, since {cause}")
            for id_, cause in program.unsafe
            if id_ in ids
        ),
        *((clause, note) for clause, m in mentions for note in _missing(world, program, clause, m)),
        *(
            (clause, note)
            for head, clause in heads.items()
            if (note := _misnamed(program, head, used))
        ),
    ]
    uses = Counter(m.args[0] for _, named in mentions for m in named if m.name == "name")
    unknown = ((c, note) for c, named in mentions for note in doubts(program.speller, named, uses))
    notes = [f"{where(c)}: {note}" for c, note in islice(chain(located, unknown), most + 1)]
    return notes if len(notes) <= most else [*notes[:most], "and more of the same kind"]


def doubts(
    speller: Speller, mentions: Iterable[Term], uses: Counter[str] | None = None
) -> Iterator[str]:
    """A note on each name that is not known, and on each variable that looks like a name.

    Where a name's sort is only inferred, it may well be a word of the user's own, such as a class.
    Then it gets a note only if `uses` counts it once and it looks mistyped.
    """
    notes = []
    for kind, args in mentions:
        if kind == "variable":
            notes.append(speller.doubt_variable(*args[:2]))
        elif kind == "name":
            name, sort, place = args
            if place or not uses or uses[name] == 1:
                notes.append(speller.doubt(str(name), sort, declared=bool(place)))
    return filter(None, dict.fromkeys(notes))


def _head(program: LoadedProgram, clause: Clause) -> Indicator | None:
    if clause.name is not None:
        return clause.name, len(clause.args)
    return next((m.args for m in program.rules[clause.id] if m.name == "defines"), None)


def _missing(
    world: World, program: LoadedProgram, clause: Clause, mentions: list[Term]
) -> Iterator[str]:
    """A note on each predicate, key or file that a clause needs and the KB has not."""
    for name, arity in dict.fromkeys(m.args for m in mentions if m.name == "unknown"):
        indicator = f"{quote(name)}/{arity}"
        evidence = (key for key, (kind, *_) in program.predicates.items() if kind == "evidence")
        if nearest := nearest_predicate(
            name, arity, [*CORE_STATE, *_CORE_LIBRARY, *evidence], _SLIP
        ):
            advice = f"write {nearest}, or declare it with `:- dynamic {indicator}.`"
            raise InputError(f"unknown predicate {indicator}; {advice}", clause.source, clause.line)
        yield f"nothing defines {indicator} yet, so it is false"
    if _head(program, clause) == ("cannot", 3):
        yield from _unmatched_context(world, clause)
    for file in (m.args[0] for m in mentions if m.name == "loads"):
        if all(PurePath(source.name).stem != PurePath(file).stem for source in world.sources):
            yield f"a rule file loads no other; learn {file} as well"


def _unmatched_context(world: World, clause: Clause) -> Iterator[str]:
    """A rule of `cannot/3` that looks for what no context holds would forbid nothing."""
    from difflib import get_close_matches

    for key, is_string in _CONTEXT_KEY.findall(clause.text):
        if is_string:
            cause = f"a context holds no strings; write the value of {key} in single quotes"
            raise InputError(cause, clause.source, clause.line)
        for nearest in {*get_close_matches(key, world.executions.keys, 1, 0.75)} - {key}:
            yield f"no log has the key {key}; did you mean {quote(nearest)}?"


def _misnamed(program: LoadedProgram, head: Indicator, used: set[Indicator]) -> str | None:
    """A note on a predicate that crewlog will not take for what its author may have meant."""
    name, arity = head
    indicator = f"{quote(name)}/{arity}"
    if head in program.hidden:
        return f"{indicator} is also built in; your goals and rules get yours, and crewlog its own"
    if head in _EXPANSIONS:
        return f"{indicator} is an ordinary predicate here, and rewrites no clause"
    if program.predicates[head][0] != "own" or head in used or head in _USED_BY_PROB:
        return None
    told = [
        key
        for key, (kind, *_) in program.predicates.items()
        if kind == "state" or (kind == "evidence" and (key[0] == name or key[1] == arity))
    ]
    if nearest := nearest_predicate(name, arity, told, _SLIP):
        return f"nothing uses {indicator}; did you mean {nearest}?"
    return None


def _check_modules(world: World, program: LoadedProgram) -> None:
    """Refuse two modules that define the same predicate, whose clauses would be merged."""
    rules = program.rules.items()
    declared = [(world.clauses[id_].source, m) for id_, mentions in rules for m in mentions]
    modules = {source: m.args[0] for source, m in declared if m.name == "module"}
    if not modules:
        return
    shared = {m.args for _, m in declared if m.name == "open"}
    first: dict[Indicator, str] = {}
    for clause in world.clauses.values():
        head = _head(program, clause)
        if head is None or head in shared or program.predicates[head][0] != "own":
            continue
        other = first.setdefault(head, clause.source)
        if other != clause.source and modules.keys() >= {other, clause.source}:
            cause = f"the module {modules[other]} defines {quote(head[0])}/{head[1]} too"
            advice = "a KB has one name space, so rename one"
            raise InputError(f"{cause}; {advice}", clause.source, clause.line)


def cited(clause: Clause) -> str:
    """A clause's file and line, and how it begins."""
    text = " ".join(clause.text.removesuffix(".").split())
    return f"{where(clause)}: `{text if len(text) <= 80 else text[:77] + '...'}`"


def where(clause: Clause) -> str:
    return f"{clause.source}:{clause.line}" if clause.line else clause.source
