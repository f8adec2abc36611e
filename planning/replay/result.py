"""What `replay` answers."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...records.times import readable, zone_named
from ...tabulation import counted, tabulated

Against = Literal["logged", "nearest"]

POOR_FIT = 0.1
"""A baseline that misses an observed figure by more than this share is pointed out."""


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

    def __str__(self) -> str:
        since, until = (
            readable(round(t), zone_named(self.timezone)) for t in (self.since, self.until)
        )
        changes = "".join(f", {change}" for change in self.changes)
        lines = [f"{counted(self.observed.jobs, 'job')} from {since} to {until}{changes}", ""]
        baseline = "as logged" if self.against == "logged" else "nearest robot"
        header = ["", "observed", baseline, "crewlog", "gain", "90% interval"]
        lines += [tabulated(header, self._rows()), ""]
        if len(self.by_finding) > 1:
            rows = [(round(saved), where or "All else") for where, saved in self.by_finding]
            lines += [tabulated(["failures saved", "where"], rows), ""]
        notes = [self._verdict(), *self._checks(), *self.assumptions]
        return "\n".join(lines + [textwrap.fill(n, 100, subsequent_indent="  ") for n in notes])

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
        rows = []
        for name, (label, shown) in forms.items():
            if saved := getattr(self.saved, name):
                figures = (
                    getattr(of, name) for of in (self.observed, self.baseline, self.proposed)
                )
                cells = [shown(value).rjust(8) for value in (*figures, saved.estimate)]
                rows.append([label, *cells, f"{shown(saved.low)} to {shown(saved.high)}"])
        return rows

    def _verdict(self) -> str:
        estimate, low, high = self.saved.failures
        if low <= 0 <= high:
            return "No difference in failures is shown: the interval includes none."
        fewer = "fewer" if estimate > 0 else "more"
        return f"There would have been about {abs(estimate):,.0f} {fewer} failures."

    def _checks(self) -> list[str]:
        checks = [
            f"Before it is corrected, the estimate expects {self.expected_failures:,.0f} failures "
            f"of the logged tries, against {self.observed.failures:,.0f} observed. The log has no "
            f"like case for {self.unsupported:.0%} of crewlog's choices."
        ]
        pairs = zip(Figures._fields, self.observed, self.baseline, strict=True)
        if missed := [name for name, a, b in pairs if a and abs(a - (b or 0)) > POOR_FIT * a]:
            checks.append(f"The baseline misses the observed {', '.join(missed)} by over a tenth.")
        return checks
