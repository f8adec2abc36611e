"""From the words of statements to evidence and executions, at a few microseconds each.

Each shape of clause is parsed once. After that a clause only adds the numbers of its phrases to its
shape's table, whose columns become the rows of each relation at the end.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import getitem, itemgetter

import numpy as np

from ...errors import InputError
from ...grammar.classes import OPERATORS
from ...grammar.english_semantics import everyday_pattern
from ...grammar.parsing import Mismatch, clauses, formal_tree, generalised, parsed
from ...grammar.semantics import (
    LETTERED,
    Atom,
    Ending,
    Pattern,
    WordSlot,
    constraint,
    formal_pattern,
)
from ...grammar.vocabulary import Vocabulary
from ...grammar.words import process_key
from ...records.evidence import Evidence, Outcome, Rows, blank_rows
from ...records.executions import ContextColumn, Executions, Floats
from ...records.relations import RELATIONS, both_ways
from ...spellings import name_key
from .constants import KnownNames, Phrases, number_in, processes, seconds_in

Uses = list[tuple[Atom, list[WordSlot], np.ndarray]]
"""The atoms of one relation in all patterns, each with the slots and the cells of its table."""

_FIRST = WordSlot("robot", (0,)), WordSlot("process", (1,))
_SECOND = WordSlot("robot", (2,)), WordSlot("process", (3,))


class _UseTable:
    """A row for each use of a pattern: the number of the phrase in each slot, and of the use."""

    def __init__(self, pattern: Pattern, phrases: Phrases, first: Sequence[WordSlot] = ()) -> None:
        self.pattern = [
            atom._replace(args=args)
            for atom in pattern
            for args in both_ways(atom.relation, atom.args)
        ]
        used = (slot for atom in pattern for slot in (*atom.args, *atom.context.values()))
        self.slots = list(dict.fromkeys([*first, *used]))
        self.is_execution = pattern[0].relation == "process"
        self.bare_verbs = [_joiner(atom.args[1]) for atom in pattern if atom.is_bare_act]
        self.length = 0
        """How many words a clause of the paper's grammar has."""
        self.cells = array("i")
        self.phrases = [phrases[slot.sort] for slot in self.slots]
        # A phrase of several words is joined and appended to the words, so is found from their end.
        joined = [slot for slot in self.slots if len(slot.words) != 1]
        self.joiners = list(map(_joiner, joined))
        ends = {slot: at - len(joined) for at, slot in enumerate(joined)}
        self.pick: Callable[[list[str]], Sequence[str]] = itemgetter(
            *(ends.get(slot) or slot.words[0] for slot in self.slots)
        )


def _joiner(slot: WordSlot) -> Callable[[list[str]], str]:
    if not slot.words:
        return lambda _: slot.fixed
    join = ("_" if slot.sort in ("robot", "object") else " ").join
    pick = itemgetter(*slot.words)
    if len(slot.words) == 1:
        return pick
    return lambda words: join(pick(words))


