"""Storing what a source says: is it new, the same again, a log that grew, or other content?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ...aliases import File
from ...errors import InputError
from ...records.arrays import Hashes, Positions, first_equal, paired, positions_in, repeats_before
from ...records.evidence import Outcome
from ...records.executions import Executions, Precision, finest_precision, times_of
from ...records.identity import (
    digests,
    execution_stamps,
    is_dated,
    mixed,
    text_hashes,
    ticks,
    work_hashes,
)
from ...records.reports import Reported, implies_successes
from ...tabulation import counted
from ..storage.journal import Journal
from ..storage.migration import outdated_pairings
from ..storage.parts import Erasures, Source
from ..storage.world import World
from .add_reports import Added, add_reports, end_running, prepared, remove_reports, remove_source
from .file_tracking import (
    GROWING_KINDS,
    REPLACING_KINDS,
    Fingerprint,
    Lineage,
    Origin,
    renamed,
    track_rotation,
)
from .reading import Reading
from .results import LearnedSource, Status

Clash = Literal["refuse", "replace", "add"]
"""What to do with other content under the name of a known log."""


def clash_of(replace: bool, add: bool) -> Clash:
    if replace and add:
        raise InputError("say either replace or add, not both")
    return "replace" if replace else "add" if add else "refuse"


class Content(NamedTuple):
    """What is about to be learned, and how it stands to the known sources."""

    origin: Origin
    fingerprint: Fingerprint
    lineage: Lineage
    options: Mapping[str, Any]
    """How it is to be read."""
    clash: Clash
    read: Callable[[], Reading]
    read_growth: Callable[[], Reading | None] = lambda: None
    """Reads only from where `lineage.same` left off, if that can be done."""

    @property
    def continues(self) -> Source | None:
        """The source of which this is a later state, to be read as that was."""
        same = self.lineage.same
        is_alike = same and same.options == self.options and not same.is_incomplete
        return same if is_alike and self.clash != "replace" else None

    def described(self, source: Source, reading: Reading) -> Source:
        """A source with the name and the bytes of this content, as it has just been read."""
        size, digest, ending, status, _ = self.fingerprint
        return replace(
            renamed(source, self.origin),
            digest=digest,
            size=size,
            ending=ending,
            modified=status.st_mtime_ns,
            conventions={**source.conventions, **reading.conventions},
            resume=reading.resume,
            is_distinctive=source.is_distinctive or reading.is_distinctive,
        )


def add_file(
    journal: Journal, file: File, reading: Reading, options: Mapping[str, Any], clash: Clash
) -> LearnedSource:
    """As `add_source`, for a file that has been read in some way of the caller's own."""
    origin, sources = Origin.of(file, journal.store.path), journal.world.sources
    fingerprint = Fingerprint.of(origin, (source.size for source in sources))
    lineage = Lineage.of(origin, fingerprint, sources, None, journal.store.path)
    return add_source(
        journal, Content(origin, fingerprint, lineage, options, clash, lambda: reading)
    )


def add_source(journal: Journal, content: Content, *, current: bool = False) -> LearnedSource:
    """Store what a source says. With `current`, what is new in it is of the mission in hand."""
    world, source, same = journal.world, content.continues, content.lineage.same
    result = None
    if source:
        batches = world.batches_of(source)
        mission = world.mission if current else batches[-1].mission if batches else None
        if source.size != content.fingerprint.size:
            result = _add_growth(journal, content, source, mission)
        else:
            for batch in batches if batches and batches[-1].mission != mission else ():
                journal.replace(batch, replace(batch, mission=mission))
            moved = renamed(source, content.origin) if source.kind in GROWING_KINDS else source
            if moved is not source:
                journal.update_source(source, moved)
            result = LearnedSource(moved.name, source.kind, "unchanged", 0, [], [])
    result = result or _add_whole(journal, content, current)
    zone = content.options.get("timezone", world.zone.key)
    if source and source.kind in GROWING_KINDS and source.conventions.get("timezone", zone) != zone:
        result.notes.append(
            f"its times are read in {source.conventions['timezone']}, as they first were; "
            f"--replace reads them again in {zone}"
        )
    if same and same.kind in GROWING_KINDS and content.origin.path not in ("", same.path):
        track_rotation(journal, same.former_path or same.path)
    return result


