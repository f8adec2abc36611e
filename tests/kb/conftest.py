import pytest

from crewlog import KnowledgeBase


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the folder that the test runs in, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, *lines):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return name

    return write


@pytest.fixture
def kb(write):
    with KnowledgeBase("team.db") as kb:
        yield kb


@pytest.fixture
def counts():
    """Every reported atom of a relation with its count, as Prolog sees them."""

    def counts(kb, relation="process", arity=2):
        names = [f"A{position}" for position in range(arity)]
        answers = kb.query(
            f"{relation}({', '.join(names)}), count({relation}({', '.join(names)}), N)"
        )
        return {" ".join(answer[name] for name in names): answer["N"] for answer in answers}

    return counts
