import pytest

from crewlog import KnowledgeBase


@pytest.fixture
def told(tmp_path, monkeypatch):
    """Makes a KB of a program, which is learned as rules.pl."""
    monkeypatch.chdir(tmp_path)
    opened = []

    def make(program):
        (tmp_path / "rules.pl").write_text(program)
        opened.append(kb := KnowledgeBase())
        kb.learn("rules.pl")
        return kb

    yield make
    for kb in opened:
        kb.close()
