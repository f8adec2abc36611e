"""Findings about failures: who got worse or better, where failures gather, and who lags."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .axes import axes_of
from .clusters import clusters
from .findings import Found, Inquiry, apart
from .history import PREVIOUS_PROCESS, Period, Totals, WorkHistory, alike
from .outliers import PROCESS_ODDS, outliers
from .search import Search
from .statistics import Baseline
from .subjects import Subject
from .wording import percent, share

MIN_ODDS_RATIO = 1.5
"""A smaller difference is not worth a reader's time, however sure it is."""

_MOST_INSIDE = 0.85
"""Failures cannot be said to gather in a context that nearly all the work has."""
_SAME_WORK = 0.8
"""The share of their executions that two contexts have in common if they are one."""
_ROBOTS_OWN = frozenset([PREVIOUS_PROCESS, "battery"])
"""Keys that tell of the robot and not of the job, so another robot could take the same job."""
_FAILS, _FAILED = ("fails more often", "fail more often"), ("failed more often",) * 2


def failures(inquiry: Inquiry) -> list[Found]:
    history = inquiry.history.take(inquiry.history.decided)
    first, failed = inquiry.first_of(history), history.failed.astype(float)
    if first == history.size or not failed.any():
        return []
    axes = axes_of(history, failed, first if inquiry.period else None)
    baseline = Baseline(failed, history.process, history.robot, history.pair)
    subjects = _joined(history, clusters(Search(history, baseline, axes), first))
    troubles = [_trouble(inquiry, subject) for subject in subjects]
    troubles += [_lagging(inquiry, of) for of in outliers(history, first, subjects)]
    mended = [_better(inquiry, of, inquiry.period) for of in subjects if inquiry.period]
    return [*apart(troubles), *filter(None, mended)]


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
    """Against the like work: at other times, or if it has a context, outside that in the period.

    A stretch of failures is news if it lasts, or if it began in the period.
    """
    history, period, since, until = inquiry.history, inquiry.period, subject.since, subject.until
    if period and until is not None and (since is None or since < period.since):
        return None
    now = inquiry.in_period(subject) if subject.context else subject
    inside, around = now.holds(history), alike(history.pair, subject.holds(history))
    if subject.context:
        around &= now._replace(context={}).holds(history)
    these, others = history.totals(inside), history.totals(around & ~inside)
    if subject.context and inside.sum() > _MOST_INSIDE * around.sum():
        return None if since is None else _trouble(inquiry, subject._replace(context={}))
    if not _is_worse(these, others):
        return None
    when = "otherwise" if subject.context else "before" if until is None else "at other times"
    detail = f"{_compared(these, others)} {when}."
    if subject.context and period:
        before = subject.during(None, period.since if since is None else since)
        named = before._replace(robots=inquiry.robots_of(now))
        if (earlier := history.totals(named.holds(history))).decided:
            rate = share(earlier.failed, earlier.decided)
            detail += f" Before {'this period' if since is None else 'then'}, {rate} did."
    return inquiry.found(
        "context" if subject.context else "worse",
        subject,
        now,
        others=others,
        headline=_FAILS if until is None else _FAILED,
        detail=detail,
        rule=_rule(history, subject),
    )


def _lagging(inquiry: Inquiry, subject: Subject) -> Found | None:
    """A robot against the others at the same work, or a process against all others."""
    history, now = inquiry.history, inquiry.in_period(subject)
    inside, is_process = now.holds(history), subject.robots is None
    peers = inquiry.in_period(Subject()).holds(history) & ~inside
    if not is_process:
        peers &= alike(history.process, inside)
    these, others = history.totals(inside), history.totals(peers)
    if not _is_worse(these, others, PROCESS_ODDS if is_process else MIN_ODDS_RATIO):
        return None
    verb = "mostly fails" if these.failed > these.succeeded else "fails more than its like"
    whose = "at other processes" if is_process else "by other robots at the same work"
    return inquiry.found(
        "context",
        subject,
        now,
        others=others,
        headline=f"Failures gather in {subject.process}" if is_process else (verb, verb),
        detail=f"{_compared(these, others)} {whose}.",
        rule=_rule(history, subject),
    )


def _better(inquiry: Inquiry, subject: Subject, period: Period) -> Found | None:
    """The end of a stretch that began before the period, if it was long or reached into it."""
    since, until = subject.since, subject.until
    if until is None or until < period.before.since or (since or -np.inf) >= period.since:
        return None
    if since is not None and until < period.since and until - since < period.length / 2:
        return None
    after, history = subject.during(until, None), inquiry.history
    now, before = (history.totals(of.holds(history)) for of in (after, subject))
    if not _is_worse(before, now):
        return None
    verbs, detail = ("fails less often", "fail less often"), f"{_compared(now, before)} before."
    found = inquiry.found("better", after, after, others=before, headline=verbs, detail=detail)
    return found if found.finding.cost < 0 else None


def _rule(history: WorkHistory, subject: Subject) -> str | None:
    """If it lasts, and other robots have done each of the same jobs and failed clearly less."""
    inside = subject.holds(history)
    job = {key: of for key, of in subject.context.items() if key not in _ROBOTS_OWN}
    others = subject._replace(robots=None, context=job).holds(history) & ~inside & history.decided
    others &= alike(history.process, inside)
    would_help = (
        subject.until is None
        and np.ptp(history.robot[inside | others]) > 0
        and alike(history.process, others)[inside].all()
        and _is_worse(history.totals(inside), history.totals(others))
    )
    return subject.rule() if would_help else None


def _is_worse(these: Totals, others: Totals, odds_ratio: float = MIN_ODDS_RATIO) -> bool:
    return these.failed * others.succeeded > odds_ratio * others.failed * these.succeeded


def _compared(these: Totals, others: Totals) -> str:
    """Two failure rates in words, to be followed by what the others are."""
    usual = f"{percent(others.failed, others.decided)} of {others.decided:,}"
    return f"{share(these.failed, these.decided)} failed, against {usual}"
