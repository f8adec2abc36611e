"""Commands that learn by watching: observe, imitate, and the teacher's side of a policy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from .common import (
    echo_answer,
    echo_json,
    echo_table,
    json_option,
    kb_argument,
    note,
    open_kb,
    progress_bar,
)

if TYPE_CHECKING:
    from ..imitation.controllers import Controller
    from ..kb.behaviour.policies import State

Command = Callable[..., Any]

_FILE = click.Path(exists=True, dir_okay=False)
_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}


def _listed(_context: object, _option: object, values: tuple[str, ...]) -> list[str]:
    """An option that may be repeated, or hold several values with commas between."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def _list_option(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, multiple=True, callback=_listed, metavar=f"{metavar},...", help=text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.UsageError(f"{text!r} is not a number") from None


def _state(_context: object, _argument: object, words: tuple[str, ...]) -> State:
    """Values in order, or all as FEATURE=VALUE."""
    if not any("=" in word for word in words):
        return [None if word == "?" else word for word in words]
    state: dict[str, str | None] = {}
    for feature, equals, value in (word.partition("=") for word in words):
        if not equals:
            raise click.UsageError(f"{feature!r} is not FEATURE=VALUE, as the others are")
        if feature in state:
            raise click.UsageError(f"{feature} is given twice")
        state[feature] = None if value == "?" else value
    return state


_state_argument = click.argument("state", metavar="VALUE...", nargs=-1, callback=_state)
_teacher_option = click.option("--teacher", default="expert", help="Who makes the correction.")


def _controllers(settings: tuple[str, ...], file: str | None) -> dict[str, Controller]:
    import runpy

    from ..imitation.controllers import library

    values = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise click.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="--set")
        numbers = tuple(map(_number, text.split(",")))
        values[key] = numbers if len(numbers) > 1 else numbers[0]
    if file is None:
        return library(values)
    try:
        defined = runpy.run_path(file, run_name="controllers")
    except Exception as error:
        raise click.BadParameter(f"{file} failed: {error!r}", param_hint="--controllers") from error
    own = {
        name: value
        for name, value in defined.items()
        if callable(value) and not isinstance(value, type) and not name.startswith("_")
        if getattr(value, "__module__", None) == "controllers"
    }
    if not own:
        raise click.BadParameter(f"{file} defines no function", param_hint="--controllers")
    return library(values) | own


