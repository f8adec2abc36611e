"""The server's view of its sites, whose connections come, go and fall behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from .messages import MALFORMED, Message, decode, encode

Nodes = Callable[[], Mapping[str, Callable[[bytes], bytes]]]
"""Gives the open connections by id, each as a function from a request to its reply."""

MAX_NAME = 100
POLL_SECONDS = 0.02


class NodeConnection:
    """One node, which is asked one thing at a time. The first is its site's name."""

    def __init__(self, ask: Callable[[bytes], bytes]) -> None:
        self._ask, self._queue = ask, ThreadPoolExecutor(1)
        self.send({"step": "name"})

    def send(self, request: Message) -> None:
        self._pending = self._queue.submit(self._replied, encode(request))

    def dismiss(self, cause: str) -> None:
        self.send({"step": "leave", "cause": cause})

    @property
    def reply(self) -> Message | None:
        """To the last request. None until it comes, and for ever if the connection is lost."""
        return self._pending.result() if self._pending.done() else None

    def _replied(self, request: bytes) -> Message | None:
        try:
            return decode(self._ask(request))
        except MALFORMED:
            return {"error": "it sent a malformed message"}
        except Exception:  # Flower has no public name for the error of a closed connection.
            return None


class SiteLink:
    """A site is known by its name, so it may come back on a new connection."""

    def __init__(
        self, nodes: Nodes, timeout: float, invited: Collection[str], say: Callable[[str], None]
    ) -> None:
        self._nodes, self._timeout, self._invited, self._say = nodes, timeout, invited, say
        self._sites: dict[str, NodeConnection] = {}
        self._unnamed: list[NodeConnection] = []
        self._greeted: set[str] = set()

    def gather(self, count: int) -> list[str]:
        """Wait for this many sites. A resumed run waits for its own, but only for the timeout."""
        deadline = time.monotonic() + self._timeout
        while len(self._sites) < (len(self._invited) or count):
            if self._invited and self._sites and time.monotonic() > deadline:
                break
            self._poll()
        self._invited = self._invited or list(self._sites)
        return list(self._sites)

    def exchange(self, requests: Mapping[str, Message]) -> dict[str, Message]:
        """The replies that come within the timeout. A site that joins again is asked again.

        One that still owes an earlier reply is not waited for.
        """
        asked: dict[str, NodeConnection] = {}
        deadline = time.monotonic() + self._timeout
        while True:
            for site, connection in self._sites.items():
                is_free = connection is not asked.get(site) and connection.reply is not None
                if site in requests and is_free:
                    connection.send(requests[site])
                    asked[site] = connection
            replies = {site: of.reply for site, of in asked.items() if of.reply is not None}
            self._poll()
            if len(replies) == len(asked) or time.monotonic() > deadline:
                return replies

    def _poll(self) -> None:
        """Ask new connections for their names, and admit those that have answered."""
        new = {node: ask for node, ask in self._nodes().items() if node not in self._greeted}
        self._greeted.update(new)
        self._unnamed += map(NodeConnection, new.values())
        time.sleep(POLL_SECONDS)
        for connection in list(self._unnamed):
            if (greeting := connection.reply) is not None:
                self._unnamed.remove(connection)
                self._admit(greeting.get("site"), connection)

    def _admit(self, name: object, connection: NodeConnection) -> None:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME):
            connection.dismiss(f"a site's name is 1 to {MAX_NAME} printable characters")
        elif self._invited and name not in self._invited:
            connection.dismiss(f"the run began without a site named {name}")
        else:
            if name in self._sites:
                self._sites[name].dismiss(f"another node joined as {name}; give each a --name")
            self._sites[name] = connection
            self._say(f"{name} joined")
