"""Findings about durations: who got slower, and where work is slow."""

from __future__ import annotations

import math

import numpy as np

from ..records.arrays import Flags
from ..records.executions import Floats
from ..tabulation import counted
from .axes import Axis, axes_of
from .clusters import clusters
from .findings import Found, Inquiry, apart
from .history import WorkHistory, alike
from .search import Search
from .statistics import RANK_PRECISION, Baseline, group_ranks
from .subjects import Subject
from .wording import span

MIN_SLOWDOWN = 1.1
MIN_LASTING_SLOWDOWN = 1.5
"""Some places are always further than others, so what has always been so must be much slower."""

_FEW_NUMBERS = 10
"""So many whole numbers may be names, such as floors. More are an amount, such as a load."""


def slowdowns(inquiry: Inquiry) -> list[Found]:
    is_timed = (inquiry.history.seconds > 0) & ~inquiry.history.failed
    history = inquiry.history.take(is_timed)
    if (first := inquiry.first_of(history)) == history.size:
        return []
    every = np.ones(history.size, bool)
    axes = axes_of(history, every / 2, first if inquiry.period else None)
    excess = _excess(history, every)
    slow = {axis.key for axis in axes if _has_a_slow_name(history, axis, excess)}
    for labels in (axis.labels + 1 for axis in axes if axis.key not in {None, *slow}):
        excess -= (np.bincount(labels, excess) / np.maximum(np.bincount(labels), 1))[labels]
    ranks = group_ranks(excess.round(9), history.pair)
    search = Search(history, Baseline(ranks, history.pair), axes, 1, RANK_PRECISION)
    subjects = clusters(search, first)
    news = (of for of in subjects if of.since is not None or of.robots or of.context.keys() & slow)
    return list(apart(_slower(inquiry, of, is_timed) for of in news))


def _has_a_slow_name(history: WorkHistory, axis: Axis, excess: Floats) -> bool:
    """The time that other keys take is expected: that of amounts, and of mild differences."""
    if axis.key is None or axis.numbers is not None:
        return False
    sizes, sums = (np.bincount(axis.labels + 1, of, 2)[1:] for of in (None, excess))
    are_names = bool(history.context[axis.key].texts) or axis.choices <= _FEW_NUMBERS
    spread = float(np.ptp(sums[sizes > 0] / sizes[sizes > 0]))
    return are_names and spread > math.log(MIN_LASTING_SLOWDOWN)


def _slower(inquiry: Inquiry, subject: Subject, is_timed: Flags) -> Found | None:
    history, is_new, lasts = inquiry.history, subject.since is not None, subject.until is None
    if not (is_new or lasts):
        return None
    inside = subject.holds(history) & is_timed
    around = subject.during(None, None) if is_new else subject._replace(context={})
    others = around.holds(history) & is_timed & alike(history.pair, inside) & ~inside
    excess = _excess(history, others)
    if np.isnan(excess[inside]).all():
        return None
    factor = math.exp(np.nanmedian(excess[inside]) - np.nanmedian(excess[others]))
    if factor < (MIN_SLOWDOWN if is_new else MIN_LASTING_SLOWDOWN):
        return None

    these = subject if is_new else inquiry.in_period(subject)
    in_period = inquiry.in_period(Subject()).holds(history) & is_timed
    lost = np.where(is_timed, history.seconds * (1 - 1 / factor), np.nan)
    when = ("did before" if lasts else "at other times") if is_new else "otherwise"
    verbs = ("is slower", "are slower") if lasts else ("was slower", "were slower")
    return inquiry.found(
        "slower",
        subject,
        these,
        others=history.totals(others),
        headline=verbs,
        detail=(
            f"{counted(int((these.holds(history) & is_timed).sum()), 'execution')} typically took "
            f"{factor - 1:,.0%} longer than the same work {when}, "
            f"which cost {span(lost[inside & in_period].sum())} in this period."
        ),
        losses=lost / history.seconds[in_period].mean(),
    )


def _excess(history: WorkHistory, usual: Flags) -> Floats:
    """Each log duration, less the mean of the usual ones of the same robot and process."""
    logs, pair = np.log(np.where(history.seconds > 0, history.seconds, np.nan)), history.pair
    sizes, sums = (np.bincount(pair[usual], of, pair.max() + 1) for of in (None, logs[usual]))
    return np.asarray(logs - (sums / np.where(sizes, sizes, np.nan))[pair])
