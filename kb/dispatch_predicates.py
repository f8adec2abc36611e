"""`who`, `allocate`, `silent` and `explore` for Prolog; see `prolog/library/dispatch.pl`."""

from __future__ import annotations

import inspect
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import CrewlogWarning, QueryError
from ..prolog.terms import Term, shown
from ..records.times import seconds_of
from .dispatch.eligibility import (
    context_term,
    is_overdue,
    own_contexts,
    own_keys_in_rules,
    words_in_rules,
)
from .maps.availability import free_time
from .query.predicate import Predicate, Rows, key_values, listed, predicate
from .storage.world import World

if TYPE_CHECKING:
    from .dispatch.ranking import Ranking
    from .dispatch.result import Allocation
    from .dispatch.silence import Silence

_NOT_OPTIONS = {"process", "tasks", "previous", "progress", "why", "given"}
_SEARCH_SHARE = 0.8
"""The most that a search may take of the time that its goal has left."""


@predicate("+_", "+_", kept=False)
def overdue_since(world: World, robot: str, free_at: object) -> Rows:
    due = free_time(world, robot, free_at)
    return [(robot, free_at)] if is_overdue(world, robot, due, time.time()) else []


@predicate("_")
def rules_read_own_context(world: World, _key: object) -> Rows:
    return [(key,) for key in own_keys_in_rules(world)]


@predicate("+_", "+_", "_", kept=False)
def own_context(world: World, robot: str, context: object, _whole: object) -> Rows:
    given = key_values(context)
    moment = seconds_of(given["time"], zone=world.zone) if "time" in given else time.time()
    [own] = own_contexts(world, [robot], moment)
    return [(robot, context, context_term(own | given, words_in_rules(world)))]


def dispatch_predicates(
    who: Callable[..., Ranking],
    allocate: Callable[..., Allocation],
    silent: Callable[..., Silence],
    explore: Callable[..., Any],
) -> list[Predicate]:
    """The predicates that call these methods of a KB."""

    @predicate("+_", "+_", "_")
    def ranked_robots(_world: World, process: str, options: object, _ranking: object) -> Rows:
        ranking = who(process, **_arguments(who, options))
        return [(process, options, [[one.robot, one.score] for one in ranking])]

    @predicate("+_", "+_", "_", kept=False)
    def allocated_tasks(_world: World, tasks: object, options: object, _plan: object) -> Rows:
        rows = [_task(task) for task in listed(tasks)]
        allocation = allocate(rows, **_arguments(allocate, options))
        plan = [
            Term("assigned", (one.task, one.robots, _details(one._asdict())))
            for one in allocation.assignments
        ]
        plan += [Term("unassigned", (one.task, one.reason)) for one in allocation.unassigned]
        return [(tasks, options, plan)]

    @predicate("+_", "+_", "_")
    def silence_hypotheses(_world: World, robot: str, doing: str, _hypotheses: object) -> Rows:
        hypotheses = silent(robot, doing).hypotheses
        return [(robot, doing, [[h.stimulus, h.process, h.probability] for h in hypotheses])]

    @predicate("+_", "_")
    def planned_routes(_world: World, options: object, _routes: object) -> Rows:
        plan = explore(**_arguments(explore, options))
        for reason, places in plan.by_reason().items():
            cause = f"no route visits {', '.join(places)}: {reason}"
            warnings.warn(cause, CrewlogWarning, stacklevel=1)
        return [(options, [[r, route, plan.times[r]] for r, route in plan.routes.items()])]

    of_eligibility = overdue_since, rules_read_own_context, own_context
    return [*of_eligibility, ranked_robots, allocated_tasks, silence_hypotheses, planned_routes]


def _arguments(method: Callable[..., object], options: object) -> dict[str, Any]:
    """A list of options as a method's keyword arguments. Others are context, if it takes any."""
    from ..prolog.bridge import seconds_left

    parameters = inspect.signature(method).parameters
    names = {name.rstrip("_"): name for name in parameters if name not in _NOT_OPTIONS}
    arguments: dict[str, Any] = {}
    for key, value in key_values(options).items():
        if key in names:
            arguments[names[key]] = _argument(key, value, str(parameters[names[key]].annotation))
        elif "given" in parameters:
            arguments.setdefault("given", {})[key] = value
        else:
            raise QueryError(f"{method.__name__} has no option {key}, but has {', '.join(names)}")
    if "seconds" in names and (seconds := arguments.get("seconds", parameters["seconds"].default)):
        arguments["seconds"] = min(seconds, max(_SEARCH_SHARE * seconds_left(), 1e-3))
    return arguments


def _argument(key: str, value: Any, annotation: str) -> object:
    """An option's value as the type that the method declares."""
    if annotation.startswith("Mapping"):
        return key_values(value)
    if key == "robots":
        return [key_values(state) for state in listed(value)]
    if annotation == "bool" and value in ("true", "false"):
        return value == "true"
    if annotation.startswith(("int", "float")):
        if isinstance(value, int | float):
            return value
    elif annotation != "bool":
        match value:
            case Term(":", (robot, process)):
                return str(robot), str(process)
            case list():
                return [str(name) for name in value]
            case str() | int() | float():
                return value if "Time" in annotation else str(value)
    raise QueryError(f"the option {key} cannot be {shown(value)}")


def _task(task: object) -> dict[str, Any]:
    match task:
        case Term("task", (name, process)):
            return {"task": name, "process": process}
        case Term("task", (name, process, columns)):
            return {**key_values(columns), "task": name, "process": process}
    raise QueryError(
        f"expected task(Name, Process) or task(Name, Process, List), not {shown(task)}"
    )


def _details(fields: dict[str, Any]) -> list[Term]:
    shown_apart = ("task", "robots", "why")
    return [Term("=", f) for f in fields.items() if f[0] not in shown_apart and f[1] is not None]
