"""Which of the review's findings a replay's saving comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...planning.replay.logged_site import LoggedSite
from ...planning.replay.result import SavedByFinding, Saving
from ...planning.replay.simulation import Try
from ...records.executions import ContextColumn, Value
from ...review.history import WorkHistory
from ...review.result import Finding
from ...review.subjects import Subject
from ..estimates.context import HOUR, PREVIOUS_PROCESS, WEEKDAY, calendar_column
from ..storage.world import World


def saved_by_finding(
    world: World, findings: Sequence[Finding], before: LoggedSite, after: LoggedSite, saved: Saving
) -> list[SavedByFinding]:
    """Each job counts for the gravest finding that covers its first try in either replay."""
    replays = [_first_tries(world, site) for site in (before, after)]
    failures = [_failures_by_job(site) for site in (before, after)]
    parts, counted = [], set[str]()
    for one in (one for one in findings if one.kind in ("worse", "context")):
        subject = Subject(one.robots or None, one.process, one.context, one.since, one.until)
        jobs = {jobs[at] for jobs, of in replays for at in np.flatnonzero(subject.holds(of))}
        was, now = (sum(of[job] for job in sorted(jobs - counted)) for of in failures)
        parts.append(SavedByFinding(one.headline, round(float(was - now), 3)))
        counted |= jobs
    parts.sort(key=lambda part: -part.failures)
    return [*parts, SavedByFinding(None, saved.estimate - sum(part.failures for part in parts))]


def _failures_by_job(site: LoggedSite) -> dict[str, float]:
    """A logged try counts as it ended, and any other by its risk.

    The correction of the total is left out, since it belongs to no job in particular.
    """
    failures: dict[str, float] = defaultdict(float)
    for attempt, _, _, risk, is_as_logged in site.judged:
        failures[attempt.job.task] += attempt.failed if is_as_logged else risk
    return failures


def _first_tries(world: World, site: LoggedSite) -> tuple[list[str], WorkHistory]:
    """The names of the jobs that were tried, and their first tries as the review reads a log."""
    log, like = site.period.log, site.robots
    firsts: dict[str, tuple[Try, dict[str, Value | None]]] = {}
    previous: dict[str, Value] = {}
    for one in (judged.attempt for judged in site.judged):
        own = {PREVIOUS_PROCESS: previous.get(one.robot), **one.job.context, **one.context}
        firsts.setdefault(one.job.task, (one, own))
        previous[one.robot] = one.job.process
    tries = [one for one, _ in firsts.values()]
    starts = np.array([one.start for one in tries])
    context = {key: calendar_column(world, key, starts) for key in (HOUR, WEEKDAY)}
    for key in (PREVIOUS_PROCESS, *log.context, *log.state):
        context[key] = ContextColumn.of([own.get(key) for _, own in firsts.values()])
    return list(firsts), WorkHistory(
        log.robots,
        log.processes,
        row=np.arange(len(tries)),
        robot=np.array([like[one.robot] for one in tries], np.intp),
        process=np.array([log.process[site.jobs[job].rows[0]] for job in firsts], np.intp),
        time=starts,
        seconds=np.array([one.end - one.start for one in tries]),
        outcome=np.array([-1 if one.failed else 1 for one in tries], np.intp),
        context=context,
    )
