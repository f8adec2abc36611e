"""The allocation problem as PDDL, for a planner to solve or to build on."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...aliases import File
from .problem import Flags, Floats
from .tasks import Task

_DOMAIN = """\
(define (domain crewlog)
  (:requirements :typing :negative-preconditions :action-costs{adl})
  (:types robot task)
  (:predicates
    (eligible ?r - robot ?t - task)
    (free ?r - robot)
    (done ?t - task)
    (did ?r - robot ?t - task)
    (waits-for ?t - task ?u - task)
    (shared-with ?t - task ?u - task))
  (:functions (total-cost) - number (risk ?r - robot ?t - task) - number)
  (:action perform
    :parameters (?r - robot ?t - task)
    :precondition (and (eligible ?r ?t) (free ?r) (not (done ?t)){conditions})
    :effect (and (done ?t) (did ?r ?t){occupies} (increase (total-cost) (risk ?r ?t)))))
"""
_WAITING = "\n      (forall (?u - task) (imply (waits-for ?t ?u) (done ?u)))"
_SHARING = "\n      (forall (?u - task) (imply (shared-with ?t ?u) (not (did ?r ?u))))"
_KEYWORDS = "object either exists or when at over all start end always sometime minimize preference"


class Pddl(NamedTuple):
    domain: str
    problem: str
    names: dict[str, str]
    """The robot or task that each PDDL object stands for."""
    left_out: dict[str, str]
    """The tasks that cannot be staffed, and why. With them no plan would exist."""

    def write(self, folder: File) -> tuple[Path, Path]:
        """Save `domain.pddl` and `problem.pddl` in a folder, and give their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = Path(folder, "domain.pddl"), Path(folder, "problem.pddl")
        for path, text in zip(paths, (self.domain, self.problem), strict=True):
            path.write_text(text, encoding="utf-8")
        return paths


def as_pddl(
    tasks: Sequence[Task],
    team: Sequence[str],
    scores: Floats,
    allowed: Flags,
    pinned: Flags,
    *,
    left_out: dict[str, str],
    reuse: bool,
) -> Pddl:
    """The problem of staffing tasks. The three tables have the shape (tasks, team).

    A task for several robots becomes one PDDL task for each of them.
    """
    names: dict[str, str] = {}
    taken = set(re.findall(r"[a-z][a-z-]*", f"{_DOMAIN} {_WAITING} {_KEYWORDS}"))

    def symbol(name: str, sort: str) -> str:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = re.sub(r"[^a-z0-9_-]+", "_", letters).strip("_-")
        found = stem = stem if stem[:1].isalpha() else f"{sort}{stem}"
        copy = 1
        while found in taken:
            found = f"{stem}-{(copy := copy + 1)}"
        taken.add(found)
        names[found] = name
        return found

    robots = [symbol(robot, "robot") for robot in team]
    numbers = {task.task: number for number, task in enumerate(tasks)}
    tasks = [task for task in tasks if task.task not in left_out]
    parts = {task.task: [symbol(task.task, "task") for _ in range(task.robots)] for task in tasks}
    facts = [f"(free {robot})" for robot in robots]
    for task in tasks:
        number = numbers[task.task]
        pins = np.flatnonzero(pinned[number])
        others = np.flatnonzero(allowed[number] & ~pinned[number])
        for position, part in enumerate(parts[task.task]):
            able = pins[position : position + 1] if position < len(pins) else others
            facts += (f"(eligible {robots[robot]} {part})" for robot in able)
            # Some planners want a value for every pair, eligible or not.
            for robot, score in zip(robots, scores[number].clip(1e-6).tolist(), strict=True):
                facts.append(f"(= (risk {robot} {part}) {round(-1000 * math.log(score))})")
            facts += (f"(waits-for {part} {u})" for first in task.after for u in parts[first])
            facts += (f"(shared-with {part} {u})" for u in parts[task.task] if u != part)

    conditions = _WAITING * any(task.after for task in tasks)
    conditions += _SHARING * (reuse and any(task.robots > 1 for task in tasks))
    domain = _DOMAIN.format(
        adl=" :universal-preconditions :disjunctive-preconditions" if conditions else "",
        conditions=conditions,
        occupies="" if reuse else " (not (free ?r))",
    )
    every_part = [part for of_task in parts.values() for part in of_task]
    lines = [
        "(define (problem allocation)",
        "  (:domain crewlog)",
        "  (:objects",
        *(f"    {robot} - robot ; {names[robot]!a}" for robot in robots),
        *(f"    {part} - task ; {names[part]!a}" for part in every_part),
        "  )",
        "  (:init",
        *(f"    {fact}" for fact in facts),
        "    (= (total-cost) 0))",
        f"  (:goal (and {' '.join(f'(done {part})' for part in every_part)}))",
        "  (:metric minimize (total-cost)))\n",
    ]
    return Pddl(domain, "\n".join(lines), names, left_out)
