"""A ground program's uncertain facts as actions: with chances, durations and places."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...planning.missions.model import Action, Floats, LogNormal
from ...prolog.terms import Term, shown
from ...records.executions import context_key
from ..dispatch.drives import forecast_without_drives
from ..dispatch.team import Team
from ..estimates.team_estimates import Context
from ..probability.grounding import Choice, GroundAttempt, Grounding
from ..probability.weights import jobs

_NOT = "\\+ "


class Available(NamedTuple):
    """What a mission's plan may do."""

    literals: list[int]
    """What each action makes true if it succeeds."""
    actions: list[Action]
    jobs: list[list[float]]
    untimed: list[str]
    """The processes whose duration is not known. Each is taken to last as long as the others."""


def available_actions(
    team: Team, grounding: Grounding, tries: int, time: float | None
) -> Available:
    """An action for each attempt, and a check of each other uncertain fact and of its negation."""
    found = Available([], [], [], [])
    _add_attempts(found, team, grounding.attempts, tries, time)
    for choice in grounding.choices:
        _add_checks(found, choice)
    return found


def checked_facts(grounding: Grounding) -> dict[str, object]:
    """The term of each check, by its action's `process`."""
    facts = {shown(fact): fact for choice in grounding.choices for fact in choice.facts}
    return facts | {_NOT + text: Term("\\+", (fact,)) for text, fact in facts.items()}


def _add_checks(found: Available, choice: Choice) -> None:
    """A choice is a job whose class is the fact that holds. The last class is that none does."""
    atoms, shares, facts, _ = choice
    classes = np.eye(len(shares), len(shares) + 1)
    for atom, fact, holds in zip(atoms, map(shown, facts), classes, strict=True):
        for literal, text, chances in ((atom, fact, holds), (-atom, _NOT + fact, 1 - holds)):
            found.literals.append(literal)
            found.actions.append(Action(None, text, {}, len(found.jobs), chances.tolist()))
    found.jobs.append([*shares, max(1 - math.fsum(shares), 0)])


def _add_attempts(
    found: Available, team: Team, attempts: dict[int, GroundAttempt], tries: int, time: float | None
) -> None:
    """Attempts of one case are one job. Any other is a job of its own, which its retries share."""
    written = {repr(one.context): one.context for one in attempts.values()}
    ends = {text: ends_on_map(team, context) for text, context in written.items()}
    pieces: dict[tuple[str, str], int] = {}
    work: list[tuple[str, Context]] = []
    cells = []
    for job in jobs(team.world, attempts, time):
        weights, by_class = job.classes.weights.tolist(), job.classes.chances.T.tolist()
        for atom, context, chances in zip(job.atoms, job.contexts, by_class, strict=True):
            if job.case is None or atom == job.atoms[0]:
                found.jobs.append(weights)
            robot, process, given = attempts[atom]
            places = ends[text := repr(given)]
            if (process, text) not in pieces:
                pieces[process, text] = len(work)
                work.append((process, {**places, **context}))
            cells.append((pieces[process, text], team.robots.add(robot)))
            found.literals.append(atom)
            found.actions.append(
                Action(
                    robot,
                    process,
                    given,
                    len(found.jobs) - 1,
                    chances,
                    tries,
                    place=places.get("place"),
                    dropoff=places.get("dropoff"),
                )
            )
    if cells:
        _add_durations(found, team, work, cells, time)


def _add_durations(
    found: Available,
    team: Team,
    work: list[tuple[str, Context]],
    cells: list[tuple[int, int]],
    time: float | None,
) -> None:
    forecast = forecast_without_drives(team, work, time)
    at = tuple(np.transpose(cells))
    is_untimed = np.isnan(seconds := forecast.seconds[at])
    found.untimed.extend(sorted({found.actions[n].process for n in np.flatnonzero(is_untimed)}))
    usual = 1.0 if is_untimed.all() else float(np.nanmedian(seconds))

    def durations(medians: Floats, spreads: Floats) -> Iterator[LogNormal]:
        medians, spreads = np.nan_to_num(medians[at], nan=usual), np.nan_to_num(spreads[at])
        # Without its drive, the spread of a delivery is a share of what little work may be left.
        is_delivery = [action.dropoff is not None for action in found.actions]
        spreads = np.where(is_delivery, np.arcsinh(spreads), spreads).clip(max=10)
        return map(LogNormal, medians.tolist(), spreads.tolist())

    successes = durations(forecast.seconds, forecast.spread)
    failures = durations(forecast.failure_seconds, forecast.failure_spread)
    found.actions[:] = [
        action._replace(success=success, failure=failure)
        for action, success, failure in zip(found.actions, successes, failures, strict=True)
    ]


def ends_on_map(team: Team, context: Context) -> dict[str, str]:
    """An attempt's `place` and `dropoff` as the map spells them. With no map it has neither.

    Raises:
        InputError: The map lacks one of them, or there is only a drop-off.
    """
    if not team.world.places:
        return {}
    given = {context_key(str(key)): value for key, value in context.items()}
    if "dropoff" in given and "place" not in given:
        raise InputError("an attempt with a dropoff needs a place to start at")
    return {end: team.travel.place(given[end]) for end in ("place", "dropoff") if end in given}
