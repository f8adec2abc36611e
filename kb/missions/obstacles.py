"""Which attempts cannot be made, and why."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...errors import InputError
from ...planning.missions.drawing import work_text
from ...planning.missions.model import Action
from ..dispatch.eligibility import work_context
from ..dispatch.team import Team
from ..probability.grounding import GroundAttempt, Grounding
from .actions import ends_on_map

_MOST_NAMED = 5


def without_unknown_names(team: Team, grounding: Grounding) -> tuple[Grounding, list[str]]:
    """Leave out the attempts that name an unknown robot, process or place, with a line for each."""
    off_map = {atom: _off_map(team, one) for atom, one in grounding.attempts.items()}
    unknown = [(one, _misnamed(team, one)) for one in grounding.unstaffed]
    known = replace(
        grounding,
        attempts={atom: one for atom, one in grounding.attempts.items() if not off_map[atom]},
        unstaffed=[one for one, line in unknown if not line],
    )
    lines = [*(line for _, line in unknown), *off_map.values()]
    return known, [line for line in dict.fromkeys(lines) if line]


def _misnamed(team: Team, attempt: GroundAttempt) -> str | None:
    for name, look_up in ((attempt.robot, team.robot), (attempt.process, team.process)):
        try:
            if name is not None:
                look_up(name)
        except InputError as error:
            return f"{name} is left out: {error}"
    return None


def _off_map(team: Team, attempt: GroundAttempt) -> str | None:
    try:
        ends_on_map(team, attempt.context)
    except InputError as error:
        return f"{work_text(attempt.process, attempt.context)} is left out: {error}"
    return None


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
            ineligible = team.ineligible(process, work_context(team.world, context))
            why |= {
                team.robots[n]: r for n, r in ineligible.items() if robot in (None, team.robots[n])
            }
    for number, reason in hindrances.items():
        action = actions[number]
        reasons[work_text(action.process, action.context)][str(action.robot)] = reason
    staffed = {
        work_text(a.process, a.context) for n, a in enumerate(actions) if n not in hindrances
    }
    for step in [step for step in reasons if step not in staffed] or reasons:
        is_some = 0 < len(reasons[step]) < len(team.robots)
        who = "No robot that the goal leaves for it" if is_some else "Nobody"
        yield f"{who} can do {step}: {_grouped(reasons[step]) or 'no robot or process is known'}."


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
