"""Reads a KB's executions as the log of a replay, and says what had to be assumed."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from ...chances.groups import Flags, Floats, Groups, Ints, medians
from ...errors import InputError
from ...planning.replay.log import WorkLog
from ...records.arrays import Positions
from ...records.evidence import EARLIEST_DATE
from ...records.executions import CASE, ContextColumn, times_of
from ...records.times import seconds_of
from ...tabulation import counted
from ..dispatch.eligibility import state_keys
from ..dispatch.forecast import logged_drives, timed_drives
from ..dispatch.habits import UNTIMED_TASK, by_robot
from ..dispatch.team import Team
from ..estimates.context import OUTCOME_KEYS, PREVIOUS_PROCESS, context_column
from ..estimates.team_estimates import TeamEstimates
from ..query.logic import Solve
from ..storage.world import World

_RELEASE, _DEADLINE = ("release", "released", "release_time"), ("deadline", "due")


def log_of(
    world: World, solve: Solve, since: float, until: float, afterwards: Collection[str]
) -> tuple[WorkLog, list[str]]:
    """The executions that have a time, and what was assumed of those in the period.

    Args:
        world: The KB.
        solve: Runs a Prolog goal in it.
        since: The period's start.
        until: Its end, which is not part of it.
        afterwards: The keys that no dispatcher could have known.

    Raises:
        InputError: The period has no execution.
    """
    table, times = world.executions, times_of(world.executions)
    lead_in, carry = _drives(world, solve)
    rows = np.argsort(times + lead_in, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    start, robot, process = (times + lead_in)[rows], table["robot"][rows], table["process"][rows]
    in_period = (times[rows] >= since) & (times[rows] < until)
    if not in_period.any():
        raise InputError("no execution started in that period")
    seconds = table["end"][rows] - table["start"][rows] - lead_in[rows]
    is_untimed = np.isnan(seconds)
    if is_untimed.any():
        seconds[is_untimed] = _stand_in_seconds(robot, process, start, seconds)[is_untimed]

    release, deadline = (_times(world, rows, keys) for keys in (_RELEASE, _DEADLINE))
    release[(release < EARLIEST_DATE) & (start >= EARLIEST_DATE)] = np.nan
    counts_on = (deadline < EARLIEST_DATE) & (start >= EARLIEST_DATE)
    deadline[counts_on] += np.fmin(release, start)[counts_on]
    own = [key for key in dict.fromkeys(["battery", *state_keys(world)]) if key not in afterwards]
    state = {key: context_column(world, key, rows) for key in own}
    apart = {CASE, PREVIOUS_PROCESS, *OUTCOME_KEYS, *_RELEASE, *_DEADLINE, *own, *afterwards}
    kinds = [TeamEstimates.of(world).kind_of(name) or "" for name in world.names["robot"]]
    log = WorkLog(
        robots=list(world.names["robot"]),
        processes=list(world.names["process"]),
        kinds=np.unique(kinds, return_inverse=True)[1],
        robot=robot.astype(np.intp),
        process=process.astype(np.intp),
        start=start,
        end=start + seconds,
        outcome=table["outcome"][rows],
        case=_numbered(table.context(CASE).take(rows)),
        release=release,
        deadline=deadline,
        context={key: table.context(key).take(rows) for key in table.keys if key not in apart},
        state={key: column for key, column in state.items() if column.given.any()},
        carry=carry[rows],
        in_period=in_period,
        zone=world.zone,
        has_durations=not is_untimed[in_period].all(),
    )
    assumed = list(_assumptions(log, is_untimed, len(table) - len(rows), afterwards))
    if lead_in[rows][in_period].any():
        assumed.append("The logged times include the trip to the job, which counts as waiting.")
    return log, assumed


def _drives(world: World, solve: Solve) -> tuple[Floats, Floats]:
    """For each execution: the seconds of it that were the trip there, and its carry or NaN."""
    table = world.executions
    approach, carry = drives = np.full((2, len(table)), np.nan)
    if world.places and "place" in table.keys:
        team, rows = Team(world, solve), by_robot(world, 0)
        drives[:, rows] = logged_drives(team, rows, np.arange(len(rows)))
        columns = range(len(world.names["process"]))
        approach *= np.array([timed_drives(team, c).approach > 0 for c in columns])[
            table["process"]
        ]
    return np.nan_to_num(np.minimum(approach, table["end"] - table["start"])), carry


def _stand_in_seconds(robot: Ints, process: Ints, start: Floats, seconds: Floats) -> Floats:
    """The median of the process, or a minute, but never past the robot's next start."""
    is_timed = ~np.isnan(seconds)
    typical = medians(process[is_timed], seconds[is_timed], process.max() + 1)
    order, gaps = Groups(robot).order, np.full(len(start), np.inf)
    is_followed = np.diff(robot[order]) == 0
    gaps[order[:-1][is_followed]] = np.diff(start[order])[is_followed]
    return np.asarray(np.minimum(np.nan_to_num(typical, nan=UNTIMED_TASK)[process], gaps))


def _times(world: World, rows: Positions, keys: tuple[str, ...]) -> Floats:
    """The first of these keys that the log has, in seconds. NaN for what is no time."""
    key = next((key for key in keys if key in world.executions.keys), keys[0])
    column = world.executions.context(key).take(rows)
    read = np.full(len(column.texts) + 1, np.nan)
    for code, text in enumerate(column.texts):
        with suppress(InputError):
            read[code] = seconds_of(text, zone=world.zone)
    times = np.where(column.codes >= 0, read[column.codes], column.numbers)
    return np.where(times > 1000 * EARLIEST_DATE, times / 1000, times)


def _numbered(cases: ContextColumn) -> Ints:
    numbers: dict[object, int] = {None: -1}
    return np.array([numbers.setdefault(case, len(numbers)) for case in cases.values()])


def _assumptions(
    log: WorkLog, is_untimed: Flags, undated: int, afterwards: Collection[str]
) -> Iterator[str]:
    firsts = np.array(list(log.jobs))

    def share(flags: Flags, noun: str = "job") -> str:
        """Such as `No job has` or `3 jobs have no`."""
        count = int(flags.sum())
        some = f"{counted(count, noun)} {'has' if count == 1 else 'have'} no"
        return f"No {noun} has a" if flags.all() else some

    if (lacking := np.isnan(log.release[firsts])).any():
        yield (
            f"{share(lacking)} release time, so the first start stands in, and the wait can "
            "only grow."
        )
    if (lacking := np.isnan(log.deadline[firsts])).any():
        yield f"{share(lacking)} deadline. Such a job is neither on time nor late."
    if (lacking := log.case[firsts] < 0).any():
        yield f"{share(lacking)} case, so a retry counts as a job of its own."
    if (lacking := is_untimed[log.in_period]).any():
        yield (
            f"{share(lacking, 'execution')} duration. Such a try gets the usual time or a "
            "minute, up to its robot's next start."
        )
    if (lacking := np.abs(log.outcome[log.in_period]) != 1).any():
        yield f"{share(lacking, 'execution')} known outcome. Such a try fails with no robot."
    if undated:
        yield f"Left out for having no time: {counted(undated, 'execution')}."
    if log.in_period[0]:
        yield "The log has nothing from before the period, so crewlog starts with no knowledge."
    if afterwards:
        yield f"Not used, as known only after a try: {', '.join(sorted(afterwards))}."
    if log.state:
        yield f"Each robot's {' and '.join(log.state)} is as logged at that time, whatever it does."
    if any(lane.number for lane in log.lanes):
        yield "A robot does several things at once only while the log shows it doing so."
