"""Finding what `forget` names, and taking it out."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path, PurePath

import numpy as np

from ...errors import InputError
from ...grammar.terms import DeclaredTerm, declared, names_in
from ...prolog.clauses import read_program
from ...prolog.terms import quote
from ...readers.formats import is_prolog
from ...records.arrays import Hashes, is_among
from ...records.evidence import EARLIEST_DATE, OF_EXECUTIONS
from ...records.identity import id_number, mixed, name_hashes, work_hashes
from ...records.names import Constants
from ...records.relations import PAIRINGS, both_ways
from ...records.reports import Reported, is_over
from ...records.times import DAY, Time, readable, seconds_of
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
        went, count = _forget_sources(journal, sources)
    elif (number := id_number(what)) is not None:
        ids = world.executions["id"]
        count, went = _erase(journal, ids[ids == number]), "that execution"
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


def _forget_sources(journal: Journal, sources: Sequence[Source]) -> tuple[str, int]:
    reports = journal.world.executions.reports
    is_theirs = np.isin(reports["source"], [source.key for source in sources])
    shared = len(np.intersect1d(reports["row"][is_theirs], reports["row"][~is_theirs]))
    for source in sources:
        remove_source(journal, source)
    count = max(sum(source.records for source in sources), len(sources))
    went = f"{sources[0].name} ({records_in_words(sources[0].kind, count)})"
    kept = f", but for {counted(shared, 'execution')} that other sources report too"
    return went + kept * bool(shared), count


def _forget_before(journal: Journal, before: Time) -> tuple[str, int]:
    """The executions that were over by a time, and the reports and changes of state until then."""
    world, table = journal.world, journal.world.executions
    cutoff = _cutoff(world, before)
    gone, changes = table["id"][is_over(table, cutoff)], trim_history(journal, cutoff)
    of_source = Counter[int | None]()
    for batch in world.batches:
        reported = batch.reported
        is_gone = reported.before(cutoff)  # Another source may know that an execution went on.
        is_gone[: reported.executions.size] = is_among(reported.executions.rows["id"], gone)
        if is_gone.any():
            remove_reports(journal, batch, is_gone)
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


def _cutoff(world: World, before: Time) -> float:
    """The time to forget until. What is likely a slip is refused, since it cannot be undone."""
    now, latest = time.time(), world.executions.latest
    cutoff = seconds_of(before, lambda: min(latest or now, now), zone=world.zone)
    if str(before).strip().lower().endswith("m"):
        raise InputError(f"{before} could be minutes or months; write it like 3min or 90d")
    if str(before).strip().isdigit() and cutoff < EARLIEST_DATE:
        raise InputError(f"{before} is no date; write an age like 90d")
    if cutoff > max(now, latest) + DAY:
        raise InputError(f"{before} is in the future; to forget all that is over, give the present")
    return cutoff


def _forget_terms(journal: Journal, terms: Sequence[DeclaredTerm]) -> int:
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
    sorts = world.signatures[relation]
    found = [world.names[sort].find(arg) for sort, arg in zip(sorts, args, strict=True)]
    index = [number for number in found if number is not None]
    if len(index) < len(args):
        return 0
    if relation in OF_EXECUTIONS:
        return _erase(journal, table["id"][world.ledger.executions_in(relation, index)])
    count, ways = len(world.ledger.citations(relation, index)), both_ways(relation, index)
    derived = filter(None, (world.ledger.pairs(relation, way) for way in ways))
    unrelated = [pairing_hashes(relation, table["id"], pairs) for pairs in derived]
    rows, ids, _ = world.ledger.stated(relation)
    _erase(journal, ids[np.any([(rows["args"] == way).all(axis=1) for way in ways], axis=0)])
    if any(map(len, unrelated)):
        discard_fit(journal)
        journal.add(Erasures({"hashes": np.concatenate(unrelated)}))
    return count


def _forget_statement(journal: Journal, statement: Reported) -> int:
    """The latest report that says all that a statement does, which undoes telling it.

    One that was told goes alone, so that what a log says of the same execution stays.
    """
    names, batches = journal.world.names, journal.world.batches if statement.size else []
    wanted = list(zip(_claims(statement, names), statement.times, strict=True))
    for batch in sorted(batches, key=lambda batch: (bool(batch.source), -batch.order)):
        reported = batch.reported
        claims, times, lines = _claims(reported, names), reported.times, reported.lines
        # A statement with no time stands for one at any.
        says = [(claims == claim) & ((times == when) | np.isnan(when)) for claim, when in wanted]
        if len(common := reduce(np.intersect1d, (lines[flags] for flags in says))):
            gone = np.any(says, axis=0) & (lines == common.max())
            if batch.source:
                _erase(journal, reported.ids[gone])
            else:
                remove_reports(journal, batch, gone)
                executions = reported.executions.take(gone[: reported.executions.size])
                merge_again(journal, journal.world.executions.numbered(executions))
            return 1
    return 0


def _claims(reported: Reported, names: Constants) -> Hashes:
    """A hash of what each report states, in any spelling and at any time."""
    rows = reported.executions.rows
    work = work_hashes(reported.executions, names)
    return reported.hashes(mixed(work, rows["outcome"] * ~rows["implied"]), names)


def _erase(journal: Journal, ids: Hashes) -> int:
    """Take the executions and atoms with these ids out of every source, and say how many.

    A stated pairing goes too if a robot and process in it have no execution left.
    """
    world, table = journal.world, journal.world.executions
    work = mixed(
        *(name_hashes(s, world.names[s], world.names)[table[s]] for s in ("robot", "process"))
    )
    goes = is_among(table["id"], ids)
    idle = work[goes][~is_among(work[goes], work[~goes])]
    files = {source.key for source in world.sources if source.path}
    for batch in world.batches:
        gone = is_among(batch.reported.ids, ids)
        for at, named in batch.reported.work_in(PAIRINGS, world.names) if len(idle) else ():
            gone[at] |= is_among(named, idle)
        if gone.any():
            remove_reports(journal, batch, gone)
            if batch.source in files:  # Only a file can grow, and bring them back.
                stamps = batch.reported.stamps()[gone]
                journal.add(Erasures({"hashes": stamps}, source=batch.source))
    return len(ids)
