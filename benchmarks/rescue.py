"""Seeded rescue missions, simulated: a team that asks crewlog, beside two simple teams.

    python benchmarks/rescue.py [MISSIONS [FIRST_SEED]]

Every team has the same map, the same knowledge of who can enter where, and the same luck.
"""

import sys

from harness import interval, table

from crewlog import KnowledgeBase
from crewlog.examples.rescue import town
from crewlog.examples.rescue.mission import run_mission
from crewlog.examples.rescue.teams import Crewlog, Nearest, Reallocating


class AlwaysWaits(Crewlog):
    reallocates = Nearest.reallocates


class AlwaysReallocates(Crewlog):
    reallocates = Reallocating.reallocates


def with_kb(team, seeds):
    """The KB starts from the shipped reports, and is told those of each mission."""
    with KnowledgeBase() as kb:
        kb.learn(town.REPORTS, town.MAP, town.RULES)
        return [run_mission(team(kb), seed) for seed in seeds]


def rows(seeds):
    ours = with_kb(Crewlog, seeds)
    yield row("crewlog", ours)
    for name, team in (("Nearest free robot", Nearest), ("Always reallocating", Reallocating)):
        yield row(name, [run_mission(team(), seed) for seed in seeds], ours)
    yield row("crewlog's routes, always waiting", with_kb(AlwaysWaits, seeds), ours)
    yield row("crewlog's routes, always reallocating", with_kb(AlwaysReallocates, seeds), ours)


def row(name, outcomes, ours=()):
    cells = [name]
    for field, digits in (("seconds", 0), ("failed_attempts", 2)):
        values = [getattr(outcome, field) for outcome in outcomes]
        more = [value - getattr(our, field) for value, our in zip(values, ours, strict=False)]
        cells += [interval(values, digits), interval(more, digits) if more else ""]
    return cells


if __name__ == "__main__":
    missions, first = [*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :]]
    table(
        f"{missions} missions: means with 95% intervals, differences paired by seed",
        [
            "Team",
            "Seconds to explore all",
            "More than crewlog",
            "Failed attempts",
            "More than crewlog",
        ],
        rows(range(first, first + missions)),
    )
