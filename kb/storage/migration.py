"""From the entries of a KB file of an earlier format to those of this one.

Nothing else knows what earlier formats held.

Format 1 kept counted atoms: `evidence` entries for files and `told` entries for single reports. Its
`process/2` atoms become executions with no context and no chain, so the hand-overs and Allen
relations that it had worked out stay as stated atoms until their log is learned again.

Format 2 kept no precision, decided by other rules which reports are one execution, and held the
history of state as JSON. Whatever it had joined or kept apart is pinned, and so stays as it was.

Either may hold what a federated run of format 1 left. Its model of the robots' types becomes
tallies.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import groupby

import numpy as np

from ...grammar.words import participle, process_key
from ...prolog.terms import term_text
from ...records.arrays import Flags, is_among, positions_in
from ...records.evidence import Collector, Evidence, Outcome, blank_rows, row_type
from ...records.executions import (
    ENDS,
    Executions,
    Precision,
    blank_executions,
    is_coarse,
    is_decided,
)
from ...records.identity import NO_IDS, fresh_ids, mixed, text_hashes, value_hashes
from ...records.names import Names
from ...records.relations import PAIRINGS, RELATIONS, SINGLE_VALUED, STATE
from ...records.reports import Reported, Statements
from ...records.times import precision_in
from ...spellings import name_key
from .parts import (
    TOLD,
    Batch,
    Erasures,
    Fit,
    FitSettings,
    Part,
    SharedTallies,
    Source,
    StateChange,
    StateChanges,
    StateFact,
)
from .store import Entry, Store
from .world import World

_EXECUTION_2 = np.dtype(
    {
        "names": "id chain robot process line start end seconds outcome implied half".split(),  # noqa: SIM905
        "formats": ["<u8", "<u8", "<i4", "<i4", "<i4", "<f8", "<f8", "<f8", "i1", "?", "i1"],
    }
)
_START, _END = 1, 2
"""The values of `half`: the report is of the start alone, or of the end alone."""
_EVENT_BASES = ("pairs", "stream")


def migrate(store: Store, version: int) -> None:
    """Rewrite the entries of a store of some format, inside a transaction that the caller holds."""
    entries = store.entries(after=0)
    batches = _from_format_1(store, entries) if version == 1 else _from_format_2(store, entries)
    ids = np.concatenate([NO_IDS, *(batch.reported.executions.rows["id"] for batch in batches)])
    distinct, counts = np.unique(ids, return_counts=True)
    for entry in store.entries(after=0):
        _update(store, entry)
    for batch in batches:
        rows = batch.reported.executions.rows
        _infer_precision(rows, is_told=not batch.source)
        rows["pinned"] = is_coarse(rows) | np.isin(rows["id"], distinct[counts > 1])
        store.add(batch.to_entry())


def _update(store: Store, entry: Entry) -> None:
    """Bring up to date an entry that holds no reports."""
    header, arrays = dict(entry.header), dict(entry.arrays)
    match entry.kind:
        case "source":
            header |= {"resume": None, "conventions": {"timezone": "UTC"}}
            header["is_incomplete"] = header.pop("lacks_context", False)
            header["seed"] = header.pop("salt", 0)
        case "oracle" if header["oracle"]:
            for saved in header["oracle"]["relations"].values():
                saved |= {"tables": [], "graphs": [], "network": [], "calibration": None} | saved
        case "episode" | "policy" if "lines" not in arrays:
            arrays["lines"] = np.zeros(len(arrays.get("team", arrays.get("states", ()))), np.int32)
            if entry.kind == "policy":
                arrays["sources"], header["sources"] = arrays["lines"], [""]
        case "outcomes" if not entry.name:
            header.pop("robots", None)
        case "outcomes":
            store.remove(entry.id)
            if "hints" in arrays:
                store.add(_tallies(entry).to_entry())
            return
    store.rewrite(entry._replace(header=header, arrays=arrays))


def _tallies(types: Entry) -> SharedTallies:
    """Other sites' robots, each with the average record of its type.

    Those in `hints` have names and a likelihood of each type. The others are taken from one draw.
    """
    members, hints, tallies = (types.arrays[name] for name in ("members", "hints", "tallies"))
    average = tallies / members.clip(1)[..., None, None]
    belief = np.exp(hints - hints.max(2, keepdims=True)) * members[:, None]
    belief *= hints.any(2, keepdims=True) / belief.sum(2, keepdims=True).clip(1e-300)
    named = np.einsum("drt,dtpo->rpo", belief, average) / len(members)
    nameless = average[0].repeat(np.rint(members[0]).clip(0).astype(int), axis=0)
    robots = [*types.header["robots"], *(f"elsewhere {n}" for n in range(len(nameless)))]
    counts = {"counts": np.pad(np.vstack([named, nameless]), ((0, 0), (0, 0), (0, 1)))}
    return SharedTallies(robots, types.header["processes"], 0.0, counts, source=types.source)


def _infer_precision(rows: np.ndarray, *, is_told: bool) -> None:
    """From a file's whole column, but from each told time alone."""
    for end in ENDS:
        given = np.flatnonzero(~np.isnan(rows[end]))
        precision = rows[f"{end}_precision"]
        precision[given] = precision_in(rows[end][given], UTC)
        for at in given[rows[end][given] % 1 == 0].tolist() if is_told else ():
            precision[at] = (
                Precision.SECOND if rows[end][at] % 60 else precision_in(rows[end][[at]], UTC)
            )


