"""The page as a whole, and its sections on robots and on the map."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

import numpy as np

from ....errors import InputError
from ....records.relations import CONCURRENT
from ....records.times import Time
from ....review.page.content import Content, MapSection, Partners, Prospect, Prospects, Source
from ....review.page.fleet import fleet
from ....review.page.rendering import render
from ....review.page.site import site, whereabouts
from ...dispatch.ranking import candidates
from ...dispatch.team import Team
from ...ingest.results import records_in_words
from ...query.logic import Logic
from ...storage.world import World
from ..gathering import Reviewed, reviewed
from ..overview import sources
from .behaviour import behaviours

MOST_PAIRS = 8
MOST_GOALS = 300
"""Routes through more places take too long to plan for a page."""

_OBSTACLES = {"forbidden": "forbidden", "never_does": "never does", "new_work": "never does"}


def page(
    world: World, logic: Logic, title: str, since: Time | None, until: Time | None, *, live: bool
) -> str:
    """See `KnowledgeBase.report`."""
    known = sources(world)
    short = _short_names([source.name for source in known])
    found = reviewed(world, logic.solve, since, until, lambda name: short.get(name, name))
    shown = fleet(found.history, found.review, found.retired, found.cite)
    team, robots = Team(world, logic.solve), {robot.name for robot in shown.robots}
    content = Content(
        title,
        found.review,
        shown,
        {of.name: _prospects(team, of.name, robots, found.retired) for of in shown.processes},
        list(_partners(world)),
        _map(world, logic, found) if world.places else None,
        *behaviours(world, short),
        [Source(short[s.name], records_in_words(s.kind, s.records), s.skipped) for s in known],
    )
    return render(content)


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


def _prospects(
    team: Team, process: str, robots: Collection[str], retired: Collection[str]
) -> Prospects:
    """Whoever is busy just now is judged as if free."""
    answers = team.solve(team.world, "ineligible(R, P, Why)", P=process)
    obstacles = {a["R"]: _OBSTACLES[a["Why"]] for a in reversed(answers) if a["Why"] in _OBSTACLES}
    obstacles |= dict.fromkeys(retired, "retired")
    everyone = candidates(team, process, team.merits(process), range(len(team.robots)))
    eligible = [one for one in everyone if one.robot not in obstacles]
    best = max(eligible, key=lambda one: (round(one.score, 12), one.attempts), default=None)
    prospects = {
        c.robot: Prospect(
            c.score, c.chance, c.interval, c.attempts, c.failures, obstacles.get(c.robot)
        )
        for c in everyone
        if c.robot in robots
    }
    return Prospects(prospects, best.robot if best else None)


def _partners(world: World) -> Iterator[Partners]:
    names = world.names["robot"]
    for title, headings, relations in (
        ("Who hands over to whom", ("From", "To"), ("handover",)),
        ("Who works at the same time", ("Robot", "With"), CONCURRENT),
    ):
        runs = [world.ledger.rows(relation)["args"][:, ::2] for relation in relations]
        if relations is CONCURRENT:  # `equal` is kept both ways, and the others one way.
            runs = [np.sort(run) for run in (runs[0][runs[0][:, 0] < runs[0][:, 1]], *runs[1:])]
        one, other = np.concatenate(runs).astype(np.int64).T
        pairs, counts = np.unique((one * len(names) + other)[one != other], return_counts=True)
        top = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
        rows = [
            (names[pair // len(names)], names[pair % len(names)], count)
            for pair, count in zip(pairs[top].tolist(), counts[top].tolist(), strict=True)
        ]
        if rows:
            yield Partners(title, headings, rows, len(pairs) - len(rows))


def _map(world: World, logic: Logic, found: Reviewed) -> MapSection:
    from ...maps.exploration import explore
    from ...maps.travel import graph_of
    from ...maps.visits import visited_places

    visited = {world.places[place] for place in visited_places(world)}
    plan, why_no_plan = None, f"over {MOST_GOALS} places are left; crewlog explore plans those"
    if len(world.places) - len(visited) <= MOST_GOALS:
        try:
            plan = explore(
                world,
                logic,
                None,
                None,
                return_to_start=False,
                seconds=None,
                ready=None,
                progress=None,
            )
        except InputError as error:
            why_no_plan = str(error)
    robots_at = defaultdict(list)
    for answer in logic.solve(world, r"at(R, P), \+ retired(R)"):
        robots_at[world.places.spelling(str(answer["P"])) or ""].append(str(answer["R"]))
    work = whereabouts(found.history, found.review, world.places.spelling)
    routes = list(plan.routes.values()) if plan else []
    drawing = site(graph_of(world).networkx(), robots_at, routes, visited, work.places)
    return MapSection(drawing, work, plan, why_no_plan)
