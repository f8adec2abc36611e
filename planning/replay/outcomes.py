"""How a try that the log does not have would have gone.

This estimate is apart from the dispatcher's own, which must not mark its own work. It is of boosted
trees that see the whole log, the period included. They are cross-fitted: each job is judged by
trees that were grown without it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...chances.groups import Flags, Floats, Groups, Ints
from ...errors import CrewlogError
from ...records.executions import ContextColumn
from ...records.times import DAY, wall_clock
from .log import WorkLog

if TYPE_CHECKING:
    from lightgbm import Booster

ROBOT, KIND, PROCESS, PREVIOUS, TIME, TIME_OF_DAY, TRIES, OWN_TRIES, REST, FORM = range(10)
"""The first columns of a table of tries."""
NEIGHBOURS = 5, 25
"""A robot's form is its share of failures among so many of its tries before, and as many after."""
KEYS = FORM + len(NEIGHBOURS)
"""The columns from here on hold the robot's state, and then the job's context."""

FOLDS, MOST_TREES, PATIENCE = 4, 200, 10
MOST_ROWS = 30_000
"""The trees see the period, and the executions nearest to it in time up to this many in all."""
MOST_LEVELS = 250
"""The rarer texts of a key with more count as missing."""
_SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 8,
    "min_data_in_leaf": 20,
    "min_data_per_group": 20,
    "lambda_l2": 1.0,
    "cat_l2": 3.0,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


class OutcomeEstimate:
    """The risk of failure and the duration of any try at one of the log's jobs."""

    def __init__(self, log: WorkLog, seed: int) -> None:
        self.log = log
        self.table, self.is_text = _table(log)
        """A row for each execution, and which columns hold numbered texts."""
        self._folds = np.random.default_rng(seed).integers(FOLDS, size=len(log.start))[log.first]
        period = log.start[log.in_period]
        distances = np.maximum(period.min() - log.start, log.start - period.max()).clip(0)
        is_near = distances <= np.sort(distances)[:MOST_ROWS][-1]
        texts = np.flatnonzero(self.is_text).tolist()
        is_decided = is_near & (np.abs(log.outcome) == 1)
        self._risks = _Forest(
            self.table, log.failed.astype(float), is_decided, self._folds, texts, "binary"
        )
        logs = np.log((log.end - log.start).clip(1e-3))
        wider = np.column_stack([self.table, log.failed, log.carry])
        self._lengths = _Forest(wider, logs, is_near, self._folds, texts, "l2")

        rows = np.flatnonzero(log.in_period)
        self.logged_risks, self.logged_seconds = np.zeros((2, len(logs)))
        """What is expected of each execution of the period, by trees that did not see it."""
        self.logged_risks[rows] = self.risks(rows, self.table[rows])
        self.logged_seconds[rows] = self.seconds(rows, self.table[rows], log.failed[rows])

    @property
    def weighty_columns(self) -> Ints:
        """Those that explain at least a twentieth of what the trees explain of failures."""
        gains = self._risks.gains
        return np.flatnonzero(gains > gains.sum() / 20)

    def described(
        self, row: int, robot: int, start: float, previous: int, rest: float, earlier: Sequence[int]
    ) -> Floats:
        """The row of the table for a robot's try at an execution's job.

        The robot ended the process `previous`, or -1, `rest` seconds before. The robots `earlier`
        have failed at the job.
        """
        log, described = self.log, self.table[row].copy()
        tries, own_tries = len(earlier), earlier.count(robot)
        time_of_day = (described[TIME_OF_DAY] + start - log.start[row]) % DAY
        described[[ROBOT, KIND, PREVIOUS]] = robot, log.kinds[robot], previous
        described[TIME:FORM] = start - log.start[0], time_of_day, tries, own_tries, rest
        own, latest = log.rows_of_robots[robot], log.latest_row(robot, start)
        at = int(own.searchsorted(latest))
        for column, reach in enumerate(NEIGHBOURS, FORM):
            near = own[max(at - reach, 0) : at + reach + 1]
            others = log.failed[near[log.first[near] != log.first[row]]]
            described[column] = np.count_nonzero(others) / len(others) if len(others) else np.nan
        state = slice(KEYS, KEYS + len(log.state))
        described[state] = self.table[latest, state]
        return np.asarray(described)

    def risks(self, rows: Ints, tries: Floats) -> Floats:
        """The probability that each of some tries at the jobs of these executions fails."""
        is_decided = np.abs(self.log.outcome[rows]) == 1
        return np.asarray(self._risks.predict(tries, self._folds[rows]) * is_decided)

    def seconds(self, rows: Ints, tries: Floats, failed: Flags) -> Floats:
        """Their typical durations, given how they end."""
        wider = np.column_stack([tries, failed, self.log.carry[rows]])
        return np.asarray(np.exp(self._lengths.predict(wider, self._folds[rows])))