def outdated_pairings(world: World, new: Executions) -> Iterator[tuple[Batch, Flags]]:
    """The pairings that format 1 stored for executions that now have chains, and so derive them."""
    logs = [one for one in world.parts(Source) if one.is_incomplete and one.kind == "log"]
    for batch in [batch for source in logs for batch in world.batches_of(source)]:
        rows, lines = batch.reported.executions.rows, batch.reported.lines
        chained = rows["line"][is_among(rows["id"], new.rows["id"][new.rows["chain"] != 0])]
        gone = np.zeros(len(lines), bool)
        for relation, at in batch.reported.spans.items():
            gone[at] = np.isin(lines[at], chained) & (relation in PAIRINGS)
        if gone.any():
            yield batch, gone


def _from_format_2(store: Store, entries: Sequence[Entry]) -> list[Batch]:
    old = [entry for entry in entries if entry.kind == "batch"]
    blank = np.zeros(0, np.uint8)
    runs = [entry.arrays.get("executions", blank).view(_EXECUTION_2) for entry in old]
    # A lone time was always kept as a start, also where it ended a longer report, or was an end
    # event in a log of starts and ends. Such a log is known by the basis on which it was resumed.
    resumes = {e.source or e.id: e.header.get("resume") for e in entries if e.kind == "source"}
    of_events = {key for key, resume in resumes.items() if resume and resume[4] in _EVENT_BASES}
    begun = np.concatenate([np.zeros(0, _EXECUTION_2), *runs])
    begun = begun[(begun["half"] == _START) | (begun["seconds"] >= 0)]
    batches = []
    for entry, was in zip(old, runs, strict=True):
        rows = blank_executions(len(was))
        for field in (_EXECUTION_2.names or ())[:-1]:
            rows[field] = was[field]
        is_lone = np.isnan(was["seconds"])
        rows["running"] = (was["half"] == _START) & is_lone & ~is_decided(was)
        start = np.append(begun["start"], np.nan)[positions_in(begun["id"], was["id"])]
        is_end = is_lone & np.isnan(was["end"]) & (is_decided(was) | (was["half"] == _END))
        is_end &= (was["start"] >= start + 1) | (entry.source in of_events)
        rows["end"][is_end], rows["start"][is_end] = was["start"][is_end], np.nan
        rows["told_at"] = entry.arrays.get("told_at", np.nan)
        arrays = {**entry.arrays, "executions": rows.view(np.uint8)}
        batch = Batch.from_entry(entry._replace(arrays=arrays))
        if not entry.source and (ids := batch.reported.executions.context.get("id")):
            rows["instance"] = value_hashes(ids)
        batches.append(batch)

    history = [entry for entry in entries if entry.kind == "state"]
    for source, of_source in groupby(history, lambda entry: entry.source):
        changes = [
            StateChange(time, StateFact(*fact), holds)
            for entry in of_source
            for time, *fact, holds in entry.header["changes"]
        ]
        store.add(StateChanges.of(changes, source).to_entry())
    for entry in entries:
        if entry.kind in ("batch", "state", "merges"):
            store.remove(entry.id)
    return batches


def _from_format_1(store: Store, entries: Sequence[Entry]) -> list[Batch]:
    of_kind = {kind: [e for e in entries if e.kind == kind] for kind in {e.kind for e in entries}}
    sources = {entry.id: entry for entry in of_kind.get("source", ())}
    files = {key for key, source in sources.items() if source.header["kind"] != TOLD}
    settled, told = of_kind.get("evidence", []), of_kind.get("told", [])
    runs = [*map(_settled, settled), *map(_told, told)]
    owners = [entry.source if entry.kind == "evidence" else -1 for entry in (*settled, *told)]
    _imply_successes(runs, owners, files)

    parts: list[Part] = []
    batches: list[Batch] = []
    order = fitted = 0
    for entry, run in zip((*settled, *told), runs, strict=True):
        source = entry.source if entry.source in files else None
        seed = _seed(sources[source] if source else entry)
        for reported, mission in _by_mission(entry, _identified(run, seed)):
            order += 1
            reported.executions.rows["told_at"] = np.nan if source else 0
            batches.append(Batch(reported, order, mission, source=source))
        fitted = order if entry.kind == "evidence" else fitted
    parts += map(_erasures, of_kind.get("erasures", ()))
    for entry in of_kind.get("clauses", ()):
        parts += [StateChanges.of(changes, entry.source)] if (changes := _state(entry)) else []

    timed = {
        owner for owner, run in zip(owners, runs, strict=True) if not np.isnan(run.times).all()
    }
    for entry in entries:
        if entry.kind in ("evidence", "told", "erasures") or (entry.id in sources.keys() - files):
            store.remove(entry.id)
        elif entry.kind == "oracle":
            seen = [batch.reported for batch in batches if batch.order <= fitted]
            if _numbers_alike(entry.header["names"].get("process", []), seen):
                store.rewrite(entry._replace(header={**entry.header, "covers": fitted}))
            else:
                store.remove(entry.id)
                parts.append(Fit(FitSettings(**entry.header["settings"]), {}, None, {}))
        elif entry.kind == "source":
            has_reports = entry.header["kind"] in ("log", "reports")
            news = {
                "salt": _seed(entry),
                "is_distinctive": entry.id in timed,
                "lacks_context": has_reports,
            }
            store.rewrite(entry._replace(header={**entry.header, **news}))
    for part in parts:
        store.add(part.to_entry())
    return batches


