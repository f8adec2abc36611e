"""The team's counts by robot and process, and what follows from them: chances and durations."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from ...chances.chance_fit import ChanceFit
from ...chances.chances import Chances, Steps
from ...chances.context import Rows
from ...chances.durations import DurationFit, Durations, FailureLengths
from ...chances.groups import Flags, Floats, Groups, Ints, Kinds
from ...chances.history import ExecutionLog, job_labels
from ...chances.model import Posterior
from ...chances.repertoire import able_to_do, ruled_out
from ...chances.streaks import is_retry_turn, overdue
from ...errors import LimitError
from ...mdrs.latent_classes import JobClasses
from ...records.evidence import Outcome
from ...records.execution_table import Columns
from ...records.executions import CASE, ContextColumn, Value
from ...spellings import name_key
from ..storage.parts import Estimates, Outcomes, SharedTallies, StateChanges
from ..storage.world import World
from .context import PREVIOUS_PROCESS, PerRobot, afterwards_keys, context_keys, values_by_robot
from .fits import MAX_PAIRS, history_of, shape_of, stored_fits
from .shared_tallies import shared_tallies
from .told import RobotFacts, ToldState

T = TypeVar("T")
Context = Mapping[str, Value | PerRobot | None]
"""None stands for a value that is to be averaged over, though a question would imply it."""
NO_CONTEXT: Context = MappingProxyType({})

NO_RECORD = -1
"""The last row and column of a record, for robots and processes that only told state names."""

_FEWEST_SHARED = 5
"""Other sites' tallies are noisy, so fewer outcomes of a process than this may well be none."""
_MOST_ANSWERS = 1024
_NONE_GIVEN = PerRobot({})
_JUST_BEFORE = 3600
"""So many seconds after the latest outcome, what each robot last did is no longer known."""
_RETRY_HORIZON = 5000
"""A robot that has no part in so many of a process's latest attempts is not retried."""


