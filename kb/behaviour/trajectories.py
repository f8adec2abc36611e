"""Reads a table of `time, robot, x, y` into the episodes of a team and its environment."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import File
from ...errors import InputError, LimitError
from ...imitation.demonstrations import DEFAULT_TEACHER
from ...imitation.features import Floats
from ...imitation.imm import FARTHEST, LONGEST_GAP
from ...readers.tables.files import read_table
from ...readers.tables.table import Column, Table
from ...readers.tables.times import times
from ...readers.tables.values import numbers
from ...records.names import Names
from ...spellings import name_key
from .tables import EPISODE, ROBOT, TEACHER, TIME, numbered

MAX_TEAM = 100
MAX_POSITIONS = 20_000_000
"""Distinct times multiplied by agents, in one episode."""

_WANTED = {
    "time": TIME,
    "robot": [*ROBOT, "name", "id"],
    "x": ["x", "x (m)", "pos x", "position x", "x position"],
    "y": ["y", "y (m)", "pos y", "position y", "y position"],
    "role": ["role", "environment", "is environment", "env", "kind", "type", "side", "team"],
    "episode": EPISODE,
    "teacher": TEACHER,
}
_ENVIRONMENT = {"environment", "env", "other", "intruder", "obstacle", "target"}
_TEAM = {"", "robot", "team", "defender", "expert", "0", "false", "no"}
_YES = {"1", "true", "yes", "x"}

Indices = NDArray[np.intp]


class Trajectory(NamedTuple):
    """An episode, or a part of one between long silences."""

    episode: str
    teacher: str
    team: list[str]
    environment: list[str]
    times: Floats
    robots: Floats
    """Shape (times, team, 2), with NaN where a robot was not seen."""
    others: Floats
    """Shape (times, environment, 2), interpolated between sightings."""
    lines: Indices
    """Shape (times, team), with 0 where a robot was not seen."""


class _Samples(NamedTuple):
    """The rows that have a position, in columns."""

    times: Floats
    agents: Indices
    points: Floats
    lines: Indices

    def take(self, rows: Indices) -> _Samples:
        return _Samples(self.times[rows], self.agents[rows], self.points[rows], self.lines[rows])


def read_trajectories(
    path: File,
    *,
    environment: Sequence[str] | None = None,
    order: Sequence[str] = (),
    time_unit: str | None = None,
    day_first: bool | None = None,
) -> list[Trajectory]:
    """The trajectories in a file. `KnowledgeBase.observe` explains the arguments."""
    table = read_table(path, _WANTED, required=["time", "robot", "x", "y"])
    if not table.lines:
        raise InputError("has no rows", table.source)
    names, agents = _agents(table.columns["robot"], order)
    is_other = _environment(table, names, agents, environment)
    clock = times([table.columns["time"]], unit=time_unit, day_first=day_first)[0]
    points = np.stack([_coordinates(table.columns[axis]) for axis in "xy"], 1)
    located = ~np.isnan(points.sum(1))
    for row in np.flatnonzero(located & np.isnan(clock)).tolist():
        raise InputError("a position has no time", table.source, table.lines[row])
    samples = _Samples(clock, agents, points, np.asarray(table.lines))

    teachers, teacher_of = numbered(table, "teacher", DEFAULT_TEACHER)
    episodes, episode_of = numbered(table, "episode", "")
    groups = teacher_of * len(episodes) + episode_of
    rows = np.lexsort((agents, clock, groups))
    rows = rows[located[rows]]
    found = []
    for group in np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else ():
        episode, teacher = episodes[episode_of[group[0]]], teachers[teacher_of[group[0]]]
        for piece in _pieces(samples.take(group), names, is_other, table.source):
            found.append(piece._replace(episode=episode, teacher=teacher))
    if not found:
        raise InputError(
            f"no robot is seen twice within {LONGEST_GAP:g} s; "
            "if the times are not in seconds, say --time-unit",
            table.source,
        )
    return found


def _coordinates(column: Column) -> Floats:
    values = numbers(column)
    for row in np.flatnonzero(abs(values) > FARTHEST).tolist():
        raise column.error(row, f"is more than {FARTHEST:g} m from the origin")
    return values


def _agents(column: Column, order: Sequence[str]) -> tuple[list[str], Indices]:
    """The agents, those in `order` first and then by name with r2 before r10, and each row's."""
    if "" in column.texts:
        raise InputError(
            "a row names no robot", column.source, column.lines[column.texts.index("")]
        )
    met = Names(name_key)
    agents = np.array([met.add(text) for text in column.texts], np.intp)
    for name in order:
        if name not in met:
            raise InputError(f"the order names {name!r}, who is not in the file", column.source)
    first = [met.add(name) for name in order]
    by_name = sorted(
        range(len(met)), key=lambda at: re.sub(r"\d+", lambda n: n[0].zfill(20), name_key(met[at]))
    )
    ranked = list(dict.fromkeys([*first, *by_name]))
    return [met[at] for at in ranked], np.argsort(ranked)[agents]


