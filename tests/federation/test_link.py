from itertools import count
from types import SimpleNamespace

import pytest

records = pytest.importorskip("crewlog.federation.network.records")
links = pytest.importorskip("crewlog.federation.network.link")


class Grid:
    """Nodes that answer at once, unless they are `slow`."""

    def __init__(self, *names):
        self.names, self.slow, self.sent, self._keys = dict(enumerate(names, 2)), set(), {}, count()

    def get_node_ids(self):
        return list(self.names)

    def push_messages(self, messages):
        [message], key = messages, str(next(self._keys))
        self.sent[key] = message.metadata.dst_node_id, records.from_records(message.content)
        return [key]

    def pull_messages(self, keys):
        node, request = self.sent[keys[0]]
        answer = {"site": self.names[node]} if request["step"] == "name" else request
        reply = SimpleNamespace(has_error=lambda: False, content=records.to_records(answer))
        return [] if node in self.slow else [reply]


@pytest.fixture
def grid(monkeypatch):
    for name in ("_run_id", "_task_id", "_node_id"):
        monkeypatch.setattr(f"flwr.supercore.task_identity.TaskIdentity.{name}", 1)
    monkeypatch.setattr(links, "POLL_SECONDS", 0)
    return Grid("north", "south")


@pytest.fixture
def link(grid):
    link = links.Link(grid, 0.3, [], print)
    assert sorted(link.gather(2)) == ["north", "south"]
    return link


def asked(link, step):
    return link.exchange({site: {"step": step} for site in ("north", "south")})


def test_a_slow_site_is_skipped_and_its_late_reply_is_not_taken_for_a_new_one(grid, link):
    grid.slow = {3}
    assert list(asked(link, "first")) == list(asked(link, "second")) == ["north"]
    assert (3, {"step": "second"}) not in grid.sent.values()
    grid.slow = set()
    assert asked(link, "third")["south"] == {"step": "third"}


def test_a_site_may_come_back_as_a_new_node_but_a_stranger_may_not_join_late(grid, link):
    grid.names |= {4: "south", 5: "stranger"}
    assert sorted(asked(link, "next")) == ["north", "south"]
    steps = {node: request["step"] for node, request in grid.sent.values()}
    assert steps == {2: "next", 3: "leave", 4: "next", 5: "leave"}
