"""A control loop that asks who should do what, tells what happened, and asks again.

    python -m crewlog.examples.control_loop

The robots are simulated: each round a task may end, and one robot breaks down along the way.
"""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..kb.knowledge_base import KnowledgeBase

SKILL = {  # The true chances of success, which the KB is never shown.
    "ugv1": {"grasping": 0.9, "exploring": 0.7},
    "ugv2": {"grasping": 0.3, "exploring": 0.9},
    "ugv3": {"grasping": 0.7, "exploring": 0.6},
    "uav1": {"mapping": 0.9, "exploring": 0.5},
    "uav2": {"mapping": 0.6, "exploring": 0.4},
}
TASKS = {"survey": "mapping", "search": "exploring", "fetch": "grasping", "clear": "grasping"}
BREAKDOWN = 2, "ugv1"


def mission(kb: KnowledgeBase, rng: random.Random) -> Iterator[str]:
    """Work until no task is left, and narrate it."""
    remaining, allocation, round_ = dict(TASKS), None, 0
    while remaining:
        round_ += 1
        if round_ == BREAKDOWN[0]:
            kb.tell(f"retired({BREAKDOWN[1]})")
            yield f"{BREAKDOWN[1]} breaks down"
        tasks = [{"task": task, "process": process} for task, process in remaining.items()]
        allocation = kb.allocate(tasks, previous=allocation)
        shown = (f"{task}={robot}" for task, (robot,) in allocation.robots.items())
        moved = f" (moved: {', '.join(allocation.moved)})" if allocation.moved else ""
        yield f"round {round_}: {' '.join(shown)}{moved}"

        for task, (robot,) in allocation.robots.items():
            if rng.random() < 0.4:
                process = remaining[task]
                succeeded = rng.random() < SKILL[robot].get(process, 0)
                report = f"Robot {robot} {'completed' if succeeded else 'failed'} {process}"
                kb.tell(report)
                yield f"  {report}"
                if succeeded:
                    del remaining[task]


def main(seed: int = 3) -> None:
    rng = random.Random(seed)
    with KnowledgeBase() as kb:
        kb.learn(
            {"robot": robot, "process": process, "outcome": rng.random() < skill}
            for robot, skills in SKILL.items()
            for process, skill in skills.items()
            for _ in range(12)
        )
        for line in mission(kb, rng):
            print(line)


if __name__ == "__main__":
    main()
