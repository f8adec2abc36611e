import json
from collections import Counter

import pytest

from crewlog.readers.logs.options import LogOptions
from crewlog.readers.streams import StreamReader


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def atoms():
    """Counts the atoms of a log, each as (relation, *arguments)."""

    def count(log):
        return Counter(
            (relation, *args)
            for relation in log.evidence.atoms
            for args in log.evidence.spelled(relation)
        )

    return count


@pytest.fixture
def states_after():
    """The robots' states after some messages."""

    def read(messages):
        lines = "".join(f"{json.dumps(message)}\n" for message in messages)
        return StreamReader("broker", LogOptions()).read(lines.encode()).states

    return read
