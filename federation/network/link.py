"""The server's view of the sites on a Flower grid, whose nodes come, go and fall behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping

import flwr.app
from flwr.serverapp import Grid

from ..messages import MALFORMED, Message
from .records import POLL_SECONDS, from_records, to_records

MAX_NAME = 100


class Link:
    """A site is known by its name, so it may come back as a new node."""

    def __init__(
        self, grid: Grid, timeout: float, invited: Collection[str], say: Callable[[str], None]
    ) -> None:
        self._grid, self._timeout, self._invited, self._say = grid, timeout, invited, say
        self._nodes: dict[str, int] = {}
        self._greeted: set[int] = set()
        self._unanswered: dict[str, int] = {}

    def gather(self, count: int) -> list[str]:
        """Wait for this many sites. A resumed run waits for its own, but only for the timeout."""
        deadline = time.monotonic() + self._timeout
        while len(self._nodes) < (len(self._invited) or count):
            if self._invited and self._nodes and time.monotonic() > deadline:
                break
            self._poll()
        self._invited = self._invited or list(self._nodes)
        return list(self._nodes)

    def exchange(self, requests: Mapping[str, Message]) -> dict[str, Message]:
        """A site that still owes an earlier reply is not waited for again until that comes."""
        self._poll()
        owing = set(self._unanswered.values())
        asked = {
            self._send(node, requests[site]): site
            for site, node in self._nodes.items()
            if site in requests and node not in owing
        }
        replies: dict[str, Message] = {}
        deadline = time.monotonic() + self._timeout
        while len(replies) < len(asked) and time.monotonic() < deadline:
            replies |= {asked[key]: reply for key, reply in self._poll().items() if key in asked}
        return replies

    def _send(self, node: int, message: Message) -> str:
        [key] = self._grid.push_messages([flwr.app.Message(to_records(message), node, "train")])
        self._unanswered[key] = node
        return key

    def _poll(self) -> dict[str, Message]:
        """Greet new nodes, and return the replies that have come, by the key of their request."""
        time.sleep(POLL_SECONDS)
        for node in set(self._grid.get_node_ids()) - self._greeted:
            self._greeted.add(node)
            self._send(node, {"step": "name"})
        replies = {}
        for key, node in list(self._unanswered.items()):
            if (reply := self._pull(key)) is not None:
                del self._unanswered[key]
                replies[key] = reply
                if isinstance(name := reply.get("site"), str) and node not in self._nodes.values():
                    self._admit(name, node)
        return replies

    def _pull(self, key: str) -> Message | None:
        try:
            for reply in self._grid.pull_messages([key]):
                return {"error": "it is gone"} if reply.has_error() else from_records(reply.content)
        except (*MALFORMED, EOFError):
            return {"error": "it sent a malformed message"}
        return None

    def _admit(self, name: str, node: int) -> None:
        if not (name.isprintable() and 0 < len(name) <= MAX_NAME):
            self._dismiss(node, f"a site's name is 1 to {MAX_NAME} printable characters")
        elif self._invited and name not in self._invited:
            self._dismiss(node, f"the run began without a site named {name}")
        else:
            if name in self._nodes:
                self._dismiss(
                    self._nodes[name], f"another node joined as {name}; give each a --name"
                )
            self._nodes[name] = node
            self._say(f"{name} joined")

    def _dismiss(self, node: int, cause: str) -> None:
        self._send(node, {"step": "leave", "cause": cause})