def _environment(
    table: Table, names: list[str], agents: Indices, patterns: Sequence[str] | None
) -> NDArray[np.bool_]:
    """Which agents are not of the team. One marked row is enough."""
    column = table.columns.get("role")
    roles, role_of = numbered(table, "role", "")
    keys = [name_key(role) for role in roles]
    is_other, marks = np.zeros(len(names), bool), np.zeros(len(roles), bool)
    if column:
        yes = _YES if "env" in column.heading.lower() else set()
        marks = np.isin(keys, list(_ENVIRONMENT | yes))
        for at, key in enumerate(keys):
            if patterns is None and len(roles) > 1 and not marks[at] and key not in _TEAM:
                cause = "may be the team or not; say --environment with a name, a role or none"
                raise column.error(int((role_of == at).argmax()), cause)
    for pattern in map(name_key, patterns or ()):
        named = [fnmatchcase(name_key(name), pattern) for name in names]
        cast = [fnmatchcase(key, pattern) for key in keys]
        if not any(named + cast):
            raise InputError(f"no agent has the name or role {pattern!r}", table.source)
        is_other |= named
        marks |= cast
    is_other[agents[marks[role_of]]] = True
    if is_other.all():
        raise InputError("every agent is marked as the environment", table.source)
    return is_other


def _pieces(
    samples: _Samples, names: list[str], is_other: NDArray[np.bool_], source: str
) -> Iterator[Trajectory]:
    """One episode's samples, which are sorted by time and agent, cut at the team's silences."""
    repeated = (np.diff(samples.times) == 0) & (np.diff(samples.agents) == 0)
    for row in np.flatnonzero(repeated & np.diff(samples.points, axis=0).any(1)):
        raise InputError(
            f"{names[samples.agents[row]]} is somewhere else at this time on line "
            f"{samples.lines[row]}; if these are separate runs, add an episode column",
            source,
            int(samples.lines[row + 1]),
        )
    outside = is_other[samples.agents]
    others = np.unique(samples.agents[outside])
    paths = [samples.take(np.flatnonzero(samples.agents == other)) for other in others]
    rows = np.flatnonzero(~outside)
    for run in np.split(rows, np.flatnonzero(np.diff(samples.times[rows]) > LONGEST_GAP) + 1):
        clock, when = np.unique(samples.times[run], return_inverse=True)
        team, who = np.unique(samples.agents[run], return_inverse=True)
        if len(run) == len(team):
            continue
        if len(team) > MAX_TEAM:
            raise LimitError(f"a team may have at most {MAX_TEAM} robots", source)
        if len(clock) * (len(team) + len(others)) > MAX_POSITIONS:
            cause = f"an episode's times by its agents may come to at most {MAX_POSITIONS:,}"
            raise LimitError(f"{cause}; split it with an episode column", source)
        robots = np.full((len(clock), len(team), 2), np.nan)
        lines = np.zeros(robots.shape[:2], np.intp)
        robots[when, who], lines[when, who] = samples.points[run], samples.lines[run]
        around = np.empty((len(clock), len(others), 2))
        for at, axis in np.ndindex(around.shape[1:]):
            around[:, at, axis] = np.interp(clock, paths[at].times, paths[at].points[:, axis])
        rosters = [names[at] for at in team], [names[at] for at in others]
        yield Trajectory("", "", *rosters, clock, robots, around, lines)