class StatementCollector:
    """Builds evidence and executions a statement at a time.

    `trusts_verbs` takes any verb for a process, as a tree's labels allow.
    """

    def __init__(self, vocabulary: Vocabulary, known: KnownNames, trusts_verbs: bool) -> None:
        self._vocabulary, self._known, self._trusts_verbs = vocabulary, known, trusts_verbs
        self._phrases = Phrases(known)
        self._tables: dict[str, _UseTable] = {}
        """One for each pattern, by its most general shape."""
        self._formal: dict[str, _UseTable] = {}
        """That of each shape that the paper's grammar derives."""
        self._constraints: dict[str, _UseTable] = {}
        """That of each word that joins two clauses."""
        self._everyday: set[str] = set()
        """Shapes that the paper's grammar does not derive."""
        self._lines = array("i")
        self._is_in_kb = lru_cache(4096)(known.robots.__contains__)

    def add(self, words: list[str], shape: str, line: int) -> None:
        """Add a statement's atoms, or none of them and raise an InputError that says why."""
        if table := self._formal.get(shape):
            self._add_clause(table, words, line)
        elif shape in self._everyday or not self._add_formal(words, shape, line):
            self._everyday.add(shape)
            words, shape, tree = parsed(words, shape, self._is_robot)
            if tree.children[0].label != "Report":  # It is formal, but for its commas.
                self._add_formal(words, shape, line)
                return
            if shape not in self._tables:
                self._tables[shape] = _UseTable(everyday_pattern(tree), self._phrases)
            if not self._trusts_verbs:
                self._check_verbs(self._tables[shape], words)
            self._add_clause(self._tables[shape], words, line)

    def finish(
        self, times: Floats, dropped: Sequence[int] = ()
    ) -> tuple[Evidence, Executions, list[str]]:
        """All that was added, with notes. Nothing can be added afterwards.

        `times` has the time of each line, and `dropped` the lines to leave out after all.
        """
        names = {sort: list(numbers) for sort, numbers in self._phrases.constants.items()}
        said, notes = processes(names["process"], self._vocabulary, self._known)
        merged, uses = ContextColumn.of(said), defaultdict[str, Uses](list)
        names["process"] = list(merged.texts)
        for table in (*self._tables.values(), *self._constraints.values()):
            cells = np.asarray(table.cells).reshape(-1, len(table.slots) + 1)
            for column, slot in zip(cells.T, table.slots, strict=False):
                if slot.sort == "process":
                    column[:] = merged.codes.take(column)
            for atom in table.pattern if len(cells) else ():
                uses[atom.relation].append((atom, table.slots, cells))
        atoms, contexts, has_times = {}, {}, not np.isnan(times).all()
        for relation in uses:
            atoms[relation], contexts[relation] = self._rows(uses[relation], names, dropped)
            if has_times:
                atoms[relation]["time"] = times[atoms[relation]["line"]]
        sorts = {relation: RELATIONS[relation] for relation in atoms}
        used = {sort: names[sort] for sort in names if any(sort in of for of in sorts.values())}
        evidence = Evidence(sorts, used, atoms)
        executions = Executions.among(evidence)._replace(context=contexts.get("process", {}))
        kept = _merge_beginnings(executions)
        _read_measures(executions := executions.take(kept))
        if "process" in atoms:
            atoms["process"] = atoms["process"][kept]
            for field in ("outcome", "seconds"):
                atoms["process"][field] = executions.rows[field]
        return evidence.compacted() if dropped else evidence, executions, notes

    def _is_robot(self, word: str) -> bool:
        return word in self._phrases["robot"] or self._is_in_kb(word)

    def _check_verbs(self, table: _UseTable, words: list[str]) -> None:
        """Refuse a bare verb that neither the vocabulary nor an earlier line has as a process."""
        said, process = self._phrases["process"], self._vocabulary.process
        for verb in table.bare_verbs:
            phrase = verb(words)
            if phrase in said or self._vocabulary.is_process(phrase):
                continue
            name = process(phrase)
            if process_key(name) not in (process_key(process(earlier)) for earlier in said):
                advice = f"if it is one, declare it with '@process {name.replace('_', ' ')}'"
                raise InputError(f"{phrase!r} is not known as a process; {advice}")

    def _add_formal(self, words: list[str], shape: str, line: int) -> bool:
        """Add a statement if the paper's grammar derives it, a clause at a time."""
        tables = []
        for part in (parts := clauses(shape)):
            table = self._formal.get(part) or self._formal_table(part)
            if table is None or (len(parts) > 1 and not table.is_execution):
                return False
            tables.append(table)
        stop = tables[0].length
        previous = self._add_clause(tables[0], words[:stop], line)
        for table in tables[1:]:
            pairs = self._constraints.get(words[stop]) or self._constraint(words[stop])
            start, stop = stop + 1, stop + 1 + table.length
            numbers = self._add_clause(table, words[start:stop], line)
            # A clause's first two numbers are its robot and process, and the last is its use.
            pairs.cells.fromlist([*previous[:2], *numbers[:2], numbers[-1]])
            previous = numbers
        return True

    def _formal_table(self, shape: str) -> _UseTable | None:
        if "robot" not in shape or "COMMA" in shape:
            return None
        general = generalised(shape)
        if general not in self._formal:
            if isinstance(tree := formal_tree(general), Mismatch):
                return None
            table = _UseTable(formal_pattern(tree, general), self._phrases)
            table.length = shape.count(" ") + 1
            self._tables[general] = self._formal[general] = table
        return self._formal.setdefault(shape, self._formal[general])

    def _constraint(self, operator: str) -> _UseTable:
        pattern = constraint(OPERATORS[name_key(operator)], _FIRST, _SECOND)
        table = self._constraints[operator] = _UseTable(pattern, self._phrases, _FIRST + _SECOND)
        return table

    def _add_clause(self, table: _UseTable, words: list[str], line: int) -> list[int]:
        for joiner in table.joiners:
            words.append(joiner(words))
        numbers = list(map(getitem, table.phrases, table.pick(words)))
        numbers.append(len(self._lines))
        table.cells.fromlist(numbers)
        self._lines.append(line)
        return numbers

    def _rows(
        self, uses: Uses, names: dict[str, list[str]], dropped: Sequence[int]
    ) -> tuple[Rows, dict[str, ContextColumn]]:
        """A relation's rows in the order of the file, and their context."""
        cells = np.concatenate([of[:, [*map(slots.index, a.args), -1]] for a, slots, of in uses])
        order, lines = np.argsort(cells[:, -1], kind="stable"), np.asarray(self._lines)
        if dropped:
            order = order[~np.isin(lines[cells[order, -1]], dropped)]
        keys = dict.fromkeys(key for atom, *_ in uses for key in atom.context)
        context = {key: _column(key, uses, names) for key in keys}
        if times := context.pop("times", None):
            repeats = np.array([*map(number_in, times.texts), 1], int)
            order = np.repeat(order, repeats[times.codes[order]])
        rows, cells = blank_rows(len(order), cells.shape[1] - 1), cells.take(order, axis=0)
        rows["args"], rows["line"] = cells[:, :-1], lines[cells[:, -1]]
        if any(endings := [np.int8(atom.ending) for atom, *_ in uses]):
            rows["outcome"] = np.repeat(endings, [len(of) for *_, of in uses])[order]
        return rows, {key: column.take(order) for key, column in context.items()}


