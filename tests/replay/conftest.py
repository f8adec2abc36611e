import random

import pytest

from crewlog import KnowledgeBase

MONDAY, DAY = 1_767_600_000, 86400


def fleet_log(risk, robots="abcd", days=4, jobs_a_day=60, seed=0, on_duty=lambda robot, day: True):
    """Jobs of 100 s come in every two minutes. Each try goes to any robot that is free."""
    rng, rows, free = random.Random(seed), [], dict.fromkeys(robots, 0)
    for number in range(days * jobs_a_day):
        day, turn = divmod(number, jobs_a_day)
        release = ready = MONDAY + day * DAY + 120 * turn
        job = {"case": f"job{number}", "process": "towing", "load": rng.randint(1, 40)}
        job |= {"release": release, "deadline": release + 150}
        team = [robot for robot in robots if on_duty(robot, day)]
        for _ in range(3):
            start = max(ready, min(free[robot] for robot in team))
            robot = rng.choice([robot for robot in team if free[robot] <= start])
            ready = free[robot] = start + 100
            won = rng.random() >= risk(robot, job["load"], day)
            rows.append(job | {"robot": robot, "start": start, "end": ready, "outcome": won})
            if won:
                break
    return rows


@pytest.fixture
def learned():
    """Makes a KB of some rows. Only a replay's own models are fitted."""
    opened = []

    def make(rows):
        opened.append(KnowledgeBase(timezone="UTC", auto_refit=False))
        opened[-1].learn(rows)
        return opened[-1]

    yield make
    for kb in opened:
        kb.close()


@pytest.fixture(scope="session")
def make_log():
    return fleet_log
