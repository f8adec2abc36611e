import csv
import os
import random
import shutil

import pytest
from playwright.sync_api import sync_playwright

from crewlog import KnowledgeBase
from crewlog.examples.warehouse.fleet import Warehouse
from crewlog.examples.warehouse.simulation import history

MONDAY, DAY = 1_767_571_200, 86400
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def kb():
    with KnowledgeBase(auto_refit=False) as kb:
        yield kb


@pytest.fixture
def day():
    """The time of a day of `fleet`, counted from 0."""
    return lambda number: MONDAY + number * DAY


@pytest.fixture
def fleet():
    """Makes 28 days of rows. `change(row, day)` may alter a row's `risk` or anything else."""

    def fleet(change=lambda row, day: None, robots=6, per_day=150, seed=0):
        rng, rows = random.Random(seed), []
        for number in range(28 * per_day):
            row = {
                "robot": f"r{rng.randrange(robots)}",
                "process": rng.choice(["lift", "carry", "scan"]),
                "start": MONDAY + number * DAY / per_day,
                "seconds": rng.lognormvariate(4, 0.3),
                "place": rng.choice("abcdefgh"),
                "battery": round(rng.uniform(10, 100), 1),
                "risk": 0.05,
            }
            change(row, number / per_day)
            row["outcome"] = "failed" if rng.random() < row.pop("risk") else "ok"
            rows.append(row)
        return rows

    return fleet


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    """A simulated warehouse, its log's rows, and a KB that learned the log and the floor."""
    truth, folder = Warehouse(0), tmp_path_factory.mktemp("warehouse")
    rows = history(truth)
    with (folder / "jobs.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    edges = "".join(f"{one},{other},{cost}\n" for one, other, cost in truth.edges())
    (folder / "floor.csv").write_text(f"from,to,cost\n{edges}")
    with KnowledgeBase(folder / "warehouse.db", auto_refit=False) as kb:
        kb.learn(folder / "jobs.csv", folder / "floor.csv")
        yield truth, rows, kb


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make programs` installs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)
