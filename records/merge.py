"""Which reports are of one execution. `docs/executions.md` gives the rule in words.

Each report is turned into *facts*: a hash for each thing that it states, and 0 where it does not.
A time is one fact for each precision down to its own, so comparing two times at the coarser
precision is comparing the facts that both state. A `Rule` is then three lists of facts.

>>> from datetime import UTC
>>> tow = {"robot": "r1", "process": "tow", "start": 1.8e9, "start_precision": Precision.MINUTE}
>>> later = {**tow, "start": 1.8e9 + 20, "start_precision": Precision.SECOND}
>>> first, second, third = merge(Executions.of([tow, tow, later]), [1, 1, 2], Constants(), UTC)
>>> bool(first == third != second)
True
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Flags, Hashes, Positions, first_equal, is_among, paired, positions_in
from .evidence import Outcome
from .executions import (
    ENDS,
    OUTCOME_WORD,
    STEPS,
    Columns,
    Executions,
    Precision,
    finest_precision,
    times_of,
)
from .identity import RELATED, is_dated, mixed, text_hashes, ticks, value_hashes, work_hashes
from .names import Constants
from .times import DAY, wall_clock

Facts = dict[str, Hashes]


class Rule(NamedTuple):
    """When two reports of one robot and process, from different sources, are one execution."""

    same: Sequence[str]
    """Both state these, and alike."""
    agree: Sequence[str] | None
    """They do not differ in these where both state them. None stands for every fact."""
    not_both: Sequence[str]
    """At most one of them states each of these, since an earlier rule has decided if both do."""


_TIMES = [f"{end} {level.name.lower()}" for end in ENDS for level in STEPS]
_IDS = ["pinned", "id"]

RULES = (
    Rule(["id"], _TIMES, ["pinned"]),
    Rule(["start exactly"], ["case", "start millisecond", "start microsecond"], _IDS),
    Rule(["end exactly"], ["case", "end millisecond", "end microsecond"], [*_IDS, "start second"]),
    Rule(["dated", "start day"], None, [*_IDS, "start exactly"]),
    Rule(["dated", "end day"], None, [*_IDS, "start day", "end exactly"]),
)


def merge(reports: Executions, sources: ArrayLike, names: Constants, zone: tzinfo) -> Positions:
    """A number for each report, which it shares with the other reports of its execution.

    Reports are sorted by what they say, so the order in which they come makes no difference.

    Args:
        reports: With their chains and precisions. Those that have an id keep together if they are
            of one source, as the start and the end of one piece of work are, or if one is pinned.
        sources: A number for the source of each, which is negative for a single call.
        names: Decides which spellings are one robot or process.
        zone: Decides when a day begins.
    """
    facts = {
        name: np.where(stated, mixed(text_hashes([name]), values) | np.uint64(1), np.uint64(0))
        for name, values, stated in _facts(reports, zone)
        if stated.any()
    }
    content = sum(facts.values(), np.zeros(reports.size, np.uint64))
    of_source = first_equal(np.asarray(sources))
    source_content = np.zeros(reports.size, np.uint64)
    np.add.at(source_content, of_source, content)
    order = np.lexsort((source_content[of_source], content, times_of(reports.rows)))
    groups = _Partition(
        reports.rows[order],
        np.asarray(sources)[order],
        work_hashes(reports, names)[order],
        {name: values[order] for name, values in facts.items()},
    )
    for rule in RULES:  # Of several that could pair, twins do first, and then those that agree.
        groups.apply(rule._replace(agree=None), content[order])
        groups.apply(rule._replace(agree=None))
        if rule.agree is not None:
            groups.apply(rule)
    return groups.leader[np.argsort(order)]


def _facts(reports: Executions, zone: tzinfo) -> Iterator[tuple[str, NDArray[Any] | int, Flags]]:
    """The name of each fact, its values, and which reports state it."""
    rows = reports.rows
    dated = is_dated(times_of(rows))
    is_exact = finest_precision(rows) >= Precision.SECOND
    for end in ENDS:
        times, precision = rows[end], rows[f"{end}_precision"]
        follows = is_exact & (precision == Precision.NONE) & ~np.isnan(times)  # From a duration.
        for level in STEPS:
            stated = (precision >= level) | (follows & (level == Precision.DAY))
            if stated.any():
                yield f"{end} {level.name.lower()}", _cut(times, precision, level, zone), stated
        exactly = dated & (follows | (precision >= Precision.SECOND))
        yield f"{end} exactly", _cut(times, precision, Precision.SECOND, zone), exactly
    has_duration = np.minimum(rows["start_precision"], rows["end_precision"]) == Precision.NONE
    yield "seconds", ticks(rows["seconds"]), has_duration & ~np.isnan(rows["seconds"])
    yield "dated", 0, dated
    yield "pinned", 0, rows["pinned"]
    yield "id", rows["instance"], rows["instance"] != 0
    yield "case", rows["chain"], dated & (rows["chain"] > RELATED)
    yield "outcome", rows["outcome"], (rows["outcome"] != Outcome.UNMARKED) & ~rows["running"]
    for key in sorted(reports.context.keys() - {OUTCOME_WORD}):
        yield f"context {key}", value_hashes(reports.context[key]), reports.context[key].given


def _cut(times: NDArray[Any], precision: NDArray[Any], level: Precision, zone: tzinfo) -> Hashes:
    """The number of the day, minute, second or fraction in which each time falls."""
    if level == Precision.DAY:  # A date stays the same date if the KB's zone is changed.
        times = wall_clock(times, zone) + DAY / 2 * ((precision == level) & (times % 900 == 0))
    steps = np.floor(np.rint(times * 1e6) / round(STEPS[level] * 1e6))
    return np.asarray(steps + 0.0).view(np.uint64)


class _Partition:
    """Reports in groups. A group's leader holds the facts of all its members."""

    def __init__(self, rows: Any, sources: NDArray[Any], work: Hashes, facts: Facts) -> None:
        self.leader = np.arange(len(rows))
        self._sources, self._work, self._facts = sources, work, facts
        # How many sources there are, and at least how many each leader's group has.
        self._all, self._width = len(np.unique(sources)), np.ones(len(rows), np.intp)
        self._precision = np.minimum(finest_precision(rows), Precision.SECOND)
        slack = np.array([np.nan, *STEPS.values()])[rows["end_precision"]]
        self._start, self._latest_end = rows["start"].copy(), rows["end"] + slack

        known = np.flatnonzero(rows["id"])
        keys = mixed(work, rows["id"])[known]
        # Calls that repeat one id and its times need not be joined one by one again.
        is_call = (sources < 0) & (rows["instance"] != 0)
        repeats = mixed(rows["instance"], *(ticks(rows[end]) for end in ENDS))
        within = np.where(is_call, repeats, sources.astype(np.uint64))[known]
        keys = mixed(keys, within * ~np.isin(keys, keys[rows["pinned"][known]]))
        self.leader[known] = known[first_equal(keys)]
        members = known[self.leader[known] != known]
        self._absorb(self.leader[members], members)

    def _absorb(self, leaders: Positions, others: Positions) -> None:
        for values in self._facts.values():
            fills = (values[leaders] == 0) & (values[others] != 0)
            values[leaders[fills]] = values[others[fills]]
        np.fmax.at(self._start, leaders, self._start[others])
        np.fmin.at(self._latest_end, leaders, self._latest_end[others])

    def apply(self, rule: Rule, within: Hashes | None = None) -> None:
        """Join the groups that a rule says are one, perhaps only if their leaders have one hash.

        Groups that could join form a block. Its sources take turns, so pairs are one to one.
        """
        facts, is_leader = self._facts, self.leader == np.arange(len(self.leader))
        joinable = self._sources[is_leader & (self._width < self._all)]
        if not facts.keys() >= set(rule.same) or (joinable == joinable[:1]).all():
            return
        groups = np.flatnonzero(is_leader & np.all([facts[name] != 0 for name in rule.same], 0))
        keys = mixed(self._work[groups], *(facts[name][groups] for name in rule.same))
        groups, blocks = self._contested(groups, keys if within is None else keys + within[groups])
        open_ = [(facts[name], False) for name in rule.not_both if name in facts]
        for name in facts if len(groups) else ():
            if name not in rule.not_both and (rule.agree is None or name in rule.agree):
                values = facts[name][groups]  # What all of a block state divides the block.
                is_open = values == 0
                if is_open.any() and not is_open.all():
                    is_open = is_among(blocks, blocks[is_open])
                blocks = mixed(blocks, values * ~is_open)
                open_ += [(facts[name], True)] * bool(values[is_open].any())
        groups, blocks = self._contested(groups, blocks)
        if len(groups):
            self._take_turns(rule, groups, blocks, open_)

    def _contested(self, groups: Positions, blocks: Hashes) -> tuple[Positions, Hashes]:
        """The groups, and their blocks, where a block has groups of several sources."""
        first, sources = first_equal(blocks), self._sources[groups]
        is_contested = np.isin(first, first[sources != sources[first]])
        return groups[is_contested], blocks[is_contested]

    def _take_turns(
        self, rule: Rule, groups: Positions, blocks: Hashes, open_: Sequence[tuple[Hashes, bool]]
    ) -> None:
        block, turn = np.zeros(len(self.leader), np.uint64), np.full(len(self.leader), -1)
        block[groups], turn[groups] = blocks, self._turns(rule, groups, blocks)
        members = np.flatnonzero(turn[self.leader] >= 0)
        block[members] = block[self.leader[members]]
        place = mixed(block, self._sources)
        for now in range(1, turn.max() + 1):
            members = members[is_among(block[members], blocks[turn[groups] == now])]
            leaders = members[self.leader[members] == members]
            if "id" in rule.same:  # Where an id is used again, an end goes with the latest start.
                leaders = leaders[::-1]
            ours, theirs = leaders[turn[leaders] == now], leaders[turn[leaders] < now]
            has_our_source = self.leader[members[is_among(place[members], place[ours])]]
            theirs = theirs[~np.isin(theirs, has_our_source)]
            self._join(*_pairs(ours, theirs, block, open_), members)

    def _turns(self, rule: Rule, groups: Positions, blocks: Hashes) -> Positions:
        """The turn of each group's source in its block: the finest first, and then the earliest.

        Those that state the last of `not_both` cannot join each other, and share the first turn.
        """
        excluding = self._facts.get(rule.not_both[-1])
        has_turn = np.ones(len(groups), bool) if excluding is None else excluding[groups] == 0
        keys = mixed(blocks, has_turn, self._sources[groups] * has_turn)
        of_key = first_equal(keys)
        first, content = np.flatnonzero(np.bincount(of_key)), np.zeros(len(keys), np.uint64)
        np.add.at(content, of_key, sum(values[groups] for values in self._facts.values()))
        earliest = groups[first]
        time = np.fmin(self._start[earliest], self._latest_end[earliest])
        fineness = -self._precision[earliest]
        block = first_equal(blocks[first])  # Nearly in order, unlike the hashes, so quick to sort.
        order = np.lexsort((content[first], time, fineness, has_turn[first], block))
        in_order, turns = block[order], np.empty(len(keys), np.intp)
        turns[first[order]] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
        return turns[of_key]

    def _join(self, ours: Positions, theirs: Positions, members: Positions) -> None:
        """Join pairs of groups, unless they share a source or one ends before the other starts."""
        leaders, sources = self.leader[members], self._sources[members]
        pair = positions_in(ours.astype(np.uint64), leaders.astype(np.uint64))
        moving = np.flatnonzero(pair >= 0)
        clashes = is_among(mixed(theirs[pair[moving]], sources[moving]), mixed(leaders, sources))
        joins = ~(self._start[ours] > self._latest_end[theirs])
        joins &= ~(self._start[theirs] > self._latest_end[ours])
        joins[pair[moving[clashes]]] = False
        moving = moving[joins[pair[moving]]]
        self.leader[members[moving]] = theirs[pair[moving]]
        self._width[theirs[joins]] += self._width[ours[joins]]
        self._absorb(theirs[joins], ours[joins])


