"""Open-RMF's task and fleet states (`rmf_api_msgs`) as rows of an event log, and robots' states.

A task is sent many times. Its status is only that of its latest phase, so `completed` may be said
of a task that was cancelled, met an error, or has phases to go.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..tables.frames import Record
from .messages import HeardRobots, Message, RobotState, number, part, parts

_ENDED = ("completed", "failed", "canceled", "killed", "skipped")
_WAITING = ("uninitialized", "queued", "standby", "")
_ERRORS = ("error", "failed")
_TIMES = ("unix_millis_start_time", "unix_millis_finish_time")
_RECENT_TASKS = 16
"""How many of a robot's ended tasks are known again in a log that grows."""
_MAX_TASKS = 50_000
"""How many tasks are known again in one file or stream."""


@dataclass
class _TrackedTask:
    line: int
    state: Message
    """The latest, without its bulky phases, and its line."""
    robot: str = ""
    waiting_line: int | None = None
    """Where it was seen to wait, unless it has been seen under way since."""
    error_line: int | None = None
    """Where it first met an error."""
    cause: str = ""
    outcome_line: int | None = None
    """Where it first had an outcome, and so where it is cited."""
    end_line: int | None = None

    @property
    def outcome(self) -> str | None:
        """None until it first ends or meets an error."""
        status = _status(self.state)
        if self.error_line:
            return "failed" if status == "failed" else "error"
        if status != "completed":
            return status if status in _ENDED else "unknown" if self.outcome_line else None
        if self.state.get("killed"):
            return "killed"
        if self.state.get("cancellation"):
            return "canceled"
        return "unknown" if self.state.get("pending") else status

    @property
    def has_started(self) -> bool:
        """A task may be cancelled, or fail, while it waits in a robot's queue."""
        has_phases = self.cause or self.state.get("active") or self.state.get("completed")
        has_left_queue = self.waiting_line is None and "unix_millis_start_time" in self.state
        return bool(has_phases or has_left_queue or self.outcome == "completed")

    @property
    def lines(self) -> Iterator[int]:
        marked = self.waiting_line, self.error_line, self.outcome_line, self.end_line, self.line
        return filter(None, marked)


def is_rmf(message: Message) -> bool:
    """Whether a message is the state of a task or of a fleet."""
    state = _state(message)
    return "id" in part(state, "booking") or ("name" in state and bool(part(state, "robots")))


class TaskTracker:
    """Follows the tasks of any number of fleets, and reports each once, when it ends."""

    def __init__(self, names: HeardRobots) -> None:
        self._names = names
        self._tasks: dict[str, _TrackedTask] = {}
        self._robots: dict[str, RobotState] = {}
        self._task_of: dict[str, str] = {}

    def take(self, line: int, message: Message) -> Iterator[Record]:
        """Take the next message, and give the rows of the tasks that it ends."""
        state = _state(message)
        if "id" not in part(state, "booking"):
            self._take_fleet(line, state)
            return
        task = self._tasks.pop(key := str(state["booking"]["id"]), None)
        if task and _is_another(task.state, state):
            yield from _rows(task)
            task = None
        task = self._tasks[key] = task or _TrackedTask(line, state)
        if len(self._tasks) > _MAX_TASKS:
            yield from _rows(self._tasks.pop(next(iter(self._tasks))))
        task.line, task.state = line, {key: state[key] for key in state if key != "phases"}
        if task.end_line:
            return
        task.robot = self._names.name(_assignee(state), _assignee(state, "group"), line)
        if (status := _status(state)) not in (*_ENDED, *_ERRORS):
            task.waiting_line = line if status in _WAITING and not task.outcome_line else None
        if task.error_line is None and (cause := _error(state)) is not None:
            task.error_line, task.cause = line, cause
        if task.outcome_line is None and task.outcome:
            task.outcome_line = line
        if status in _ENDED and task.outcome != "unknown":
            yield from _rows(task)
            task.end_line = line
        self._note_work(key, task)

    def unfinished(self) -> list[Record]:
        """The rows of the tasks that have an outcome so far, and have not ended."""
        return [row for task in self._tasks.values() for row in _rows(task)]

    def notes(self) -> list[str]:
        passed = Counter(
            _status(task.state)[:20] or "without a status"
            for task in self._tasks.values()
            if not (task.outcome_line and task.has_started)
        )
        counts = ", ".join(f"{count:,} {status}" for status, count in passed.most_common(12))
        return [f"passed over tasks that no robot has started and ended: {counts}"] * bool(passed)

    def lines(self) -> tuple[set[int], set[int]]:
        """Those of the tasks under way and of each robot's latest, and those that are unsettled."""
        by_robot = defaultdict(list)
        for task in self._tasks.values():
            by_robot[task.robot].append(task)
        live = [task for own in by_robot.values() for task in own[-_RECENT_TASKS:]]
        live += [task for task in self._tasks.values() if not task.end_line]
        unsettled = {task.outcome_line for task in live if task.outcome_line and not task.end_line}
        # A line may list many tasks.
        live += [task for task in self._tasks.values() if task.outcome_line in unsettled]
        return {line for task in live for line in task.lines}, unsettled

    def _take_fleet(self, line: int, fleet: Message) -> None:
        for own, robot in fleet["robots"].items():
            if isinstance(robot, dict):
                name = self._names.name(str(own), str(fleet["name"]), line)
                status, charge = _status(robot), number(robot.get("battery"))
                if robot.get("task_id") == "":
                    self._update(name, work="", since=None, free_at=None)
                self._update(
                    name,
                    time=_seconds(robot.get("unix_millis_time")),
                    battery=None if charge is None else round(100 * charge, 6),
                    offline=status in ("uninitialized", "offline", "shutdown"),
                    faulted=status == "error",
                )

    def _note_work(self, key: str, task: _TrackedTask) -> None:
        """A task that waits, or that ends after its robot took up another, changes nothing."""
        if not task.robot or _status(task.state) in _WAITING:
            return
        if not task.end_line:
            self._task_of[task.robot] = key
            since, free_at = (_seconds(task.state.get(time)) for time in _TIMES)
            work = str(task.state.get("category") or "task")
            self._update(task.robot, work=work, since=since, free_at=free_at)
        elif self._task_of.get(task.robot, key) == key:
            self._update(task.robot, work="", since=None, free_at=None)

    def _update(self, robot: str, **fields: Any) -> None:
        self._robots[robot] = self._robots.get(robot, RobotState(robot))._replace(**fields)
        self._names.news[robot] = lambda: self._robots[robot]


