"""Finding what `forget` names, and taking it out."""

from __future__ import annotations

import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...grammar.terms import Term, declared, names_in
from ...prolog.clauses import read_program
from ...prolog.terms import quote
from ...readers.formats import is_prolog
from ...records.arrays import Flags, Hashes, is_among
from ...records.evidence import OF_EXECUTIONS, Collector, Outcome
from ...records.executions import times_of
from ...records.identity import NO_IDS, atom_hashes, id_number, mixed, name_hashes, work_hashes
from ...records.names import Constants
from ...records.relations import PAIRINGS, both_ways
from ...records.reports import Reported, is_over
from ...records.times import Time, readable, seconds_of
from ...spellings import name_key
from ...tabulation import counted
from ..storage.journal import Journal
from ..storage.ledger import pairing_hashes
from ..storage.parts import TOLD, Clause, Clauses, Erasures, Part, Source, StateChanges, Terms
from ..storage.world import World
from .add_reports import (
    NameChanges,
    discard_fit,
    merge_again,
    remove_batches,
    remove_reports,
    remove_source,
)
from .file_tracking import Origin
from .reading import Known, read_told
from .results import records_in_words
from .state import (
    ANYTHING,
    end_state,
    matching_facts,
    remove_clauses,
    same_clauses,
    settle_state,
    trim_history,
)

_BLANK = re.compile(r"(?<=[(,])\s*_\s*(?=[,)])")


def forget(
    journal: Journal, what: str | None, when: Time | None, before: Time | None
) -> tuple[str, int]:
    """What went, in words, and how many of it. It is an error if what is named is not there."""
    if before is not None and what is None and when is None:
        return _forget_before(journal, before)
    if before is not None or what is None:
        raise InputError("say what to forget, or else only the time before which to forget all")
    world, names = journal.world, NameChanges(journal.world)
    source_count = len(world.sources)
    if what == TOLD:
        count = _forget_all_told(journal)
        went = f"all that was told ({counted(count, 'item')})"
    elif sources := _sources_named(world, what, journal.store.path):
        for source in sources:
            remove_source(journal, source)
        count = max(sum(source.records for source in sources), len(sources))
        went = f"{sources[0].name} ({records_in_words(sources[0].kind, count)})"
    elif (number := id_number(what)) is not None:
        ids = np.array([number], np.uint64)
        count, went = _erase(journal, ids[world.executions.find(ids) >= 0], {}), "that execution"
    elif what.lstrip().startswith("@"):
        count, went = _forget_terms(journal, declared(what.strip())), what.strip()
    elif is_prolog(what, Known.of(world).operators):
        moment = time.time() if when is None else seconds_of(when, zone=world.zone)
        count = _forget_clauses(journal, what, moment)
        went = what.strip().removesuffix(".") + f" ({count:,} in all)" * (count > 1)
        when = None
    else:
        count, went = _forget_statement(journal, _statement(world, what)), "that report"
    if not count:
        raise InputError(f"nothing to forget: the KB does not hold {what}")
    if when is not None:
        raise InputError("a time says when state ceased to hold, and goes with nothing else")
    if names.renumber(journal) or what == TOLD or len(journal.world.sources) < source_count:
        settle_state(journal)
    return went, count


def _forget_before(journal: Journal, before: Time) -> tuple[str, int]:
    """The executions that were over by a time, and the reports and changes of state until then."""
    world, table = journal.world, journal.world.executions
    cutoff = seconds_of(before, lambda: min(table.latest or math.inf, time.time()), zone=world.zone)
    gone, changes = table["id"][is_over(table, cutoff)], trim_history(journal, cutoff)
    of_source = Counter[int | None]()
    for batch in world.batches:
        reported = batch.reported
        executions = is_among(reported.executions.rows["id"], gone)
        atoms = reported.before(cutoff)[1]
        if (is_gone := np.concatenate([executions, *atoms.values()])).any():
            remove_reports(journal, batch, executions, atoms)
            of_source[batch.source] += len(np.unique(reported.lines[is_gone]))
    holding = {part.source for part in journal.parts(Part) if not isinstance(part, Source)}
    for source in (source for source in world.sources if source.key in of_source):
        if source.path or source.key in holding:  # A file must not bring them back.
            records = max(source.records - of_source[source.key], 0)
            journal.update_source(source, replace(source, records=records, kept_since=cutoff))
        else:
            journal.remove_source(source)
    went = f"{counted(len(gone), 'execution')} and {counted(changes, 'change')} of state"
    return f"{went} from before {readable(cutoff, world.zone)}", len(gone) + changes


