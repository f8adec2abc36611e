"""Ids, and the hashes by which reports are compared.

>>> id_text(255), id_number("e0000000000000ff"), id_number("ugv1")
('e0000000000000ff', 255, None)
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..spellings import name_key
from .arrays import Flags, Hashes, positions_in, repeats_before
from .evidence import EARLIEST_DATE, Evidence
from .executions import CASE, OUTCOME_WORD, ContextColumn, Executions, Floats, times_of
from .names import Constants

RELATED = 1
"""The chain of dated executions that have no case. A reader gives it to all that it may relate."""

NO_IDS = np.zeros(0, np.uint64)

_ID = re.compile(r"e[0-9a-f]{15}")
_ID_BITS = 60
_NEAR = np.uint64(0xFFF)
_SEED = np.full(1, 0x9E3779B97F4A7C15, np.uint64)


def id_text(number: int) -> str:
    """An id as users see it, which needs no quotes in Prolog and is no number in a spreadsheet."""
    return f"e{number:015x}"


def id_number(text: object) -> int | None:
    return int(text[1:], 16) if isinstance(text, str) and _ID.fullmatch(text) else None


def text_hashes(texts: Iterable[str]) -> Hashes:
    hashes = (blake2b(t.encode(errors="replace"), digest_size=8).digest() for t in texts)
    return np.frombuffer(b"".join(hashes), "<u8")


def mixed(*columns: NDArray[Any] | int, seed: Hashes = _SEED) -> Hashes:
    """One hash for each row of some columns of integers, by SplitMix64's multiply and shift."""
    state = seed
    for column in columns:
        state = (state ^ np.asarray(column).astype(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
    return state


def ticks(times: Floats) -> Hashes:
    """Times to the millisecond, as integers to hash. All unknown times are equal."""
    return np.where(np.isnan(times), np.inf, np.rint(times * 1000) + 0.0).view(np.uint64)


def value_hashes(column: ContextColumn) -> Hashes:
    """A hash of each value, and 0 where there is none."""
    texts = np.append(text_hashes(column.texts), np.uint64(0))[column.codes]
    numbers = mixed((column.numbers + 0.0).view(np.uint64))
    return np.where(np.isnan(column.numbers), texts, numbers)


def is_dated(times: Floats) -> Flags:
    """Which times are dates, and not on some log's own clock."""
    return np.asarray(times > EARLIEST_DATE)


def moments(times: Floats, lines: NDArray[np.integer]) -> Hashes:
    """What tells a source's reports of one thing apart: the time, or failing that the line."""
    return ticks(np.where(np.isnan(times), lines, times))


def name_hashes(sort: str, spellings: Iterable[str], names: Constants | None = None) -> Hashes:
    """A hash of each name: as spelled or, given a KB's names, in any spelling."""
    return text_hashes(map(name_key if names is None else names[sort].key, spellings))


def work_hashes(executions: Executions, names: Constants | None = None) -> Hashes:
    """A hash of each execution's robot and process; see `name_hashes`."""
    robots = name_hashes("robot", executions.robots, names)
    processes = name_hashes("process", executions.processes, names)
    return mixed(robots[executions.rows["robot"]], processes[executions.rows["process"]])


def execution_stamps(executions: Executions) -> Hashes:
    """A hash of who did what when, by which a report is known again in a new reading."""
    rows = executions.rows
    return mixed(moments(times_of(rows), rows["line"]), seed=work_hashes(executions))


def digests(executions: Executions) -> Hashes:
    """A hash of all that each report says, wherever it stands."""
    rows = executions.rows
    times = (ticks(rows[field] * 1000) for field in ("start", "end", "seconds"))
    hashes = mixed(work_hashes(executions), rows["outcome"] * ~rows["implied"], *times)
    for key in executions.context.keys() - {OUTCOME_WORD}:
        column = executions.context[key]
        hashes += mixed(text_hashes([key]), value_hashes(column)) * column.given
    return hashes


def atom_hashes(evidence: Evidence, names: Constants | None = None) -> dict[str, Hashes]:
    """A hash of the relation and the arguments of each report."""
    of_sort = {sort: name_hashes(sort, of, names) for sort, of in evidence.names.items()}
    hashes = {}
    for relation, rows in evidence.atoms.items():
        columns = zip(evidence.sorts[relation], rows["args"].T, strict=True)
        arguments = (of_sort.get(sort, NO_IDS)[column] for sort, column in columns)
        hashes[relation] = mixed(text_hashes([relation]), *arguments)
    return hashes


def chains(executions: Executions, seed: int) -> Hashes:
    """The chain of each execution, within which hand-overs and Allen's relations are derived.

    Dated executions of one case are one chain, whichever files report them, and so are those of no
    case. Undated ones are related only within their source, which `seed` stands for.
    """
    rows, case = executions.rows, executions.context.get(CASE)
    cases = value_hashes(case) if case else np.zeros(len(rows), np.uint64)
    dated, related = is_dated(times_of(rows)), rows["chain"] != 0
    across_sources = np.where(cases != 0, short(cases), related.astype(np.uint64) * RELATED)
    return np.where(dated, across_sources, short(mixed(seed, cases)) * related)


def short(hashes: Hashes) -> Hashes:
    """Hashes cut to the length of an id."""
    return hashes >> np.uint64(64 - _ID_BITS)


def fresh_ids(hashes: Hashes, taken: Hashes) -> Hashes:
    """An id for each hash. They differ from one another and from those that are taken."""
    bases = short(hashes)
    repeats = repeats_before(bases)
    ids = bases + repeats
    while (clashing := positions_in(taken, ids) >= 0).any():  # Count on from the last one near it.
        moving = np.isin(bases, bases[clashing])
        near = np.sort(
            np.append(taken[np.isin(taken | _NEAR, bases[moving] | _NEAR)], bases[moving])
        )
        bases[moving] = near[near.searchsorted(bases[moving] | _NEAR, "right") - 1] + 1
        ids = bases + repeats
    return ids
