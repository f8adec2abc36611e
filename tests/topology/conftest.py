import pytest

from crewlog import KnowledgeBase


@pytest.fixture
def kb():
    with KnowledgeBase() as empty:
        yield empty


@pytest.fixture
def site(kb, write):
    """A yard, a hall, a loft up the stairs, an attic past a window, and a pit with no way out."""
    edges = """from,to,cost,access,two_way
        yard,hall,10,,yes
        hall,loft,5,stairs,yes
        yard,loft,30,stairs | window,yes
        yard,attic,8,window,yes
        yard,pit,1,,no
    """
    rules = "capability(ugv, stairs). capability(uav, window). speed(uav, 2). at(cart, yard)."
    kb.learn(write("site.csv", edges), write("rules.pl", rules))
    return kb
