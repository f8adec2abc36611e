"""What `prolog/library/missions.pl` asks of Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ...errors import QueryError
from ...prolog.terms import Term
from ..probability.grounding import Grounding
from ..query.logic import Logic
from ..query.predicate import Predicate, Rows, key_values, predicate
from ..storage.world import World

if TYPE_CHECKING:
    from ...planning.missions.drawing import Fork

_OPTIONS = ("deadline", "tries", "now", "after")


def plan_predicate(logic: Callable[[], Logic]) -> Predicate:
    """The predicate behind `plan/3`, which asks its own KB's logic about the team."""

    @predicate("_", "+_", "_", kept=False)
    def mission_plan(world: World, program: list[Term], options: object, _plan: object) -> Rows:
        from .actions import checked_facts
        from .planning import plan_mission

        for key in (settings := key_values(options)).keys() - _OPTIONS:
            raise QueryError(f"plan has no option {key}, but has {', '.join(_OPTIONS)}")
        grounding = Grounding.of(world, program)
        plan = plan_mission(world, logic().solve, "", grounding, **settings)
        facts = checked_facts(grounding)
        tree = plan.tree()
        fields = {
            "chance": plan.chance,
            "seconds": "unknown" if plan.seconds is None else plan.seconds,
            "next": _step(tree, facts),
            "optimal": str(plan.optimal).lower(),
            "obstacles": plan.obstacles,
            "tree": _tree(tree, facts),
        }
        return [(program, options, [Term("=", field) for field in fields.items()])]

    return mission_plan


def _step(fork: Fork, facts: Mapping[str, object]) -> object:
    """`facts` has the term of each check, by its text."""
    if (attempt := fork.attempt) is None:
        return "done" if fork.done else "give_up"
    if attempt.robot is None:
        return Term("check", (facts[attempt.process],))
    context = [Term("=", pair) for pair in attempt.context.items()]
    return Term("attempt", (attempt.robot, attempt.process, context))


def _tree(fork: Fork, facts: Mapping[str, object]) -> object:
    if fork.attempt is None:
        return _step(fork, facts)
    ways = [_tree(way, facts) if way else "more" for way in (fork.succeeded, fork.failed)]
    return Term("try", (_step(fork, facts), fork.attempt.chance, *ways))
