"""How the service and the fleet are doing: `/health`, `/status`, `/metrics` and the request log."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..errors import InputError
from ..plain import to_json
from ..review.result import Kind
from .feeds import Feed
from .fleet import LiveFleet
from .guard import WRITING_PATHS
from .jobs import Refits
from .workers import GRACE_SECONDS, MAX_SECONDS, Reply

REVIEW_SECONDS = 10.0
"""The least time between two reviews for `/metrics`. Slow ones are made less often."""
SCRAPE_SECONDS = 5.0
"""How long a scrape waits for a review, before it gives the last one's figures."""

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class FeedStatus(NamedTuple):
    name: str
    age: float
    """The seconds since it last brought anything, or since the service started."""
    is_silent: bool
    """Its age is over `--stale`."""
    error: str | None


class Health(NamedTuple):
    status: Literal["ok", "degraded"]
    reasons: list[str]
    feeds: list[FeedStatus]


class LiveStatus(NamedTuple):
    version: str
    """It changes whenever the KB does."""
    feeds: list[FeedStatus]


class Monitor:
    """Gathers what an operator asks about. It is its own collector for Prometheus."""

    def __init__(self, path: Path, feeds: Sequence[Feed], fleet: LiveFleet, refits: Refits) -> None:
        self._path, self._workers, self._feeds = path, fleet.workers, feeds
        self._fleet, self._refits = fleet, refits
        self._request_log: logging.Handler | None = None
        self._registry = registry = CollectorRegistry()
        requests = Counter("crewlog_requests", "Requests", ["route", "status"], registry=registry)
        seconds = Histogram(
            "crewlog_request_seconds",
            "The time to answer",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._last_change: tuple[float, str | None] = 0, None
        """When a client last asked for one, and why the KB could not be written."""
        self._review: dict[str, Any] | None = None
        self._reviewing: asyncio.Task[None] | None = None
        self._reviewed_version, self._next_review = "", 0.0
        registry.register(self)

    def open_request_log(self, file: str) -> None:
        """Add a line for each request to this file, or with `-` to standard error."""
        try:
            log = logging.StreamHandler() if file == "-" else WatchedFileHandler(file, "a", "utf-8")
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", file) from error
        log.handleError = lambda record: None  # type: ignore[method-assign]  # On a full disk.
        self._request_log = log

    def note_request(
        self, scope: Mapping[str, Any], route: str, role: str, reply: Reply, seconds: float
    ) -> None:
        """Neither the body nor the query is logged, since they may hold data or a key."""
        self._requests(route, reply.status).inc()
        self._seconds(route).observe(seconds)
        if route in WRITING_PATHS and reply.status in (200, 503):
            self._last_change = time.monotonic(), reply.error
        if self._request_log:
            line = {
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "client": scope["client"] and scope["client"][0],
                "role": role,
                "method": scope["method"],
                "path": scope["path"][:200],
                "status": reply.status,
                "seconds": round(seconds, 6),
            }
            with suppress(OSError):  # After a rotation, the new file may be impossible to make.
                self._request_log.handle(logging.makeLogRecord({"msg": to_json(line)}))

    def health(self) -> Health:
        errors = {job.name: job.error for job in (*self._feeds, self._fleet, self._refits)}
        if time.monotonic() < self._last_change[0] + GRACE_SECONDS:
            errors["the last change"] = self._last_change[1]
        reasons = [
            error if error.startswith(name) else f"{name}: {error}"
            for name, error in errors.items()
            if error
        ]
        return Health("degraded" if reasons else "ok", reasons, self._feed_statuses())

    def status(self) -> LiveStatus:
        return LiveStatus(self._version(), self._feed_statuses())

    async def metrics(self) -> bytes:
        is_due = time.monotonic() >= self._next_review and self._version() != self._reviewed_version
        if is_due and (self._reviewing is None or self._reviewing.done()):
            self._reviewing = asyncio.create_task(self._review_again())
            await asyncio.wait([self._reviewing], timeout=SCRAPE_SECONDS)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        is_degraded = self.health().status != "ok"
        yield GaugeMetricFamily("crewlog_degraded", "1 while /health is 503", is_degraded)
        feeds, refits, now = {of.name: of for of in self._feeds}, self._refits, time.monotonic()
        for name, about, value in (
            ("up", "0 while it is failing", lambda feed: not feed.error),
            ("age_seconds", "Since it last brought anything", lambda feed: now - feed.heard),
            ("waiting", "Executions that are read but not stored", lambda feed: feed.waiting),
            ("remarks_total", "Rows skipped, and other remarks", lambda feed: feed.remark_count),
        ):
            yield _family(f"feed_{name}", about, "feed", {n: value(f) for n, f in feeds.items()})
        yield _family("refits_total", "Refits", "result", refits.results)
        yield GaugeMetricFamily("crewlog_refit_seconds", "How long the last took", refits.seconds)
        if self._review:
            yield from _review_metrics(self._review)

    def _feed_statuses(self) -> list[FeedStatus]:
        ages = ((feed, round(time.monotonic() - feed.heard, 3)) for feed in self._feeds)
        return [FeedStatus(of.name, age, age > self._fleet.stale, of.error) for of, age in ages]

    def _version(self) -> str:
        try:
            file = self._path.stat()
        except OSError:
            return "missing"
        return f"{file.st_mtime_ns:x}-{file.st_size:x}"

    async def _review_again(self) -> None:
        started, version = time.monotonic(), self._version()
        reply = await self._workers.reports.request("review", {}, MAX_SECONDS)
        self._review = reply.value if reply.status == 200 else None
        self._reviewed_version = version if self._review else ""
        self._next_review = started + max(REVIEW_SECONDS, 10 * (time.monotonic() - started))


def _review_metrics(review: dict[str, Any]) -> Iterator[Metric]:
    totals = {each["robot"]: each["period"] for each in review["robots"]}
    executions = {robot: of["executions"] for robot, of in totals.items()}
    rates = {
        robot: of["failed"] / decided
        for robot, of in totals.items()
        if (decided := of["failed"] + of["succeeded"])
    }
    found = [finding["kind"] for finding in review["findings"] if finding["until"] is None]
    kinds = {kind: found.count(kind) for kind in get_args(Kind) if kind != "better"}
    yield _family("executions", "In the week that `review` covers", "robot", executions)
    yield _family("failure_ratio", "Of those with an outcome", "robot", rates)
    yield _family("open_findings", "Troubles that have not ended", "kind", kinds)


def _family(name: str, about: str, label: str, values: dict[str, Any]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"crewlog_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
