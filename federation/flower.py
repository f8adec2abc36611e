"""Carries bytes between a server and its sites. No other module imports Flower.

It uses `start_server` and `start_client`, which Flower has deprecated in favour of its SuperLink
and SuperNode. Those do not serve here: a SuperNode runs the app that the server sends it, which
could then read the KB, and a SuperLink runs any app that a peer submits. This way no code travels.
"""

from __future__ import annotations

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

# Flower and gRPC read these as they load. gRPC would hand even loopback traffic to a proxy.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["no_proxy"] = ",".join(
    filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), "127.0.0.1", "::1"])
)

import grpc
from flwr.client import NumPyClient, start_client
from flwr.common import GetPropertiesIns
from flwr.server import History, Server, SimpleClientManager, start_server

from .link import Nodes

T = TypeVar("T")


def _report_unless_closed(failure: Any, report: Any = threading.excepthook) -> None:
    """Flower closes a channel that a thread of gRPC's still watches. Its error is no news."""
    if str(failure.exc_value) != "Cannot monitor channel state: Channel closed!":
        report(failure)


threading.excepthook = _report_unless_closed


def lead(address: str, work: Callable[[Nodes], T]) -> T:
    """Listen while `work` runs, and return its result. Flower needs the main thread for this."""
    outcome: Future[T] = Future()
    clients = SimpleClientManager()
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}

    class Leader(Server):
        def fit(self, num_rounds: int, timeout: float | None) -> tuple[History, float]:
            for number, handler in handlers.items():  # Flower's own would exit with status 0.
                if signal.getsignal(number) is not handler:
                    signal.signal(number, handler)
            try:
                outcome.set_result(work(nodes))
            except BaseException as error:  # Flower frees the port only if this returns.
                outcome.set_exception(error)
            return History(), 0

        def disconnect_all_clients(self, timeout: float | None) -> None:
            """Stopping the server does that, with no wait for a site that is out of reach."""

    def nodes() -> dict[str, Callable[[bytes], bytes]]:
        return {node: partial(_ask, client) for node, client in clients.all().copy().items()}

    with _quiet():
        start_server(server_address=address, server=Leader(client_manager=clients))
    return outcome.result()


def follow(address: str, answer: Callable[[bytes], bytes]) -> None:
    """Answer a server's requests until the connection ends, or cannot be made."""

    class Follower(NumPyClient):
        def get_properties(self, config: dict[str, Any]) -> dict[str, Any]:
            return {"message": answer(config["message"])}

    with _quiet(), suppress(grpc.RpcError, StopIteration):
        start_client(server_address=address, client=Follower().to_client(), insecure=True)


def _ask(client: Any, request: bytes) -> bytes:
    reply: bytes = client.get_properties(
        GetPropertiesIns({"message": request}), None, None
    ).properties["message"]
    return reply


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Flower's own log, which tells of rounds and commands that are not crewlog's."""
    logger = logging.getLogger("flwr")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
