import pytest

from crewlog import KnowledgeBase

RESCUE = {
    "ugv1": {"driving": (18, 2), "grasping": (8, 2), "mapping": (3, 5)},
    "UGV2": {"driving": (15, 1), "mapping": (5, 2)},
    "uav1": {"flying": (14, 1), "mapping": (9, 0)},
}


@pytest.fixture
def team():
    """Makes a KB from each robot's successes, failures and perhaps seconds at each process."""
    opened = []

    def make(record, path=None):
        rows = []
        for robot, processes in record.items():
            for process, (won, lost, *seconds) in processes.items():
                for outcome in ["success"] * won + ["failed"] * lost:
                    row = {
                        "case": len(rows),
                        "robot": robot,
                        "process": process,
                        "outcome": outcome,
                    }
                    rows.append(row | ({"start": 0, "end": seconds[0]} if seconds else {}))
        opened.append(KnowledgeBase(path))
        opened[-1].learn(rows)
        return opened[-1]

    yield make
    for kb in opened:
        kb.close()


@pytest.fixture
def rescue(team, tmp_path):
    return team(RESCUE, tmp_path / "team.db")


@pytest.fixture
def learn(tmp_path, monkeypatch):
    """Has a KB learn a file with these lines."""
    monkeypatch.chdir(tmp_path)

    def learn_lines(kb, name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        kb.learn(name)
        return kb

    return learn_lines


@pytest.fixture
def kb():
    with KnowledgeBase() as empty:
        yield empty