def _column(key: str, uses: Uses, names: dict[str, list[str]]) -> ContextColumn:
    """One key of context for each use. A target may be of either of two sorts."""
    texts, offsets, codes = list[str](), dict[str, int](), []
    for atom, slots, cells in uses:
        if (slot := atom.context.get(key)) is None:
            codes.append(np.full(len(cells), -1, np.int32))
            continue
        if (sort := "object" if slot.sort == LETTERED else slot.sort) not in offsets:
            offsets[sort] = len(texts)
            texts += names[sort]
        codes.append(offsets[sort] + cells[:, slots.index(slot)])
    return ContextColumn.of_texts(np.concatenate(codes), texts)


def _read_measures(executions: Executions) -> None:
    """Make "battery at 40%" a number, and "in 5 min" a duration up to the line's time."""
    rows, context = executions.rows, executions.context
    if battery := context.get("battery"):
        levels = np.array([*map(number_in, battery.texts), np.nan])
        context["battery"] = ContextColumn.of_numbers(levels[battery.codes])
    if measure := context.get("measure"):
        seconds = np.array([*map(seconds_in, measure.texts), np.nan])[measure.codes]
        timed = ~np.isnan(seconds)
        rows["seconds"][timed] = seconds[timed]
        rows["end"][timed] = np.fmax(rows["start"], rows["end"])[timed]
        rows["start"][timed] = (rows["end"] - seconds)[timed]
        measure.codes[timed] = -1


def _merge_beginnings(executions: Executions) -> np.ndarray:
    """Make one execution of "started climbing" and "aborted the climb". Gives the rows to keep.

    A beginning is completed, in place, by the robot's very next execution if that is of the same
    process and names no other target or place. A beginning that stays alone has no known outcome.
    """
    rows, context, kept = executions.rows, executions.context, np.ones(executions.size, bool)
    objects = [context[key].codes for key in ("target", "place") if key in context]
    outcomes, starts, begun = rows["outcome"], rows["start"], dict[int, int]()
    beginners = rows["robot"][outcomes == Ending.BEGUN]
    for row in np.flatnonzero(np.isin(rows["robot"], beginners)).tolist():
        first = begun.pop(robot := int(rows["robot"][row]), row)
        is_other = rows["process"][first] != rows["process"][row] or starts[row] < starts[first]
        if is_other or any(-1 != of[first] != of[row] != -1 for of in objects):
            first = row
        if first != row:
            outcomes[first], kept[row] = outcomes[row], False
            if outcomes[row] != Ending.BEGUN and rows["line"][row] != rows["line"][first]:
                rows["end"][first] = starts[row]
                rows["seconds"][first] = starts[row] - starts[first]
            for key, column in context.items():
                if column.codes[row] >= 0 or key == "outcome_word":
                    column.codes[first] = column.codes[row]
        if outcomes[first] == Ending.BEGUN:
            begun[robot] = first
    outcomes[outcomes == Ending.BEGUN] = Outcome.UNKNOWN
    return kept