def _forget_terms(journal: Journal, terms: Sequence[Term]) -> int:
    """Take back what a directive declared, wherever it did."""
    gone, count = {_meaning(*term) for term in terms}, 0
    for part in journal.world.parts(Terms):
        kept = [term for term in part.terms if _meaning(*term) not in gone]
        if len(kept) < len(part.terms):
            count += len(part.terms) - len(kept)
            journal.remove(part.id)
            if kept:
                journal.add(Terms(kept, source=part.source))
    return count


def _meaning(kind: str, text: str) -> tuple[str, frozenset[str]]:
    return kind, frozenset(map(name_key, names_in(text)))


def _statement(world: World, text: str) -> Reported:
    try:
        return read_told(Known.of(world), text).reported
    except InputError:
        if re.search(r"(?i)(^|\s)robot\s", text):
            raise
    names = ", ".join(sorted({source.name for source in world.sources})) or "none"
    raise InputError(f"{text} is no fact, statement or learned file. The files are: {names}")


def _forget_clauses(journal: Journal, text: str, when: float) -> int:
    read = partial(read_program, operators=Known.of(journal.world).operators)
    program, count = read(text), 0
    rules = [Clause(0, TOLD, line, rule) for rule, line in program.rules]
    stored = [clause for rule in rules for clause in same_clauses(journal.world, rule)]
    facts = program.facts if stored else read(_BLANK.sub(quote(ANYTHING), text)).facts
    for name, args, line in facts:
        if not len(journal.world.signatures.get(name, ())) == len(args) > 0:
            stored += matching_facts(journal.world, Clause(0, TOLD, line, "", name, args))
        elif ANYTHING in args:
            raise InputError(f"to forget what was reported, name each argument of {name}")
        else:
            count += _forget_atom(journal, name, list(map(str, args)))
    end_state(journal, stored, when)
    remove_clauses(journal, stored)
    return count + len(stored)


def _sources_named(world: World, name: str, kb_path: Path | None) -> list[Source]:
    """The sources at that path, or else learned under that name, or else with that file name."""
    if not name.isprintable() or len(name) > 4096:
        return []
    path, sources = Origin.of(name, kb_path).path, world.sources
    found = (
        [source for source in sources if source.path == path]
        or [source for source in sources if source.name == name]
        or [source for source in sources if PurePath(source.name).name == name]
    )
    if len(paths := sorted({source.path for source in found})) > 1:
        raise InputError(f"{name} could be any of {', '.join(paths)}, seen from the KB's folder")
    return found


def _forget_all_told(journal: Journal) -> int:
    world = journal.world
    batches = [batch for batch in world.batches if not batch.source]
    others = [part for kind in (Clauses, Terms) for part in world.parts(kind) if not part.source]
    history = [part for part in world.parts(StateChanges) if not part.source]
    remove_batches(journal, batches)
    for part in (*others, *history):
        journal.remove(part.id)
    reports = sum(len(np.unique(batch.reported.lines)) or 1 for batch in batches)
    return reports + len(others) or len(history)


def _forget_atom(journal: Journal, relation: str, args: Sequence[str]) -> int:
    """Every report of an atom. A success or a failure takes its execution along."""
    world, table = journal.world, journal.world.executions
    found = [
        world.names[s].find(arg) for s, arg in zip(world.signatures[relation], args, strict=True)
    ]
    index = [number for number in found if number is not None]
    if len(index) < len(args):
        return 0
    if relation in OF_EXECUTIONS:
        return _erase(journal, table["id"][world.ledger.executions_in(relation, index)], {})
    count = len(world.ledger.citations(relation, index))
    derived = (world.ledger.pairs(relation, way) for way in both_ways(relation, index))
    unrelated = np.concatenate(
        [NO_IDS, *(pairing_hashes(relation, table["id"], p) for p in derived if p)]
    )
    collector, stated = Collector(world.signatures), [NO_IDS]
    for way in both_ways(relation, args):
        collector.add(relation, way, line=0)
    wanted = atom_hashes(collector.evidence(), world.names)[relation]
    for reported in (b.reported for b in world.batches if relation in b.reported.atom_ids):
        hashes = atom_hashes(reported.evidence, world.names)[relation]
        stated.append(reported.atom_ids[relation][is_among(hashes, wanted)])
    _erase(journal, NO_IDS, {relation: np.concatenate(stated)})
    if len(unrelated):
        discard_fit(journal)
        journal.add(Erasures({"hashes": unrelated}))
    return count


