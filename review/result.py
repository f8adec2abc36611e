"""What `review` answers."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..records.evidence import EARLIEST_DATE
from ..records.executions import Value
from ..records.times import zone_named
from ..tabulation import counted, tabulated
from .history import Period, Totals
from .wording import citations, moment, percent, share, span

Kind = Literal["worse", "better", "slower", "context", "idle"]
Condition = list[Value] | dict[str, float]
"""Some values, or a range with a `min`, a `max` or both, which are part of it."""

LINES_CITED = 20
_LINES_PRINTED = 3


class Finding(NamedTuple):
    """Something in the period that chance does not explain."""

    kind: Kind
    robots: list[str]
    process: str | None
    """None if it is not confined to one."""
    context: dict[str, Condition]
    """All of these hold."""
    since: float | None
    """When it began, if that is known."""
    until: float | None
    """When it ended, if it has."""
    cost: float
    """The executions' worth of work that it lost in the period, or if negative, gained.

    An execution that several findings cover is charged to the gravest.
    """
    headline: str
    detail: str
    these: Totals
    """Of the executions concerned."""
    others: Totals
    """Of those with which they are compared."""
    lines: list[str]
    """The file and line of the latest executions that show it."""
    goal: str
    """A Prolog goal whose solutions `E` are the executions concerned."""
    rule: str | None
    """A `cannot/3` clause to tell, where keeping some robots from some work would help."""

    @property
    def toll(self) -> str:
        """The cost in words, where it is a number of failures."""
        if self.kind == "slower" or abs(self.cost) < 1:
            return ""
        failures = counted(round(abs(self.cost)), "failure")
        return f"It {'cost' if self.cost > 0 else 'saved'} about {failures} in this period."

    def __str__(self) -> str:
        return f"{self.headline}. {self.detail} {self.toll}".strip()


class Cause(NamedTuple):
    key: str
    value: Value
    failures: int
    lines: list[str]


class Suspect(NamedTuple):
    """A key that nearly separates the failures from the successes, and may be their effect."""

    key: str
    detail: str

    @property
    def remedy(self) -> str:
        return (
            f"If it is known only after an attempt, say --afterwards {self.key}. "
            f"If it is known before, --beforehand {self.key} lets it be a finding."
        )


class RobotTotals(NamedTuple):
    robot: str
    period: Totals
    before: Totals


class Review(NamedTuple):
    """A period's findings, most costly first, and its totals beside those of the period before."""

    since: float | None
    """None if the executions have no times, and all were reviewed."""
    until: float | None
    findings: list[Finding]
    causes: list[Cause]
    robots: list[RobotTotals]
    """Those with the most failures first."""
    period: Totals
    before: Totals
    undated: int
    """How many executions were left out for having no time."""
    later: int
    """How many started after the period."""
    suspects: list[Suspect]
    timezone: str
    """The zone of the dates in words."""

    @property
    def span(self) -> Period | None:
        return None if self.since is None or self.until is None else Period(self.since, self.until)

    @property
    def dates(self) -> str:
        if self.since is None or self.until is None:
            return "All executions, with no dates"
        since, until = (
            moment(time, zone_named(self.timezone)) for time in (self.since, self.until)
        )
        zone = self.timezone.removeprefix("Etc/")
        clock = zone if self.until > EARLIEST_DATE else "on the log's clock"
        return f"{since} to {until} {clock}"

    @property
    def verdict(self) -> str:
        """What to say if there are no findings."""
        if not self.period.executions:
            return "There are no executions to review."
        if not self.period.decided:
            return (
                "Nothing stands out. No outcomes were reported, so failures cannot be looked for."
            )
        return "Nothing stands out from chance."

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        totals = [self.dates, _in_words(self.period) + "."]
        if self.before.executions:
            totals.append(f"The period before: {_in_words(self.before)}.")
        if self.undated:
            totals.append(f"Left out for having no time: {counted(self.undated, 'execution')}.")
        if self.later:
            totals.append(f"After this period: {counted(self.later, 'execution')}.")
        yield "\n".join(totals)
        for number, finding in enumerate(self.findings, 1):
            lines = textwrap.wrap(_printable(f"{finding.detail} {finding.toll}"), 96)
            lines += [_printable("See " + _cited(finding.lines))] * bool(finding.lines)
            if finding.rule:
                lines += [
                    "To avoid it, tell:",
                    *("  " + _printable(of) for of in finding.rule.split("\n")),
                ]
            yield "\n   ".join([f"{number}. {_printable(finding.headline)}", *lines])
        if not self.findings:
            yield self.verdict
        for suspect in self.suspects:
            words = f"Perhaps an effect of failing: {suspect.detail} {suspect.remedy}"
            yield textwrap.fill(_printable(words), 99, break_on_hyphens=False)
        if self.causes:
            rows = [(f"{c.key}: {c.value}", c.failures, _cited(c.lines)) for c in self.causes]
            yield tabulated(("commonest causes", "failures", "see"), rows)
        if self.robots:
            yield self._table()

    def _table(self) -> str:
        header = ["robot", "executions", "failed", "rate", "at work"]
        rows = [[robot, *_cells(period)] for robot, period, _ in self.robots]
        if self.before.executions:
            header += ["executions before", "rate before"]
            for row, (_, _, before) in zip(rows, self.robots, strict=True):
                row += _cells(before)[::2]
        return tabulated(header, rows)


def _cells(totals: Totals) -> list[object]:
    rate = percent(totals.failed, totals.decided).rjust(4) if totals.decided else None
    seconds = None if totals.seconds is None else span(totals.seconds)
    return [totals.executions, totals.failed if totals.decided else None, rate, seconds]


def _in_words(totals: Totals) -> str:
    executions = counted(totals.executions, "execution")
    if not totals.decided:
        return executions
    if totals.decided < totals.executions:
        failed = share(totals.failed, totals.decided)
        return f"{executions}; of those with an outcome, {failed} failed"
    rate = percent(totals.failed, totals.decided)
    return f"{executions}, of which {totals.failed:,} failed ({rate})"


def _cited(lines: list[str]) -> str:
    return citations(lines[:_LINES_PRINTED])


def _printable(text: str) -> str:
    """Without the control characters by which a name could take over a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