def _add_growth(
    journal: Journal, content: Content, source: Source, mission: int | None
) -> LearnedSource | None:
    """Add what a file has gained at its end. None if some of what it said no longer stands."""
    world, reading = journal.world, content.read_growth()
    if reading is None or implies_successes(source.marks) != implies_successes(
        [*source.marks, *reading.marks]
    ):
        reading = content.read()
    if reading.kind in REPLACING_KINDS or source.kind not in GROWING_KINDS:
        return None
    marks, batches = sorted({*source.marks, *reading.marks}), world.batches_of(source)
    if implies_successes(source.marks) > implies_successes(marks):
        return None
    renewed = [batch.reported for batch in batches]
    if resumed := reading.resumed:
        first = min([resumed.line, *resumed.unsettled])
        renewed = [b.reported.on_lines(resumed.renews) for b in batches if b.last_line >= first]
    old, (new, notes) = _latest(renewed), _admitted(world, reading, marks, source.seed, [source])
    found = paired(_places(new), _places(old))
    rows, before = new.executions.rows, old.executions.rows
    again = np.flatnonzero(found[: len(rows)] >= 0)
    was = before[found[again]]
    has_moved = (rows["start"][again] != was["start"]) & ~np.isnan(was["start"])
    if np.count_nonzero(found >= 0) < old.size or has_moved.any():
        return None

    rows["id"][again], is_news = was["id"], found < 0
    is_news[again] = digests(new.executions)[again] != digests(old.executions)[found[again]]
    is_news[again] |= rows["outcome"][again] != was["outcome"]
    last_line = old.lines.max(initial=0)
    news = new.where(is_news, new.statements.lines > last_line)
    _pin_copies(world, news.executions, content.lineage.original)
    end_running(world, news.executions, [earlier.key for earlier in content.lineage.earlier])
    records = len(rows) - len(again)
    if reading.kind != "log":
        records = len(np.unique(news.lines[news.lines > last_line]))
    skipped = len(reading.skipped) + source.skipped * bool(resumed)
    updated = replace(source, records=source.records + records, skipped=skipped, marks=marks)
    updated = journal.update_source(source, content.described(updated, reading))
    for part in reading.parts:
        if not any(part.encode() == kept.encode() for kept in world.parts(type(part))):
            journal.add(replace(part, source=updated.key))
    added = add_reports(journal, news, updated.key, mission, source.seed)
    return _result(journal.world, updated, reading, added, notes)


def _add_whole(journal: Journal, content: Content, current: bool) -> LearnedSource:
    """Add content as a new source, in place of any that it outdates."""
    world, (origin, fingerprint, lineage, options, clash, *_) = journal.world, content
    same, original, namesakes, earlier, lookalike = lineage
    reading = content.read().checked(world)
    outdated, notes = _outdated(world, content, reading)
    if lookalike:
        notes.append(
            f"begins with all of {lookalike.name}, but no time or case shows that these are the "
            "same rows, so both count; if this is a later copy, forget that one"
        )
    # What was forgotten from an earlier version of this file stays forgotten.
    versions = [] if clash == "replace" else outdated or ([] if original else namesakes[-1:])
    feed = [] if clash == "replace" or original else [s for s in earlier if s not in outdated]
    marks = sorted({*reading.marks, *(feed[-1].marks if feed else ())})
    repeats = sum(source.digest == fingerprint.digest for source in world.sources)
    parent = original or next(iter(outdated), None)
    seed = parent.seed if parent else int(text_hashes([fingerprint.digest + "+" * repeats])[0])

    new, on_forgotten = _admitted(world, reading, marks, seed, versions)
    _pin_copies(world, new.executions, original)
    if outdated:
        _keep_ids(world, new.executions, outdated[0], content)
    end_running(world, new.executions, [source.key for source in feed])
    source = Source(
        reading.kind,
        name=origin.name,
        path=origin.path,
        former_path=origin.log or (renamed(same, origin).former_path if same else ""),
        records=reading.records,
        skipped=len(reading.skipped),
        options=options,
        seed=seed,
        marks=marks,
        kept_since=versions[0].kept_since if versions else None,
    )
    erasures = [part for part in world.parts(Erasures) if part.source in [s.key for s in versions]]
    missions = [batch.mission for source in versions for batch in world.batches_of(source)]
    mission = world.mission if current else missions[0] if missions and outdated else None
    for old in outdated:
        remove_source(journal, old)
    source = journal.add_source(content.described(source, reading), [*reading.parts, *erasures])
    added = add_reports(journal, new, source.key, mission, seed)
    for batch, gone in outdated_pairings(journal.world, added.reported.executions):
        remove_reports(journal, batch, gone)
    if outdated and world is not journal.world:
        added = _since(world, journal.world, added, source)

    result = _result(journal.world, source, reading, added, [*notes, *on_forgotten])
    has_grown = clash != "replace" and reading.kind not in REPLACING_KINDS and result.records > 0
    if outdated and not (has_grown and all(old.options == options for old in outdated)):
        return result._replace(status="replaced", records=reading.records)
    is_all_new = result.records == reading.records and not outdated
    status: Status = "new" if is_all_new else "grew" if result.records > 0 else "unchanged"
    return result._replace(status=status)


