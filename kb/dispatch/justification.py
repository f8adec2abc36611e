"""Why each task of a plan went to its robots, waits for them, or went to none."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

from ...planning.allocation.pricing import MUCH_BETTER
from ...planning.allocation.problem import Slot
from .eligibility import OBSTACLES
from .explanation import Explainer
from .ranking import Question, candidates
from .schedule import Schedule
from .staffing import comes_after

PASSED_OVER = 5
"""How many robots that were not chosen are shown."""
ALWAYS_EXPLAINED = 100
"""How many tasks get their reasons even if time has run out."""


class Justifier:
    """Words the reasons for one plan."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.work, slots = schedule, schedule.work, schedule.slots
        self.staffing = staffing = schedule.staffing
        self.staffed = {slot.task for slot in slots}
        self.duties: list[list[str]] = [[] for _ in staffing.names]
        for slot in slots:
            for robot in slot.robots:
                self.duties[robot].append(staffing.tasks[slot.task].task)
        loads = np.array([len(duties) for duties in self.duties])
        self.is_full = loads == self.work.max_tasks
        self.idle = np.flatnonzero((loads == 0) & (self.work.ready == 0))

    def why_unassigned(self, number: int) -> str:
        """Why a task is not in the plan."""
        staffing, task = self.staffing, self.staffing.tasks[number]
        if task.task in staffing.hopeless:
            return staffing.hopeless[task.task]
        for first in task.after:
            if staffing.number[first] not in self.staffed:
                return comes_after(first)
        able = self.work.allowed[number]
        flat = [robot for robot in sorted(self.schedule.drained) if staffing.allowed[number, robot]]
        if flat and np.count_nonzero(able & ~self.is_full) < task.robots:
            return staffing.listed(flat, lambda _: "would go below its battery's reserve")
        if (spared := np.flatnonzero(self.schedule.spared[number] & ~self.is_full)).size:
            best = int(np.where(able, staffing.chances[number], 0).argmax())
            return f"it waits for {self._contrast(number, best, spared)}"
        free = able & ~self.is_full
        if np.count_nonzero(free) < task.robots or self.is_full[staffing.pinned[number]].any():
            taken = np.flatnonzero(able & self.is_full)
            taken = taken[np.argsort(~staffing.pinned[number, taken], kind="stable")]
            causes = staffing.listed(taken.tolist(), self._occupation)
            return f"{self._claim(number)}: {'; '.join(filter(None, [causes, self._away(number)]))}"
        if np.isfinite(self.work.roads.trips[len(staffing.names) :]).all():
            return "the search ended before it found a plan with room for it"
        cut_off = "has no way there from its other tasks, or on to them"
        return staffing.listed(np.flatnonzero(free).tolist(), lambda _: cut_off)

    def _claim(self, number: int) -> str:
        """Why other tasks came first."""
        if self.work.is_early[number]:
            release = self.work.releases[number]
            return f"it is released only in {release:,.0f} s, so other tasks go first"
        if self.schedule.has_yielded[number]:
            return "its deadline lets it wait, so it yields to a task that cannot"
        return "too few of the robots that can do it are left"

    def _away(self, number: int) -> str:
        """The robots that could do a task, but for their present state."""
        staffing, task = self.staffing, self.staffing.tasks[number]
        out_of_service = {OBSTACLES[why] for why in ("offline", "faulted", "manual", "overdue")}
        away = {robot for robot, why in staffing.team.absent.items() if why in out_of_service}
        away |= set(np.flatnonzero(staffing.too_flat[number]).tolist()) - set(staffing.team.absent)
        away -= set(staffing.team.unfit_for(task.process, task.context))
        return staffing.listed(sorted(away), lambda robot: staffing.obstacle(number, robot))

    def wait(self, slot: Slot) -> str | None:
        """Says so if a task waits for its robot while a much worse one stands idle."""
        staffing, number, robot = self.staffing, slot.task, slot.robots[0]
        is_held_up = self.work.ready[robot] > 0 or slot.step > 1
        if not (self.idle.size and is_held_up and self.schedule.has_times):
            return None
        task, chances = staffing.tasks[number], staffing.chances[number]
        able = self.idle[staffing.allowed[number, self.idle]]
        worse = able[chances[able] <= chances[robot] - MUCH_BETTER]
        wait = slot.start - max(max(slot.trips), task.release or 0)
        if not worse.size or wait < 1 or task.after or task.robots > 1:
            return None
        return f"waits {wait:,.0f} s for {self._contrast(number, robot, worse)}"

    def reasons(self, explainer: Explainer, deadline: float) -> dict[int, list[str]]:
        """Each staffed task's reasons, as far as they can be worded by a `time.monotonic`."""
        return {
            slot.task: list(self._why(slot, explainer))
            if position < ALWAYS_EXPLAINED or time.monotonic() < deadline
            else ["time ran out before its reasons were worded"]
            for position, slot in enumerate(self.schedule.slots)
        }

    def _why(self, slot: Slot, explainer: Explainer) -> Iterator[str]:
        """The reasons for a task's robots, and against those that score more or are ruled out."""
        staffing, number = self.staffing, slot.task
        task, scores, chosen = staffing.tasks[number], staffing.scores[number], sorted(slot.robots)
        originals = staffing.originals[chosen].tolist()
        team, travel = staffing.team, staffing.travel[number]
        found = candidates(team, task.process, scores, originals, travel, context=task.context)
        place = task.place if team.world.places else None
        asked = Question(task.process, place, context=task.context)
        for robot, one in zip(chosen, found, strict=True):
            yield f"{staffing.names[robot]} scores {scores[robot]:.3f}{self._times(number, robot)}"
            yield from (f"  {line}" for line in explainer.reasons(one, asked))
        ranked = np.argsort(-scores, kind="stable")
        better = ranked[scores[ranked] > scores[chosen].min()].tolist()
        for other in [robot for robot in better if robot not in chosen][:PASSED_OVER]:
            if self.duties[other]:
                cause = f"it {self._occupation(other)}"
            elif self.work.kept[number].any():
                cause = "the previous allocation stands"
            else:
                cause = "the plan would cost more with it"
            score = f"{scores[other]:.3f}{self._times(number, other)}"
            yield f"not {staffing.names[other]}: it scores {score}, but {cause}"
        for other in np.flatnonzero(~staffing.allowed[number])[:PASSED_OVER].tolist():
            obstacle = staffing.obstacle(number, other) or "is not pinned to the task"
            yield f"not {staffing.names[other]}: it {obstacle}"

    def _times(self, number: int, robot: int) -> str:
        if not self.schedule.has_times:
            return ""
        work = self.work
        parts = {
            "until free": work.ready[robot],
            "of work": work.seconds[number, robot],
            "expected to be lost to failures": work.setbacks[number, robot],
        }
        shown = ", ".join(f"{s:,.0f} s {what}" for what, s in parts.items() if round(s))
        return f" ({shown})" if shown else ""

    def _contrast(self, number: int, better: int, worse: np.ndarray) -> str:
        names, chances = self.staffing.names, self.staffing.merits[number]
        other = worse[chances[worse].argmax()]
        return (
            f"{names[better]}, whose chance is {chances[better]:.2f}"
            f" against {chances[other]:.2f} for {names[other]}"
        )

    def _occupation(self, robot: int) -> str:
        duties = self.duties[robot]
        return f"is on {', '.join(duties[:3])}" + f" and {len(duties) - 3} more" * (len(duties) > 3)
