"""The methods of `KnowledgeBase` that learn by watching."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...errors import InputError, QueryError
from ...extras import require
from ...grammar.words import name_key
from ...imitation.demonstrations import CORRECTION, DEFAULT_TEACHER, Demonstrations
from ...imitation.policy import HIDDEN, Policy
from ..aliases import File, Progress
from ..learning.intake import Origin, clash_of, take_in
from ..learning.mixin import Learning
from ..logic.predicates import Predicate, predicate
from ..world import World
from .episodes import EPISODE, agents_in, observed_demonstrations, segments_in
from .policies import State, all_stored, same_states, store, stored
from .results import Decision, Observed, PolicySummary, Segment

if TYPE_CHECKING:
    from ...imitation.controllers import Controller


@predicate("+_", "+_", "process", "_")
def policy(
    world: World, name: Any, features: Any, _behaviour: Any, _chance: Any
) -> Iterator[tuple[Any, ...]]:
    """A learned policy's choices for a list of numbers, best first."""
    if not isinstance(features, list) or None in features:
        raise QueryError("argument 2 of policy/4 must be a list of numbers, with nan for none")
    kept = stored(world, str(name))
    for choice, chance in kept.policy.ranked(kept.values(features)):
        process = world.names["process"].spelling(choice) or world.behaviours.spelling(choice)
        yield name, features, process, chance


