"""The page as a whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from ....records.evidence import EARLIEST_DATE
from ....records.executions import CASE, Value
from ....records.times import Time
from ....review.history import categories
from ....review.page.content import PageContent, SourceRow
from ....review.page.executions import Lister, Surroundings
from ....review.page.fleet import fleet
from ....review.page.rendering import MOST_FINDINGS, render
from ...estimates.context import OUTCOME_KEYS, afterwards_keys
from ...ingest.results import records_in_words
from ...query.logic import Logic
from ...storage.world import World
from ..gathering import Reviewed, reviewed
from ..overview import sources
from .behaviour import behaviours
from .robots import prospects, states

_MOST_KEYS, _MOST_VALUES = 12, 50


def page(
    world: World, logic: Logic, title: str, since: Time | None, until: Time | None, *, live: bool
) -> str:
    """See `KnowledgeBase.report`."""
    known = sources(world)
    short = _short_names([source.name for source in known])
    found = reviewed(world, logic.solve, since, until, lambda name: short.get(name, name))
    review, history = found.review, found.history
    logged = [
        key
        for key in world.executions.keys
        if key not in OUTCOME_KEYS and not (history.context[key].numbers > EARLIEST_DATE).any()
    ]
    lister = Lister(history, logged, found.cite)
    shown = fleet(history, review, found.retired, lister)
    robot_states, site = states(world, logic.solve), None
    if world.places:
        from .site import map_section

        site = map_section(world, logic, found, robot_states)
    content = PageContent(
        title,
        live,
        review,
        Surroundings.of(history, review.span) if review.span else None,
        [lister.listed(of.shown, list(of.finding.context)) for of in found.found[:MOST_FINDINGS]],
        [lister.of_cause(cause, review.span) for cause in review.causes],
        _askable(world, found, logged) if live else {},
        shown,
        robot_states,
        prospects(world, logic.solve, found, shown),
        site,
        *behaviours(world, short),
        [SourceRow(short[s.name], records_in_words(s.kind, s.records), s.skipped) for s in known],
    )
    return render(content)


def _askable(world: World, found: Reviewed, logged: Sequence[str]) -> dict[str, list[Value]]:
    """The keys that are known before an attempt, those of findings first, and their usual texts."""
    review, askable = found.review, {}
    named = [key for finding in review.findings for key in finding.context]
    later = {CASE, *afterwards_keys(world), *(cause.key for cause in review.causes)}
    later |= {suspect.key for suspect in review.suspects}
    for key in [key for key in dict.fromkeys([*named, *logged]) if key not in later][:_MOST_KEYS]:
        column = found.history.context[key]
        labels, values = categories(column.take(column.codes >= 0))
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_MOST_VALUES]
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
