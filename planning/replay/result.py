"""What `replay` answers."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...records.times import readable, zone_named
from ...tabulation import counted, tabulated

Against = Literal["logged", "nearest"]

POOR_FIT = 0.1
"""A check fails if it is off by more than this share."""


class Figures(NamedTuple):
    """What a period's jobs add up to. In a replay, counts are expected values."""

    jobs: int
    """Those that some robot took."""
    done: float
    """Those whose last try did not fail."""
    failures: float
    wait: float
    """The seconds from each job's release to its first start, in all."""
    busy: float
    """The seconds of all tries, without the trips to them."""
    on_time: float | None
    """Of the jobs that have a deadline, the share that was done by then."""


class Saving(NamedTuple):
    """Above 0 is better: fewer failures and seconds, or more jobs done and on time."""

    estimate: float
    low: float
    high: float
    """The true saving lies between `low` and `high` nine times in ten."""

    @property
    def verdict(self) -> str:
        if self.low > 0 or self.high < 0:
            return "better" if self.low > 0 else "worse"
        return "the same" if self.low == self.high else "not shown to differ"


class Savings(NamedTuple):
    jobs: Saving
    done: Saving
    failures: Saving
    wait: Saving
    busy: Saving
    on_time: Saving | None


class SavedByFinding(NamedTuple):
    finding: str | None
    """The headline of one of the review's findings; None for all else."""
    failures: float


@dataclass(frozen=True)
class Replay:
    """A past period as it was, and as it would have been. It prints as a table."""

    since: float
    until: float
    timezone: str
    against: Against
    changes: list[str]
    """How the proposed fleet or its work differs from the logged one."""
    observed: Figures
    baseline: Figures
    proposed: Figures
    saved: Savings
    by_finding: list[SavedByFinding]
    """The failures saved, by where. They add up to `saved.failures.estimate`."""
    expected_failures: float
    """Of the logged tries, by the estimate before it is corrected. A check beside `observed`."""
    unsupported: float
    """The share of crewlog's choices for which the log has no like case."""
    assumptions: list[str]
    """What was assumed for each thing that the log lacks."""
    has_durations: bool
    """If not, `busy` and `on_time` rest on a stand-in, and are not printed."""

    def __str__(self) -> str:
        since, until = (
            readable(round(t), zone_named(self.timezone)) for t in (self.since, self.until)
        )
        changes = "".join(f", {change}" for change in self.changes)
        lines = [f"{counted(self.observed.jobs, 'job')} from {since} to {until}{changes}", ""]
        baseline = "as logged" if self.against == "logged" else "nearest robot"
        header = ["", "observed", baseline, "crewlog", "gain", "90% interval", "so it is"]
        lines += [tabulated(header, self._rows()), ""]
        if len(self.by_finding) > 1 and self.saved.failures.low > 0:
            rows = [(round(saved), where or "All else") for where, saved in self.by_finding]
            lines += [tabulated(["failures saved", "where"], rows), ""]
        notes = [*self._rates(), *self._checks(), *self.assumptions]
        return "\n".join(
            lines + [textwrap.fill(f"- {n}", 100, subsequent_indent="  ") for n in notes]
        )

    def _rows(self) -> list[list[str]]:
        longest = max(self.observed.busy, self.proposed.wait)
        unit, seconds = ("hours", 3600) if longest >= 36000 else ("minutes", 60)
        forms: dict[str, tuple[str, Callable[[float], str]]] = {
            "done": ("jobs done", lambda count: f"{round(count):,}"),
            "failures": ("failures", lambda count: f"{round(count):,}"),
            "wait": (f"{unit} of waiting", lambda time: f"{round(time / seconds, 1) + 0:,}"),
            "busy": (f"{unit} of work", lambda time: f"{round(time / seconds, 1) + 0:,}"),
            "on_time": ("on time", lambda share: f"{round(share, 3) + 0:.1%}"),
        }
        jobs, done, failures, *_ = self.observed
        if done == jobs - failures and jobs == self.proposed.jobs:
            del forms["done"]  # With no retries, it would show the failures' gain twice.
        if not self.has_durations:
            del forms["busy"], forms["on_time"]
        rows = []
        for name, (label, shown) in forms.items():
            if saved := getattr(self.saved, name):
                sides = self.observed, self.baseline, self.proposed
                figures = [*(getattr(side, name) for side in sides), saved.estimate]
                interval = f"{shown(saved.low)} to {shown(saved.high)}"
                rows.append([label, *(shown(f).rjust(8) for f in figures), interval, saved.verdict])
        return rows

    def _rates(self) -> Iterator[str]:
        """Totals of different numbers of jobs are hard to compare."""
        if self.proposed.jobs not in (0, self.baseline.jobs) and self.baseline.jobs:
            after, before = (
                f"{100 * of.failures / of.jobs:.1f} failures and "
                f"{100 * of.wait / 60 / of.jobs:,.0f} minutes"
                for of in (self.proposed, self.baseline)
            )
            yield (
                f"crewlog's totals are of {counted(self.proposed.jobs, 'job')}. Per 100 jobs it "
                f"has {after} of waiting, and the baseline {before}."
            )

    def _checks(self) -> Iterator[str]:
        expected, real = self.expected_failures, self.observed.failures
        fits = abs(expected - real) <= max(POOR_FIT * real, 2 * math.sqrt(real + 1))
        yield (
            f"{'Check passed' if fits else 'Beware'}: of the logged tries, the replay's model "
            f"expects {expected:,.0f} to fail, and {real:,.0f} did."
        )
        yield (
            f"{'Check passed' if self.unsupported <= POOR_FIT else 'Beware'}: the log shows the "
            f"like of {1 - self.unsupported:.0%} of crewlog's choices."
        )
        pairs = zip(Figures._fields, self.observed, self.baseline, strict=True)
        if missed := [name for name, a, b in pairs if a and abs(a - (b or 0)) > POOR_FIT * a]:
            yield f"Beware: the baseline is over a tenth off the observed {', '.join(missed)}."
