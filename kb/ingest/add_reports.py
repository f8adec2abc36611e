"""Adding batches of reports and taking them out, so that each carries its execution's id.

The ids in the file are what `records.merge` makes of all the reports. Each change asks it again
about the reports that the change could affect, so opening a KB need not ask at all.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import LimitError
from ...records.arrays import Flags, Hashes, Positions, first_equal, paired, positions_in
from ...records.executions import (
    ENDS,
    Columns,
    Executions,
    Precision,
    is_coarse,
    is_decided,
    times_of,
)
from ...records.identity import (
    RELATED,
    chains,
    digests,
    execution_stamps,
    fresh_ids,
    is_dated,
    mixed,
)
from ...records.merge import merge, rivals
from ...records.names import key_function
from ...records.reports import Reported
from ...records.times import precision_in
from ..storage.journal import Journal
from ..storage.parts import (
    Batch,
    CompactionMark,
    CustomTensor,
    Estimates,
    Fit,
    Outcomes,
    Sharing,
    Source,
)
from ..storage.world import World

MAX_KEYS = 1000
"""Keys of context in one KB."""
MAX_LOOSE = 128
"""Small batches are joined so many at a time, to keep opening a KB quick."""
SMALL = 20_000
"""Reports in a batch that is worth joining with others."""

_MERGES_SHOWN = 20
_NONE = np.zeros(0, np.intp), np.zeros(0, bool)


class Added(NamedTuple):
    """What became of some reports."""

    reported: Reported
    """As they are stored, with their ids."""
    gained: int
    """How many more executions the KB has."""
    joined: int
    """How many that it had have proved to be the same as others."""
    rivals: int
    """How many reports of other sources have the robot, process and time or id of one."""
    known_from: Positions
    """For each execution, the key of the source that had it first, 0 for told, or -1 if none."""
    is_new: Flags
    """Which of the reports the KB did not have."""
    overruling: Positions
    """The executions whose outcome is the opposite of the last that was stated."""
    under_one_id: Flags
    """For each of those, whether it names that execution by an id."""


def prepared(world: World, executions: Executions, seed: int) -> Executions:
    """A copy with its chains and, where its reader gave none, the precision of its times."""
    executions = executions.copy()
    if not len(rows := executions.rows):
        return executions
    rows["chain"] = np.where(rows["chain"] > RELATED, rows["chain"], chains(executions, seed))
    is_unset = (rows["start_precision"] | rows["end_precision"]) == Precision.NONE
    for end in ENDS:
        if (lacks := is_unset & ~np.isnan(rows[end])).any():
            rows[f"{end}_precision"][lacks] = precision_in(rows[end][lacks], world.zone)
    return executions


def add_reports(
    journal: Journal, reported: Reported, source: int | None, mission: int | None, seed: int
) -> Added:
    """Add reports, from the source with that key or else told. Their executions are `prepared`.

    One that comes with an id keeps it, unless it proves to be an execution that is known already.
    """
    world, new = journal.world, reported.executions
    table, rows, size = world.executions, new.rows, len(world.executions)
    if (keys := new.context.keys() - table.keys) and len(keys) + len(table.keys) > MAX_KEYS:
        raise LimitError(
            f"a KB may have at most {MAX_KEYS:,} keys of context, and this brings {len(keys):,} "
            f"new ones, such as {min(keys)!r}; make what varies a value, and not a key"
        )
    columns = table.numbered(new) if size else {}
    if size and len(given := np.flatnonzero(rows["id"])):
        at = table.find(rows["id"][given])
        differs = [table[sort][at] != columns[sort][given] for sort in ("robot", "process")]
        of_other_work = given[(at >= 0) & np.any(differs, axis=0)]
        rows["id"][of_other_work], rows["pinned"][of_other_work] = 0, False
    near = rivals(table.reports, columns, world.zone) if size else np.zeros(0, np.intp)
    others = int(np.count_nonzero(table.reports["source"][near] != source)) if len(near) else 0
    overruling, under_one_id = _identify(journal, near, new, source, seed) if new.size else _NONE

    reported = reported.with_atom_ids(seed)
    is_new, known_from = ~world.ledger.knows(reported), np.full(new.size, -1)
    if len(known := np.flatnonzero(~is_new[: new.size])):
        known_from[known] = table["source"][table.find(rows["id"][known])]
    if reported.size or reported.evidence.sorts:
        _add_batch(journal, reported, mission, source)
    gained = len(journal.world.executions) - size
    joined = len(set(rows["id"][known_from < 0].tolist())) - gained if len(near) else 0
    return Added(reported, gained, joined, others, known_from, is_new, overruling, under_one_id)


def merge_again(journal: Journal, around: Columns) -> None:
    """Decide anew about the reports near some executions, which are numbered as the world is."""
    world = journal.world
    if len(near := rivals(world.executions.reports, around, world.zone)):
        _identify(journal, near, Executions.of([]), None, 0)


def _identify(
    journal: Journal, near: Positions, new: Executions, source: int | None, seed: int
) -> tuple[Positions, Flags]:
    """Give new reports their ids in place, and stored ones another where that has changed.

    `near` are the stored reports that the new ones could affect. Gives `Added.overruling` and
    `Added.under_one_id`.
    """
    world, count = journal.world, len(near)
    table = world.executions
    reports = Executions.joined([*table.runs_at(near), new]) if count else new
    rows = reports.rows
    keys = np.append(table.reports["source"][near], np.full(new.size, source or 0))
    sources = _source_numbers(keys, rows["line"])
    is_alone = not count and (sources == sources[:1]).all()
    groups = np.arange(len(rows)) if is_alone else merge(reports, sources, world.names, world.zone)
    ids = _ids_of_groups(reports, groups, table["id"], seed)[groups]
    if (moves := ids[:count] != rows["id"][:count]).any():
        _change_ids(journal, mixed(sources, rows["id"])[:count][moves], ids[:count][moves])
    new.rows["pinned"] &= new.rows["id"] == ids[count:]
    new.rows["id"] = ids[count:]

    if is_alone:
        return _NONE
    stated = np.flatnonzero(is_decided(rows) & ~rows["implied"])
    stated = stated[np.argsort(groups[stated], kind="stable")]
    was, now = stated[:-1], stated[1:]
    differs = (groups[was] == groups[now]) & (rows["outcome"][was] != rows["outcome"][now])
    was, now = was[differs & (now >= count)], now[differs & (now >= count)]
    has_id = (rows["instance"][now] == rows["instance"][was]) & (rows["instance"][now] != 0)
    return now - count, has_id | rows["pinned"][now]


def _source_numbers(sources: Positions, lines: Positions) -> Positions:
    """A number for the source of each report, where each that was told is a source of its own."""
    return np.where(sources != 0, sources, -lines)


def _ids_of_groups(reports: Executions, groups: Positions, taken: Hashes, seed: int) -> Hashes:
    """An id by each group's number. An id stays with its oldest report, and the oldest id wins."""
    rows, ids = reports.rows, np.zeros(reports.size, np.uint64)
    given = np.flatnonzero(rows["id"])
    claims = given[first_equal(rows["id"][given]) == np.arange(len(given))][::-1]
    ids[groups[claims]] = rows["id"][claims]
    first = np.full(len(rows), -1)
    first[groups[::-1]] = np.arange(len(rows))[::-1]
    if len(fresh := np.flatnonzero((first >= 0) & (ids == 0))):
        seeds = (
            np.where(is_dated(times_of(rows)), rows["chain"], np.uint64(seed)) + rows["instance"]
        )
        if (coarse := is_coarse(rows)).any():
            seeds += digests(reports) * coarse
        hashes = mixed(execution_stamps(reports), seeds)[first[fresh]]
        ids[fresh] = fresh_ids(hashes, np.append(taken, rows["id"][given]) if len(given) else taken)
    return ids


