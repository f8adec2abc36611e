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
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...grammar import paper_parser
from ...grammar.atoms import formal_pattern
from ...grammar.classes import OPERATORS
from ...grammar.english_semantics import everyday_pattern
from ...grammar.parsing import parsed
from ...grammar.patterns import LETTERED, Atom, Pattern, Slot, constraint
from ...grammar.trees import Mismatch
from ...grammar.vocabulary import Vocabulary
from ...grammar.words import process_key
from ...records.evidence import Evidence, Rows, blank_rows
from ...records.executions import ContextColumn, Executions, Floats
from ...records.relations import RELATIONS, both_ways
from ...spellings import name_key
from .constants import KnownNames, Phrases, constant, processes
from .episodes import merge_beginnings, number_in, with_measures

Numbers = NDArray[np.int32]

_AS_WRITTEN = ("robot", "object", LETTERED)
"""The sorts in which each phrase is a constant."""
_FIRST = Slot("robot", (0,)), Slot("process", (1,))
_SECOND = Slot("robot", (2,)), Slot("process", (3,))


class _Table:
    """A row for each use of a pattern: the number of the phrase in each slot, and of the use."""

    def __init__(self, pattern: Pattern, phrases: Phrases, first: Sequence[Slot] = ()) -> None:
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


def _joiner(slot: Slot) -> Callable[[list[str]], str]:
    if not slot.words:
        return lambda _: slot.fixed
    join = ("_" if slot.sort in ("robot", "object") else " ").join
    pick = itemgetter(*slot.words)
    if len(slot.words) == 1:
        return pick
    return lambda words: join(pick(words))


class _Use(NamedTuple):
    """All the uses of one atom of one pattern."""

    atom: Atom
    slots: list[Slot]
    cells: Numbers


class _Sort(NamedTuple):
    """The constants of a sort, and the position among them of each phrase's."""

    names: list[str]
    positions: Numbers