def _outdated(world: World, content: Content, reading: Reading) -> tuple[list[Source], list[str]]:
    """The sources that content takes the place of, the likest first, and a note on one it does not.

    Raises:
        InputError: It has a known log's name and other rows, which no date tells apart.
    """
    (same, original, namesakes, *_), clash = content.lineage, content.clash
    if clash == "replace" or (clash == "refuse" and reading.kind in REPLACING_KINDS):
        return list(dict.fromkeys(filter(None, [same, *reversed(namesakes)]))), []
    if same or original or not namesakes or content.origin.log or reading.kind in REPLACING_KINDS:
        return [same] if same else [], []
    new, old = reading.reported, _reports_of(world, namesakes[-1])
    if not (lacking := int(np.count_nonzero(paired(old.digests(), new.digests()) < 0))):
        return [namesakes[-1]], []
    if clash == "add":
        return [], []
    if not (is_dated(new.times).any() and is_dated(old.times).any()):
        raise InputError(
            "is not the log that was learned under this name, nor that log grown or rotated. "
            "Say --replace to delete what was learned from the old one, or --add to keep both",
            content.origin.name,
        )
    lacks = f"lacks {counted(lacking, 'report')} of the last file by this name"
    return [], [f"{lacks}; those are kept, unless you say --replace"]


def _since(before: World, after: World, added: Added, source: Source) -> Added:
    """What a source added to the KB as it was with the file that the source has replaced."""
    is_new = ~before.ledger.knows(added.reported)
    was_its_own = ~is_new[: len(added.known_from)] & (added.known_from < 0)
    return added._replace(
        gained=len(after.executions) - len(before.executions),
        known_from=np.where(was_its_own, source.key, added.known_from),
        is_new=is_new & added.is_new,
    )


def _admitted(
    world: World, reading: Reading, marks: Sequence[int], seed: int, versions: Sequence[Source]
) -> tuple[Reported, list[str]]:
    """A reading's reports with their implied successes, less the forgotten, and a note on those.

    Args:
        world: What is known.
        reading: All of a file, or its growth.
        marks: The outcomes that the whole log states.
        seed: See `Source.seed`.
        versions: Earlier versions of the file.
    """
    reported = reading.reported
    reported = reported._replace(executions=prepared(world, reported.executions, seed))
    if implies_successes(marks):
        reported.executions.imply_successes()
    for cutoff in (source.kept_since for source in versions if source.kept_since is not None):
        reported = reported.without(reported.before(cutoff))
    keys = [source.key for source in versions]
    if erased := [part.hashes for part in world.parts(Erasures) if part.source in keys]:
        reported = reported.without(paired(reported.stamps(), np.concatenate(erased)) >= 0)
    seen = reading.resumed.line if reading.resumed else 0
    count = int((reading.reported.lines > seen).sum() - (reported.lines > seen).sum())
    note = f"has {counted(count, 'report')} that `forget` removed; --replace learns such again"
    return reported, [note] * bool(count)


def _reports_of(world: World, source: Source) -> Reported:
    return _latest([batch.reported for batch in world.batches_of(source)])


def _latest(runs: Sequence[Reported]) -> Reported:
    """Some runs of one source as one, with only the last report of each execution."""
    reported = Reported.joined(runs or [Reported.of()])
    executions = reported.executions
    is_last = (first_equal(executions.rows["id"][::-1]) == np.arange(executions.size))[::-1]
    return reported if is_last.all() else reported._replace(executions=executions.take(is_last))


def _places(reported: Reported) -> Hashes:
    """A hash of what each report is about and of its line, and for an atom of its time too."""
    times = reported.times
    times[: reported.executions.size] = 0
    return mixed(reported.hashes(work_hashes(reported.executions)), reported.lines, ticks(times))


