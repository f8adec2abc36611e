"""The `query` command."""

from __future__ import annotations

from typing import Any

import click

from .common import (
    echo_json,
    echo_table,
    json_option,
    kb_argument,
    note,
    open_kb,
    sandbox_option,
)

seconds_option = click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    default=10,
    show_default=True,
    callback=lambda _context, _option, seconds: seconds or None,
    help="Stop a goal that takes longer; 0 for no limit.",
)


def _parameters(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    parameters = {}
    for pair in pairs:
        variable, equals, name = pair.partition("=")
        if not equals or not variable[:1].isupper():
            raise click.BadParameter(f"{pair!r} is not like R=ugv1")
        parameters[variable] = name
    return parameters


@click.command()
@kb_argument
@click.argument("goal")
@click.option(
    "--set",
    "parameters",
    metavar="VARIABLE=NAME",
    multiple=True,
    callback=_parameters,
    help="Give a variable a name as its value, with no need for quotes.",
)
@click.option("-n", "--limit", type=click.IntRange(min=1), help="Give only the first answers.")
@click.option("--why", is_flag=True, help="Show the proof of each answer.")
@seconds_option
@sandbox_option
@json_option
def query(
    kb_path: str,
    goal: str,
    parameters: dict[str, str],
    limit: int | None,
    why: bool,
    seconds: float | None,
    sandbox: bool,
    as_json: bool,
) -> None:
    """Answer a Prolog goal.

    \b
    crewlog query team.db "process(R, grasping)"
    crewlog query team.db "score(handover(ugv1, grasping, R, P), S)" -n 5
    """
    with open_kb(kb_path, sandbox=sandbox) as kb:
        ask = kb.why if why else kb.query
        answers: list[Any] = ask(goal, limit=limit, seconds=seconds, **parameters)
        suggestions = kb.suggestions(goal, **parameters)
    if as_json:
        echo_json(answers)
    elif why and answers:
        click.echo("\n\n".join(map(str, answers)))
    elif variables := list({variable: None for answer in answers for variable in answer}):
        echo_table(variables, ([_cell(answer.get(v)) for v in variables] for answer in answers))
    else:
        click.echo("true" if answers else "false")
    for suggestion in suggestions:
        note(suggestion)


def _cell(value: object) -> str:
    from ..prolog.terms import shown

    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else shown(value)
