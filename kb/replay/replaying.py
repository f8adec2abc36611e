"""`replay`: plays a period under the logged dispatch and under crewlog's, and compares the two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import get_args

import numpy as np

from ...aliases import Progress
from ...errors import InputError, LimitError
from ...mdrs.tensors.blas import one_blas_thread
from ...planning.replay.correction import Likeness
from ...planning.replay.log import WorkLog
from ...planning.replay.logged_site import AsLogged, LoggedPeriod, LoggedSite
from ...planning.replay.outcomes import OutcomeEstimate
from ...planning.replay.result import Against, Replay
from ...planning.replay.savings import Tally, delays_of_a_failure, observed, savings
from ...planning.replay.simulation import NearestIdle
from ...records.executions import times_of
from ...records.names import Names
from ...records.times import Time
from ..dispatch.habits import pause_after_failure
from ..dispatch.staffing import one_or_several
from ..estimates.context import OUTCOME_KEYS, afterwards_keys
from ..estimates.team_estimates import TeamEstimates
from ..query.logic import Logic
from ..review.gathering import reviewed
from ..storage.session import Session
from .attribution import saved_by_finding
from .dispatcher import ReplayDispatcher, lasting_parts
from .gathering import log_of

MAX_JOBS = 200_000
MAX_DEMAND = 10


@dataclass(frozen=True)
class Scenario:
    """The options of `KnowledgeBase.replay`."""

    since: Time | None
    until: Time | None
    against: Against
    another: Iterable[str] | str
    without: Iterable[str] | str
    serviced: Iterable[str] | str
    demand: float
    seed: int

    def __post_init__(self) -> None:
        if self.against not in get_args(Against):
            raise InputError(f"against is logged or nearest, not {self.against!r}")
        if not (isinstance(self.demand, Real) and 0 < self.demand <= MAX_DEMAND):
            wanted = f"a multiple of the work, such as 1.3, above 0 and up to {MAX_DEMAND}"
            raise InputError(f"demand is {wanted}, not {self.demand!r}")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"seed is a whole number from 0 up, not {self.seed!r}")


@one_blas_thread()
def replay(session: Session, logic: Logic, scenario: Scenario, progress: Progress | None) -> Replay:
    """See `KnowledgeBase.replay`. The KB is locked only while its log is read.

    `logic` is for this replay alone.
    """
    show = progress or (lambda *_: None)
    show("reading the log", 0)
    with session.reading() as world:
        if np.isnan(times_of(world.executions)).all():
            raise InputError("no execution has a time, so there is nothing to replay")
        found = reviewed(world, logic.solve, scenario.since or "7d", scenario.until)
        review, since, until = found.review, found.review.since or 0.0, found.review.until or 0.0
        afterwards = (afterwards_keys(world) | found.effects) - set(OUTCOME_KEYS)
        log, assumptions = log_of(world, logic.solve, since, until, afterwards)
        robots = world.names["robot"]
        another, without, serviced = (
            [_at_work(log, robots, name) for name in one_or_several(names)]
            for names in (scenario.another, scenario.without, scenario.serviced)
        )
        services = [(at, name) for name in robots if (at := TeamEstimates.of(world).serviced(name))]
        parts, pause = lasting_parts(world), pause_after_failure(world) or 0.0
    if len(log.jobs) * max(scenario.demand, 1) > MAX_JOBS:
        raise LimitError(f"at most {MAX_JOBS:,} jobs can be replayed; choose a shorter period")
    if both := set(without) & set(serviced) - set(another):
        raise InputError(f"{log.robots[both.pop()]} cannot be both left out and serviced")
    if {lane.robot for lane in log.lanes} <= set(without) and not another:
        raise InputError("without those robots, none is left")

    show("estimating outcomes", 0.05)
    estimate = OutcomeEstimate(log, scenario.seed)
    services += [(log.start[log.in_period][0] - 1, log.robots[robot]) for robot in serviced]
    show("learning the days before", 0.1)
    crewlog = ReplayDispatcher(parts, logic.solve, log, services)
    period = LoggedPeriod(estimate, crewlog.travel, pause, scenario.seed)

    show("playing the baseline", 0.15)
    likeness, delays = Likeness(estimate), delays_of_a_failure(period)
    is_logged = scenario.against == "logged"
    site = LoggedSite(period, period.jobs(), period.robots(), repeats_log=is_logged)
    site.play(AsLogged(period) if is_logged else NearestIdle(site))
    baseline = Tally(site, likeness, delays)

    team = period.robots(without, another)
    site = LoggedSite(period, period.jobs(scenario.demand), team, serviced)
    crewlog.expect([job.task for job in site.jobs.values()], site.robots)
    site.play(crewlog, lambda done: show("dispatching", 0.2 + 0.8 * done))
    proposed = Tally(site, likeness, delays)

    seen = observed(period)
    saved = savings(seen, baseline, proposed)
    assumptions += _assumptions(period, is_logged, len(site.jobs) - proposed.figures.jobs)
    return Replay(
        since=max(since, float(log.start[0])),
        until=until,
        timezone=review.timezone,
        against=scenario.against,
        changes=list(_changes(log, another, without, serviced, scenario.demand)),
        observed=seen,
        baseline=baseline.figures,
        proposed=proposed.figures,
        saved=saved,
        by_finding=saved_by_finding(world, review.findings, baseline.site, site, saved.failures),
        expected_failures=float(estimate.logged_risks.sum()),
        unsupported=float(proposed.unlike.sum() / max(len(proposed.unlike), 1)),
        assumptions=assumptions,
        has_durations=log.has_durations,
    )


def _assumptions(period: LoggedPeriod, is_logged: bool, untaken: int) -> Iterator[str]:
    places = [period.places[row] for row in period.log.jobs]
    if not any(places):
        yield "No map has the jobs' places, so each robot counts as near as the logged one."
        if not is_logged:
            yield "The nearest robot is therefore the one that has been idle longest."
    elif None in places:
        yield f"Jobs with no place on the map, which need no trip: {places.count(None):,}."
    if untaken:
        yield f"Jobs that no robot could be given, and that therefore never fail: {untaken:,}."


def _changes(
    log: WorkLog, another: list[int], without: list[int], serviced: list[int], demand: float
) -> Iterator[str]:
    for wording, robots in (
        ("with another {}", another),
        ("without {}", without),
        ("with {} serviced", serviced),
    ):
        yield from (wording.format(log.robots[robot]) for robot in robots)
    if demand != 1:
        yield f"with {abs(demand - 1):.0%} {'more' if demand > 1 else 'less'} work"


def _at_work(log: WorkLog, robots: Names, name: str) -> int:
    robot = robots.add(robots.known("robot", name))
    if not (log.robot[log.in_period] == robot).any():
        raise InputError(f"{log.robots[robot]} did no work in that period")
    return robot
