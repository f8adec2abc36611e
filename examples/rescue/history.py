"""The earlier missions. `python -m crewlog.examples.rescue.history` prints `reports.txt`."""

from __future__ import annotations

from collections.abc import Iterator

from .mission import run_mission
from .teams import Nearest

PAIRS = {
    ("ugv1", "ugv3"): 12,
    ("ugv1", "ugv2"): 7,
    ("ugv2", "ugv4"): 7,
    ("ugv3", "ugv4"): 6,
    ("ugv2", "ugv3"): 4,
}
"""How many missions each pair of ground robots went on with uav1. ugv1 never went with ugv4."""


def reports() -> Iterator[str]:
    crews = [(*pair, "uav1") for pair, missions in PAIRS.items() for _ in range(missions)]
    yield "# Simulated rescue missions, written by crewlog.examples.rescue.history."
    for number, crew in enumerate(crews, 1):
        yield f"# Mission {number}: {', '.join(crew)}"
        yield from run_mission(Nearest(), seed=-number, crew=crew).reports


if __name__ == "__main__":
    print(*reports(), sep="\n")
