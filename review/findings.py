"""What all findings share: their words, their executions, and how their costs are kept apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..records.arrays import Flags, Positions
from ..records.executions import Floats
from .history import Cite, Period, WorkHistory
from .result import LINES_CITED, Finding, Kind, Totals
from .subjects import Subject
from .totals import totals
from .wording import listing, moment, percent

MIN_ODDS_RATIO = 1.5
"""A smaller difference is not worth a reader's time, however sure it is."""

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

    def totals(self, flags: Flags) -> Totals:
        return totals(self.history, flags)

    def like(self, flags: Flags) -> Flags:
        """All the work of the same robots at the same processes."""
        return np.isin(self.history.pair, np.unique(self.history.pair[flags]))

    def robots_of(self, subject: Subject) -> list[str]:
        """Those that it names, or else all that did such work at the time."""
        if subject.robots is not None:
            return list(subject.robots)
        history = self.history
        working = Subject().during(subject.since, subject.until).holds(history)
        working &= np.isin(history.process, np.unique(history.process[subject.holds(history)]))
        return sorted(history.robots[robot] for robot in np.unique(history.robot[working]).tolist())

    def headline(self, subject: Subject, these: Subject, verbs: tuple[str, str]) -> str:
        """`verbs` say it of one robot and of several."""
        robots, since, until = self.robots_of(these), subject.since, subject.until
        is_everyone = subject.robots is None and len(robots) > _FEW_ROBOTS
        words = ["Robots across the fleet" if is_everyone else listing(robots)]
        words += [verbs[len(robots) > 1], subject.circumstances]
        if since is not None:
            words += ["since" if until is None else "from", moment(since, self.history.zone)]
        if until is not None:
            words += ["until" if since is None else "to", moment(until, self.history.zone)]
        return " ".join(filter(None, words))

    def found(
        self,
        kind: Kind,
        subject: Subject,
        these: Subject,
        *,
        others: Totals,
        headline: str,
        detail: str,
        losses: Floats,
        rule: str | None = None,
    ) -> Found:
        """A finding about a subject.

        Args:
            kind: Its kind.
            subject: What it is about, with the times at which that began and ended.
            these: The part of the subject that is counted.
            others: What that is compared with.
            headline: What it is, in words.
            detail: Its figures, in words.
            losses: What each of the history's executions would cost, or NaN if it cannot be judged.
            rule: What would avoid it.
        """
        history = self.history
        these = these.within(*self.period.with_past) if self.period else these
        flags, is_judged = these.holds(history), ~np.isnan(losses)
        charged = self.in_period(these).holds(history) & is_judged
        shows = history.failed == (kind in ("worse", "context"))
        shown = history.row[flags & shows & is_judged][::-1][:LINES_CITED]
        finding = Finding(
            kind,
            self.robots_of(these),
            subject.process,
            dict(subject.context),
            subject.since,
            subject.until,
            cost=round(float(losses[charged].sum()), 1),
            headline=headline,
            detail=detail,
            these=self.totals(flags),
            others=others,
            lines=self.cite(shown),
            goal=these.goal(),
            rule=rule,
        )
        return Found(finding, shown, history.row[charged], losses[charged])


def apart(found: Iterable[Found]) -> Iterator[Found]:
    """Charge each execution to the gravest finding that covers it, and drop the repeats."""
    taken = np.zeros(0, np.intp)
    for one in sorted(
        (of for of in found if of.losses.sum() > 0), key=lambda of: -of.losses.mean()
    ):
        is_own = ~np.isin(one.charged, taken)
        charged, losses = one.charged[is_own], one.losses[is_own]
        if losses.sum() > _OWN_SHARE * one.losses.sum():
            taken = np.append(taken, charged)
            cost = round(float(losses.sum()), 1)
            yield Found(one.finding._replace(cost=cost), one.shown, charged, losses)


def is_worse(these: Totals, others: Totals, odds_ratio: float = MIN_ODDS_RATIO) -> bool:
    return these.failed * others.succeeded > odds_ratio * others.failed * these.succeeded


def compared(these: Totals, others: Totals) -> str:
    """Two failure rates in words, to be followed by what the others are."""
    rates = (percent(of.failed, of.decided) for of in (these, others))
    return "{:,} of {:,} ({}) failed, against {} of {:,}".format(
        these.failed, these.decided, *rates, others.decided
    )