class StatementCollector:
    """Builds evidence and executions a statement at a time.

    `trusts_verbs` takes any verb for a process, as a tree's labels allow.
    """

    def __init__(self, vocabulary: Vocabulary, known: KnownNames, trusts_verbs: bool) -> None:
        self._vocabulary, self._known, self._trusts_verbs = vocabulary, known, trusts_verbs
        self._phrases = Phrases(known)
        self._tables: dict[str, _Table] = {}
        """One for each pattern, by its most general shape."""
        self._formal: dict[str, _Table] = {}
        """That of each shape that the paper's grammar derives."""
        self._constraints: dict[str, _Table] = {}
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
            found = parsed(words, shape, self._is_robot)
            if found.is_formal:
                self._add_formal(found.words, found.shape, line)
                return
            if found.shape not in self._tables:
                self._tables[found.shape] = _Table(everyday_pattern(found.tree), self._phrases)
            if not self._trusts_verbs:
                self._check_verbs(self._tables[found.shape], words)
            self._add_clause(self._tables[found.shape], words, line)

    def finish(
        self, times: Floats, dropped: Sequence[int] = ()
    ) -> tuple[Evidence, Executions, list[str]]:
        """All that was added, with notes. Nothing can be added afterwards.

        `times` has the time of each line, and `dropped` the lines to leave out after all.
        """
        sorts, notes = self._sorts()
        uses: dict[str, list[_Use]] = defaultdict(list)
        for table in (*self._tables.values(), *self._constraints.values()):
            cells = np.asarray(table.cells).reshape(-1, len(table.slots) + 1)
            for atom in table.pattern if len(cells) else ():
                uses[atom.relation].append(_Use(atom, table.slots, cells))
        atoms: dict[str, Rows] = {}
        context: dict[str, ContextColumn] = {}
        has_times = not np.isnan(times).all()
        for relation in uses:
            rows, columns = self._rows(relation, uses[relation], sorts, dropped)
            if has_times:
                rows["time"] = times[rows["line"]]
            atoms[relation] = rows
            context = columns if relation == "process" else context
        used = {sort for relation in atoms for sort in RELATIONS[relation]}
        names = {sort: of_sort.names for sort, of_sort in sorts.items() if sort in used}
        evidence = Evidence({relation: RELATIONS[relation] for relation in atoms}, names, atoms)
        executions = Executions.among(evidence)._replace(context=context)
        kept = merge_beginnings(executions)
        executions = with_measures(executions.take(kept))
        if "process" in atoms:
            atoms["process"] = atoms["process"][kept]
            atoms["process"]["outcome"] = executions.rows["outcome"]
            atoms["process"]["seconds"] = executions.rows["seconds"]
        return evidence.compacted() if dropped else evidence, executions, notes

    def _is_robot(self, word: str) -> bool:
        return word in self._phrases["robot"] or self._is_in_kb(word)

    def _check_verbs(self, table: _Table, words: list[str]) -> None:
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
        for part in (parts := paper_parser.clauses(shape)):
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

    def _formal_table(self, shape: str) -> _Table | None:
        if "robot" not in shape or "COMMA" in shape:
            return None
        general = paper_parser.generalised(shape)
        if general not in self._formal:
            if isinstance(tree := paper_parser.parse(general), Mismatch):
                return None
            table = _Table(formal_pattern(tree, general), self._phrases)
            table.length = shape.count(" ") + 1
            self._tables[general] = self._formal[general] = table
        return self._formal.setdefault(shape, self._formal[general])

    def _constraint(self, operator: str) -> _Table:
        pattern = constraint(OPERATORS[name_key(operator)], _FIRST, _SECOND)
        table = self._constraints[operator] = _Table(pattern, self._phrases, _FIRST + _SECOND)
        return table

    def _add_clause(self, table: _Table, words: list[str], line: int) -> list[int]:
        for joiner in table.joiners:
            words.append(joiner(words))
        numbers = list(map(getitem, table.phrases, table.pick(words)))
        numbers.append(len(self._lines))
        table.cells.fromlist(numbers)
        self._lines.append(line)
        return numbers

    def _sorts(self) -> tuple[dict[str, _Sort], list[str]]:
        sorts: dict[str, _Sort] = {}
        notes: list[str] = []
        for sort, numbers in self._phrases.items():
            names = list(numbers)
            numbers.clear()
            if sort in _AS_WRITTEN:
                sorts[sort] = _Sort(names, np.arange(len(names), dtype=np.int32))
                continue
            if sort == "process":
                names, notes = processes(names, self._vocabulary, self._known)
            else:
                names = [constant(sort, phrase) for phrase in names]
            numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
            sorts[sort] = _Sort(list(numbers), np.array([numbers[n] for n in names], np.int32))
        return sorts | {LETTERED: sorts["object"]}, notes

    def _rows(
        self, relation: str, uses: list[_Use], sorts: dict[str, _Sort], dropped: Sequence[int]
    ) -> tuple[Rows, dict[str, ContextColumn]]:
        """A relation's rows in the order of the file, and their context."""
        cells = np.concatenate(
            [use.cells[:, [*map(use.slots.index, use.atom.args), -1]] for use in uses]
        )
        order = np.argsort(cells[:, -1], kind="stable")
        lines = np.asarray(self._lines)
        if dropped:
            order = order[~np.isin(lines[cells[order, -1]], dropped)]
        keys = dict.fromkeys(key for use in uses for key in use.atom.context)
        context = {key: _column(key, uses, sorts) for key in keys}
        if times := context.pop("times", None):
            repeats = np.array([*map(number_in, times.texts), 1], int)
            order = np.repeat(order, repeats[times.codes[order]])
        rows = blank_rows(len(order), len(RELATIONS[relation]))
        cells = cells.take(order, axis=0)
        for column, sort in zip(cells.T, RELATIONS[relation], strict=False):
            if sort not in _AS_WRITTEN:
                column[:] = sorts[sort].positions[column]
        rows["args"], rows["line"] = cells[:, :-1], lines[cells[:, -1]]
        if relation == "process":
            endings = np.array([use.atom.ending for use in uses], np.int8)
            rows["outcome"] = np.repeat(endings, [len(use.cells) for use in uses])[order]
        return rows, {key: column.take(order) for key, column in context.items()}


def _column(key: str, uses: list[_Use], sorts: dict[str, _Sort]) -> ContextColumn:
    """One key of context for each use. A target may be of either of two sorts."""
    texts: list[str] = []
    offsets: dict[str, int] = {}
    codes = []
    for atom, slots, cells in uses:
        if (slot := atom.context.get(key)) is None:
            codes.append(np.full(len(cells), -1, np.int32))
            continue
        sort = "object" if slot.sort == LETTERED else slot.sort
        if sort not in offsets:
            offsets[sort] = len(texts)
            texts += sorts[sort].names
        codes.append(offsets[sort] + sorts[sort].positions[cells[:, slots.index(slot)]])
    return ContextColumn.of_texts(np.concatenate(codes), texts)
