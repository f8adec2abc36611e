"""Seeded rescue missions, simulated: a team that asks crewlog, beside two simple teams.

    python benchmarks/rescue.py [--missions 200] [--first-seed 0]

Every team has the same map, the same knowledge of who can enter where, and the same luck.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from harness import interval, spread, table
from rescue_mission.simulator import AsksCrewlog, Nearest, Reallocating, run_mission

from crewlog import KnowledgeBase
from crewlog.examples.rescue import town


class MapsLate(AsksCrewlog):
    maps_first = Nearest.maps_first


class AlwaysWaits(AsksCrewlog):
    reallocates = Nearest.reallocates


class AlwaysReallocates(AsksCrewlog):
    reallocates = Reallocating.reallocates


class AsksTheUav(Reallocating):
    def helper(self, robot, others, board):
        return "uav1" if "uav1" in others else None


class Briefed(AsksTheUav):
    def maps_first(self, robot):
        return robot == "ugv1"


SIMPLE = {"Nearest free robot": Nearest, "Always reallocating": Reallocating}
VARIANTS = {
    "crewlog, asking for a map only after a failure": MapsLate,
    "crewlog, always waiting for a silent robot": AlwaysWaits,
    "crewlog, always reallocating": AlwaysReallocates,
    "Always reallocating, told to ask only uav1": AsksTheUav,
    "The same, and told that ugv1 needs a map first": Briefed,
}


def outcome(team, history, seed):
    """A KB starts each mission from the shipped reports alone, so missions are independent."""
    if not issubclass(team, AsksCrewlog):
        return run_mission(team(), seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        KnowledgeBase(shutil.copy(history, folder)) as kb,
    ):
        return run_mission(team(kb), seed)


def row(name, outcomes, ours=()):
    cells = [name]
    for field, digits in (("seconds", 0), ("failed_attempts", 2)):
        values = [getattr(one, field) for one in outcomes]
        more = [value - getattr(our, field) for value, our in zip(values, ours, strict=False)]
        cells += [interval(values, digits), interval(more, digits) if more else ""]
    return cells


def compare(seeds, history):
    def rows(teams, seeds):
        for name, team in teams.items():
            yield row(name, spread(partial(outcome, team, history), seeds), ours)

    ours = spread(partial(outcome, AsksCrewlog, history), seeds)
    more = "More than crewlog"
    header = ["Team", "Seconds to explore all", more, "Failed attempts", more]
    title = f"{len(seeds)} missions: means with 95% intervals, differences paired by seed"
    table(title, header, [row("crewlog", ours), *rows(SIMPLE, seeds)])
    half = seeds[: len(seeds) // 2]
    table(f"Where the gain comes from, in {len(half)} of them", header, rows(VARIANTS, half))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missions", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with KnowledgeBase(Path(folder, "history.db")) as kb:
            kb.learn(town.REPORTS, town.MAP, town.RULES)
        compare(range(options.first_seed, options.first_seed + options.missions), kb.path)
