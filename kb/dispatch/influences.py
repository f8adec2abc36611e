"""What moved a robot's chance away from its overall record: context, time, and told facts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from typing import cast

import numpy as np

from ...chances.chance_fit import DRIFT_SAMPLE
from ...chances.context import TIME
from ...chances.groups import Flags, Ints
from ...records.executions import CASE, ContextColumn, Value
from ...records.times import readable
from ...spellings import name_key
from ...tabulation import counted
from ..estimates.context import context_column
from ..estimates.shared_tallies import record_elsewhere
from ..estimates.team_estimates import Context, TeamEstimates
from ..storage.world import World

NOTABLE = 0.02
"""A smaller change of a chance is not mentioned."""
NEAR = 0.125
"""Values of a measurement are alike within this share of all its values, on either side."""
LOOKED_BACK = 60
_MOST_CONDITIONS = 3
_TELLING = 0.3
"""What a condition must add to the surprise: about one standard deviation."""

Conditions = tuple[tuple[str, Value], ...]


class Influences:
    """The influences on each robot's chance at one piece of work."""

    def __init__(self, world: World, process: str, context: Context) -> None:
        record = TeamEstimates.of(world)
        self._world, self._record, self._context = world, record, context
        self._column = record.column(process)
        self._steps = record.steps(self._column, context)
        self._timeless = record.steps(self._column, {**context, TIME: np.nan})
        self._history = record.history
        self._attempts, self._evidence = cache(self._find_attempts), cache(self._find_evidence)
        column = cache(lambda key, scope: context_column(world, key, self._attempts(scope)[0]))
        self._condition = cache(lambda key, value, scope: _alike(key, column(key, scope), value))

    def on(self, robot: str) -> Iterator[str]:
        record, index = self._record, self._record.robot_index(robot)
        pooled, in_context = self._steps.pooled[index, 0], self._timeless.in_context[index, 0]
        with_trend = self._steps.in_context[index, 0]
        in_form, now = self._steps.in_form[index, 0], self._steps.now.mean[index, 0]
        if (time := record.serviced(robot)) is not None:
            when = readable(round(time), self._world.zone)
            yield f"serviced at {when}, so its earlier failures count for little"
        row, kind = record.row(robot), record.kind_of(robot)
        if kind and record.executions[row, self._column] < 10:
            yield f"starts from the record of its kind, {kind}"
        if elsewhere := record_elsewhere(self._world, row, kind, self._column):
            yield f"other sites count too: {elsewhere}"
        if abs(in_context - pooled) > NOTABLE:
            evidence = self._in_context(index, in_context > pooled)
            yield f"the context {_moves(pooled, in_context)}{evidence}"
        if abs(with_trend - in_context) > NOTABLE:
            yield f"its trend {_moves(in_context, with_trend)}{self._by_halves(index)}"
        if abs(in_form - with_trend) > NOTABLE:
            lately = self._lately(index, with_trend, in_form)
            yield f"recent form {_moves(with_trend, in_form)}{lately}"
        if abs(now - in_form) > NOTABLE:
            case = cast("Value", self._context[CASE])
            failed = self._history.outcome[record.attempts_at(case)] < 0
            so_far = f"{failed.sum()} of {counted(len(failed), 'attempt')} failed"
            yield f"the job {_moves(in_form, now)}: {so_far} in this case"

    def _in_context(self, index: int, is_up: bool) -> str:
        """The record under the conditions that together best show the way the chance moved.

        It is the robot's own if that shows it, or else the team's, at this work or at any.
        """
        given = tuple(self._record.circumstances(index, self._context).items())
        records = product((_TELLING, 0), [(index, False), (None, False), (None, True)])
        found = (self._evidence(given, *whose, is_up, least) for least, whose in records)
        return next(filter(None, found), "")

    def _find_evidence(
        self, given: Conditions, index: int | None, at_any_work: bool, is_up: bool, least: float
    ) -> str:
        """Among the attempts of one robot or of the team."""
        _, robots, won = self._attempts(at_any_work)
        among = slice(None) if index is None else np.flatnonzero(robots == index)
        alike = (self._condition(key, value, at_any_work) for key, value in given)
        conditions = {words: flags[among] for words, flags in alike}
        words, inside = _most_telling(conditions, won[among] == is_up, least)
        whose = "the team's " * (index is None)
        tally = f"{won[among][inside].sum():,} of {whose}{inside.sum():,} succeeded"
        return words and f": with {words}, {tally}{' at any work' * at_any_work}"

    def _find_attempts(self, at_any_work: bool) -> tuple[Ints, Ints, Flags]:
        """The rows of those with a known outcome, their robots, and which succeeded."""
        history = self._history
        is_alike = at_any_work | (history.process == self._column)
        rows = np.flatnonzero(is_alike & (np.abs(history.outcome) == 1))
        return rows, history.robot[rows], history.outcome[rows] > 0

    def _by_halves(self, index: int) -> str:
        robots, _, won, _ = self._recent
        later, earlier = (
            f"{np.sum(~of):,} of {len(of):,}" for of in np.array_split(won[robots == index], 2)
        )
        return f": {earlier} earlier attempts failed, and {later} later ones"

    def _lately(self, index: int, before: float, after: float) -> str:
        """The run of latest attempts that departs most from the usual, the way the chance moved."""
        robots, is_alike, won, of_team = self._recent
        own, is_up = np.flatnonzero(robots == index), after > before
        runs = (
            ("its last {}", 1.0, won[own[is_alike[own]]]),
            ("its last {} at any work", 0.8, won[own]),
            ("the team's last {}", 0.7, of_team),
        )
        told = []
        for phrase, preference, outcomes in runs:
            if len(counts := (outcomes[:LOOKED_BACK] == is_up).cumsum()):
                sizes = np.arange(1, len(counts) + 1)
                surprise = (counts - sizes * (before if is_up else 1 - before)) / np.sqrt(sizes + 2)
                best = int(surprise.argmax())
                words = f"{counts[best]} of {phrase.format(best + 1)}"
                told.append((preference * surprise[best], words))
        return f": {max(told)[1]} {'succeeded' if is_up else 'failed'}" if told else ""

    @cached_property
    def _recent(self) -> tuple[Ints, Flags, Flags, Flags]:
        """The latest attempts, newest first: the robot, if it was this work, and if it won.

        Last come the outcomes of those that were this work.
        """
        history = self._history
        rows: Ints = np.arange(max(len(history.robot) - DRIFT_SAMPLE, 0), len(history.robot))
        rows = history.in_time_order(rows[np.abs(history.outcome[rows]) == 1])[::-1]
        is_alike, won = history.process[rows] == self._column, history.outcome[rows] > 0
        return history.robot[rows], is_alike, won, won[is_alike]