@click.command()
@kb_argument
@click.argument("file", metavar="TRAJECTORIES.csv", type=_FILE)
@_list_option("--environment", "NAME", "Agents or roles outside the team; * is a wildcard.")
@_list_option("--order", "ROBOT", "The robots' order in formations, leader first.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="[CONTROLLER.]NAME=VALUE",
    help="A parameter of built-in controllers, such as cyclic_pursuit.radius=2 or centre=1,0.",
)
@click.option("--controllers", type=_FILE, help="Run a Python file and add its public functions.")
@click.option("--noise", type=float, help="Of a coordinate, in metres. Measured by default.")
@click.option("--time-unit", help="Of plain numbers: ns, us, ms, s, min, h or days.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026.")
@click.option("--replace", is_flag=True, help="Forget this name's old content.")
@click.option("--add", is_flag=True, help="Keep this name's old content as well.")
@json_option
def observe(
    kb_path: str,
    file: str,
    environment: list[str],
    settings: tuple[str, ...],
    controllers: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a team's behaviours in a table of time, robot, x, y."""
    with open_kb(kb_path, create=True) as kb, progress_bar() as progress:
        observed = kb.observe(
            file,
            controllers=_controllers(settings, controllers),
            environment=[] if environment == ["none"] else environment or None,
            progress=progress,
            **options,
        )
    echo_answer(observed, as_json)


@click.command()
@kb_argument
@json_option
def segments(kb_path: str, as_json: bool) -> None:
    """List the observed behaviours in time order."""
    with open_kb(kb_path) as kb:
        found = kb.segments()
    if as_json:
        return echo_json(found)
    rows = [
        (f"{s.source}:{s.line}", s.episode or None, s.behaviour, s.start, s.seconds, s.confidence)
        for s in found
    ]
    return echo_table(["from", "episode", "behaviour", "start", "seconds", "confidence"], rows)


@click.command()
@kb_argument
@click.argument("table", metavar="[TABLE.csv]", type=_FILE, required=False)
@click.option("--name", required=True, help="What to call the policy.")
@click.option("--label", metavar="COLUMN", help="The behaviours; a number if there is no header.")
@click.option("--teacher", help="The column that names teachers, or the teacher of all rows.")
@_list_option("--features", "COLUMN", "Learn from these columns alone.")
@_list_option("--ignore", "COLUMN", "Do not learn from these columns.")
@click.option("--robot-state", is_flag=True, help="Also learn from the team's observed positions.")
@click.option("--add", is_flag=True, help="Keep the policy's earlier demonstrations.")
@click.option("--held-out", default=0.3, show_default=True, help="The share to test on.")
@click.option(
    "--hidden",
    multiple=True,
    type=int,
    callback=lambda _context, _option, widths: widths or None,
    help="Train a network, with a hidden layer of this width; repeat it for each.",
)
@click.option("--seed", default=0, type=click.IntRange(min=0), help="For training.")
@json_option
def imitate(kb_path: str, table: str | None, as_json: bool, **options: Any) -> None:
    """Train a policy from what was observed, or from a labelled table."""
    with open_kb(kb_path, create=table is not None) as kb:
        echo_answer(kb.imitate(table, **options), as_json)


@click.command()
@kb_argument
@click.option("--rules", is_flag=True, help="Print the decision trees as Prolog.")
@json_option
def policies(kb_path: str, rules: bool, as_json: bool) -> None:
    """List the stored policies with their features."""
    with open_kb(kb_path) as kb:
        found = kb.policies()
    texts = list(map(str, found.values()))
    if rules:
        texts = [policy.rules for policy in found.values() if policy.rules]
        for policy in found.values():
            if not policy.rules:
                note(f"{policy.name} is {policy.model}, which has no rules.")
    echo_answer(found if as_json else "\n\n".join(texts), as_json)


@click.command(context_settings=_NEGATIVE_NUMBERS)
@kb_argument
@click.argument("name")
@_state_argument
@json_option
def decide(kb_path: str, name: str, state: State, as_json: bool) -> None:
    """Show a policy's choice in a state, and what drove it.

    Give the features' values in order or as FEATURE=VALUE, with ? for a missing one.
    """
    with open_kb(kb_path) as kb:
        echo_answer(kb.decide(name, state), as_json)


@click.command()
@kb_argument
@click.argument("name")
@click.argument("table", metavar="[STATES.csv]", type=_FILE, required=False)
@click.option("--limit", default=10, type=click.IntRange(min=1), show_default=True, help="At most.")
@click.option("--teach", is_flag=True, help="Ask for the right behaviour in each state.")
@_teacher_option
@json_option
def doubts(
    kb_path: str, name: str, table: str | None, limit: int, teach: bool, teacher: str, as_json: bool
) -> None:
    """List the states where a policy is unsure, in a table or in its demonstrations."""
    with open_kb(kb_path) as kb:
        found = kb.doubts(name, limit, table=table)
        if as_json:
            echo_json(found)
        elif not found:
            note(f"{name} is sure in every state.")
        for decision in found:
            if not as_json:
                click.echo(f"{decision}\n")
            if teach:
                choices = [behaviour for behaviour, _ in decision.ranked]
                kind = click.Choice([*choices, "skip"], case_sensitive=False)
                answer = click.prompt("Right behaviour", "skip", type=kind, err=True)
                if answer in choices:
                    now = kb.correct(name, decision.state, answer, teacher=teacher)
                    note(f"It now chooses {now.behaviour} ({now.ranked[0][1]:.1%}).\n")


@click.command(context_settings=_NEGATIVE_NUMBERS)
@kb_argument
@click.argument("name")
@click.argument("behaviour")
@_state_argument
@_teacher_option
@json_option
def correct(
    kb_path: str, name: str, behaviour: str, state: State, teacher: str, as_json: bool
) -> None:
    """Teach a policy the right behaviour in a state, and show its new choice."""
    with open_kb(kb_path) as kb:
        echo_answer(kb.correct(name, state, behaviour, teacher=teacher), as_json)
