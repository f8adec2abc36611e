"""Findings about failures: who got worse or better, where failures gather, and who lags."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ..records.executions import Floats
from .axes import axes_of
from .clusters import clusters
from .findings import MIN_ODDS_RATIO, Found, Inquiry, apart, compared, is_worse
from .history import PREVIOUS_PROCESS, Period, WorkHistory
from .outliers import PROCESS_ODDS, outliers
from .result import Kind, Totals
from .search import Search
from .statistics import Baseline
from .subjects import Subject
from .wording import share

_MOST_INSIDE = 0.85
"""Failures cannot be said to gather in a context that nearly all the work has."""
_SAME_WORK = 0.8
"""The share of their executions that two contexts have in common if they are one."""
_ROBOTS_OWN = frozenset([PREVIOUS_PROCESS, "battery"])
"""Keys that tell of the robot and not of the job, so another robot could take the same job."""
_FAILS, _FAILED = ("fails more often", "fail more often"), ("failed more often",) * 2


def failures(inquiry: Inquiry, keys: Sequence[str]) -> list[Found]:
    history = inquiry.history.take(inquiry.history.decided)
    first, failed = inquiry.first_of(history), history.failed.astype(float)
    if first == history.size or not failed.any():
        return []
    axes = axes_of(history, failed, keys, first if inquiry.period else None)
    baseline = Baseline(failed, history.process, history.robot, history.pair)
    found = clusters(Search(history, baseline, axes), first)
    subjects = _joined(history, (Subject.of(history, cluster) for cluster in found))
    troubles = [_trouble(inquiry, subject) for subject in subjects]
    troubles += [_lagging(inquiry, of) for of in outliers(history, first, subjects)]
    mended = [_better(inquiry, of, inquiry.period) for of in subjects if inquiry.period]
    return [*apart(filter(None, troubles)), *filter(None, mended)]


def _joined(history: WorkHistory, subjects: Iterable[Subject]) -> list[Subject]:
    """One for much the same context, even where it troubles some robots more than others."""
    joined: list[Subject] = []
    for subject in subjects:
        for at, plainer in enumerate(joined):
            if subject.robots and plainer.robots and _is_same_work(history, subject, plainer):
                joined[at] = plainer._replace(robots=sorted({*plainer.robots, *subject.robots}))
                break
        else:
            joined.append(subject)
    return joined


def _is_same_work(history: WorkHistory, one: Subject, other: Subject) -> bool:
    if not one.context or one.context.keys() != other.context.keys():
        return False
    these, those = (of._replace(robots=None).holds(history) for of in (one, other))
    return bool((these & those).sum() > _SAME_WORK * (these | those).sum())


def _trouble(inquiry: Inquiry, subject: Subject) -> Found | None:
    """A stretch of failures is news if it lasts, or if it began in the period."""
    period, since, until = inquiry.period, subject.since, subject.until
    if period and until is not None and (since is None or since < period.since):
        return None
    return _hot_spot(inquiry, subject) if subject.context else _worse(inquiry, subject)


def _worse(inquiry: Inquiry, subject: Subject) -> Found | None:
    inside, lasts = subject.holds(inquiry.history), subject.until is None
    these, usual = inquiry.totals(inside), inquiry.totals(inquiry.like(inside) & ~inside)
    if not is_worse(these, usual):
        return None
    detail = f"{compared(these, usual)} {'before' if lasts else 'at other times'}."
    return _found(inquiry, "worse", subject, subject, usual, detail)


def _hot_spot(inquiry: Inquiry, subject: Subject) -> Found | None:
    history, now = inquiry.history, inquiry.in_period(subject)
    inside = now.holds(history)
    around = now._replace(context={}).holds(history) & inquiry.like(subject.holds(history))
    these, others = inquiry.totals(inside), inquiry.totals(around & ~inside)
    if inside.sum() > _MOST_INSIDE * around.sum() or not is_worse(these, others):
        return None
    detail = f"{compared(these, others)} otherwise."
    if inquiry.period:
        is_new = subject.since is not None
        before = subject.during(None, subject.since if is_new else inquiry.period.since)
        named = before._replace(robots=inquiry.robots_of(now))
        if (earlier := inquiry.totals(named.holds(history))).decided:
            rate = share(earlier.failed, earlier.decided)
            detail += f" Before {'then' if is_new else 'this period'}, {rate} did."
    return _found(inquiry, "context", subject, now, others, detail)


def _lagging(inquiry: Inquiry, subject: Subject) -> Found | None:
    """A robot against the others at the same work, or a process against all others."""
    history, now = inquiry.history, inquiry.in_period(subject)
    inside, is_process = now.holds(history), subject.robots is None
    peers = inquiry.in_period(Subject()).holds(history) & ~inside
    if not is_process:
        peers &= np.isin(history.process, np.unique(history.process[inside]))
    these, others = inquiry.totals(inside), inquiry.totals(peers)
    if not is_worse(these, others, PROCESS_ODDS if is_process else MIN_ODDS_RATIO):
        return None
    headline, whose = f"Failures gather in {subject.process}", "at other processes"
    if not is_process:
        verb = "mostly fails" if these.failed > these.succeeded else "fails more than its like"
        headline = inquiry.headline(subject, now, (verb, verb))
        whose = "by other robots at the same work"
    detail = f"{compared(these, others)} {whose}."
    return _found(inquiry, "context", subject, now, others, detail, headline)


def _better(inquiry: Inquiry, subject: Subject, period: Period) -> Found | None:
    """The end of a stretch that began before the period, if it was long or reached into it."""
    since, until = subject.since, subject.until
    if until is None or until < period.before.since or (since or -np.inf) >= period.since:
        return None
    if since is not None and until < period.since and until - since < period.length / 2:
        return None
    after, history = subject.during(until, None), inquiry.history
    now, before = (inquiry.totals(of.holds(history)) for of in (after, subject))
    if not is_worse(before, now):
        return None
    found = inquiry.found(
        "better",
        after,
        after,
        others=before,
        headline=inquiry.headline(after, after, ("fails less often", "fail less often")),
        detail=f"{compared(now, before)} before.",
        losses=_extra_failures(inquiry, before),
    )
    return found if found.finding.cost < 0 else None


def _found(
    inquiry: Inquiry,
    kind: Kind,
    subject: Subject,
    these: Subject,
    usual: Totals,
    detail: str,
    headline: str = "",
) -> Found:
    lasts = subject.until is None
    return inquiry.found(
        kind,
        subject,
        these,
        others=usual,
        headline=headline or inquiry.headline(subject, these, _FAILS if lasts else _FAILED),
        detail=detail,
        losses=_extra_failures(inquiry, usual),
        rule=subject.rule() if lasts and _others_do_better(inquiry, subject) else None,
    )


def _extra_failures(inquiry: Inquiry, usual: Totals) -> Floats:
    history = inquiry.history
    return np.where(history.decided, history.failed - (usual.failure_rate or 0), np.nan)


def _others_do_better(inquiry: Inquiry, subject: Subject) -> bool:
    """Whether other robots have done each of the same jobs, and failed clearly less."""
    history, inside = inquiry.history, subject.holds(inquiry.history)
    job = {key: of for key, of in subject.context.items() if key not in _ROBOTS_OWN}
    others = subject._replace(robots=None, context=job).holds(history) & ~inside & history.decided
    processes = np.unique(history.process[inside])
    others &= np.isin(history.process, processes)
    return (
        len(np.unique(history.robot[inside | others])) > 1
        and len(np.unique(history.process[others])) == len(processes)
        and is_worse(inquiry.totals(inside), inquiry.totals(others))
    )