def _pairs(
    ours: Positions, theirs: Positions, blocks: Hashes, facts: Sequence[tuple[Hashes, bool]]
) -> tuple[Positions, Positions]:
    """Pair groups one to one within their blocks, those that have the most in common first.

    Each fact comes with whether both may state it. It divides the search four ways, by which sides
    state it, so that no two groups are ever compared one by one.
    """
    partner, is_free = np.full(len(ours), -1), np.ones(len(theirs), bool)
    searches = [(np.arange(len(ours)), blocks[ours], np.arange(len(theirs)), blocks[theirs], 0)]
    while searches:
        left, keys, right, its_keys, depth = searches.pop()
        keep = (partner[left] < 0) & is_among(keys, its_keys[is_free[right]])
        left, keys = left[keep], keys[keep]
        keep = is_free[right] & is_among(its_keys, keys)
        right, its_keys = right[keep], its_keys[keep]
        if len(left) and depth == len(facts):
            found = paired(keys, its_keys)
            partner[left[found >= 0]] = right[found[found >= 0]]
            is_free[right[found[found >= 0]]] = False
        elif len(left):
            values, may_both = facts[depth]
            value, its_value = values[ours[left]], values[theirs[right]]
            for we_do, they_do in ((False, True), (True, False), (False, False), (True, True)):
                us, them = (value != 0) == we_do, (its_value != 0) == they_do
                both = we_do and they_do
                if us.any() and them.any() and (may_both or not both):
                    our_side = left[us], mixed(keys, value * both)[us]
                    their_side = right[them], mixed(its_keys, its_value * both)[them]
                    searches.append((*our_side, *their_side, depth + 1))
    return ours[partner >= 0], theirs[partner[partner >= 0]]


