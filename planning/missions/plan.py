"""A mission's plan: what to attempt now, and the plan for each outcome."""

from __future__ import annotations

import heapq
import math
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

from ...errors import CrewlogWarning, InputError, LimitError
from . import drawing
from .bounds import is_nearly_best
from .drawing import Fork, NextAttempt
from .formulas import TRUE
from .model import NEGLIGIBLE, Situation
from .search import BestBranch, StateGraph

SHOWN_FORKS = 8
MAX_TREE_ATTEMPTS = 1500
_RARE = 1e-6

_OUTCOMES = {
    **dict.fromkeys(["succeeded", "success", "ok", "true"], True),
    **dict.fromkeys(["failed", "failure", "false"], False),
}


class PlanSummary(NamedTuple):
    """A `MissionPlan` in JSON."""

    goal: str
    chance: float
    seconds: float | None
    deadline: float | None
    optimal: bool
    done: bool
    obstacles: list[str]
    next: NextAttempt | None
    tree: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class MissionPlan:
    """Which attempts to make, in what order, and what to do when one fails.

    It does not change, and needs its KB no more.

    Attributes:
        goal: As it was asked.
        elapsed: The seconds that the attempts so far have taken.
    """

    _graph: StateGraph
    _situation: Situation
    goal: str = ""
    _unstaffed: Sequence[str] = ()
    _is_timed: bool = True
    elapsed: float = 0.0
    _step_chances: dict[Situation, float] = field(default_factory=dict)

    @cached_property
    def chance(self) -> float:
        """The probability that the goal is reached, and by the deadline if there is one."""
        if self._graph.is_whole or not self._decision.branch:
            return self._decision.chance
        from .exact_chance import exact_chance

        try:
            in_any_time = exact_chance(self._graph.model, self._situation, self._step_chances)
        except LimitError:
            return self._decision.chance
        return in_any_time if self.deadline is None else min(in_any_time, self._decision.chance)

    @property
    def seconds(self) -> float | None:
        """The expected time until the plan ends, well or not. None if some work was never timed."""
        return self._decision.seconds if self._is_timed else None

    @property
    def deadline(self) -> float | None:
        """The seconds that are left."""
        deadline = self._graph.ticks.deadline
        return None if deadline is None else deadline - self.elapsed

    @cached_property
    def optimal(self) -> bool:
        """False if the search was cut short, and no bound shows the plan to be nearly the best."""
        return self._graph.is_whole or is_nearly_best(self._graph, self._situation, self.elapsed)

    @property
    def done(self) -> bool:
        """Whether the goal holds."""
        return self._situation.goal is TRUE

    @property
    def obstacles(self) -> list[str]:
        """If the goal cannot be reached, why not: such as each step that has nobody."""
        if self._unstaffed or self._decision.chance:
            return list(self._unstaffed)
        if self.done:
            return ["It was reached after the deadline."]
        if self.deadline is not None and len(self._graph.model.moves(self._situation).actions):
            return ["No way to it is quick enough for the deadline."]
        return ["Every way to it has failed, or lies where its robot can no longer go."]

    @cached_property
    def next(self) -> NextAttempt | None:
        """The attempt to make now. None when the goal holds, or the plan gives up."""
        if (branch := self._decision.branch) is None:
            return None
        action = self._graph.model.actions[branch.action]
        return NextAttempt(
            action.robot,
            action.process,
            dict(action.context),
            branch.chance,
            branch.delays[True].mean if self._is_timed else None,
            self._situation.outcomes.count(2 * branch.action) + 1,
        )

    def after(self, outcome: bool | str, seconds: float | None = None) -> MissionPlan:
        """The plan once `next` has ended.

        Args:
            outcome: True or `"succeeded"`; False or `"failed"`.
            seconds: How long it took, with the way there. By default, as long as expected.

        Raises:
            InputError: There is no next attempt, or an argument is none of these.
        """
        if (branch := self._decision.branch) is None:
            raise InputError("the plan has ended, so no outcome can follow")
        if (succeeded := _OUTCOMES.get(str(outcome).lower())) is None:
            raise InputError(f"an outcome is succeeded or failed, not {outcome!r}")
        if seconds is None:
            seconds = branch.delays[succeeded].mean
        elif not (isinstance(seconds, Real) and 0 <= seconds < math.inf):
            raise InputError(f"an attempt takes a number of seconds, 0 or more, not {seconds!r}")
        situation = self._graph.model.after(self._situation, branch.action, succeeded, seconds)
        return replace(self, _situation=situation, elapsed=self.elapsed + seconds)

    def tree(self, forks: int = SHOWN_FORKS) -> Fork:
        """The plan as nested data, with the outcomes of its likeliest attempts."""
        root, turns = self._fork(), count()
        queue = [(-1.0, next(turns), self, root)]
        while queue and forks > 0:
            reach, _, plan, fork = heapq.heappop(queue)
            if attempt := plan.next:
                forks -= 1
                good, bad = plan.after(True), plan.after(False)
                fork.succeeded, fork.failed = good._fork(), bad._fork()
                heapq.heappush(queue, (reach * attempt.chance, next(turns), good, fork.succeeded))
                heapq.heappush(queue, (reach * (1 - attempt.chance), next(turns), bad, fork.failed))
        return root

    def behaviour_tree(self) -> str:
        """The plan as BehaviorTree.CPP 4 XML, for attempts that take as long as expected."""
        from .behaviour_tree import Link, xml_of

        if not self.next and not self.done:
            message = " ".join(["the behaviour tree only fails.", *self.obstacles])
            warnings.warn(message, CrewlogWarning, stacklevel=2)
        plans = self._reachable(exactly=True)
        is_whole = len(plans) < MAX_TREE_ATTEMPTS
        plans = plans if is_whole else self._reachable(exactly=False)

        def link(plan: MissionPlan) -> Link:
            key = plan._key(is_whole)
            return key if key in plans else plan.done

        steps = {
            key: (attempt, link(bad), link(good)) for key, (attempt, bad, good) in plans.items()
        }
        return xml_of(steps, link(self), self.deadline, is_whole)

    def _reachable(
        self, exactly: bool
    ) -> dict[Hashable, tuple[NextAttempt, MissionPlan, MissionPlan]]:
        """The attempts that may come, with what follows each. Those after few failures are first.

        Unless `exactly`, the likeliest of the plans with the same work left stands for them all.
        """
        found: dict[Hashable, tuple[NextAttempt, MissionPlan, MissionPlan]] = {}
        turns = count()
        queue = [(-1.0, next(turns), self)]
        while queue and len(found) < MAX_TREE_ATTEMPTS:
            priority, _, plan = heapq.heappop(queue)
            if not exactly and -priority < _RARE:
                break
            if (key := plan._key(exactly)) not in found and (attempt := plan.next):
                _, bad, good = found[key] = attempt, plan.after(False), plan.after(True)
                heapq.heappush(queue, (priority, -next(turns), good))
                heapq.heappush(
                    queue, (priority * max(1 - attempt.chance, NEGLIGIBLE), next(turns), bad)
                )
        return found

    def _key(self, exactly: bool) -> Hashable:
        if not exactly:
            return self._situation.work_left
        return self._situation, self.deadline is None or round(self.elapsed, 6)

    def _fork(self) -> Fork:
        return Fork(self.next, self.done, self._graph.ticks.left(self.elapsed) < 0)

    @cached_property
    def _decision(self) -> BestBranch:
        return self._graph.best(self._situation, self.elapsed)

    @property
    def heading(self) -> str:
        """The goal, its chance and its time, in one line."""
        heading = f"{self.goal}: chance {drawing.chance_text(self.chance)}"
        if self.deadline is not None:
            heading += f" within {max(self.deadline, 0):,.0f} s"
        return heading + (f", {self.seconds:,.0f} s expected" if self.seconds else "")

    def _asdict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PlanSummary._fields} | {"tree": self.tree()}

    def _preamble(self) -> list[str]:
        notes = [] if self.optimal else ["The search was cut short: a better plan may exist."]
        return [self.heading, *self.obstacles, *notes]

    def __str__(self) -> str:
        return "\n".join([*self._preamble(), *drawing.lines(self.tree())])

    __repr__ = __str__

    def _repr_svg_(self) -> str:
        return drawing.picture(self._preamble(), self.tree())
