"""A whole review of one period."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..records.executions import CASE
from .causes import commonest_causes, key_roles
from .failures import failures
from .findings import Found, Inquiry
from .history import Cite, Period, WorkHistory
from .idleness import idleness
from .result import Review, RobotTotals
from .slowdowns import slowdowns


class Reviewed(NamedTuple):
    review: Review
    found: list[Found]
    """The review's findings, with their executions."""
    history: WorkHistory
    excused: Collection[str]
    effects: set[str]
    """The keys that say how an attempt failed, or may be an effect of that."""


def review(
    history: WorkHistory,
    period: Period | None,
    cite: Cite,
    excused: Collection[str] = (),
    beforehand: Collection[str] = (),
    afterwards: Collection[str] = (),
) -> Reviewed:
    """Find what changed in a period and where it fails.

    Args:
        history: All the executions.
        period: None to review them all, without regard to time.
        cite: Gives the lines of executions.
        excused: The robots that are not expected to work.
        beforehand: The keys that are known to be given before an attempt.
        afterwards: Those that are known only after it.
    """
    compared, current = history.during(period and period.with_past), history.during(period)
    before = history.during(period.before) if period else history.take(slice(0))
    keys = key_roles(compared, beforehand, afterwards)
    scanned = compared.with_keys(key for key in history.context if key in (*keys.reasons, CASE))
    inquiry = Inquiry(scanned, period, cite)
    found = failures(inquiry) + slowdowns(inquiry)
    found += idleness(inquiry, period, excused) if period else []
    found.sort(key=lambda of: -of.finding.cost)

    by_robot = (of.totals_by(of.robot, len(history.robots)) for of in (current, before))
    robots = [
        RobotTotals(robot, now, then)
        for robot, now, then in zip(history.robots, *by_robot, strict=True)
        if now.executions or then.executions or robot not in excused
    ]
    robots.sort(key=lambda of: (-of.period.failed, -of.period.executions, of.robot))
    whole = Review(
        period.since if period else None,
        period.until if period else None,
        [of.finding for of in found],
        commonest_causes(current, keys.causes, cite),
        robots,
        current.totals(),
        before.totals(),
        undated=int(np.isnan(history.time).sum()) if period else 0,
        later=int((history.time >= period.until).sum()) if period else 0,
        suspects=keys.suspects,
        timezone=str(history.zone),
    )
    effects = {*keys.causes, *(suspect.key for suspect in keys.suspects)}
    return Reviewed(whole, found, history, excused, effects)