class _Forest:
    """For each fold, trees that were grown on the others, as many as predict the folds best."""

    def __init__(
        self, table: Floats, target: Floats, used: Flags, folds: Ints, texts: list[int], loss: str
    ) -> None:
        try:
            import lightgbm
        except OSError as error:
            cause = f"replay needs LightGBM, which needs libgomp or libomp: {error}"
            raise CrewlogError(cause) from None

        table, target, folds = table[used], target[used], folds[used]
        self._mean = float(target.mean()) if len(target) else 0.0
        self._boosters: Sequence[Booster] = ()
        self.gains = np.zeros(table.shape[1])
        splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(FOLDS)]
        if all(len(held) >= 10 and np.ptp(target[grown]) > 0 for grown, held in splits):
            fitted: Any = lightgbm.cv(
                _SETTINGS | {"objective": loss},
                lightgbm.Dataset(table, target, categorical_feature=texts),
                MOST_TREES,
                folds=splits,
                callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
                return_cvbooster=True,
            )["cvbooster"]
            self._boosters, self._trees = fitted.boosters, fitted.best_iteration
            self.gains = np.sum(fitted.feature_importance("gain", self._trees), axis=0)

    def predict(self, table: Floats, folds: Ints) -> Floats:
        predicted = np.full(len(table), self._mean)
        for fold in set(folds.tolist()) if self._boosters else ():
            own, booster = folds == fold, self._boosters[fold]
            predicted[own] = booster.predict(table[own], num_iteration=self._trees, num_threads=1)
        return predicted


def _table(log: WorkLog) -> tuple[Floats, Flags]:
    previous, rest = np.full(len(log.start), -1), np.full(len(log.start), np.nan)
    forms = np.zeros((len(NEIGHBOURS), len(log.start)))
    for rows in filter(len, log.rows_of_robots):
        previous[rows[1:]] = log.process[rows[:-1]]
        rest[rows[1:]] = (log.start[rows[1:]] - log.end[rows[:-1]]).clip(0)
        forms[:, rows] = [_forms(log.failed[rows], log.first[rows], reach) for reach in NEIGHBOURS]
    own_tries = Groups(log.first * len(log.robots) + log.robot).ranks
    columns = [log.robot, log.kinds[log.robot], log.process, previous, log.start - log.start[0]]
    columns += [wall_clock(log.start, log.zone) % DAY, log.tries_before, own_tries, rest, *forms]
    keys = [_numbered(column) for column in (*log.state.values(), *log.context.values())]
    table = np.column_stack([*columns, *(values for values, _ in keys)]).astype(float)
    return table, np.array([n < TIME for n in range(len(columns))] + [text for _, text in keys])


def _forms(failed: Flags, jobs: Ints, reach: int) -> Floats:
    """Around each of one robot's tries, the share of failures at other jobs."""
    near = np.arange(len(jobs))[:, None] + np.arange(-reach, reach + 1)
    counts = (near >= 0) & (near < len(jobs)) & (jobs.take(near, mode="clip") != jobs[:, None])
    failures = (counts & failed.take(near, mode="clip")).sum(1)
    return np.where(counts.any(1), failures / np.maximum(counts.sum(1), 1), np.nan)


def _numbered(column: ContextColumn) -> tuple[Floats, bool]:
    """A key's numbers or, if it mostly holds texts, a number for each of the commonest."""
    is_text = column.codes >= 0
    if is_text.sum() <= (~np.isnan(column.numbers)).sum():
        return column.numbers, False
    commonest = np.argsort(-np.bincount(column.codes[is_text]), kind="stable").argsort()
    levels = commonest[column.codes]
    return np.where(is_text & (levels < MOST_LEVELS), levels, np.nan), True
