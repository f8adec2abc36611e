"""The page as a whole. Each key that it gives the templates is a variable there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath
from types import SimpleNamespace

import numpy as np

from ....records.arrays import Positions
from ....records.evidence import EARLIEST_DATE
from ....records.executions import CASE, Value, plain_number
from ....records.times import Time
from ....review.history import Period, WorkHistory, categories
from ....review.page.rendering import render
from ....review.result import LINES_CITED, Cause
from ....review.reviewing import Reviewed
from ....review.subjects import Subject
from ...estimates.context import OUTCOME_KEYS, afterwards_keys
from ...ingest.results import records_in_words
from ...query.logic import Logic
from ...storage.world import World
from ..gathering import cited, reviewed
from ..overview import sources
from .behaviour import behaviours
from .robots import fleet, states

_KEYS_LISTED, _KEYS_ASKED, _VALUES_OFFERED = 8, 12, 50
_SHORTEST_GAP = 3600


def page(
    world: World, logic: Logic, title: str, since: Time | None, until: Time | None, *, live: bool
) -> str:
    """See `KnowledgeBase.report`."""
    known = sources(world)
    short = _short_names([source.name for source in known])
    found = reviewed(world, logic.solve, since, until)
    review, history = found.review, found.history
    logged = [
        key
        for key in world.executions.keys
        if key not in OUTCOME_KEYS and not (history.context[key].numbers > EARLIEST_DATE).any()
    ]
    positions, robot_states, site = np.argsort(history.row), states(world, logic.solve), None
    if world.places:
        from .site import map_section

        site = map_section(world, logic, found, robot_states)

    def listed(rows: Positions, first_keys: Sequence[str] = ()) -> Iterator[SimpleNamespace]:
        """Some of the world's executions, with the first few keys that each has."""
        chosen, keys = history.take(positions[rows]), dict.fromkeys([*first_keys, *logged])
        values = {key: chosen.context[key].values() for key in keys}
        words = np.select(
            [chosen.failed, chosen.decided], ["failed", "succeeded"], "outcome unknown"
        )
        for at, line in enumerate(cited(world, rows, short)):
            given = [(key, of[at]) for key, of in values.items() if of[at] is not None]
            yield SimpleNamespace(
                time=plain_number(chosen.time.item(at)),
                robot=chosen.robots[chosen.robot[at]],
                process=chosen.processes[chosen.process[at]],
                outcome=str(words[at]),
                seconds=plain_number(chosen.seconds.item(at)),
                context=given[:_KEYS_LISTED],
                line=line,
            )

    return render(
        title=title,
        live=live,
        review=review,
        found=found.found,
        surroundings=review.span and _surroundings(history, review.span),
        listed=listed,
        rows_of_cause=partial(_rows_of_cause, history.during(review.span)),
        keys=_askable(world, found, logged) if live else {},
        fleet=fleet(world, logic.solve, found),
        states=robot_states,
        map=site,
        sources=[(short[s.name], records_in_words(s.kind, s.records), s.skipped) for s in known],
        **behaviours(world, short),
    )


def _rows_of_cause(history: WorkHistory, cause: Cause) -> Positions:
    flags = Subject(context={cause.key: [cause.value]}).holds(history) & history.failed
    return history.row[flags][::-1][:LINES_CITED]


def _surroundings(history: WorkHistory, period: Period) -> SimpleNamespace:
    """The nearest periods that have executions, and any gap that takes up half of this one."""
    timed = history.with_keys().take(~np.isnan(history.time))
    (since, until), length = period, period.length
    before, after = timed.time[timed.time < since], timed.time[timed.time >= until]
    around = SimpleNamespace(latest=float(timed.end.max()), earlier=None, later=None, gap=None)
    if len(before):
        end = since if before[-1] >= since - length else float(before[-1]) + 1
        around.earlier = Period(end - length, end)
    if len(after):
        start = until if after[0] < until + length else float(after[0])
        around.later = Period(start, start + length)
    starts, ends = np.append(since, np.maximum.accumulate(timed.end)), np.append(timed.time, until)
    within = np.minimum(ends, until) - np.maximum(starts, since)
    if 2 * within[at := within.argmax()] >= length > _SHORTEST_GAP:
        around.gap = Period(float(starts[at]), float(ends[at]))
    return around


def _askable(world: World, found: Reviewed, logged: Sequence[str]) -> dict[str, list[Value]]:
    """The keys that are known before an attempt, those of findings first, and their usual texts."""
    named = [key for finding in found.review.findings for key in finding.context]
    later, askable = {CASE, *afterwards_keys(world), *found.effects}, {}
    for key in [key for key in dict.fromkeys([*named, *logged]) if key not in later][:_KEYS_ASKED]:
        column = found.history.context[key]
        labels, values = categories(column.take(column.codes >= 0))
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_VALUES_OFFERED]
        askable[key] = sorted((values[at] for at in commonest), key=str)
    return askable


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Each path by as few of its last parts as tell it from the others, since pages are passed on.

    >>> list(_short_names(["/home/a/mon/log.csv", "/home/a/tue/log.csv", "/maps/1.yaml"]).values())
    ['mon/log.csv', 'tue/log.csv', '1.yaml']
    """
    parts = {name: PurePath(name).parts for name in names}
    endings = Counter(own[at:] for own in parts.values() for at in range(len(own)))
    short = {}
    for name, own in parts.items():
        unique = (own[at:] for at in reversed(range(len(own))) if endings[own[at:]] == 1)
        short[name] = PurePath(*next(unique, own)).as_posix()
    return short