def rivals(known: Mapping[str, NDArray[Any]], new: Columns, zone: tzinfo) -> Positions:
    """The known reports that `merge` must see with some new ones to decide as it would on all.

    Those are the reports of the same robot and process that share an id or a time with a new one,
    or with one that does. Both are numbered by the KB's names.
    """
    robots, wanted = known["robot"], new["robot"]
    rows = np.flatnonzero(robots == wanted[0] if len(wanted) == 1 else np.isin(robots, wanted))
    found = [rows[:0]]
    while len(rows) and len(new["id"]):
        is_linked = np.zeros(len(rows), bool)
        for field in ("id", "instance"):
            if len(given := np.flatnonzero(new[field])):
                near = np.flatnonzero(is_among(known[field][rows], new[field][given]))
                keys = _keys(new, given, new[field][given])
                is_linked[near] |= np.isin(_keys(known, rows[near], known[field][rows[near]]), keys)
        for end in ENDS:
            if len(given := np.flatnonzero(is_dated(new[end]))):
                is_linked[_at_the_same_time(known, rows, new, given, end, zone)] = True
        found.append(rows[is_linked])
        rows, new = rows[~is_linked], {field: known[field][found[-1]] for field in _LINKING}
    return np.sort(np.concatenate(found))


_LINKING = ("id", "instance", "robot", "process", *ENDS, "start_precision", "end_precision")


def _keys(reports: Columns, rows: Positions, values: Hashes) -> Hashes:
    return mixed(reports["robot"][rows], reports["process"][rows], values)


def _at_the_same_time(
    known: Columns, rows: Positions, new: Columns, given: Positions, end: str, zone: tzinfo
) -> Positions:
    """Which of some known rows start, or end, as a new one does, at the coarsest precision near."""
    times, known_times = new[end][given], known[end][rows]
    first, last = times.min() - 2 * DAY, times.max() + 2 * DAY
    near = np.flatnonzero((known_times >= first) & (known_times <= last))
    precisions = np.append(new[f"{end}_precision"][given], known[f"{end}_precision"][rows[near]])
    level = Precision(precisions[precisions > 0].min(initial=Precision.SECOND))
    steps = _cut(np.append(times, known_times[near]), precisions, level, zone)
    keys = _keys(new, given, steps[: len(given)])
    return near[is_among(_keys(known, rows[near], steps[len(given) :]), keys)]