def _state(message: Message) -> Message:
    return message if "booking" in message else part(message, "data") or message


def _status(state: Message) -> str:
    return str(state.get("status") or "").strip().lower()


def _assignee(state: Message, key: str = "name") -> str:
    return str(part(state, "assigned_to").get(key) or "")


def _is_another(known: Message, state: Message) -> bool:
    """Whether a state with a known id is of another task. The dispatcher's ids restart with it."""
    requests = [each["booking"].get("unix_millis_request_time") for each in (known, state)]
    if all(requests) and requests[0] != requests[1]:
        return True
    if _status(known) in _WAITING:
        return False
    if "" != _assignee(known) != _assignee(state) != "":
        return True
    if _status(known) in _ENDED and _status(state) == "queued":
        return True
    (start, finish), (other_start, other_finish) = _span(known), _span(state)
    return start != other_start and (finish <= other_start or other_finish <= start)


def _span(state: Message) -> tuple[float, float]:
    start, finish = (number(state.get(time)) for time in _TIMES)
    start = float("nan") if start is None else start
    return start, start if finish is None else finish


def _error(state: Message) -> str | None:
    """The event that met an error, or "" if only the task says so. None if all is well."""
    for phase in parts(state.get("phases")):
        for event in parts(phase.get("events")):
            if _status(event) in _ERRORS:
                return str(event.get("name") or "")
    return "" if _status(state) in _ERRORS else None


def _seconds(milliseconds: object) -> float | None:
    return None if (count := number(milliseconds)) is None else count / 1000


def _rows(task: _TrackedTask) -> Iterator[Record]:
    """The task's row, if it has one and that has not been given."""
    if task.end_line or not task.outcome_line or not task.has_started:
        return
    state, booking = task.state, task.state["booking"]
    labels = booking.get("labels") if isinstance(booking.get("labels"), list) else ()
    start, finish = (_seconds(state.get(time)) for time in _TIMES)
    row = {
        "robot": task.robot,
        "process": state.get("category"),
        "start": start,
        "end": finish if _status(state) in _ENDED else None,  # Until then it is an estimate.
        "outcome": task.outcome,
        "task_id": booking["id"],
        "fleet": _assignee(state, "group"),
        "requester": booking.get("requester"),
        "cause": task.cause,
    }
    for key, equals, value in (str(label).partition("=") for label in labels):
        if equals:
            row[f"label {key}" if key.lower() in row else key] = value
    yield task.outcome_line, row