def _numbers_alike(fitted: Sequence[str], runs: Sequence[Reported]) -> bool:
    """Whether a fit's processes are still each one, and all the processes that it saw.

    Format 1 had a looser rule, by which "left arm" was "leave arm".
    """
    processes = Names.among(process_key, fitted)
    spellings = {n for run in runs for sort, of in run.names() if sort == "process" for n in of}

    def is_where_it_was(name: str) -> bool:
        verb, gap, rest = name_key(name).partition("_")
        found = processes.find(name)
        loosely = processes.find(participle(verb) + gap + rest)
        return found is not None and (processes.is_spelled(name) or found == loosely)

    return len(processes) == len(fitted) and all(map(is_where_it_was, spellings))


def _settled(entry: Entry) -> Reported:
    sorts = {name: tuple(of) for name, of in entry.header["sorts"].items()}
    atoms = {name: entry.arrays[f"atoms/{name}"].view(row_type(len(sorts[name]))) for name in sorts}
    statements = Statements(entry.arrays["statement_lines"], entry.arrays["statements"])
    evidence = Evidence(sorts, entry.header["names"], atoms)
    return Reported.of(evidence)._replace(statements=statements)


def _told(entry: Entry) -> Reported:
    header = entry.header
    collector = Collector(
        {**RELATIONS, **{name: tuple(of) for name, of in header["sorts"].items()}}
    )
    for relation, args, time, outcome in header["atoms"]:
        collector.add(
            relation, args, header["line"], math.nan if time is None else time, outcome=outcome
        )
    statements = {header["line"]: header["text"]} if header["text"] else {}
    return Reported.of(collector.evidence(), statements=statements)


def _imply_successes(
    runs: Sequence[Reported], owners: Sequence[int | None], files: set[int]
) -> None:
    """Fix each unmarked outcome as format 1 last showed it, which hung on the other sources too."""
    marks: dict[int | None, set[int]] = {}
    for owner, run in zip(owners, runs, strict=True):
        marks.setdefault(owner, set()).update(np.unique(run.executions.rows["outcome"]).tolist())
    silent = {owner for owner in marks if Outcome.SUCCEEDED not in marks[owner]}
    failing = {owner for owner in silent if Outcome.FAILED in marks[owner]}
    for owner, run in zip(owners, runs, strict=True):
        if owner in (silent if failing & files else failing):
            run.executions.imply_successes()


def _identified(run: Reported, seed: int) -> Reported:
    """Every execution gets an id of its own, so that none is merged and the fit still holds."""
    run.executions.rows["id"] = fresh_ids(mixed(seed, run.stamps()[: run.executions.size]), NO_IDS)
    return run.with_atom_ids(seed)


def _seed(entry: Entry) -> int:
    return int(text_hashes([f"{entry.id} {entry.header}"])[0])


def _by_mission(entry: Entry, run: Reported) -> Iterator[tuple[Reported, int | None]]:
    if first := entry.header.get("mission_line"):
        yield run.on_lines(lambda lines: lines < first), None
        run = run.on_lines(lambda lines: lines >= first)
    yield run, entry.header["mission"]


def _erasures(entry: Entry) -> Erasures:
    hashes = [NO_IDS]
    for relation, args, stamps in entry.header["erasures"]:
        rows = blank_rows(len(stamps), len(args))
        rows["args"] = range(len(args))
        rows["time"], rows["outcome"] = np.transpose(stamps)
        sorts = ("robot", "process") if relation == "process" else ("",) * len(args)
        evidence = Evidence({relation: sorts}, dict.fromkeys(sorts, args), {relation: rows})
        hashes.append(Reported.of(evidence).stamps())
    return Erasures({"hashes": np.concatenate(hashes)}, source=entry.source)


def _state(entry: Entry) -> list[StateChange]:
    """Format 1 did not keep when state was told, so what it holds has always held."""
    facts = [
        StateFact(name, args[:-1], term_text(args[-1]))
        if (name, len(args)) in SINGLE_VALUED
        else StateFact(name, args)
        for *_, name, args in entry.header["clauses"]
        if name in STATE
    ]
    return [StateChange(0.0, fact, True) for fact in facts]
