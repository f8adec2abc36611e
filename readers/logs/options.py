"""How to read an event log or a table, where the file itself does not say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple, TypedDict

from ...errors import InputError
from ...records.times import zone_named

COLUMNS = {
    "robot": (
        "robot", "org:resource", "robot_id", "robot_name", "resource", "resource_id", "agent",
        "agent_id", "agent_name", "vehicle", "vehicle_id", "worker", "actor", "performer",
        *(
            f"{kind} {label}"
            for kind in ("robot", "vehicle", "agv", "amr", "drone")
            for label in ("", "id", "name", "sn", "serial", "serial number", "number", "no", "code")
        ),
    ),
    "process": (
        "process", "activity", "concept:name", "activity_name", "process_name", "action",
        "action_name", "task_type", "task", "task_name", "skill", "behaviour", "behavior",
        "operation", "action_type",
    ),
    "case": (
        "case:concept:name", "case", "case_id", "case_name", "mission", "mission_id", "run",
        "run_id", "episode", "episode_id", "trace", "trace_id", "job_id", "order_id",
    ),
    "start": (
        "start", "start_timestamp", "start_time", "time:start", "started", "started_at", "begin",
        "begin_time", "start_s",
    ),
    "end": (
        "end", "end_timestamp", "complete_timestamp", "end_time", "complete_time", "time:complete",
        "finish", "finish_time", "finished_at", "ended", "ended_at", "completed_at", "stop_time",
        "end_s",
    ),
    "time": ("time:timestamp", "timestamp", "time", "datetime", "stamp", "time_s", "ts"),
    "date": ("date",),
    "start_date": ("start_date",),
    "end_date": ("end_date",),
    "duration": ("duration_s", "duration_seconds", "seconds", "duration"),
    "outcome": (
        "outcome", "result", "success", "succeeded", "status", "ok", "is_success", "successful",
        "passed", "final_status", "final_state", "task_status", "task_state", "task_result",
        "action_status", "goal_status", "job_status", "mission_status", "lifecycle:state", "state",
    ),
    "failed_if": ("exit_code", "exit_status", "return_code", "failed", "is_failed"),
    "lifecycle": ("lifecycle", "lifecycle:transition", "transition", "event_type", "event"),
    "instance": (
        "concept:instance", "instance", "instance_id", "execution_id", "action_id", "goal_id",
        "task_id",
    ),
    "place": (), "dropoff": (),  # Context, whose own heading may be another if the user says so.
}  # fmt: skip
"""The columns of an event log, and the headings that each is found under, the likeliest first."""

ORIGINS = ("from", "source", "src", "from place", "from node", "start node", "origin", "u")
DESTINATIONS = (
    "to", "target", "dst", "to place", "to node", "end node", "destination", "dest", "v",
)  # fmt: skip
"""The headings of the two ends of a trip, or of an edge of a map."""


class LogOptions(NamedTuple):
    """Every field is plain JSON, so that a KB can keep it with the source."""

    columns: Mapping[str, str] = {}
    """Headings for some of `COLUMNS`, as in `{"robot": "Worker"}`. An empty one means none."""
    leave_out: Sequence[str] = ()
    """Rows not to learn from, each as `COLUMN=VALUE`."""
    failed_if: str | None = None
    """A column in which zero means success, and any other number or code failure."""
    success: Sequence[str] = ()
    """More outcomes that mean success."""
    failure: Sequence[str] = ()
    """More outcomes that mean failure."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. None lets the other dates decide."""
    time_unit: str | None = None
    """What times that are plain numbers count: ns, us, ms, s, min, h or days."""
    strict: bool = False
    """Refuse the file, rather than skip a row or leave an outcome unknown."""
    relation: str | None = None
    """Read the rows as facts of this relation, not as events."""
    fill: Mapping[str, str] = {}
    """Values for the empty cells of columns, or for whole new ones, as in `{"robot": "ugv1"}`."""
    encoding: str | None = None
    """The encoding of the text, such as cp1250. None detects it."""
    sheet: str | None = None
    """The sheet of a workbook. None takes the one that looks most like a log."""
    text: Sequence[str] = ()
    """Columns whose cells are text, even where they look like numbers."""
    timezone: str | None = None
    """The IANA name of the zone of times that name none. None is UTC."""
    header: Sequence[str] = ()
    """The headings of a CSV file that turns out to have none, as after a rotation."""

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone) if self.timezone else UTC

    @property
    def named_columns(self) -> dict[str, str]:
        """The headings that the user gave, by their roles."""
        for key in self.columns.keys() - COLUMNS.keys():
            raise InputError(f"a log has no {key!r} column, only {', '.join(COLUMNS)}")
        return {**self.columns, **({"failed_if": self.failed_if} if self.failed_if else {})}


class ReadOptions(TypedDict, total=False):
    """The fields of `LogOptions`, which describes them."""

    columns: Mapping[str, str]
    leave_out: Sequence[str]
    failed_if: str | None
    success: Sequence[str]
    failure: Sequence[str]
    day_first: bool | None
    time_unit: str | None
    strict: bool
    relation: str | None
    fill: Mapping[str, str]
    encoding: str | None
    sheet: str | None
    text: Sequence[str]
