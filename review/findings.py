"""What all findings share: their words, their executions, and how their costs are kept apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..records.arrays import Flags, Positions
from ..records.executions import Floats
from .history import Cite, Period, Totals, WorkHistory, alike
from .result import LINES_CITED, Finding, Kind
from .subjects import Subject
from .wording import listing, moment

_FEW_ROBOTS = 3
_OWN_SHARE = 0.25
"""A finding left with less of its cost by graver ones only repeats them."""


class Found(NamedTuple):
    """A finding with its executions, each by the history's `row`."""

    finding: Finding
    shown: Positions
    """The latest that show it."""
    charged: Positions
    """Those of the period on which its cost rests."""
    losses: Floats
    """What each of those cost."""


class Inquiry(NamedTuple):
    """The executions among which findings are sought: the period's, and those before it."""

    history: WorkHistory
    period: Period | None
    cite: Cite

    def in_period(self, subject: Subject) -> Subject:
        return subject.within(*self.period) if self.period else subject

    def first_of(self, history: WorkHistory) -> int:
        """Where the period begins among some of the executions."""
        return int(np.searchsorted(history.time, self.period.since)) if self.period else 0

    def robots_of(self, subject: Subject) -> list[str]:
        """Those that it names, or else all that did such work at the time."""
        if subject.robots is not None:
            return list(subject.robots)
        history = self.history
        working = Subject().during(subject.since, subject.until).holds(history)
        working &= alike(history.process, subject.holds(history))
        return sorted(history.robots[robot] for robot in np.unique(history.robot[working]).tolist())

    def found(
        self,
        kind: Kind,
        subject: Subject,
        these: Subject,
        *,
        others: Totals,
        headline: tuple[str, str] | str,
        detail: str,
        losses: Floats | None = None,
        rule: str | None = None,
        shown: Flags | None = None,
    ) -> Found:
        """A finding about a subject.

        Args:
            kind: Its kind.
            subject: What it is about, with the times at which that began and ended.
            these: The part of the subject that is counted.
            others: What that is compared with.
            headline: What it is in words, or the verbs that say it of one robot and of several.
            detail: Its figures, in words.
            losses: What each of the history's executions would cost, or NaN if it cannot be judged.
                By default, how much more it failed than `others`.
            rule: What would avoid it.
            shown: The executions that show it, if they are not among `these`.
        """
        history, robots = self.history, self.robots_of(these)
        if losses is None:
            losses = np.where(history.decided, history.failed - (others.failure_rate or 0), np.nan)
        these = these.within(*self.period.with_past) if self.period else these
        flags, is_judged = these.holds(history), ~np.isnan(losses)
        charged = self.in_period(these).holds(history) & is_judged
        if shown is None:
            shown = flags & is_judged & (history.failed == (kind in ("worse", "context")))
        latest = history.row[shown][::-1][:LINES_CITED]
        finding = Finding(
            kind,
            robots,
            subject.process,
            dict(subject.context),
            subject.since,
            subject.until,
            cost=round(float(losses[charged].sum()), 1),
            headline=headline
            if isinstance(headline, str)
            else self._said(subject, robots, headline),
            detail=detail,
            these=history.totals(flags),
            others=others,
            lines=self.cite(latest),
            goal=these.goal(),
            rule=rule,
        )
        return Found(finding, latest, history.row[charged], losses[charged])

    def _said(self, subject: Subject, robots: list[str], verbs: tuple[str, str]) -> str:
        since, until = subject.since, subject.until
        is_everyone = subject.robots is None and len(robots) > _FEW_ROBOTS
        words = ["Robots across the fleet" if is_everyone else listing(robots)]
        words += [verbs[len(robots) > 1], subject.circumstances]
        if since is not None:
            words += ["since" if until is None else "from", moment(since, self.history.zone)]
        if until is not None:
            words += ["until" if since is None else "to", moment(until, self.history.zone)]
        return " ".join(filter(None, words))


def apart(found: Iterable[Found | None]) -> Iterator[Found]:
    """Charge each execution to the gravest finding that covers it, and drop the repeats."""
    taken, costly = np.zeros(0, np.intp), (of for of in found if of and of.losses.sum() > 0)
    for one in sorted(costly, key=lambda of: -of.losses.mean()):
        is_own = ~np.isin(one.charged, taken)
        if (cost := float(one.losses[is_own].sum())) > _OWN_SHARE * one.losses.sum():
            taken = np.append(taken, one.charged)
            yield one._replace(finding=one.finding._replace(cost=round(cost, 1)))