def _forget_statement(journal: Journal, statement: Reported) -> int:
    """The latest report that says all that a statement does, which undoes telling it.

    One that was told goes alone, so that what a log says of the same execution stays.
    """
    batches = journal.world.batches if statement.size else []
    for batch in sorted(batches, key=lambda batch: (bool(batch.source), -batch.order)):
        if found := _last_saying(journal.world.names, batch.reported, statement):
            executions, atoms = found
            if batch.source:
                ids = {name: batch.reported.atom_ids[name][flags] for name, flags in atoms.items()}
                _erase(journal, batch.reported.executions.rows["id"][executions], ids)
            else:
                remove_reports(journal, batch, executions, atoms)
                gone = batch.reported.executions.take(executions)
                merge_again(journal, journal.world.executions.numbered(gone))
            return 1
    return 0


def _last_saying(
    names: Constants, reported: Reported, statement: Reported
) -> tuple[Flags, dict[str, Flags]] | None:
    """The executions and atoms by which the last line that says all of a statement says it."""
    rows, atoms = reported.executions.rows, reported.evidence.atoms
    if not statement.evidence.atoms.keys() <= atoms.keys():
        return None
    outcomes = np.where(rows["implied"], Outcome.UNMARKED, rows["outcome"])
    work, told = work_hashes(reported.executions, names), statement.executions
    executions = [
        (work == its_work) & (outcomes == row["outcome"]) & _is_at(times_of(rows), row["start"])
        for its_work, row in zip(work_hashes(told, names), told.rows, strict=True)
    ]
    lines = [rows["line"][flags] for flags in executions]
    said = {name: np.zeros(len(of), bool) for name, of in atoms.items()}
    hashes = atom_hashes(reported.evidence, names)
    for name, wanted in atom_hashes(statement.evidence, names).items():
        for atom, when in zip(wanted, statement.evidence.atoms[name]["time"], strict=True):
            flags = (hashes[name] == atom) & _is_at(atoms[name]["time"], when)
            said[name] |= flags
            lines.append(atoms[name]["line"][flags])
    if not len(common := reduce(np.intersect1d, lines)):
        return None
    is_meant = reduce(np.logical_or, executions, np.zeros(len(rows), bool))
    line = common.max()
    said = {name: flags & (atoms[name]["line"] == line) for name, flags in said.items()}
    return is_meant & (rows["line"] == line), said


def _is_at(times: NDArray[np.float64], wanted: float) -> Flags:
    """A statement with no time stands for one at any."""
    return np.asarray((times == wanted) | np.isnan(wanted))


def _erase(journal: Journal, executions: Hashes, atoms: Mapping[str, Hashes]) -> int:
    """Take executions and atoms out of every source. Gives the number of executions.

    A stated pairing goes too if a robot and process in it have no execution left.
    """
    world, table = journal.world, journal.world.executions
    work = mixed(
        *(name_hashes(s, world.names[s], world.names)[table[s]] for s in ("robot", "process"))
    )
    goes = is_among(table["id"], executions)
    idle = work[goes][~is_among(work[goes], work[~goes])]
    files = {source.key for source in world.sources if source.path}
    for batch in world.batches:
        reported, gone_atoms = batch.reported, {}
        gone = is_among(reported.executions.rows["id"], executions)
        for relation, ids in reported.atom_ids.items():
            gone_atoms[relation] = is_among(ids, atoms.get(relation, NO_IDS))
            if relation in PAIRINGS and len(idle):
                for named in reported.work_in(relation, world.names):
                    gone_atoms[relation] |= is_among(named, idle)
        if gone.any() or any(flags.any() for flags in gone_atoms.values()):
            remove_reports(journal, batch, gone, gone_atoms)
            if batch.source in files:  # Only a file can grow, and bring them back.
                stamps, of_atoms = reported.stamps()
                erased = [stamps[gone], *(of_atoms[name][at] for name, at in gone_atoms.items())]
                journal.add(Erasures({"hashes": np.concatenate(erased)}, source=batch.source))
    return len(executions)
