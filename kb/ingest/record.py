"""`record` and `receive`: adding executions as they happen."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import CrewlogWarning, InputError
from ...readers.calls import OWN_ID, read_calls
from ...records.arrays import Flags, is_among, repeats_before
from ...records.executions import Executions, Precision, finest_precision, times_of
from ...records.identity import digests, id_number, id_text, is_dated, mixed
from ...records.merge import rivals
from ...records.reports import Reported, implies_successes
from ...records.times import DAY
from ..storage.journal import Journal
from ..storage.parts import Source
from ..storage.world import World
from .add_reports import Added, NameChanges, add_reports, end_running, prepared

STREAM = "stream"

_YEAR = 365 * DAY


def record(journal: Journal, records: Iterable[Mapping[str, Any]]) -> list[str]:
    """Add executions, and give their ids. See `KnowledgeBase.record`."""
    world = journal.world
    executions = read_calls(records, world.zone)
    if not executions.size:
        return []
    executions.rows["line"] = world.last_told_line + 1 + np.arange(executions.size)
    changes, notes = NameChanges(world), []
    last = np.fmax.reduce(times_of(executions.rows)) - _YEAR
    if last > time.time() and last > world.executions.latest > 0:
        notes.append("that is over a year ahead, and an age such as 7d now counts back from it")
    added = add_told(journal, Reported.of(None, _with_ids_of_the_kb(world, executions)))
    for note in [*notes, *changes.notes(journal.world), *overruled(added)]:
        warnings.warn(note, CrewlogWarning, stacklevel=4)
    return list(map(id_text, added.reported.executions.rows["id"].tolist()))


def _with_ids_of_the_kb(world: World, executions: Executions) -> Executions:
    """Pin the calls whose `id` is one that the KB gave to work of that robot and process."""
    table, own = world.executions, executions.context.get(OWN_ID)
    if own is None or not len(table):
        return executions
    ids = np.array([*(id_number(text) or 0 for text in own.texts), 0], np.uint64)[own.codes]
    if not ids.any():
        return executions
    at, columns, rows = table.find(ids), table.numbered(executions), executions.rows
    is_known = (at >= 0) & np.all([table[s][at] == columns[s] for s in ("robot", "process")], 0)
    rows["id"][is_known], rows["pinned"][is_known], rows["instance"][is_known] = ids[is_known], 1, 0
    own.codes[is_known] = -1
    return executions.take(slice(None))


def add_told(journal: Journal, reported: Reported) -> Added:
    """Add reports that come from no file. Each line of them is a source of its own.

    Raises:
        InputError: One contradicts the outcome that was stated under the same id.
    """
    world, now = journal.world, time.time_ns()
    seed = int(mixed(now, world.last_order)[0])
    executions = prepared(world, reported.executions, seed)
    executions.rows["told_at"] = now / 1e9
    added = add_reports(
        journal, reported._replace(executions=executions), None, world.mission, seed
    )
    for at in added.overruling[added.under_one_id][:1].tolist():
        own = executions.context.get(OWN_ID)
        given = own.values()[at] if own else None
        raise InputError(
            f"the id {id_text(int(executions.rows['id'][at])) if given is None else given} is "
            "recorded with the opposite outcome; give another attempt another id, or correct this "
            f"one by forgetting {id_text(int(executions.rows['id'][at]))} first"
        )
    return added


def overruled(added: Added) -> list[str]:
    """A note on each told execution that reverses a known outcome."""
    ids = added.reported.executions.rows["id"][added.overruling].tolist()
    return [f"{id_text(id_)} was known with the opposite outcome; this one holds" for id_ in ids]


def stream_for(journal: Journal, name: str, delivery: str | None) -> Source | None:
    """The source that a stream's next rows join. None if it has just had this very delivery."""
    streams = (s for s in journal.world.parts(Source) if (s.kind, s.name) == (STREAM, name))
    if (source := next(streams, None)) is None:
        return journal.add(Source(STREAM, seed=time.time_ns(), delivery=delivery or "", name=name))
    if delivery and delivery == source.delivery:
        return None
    return journal.update_source(source, replace(source, delivery=delivery or ""))


def add_to_stream(journal: Journal, reported: Reported, source: Source) -> Added:
    """Add the next reports of a stream, on its next lines."""
    world, new = journal.world, prepared(journal.world, reported.executions, source.seed)
    new.rows["told_at"] = time.time()
    marks = sorted({*source.marks, *new.rows["outcome"].tolist()})
    if implies_successes(marks):
        new.imply_successes()
    lines = int(reported.lines.max(initial=0))
    reported = reported._replace(executions=new).renumbered(source.size + np.arange(lines + 1))
    is_again = np.pad(_are_redeliveries(world, new, source), (0, reported.evidence.size))
    reported = reported.without(is_again)
    end_running(world, reported.executions, [source.key])
    added = add_reports(journal, reported, source.key, world.mission, source.seed)
    records = source.records + len(np.unique(reported.lines))
    grown = replace(source, marks=marks, size=source.size + lines, records=records)
    journal.update_source(source, grown)
    return added


def receive(
    journal: Journal, rows: Executions | Iterable[Mapping[str, Any]], source: Source
) -> None:
    """Add the next executions of a stream. See `KnowledgeBase.receive`."""
    new = rows.copy() if isinstance(rows, Executions) else read_calls(rows, journal.world.zone)
    new.rows["line"] = 1 + np.arange(new.size)
    add_to_stream(journal, Reported.of(None, new), source)


def _are_redeliveries(world: World, new: Executions, source: Source) -> Flags:
    """A row is sent again if it is the same in all, and has an id or a time to the second."""
    table, rows, hashes = world.executions, new.rows, digests(new)
    is_exact = finest_precision(rows) >= Precision.SECOND
    near = rivals(table.reports, table.numbered(new), world.zone)
    earlier = Executions.joined(table.runs_at(near[table.reports["source"][near] == source.key]))
    is_repeat = is_among(hashes, digests(earlier)) | (repeats_before(hashes) > 0)
    return np.asarray(is_repeat & ((rows["instance"] != 0) | (is_exact & is_dated(times_of(rows)))))
