from threading import Event

import pytest

from crewlog.federation.link import SiteLink
from crewlog.federation.messages import decode, encode


class Node:
    """It gives its name, and echoes any other request once it is `awake`."""

    def __init__(self, name):
        self.name, self.steps, self.awake, self.on_request = name, [], Event(), lambda: None
        self.awake.set()

    def __call__(self, data):
        self.steps.append(decode(data)["step"])
        self.on_request()
        self.awake.wait(30)
        return encode({"site": self.name}) if self.steps[-1] == "name" else data


@pytest.fixture
def nodes():
    return {name: Node(name) for name in ("north", "south")}


@pytest.fixture
def link(nodes):
    link = SiteLink(nodes.copy, 1, [], print)
    assert sorted(link.gather(2)) == ["north", "south"]
    return link


def asked(link, step):
    return link.exchange({site: {"step": step} for site in ("north", "south")})


def test_a_slow_site_is_skipped_and_its_late_reply_is_not_taken_for_a_new_one(nodes, link):
    nodes["south"].awake.clear()
    assert list(asked(link, "first")) == list(asked(link, "second")) == ["north"]
    assert nodes["south"].steps == ["name", "first"]
    nodes["south"].awake.set()
    assert asked(link, "third")["south"] == {"step": "third"}


def test_a_site_that_comes_back_in_mid_round_is_asked_again_but_a_stranger_is_not(nodes, link):
    def reconnect():
        nodes.setdefault("stranger", Node("stranger"))
        nodes.setdefault("again", Node("south"))
        raise ConnectionError

    nodes["south"].on_request = reconnect
    assert sorted(asked(link, "next")) == ["north", "south"]
    assert nodes["again"].steps == ["name", "next"]
    assert nodes["stranger"].steps == ["name", "leave"]