def _change_ids(journal: Journal, reports: Hashes, ids: Hashes) -> None:
    """Give other ids to stored reports, each named by a hash of its source and its id."""
    discard_fit(journal)
    for batch in journal.parts(Batch):
        rows = batch.reported.executions.rows
        sources = _source_numbers(np.full(len(rows), batch.source or 0), rows["line"])
        found = positions_in(reports, mixed(sources, rows["id"]))
        if (found >= 0).any():
            executions = batch.reported.executions.copy()
            executions.rows["id"][found >= 0] = ids[found[found >= 0]]
            reported = batch.reported._replace(executions=executions).with_atom_ids(0)
            journal.replace(batch, replace(batch, reported=reported))


def end_running(world: World, new: Executions, feed: Sequence[int]) -> None:
    """Give a report that ends some work the id of its start in one of these sources, in place."""
    table, rows = world.executions, new.rows
    if not feed or not len(running := np.flatnonzero(table["running"])[::-1]):
        return
    running = running[np.isin(table["source"][running], feed)]
    ours, theirs = table.numbered(new), table.take(running)
    fields = ["robot", "process", "chain", "instance"]
    has_start = ~np.isnan(rows["start"])
    for among, same in ((has_start, [*fields, "start"]), (~has_start & (rows["end"] > 0), fields)):
        at = np.flatnonzero(among & (rows["id"] == 0) & ~rows["running"])
        free = np.flatnonzero(~np.isin(theirs["id"], rows["id"]))
        found = paired(mixed(*(ours[f][at] for f in same)), mixed(*(theirs[f][free] for f in same)))
        at, found = at[found >= 0], free[found[found >= 0]]
        in_order = ~(rows["end"][at] < theirs["start"][found])
        rows["id"][at[in_order]], rows["pinned"][at[in_order]] = theirs["id"][found[in_order]], True


def _add_batch(
    journal: Journal, reported: Reported, mission: int | None, source: int | None
) -> None:
    world = journal.world
    order, marked = world.last_order + 1, mark.order if (mark := world.part(CompactionMark)) else 0
    # Only the older half is joined. Other processes have most likely seen it, and so lose no work.
    if order - marked > 2 * MAX_LOOSE and not journal.has_discarded_fit:
        compact(journal, [b for b in world.batches if marked < b.order <= order - MAX_LOOSE])
        journal.put(CompactionMark(order - MAX_LOOSE))
    journal.add(Batch(reported, order, mission, source=source))


