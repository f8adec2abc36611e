"""Keeping the KB's facts about each robot as its feed last reported them."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..readers.logs.messages import RobotState
from ..readers.logs.options import LogOptions
from ..readers.streams import StreamReader
from .limits import MAX_SECONDS
from .workers import RETRY_SECONDS, Workers

TICK_SECONDS = 0.25
"""Between looks at the clock, for robots that are silent or late."""
RESEND_SECONDS = 5.0
"""After this, a state that is heard again is sent again, in case another program changed it."""
UNKNOWN_WORK_SECONDS = 60.0
"""What work is expected to take while the KB has no duration for it."""
DURATION_KEPT_SECONDS = 300.0
LEAST_EXTENSION_SECONDS = 10.0

_KNOWN_ROBOTS = (
    "distinct(R-Group, (member(_Key, [manufacturer, fleet]), "
    "context(_E, _Key, Group), execution(_E, R, _)))"
)

_log = logging.getLogger(__name__)


@dataclass
class _Robot:
    facts: dict[str, Any] = field(default_factory=dict)
    """As `update_robots` takes them."""
    heard: float = 0.0
    sent: float = 0.0
    has_heartbeat: bool = False
    """It reports even when idle, so its silence means that it is offline."""
    work: tuple[str, float | None] | None = None
    """The process that it is busy with, and when that began by its own clock."""
    began: float = 0.0


class LiveFleet:
    """Turns what feeds hear into changes of the KB, so that it does not grow with each message.

    Args:
        workers: Those of the KB.
        stale: The seconds of silence after which a robot is offline.
    """

    def __init__(self, workers: Workers, stale: float) -> None:
        self.workers, self.stale = workers, stale
        self.timezone = "UTC"
        """The KB's."""
        self._owners: dict[str, str] = {}
        """The maker or fleet of each robot that the KB knew at the start."""
        self.error: str | None = None
        """Why the latest states are not in the KB."""
        self._robots: dict[str, _Robot] = {}
        self._changed: set[str] = set()
        self._has_changes = asyncio.Event()
        self._durations: dict[tuple[str, str], tuple[float, float]] = {}
        """For a robot and a process, the usual seconds and when the KB was asked."""

    def reader(self, name: str, options: Mapping[str, Any]) -> StreamReader:
        """For a feed. It names robots and reads times as the KB does."""
        return StreamReader(name, LogOptions(**options, timezone=self.timezone), self._owners)

    async def restore(self) -> None:
        """Take up the robots of earlier runs, which keep their names and may have fallen silent."""
        for goal in (_KNOWN_ROBOTS, "live_robot(R, Group), Live = true"):
            reply = await self.workers.questions.call("query", {"goal": goal, "seconds": None})
            for answer in reply.value if reply.status == 200 else ():
                if answer["Group"]:
                    self._owners[str(answer["R"])] = str(answer["Group"])
                if "Live" in answer:
                    self._robots[str(answer["R"])] = _Robot(heard=time.time(), has_heartbeat=True)

    def update(self, states: Iterable[RobotState], *, stored_at: float | None = None) -> None:
        """Take the robots' latest states.

        Args:
            states: From a reader.
            stored_at: They are not live, but were stored by this time, as a broker's retained
                messages were. Such a state brings no robot back online.
        """
        now = time.time()
        for state in states:
            is_new = state.robot not in self._robots
            robot = self._robots.setdefault(state.robot, _Robot())
            facts = _facts(state, robot.facts.get("battery"))
            if stored_at is None:
                robot.heard = now
            else:
                robot.heard = stored_at if is_new else min(robot.heard, stored_at)
                if not state.offline:
                    facts.pop("offline", None)
            if state.offline is not None:
                robot.has_heartbeat, facts["live_robot"] = True, state.group
            if state.work is not None:
                facts["free_at"] = self._free_at(state, robot)
            if now > robot.sent + RESEND_SECONDS:
                self._changed.add(state.robot)
            self._change(state.robot, facts | self._by_the_clock(robot, facts, now))

    async def run(self) -> None:
        """Store each change, until cancelled."""
        ticked = 0.0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._has_changes.wait()
            if (now := time.time()) >= ticked + TICK_SECONDS:
                ticked = now
                for name, robot in self._robots.items():
                    self._change(name, self._by_the_clock(robot, robot.facts, now))
            names, self._changed = self._changed, set()
            self._has_changes.clear()
            await self._store(sorted(names))
            if self.error:
                await asyncio.sleep(RETRY_SECONDS)

    def _change(self, name: str, facts: dict[str, Any]) -> None:
        if not facts.items() <= self._robots[name].facts.items():
            self._robots[name].facts |= facts
            self._changed.add(name)
            self._has_changes.set()

    def _by_the_clock(self, robot: _Robot, facts: dict[str, Any], now: float) -> dict[str, Any]:
        """The facts that time alone changes: a silent robot is offline, a late one free later."""
        if now > robot.heard + self.stale:
            return {"offline": True} if robot.has_heartbeat else {}
        if robot.work and (facts.get("free_at") or now + 2) < now + 1:
            return {"free_at": round(now + max(LEAST_EXTENSION_SECONDS, (now - robot.began) / 4))}
        return {}

    def _free_at(self, state: RobotState, robot: _Robot) -> float | None:
        """When a robot is expected to end its work, on this machine's clock and not its own."""
        if not state.work:
            robot.work = None
            return None
        skew = 0 if state.time is None else robot.heard - state.time
        expected = robot.facts.get("free_at")
        if robot.work != (state.work, state.since):
            robot.work = state.work, state.since
            robot.began = robot.heard if state.since is None else state.since + skew
            expected = round(robot.began + self._duration(state.robot, state.work))
        if state.free_at is not None and state.free_at + skew > robot.heard + 1:
            is_same = abs(state.free_at + skew - (expected or 0)) < 2
            return expected if is_same else round(state.free_at + skew)
        return expected

    def _duration(self, name: str, process: str) -> float:
        """The usual seconds as last known. The KB is asked meanwhile, and may correct them."""
        key, now = (name, process), time.time()
        seconds, asked = self._durations.get(key, (UNKNOWN_WORK_SECONDS, 0.0))
        robot, work = self._robots[name], self._robots[name].work

        def correct(answer: asyncio.Future[Any]) -> None:
            if answer.result().status != 200 or answer.result().value is None:
                self._durations.pop(key, None)
                return
            self._durations[key] = answer.result().value, now
            if robot.work == work and robot.facts["free_at"] == round(robot.began + seconds):
                facts = {"free_at": round(robot.began + answer.result().value)}
                self._change(name, facts | self._by_the_clock(robot, facts, time.time()))

        if now > asked + DURATION_KEPT_SECONDS:
            question = {"robot": name, "process": process}
            self.workers.goals.call("duration", question, MAX_SECONDS).add_done_callback(correct)
        return seconds

    async def _store(self, names: list[str]) -> None:
        if not names:
            return
        states = [{"robot": name, **self._robots[name].facts} for name in names]
        reply = await self.workers.changes.call("update_robots", {"robots": states}, MAX_SECONDS)
        if reply.is_temporary:
            if self.error != reply.value["error"]:
                _log.error("the robots' state: %s", reply.value["error"])
            self.error = reply.value["error"]
            self._changed.update(names)
            return
        self.error = None
        for name in names:
            self._robots[name].sent = time.time()
        if reply.status != 200 and len(names) == 1:
            _log.warning("skipped the state of %r: %s", names[0], reply.value["error"])
        elif reply.status != 200:
            await self._store(names[: len(names) // 2])
            await self._store(names[len(names) // 2 :])


def _facts(state: RobotState, last_battery: float | None) -> dict[str, Any]:
    """What a state says. A battery moves by whole percents, so that jitter is no change."""
    battery = state.battery
    if battery is not None:
        has_moved = last_battery is None or abs(battery - last_battery) >= 1
        battery = min(max(round(battery), 0), 100) if has_moved else last_battery
    facts = {"at": state.at or None, "battery": battery}
    facts |= {name: getattr(state, name) for name in ("offline", "faulted", "manual")}
    return {name: value for name, value in facts.items() if value is not None}
