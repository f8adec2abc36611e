"""Starting and stopping the service."""

from __future__ import annotations

import asyncio
import logging
import secrets
import signal
import socket
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..aliases import File
from ..errors import InputError, StoreError
from ..kb.knowledge_base import KnowledgeBase
from . import routes
from .feeds import Feed, FileFeed
from .fleet import LiveFleet
from .guard import Guard, is_loopback
from .limits import GRACE_SECONDS, IDLE_SECONDS, MAX_CONNECTIONS
from .monitoring import Monitor
from .mqtt import Broker, MqttFeed
from .refits import Refits
from .ros import RosFeed
from .streams import PipeFeed
from .workers import Worker, Workers

SHORTEST_OPEN_TOKEN = 16
"""Characters in a token that other machines may try to guess."""

_log = logging.getLogger(__name__)


def serve(
    path: File,
    *,
    host: str = "127.0.0.1",
    port: int = 8642,
    token: str | None = None,
    read_token: str | None = None,
    tls: tuple[File, File] | None = None,
    behind_tls_proxy: bool = False,
    request_log: File | None = None,
    timezone: str | None = None,
    follow: Sequence[File] = (),
    mqtt: Broker | None = None,
    ros: bool = False,
    stale: float = 90,
    options: Mapping[str, Any] = {},
) -> None:
    """Serve a KB until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        path: The KB's file, which is made if it is missing.
        host: The address to listen on.
        port: The port to listen on; 0 for any that is free.
        token: What clients must send. With none, one is made and logged.
        read_token: A second token, which can change nothing.
        tls: The files of a certificate and its key, for HTTPS.
        behind_tls_proxy: A proxy in front supplies TLS, under any host name.
        request_log: A file to which to add a line of JSON for each request. `-` is standard error.
        timezone: As for `KnowledgeBase`.
        follow: Logs to learn as they grow and are rotated. `-` is standard input.
        mqtt: A broker to follow.
        ros: Record the action goals of the ROS 2 graph that the environment names.
        stale: The seconds of silence after which a vehicle is offline.
        options: How to read what is followed, as for `learn`.

    Raises:
        InputError: It would send a token unencrypted over a network, cannot listen there, or
            cannot follow a feed.
        SetupError: `ros` is set, and rclpy is missing.
        StoreError: The KB cannot be opened, or could not take the last rows of a feed.
    """
    is_local = is_loopback(host) and not behind_tls_proxy
    if not (is_local or tls or behind_tls_proxy):
        raise InputError(
            f"listening on {host} would send the token unencrypted; give --tls-cert and "
            "--tls-key, or say --behind-tls-proxy if a proxy supplies TLS"
        )
    _check_tokens(token, read_token, is_local)
    file, secret = Path(path).absolute(), token or secrets.token_urlsafe(24)
    workers, guard = Workers.of(file), Guard(secret, read_token, is_local=is_local)
    fleet, refits = LiveFleet(workers, stale), Refits(workers)
    feeds = list(_followed(follow, workers.changes, fleet, options))
    feeds += [MqttFeed(mqtt, workers.changes, fleet, options)] if mqtt else []
    feeds += [RosFeed(workers.changes, fleet)] if ros else []
    monitor = Monitor(file, workers, feeds, fleet, refits)
    server = uvicorn.Server(configuration(routes.Routes(workers, guard, monitor), tls))
    with _listening(host, port) as listener, _logging_requests(request_log):
        with KnowledgeBase(path, timezone=timezone) as kb:
            fleet.timezone = kb.timezone.key
        address = f"[{host}]" if ":" in host else host
        url = f"http{'s' * bool(tls)}://{address}:{listener.getsockname()[1]}"
        greeting = [f"Serving {path} at {url}", f"Report: {url}/?key={guard.page_key}"]
        greeting += [f"Time zone: {fleet.timezone}", *([] if token else [f"Token: {secret}"])]
        # uvicorn raises the signal again once it has stopped, which would make the exit unclean.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_run(server, listener, workers, feeds, fleet, refits, greeting))


def _check_tokens(token: str | None, read_token: str | None, is_local: bool) -> None:
    if read_token and read_token == token:
        raise InputError("the read-only token is the same as the one that can change the KB")
    if not is_local and any(t and len(t) < SHORTEST_OPEN_TOKEN for t in (token, read_token)):
        raise InputError(
            f"a token for other machines needs {SHORTEST_OPEN_TOKEN} characters or more"
        )


def _followed(
    follow: Sequence[File], changes: Worker, fleet: LiveFleet, options: Mapping[str, Any]
) -> Iterator[Feed]:
    namesakes = Counter[str]()
    for file in dict.fromkeys(map(Path, follow)):
        if str(file) == "-":
            yield PipeFeed("stdin", changes, fleet, options)
            continue
        if not file.parent.is_dir() or (file.exists() and not file.is_file()):
            raise InputError(
                "is not a plain file in a folder; give a pipe as --follow -", str(file)
            )
        namesakes[file.name] += 1
        number = f" ({namesakes[file.name]})" if namesakes[file.name] > 1 else ""
        yield FileFeed(file.name + number, changes, fleet, file, options)


class _Connection(HttpToolsProtocol):
    """Is closed when idle. uvicorn alone waits for ever for a first or an unfinished request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_client()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.more_body or self.cycle.response_complete:
            self._await_client()

    def _await_client(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )


def configuration(application: Any, tls: tuple[File, File] | None = None) -> uvicorn.Config:
    """How uvicorn is to run an ASGI application."""
    config = uvicorn.Config(
        application,
        http=_Connection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
        ssl_certfile=tls and tls[0],
        ssl_keyfile=tls and tls[1],
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(f"the certificate and its key cannot be used: {error}") from error
    return config


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error


@contextmanager
def _logging_requests(file: File | None) -> Iterator[None]:
    if file is None:
        yield
        return
    try:
        handler = logging.StreamHandler() if file == "-" else WatchedFileHandler(file, "a", "utf-8")
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(file)) from error
    handler.handleError = lambda record: None  # type: ignore[method-assign]  # On a full disk.
    log = routes.request_log
    log.propagate = False
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()


async def _run(
    server: uvicorn.Server,
    listener: socket.socket,
    workers: Workers,
    feeds: Sequence[Feed],
    fleet: LiveFleet,
    refits: Refits,
    greeting: Sequence[str],
) -> None:
    def stop_on_fault(task: asyncio.Task[None]) -> None:
        server.should_exit |= not task.cancelled() and task.exception() is not None

    if feeds:
        await fleet.restore()
    jobs = [*(feed.run() for feed in feeds), fleet.run(), refits.run()]
    tasks = list(map(asyncio.create_task, jobs))
    for task in tasks:
        task.add_done_callback(stop_on_fault)
    try:
        await workers.questions.call("warm_up", {})
        workers.searches.call("warm_up", {})
        for feed in feeds:
            await feed.wait_until_listening()
        _log.info("%s", "\n".join(greeting))
        await server.serve([listener])
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        are_stored = await asyncio.gather(*(feed.finish() for feed in feeds))
        await workers.close()
    for task in tasks:
        with suppress(asyncio.CancelledError):
            task.result()
    if not all(are_stored):
        raise StoreError("the executions above were read but could not be stored; `learn` them")
