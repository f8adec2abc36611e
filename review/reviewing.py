"""A whole review of one period."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from .causes import commonest_causes, key_roles
from .failures import failures
from .findings import Found, Inquiry
from .history import Cite, Period, WorkHistory
from .idleness import idleness
from .result import Review, RobotTotals
from .slowdowns import slowdowns
from .totals import totals, totals_by


def review(
    history: WorkHistory,
    period: Period | None,
    cite: Cite,
    excused: Collection[str] = (),
    beforehand: Collection[str] = (),
    afterwards: Collection[str] = (),
) -> tuple[Review, list[Found]]:
    """Find what changed in a period and where it fails.

    Args:
        history: All the executions.
        period: None to review them all, without regard to time.
        cite: Gives the lines of executions.
        excused: The robots that are not expected to work.
        beforehand: The keys that are known to be given before an attempt.
        afterwards: Those that are known only after it.

    Returns:
        The review, and its findings with their executions.
    """
    compared = history.between(*period.with_past) if period else history
    current = history.between(*period) if period else history
    before = history.between(*period.before) if period else history.take(slice(0))
    keys = key_roles(compared, beforehand, afterwards)

    inquiry = Inquiry(compared, period, cite)
    found = failures(inquiry, keys.reasons) + slowdowns(inquiry, keys.reasons)
    found += idleness(compared, period, excused, cite) if period else []
    found.sort(key=lambda of: -of.finding.cost)

    by_robot = (totals_by(of, of.robot, len(history.robots)) for of in (current, before))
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
        totals(current),
        totals(before),
        undated=int(np.isnan(history.time).sum()) if period else 0,
        later=int((history.time >= period.until).sum()) if period else 0,
        suspects=keys.suspects,
        timezone=str(history.zone),
    )
    return whole, found
