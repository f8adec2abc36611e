"""A ground program's uncertain facts as actions: with chances, durations and places."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...planning.missions.model import Action, Floats, LogNormal
from ...prolog.terms import Term, shown
from ...records.executions import context_key
from ..dispatch.forecast import forecast_work
from ..dispatch.team import Team
from ..estimates.team_estimates import Context
from ..probability.grounding import Grounding
from ..probability.weights import jobs, untried

_NOT = "\\+ "


class Available(NamedTuple):
    """What a mission's plan may do."""

    actions: dict[int, Action]
    """By the literal that each makes true if it succeeds."""
    jobs: list[list[float]]
    untimed: list[str]
    """The processes whose duration is not known. Each is taken to last as long as the others."""


def available_actions(
    team: Team, grounding: Grounding, tries: int, time: float | None
) -> Available:
    """An action for each attempt, and a check of each other uncertain fact and of its negation."""
    found = _attempts(team, grounding, tries, time) if grounding.attempts else Available({}, [], [])
    for atoms, shares, facts, _ in grounding.choices:
        # A choice is a job whose class is the fact that holds. The last class is that none does.
        job, classes = len(found.jobs), np.eye(len(shares), len(shares) + 1)
        found.jobs.append([*shares, max(1 - math.fsum(shares), 0)])
        for atom, fact, holds in zip(atoms, map(shown, facts), classes, strict=True):
            found.actions[atom] = Action(None, fact, {}, job, holds.tolist())
            found.actions[-atom] = Action(None, _NOT + fact, {}, job, (1 - holds).tolist())
    return found


def checked_facts(grounding: Grounding) -> dict[str, object]:
    """The term of each check, by its action's `process`."""
    facts = {shown(fact): fact for choice in grounding.choices for fact in choice.facts}
    return facts | {_NOT + text: Term("\\+", (fact,)) for text, fact in facts.items()}


def _attempts(team: Team, grounding: Grounding, tries: int, time: float | None) -> Available:
    """Attempts of one case are one job. Any other is a job of its own, which its retries share."""
    actions, classes, able = {}, [], untried(team.world, grounding)
    pieces: dict[tuple[str, str], tuple[int, dict[str, str]]] = {}
    work: list[tuple[str, Context]] = []
    cells = []
    for job in jobs(team.world, grounding.attempts, time):
        by_class = (job.classes.chances * [able.get(atom, 1) for atom in job.atoms]).T.tolist()
        for atom, context, chances in zip(job.atoms, job.contexts, by_class, strict=True):
            if job.case is None or atom == job.atoms[0]:
                classes.append(job.classes.weights.tolist())
            robot, process, given = grounding.attempts[atom]
            if (key := (process, repr(given))) not in pieces:
                pieces[key] = len(work), ends_on_map(team, given)
                work.append((process, {**pieces[key][1], **context}))
            piece, ends = pieces[key]
            cells.append((piece, team.robots.add(robot)))
            most = 1 if atom in able else tries
            action = Action(robot, process, given, len(classes) - 1, chances, most)
            actions[atom] = action._replace(place=ends.get("place"), dropoff=ends.get("dropoff"))

    forecast, at = forecast_work(team, work, time), tuple(np.transpose(cells))
    is_untimed = np.isnan(forecast.seconds[at])
    usual = 1.0 if is_untimed.all() else float(np.nanmedian(forecast.seconds[at]))
    is_delivery = [action.dropoff is not None for action in actions.values()]

    def durations(medians: Floats, spreads: Floats) -> list[LogNormal]:
        medians, spreads = np.nan_to_num(medians[at], nan=usual), np.nan_to_num(spreads[at])
        # Without its drive, the spread of a delivery is a share of what little work may be left.
        spreads = np.where(is_delivery, np.arcsinh(spreads), spreads).clip(max=10)
        return list(map(LogNormal, medians.tolist(), spreads.tolist()))

    successes = durations(forecast.seconds, forecast.spread)
    failures = durations(forecast.failure_seconds, forecast.failure_spread)
    for atom, success, failure in zip(actions, successes, failures, strict=True):
        actions[atom] = actions[atom]._replace(success=success, failure=failure)
    return Available(actions, classes, sorted({work[n][0] for n in at[0][is_untimed]}))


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
