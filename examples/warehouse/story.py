"""crewlog learns a warehouse's log, and then runs its fleet for a day."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ... import KnowledgeBase
from ...planning.replay.simulation import NearestIdle
from ...tabulation import tabulated
from . import simulation
from .dispatchers import Crewlog, Matching
from .fleet import HEAVY, Warehouse


def play(path: Path | None, say: Callable[[str], None]) -> None:
    """Tell the story."""
    warehouse = Warehouse(days=21)
    log = simulation.history(warehouse)
    say(
        f"A simulated warehouse has {len(warehouse.robots) - 1} robots and "
        f"{len(warehouse.cells)} places. Its log holds {len(log):,} attempts from\n"
        f"{warehouse.days} days, in which each job went to the nearest idle robot. "
        "crewlog is not told that:\n"
        f"  {warehouse.worn} wore out two days ago\n"
        f"  {warehouse.repaired} was poor until it was repaired a week ago\n"
        f"  {', '.join(warehouse.weak_on_ramp)} mostly fail on the ramp to "
        f"{', '.join(warehouse.ramp)}\n"
        f"  {', '.join(warehouse.weak_with_loads)} are poor with loads of {HEAVY} kg or more\n"
    )
    with KnowledgeBase(path) as kb:
        crewlog = Crewlog(warehouse, kb, log)
        say("From the log alone, its review of the last week finds:")
        say("".join(f"  {finding.headline}\n" for finding in kb.review().findings))
        say(
            f"The next day {warehouse.robots[-1]} joins, and {warehouse.jobs_per_day} jobs come "
            "in, each due in 15 minutes. crewlog is\nasked at each event, and records each "
            "outcome. The same day under three dispatchers:\n"
        )
        dispatchers = {
            "nearest idle robot": NearestIdle(simulation.Floor(warehouse)),
            "crewlog": crewlog,
            "told the true chances": Matching(warehouse, waits=True),
        }
        days = {name: simulation.play(warehouse, one, 1) for name, one in dispatchers.items()}
        rows = [(name, day.failures, f"{day.on_time / day.jobs:.1%}") for name, day in days.items()]
        say(tabulated(["dispatcher", "failures", "on time"], rows))

        now = days["crewlog"].tries[-1].end + 3600
        places = {one.robot: one.job.dropoff for one in days["crewlog"].tries}
        kb.tell(" ".join(f"at({robot}, {place})." for robot, place in places.items()))
        flat, ramp = next(p for p in warehouse.cells if p not in warehouse.ramp), warehouse.ramp[0]
        jobs = [
            {"task": "ramp", "process": "tote", "place": flat, "dropoff": ramp}
            | {"deadline": 900, "load": 5},
            {"task": "heavy", "process": "pallet", "place": ramp, "dropoff": flat}
            | {"deadline": 600, "load": 38},
        ]
        say("\nOne more decision, for a job up the ramp and a heavy one:\n")
        say(str(kb.allocate(jobs, now=now)))