class TeamEstimates:
    """Counts in tables of robots by processes, numbered as the world's names are, and estimates.

    An estimate has an entry for each robot with a record, then for a newcomer of each told kind,
    and last for any other newcomer. That is its *robot index*, which is its row if it has one.
    """

    _repertoire: tuple[object, Floats]
    _past: Chances | None

    @classmethod
    def of(cls, world: World) -> TeamEstimates:
        """The world's, with all that was told so far."""
        estimates = world.derived(cls, Outcomes, Estimates, SharedTallies)
        if estimates._revision != world.revisions.total():
            estimates._catch_up()
        return estimates

    def __init__(self, world: World) -> None:
        self._world, self._revision = world, -1
        self._state: tuple[int, set[str]] = -1, set()
        self._start()

    # Counts

    def row(self, robot: str) -> int:
        found = self._world.names["robot"].find(robot)
        return NO_RECORD if found is None else found

    def column(self, process: str) -> int:
        found = self._world.names["process"].find(process)
        return NO_RECORD if found is None else found

    def robot_index(self, robot: str) -> int:
        """Where a robot is in the estimates."""
        if (row := self.row(robot)) == NO_RECORD and (kind := self.kind_of(robot)):
            return len(self.executions) - 1 + self._kind_names.index(kind)
        return row

    def kind_of(self, robot: str) -> str | None:
        return self._facts.kinds.get(name_key(robot))

    def serviced(self, robot: str) -> float | None:
        """When a robot was last serviced."""
        return self._facts.serviced.get(name_key(robot))

    @property
    def context_keys(self) -> list[str]:
        """The keys of context that a question may give."""
        return context_keys(self._world)

    @property
    def suspects(self) -> list[str]:
        """The keys that give the outcome away, such as an error code."""
        return self._fits[0].suspects

    @property
    def has_outcomes(self) -> bool:
        return self._kept("has outcomes", lambda: any(map(self._is_marked, range(len(self._told)))))

    def judges_success(self, column: int) -> bool:
        """Whether to rank by the chance of success, and not by experience."""
        return self._kept(
            ("judges", column),
            lambda: (
                self._is_marked(column)
                or (not self.executions[:, column].any() and self.has_outcomes)
            ),
        )

    def experience(self, column: int) -> Floats:
        """Each robot's share in the completed fiber of `process/2`."""
        if column == NO_RECORD:
            return np.zeros(len(self.executions))
        fiber = self._world.oracle["process"].fiber((None, column))
        return np.append(fiber / fiber.sum(), 0)

    def rows_of(self, column: int) -> dict[int, Ints]:
        """By robot, the rows of its executions of a process, in their order of arrival."""

        def grouped() -> dict[int, Ints]:
            rows = np.flatnonzero(self._world.executions["process"] == column)
            robots = Groups(self._world.executions["robot"][rows])
            runs = np.split(rows[robots.order], robots.starts[1:])
            return dict(zip(robots.labels.tolist(), runs, strict=False))

        return self._kept(("rows", column), grouped)

    # Chances

    def chances(
        self, columns: Ints, contexts: Sequence[Context] = (), time: float | None = None
    ) -> Posterior:
        """The chance of success of each piece of work, with the shape (pieces, robots).

        Args:
            columns: The process of each piece.
            contexts: The context of each, if any has one. Keys that are left out are averaged over.
            time: By default, the moment after the latest outcome.
        """
        return self.all_steps(columns, contexts, time).now

    def by_class(
        self, columns: Ints, contexts: Sequence[Context] = (), time: float | None = None
    ) -> tuple[Floats, Floats]:
        """The same by the hidden class of each piece's job, given which attempts are independent.

        Returns:
            The classes' weights, with the shape (pieces, classes), and their chances, with the
            shape (pieces, classes, robots).
        """
        weights = np.empty((len(columns), self._fits[0].jobs.rank))
        chances, model = np.empty((*weights.shape, self.history.shape[0])), self.chances_at(time)
        fresh = self.all_steps(columns, contexts, time).in_form
        for pieces, work, jobs in self._work(self._fits[0], columns, contexts, time):
            classes, weights[pieces] = model.jobs(work.context, jobs)
            chances[pieces] = classes.chances(fresh[pieces], work.robot.T).mT
        return weights, chances

    def job(
        self, case: Value | None, keys: Iterable[str], time: float | None
    ) -> tuple[JobClasses, Floats]:
        """The classes of job where some keys are given, and the weight of each for one case."""
        keys = [*keys, *self._implied(time)]
        classes, weights = self.chances_at(time).jobs(keys, self._job_labels([case]))
        return classes, weights[0]

    def attempts_at(self, case: Value | None) -> Ints:
        """The rows of a case's latest attempts, if jobs differ."""
        return self._chances.attempts_at(self._job_labels([case]))

    def steps(self, column: int, context: Context, time: float | None = None) -> Steps:
        """How the chances of one piece of work come about, with the shape (robots, 1)."""
        return Steps(*self._stacked_steps([column], [context], time)[0][..., None])

    def all_steps(
        self, columns: Ints, contexts: Sequence[Context] = (), time: float | None = None
    ) -> Steps:
        """The same for several pieces of work, with the shape (pieces, robots)."""
        found = self._stacked_steps(columns.tolist(), contexts or [NO_CONTEXT] * len(columns), time)
        shape = len(columns), len(Steps._fields), self.history.shape[0]
        return Steps(*np.array(found).reshape(shape).swapaxes(0, 1))

    def _stacked_steps(
        self, columns: Sequence[int], contexts: Sequence[Context], time: float | None
    ) -> list[Floats]:
        """Each piece's steps as one array. Those that are not kept yet are estimated together."""
        known: dict[Hashable, Floats] = self._kept("steps", dict)
        if len(known) > _MOST_ANSWERS:
            known.clear()
        questions = [self._question(*piece, time) for piece in zip(columns, contexts, strict=True)]
        if new := [*{one: at for at, one in enumerate(questions) if one not in known}.values()]:
            model = self.chances_at(time)
            asked = np.array([columns[at] for at in new]), [contexts[at] for at in new]
            for pieces, work, jobs in self._work(self._fits[0], *asked, time):
                steps = np.array(model.estimate(work, time, jobs)).transpose(2, 0, 1)
                known.update(zip((questions[new[at]] for at in pieces), steps, strict=True))
        return [known[question] for question in questions]

    def _question(self, column: int, context: Context, time: float | None) -> Hashable:
        """All that a piece's chances depend on."""
        case = context.get(CASE) if self._fits[0].jobs.rank > 1 else None
        return column, time, case, *[context.get(key, ...) for key in self._fits[0].keys]

    def intervals(self, column: int, context: Context) -> Floats:
        """Shape (robots, 2): the 90% interval of each chance of one piece of work."""
        question = "intervals", self._question(column, context, None)
        return self._kept(question, lambda: np.hstack(self.steps(column, context).now.interval()))

    def circumstances(self, index: int, context: Context) -> dict[str, Value]:
        """What counts for a robot's chance, given or implied, strongest first."""
        [(_, work, _)] = self._work(self._fits[0], np.zeros(1, int), [context], None)
        used, found = self._fits[0].model(work.context).keys, {}
        for key, column in work.context.items():
            own = np.array([index if column.codes.ndim > 1 else 0])
            flat = ContextColumn(
                column.numbers.ravel(), column.codes.ravel().astype(np.int32), column.texts
            )
            if key in used and (value := flat.take(own).values()[0]) is not None:
                found[key] = value
        return found

    def chances_at(self, time: float | None) -> Chances:
        """The model with the outcomes and services that were known at a time, or with all."""
        if time is None or time >= self._chances.latest:
            return self._chances
        serviced = self._services(time)
        if not (self._past and self._past.moves_on_to(time, serviced)):
            self._past = self._new_chances(time)
        return self._past

    def kin(self, index: int, column: int) -> list[tuple[int, float]]:
        """The robots that a predicted chance leans on, and how likely each is of the same type."""
        others = np.flatnonzero(self.wins[:, column] + self.losses[:, column])
        likeness = self._chances.kinship(index)[others]
        order = np.argsort(-likeness, kind="stable")
        near = order[likeness[order] >= likeness.max(initial=0) / 3]
        return list(zip(others[near].tolist(), likeness[near].tolist(), strict=True))

    def overdue(self, column: int) -> Floats | None:
        """By row, for how many executions each robot that was written off has been due a retry.

        None unless it is the turn of such a robot.
        """
        if not is_retry_turn(int(self._told[column])):
            return None

        def waits() -> Floats:
            history = self.history
            rows = np.flatnonzero((history.process == column) & (np.abs(history.outcome) == 1))
            ordered = history.in_time_order(rows[-_RETRY_HORIZON:])
            won, is_told = history.outcome[ordered] > 0, ~np.isnan(history.told_at[ordered])
            return overdue(history.robot[ordered], won, is_told, len(self.executions))

        return self._kept(("overdue", column), waits)

    # Durations

    def durations(
        self,
        columns: Ints,
        contexts: Sequence[Context] = (),
        quantile: float = 0.5,
        time: float | None = None,
    ) -> tuple[Floats, Floats]:
        """The seconds of each piece of work if it does not fail, and the spread of their logarithm.

        Both have the shape (pieces, robots). Seconds are NaN for a process that was never timed.
        """
        seconds, spread = np.empty((2, len(columns), self.history.shape[0]))
        for pieces, work, _ in self._work(self._fits[1], columns, contexts, time):
            lengths = self._durations.estimate(work)
            seconds[pieces], spread[pieces] = lengths.seconds(quantile).T, lengths.spread.T
        return seconds, spread

    @property
    def failure_lengths(self) -> FailureLengths:
        """How long failures take, by column."""
        return self._durations.of_failures

    # The context of questions

    def _work(
        self,
        fit: ChanceFit | DurationFit,
        columns: Ints,
        contexts: Sequence[Context],
        time: float | None,
    ) -> Iterator[tuple[list[int], Rows, Ints]]:
        """The pieces of work that have the same keys that matter: as rows, and with their jobs."""
        contexts, keys = contexts or [NO_CONTEXT] * len(columns), fit.keys
        implied: dict[str, Any] = dict.fromkeys(self._implied(time), _NONE_GIVEN) if keys else {}
        if time is None and isinstance(fit, DurationFit):  # It asks of the work, not of the moment.
            implied.pop(PREVIOUS_PROCESS, None)
        groups: dict[tuple[tuple[str, PerRobot | None], ...], list[int]] = {}
        for piece, context in enumerate(contexts):
            values = ((key, context.get(key, implied.get(key))) for key in keys)
            shape = [
                (k, v if isinstance(v, PerRobot) else None) for k, v in values if v is not None
            ]
            groups.setdefault(tuple(shape), []).append(piece)
        robots = np.arange(self.history.shape[0])[:, None]
        for used, pieces in groups.items():
            given: list[Any] = [contexts[piece] for piece in pieces]
            by_key = {
                key: ContextColumn.of([one[key] for one in given])
                if own is None
                else self._own_values(key, own, time)
                for key, own in used
            }
            cases = [one.get(CASE) if isinstance(fit, ChanceFit) else None for one in given]
            yield pieces, Rows(robots, columns[pieces], by_key), self._job_labels(cases)

    def _implied(self, time: float | None) -> Sequence[str]:
        keys = self.history.implied_keys[time is not None]
        if time is not None and time > self._chances.latest + _JUST_BEFORE:
            return [key for key in keys if key != PREVIOUS_PROCESS]
        return keys

    def _own_values(self, key: str, given: PerRobot, time: float | None) -> ContextColumn:
        """Shape (robots, 1): each robot's value of a key, which is its own unless it is given."""

        def column() -> ContextColumn:
            values = values_by_robot(self._world, key, np.inf if time is None else time)
            values += values[-1:] * len(self._kind_names)
            for robot, value in given:
                values[self.robot_index(robot)] = value
            return ContextColumn.of(values).take(np.arange(len(values))[:, None])

        return self._kept((key, given, time, self._revision), column)

    def _job_labels(self, cases: Sequence[Value | None]) -> Ints:
        if all(case is None for case in cases) or self._fits[0].jobs.rank == 1:
            return np.full(len(cases), -1)
        texts, codes = self._world.executions.context(CASE).texts, self._case_codes
        codes.update((texts[code], code) for code in range(len(codes), len(texts)))
        column = ContextColumn.of(cases)
        known = np.array([*(codes.get(text, -1) for text in column.texts), -1], np.int32)
        return job_labels(column._replace(codes=known[column.codes]))

    # Who does what at all

    @property
    def able(self) -> Floats:
        """By robot index and column, the probability that the robot does such work at all."""
        return self._kept("able", self._able)

    @property
    def never_does(self) -> Flags:
        """By row and column, the pairs that a long record rules out."""
        return self._kept("never does", lambda: ruled_out(self.executions, self.able))

    def _able(self) -> Floats:
        # The rule is slow and its answer changes slowly, so it waits for news of 2%, or a new pair.
        fitted, history = self._world.executions.fitted.rows, self.history
        seen = len(history.robot) - (len(history.robot) - fitted) % (1 + fitted // 50)
        if self._repertoire[0] != (state := (seen, np.count_nonzero(self.executions))):
            counts = self.executions.copy()
            np.subtract.at(counts, (history.robot[seen:], history.process[seen:]), 1)
            counts = np.maximum(counts, self.executions > 0)
            counts = np.pad(counts, ((0, len(self._kind_names)), (0, 0)))
            self._repertoire = state, able_to_do(counts, self._kinds)
        able = self._repertoire[1].copy()
        for relation, modes in (("switch", (1, 2)), ("inhibition", (2,))):
            atoms = self._world.ledger.rows(relation)["args"]  # Each shows a robot at some work.
            able[atoms[:, :1], atoms[:, modes]] = 1
        return able

    # Keeping up with the world

    @property
    def history(self) -> ExecutionLog:
        """The executions, with a robot for each robot index."""
        return self._kept("history", lambda: history_of(self._world, len(self._kind_names)))

    def _start(self) -> None:
        world, shape = self._world, shape_of(self._world)
        if shape[0] * shape[1] > MAX_PAIRS:
            raise LimitError(f"robots times processes may be at most {MAX_PAIRS:,} to rank robots")
        self.executions, self.wins, self.losses = np.zeros((3, *shape), np.int64)
        self._told = np.zeros(shape[1], np.int64)
        self._cursor, self._facts = world.executions.cursor, RobotFacts.of(world)
        self._kind_names = sorted(set(self._facts.kinds.values()))
        self._count(world.executions.take(slice(None)), 1)
        self._repertoire = None, np.zeros(0)
        self._case_codes: dict[str, int] = {}
        self._forget("_fits", "_chances", "_durations", "_kinds", "_is_shared")

    def _catch_up(self) -> None:
        world, table = self._world, self._world.executions
        self._revision, facts = world.revisions.total(), RobotFacts.of(world)
        if shape_of(world) != self.executions.shape or facts.kinds != self._facts.kinds:
            self._start()
        elif facts != self._facts:
            self._facts = facts
            self._forget("_chances")
        if (state := (world.revisions[StateChanges], afterwards_keys(world))) != self._state:
            if state[1] != self._state[1]:
                self._forget("_fits", "_chances", "_durations")
            if "_fits" not in vars(self) or self._rests_on_state():
                self._forget()
            self._state = state
        self._answers.pop("able", None)
        self._answers.pop("never does", None)
        if table.cursor == self._cursor:
            return
        corrected, before, added = table.since(self._cursor)
        self._cursor, changed = table.cursor, np.append(corrected, added)
        self._forget()
        if len(corrected):
            self._count({**before, "told_at": table["told_at"][corrected]}, -1)
            # An execution that was still running is news when it ends. Other corrections undo news.
            if ((np.abs(before["outcome"]) == 1) | (before["seconds"] >= 0)).any():
                self._forget("_fits", "_chances", "_durations")
        self._count(table.take(changed), 1)
        for name in ("_chances", "_durations"):
            if name in vars(self):
                vars(self)[name].add(self.history, changed)
        if self._past:
            self._past.add(self.history, changed)

    def _rests_on_state(self) -> bool:
        told = ToldState.of(self._world).names
        return any(key in told for fit in self._fits for key in vars(fit).get("keys", ()))

    def _count(self, rows: Columns, sign: int) -> None:
        cells = rows["robot"].astype(np.intp) * len(self._told) + rows["process"]
        np.add.at(self.executions.ravel(), cells, sign)
        np.add.at(self.wins.ravel(), cells[rows["outcome"] == Outcome.SUCCEEDED], sign)
        np.add.at(self.losses.ravel(), cells[rows["outcome"] == Outcome.FAILED], sign)
        np.add.at(self._told, rows["process"][~np.isnan(rows["told_at"])], sign)

    def _forget(self, *properties: str) -> None:
        """Drop all answers, and these cached properties."""
        self._answers: dict[Hashable, Any] = {}
        if properties:
            self._past = None
        for name in properties:
            vars(self).pop(name, None)

    def _kept(self, question: Hashable, answer: Callable[[], T]) -> T:
        """An answer that is kept until there is news."""
        if question not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            self._answers[question] = answer()
        return self._answers[question]  # type: ignore[no-any-return]

    @cached_property
    def _fits(self) -> tuple[ChanceFit, DurationFit]:
        return stored_fits(self._world, self.history)

    @cached_property
    def _kinds(self) -> Kinds:
        kinds = [*map(self.kind_of, self._world.names["robot"]), *self._kind_names, None]
        number = {kind: number for number, kind in enumerate([None, *self._kind_names])}
        return Kinds(np.array([number[kind] for kind in kinds]))

    @cached_property
    def _chances(self) -> Chances:
        return self._new_chances(np.inf)

    def _services(self, until: float) -> Floats:
        serviced = np.full(self.history.shape[0], -np.inf)
        for robot, time in self._facts.serviced.items():
            if (row := self.row(robot)) != NO_RECORD and time <= until:
                serviced[row] = time
        return serviced

    def _new_chances(self, until: float) -> Chances:
        chances = Chances(self._fits[0], self._kinds, self._services(until), until)
        chances.add(self.history, self._unfitted(self._fits[0].rows))
        return chances

    @cached_property
    def _durations(self) -> Durations:
        durations = Durations(self._fits[1], self._kinds)
        durations.add(self.history, self._unfitted(self._fits[1].rows))
        return durations

    def _unfitted(self, fitted: Ints) -> Ints:
        is_new = np.ones(len(self._world.executions), bool)
        is_new[fitted] = False
        return np.flatnonzero(is_new)

    def _is_marked(self, column: int) -> bool:
        """Whether an outcome of a process is known, here or at another site."""
        is_local = self.wins[:, column].any() or self.losses[:, column].any()
        return bool(is_local or self._is_shared[column])

    @cached_property
    def _is_shared(self) -> Flags:
        if (tallies := shared_tallies(self._world)) is None:
            return np.zeros(len(self._told), bool)
        return np.append((tallies.wins + tallies.losses).sum(0) >= _FEWEST_SHARED, False)
