"""The HTTP routes, as an ASGI application: `POST` for each operation, and a few pages to `GET`."""

from __future__ import annotations

import html
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from .guard import Guard, Role
from .monitoring import Monitor
from .openapi import description
from .operations import OPERATIONS
from .workers import MAX_SECONDS, Reply, Workers

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]

MAX_BODY = 8 << 20
"""Bytes in a request."""

_HTML = "text/html; charset=utf-8"
_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))
_PAGE_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
        b"img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"referrer-policy", b"same-origin"),
)
_STATUS_HEADERS = {401: (b"www-authenticate", b"Bearer"), 503: (b"retry-after", b"1")}
_TOO_LONG = Reply.refusal(413, f"a request may have at most {MAX_BODY >> 20} MB", "LimitError")
_METHODS = dict.fromkeys(("/", "/health", "/metrics", "/openapi.json", "/status"), "GET")
_METHODS |= {f"/{name}": "POST" for name in OPERATIONS}


class Routes:
    """Answers, counts and logs each request."""

    def __init__(self, workers: Workers, guard: Guard, monitor: Monitor) -> None:
        self._workers, self._guard, self._monitor = workers, guard, monitor

    async def __call__(
        self, scope: Message, receive: Receive, send: Callable[[Message], Awaitable[None]]
    ) -> None:
        started, path, headers = time.perf_counter(), scope["path"], dict(scope["headers"])
        query = dict(parse_qsl(scope["query_string"].decode("latin-1"))) if path == "/" else {}
        role = self._guard.role(headers, query.get("key", ""))
        reply = self._guard.refusal(role, path, headers) or _refusal(scope["method"], path, headers)
        reply = reply or await self._answer(path, query, receive)
        if path == "/" and reply.status != 200:
            reply = self._problem_page(reply, role)
        fields = _response_headers(reply, path)
        await send({"type": "http.response.start", "status": reply.status, "headers": fields})
        await send({"type": "http.response.body", "body": reply.body})
        route, seconds = path if path in _METHODS else "", time.perf_counter() - started
        self._monitor.note_request(scope, route, role, reply, seconds)

    async def _answer(self, path: str, query: Mapping[str, str], receive: Receive) -> Reply:
        match path:
            case "/":
                return await self._report(query)
            case "/health":
                health = self._monitor.health()
                return Reply.of(health, 200 if health.status == "ok" else 503)
            case "/status":
                return Reply.of(self._monitor.status())
            case "/metrics":
                return Reply(200, await self._monitor.metrics(), (), CONTENT_TYPE_PLAIN_0_0_4)
            case "/openapi.json":
                return Reply.of(description())
        body = bytearray()  # It is JSON, whatever `curl -d` calls it.
        while (message := await receive())["type"] == "http.request":
            body += message["body"]
            if len(body) > MAX_BODY:
                return _TOO_LONG
            if not message["more_body"]:
                return await OPERATIONS[path[1:]].call(self._workers, bytes(body))
        return Reply.refusal(400, "the connection was closed")

    async def _report(self, query: Mapping[str, str]) -> Reply:
        period = {end: query[end] for end in ("since", "until") if end in query}
        arguments = {**period, "live": True}
        reply = await self._workers.reports.request("report", arguments, MAX_SECONDS)
        return Reply(200, reply.value.encode(), (), _HTML) if reply.status == 200 else reply

    def _problem_page(self, refusal: Reply, role: Role) -> Reply:
        cause = html.escape(refusal.error or "")
        if role == "stranger":
            cause = (
                "This link's key is not the service's. Open the Report link that crewlog serve "
                "printed. With CREWLOG_TOKEN set, links stay valid when it restarts."
            )
        link = f'<p><a href="?key={self._guard.page_key}">Back to the report</a></p>'
        page = (
            '<!doctype html><html lang="en"><title>crewlog</title><main><h1>No report</h1>'
            f'<p id="problem">{cause}</p>{link * (role == "page")}</main></html>'
        )
        return Reply(refusal.status, page.encode(errors="replace"), (), _HTML)


def _refusal(method: str, path: str, headers: Mapping[bytes, bytes]) -> Reply | None:
    if path not in _METHODS:
        return Reply.refusal(404, "Not Found; GET /openapi.json lists the routes")
    if method.replace("HEAD", "GET") != _METHODS[path]:
        return Reply.refusal(405, f"this route takes {_METHODS[path]}")
    return _TOO_LONG if int(headers.get(b"content-length", 0)) > MAX_BODY else None


def _response_headers(reply: Reply, path: str) -> list[tuple[bytes, bytes]]:
    headers = [
        (b"content-type", reply.media_type.encode()),
        (b"content-length", b"%d" % len(reply.body)),
        *_HEADERS,
    ]
    if reply.warnings:
        headers.append((b"crewlog-warning", ascii("; ".join(reply.warnings)[:2000])[1:-1].encode()))
    if reply.status in _STATUS_HEADERS:
        headers.append(_STATUS_HEADERS[reply.status])
    if reply.status == 405:
        headers.append((b"allow", _METHODS[path].encode()))
    if reply.media_type == _HTML:
        headers += _PAGE_HEADERS
    return headers
