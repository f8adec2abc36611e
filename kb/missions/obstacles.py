"""Why a goal cannot be reached: which steps have nobody."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...planning.missions.drawing import work_text
from ...planning.missions.model import Action
from ..dispatch.eligibility import work_context
from ..dispatch.team import Team
from ..probability.grounding import GroundAttempt

_MOST_NAMED = 5


def hindrance(team: Team, action: Action) -> str | None:
    """What keeps an eligible robot from an attempt, worded to follow its name."""
    if not (robot := action.robot):
        return None
    for origin, place in ((None, action.place), (action.place, action.dropoff)):
        if place and team.travel.trip(robot, place, origin) == math.inf:
            return team.travel.obstacle(robot, place, origin)
    return team.absent.get(team.robots.add(robot))


def steps_with_nobody(
    team: Team,
    unstaffed: Sequence[GroundAttempt],
    actions: Sequence[Action],
    hindrances: Mapping[int, str],
) -> Iterator[str]:
    """A line for each step that the rules asked of some robots, none of which can take it."""
    reasons: dict[str, dict[str, str]] = defaultdict(dict)
    for robot, process, context in unstaffed:
        why = reasons[work_text(process or "any process", context)]
        if process:
            with warnings.catch_warnings(action="ignore"):
                ineligible = team.ineligible(process, work_context(team.world, context))
            why |= {
                team.robots[n]: r for n, r in ineligible.items() if robot in (None, team.robots[n])
            }
        if robot and robot not in team.robots:
            why[robot] = "is no known robot"
    for number, reason in hindrances.items():
        action = actions[number]
        reasons[work_text(action.process, action.context)][str(action.robot)] = reason
    staffed = {
        work_text(a.process, a.context) for n, a in enumerate(actions) if n not in hindrances
    }
    for step in [step for step in reasons if step not in staffed] or reasons:
        yield f"Nobody can do {step}: {_grouped(reasons[step]) or 'no robot or process is known'}."


def _grouped(reasons: Mapping[str, str]) -> str:
    robots: dict[str, list[str]] = defaultdict(list)
    for robot in sorted(reasons):
        robots[reasons[robot]].append(robot)
    return "; ".join(f"{_subject(names)} {reason}" for reason, names in robots.items())


def _subject(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    *first, last = names
    if len(names) > _MOST_NAMED:
        first, last = names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"
    return f"each of {', '.join(first)} and {last}"