def _moves(before: float, after: float) -> str:
    return f"{'raises' if after > before else 'lowers'} it from {before:.2f} to {after:.2f}"


def _most_telling(conditions: dict[str, Flags], hits: Flags, least: float) -> tuple[str, Flags]:
    """Narrow some attempts by one condition at a time, while that makes their hits stand out.

    The first condition must add more than `least` to the surprise.
    """
    usual, inside = np.count_nonzero(hits) / max(len(hits), 1), np.ones(len(hits), bool)

    def surprise(flags: Flags) -> float:
        size = np.count_nonzero(flags)
        return float((np.count_nonzero(hits & flags) - usual * size) / (size + 2) ** 0.5)

    chosen: list[str] = []
    for _ in range(min(len(conditions), _MOST_CONDITIONS)):
        best = max(conditions, key=lambda words: surprise(inside & conditions[words]))
        if surprise(inside & conditions[best]) <= surprise(inside) + least + 1e-9:
            break
        chosen.append(best)
        inside, least = inside & conditions[best], _TELLING
    return " and ".join(chosen), inside


def _alike(key: str, column: ContextColumn, value: Value) -> tuple[str, Flags]:
    """Which values are like one, and that in words."""
    if isinstance(value, str):
        texts = ((code, column.texts[code]) for code in np.unique(column.codes) if code >= 0)
        codes = [code for code, text in texts if name_key(text) == name_key(value)]
        return f"{key} {value}", np.isin(column.codes, codes)
    numbers = np.sort(column.numbers[~np.isnan(column.numbers)])
    low = high = float(value)
    if len(numbers) and np.mean(numbers == value) < NEAR / 2:
        middle, reach = int(numbers.searchsorted(value)), int(NEAR * len(numbers))
        near = numbers.take([middle - reach, middle + reach], mode="clip").tolist()
        if abs(np.clip(low, *near) - low) <= np.ptp(near):  # Else none is like it.
            low, high = near
    span = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    return f"{key} {span}", (column.numbers >= low) & (column.numbers <= high)