def _inherit_ids(
    new: Executions, old: Executions, key: Callable[[Executions], Hashes]
) -> Positions:
    """Give each execution that has no id that of an old one with the same key, in place.

    Gives the position among the old of each execution's id, or -1.
    """
    ids, old_ids = new.rows["id"], old.rows["id"]
    ours, theirs = np.flatnonzero(ids == 0), np.flatnonzero(positions_in(ids, old_ids) < 0)
    if len(ours) and len(theirs):
        found = paired(key(new)[ours], key(old)[theirs])
        ids[ours] = np.append(old_ids[theirs], np.uint64(0))[found]
    return positions_in(old_ids, ids)


def _work_and_line(executions: Executions) -> Hashes:
    return mixed(work_hashes(executions), executions.rows["line"])


def _stamp_and_line(executions: Executions) -> Hashes:
    return mixed(execution_stamps(executions), executions.rows["line"])


def _pin_copies(world: World, new: Executions, original: Source | None) -> None:
    """Nothing but a file's bytes shows that its undated rows are those of another."""
    if original and (is_undated := ~is_dated(times_of(new.rows))).any():
        old = _reports_of(world, original).executions
        found = _inherit_ids(new, old.take(~is_dated(times_of(old.rows))), _stamp_and_line)
        new.rows["pinned"] |= is_undated & (found >= 0)


def _keep_ids(world: World, new: Executions, replaced: Source, content: Content) -> None:
    """Let content take over the ids of the source that it replaces, in place.

    An id that another source has too goes only to a row that is surely the same.
    """
    old = _reports_of(world, replaced).executions
    has_its_bytes = replaced is content.lineage.same
    if has_its_bytes or content.clash != "replace":  # Or it has all of its rows.
        found = _inherit_ids(new, old, _stamp_and_line if has_its_bytes else digests)
        was_pinned = np.append(old.rows["pinned"], False)[found]
        new.rows["pinned"] |= was_pinned & ~is_dated(times_of(new.rows))
    reports = world.executions.reports
    old = old.take(~np.isin(old.rows["id"], reports["id"][reports["source"] != replaced.key]))
    for key in (digests, execution_stamps, *[_work_and_line] * has_its_bytes):
        _inherit_ids(new, old, key)
    _inherit_ids(new, old.take(~is_dated(times_of(old.rows))), work_hashes)


def _result(
    world: World, source: Source, reading: Reading, added: Added, more: list[str]
) -> LearnedSource:
    """What a reading added, and what it assumed or overruled."""
    rows, is_known = added.reported.executions.rows, added.known_from >= 0
    records = added.gained if reading.kind == "log" else reading.records
    if reading.kind in ("reports", "table"):
        records = len(np.unique(added.reported.lines[added.is_new]))
    notes = list(reading.notes)
    if implied := int(rows["implied"].sum()):
        unmarked = counted(implied, "unmarked execution")
        notes.append(f"only failures are reported, so its {unmarked} succeeded")
    elif list(source.marks) == [Outcome.UNMARKED]:
        notes.append("has no outcomes, so it shows experience but no chance of success")
    notes *= records > 0 or not is_known.any() or source.key in added.known_from
    if count := len(added.overruling):
        notes.append(
            f"reverses the known outcome of {counted(count, 'execution')} "
            f"(from line {rows['line'][added.overruling].min()}); the last learned holds"
        )
    if added.rivals and not is_known.any():
        notes.append(
            f"has the robot, process and time or id of {counted(added.rivals, 'known report')}, "
            "but differs in something else, so both count; forget one file if they are the same"
        )
    if len(repeats := _repeated_lines(rows)):
        notes.append(
            f"has {counted(len(repeats), 'row')} with the robot, process, case and times of an "
            f"earlier one (from line {repeats.min()}); each counts"
        )
    if added.joined:
        notes.append(f"shows that {counted(added.joined, 'known execution')} had counted twice")
    known: dict[str, int] = {}
    for key, count in zip(*np.unique(added.known_from[is_known], return_counts=True), strict=True):
        if key != source.key:
            name = world.source_name(int(key) or None)
            known[name] = known.get(name, 0) + int(count)
    skipped, notes = list(reading.skipped), notes + more
    return LearnedSource(source.name, source.kind, "grew", records, skipped, notes, known=known)


def _repeated_lines(rows: Any) -> Positions:
    """Of the rows that are timed to the second, those that look as if they were pasted twice."""
    fields = (rows[field] for field in ("robot", "process", "chain", "instance"))
    is_repeat = repeats_before(mixed(*fields, ticks(rows["start"]), ticks(rows["end"]))) > 0
    return np.asarray(rows["line"][is_repeat & (finest_precision(rows) >= Precision.SECOND)])
