from collections import Counter

import pytest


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
