"""Three plants learn from each other's robots and teachers, and no log or demonstration travels."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ... import KnowledgeBase
from ...extras import require
from ...federation.local import federate
from ...federation.settings import Settings
from ...imitation.features import Floats
from ...tabulation import tabulated
from .plant import PROCESSES, ROBOTS, TASKS, Teacher, lessons, shift_log, skills

CAUTION = 1.2
PLANTS = {
    "north": [Teacher("n1"), Teacher("n2"), Teacher("n3", lapses=0.7)],
    "south": [Teacher("s1"), Teacher("s2"), Teacher("s3"), Teacher("s4", lapses=0.7)],
    "harbour": [Teacher(f"h{n}", caution=CAUTION) for n in (1, 2, 3)],
}
ATTEMPTS, DEMONSTRATIONS = 350, 100
SCHEMES = ("teacher-weighting", "clustering")


def play(path: Path | None, say: Callable[[str], None]) -> None:
    """Tell the story. The KB that is kept is the first plant's."""
    require("learn")
    say(
        f"Three simulated recycling plants share {len(ROBOTS)} robots. Each logs {ATTEMPTS} "
        f"attempts,\nand each teacher shows {DEMONSTRATIONS} choices in routing, dismantling and "
        "sorting devices.\nTeachers n3 and s4 are careless. Those at the harbour have a style of "
        "their own: they\ntreat more devices as hazardous.\n"
    )
    rng = np.random.default_rng(0)
    chances = skills(rng)
    with ExitStack() as stack:
        kbs = {
            plant: stack.enter_context(KnowledgeBase(file))
            for plant, file in zip(PLANTS, [path, None, None], strict=True)
        }
        for plant, kb in kbs.items():
            kb.learn(shift_log(chances, ATTEMPTS, rng))
            for task in TASKS:
                kb.imitate(lessons(PLANTS[plant], task, DEMONSTRATIONS, rng), name=task, held_out=0)
        alone = _judged(kbs, chances)
        say(f"Federating, with {' and '.join(SCHEMES)}. Only noisy tallies and weights leave.")
        say(f"{federate(kbs, Settings(schemes=SCHEMES), share_policies=True)}\n")
        together = _judged(kbs, chances)
        info = kbs["north"].info()
        say(f"What `crewlog info` now says at north:\n{info.shared}\n{info.privacy}\n")

    say("Agreement with the plant's careful teachers on new devices, and the true success rate")
    say("of the robots that `who` picks, alone and then federated:")
    rows = [
        (plant, *(f"{a:.0%} -> {b:.0%}" for a, b in zip(alone[plant], now, strict=True)))
        for plant, now in together.items()
    ]
    say(tabulated(["plant", *TASKS, "who"], rows))


def _judged(kbs: dict[str, KnowledgeBase], chances: Floats) -> dict[str, list[float]]:
    scores = {}
    for plant, kb in kbs.items():
        judge, rng = PLANTS[plant][0]._replace(lapses=0), np.random.default_rng(1)
        scores[plant] = [judge.shows(task, 2000, rng).accuracy(kb.policy(task)) for task in TASKS]
        picked = [ROBOTS.index(kb.who(process)[0].robot) for process in PROCESSES]
        scores[plant].append(float(chances[picked, range(len(PROCESSES))].mean()))
    return scores
