"""`KnowledgeBase`: the library's one entry point.

Each method takes the lock and calls a plain function of a folder below. Those that need the
readers, scipy or the report import them when called, so a question loads numpy and little else.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self, Unpack
from zoneinfo import ZoneInfo

from ..aliases import File, Progress
from ..errors import StoreError
from ..imitation.demonstrations import DEFAULT_TEACHER, Demonstrations
from ..imitation.policy import Policy
from ..records.times import Time
from .behaviour import episodes, policies
from .behaviour.policies import State
from .behaviour.results import Decision, Observed, PolicySummary, Segment
from .dispatch import questions
from .dispatch.explanation import Explanation
from .dispatch.questions import Partner
from .dispatch.ranking import Ranking, rank_processes
from .dispatch.team import Team
from .dispatch_predicates import dispatch_predicates
from .estimates import custom
from .estimates.custom import LabelledTensor
from .estimates.fibers import numbered, ranked_shares
from .history.circumstances import robot_weights
from .history.selection import listed, selected
from .missions.predicates import plan_predicate
from .predicates import PREDICATES
from .probability import inference
from .probability.inference import Likeliest
from .query.logic import DEFAULT_SECONDS, Answer, Logic
from .query.proofs import Proof
from .query.solutions import Solutions
from .storage.parts import DEFAULT_EPSILON, Episode, Method, Mission
from .storage.session import Session

if TYPE_CHECKING:
    import networkx as nx

    from ..imitation.controllers import Controller
    from ..planning.allocation.pddl import Pddl
    from ..planning.exploration.plan import Plan
    from ..planning.missions.plan import MissionPlan
    from ..planning.replay.result import Replay
    from ..readers.formats import Format
    from ..readers.logs.options import ReadOptions
    from ..readers.tasks import Tasks
    from ..records.executions import Executions
    from ..review.result import Review
    from .dispatch.result import Allocation, Previous
    from .dispatch.silence import Silence
    from .ingest.refit import BackgroundFit
    from .ingest.results import Forgotten, Learned, Told
    from .review.assessment import Assessment, Decompose
    from .review.overview import Overview
    from .sharing import Holdings, Outgoing, SharedRun, Tallies

ExportFormat = Literal["prolog", "treebank", "csv"]

SEARCH_SECONDS = 10.0


class KnowledgeBase:
    """What a team has done, in one SQLite file or in memory, and the answers that follow from it.

    >>> with KnowledgeBase() as kb:
    ...     _ = kb.tell("Robot ugv1 completed grasping object o7")
    ...     kb.query("process(R, P)", P="grasping")
    [{'R': 'ugv1'}]

    One object may be shared between threads, and one file between processes. Every method raises
    `StoreError` if the file cannot be read or written, or the KB is closed.

    Args:
        path: The KB's file. With none, the KB lives in memory.
        create: Make the file if it is missing.
        sandbox: If false, goals and the KB's rules may do all that Prolog can, so turn it off
            only for a KB that you trust.
        auto_refit: If false, models are refitted only by `learn` with no source or with new
            fit settings. Otherwise they also are whenever `needs_refit` says so.
        timezone: The KB's zone from now on, such as `Europe/Berlin`. Times that name no zone are
            read in it, and all are shown in it. A new KB takes the machine's by default.

    Raises:
        InputError: There is no such time zone.
        StoreError: The file is missing, is no KB, or is from a newer version.
    """

    def __init__(
        self,
        path: File | None = None,
        *,
        create: bool = True,
        sandbox: bool = True,
        auto_refit: bool = True,
        timezone: str | ZoneInfo | None = None,
    ) -> None:
        file = None if path is None else Path(path)
        self._session = Session(file, create=create, timezone=timezone)
        own = dispatch_predicates(self.who, self.allocate, self.silent, self.explore)
        own.append(plan_predicate(lambda: self._logic))
        self._new_logic = partial(Logic, [*PREDICATES, *own], sandbox=sandbox)
        self._logic: Logic = self._new_logic()
        self.path, self.sandbox, self._auto_refit = self._session.path, sandbox, auto_refit
        self._background: BackgroundFit | None = None
        if self._session.was_migrated:
            from .ingest.refit import refit_chances

            refit_chances(self._session)

    @property
    def timezone(self) -> ZoneInfo:
        """The zone in which times that name none are read, and all are shown."""
        with self._session.reading() as world:
            return world.zone

    def close(self) -> None:
        """Let go of the file, which has every change already. A KB in memory is gone."""
        try:
            if self._background:
                self._background.finish()
        finally:
            with self._session.lock:
                self._logic.close()
                self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})" if self.path else "KnowledgeBase()"

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to another process, a KB opens its file again there."""
        if self.path is None:
            raise StoreError("a KB in memory cannot be sent to another process; give it a file")
        return partial(
            type(self), create=False, sandbox=self.sandbox, auto_refit=self._auto_refit
        ), (self.path,)

    # Learning

    def learn(
        self,
        *sources: File | BinaryIO | Iterable[Mapping[str, Any]],
        replace: bool = False,
        add: bool = False,
        current: bool = False,
        dry_run: bool = False,
        format: Format | None = None,
        method: Method | None = None,
        rank: int | None = None,
        seed: int | None = None,
        progress: Progress | None = None,
        **options: Unpack[ReadOptions],
    ) -> Learned:
        """Read reports, logs, facts, rules or maps, and refit if enough is new.

        An execution counts once, however many sources report it. On any error nothing is learned.

        Args:
            sources: Paths, open files, data frames or iterables of dicts. With none, only refit.
            replace: Forget other content that was learned under a source's name.
            add: Keep such content as well. Rows and open files are then never taken for a copy.
            current: The reports are of the mission in hand, and not history.
            dry_run: Change nothing, and say how each source would be read.
            format: What the sources hold, where their names and first lines do not show it.
            method: How tensors are decomposed. Named alone, it chooses its rank again.
            rank: The rank of the decompositions; chosen on held-out atoms by default.
            seed: The seed of the fit. It, `method` and `rank` are kept for later refits.
            progress: Called with the stage in words and the share of the work that is done.
            options: How to read a log; see `readers.logs.options.LogOptions`.

        Returns:
            What each source added, and what was skipped or assumed.

        Raises:
            InputError: A source or an option cannot be used.
        """
        from .ingest.add_source import clash_of
        from .ingest.learn import learn

        with self._session.reading() as world:
            settings = world.settings.changed(method, rank, seed)
        del world  # The fit needs the room.
        return learn(
            self._session,
            self._logic,
            sources,
            options,
            kind=format,
            clash=clash_of(replace, add),
            current=current,
            dry_run=dry_run,
            settings=settings,
            auto_refit=self._auto_refit,
            progress=progress,
        )

    def follow(
        self, file: File, *, since: float | None = None, **options: Unpack[ReadOptions]
    ) -> Learned:
        """Learn what a live log has gained. Call it whenever the file has changed.

        Unlike `learn`, it leaves a half-written line for the next call, and looks for the log's
        last lines in the file that rotation renamed it to.

        Args:
            file: The log.
            since: Learn every rotated file that was written after this, in seconds since 1970.
                It mends a call that failed, or that a rotation overtook.
            options: How to read it, as for `learn`.

        Raises:
            InputError: The log cannot be read.
        """
        from .ingest.file_tracking import Origin, follow

        with self._session.reading() as world:
            sources = world.sources
        learn = partial(self.learn, add=True, **options)
        return follow(Origin.of(file, self.path), sources, self.path, learn, since)

    def needs_refit(self) -> bool:
        """Whether a tenth of the reports is new since the last fit, or some were forgotten."""
        from .ingest.refit import is_due

        with self._session.reading() as world:
            return is_due(world)

    def tell(self, text: str, *, time: Time | None = None, rules: bool = True) -> Told:
        """Add one statement, or Prolog facts and rules. It is on the disk when this returns.

        Args:
            text: Such as `"Robot ugv1 failed grasping"` or `"busy(ugv1)"`.
            time: When it happened or, for state, began to hold. State holds from now by default.
            rules: If false, rules and directives are refused, as for text from another program.

        Returns:
            The facts that were added, which the next question sees, and notes on likely slips.

        Raises:
            InputError: The text or the time cannot be read, or a rule is refused.
        """
        from .ingest.tell import tell

        with self._session.writing() as journal:
            told = tell(journal, self._logic, text, time, rules=rules)
        self._keep_fitted()
        return told

    def record(
        self,
        /,
        robot: str,
        process: str,
        outcome: str | bool | None = None,
        start: Time | None = None,
        end: Time | None = None,
        **context: Any,
    ) -> str:
        """Add one execution. It is on the disk when this returns, and the next question sees it.

        Recording it again, or learning it from a log, counts it once if it has a date. So does
        recording it again with the same `id`, which may be your own or one that this gave.

        Args:
            robot: Who did it.
            process: What was done.
            outcome: A word such as `succeeded`, `failed` or `canceled`, or True or False.
            start: When it began.
            end: When it ended.
            context: Anything else about it, such as `place="ramp"` or `case=17`. `seconds` is
                how long it took.

        Returns:
            Its id.

        Raises:
            InputError: A name is blank, the outcome or a time cannot be read, or the opposite
                outcome is recorded under the same `id`.
        """
        fields = {
            "robot": robot,
            "process": process,
            "outcome": outcome,
            "start": start,
            "end": end,
        }
        return self.record_all([{**fields, **context}])[0]

    def record_all(self, executions: Iterable[Mapping[str, Any]]) -> list[str]:
        """As `record`, for the keyword arguments of many calls at once. All are kept, or none."""
        from .ingest.record import record

        with self._session.writing() as journal:
            ids = record(journal, executions)
        self._keep_fitted()
        return ids

    def update_robots(self, robots: Iterable[Mapping[str, object]]) -> int:
        """Say how some robots stand now, in one transaction. What is not given stays as it was.

        Args:
            robots: Each has its name as `robot`, and any of `at`, `battery` and `free_at`, which
                None ends; and of `busy`, `faulted`, `manual`, `offline` and `retired`, which are
                true or false. With `position`, which is x and y or None, `at` is a node id that
                several LIF files may have.

        Returns:
            How many facts began or ceased to hold. Saying the same again stores nothing.

        Raises:
            InputError: A key is unknown, or a value cannot be used.
        """
        from .ingest.live_state import update_robots

        with self._session.writing() as journal:
            return update_robots(journal, robots)

    def receive(
        self,
        rows: Executions | Iterable[Mapping[str, Any]] | str,
        *,
        stream: str,
        delivery: str | None = None,
    ) -> int:
        """Add the next executions of a pipe or a broker, which is one source however long it runs.

        A row that is sent again counts once if it has an `id` or a time to the second.

        Args:
            rows: The keyword arguments of `record` for each, what a reader gives, or one
                statement or fact as `tell` takes it.
            stream: The source's name, by which it is cited and forgotten.
            delivery: Any name for these rows. If it is that of the last call, nothing is added,
                so a call that may have failed can be made again.

        Returns:
            How many executions the KB has gained.
        """
        from .ingest.record import receive, stream_for
        from .ingest.tell import tell

        with self._session.writing() as journal:
            before, source = len(journal.world.executions), stream_for(journal, stream, delivery)
            if source and isinstance(rows, str):
                tell(journal, self._logic, rows, None, rules=False, stream=source)
            elif source and not isinstance(rows, str):
                receive(journal, rows, source)
            gained = len(journal.world.executions) - before
        self._keep_fitted()
        return gained

    def backup(self, file: File) -> None:
        """Copy the whole KB to a new file, as it stands at one moment, while others go on using it.

        Raises:
            StoreError: The file exists or cannot be written.
        """
        self._session.backup(Path(file))

    def forget(
        self, what: File | None = None, *, time: Time | None = None, before: Time | None = None
    ) -> Forgotten:
        """Remove something that was learned or told. Removing a report refits the models.

        Args:
            what: A file, for all that only it reports; an execution's id; a fact, for every
                report of it; a statement, for its latest report; a rule or state; or `"told"`,
                for all that was ever told or recorded.
            time: For state, when it ceased to hold; by default now. `held_at/2` still knows it.
            before: In place of `what`, forget the executions that were over by this time, and the
                history of state until then. `90d` counts back from the latest execution.

        Returns:
            What went, and how much of it.

        Raises:
            InputError: The KB holds no such thing.
        """
        from .ingest.forget import forget
        from .ingest.refit import refit
        from .ingest.results import Forgotten

        with self._session.writing() as journal:
            went, count = forget(journal, None if what is None else os.fspath(what), time, before)
            refits = journal.has_discarded_fit and self._auto_refit
        if refits:
            refit(self._session)
        return Forgotten(went, count, refits)

    def _refit_if_due(self) -> None:
        from .ingest.refit import refit

        if self._auto_refit and self.needs_refit():
            refit(self._session)

    def _keep_fitted(self) -> None:
        if self._auto_refit:
            from .ingest.refit import BackgroundFit

            with self._session.lock:
                self._background = self._background or BackgroundFit(self._session)
            self._background.step()

    def executions(
        self,
        /,
        robot: str | None = None,
        process: str | None = None,
        outcome: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        **context: Any,
    ) -> list[dict[str, Any]]:
        """What was done, oldest first, as dicts that `pandas.DataFrame` takes.

        Args:
            robot: Only this robot's.
            process: Only those of this process.
            outcome: Only those that `succeeded`, `failed` or are `unknown`.
            since: Only those that started then or later. `7d` or `12h` counts back from the KB's
                latest execution.
            until: Only those that started before then.
            context: Only those with these values, such as `place="ramp"`.

        Returns:
            The `id`, `robot`, `process`, `outcome`, `start`, `end`, `source` and context of each.
            Times are seconds since 1970, or on the log's own clock.

        Raises:
            InputError: A name, outcome, time or key is unknown.
        """
        filters = {
            "robot": robot,
            "process": process,
            "outcome": outcome,
            "since": since,
            "until": until,
        }
        with self._session.reading() as world:
            return listed(world, selected(world, {**filters, **context}))

    # Asking in Prolog

    def query(
        self,
        goal: str,
        /,
        *,
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        **parameters: object,
    ) -> list[Answer]:
        """The answers to a Prolog goal.

        Args:
            goal: The goal, as it would be typed in the REPL.
            limit: The most answers to find.
            seconds: How long the goal may run; None for no limit.
            parameters: Values for the variables of these names. They are never read as Prolog.

        Returns:
            The values of the goal's variables in each answer. `[{}]` is true and `[]` is false.

        Raises:
            QueryError: The goal cannot be read, is refused, raises an error or runs out of time.
            LimitError: It has over a million answers, and no `limit`.
        """
        with self._session.reading() as world:
            return self._logic.answers(world, goal, parameters, limit, seconds)

    def solutions(
        self, goal: str, /, *, seconds: float | None = DEFAULT_SECONDS, **parameters: object
    ) -> Solutions:
        """As `query`, but each answer is found only when it is asked for, within `seconds`.

        Returns:
            An iterator, which raises `QueryError` if the KB changes while it is being read.
        """
        return Solutions(self._session, self._logic, goal, parameters, seconds)

    def why(
        self,
        goal: str,
        /,
        *,
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        **parameters: object,
    ) -> list[Proof]:
        """As `query`, but with each answer's proof: the rules used, and where each fact is from."""
        with self._session.reading() as world:
            return self._logic.proofs(world, goal, parameters, limit, seconds)

    def prob(
        self,
        goal: str | None = None,
        given: str | None = None,
        *,
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        why: bool = False,
        **parameters: object,
    ) -> list[Answer]:
        """The answers to a goal that rests on uncertain facts, each with its exact probability.

        Args:
            goal: A Prolog goal. With none, the KB's `query/1` facts are answered.
            given: A goal that is known to hold. The KB's `evidence` facts always count too.
            limit: Give only this many of the likeliest answers.
            seconds: How long it may take; None for no limit.
            why: Give each answer the key `why`, with the facts that matter most to it.
            parameters: Values for the variables of these names. They are never read as Prolog.

        Returns:
            Answers as `query` gives them, likeliest first, each with the key `probability`.
            A goal with no named variables always has one.

        Raises:
            QueryError: As for `query`; or what is given cannot be true.
            LimitError: The goal is too hard for exact inference.
        """
        with self._session.reading() as world:
            return inference.prob(
                self._logic, world, goal, given, parameters, limit=limit, seconds=seconds, why=why
            )

    def likeliest(
        self,
        given: str | None = None,
        *,
        seconds: float | None = DEFAULT_SECONDS,
        **parameters: object,
    ) -> Likeliest:
        """The most probable values of the uncertain facts that a goal and the evidence rest on.

        Args:
            given: A goal that is known to hold.
            seconds: How long it may take; None for no limit.
            parameters: Values for the variables of these names. They are never read as Prolog.

        Raises:
            QueryError: As for `prob`.
        """
        with self._session.reading() as world:
            return inference.likeliest(self._logic, world, given, parameters, seconds)

    def count(self, relation: str, *constants: str) -> int:
        """How often the atom `relation(*constants)` was reported.

        Raises:
            QueryError: There is no such relation, or it takes other arguments.
        """
        found = self._about_atom("count(Atom, N)", relation, constants, holes=0)
        return int(found[0]["N"]) if found else 0

    def score(self, relation: str, *constants: str) -> float:
        """The completed tensor's entry for `relation(*constants)`; 0 if a constant is unknown.

        Raises:
            QueryError: There is no such relation, or it takes other arguments.
        """
        found = self._about_atom("score(Atom, S)", relation, constants, holes=0)
        return float(found[0]["S"]) if found else 0.0

    def fiber(
        self, relation: str, /, *constants: str | None, time: Time | None = None, **context: object
    ) -> list[tuple[str, float]]:
        """The constants that could complete an atom.

        Args:
            relation: The atom's relation.
            constants: Its arguments, of which exactly one is None.
            time: Where the None is a robot, favours those that work at this time of day.
            context: Likewise favours those that have worked with these values, such as a `case`.

        Returns:
            Each constant that could stand in place of the None with its share, best first.

        Raises:
            QueryError: There is no such relation, or it takes other arguments.
            InputError: The time or the context cannot be used.
        """
        with self._session.reading() as world:
            if constants.count(None) == 1 and (pattern := numbered(world, relation, constants)):
                is_given = time is not None or context
                weights = robot_weights(world, time, context) if is_given else None
                return ranked_shares(world, relation, pattern, weights)
        self._about_atom("fiber(Atom, Pairs)", relation, constants, holes=1)  # Says what is wrong.
        return []

    def tensor(self, relation: str) -> LabelledTensor:
        """How often each atom of a relation was reported, with the names along each mode.

        Returns:
            A sparse tensor, whose `to_numpy()` gives the dense array that tensorly takes.

        Raises:
            InputError: There is no such relation.
        """
        with self._session.reading() as world:
            return custom.labelled_tensor(world, relation)

    def use_decomposition(
        self, relation: str, decomposition: object, labels: Sequence[Sequence[str]] | None = None
    ) -> None:
        """Score a relation's unreported atoms by a decomposition of your own, kept in the KB.

        It lasts through refits, until evidence is forgotten or replaced, or the KB federates.

        Args:
            relation: The relation whose counts were decomposed.
            decomposition: Any of tensorly's, or an array. None goes back to the KB's own fit.
            labels: The names along each mode; by default those that `tensor` gives now.

        Raises:
            InputError: The relation or a label is unknown, or the decomposition has another shape.
            LimitError: It has over 20 million cells.
        """
        with self._session.writing() as journal:
            custom.use_decomposition(journal, relation, decomposition, labels)

    def _about_atom(
        self, goal: str, relation: str, constants: tuple[str | None, ...], holes: int
    ) -> list[Answer]:
        with self._session.reading() as world:
            return self._logic.about_atom(world, goal, relation, constants, holes)

    def suggestions(self, goal: str, /, **parameters: object) -> list[str]:
        """Notes on likely slips in a goal, such as an unknown name and the nearest known.

        It takes a goal and parameters as `query` does and raises the same, but runs nothing.
        """
        with self._session.reading() as world:
            return self._logic.suggestions(world, goal, parameters)

    def predicates(self) -> dict[str, str]:
        """The signature of each predicate that a goal may use beside Prolog's own, and its help."""
        with self._session.reading() as world:
            return self._logic.mirror(world).program.signatures()

    # Who should do what

    def success(
        self, /, robot: str, process: str, time: Time | None = None, **context: object
    ) -> float:
        """The probability that an attempt succeeds, whether or not the robot has tried it.

        `who` gives it with its interval and evidence.

        Args:
            robot: Who makes the attempt.
            process: The work to be done.
            time: When. By default, the moment after the latest execution.
            context: Such as `place="ramp"`. What is not given is averaged over, and a key or a
                value that no execution has is named in a `CrewlogWarning`.

        Raises:
            InputError: The robot or the process is unknown, or the time cannot be read.
            QueryError: No execution in the KB has an outcome.
        """
        with self._session.reading() as world:
            return questions.success(world, self._logic.solve, robot, process, time, context)

    def duration(
        self, /, robot: str, process: str, quantile: float = 0.5, **context: object
    ) -> float:
        """The seconds that an attempt takes if it does not fail, even for an untried pair.

        Args:
            robot: Who makes the attempt.
            process: The work to be done.
            quantile: The share of attempts that take no longer. By default, the median.
            context: As for `success`.

        Raises:
            InputError: The robot or the process is unknown, or the quantile is not between 0 and 1.
            QueryError: No execution of the process has a duration.
        """
        with self._session.reading() as world:
            return questions.duration(world, self._logic.solve, robot, process, quantile, context)

    def who(
        self,
        process: str,
        *,
        with_: Partner | None = None,
        before: Partner | None = None,
        after: Partner | None = None,
        at: str | None = None,
        given: Mapping[str, object] | None = None,
        patience: float | None = None,
        why: bool = False,
    ) -> Ranking:
        """The eligible robots, best first: by chance of success, or with no outcomes by experience.

        Args:
            process: The work to be done.
            with_: A robot that works at the same time, as `"ugv1"` or `"ugv1:exploring"`.
            before: A robot that takes over afterwards.
            after: A robot that hands over. Give at most one of these three.
            at: A place of the map. Robots that cannot get there are left out.
            given: The context of the work, as for `success`. `at` gives the key `place`.
            patience: The seconds of travel that halve a robot's score.
            why: Give each candidate its reasons.

        Returns:
            A list of candidates, whose `left_out` says why each other robot is missing.

        Raises:
            InputError: A robot, process or place is unknown.
        """
        with self._session.reading() as world:
            team = Team(world, self._logic.solve, patience)
            asked = questions.question(team, process, with_, before, after, at, given)
            return questions.who(team, asked, self.why if why else None)

    def why_not(
        self,
        robot: str,
        process: str,
        *,
        with_: Partner | None = None,
        before: Partner | None = None,
        after: Partner | None = None,
        at: str | None = None,
        given: Mapping[str, object] | None = None,
        patience: float | None = None,
    ) -> Explanation:
        """Why `who`, given the same arguments, leaves a robot out or puts it where it does.

        Returns:
            The robot's rank, a verdict and the reasons.

        Raises:
            InputError: A robot, process or place is unknown.
        """
        with self._session.reading() as world:
            team = Team(world, self._logic.solve, patience)
            asked = questions.question(team, process, with_, before, after, at, given)
            return questions.why_not(team, robot, asked, self.why)

    def roles(self, robot: str) -> Ranking:
        """The processes that a robot is best at, best first, whether or not it is free just now.

        Raises:
            InputError: The robot is unknown.
        """
        with self._session.reading() as world:
            team = Team(world, self._logic.solve)
            return rank_processes(team, team.robot(robot))

    def allocate(
        self,
        tasks: Tasks,
        *,
        previous: Previous | None = None,
        max_tasks: int = 1,
        now: Time | None = None,
        failure_cost: float | None = None,
        min_chance: float | None = None,
        without: Iterable[str] | str = (),
        another: Iterable[str] | str = (),
        robots: Iterable[Mapping[str, Any]] | None = None,
        reserve: float = 20,
        patience: float | None = None,
        seconds: float = SEARCH_SECONDS,
        why: bool = False,
    ) -> Allocation:
        """Who does which task, in what order and when, at the least expected time.

        Args:
            tasks: A file, an open stream, a data frame, dicts or `Task`s.
            previous: An earlier answer, of which as much stays as can. A task whose robot has
                failed at its process since is open again.
            max_tasks: The most tasks that one robot gets, in order.
            now: When the plan starts; by default this moment.
            failure_cost: The seconds that one failure costs, beyond its retry; by default learned.
            min_chance: No robot gets a task at which its chance is lower.
            without: Robots to leave out of this answer.
            another: Robots to add a copy of, for this answer.
            robots: The whole team for this answer, as dicts with `robot` and any of `at`,
                `free_at`, `battery` and keys of context. What a dict leaves out is as told.
            reserve: No task takes a battery below this percentage.
            patience: Where no time is known, the seconds of travel that halve a robot's score.
            seconds: The longest that the call may take.
            why: Give each assignment its reasons.

        Returns:
            The assignments, each task that is left unassigned with the reason, and the robots
            that should `charge`.

        Raises:
            InputError: A task or an option cannot be used.
            LimitError: There are too many tasks.
        """
        started = monotonic()
        from .dispatch.allocation import Options, allocate

        options = Options(
            seconds,
            previous=previous,
            max_tasks=max_tasks,
            now=now,
            failure_cost=failure_cost,
            min_chance=min_chance,
            without=without,
            another=another,
            robots=robots,
            reserve=reserve,
            patience=patience,
        )
        with self._session.reading() as world:
            prove = self.why if why else None
            return allocate(world, self._logic.solve, tasks, options, started, prove)

    def silent(self, robot: str, doing: str, *, stimuli: Iterable[str] | str = ()) -> Silence:
        """What a robot that fell silent is probably doing now.

        Args:
            robot: The robot that is out of contact.
            doing: The process that it last reported.
            stimuli: Those that could explain the silence; by default any could.

        Returns:
            The probability that it carries on, and what it may have switched to.

        Raises:
            InputError: The robot, the process or a stimulus is unknown.
        """
        from .dispatch.silence import judge_silence

        stimuli = [stimuli] if isinstance(stimuli, str) else stimuli
        with self._session.reading() as world:
            return judge_silence(Team(world, self._logic.solve), robot, doing, stimuli)

    def pddl(self, tasks: Tasks | None = None, *, reuse: bool = False) -> Pddl:
        """The tasks as a planning problem, with eligibility as preconditions and learned costs.

        Args:
            tasks: As for `allocate`. With none, each process is to be done once, reusing robots.
            reuse: A robot may do more than one task.

        Returns:
            The domain, the problem, and the tasks that had to be left out.

        Raises:
            InputError: A task cannot be used.
        """
        from .dispatch.allocation import pddl

        with self._session.reading() as world:
            return pddl(Team(world, self._logic.solve), tasks, reuse=reuse, seconds=SEARCH_SECONDS)

    # Missions

    def plan(
        self,
        goal: str,
        deadline: float | None = None,
        tries: int = 3,
        now: Time | None = None,
        *,
        after: Sequence[bool | str | tuple[bool | str, float]] = (),
        **parameters: object,
    ) -> MissionPlan:
        """Choose which attempts to make, and in what order, to make a goal true.

        The plan has the best chance by the deadline, and then the least expected time.

        Args:
            goal: A Prolog goal that rests on `attempt/2,3`. Any of its answers will do.
            deadline: The seconds from now within which it is to hold.
            tries: How often one attempt may be made.
            now: When the mission starts; by default this moment.
            after: Give the plan from where its first attempts have `succeeded` or `failed` so.
                An outcome may be paired with the seconds that it took.
            parameters: Values for the variables of these names. They are never read as Prolog.

        Raises:
            QueryError: As for `prob`.
            InputError: An argument is out of range, or a deadline is given for untimed work.
        """
        from .missions.planning import plan_goal

        with self._session.reading() as world:
            return plan_goal(self._logic, world, goal, parameters, deadline, tries, now, after)

    # The map

    def explore(
        self,
        starts: Mapping[str, str] | None = None,
        goals: Iterable[str] | None = None,
        *,
        return_to_start: bool = False,
        seconds: float | None = None,
        ready: Mapping[str, float] | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """Routes that visit the goals and finish soonest. Up to 12 goals, the best there are.

        Args:
            starts: Where some robots set out, which may be new ones. The team also has every
                other robot that is `at/2` a place and not busy, but none that is retired or
                forbidden to explore.
            goals: The places to visit; by default every unexplored one.
            return_to_start: Each route ends where it began.
            seconds: How long to search. Without it the search is short, and always gives the
                same plan.
            ready: The seconds until some robots can set out.
            progress: As for `learn`.

        Returns:
            Each robot's route and time, and the goals that none can reach with the reason.

        Raises:
            InputError: There is no map or no team, or a place is unknown.
            LimitError: There are too many goals.
        """
        from .maps.exploration import explore

        with self._session.reading() as world:
            return explore(
                world,
                self._logic,
                starts,
                goals,
                return_to_start=return_to_start,
                seconds=seconds,
                ready=ready,
                progress=progress,
            )

    def new_mission(self) -> int:
        """Start a mission in which no place is visited yet, and give its number.

        All that was reported stays as evidence, and told state such as `at/2` stays too.
        """
        with self._session.writing() as journal:
            return journal.put(Mission(journal.world.mission + 1)).number

    def graph(self) -> nx.MultiDiGraph[str]:
        """A copy of the map for networkx.

        Edges have a `weight` and an `access`, and places `x`, `y` and `level` where known.
        """
        from .maps.travel import graph_of

        with self._session.reading() as world:
            return graph_of(world).networkx()

    # Looking at the KB

    def is_empty(self) -> bool:
        """Whether nothing has been learned or told."""
        with self._session.reading() as world:
            return world.is_empty

    def files(self) -> list[Path]:
        """Where each file that the KB learned from was, when it was last learned."""
        from .ingest.file_tracking import file_at

        with self._session.reading() as world:
            return [file_at(source.path, self.path) for source in world.sources if source.path]

    def info(self) -> Overview:
        """The sources, the relations with how well each is predicted, and what goes together."""
        from .review.overview import overview

        with self._session.reading() as world:
            return overview(world)

    def export(self, format: ExportFormat = "prolog") -> str:
        """The KB as text that `learn` reads back.

        Args:
            format: `prolog` for all of its evidence, rules and state, `treebank` for its
                statements with their trees, or `csv` for its executions as an event log.

        Raises:
            InputError: The format is unknown, or a treebank would be empty.
        """
        from .history.export import export

        with self._session.reading() as world:
            return export(world, self._logic, format)

    def evaluate(
        self,
        test_file: File | None = None,
        *,
        relations: Sequence[str] = (),
        arguments: Sequence[int] = (),
        known: Sequence[File] = (),
        decompositions: Mapping[str, Decompose] | None = None,
        **options: Unpack[ReadOptions],
    ) -> Assessment:
        """Judge the oracle on reports that it has not learned. The KB never changes.

        Args:
            test_file: Anything that `learn` reads, on which the KB is judged as it stands. With
                none, a copy is fitted without the latest fifth of the reports (a random fifth
                where they have no times) and judged on those.
            relations: The relations to judge; by default all.
            arguments: Those to hide in turn, counted from 1; by default all.
            known: Files of atoms that are true too, which an unseen atom is not ranked against.
            decompositions: More methods to judge, by name. Each is a function from the dense array
                of the counts that were learned to a tensorly decomposition of it.
            options: How to read the files, as for `learn`.

        Returns:
            MRR, Hits@k and log loss, beside popularity, back-off counts and Algorithm 1.

        Raises:
            InputError: A file cannot be read, or there is too little to test on.
        """
        from .review.assessment import assess

        with self._session.reading() as world:
            return assess(
                world, test_file, relations, arguments, known, decompositions or {}, options
            )

    def review(self, since: Time | None = None, until: Time | None = None) -> Review:
        """What changed in a period, where failures gather, and who gets no work.

        Args:
            since: The period's start. `7d` or `12h` counts back from the KB's latest execution. By
                default it is a week before `until`; if most executions have no time, all count.
            until: The period's end, which is not part of it. By default, the latest execution.

        Returns:
            The findings, most costly first, the commonest causes of failure, and each robot's
            totals for this period and the one before.

        Raises:
            InputError: A time is unreadable, the period is empty, or no execution has a time.
        """
        from .review.gathering import reviewed

        with self._session.reading() as world:
            return reviewed(world, self._logic.solve, since, until).review

    def replay(
        self,
        since: Time | None = "7d",
        until: Time | None = None,
        *,
        against: Literal["logged", "nearest"] = "logged",
        another: Iterable[str] | str = (),
        without: Iterable[str] | str = (),
        serviced: Iterable[str] | str = (),
        demand: float = 1.0,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Replay:
        """What crewlog's dispatch would have saved on the jobs of a past period.

        Args:
            since: The period's start, as for `review`.
            until: The period's end, which is not part of it. By default, the latest execution.
            against: The baseline: the logged choices, or the nearest idle robot.
            another: Robots of which crewlog gets a copy.
            without: Robots that crewlog must do without.
            serviced: Robots that do no worse than their peers under crewlog.
            demand: The work that crewlog gets, as a multiple of the logged work.
            seed: Decides the luck that the log does not.
            progress: Called with the stage in words and the share of the work that is done.

        Returns:
            The `observed`, `baseline` and `proposed` figures, what was `saved` with its 90%
            intervals, where the saving comes from, and what was assumed. The KB is unchanged.

        Raises:
            InputError: An option cannot be used, or no execution of the period has a time.
            LimitError: The period has too many jobs.
        """
        from .replay.replaying import Scenario, replay

        scenario = Scenario(since, until, against, another, without, serviced, demand, seed)
        with closing(self._new_logic()) as logic:
            return replay(self._session, logic, scenario, progress)

    def report(
        self, since: Time | None = None, until: Time | None = None, *, live: bool = False
    ) -> str:
        """The `review` as one HTML page that needs nothing else, with trends, chances and the map.

        Args:
            since: As for `review`.
            until: As for `review`.
            live: Give the page that `crewlog serve` shows, which follows the KB and asks it.

        Raises:
            InputError: As for `review`.
        """
        from .review.report.page import page

        with self._session.reading() as world:
            title = self.path.stem if self.path else "team"
            return page(world, self._logic, title, since, until, live=live)

    # Watching an expert

    def observe(
        self,
        file: File,
        *,
        controllers: Mapping[str, Controller] | None = None,
        environment: Sequence[str] | None = None,
        order: Sequence[str] = (),
        noise: float | None = None,
        time_unit: str | None = None,
        day_first: bool | None = None,
        replace: bool = False,
        add: bool = False,
        progress: Progress | None = None,
    ) -> Observed:
        """Find which controller a team ran when, and keep each segment as executions.

        Observing a file again replaces what came of it before.

        Args:
            file: A table of `time, robot, x, y`.
            controllers: By name; `imitation.controllers.library()` by default. If they leave much
                unknown, built-in ones get the parameters that were not set from the log.
            environment: Names or roles of agents outside the team, with `*` as a wildcard, beside
                those that a `role` column marks.
            order: The robots that come first in formations, the leader foremost. The others
                follow by name.
            noise: The standard deviation of a coordinate in metres; measured by default.
            time_unit: What times that are plain numbers count.
            day_first: Whether 01/02/2024 is in February.
            replace: Forget other content that was observed under this file's name.
            add: Keep such content as well.
            progress: As for `learn`.

        Returns:
            The segments, the team and its environment, and what was measured on the log.

        Raises:
            InputError: The file cannot be used.
        """
        from .behaviour.observation import keep_observation, observation
        from .behaviour.trajectories import read_trajectories
        from .ingest.add_source import clash_of

        clash = clash_of(replace, add)
        trajectories = read_trajectories(
            file, environment=environment, order=order, time_unit=time_unit, day_first=day_first
        )
        seen = observation(trajectories, controllers, noise, progress)
        with self._session.writing() as journal:
            observed = keep_observation(journal, file, seen, clash)
        self._refit_if_due()
        return observed

    def segments(self) -> list[Segment]:
        """Every observed segment, `unknown` ones included, by file, episode and time."""
        with self._session.reading() as world:
            found = (
                episodes.segments_in(world.source_name(e.source), [e]) for e in world.parts(Episode)
            )
            return [segment for of_episode in found for segment in of_episode]

    def imitate(
        self,
        table: File | Demonstrations | Any = None,
        *,
        name: str,
        label: str | None = None,
        teacher: str | None = None,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        robot_state: bool = False,
        add: bool = False,
        held_out: float = 0.3,
        hidden: Sequence[int] | None = None,
        seed: int = 0,
    ) -> PolicySummary:
        """Train and store a policy, from a labelled table or else from all that was observed.

        Args:
            table: A CSV file, a data frame, dicts or `Demonstrations`.
            name: What to call the policy.
            label: The column of behaviours. Columns without a header are "1", "2" and so on.
            teacher: The column that names each row's teacher, or else the teacher of all rows.
            features: The columns to learn from; by default all but bookkeeping and `ignore`.
            ignore: Columns not to learn from.
            robot_state: Learn from the team's estimated positions as well as the environment's.
            add: Keep the policy's earlier demonstrations. Its corrections are always kept.
            held_out: The share of episodes, or of time, on which a trial policy is tested. The
                stored policy is trained on every row.
            hidden: Train a network with hidden layers of these widths. By default the policy is a
                decision tree, unless a network does better.
            seed: The seed of the training.

        Returns:
            What the policy takes and chooses among, and how the trial policy did.

        Raises:
            InputError: There is nothing to learn from, or the table cannot be used.
            SetupError: A network is asked for, and the extra `learn` is not installed.
        """
        from .behaviour.teaching import imitate

        return imitate(
            self._session,
            table,
            name=name,
            label=label,
            teacher=teacher,
            features=features,
            ignore=ignore,
            robot_state=robot_state,
            add=add,
            held_out=held_out,
            hidden=hidden,
            seed=seed,
        )

    def adopt(self, name: str, policy: Policy) -> PolicySummary:
        """Store a policy that was learned with other sites. Later teaching here starts from it.

        Raises:
            InputError: A policy of that name takes other features, or this one is not finite.
        """
        with self._session.writing() as journal:
            return policies.adopt(journal, name, policy)

    def policies(self) -> dict[str, PolicySummary]:
        """The stored policies, by name."""
        with self._session.reading() as world:
            return {kept.name: kept.summary for kept in policies.all_stored(world).values()}

    def policy(self, name: str) -> Policy:
        """A stored policy, to ask in a control loop. It takes numpy alone.

        Raises:
            InputError: The KB has no such policy.
        """
        with self._session.reading() as world:
            return policies.stored(world, name).policy

    def demonstrations(self, name: str) -> Demonstrations:
        """What a policy was shown, corrections included.

        Raises:
            InputError: The KB has no such policy.
        """
        with self._session.reading() as world:
            return policies.stored(world, name).shown

    def decide(self, name: str, state: State) -> Decision:
        """A policy's choice in a state.

        Args:
            name: The policy.
            state: Feature values, in order or by name. None and NaN are missing values. A policy
                with a memory also takes `last_behaviour`, and perhaps `last_behaviour_age`.

        Returns:
            The choice, whether the policy is unsure of it, and which features drove it.

        Raises:
            InputError: The KB has no such policy, or the state does not fit it.
        """
        with self._session.reading() as world:
            kept = policies.stored(world, name)
        return kept.decision(state)

    def doubts(self, name: str, limit: int = 10, *, table: File | Any = None) -> list[Decision]:
        """The states that most need a teacher.

        Args:
            name: The policy.
            limit: The most states to give.
            table: The states to look among; by default the policy's demonstrations.

        Returns:
            The policy's decision in each, least sure first.

        Raises:
            InputError: The KB has no such policy, or the table lacks one of its features.
        """
        from .behaviour.tables import doubts

        with self._session.reading() as world:
            kept = policies.stored(world, name)
        return doubts(kept, limit, table)

    def correct(
        self, name: str, state: State, behaviour: str, *, teacher: str = DEFAULT_TEACHER
    ) -> Decision:
        """Take a teacher's choice as a weighty demonstration, and retrain.

        Args:
            name: The policy.
            state: As for `decide`. An earlier correction of the same state is replaced.
            behaviour: The right choice there.
            teacher: Who says so.

        Returns:
            The policy's new decision in that state.

        Raises:
            InputError: The policy or the behaviour is unknown, or the state does not fit.
            SetupError: The policy is a network, and the extra `learn` is not installed.
        """
        from .behaviour.teaching import correct

        return correct(self._session, name, state, behaviour, teacher)

    # Learning across sites

    def holdings(self) -> Holdings:
        """The names and demonstrations with which this KB takes part in a federated run."""
        from .sharing import Holdings

        with self._session.reading() as world:
            return Holdings.of(world)

    def release(
        self,
        epsilon: float = DEFAULT_EPSILON,
        processes: Iterable[str] | None = None,
        *,
        dry_run: bool = False,
    ) -> Outgoing:
        """Noisy tallies of the executions, which may leave the site under differential privacy.

        They are the earlier releases, and a new one if enough executions are in none of those.
        It is stored before it is returned.

        Args:
            epsilon: The most that one execution may cost. Earlier releases above it are left out.
            processes: Those that may leave; by default all.
            dry_run: Spend nothing, and keep the noise for the next release of the same executions.

        Raises:
            LimitError: Epsilon is not from 0.5 to 20, or there are too many robots and processes.
        """
        from .sharing.releasing import release

        with self._session.writing() as journal:
            return release(journal, epsilon, processes, dry_run=dry_run)

    def keep_shared(
        self, run: SharedRun, tallies: Sequence[Tallies], policies: Mapping[str, Policy]
    ) -> None:
        """Store the results of a federated run in place of the last run's, all or none.

        Args:
            run: Who took part, and what was shared.
            tallies: What the other sites have released.
            policies: The shared policies, by name.
        """
        from .sharing.receiving import keep_shared

        with self._session.writing() as journal:
            keep_shared(journal, run, tallies, policies)
        self._refit_if_due()