class Behaviour(Learning):
    _predicates: ClassVar[tuple[Predicate, ...]] = (policy,)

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
        """Find which controller a team ran when, in a table of `time, robot, x, y`.

        Each segment becomes `process`, `meet` and `handover` atoms. Observing a file again
        replaces what came of it before.

        Args:
            controllers: By name; `imitation.controllers.library()` by default. If they leave much
                unknown, built-in ones get the parameters that were not set from the log.
            environment: Names or roles of agents outside the team, with `*` as a wildcard, beside
                those that a `role` column marks.
            order: The robots that come first in formations, the leader foremost. The others
                follow by name.
            noise: The standard deviation of a coordinate in metres; measured by default.
            replace: Forget other content that was observed under this file's name.
            add: Keep such content as well.
        """
        from ...imitation.controllers import library
        from .observation import fingerprint, observation
        from .trajectories import read_trajectories

        clash = clash_of(replace, add)
        trajectories = read_trajectories(
            file, environment=environment, order=order, time_unit=time_unit, day_first=day_first
        )
        controllers = library() if controllers is None else controllers
        report = progress or (lambda _stage, _done: None)
        reading, noise, measured = observation(trajectories, controllers, noise, report)
        options = {"segments": fingerprint(reading)}
        with self._writing() as journal:
            origin = Origin.of(file, self.path)
            taken = take_in(journal, origin, lambda _: reading, options, clash=clash)
            if taken.status != "unchanged":
                self._refit(journal)
        team, others = (list(agents_in(reading.parts, side)) for side in ("team", "environment"))
        segments = segments_in(taken.source.name, reading.parts)
        return Observed(origin.name, taken.status, team, others, noise, measured, segments)

    def segments(self) -> list[Segment]:
        """Every observed segment, `unknown` ones included, by file, episode and time."""
        with self._reading() as world:
            parts = world.parts(EPISODE)
            return [s for part in parts for s in segments_in(world.source(part).name, [part])]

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
        hidden: Sequence[int] = HIDDEN,
        seed: int = 0,
    ) -> PolicySummary:
        """Train and store a policy, from a labelled table or else from all that was observed.

        It needs the extra `crewlog[learn]`. The stored policy is trained on every row.

        Args:
            table: A CSV file, a data frame, dicts or `Demonstrations`.
            label: The column of behaviours. Columns without a header are "1", "2" and so on.
            teacher: The column that names each row's teacher, or else the teacher of all rows.
            features: The columns to learn from; by default all but bookkeeping and `ignore`.
            robot_state: Learn from the team's estimated positions as well as the environment's.
            add: Keep the policy's earlier demonstrations. Its corrections are always kept.
            held_out: The share of episodes, or of time, on which a trial policy is tested.
        """
        require("learn")
        from .tables import read_demonstrations
        from .teaching import check, combined, fitted, judged

        if not name.strip() or not 0 <= held_out < 1:
            raise InputError("a policy needs a name, and a held-out share from 0 to below 1")
        if table is None and (label or teacher or features or ignore):
            raise InputError("a label, teacher or features can only be chosen in a table")
        if table is not None and robot_state:
            raise InputError("the robots' state comes from observed episodes, not from a table")
        with self._writing() as journal:
            if table is None:
                shown = observed_demonstrations(journal.world, robot_state)
            elif isinstance(table, Demonstrations):
                shown = table
            else:
                shown = read_demonstrations(table, label, teacher, features, ignore)
            if not len(shown):
                raise InputError("no row shows a known behaviour")
            old = all_stored(journal.world).get(name_key(name))
            shown, shared = combined(old, shown, add), old.shared if old else None
            check(shown, shared, hidden)
            test = judged(shown, shared, hidden, seed, held_out)
            trained = fitted(shown, shared, hidden, seed)
            return store(journal, name, trained, shown, shared, test).summary

    def adopt(self, name: str, policy: Policy) -> PolicySummary:
        """Store a policy that was learned with other sites. Later teaching here starts from it."""
        with self._writing() as journal:
            old = all_stored(journal.world).get(name_key(name))
            shown = old.shown if old else Demonstrations.of(policy.features, [], [])
            if shown.features != policy.features:
                raise InputError(f"{name} takes the features {', '.join(shown.features)}")
            if not all(np.isfinite(array).all() for array in policy.arrays().values()):
                raise InputError("a policy's parameters must be finite")
            return store(journal, name, policy, shown, policy).summary

    def policies(self) -> dict[str, PolicySummary]:
        """The stored policies, by name."""
        with self._reading() as world:
            return {kept.name: kept.summary for kept in all_stored(world).values()}

    def policy(self, name: str) -> Policy:
        """A stored policy, to ask in a control loop. It takes numpy alone."""
        with self._reading() as world:
            return stored(world, name).policy

    def demonstrations(self, name: str) -> Demonstrations:
        """What a policy was shown, corrections included."""
        with self._reading() as world:
            return stored(world, name).shown

    def decide(self, name: str, state: State) -> Decision:
        """A policy's choice in a state, whether it is unsure, and which features drove it."""
        with self._reading() as world:
            kept = stored(world, name)
        return kept.decision(kept.values(state))

    def doubts(self, name: str, limit: int = 10, *, table: File | Any = None) -> list[Decision]:
        """The states that most need a teacher, in a table or else among the demonstrations."""
        from .tables import read_states

        with self._reading() as world:
            kept = stored(world, name)
        if table is None:
            shown = kept.shown
            return [
                kept.decision(shown.states[row], shown.origin(row))
                for row in kept.unsure_rows(shown.states)[:limit]
            ]
        states, read = read_states(table, kept.policy.features)
        return [
            kept.decision(states[row], f"{read.source}:{read.lines[row]}")
            for row in kept.unsure_rows(states)[:limit]
        ]

    def correct(
        self, name: str, state: State, behaviour: str, *, teacher: str = DEFAULT_TEACHER
    ) -> Decision:
        """Take a teacher's choice as a weighty demonstration, retrain, and decide again.

        It replaces any earlier correction of the same state, and needs `crewlog[learn]`.
        """
        require("learn")
        from .teaching import fitted

        with self._writing() as journal:
            kept = stored(journal.world, name)
            values, label, old = kept.values(state), kept.behaviour(behaviour), kept.shown
            overruled = (old.episodes == CORRECTION) & same_states(old.states, values)
            new = Demonstrations.of(old.features, [values], label, teacher, CORRECTION)
            shown = Demonstrations.joined([old[~overruled], new])
            trained = fitted(shown, kept.shared, kept.policy.hidden, seed=0)
            test = kept.summary.held_out
            return store(journal, name, trained, shown, kept.shared, test).decision(values)
