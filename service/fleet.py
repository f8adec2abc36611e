"""Keeping the KB's facts about each robot as its feed last reported them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..readers.logs.messages import RobotState
from .jobs import BackgroundJob
from .workers import MAX_SECONDS, Workers

TICK_SECONDS = 0.25
"""Between looks at the clock, for robots that are silent or late."""
RESEND_SECONDS = 5.0
"""After this, a state that is heard again is sent again, in case another program changed it."""
UNKNOWN_WORK_SECONDS = 60.0
"""What work is expected to take while the KB has no duration for it."""
LEAST_EXTENSION_SECONDS = 10.0

_KNOWN_ROBOTS = (
    "distinct(R-Group, (member(_Key, [manufacturer, fleet]), "
    "context(_E, _Key, Group), execution(_E, R, _)))"
)


@dataclass
class _LiveRobot:
    heard: float
    facts: dict[str, Any] = field(default_factory=dict)
    """As `update_robots` takes them."""
    stored: dict[str, Any] = field(default_factory=dict)
    stored_at: float = 0.0
    work: tuple[str, float | None] | None = None
    """The process that it is busy with, and when that began by its own clock."""
    began: float = 0.0

    @property
    def lacks_an_end(self) -> bool:
        return self.work is not None and self.facts["free_at"] is None

    def take(self, state: RobotState, *, is_live: bool) -> None:
        """A battery moves by whole percents, so that jitter is no change."""
        facts: dict[str, Any] = {"faulted": state.faulted, "manual": state.manual}
        if state.at:
            self.facts |= {"at": state.at, "position": state.position}
        if state.battery is not None and abs(state.battery - self.facts.get("battery", -9)) >= 1:
            facts["battery"] = min(max(round(state.battery), 0), 100)
        if state.offline is not None:  # It reports even when idle, so silence means offline.
            facts["live_robot"] = state.group
        if is_live or state.offline:
            facts["offline"] = state.offline
        self.facts |= {name: value for name, value in facts.items() if value is not None}
        if state.work:
            self._take_work(state, state.work)
        elif state.work is not None:
            self.work = self.facts["free_at"] = None

    def _take_work(self, state: RobotState, process: str) -> None:
        """Its times are put on this machine's clock."""
        skew = 0 if state.time is None else self.heard - state.time
        if self.work != (process, state.since):
            self.work, self.facts["free_at"] = (process, state.since), None
            self.began = self.heard if state.since is None else state.since + skew
        end = (state.free_at or 0) + skew
        if state.free_at and end > self.heard + 1 and abs(end - (self.facts["free_at"] or 0)) >= 2:
            self.facts["free_at"] = round(end)

    def pass_time(self, now: float, stale: float) -> None:
        """A silent robot is offline, and a late one is free later."""
        if now > self.heard + stale:
            if "live_robot" in self.facts:
                self.facts["offline"] = True
        elif self.work and self.facts["free_at"] < now + 1:
            extension = max(LEAST_EXTENSION_SECONDS, (now - self.began) / 4)
            self.facts["free_at"] = round(now + extension)


class LiveFleet(BackgroundJob):
    """Turns what feeds hear into changes of the KB, so that it does not grow with each message.

    Args:
        workers: Those of the KB.
        stale: The seconds of silence after which a robot is offline.
    """

    def __init__(self, workers: Workers, stale: float) -> None:
        super().__init__("the robots' state", workers)
        self.stale = stale
        self.timezone = "UTC"
        """The KB's."""
        self.owners: dict[str, str] = {}
        """The maker or fleet of each robot that the KB knew at the start."""
        self._robots: dict[str, _LiveRobot] = {}
        self._has_news = asyncio.Event()

    async def restore(self) -> None:
        """Take up the robots of earlier runs, which keep their names and may have fallen silent."""
        for goal in (_KNOWN_ROBOTS, "live_robot(R, Group), Live = true"):
            reply = await self.workers.questions.call("query", {"goal": goal, "seconds": None})
            for answer in () if reply.error else reply.value:
                name, group = str(answer["R"]), str(answer["Group"])
                if group:
                    self.owners[name] = group
                if "Live" in answer:
                    self._robots[name] = _LiveRobot(time.time(), {"live_robot": group})

    def update(self, states: Iterable[RobotState], *, written: float | None = None) -> None:
        """Take the robots' latest states.

        Args:
            states: From a reader.
            written: They are not live, but were written by this time, as a broker's retained
                messages were. Such a state brings no robot back online.
        """
        now = time.time()
        for state in states:
            robot = self._robots.setdefault(state.robot, _LiveRobot(now))
            robot.heard = now if written is None else min(robot.heard, written)
            robot.take(state, is_live=written is None)
            if now > robot.stored_at + RESEND_SECONDS:
                robot.stored = {}
            self._has_news.set()

    async def run(self) -> None:
        robots = self._robots.items()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._has_news.wait()
            while begun := [(n, of) for n, of in robots if of.lacks_an_end]:
                await asyncio.gather(*(self._estimate_end(*each) for each in begun))
            self._has_news.clear()
            now, changed = time.time(), []
            for name, robot in robots:
                robot.pass_time(now, self.stale)
                if robot.facts != robot.stored:
                    robot.stored, robot.stored_at = dict(robot.facts), now
                    changed.append({"robot": name, **robot.facts})
            if changed:
                reply = await self._store("keep_states", {"states": changed})
                self._remark([reply.error] if reply.error else reply.value + list(reply.warnings))

    async def _estimate_end(self, name: str, robot: _LiveRobot) -> None:
        if work := robot.work:
            question = {"robot": name, "process": work[0]}
            reply = await self.workers.questions.call("duration", question, MAX_SECONDS)
            if robot.work == work and robot.lacks_an_end:
                seconds = None if reply.error else reply.value
                robot.facts["free_at"] = round(robot.began + (seconds or UNKNOWN_WORK_SECONDS))