def compact(journal: Journal, batches: Sequence[Batch]) -> None:
    """Join small batches of one source and mission, among some that follow each other.

    A batch moves up past those of other sources only if it shares no execution with them, so the
    later report of any execution stays the later.
    """
    runs: list[list[Batch]] = []
    open_runs: dict[tuple[int | None, int | None], int] = {}
    last_run: dict[int, int] = {}  # That has each execution.
    for batch in batches:
        if batch.reported.size >= SMALL:
            open_runs.clear()
            continue
        key, ids = (batch.source, batch.mission), batch.reported.executions.rows["id"].tolist()
        if open_runs.get(key, -1) < max((last_run.get(id_, 0) for id_ in ids), default=0):
            open_runs[key] = len(runs)
            runs.append([])
        runs[open_runs[key]].append(batch)
        last_run.update(dict.fromkeys(ids, open_runs[key]))
    for run in (run for run in runs if len(run) > 1):
        for batch in run:
            journal.remove(batch.id)
        journal.add(replace(run[0], reported=Reported.joined([batch.reported for batch in run])))


def remove_reports(journal: Journal, batch: Batch, gone: Flags) -> None:
    """Take the flagged reports out of a batch."""
    discard_fit(journal)
    kept = batch.reported.without(gone)
    if kept.size or kept.evidence.sorts:
        journal.replace(batch, replace(batch, reported=kept))
    else:
        journal.remove(batch.id)


def remove_batches(journal: Journal, batches: Sequence[Batch]) -> None:
    """Remove whole batches. Reports that only these held together, or kept apart, no longer are."""
    if not batches:
        return
    table = journal.world.executions
    gone = Executions.joined([b.reported.executions._replace(context={}) for b in batches])
    was_shared = len(table.reports["row"]) > len(table)
    discard_fit(journal)
    for batch in batches:
        journal.remove(batch.id)
    if was_shared:
        merge_again(journal, journal.world.executions.numbered(gone))


def remove_source(journal: Journal, source: Source) -> None:
    """Remove a source with all that came from it."""
    remove_batches(journal, [batch for batch in journal.parts(Batch) if batch.source == source.key])
    if any(part.source == source.key for part in journal.parts(Sharing)):
        discard_fit(journal)
    journal.remove_source(source)


def discard_fit(journal: Journal) -> None:
    """Drop the models and users' decompositions, which tell of reports that are about to go.

    The settings stay. So does the spelling of each name, for as long as some report has that name.
    """
    if not journal.has_discarded_fit:
        journal.has_discarded_fit = True
        world = journal.world
        for part in (*world.parts(CustomTensor), *world.parts(Estimates), *world.parts(Outcomes)):
            journal.remove(part.id)
        journal.put(Fit(world.settings, {}, None, {}))
        journal.spellings = {sort: names.spellings for sort, names in world.names.items()}


def _bare(name: str) -> str:
    """A name without what is easily left out: MiR-01 and mir1 give the same."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name.lower())


class NameChanges:
    """Compares a KB's names before a change with those after it."""

    def __init__(self, world: World) -> None:
        self._declarations = world.names.declarations
        self._merged = {sort: set(world.names[sort].merged) for sort in ("robot", "process")}
        self._robots = len(world.names["robot"])

    def renumber(self, journal: Journal) -> bool:
        """Merge again if other names are now declared the same or distinct. Says if it did."""
        if journal.world.names.declarations == self._declarations or journal.world.is_empty:
            return False
        discard_fit(journal)
        journal.spellings, world = {}, journal.world
        declared = [
            name for _, of in (*self._declarations, *world.names.declarations) for name in of
        ]
        reports = world.executions.reports
        is_declared = np.zeros(len(reports["id"]), bool)
        for sort in self._merged:
            numbers = [n for n in map(world.names[sort].find, declared) if n is not None]
            is_declared |= np.isin(reports[sort], numbers)
        merge_again(journal, {field: reports[field][is_declared] for field in reports})
        return True

    def notes(self, world: World) -> list[str]:
        """A note on each spelling that is new, and is taken for a known name or looks like one."""
        merges = [
            (sort, spelling, name)
            for sort, known in self._merged.items()
            for spelling, name in world.names[sort].merged.items()
            if spelling not in known
            and key_function(sort)(spelling) == key_function(sort)(name)  # Or it was declared.
        ]
        notes = [
            f"{spelling!r} is taken for the {sort} {name!r}; "
            f"if they differ, tell '@distinct {name}, {spelling}'"
            for sort, spelling, name in merges[:_MERGES_SHOWN]
        ]
        if more := [f"{spelling!r} for {name!r}" for _, spelling, name in merges[_MERGES_SHOWN:]]:
            notes.append(f"so are {', '.join(more)}")
        robots, count = world.names["robot"].spellings, self._robots
        known = {_bare(name): name for name in robots[:count]} if robots[count:] else {}
        return notes + [
            f"{new!r} is a new robot; if it is {old!r}, tell '@same {old}, {new}'"
            for new in robots[count:]
            if (old := known.get(_bare(new)))
        ]
