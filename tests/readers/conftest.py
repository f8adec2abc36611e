import json
from collections import Counter

import numpy as np
import pytest

from crewlog.readers.logs.options import LogOptions
from crewlog.readers.streams import StreamReader
from crewlog.records.executions import Executions
from crewlog.records.intervals import evidence_of
from crewlog.records.names import Names, key_function


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def evidence():
    """Derives a log's atoms, with the spellings of each name merged as a KB merges them."""

    def derive(log):
        read, names = (
            log.content,
            {sort: Names(key_function(sort)) for sort in ("robot", "process")},
        )
        rows = read.rows.copy()
        for sort, spellings in (("robot", read.robots), ("process", read.processes)):
            rows[sort] = np.array(list(map(names[sort].add, spellings)), int)[rows[sort]]
        robots, processes = (each.spellings for each in names.values())
        return evidence_of(Executions(robots, processes, rows, read.context))

    return derive


@pytest.fixture(scope="session")
def atoms(evidence):
    """Counts the atoms of a log, each as (relation, *arguments)."""

    def count(log):
        derived = evidence(log)
        return Counter(
            (relation, *args) for relation in derived.atoms for args in derived.spelled(relation)
        )

    return count


@pytest.fixture(scope="session")
def executions():
    """Lists a log's executions, each as its robot, process, outcome and some keys of context."""

    def listed(log, *keys):
        robots, processes, rows, context = log.content
        return [
            (
                robots[row["robot"]],
                processes[row["process"]],
                row["outcome"],
                *(context[key].values()[at] for key in keys),
            )
            for at, row in enumerate(rows)
        ]

    return listed


@pytest.fixture
def states_after():
    """The robots' states after some messages."""

    def read(messages):
        lines = "".join(f"{json.dumps(message)}\n" for message in messages)
        return StreamReader("broker", LogOptions()).read(lines.encode()).states

    return read
