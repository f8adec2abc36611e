"""All that the page shows, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...planning.exploration.plan import Plan
from ...records.executions import Value
from ..result import Review
from .executions import ListedExecution, Surroundings
from .fleet import FleetTables
from .site import RouteCosts, SiteDrawing, Whereabouts
from .timelines import Doubt, Timelines


class Prospect(NamedTuple):
    """How a robot is likely to do at a process."""

    score: float
    """What robots are ranked by. With no chance, it is the robot's share of the experience."""
    chance: float | None
    interval: tuple[float, float] | None
    attempts: int
    failures: int
    obstacle: str | None
    """Why it would not be given the process even if it were free."""


class BestChoice(NamedTuple):
    robot: str
    prospect: Prospect
    idle_since: float | None
    """When it last worked, if that is long ago."""


class ProcessProspects(NamedTuple):
    """For one process."""

    robots: Mapping[str, Prospect]
    best: BestChoice | None


class PresentState(NamedTuple):
    """What the KB was last told of a robot."""

    absence: str | None
    """Such as offline or busy."""
    place: str | None
    battery: Value | None
    free_at: float | None


class MapSection(NamedTuple):
    site: SiteDrawing
    roads: RouteCosts | None
    whereabouts: Whereabouts
    plan: Plan | None
    why_no_plan: str


class PolicyDoubts(NamedTuple):
    name: str
    summary: Sequence[str]
    doubts: Sequence[Doubt]
    """The greatest."""
    left_out: int


class SourceRow(NamedTuple):
    name: str
    holds: str
    skipped: int


class PageContent(NamedTuple):
    title: str
    live: bool
    """Whether a service stands behind the page."""
    review: Review
    surroundings: Surroundings | None
    of_findings: Sequence[Sequence[ListedExecution]]
    of_causes: Sequence[Sequence[ListedExecution]]
    keys: Mapping[str, Sequence[Value]]
    """The context that a question may give, with the commonest values of each key."""
    fleet: FleetTables
    states: Mapping[str, PresentState]
    prospects: Mapping[str, ProcessProspects]
    map: MapSection | None
    timelines: Timelines
    policies: Sequence[PolicyDoubts]
    sources: Sequence[SourceRow]
