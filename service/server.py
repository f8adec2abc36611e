"""Starting and stopping the service."""

from __future__ import annotations

import asyncio
import logging
import os
import secrets
import signal
import socket
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import InputError, StoreError
from ..kb.knowledge_base import KnowledgeBase
from .feeds import GATHER_SECONDS, Feed, PipeFeed
from .file_feed import FileFeed
from .fleet import LiveFleet
from .guard import Guard, is_loopback
from .jobs import Refits
from .monitoring import Monitor
from .mqtt_feed import MqttFeed
from .ros_feed import RosFeed
from .routes import Routes
from .workers import GRACE_SECONDS, Workers

MAX_CONNECTIONS = 1000
IDLE_SECONDS = 30
"""How long a connection may be silent while none of its requests is being answered."""

_log = logging.getLogger(__name__)


class ServeOptions(NamedTuple):
    """The options of `crewlog serve`, which says what each means."""

    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    behind_tls_proxy: bool
    request_log: str | None
    timezone: str | None
    follow: Sequence[str]
    mqtt: str | None
    topic: Sequence[str]
    ros: bool
    stale: float


def serve(path: str, settings: ServeOptions, options: Mapping[str, Any]) -> None:
    """Serve a KB until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        path: The KB's file, which is made if it is missing.
        settings: Where to listen, and what to follow. Secrets come from the environment.
        options: How to read what is followed, as for `learn`.

    Raises:
        InputError: It would send a token unencrypted over a network, cannot listen there, or
            cannot follow a feed.
        SetupError: `ros` is set, and rclpy is missing.
        StoreError: The KB cannot be opened, or could not take the last rows of a feed.
    """
    given_token, file = os.environ.get("CREWLOG_TOKEN"), Path(path).absolute()
    token = given_token or secrets.token_urlsafe(24)
    is_local = is_loopback(settings.host) and not settings.behind_tls_proxy
    if not (is_local or settings.tls_cert or settings.behind_tls_proxy):
        raise InputError(
            f"listening on {settings.host} would send the token unencrypted; give --tls-cert and "
            "--tls-key, or say --behind-tls-proxy if a proxy supplies TLS"
        )
    guard = Guard(token, os.environ.get("CREWLOG_READ_TOKEN"), is_local=is_local)
    workers = Workers.of(file)
    fleet, refits = LiveFleet(workers, settings.stale), Refits(workers)
    feeds = list(_feeds(file, settings, fleet, options))
    monitor = Monitor(file, feeds, fleet, refits)
    routes = Routes(workers, guard, monitor)
    server = uvicorn.Server(configuration(routes, settings.tls_cert, settings.tls_key))
    with _listening(settings.host, settings.port) as listener:
        if settings.request_log:
            monitor.open_request_log(settings.request_log)
        with KnowledgeBase(path, timezone=settings.timezone) as kb:
            fleet.timezone = kb.timezone.key
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"{'https' if settings.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
        greeting = f"Serving {path} at {url}\nReport: {url}/?key={guard.page_key}"
        greeting += f"\nTime zone: {fleet.timezone}" + ("" if given_token else f"\nToken: {token}")
        # uvicorn raises the signal again once it has stopped, which would make the exit unclean.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_run(server, listener, feeds, fleet, refits, greeting))


def _feeds(
    kb: Path, settings: ServeOptions, fleet: LiveFleet, options: Mapping[str, Any]
) -> Iterator[Feed]:
    namesakes = Counter[str]()
    for file in dict.fromkeys(map(Path, settings.follow)):
        if str(file) == "-":
            yield PipeFeed("stdin", fleet, options)
            continue
        if not file.parent.is_dir() or (file.exists() and not file.is_file()):
            raise InputError(
                "is not a plain file in a folder; give a pipe as --follow -", str(file)
            )
        namesakes[file.name] += 1
        number = f" ({namesakes[file.name]})" if namesakes[file.name] > 1 else ""
        yield FileFeed(file.name + number, file, fleet, options)
    if settings.mqtt is not None:
        yield MqttFeed(settings.mqtt, settings.topic, kb, fleet, options)
    if settings.ros:
        yield RosFeed(fleet)


class _TimedHttp(HttpToolsProtocol):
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


def configuration(
    application: Any, certificate: str | None = None, key: str | None = None
) -> uvicorn.Config:
    """How uvicorn is to run an ASGI application."""
    config = uvicorn.Config(
        application,
        http=_TimedHttp,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
        ssl_certfile=certificate,
        ssl_keyfile=key,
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


async def _run(
    server: uvicorn.Server,
    listener: socket.socket,
    feeds: Sequence[Feed],
    fleet: LiveFleet,
    refits: Refits,
    greeting: str,
) -> None:
    def stop_on_fault(task: asyncio.Task[None]) -> None:
        server.should_exit |= not task.cancelled() and task.exception() is not None

    workers = fleet.workers
    if feeds:
        await fleet.restore()
    tasks = [asyncio.create_task(job.run()) for job in (*feeds, fleet, refits)]
    for task in tasks:
        task.add_done_callback(stop_on_fault)
    try:
        await workers.questions.call("warm_up")
        workers.searches.call("warm_up")
        while not (server.should_exit or all(feed.is_ready for feed in feeds)):
            await asyncio.sleep(GATHER_SECONDS)
        _log.info("%s", greeting)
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
