"""The `query` and `prob` commands."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import reduce
from textwrap import indent
from typing import Any

import click

from ..tabulation import in_full
from .common import (
    echo_answer,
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


def _goal_options(why: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The options of both commands, given the help of `--why`."""
    options = [
        click.option(
            "--set",
            "parameters",
            metavar="VARIABLE=NAME",
            multiple=True,
            callback=_parameters,
            help="Give a variable a name as its value, with no need for quotes.",
        ),
        click.option(
            "-n", "--limit", type=click.IntRange(min=1), help="Give only the first answers."
        ),
        click.option("--why", is_flag=True, help=why),
        click.option("--csv", "as_csv", is_flag=True, help="Print the answers as CSV."),
        seconds_option,
        sandbox_option,
        json_option,
    ]
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


@click.command()
@kb_argument
@click.argument("goal")
@_goal_options(why="Show the proof of each answer.")
def query(kb_path: str, goal: str, as_csv: bool, sandbox: bool, as_json: bool, **how: Any) -> None:
    """Answer a Prolog goal.

    \b
    crewlog query team.db "process(R, grasping)"
    crewlog query team.db "score(handover(ugv1, grasping, R, P), S)" -n 5
    """
    why, parameters = how.pop("why"), how.pop("parameters")
    _check_csv(as_csv, why or as_json)
    with open_kb(kb_path, sandbox=sandbox) as kb:
        answers: list[Any] = (kb.why if why else kb.query)(goal, **how, **parameters)
        suggestions = kb.suggestions(goal, **parameters)
    if why and answers and not as_json:
        click.echo("\n\n".join(map(str, answers)))
    else:
        _echo_answers(answers, as_csv, as_json)
    for suggestion in suggestions:
        note(suggestion)


@click.command()
@kb_argument
@click.argument("goal", required=False)
@click.option("--given", metavar="GOAL", help="What is known to hold.")
@click.option(
    "--likeliest", is_flag=True, help="Give the most probable facts under which the goals hold."
)
@_goal_options(why="Show the facts that matter most to each answer.")
def prob(
    kb_path: str, likeliest: bool, as_csv: bool, sandbox: bool, as_json: bool, **how: Any
) -> None:
    """Give the probability of each answer to a goal, or with none to the KB's query/1 facts.

    \b
    crewlog prob team.db "attempt(R, picking), attempt(R, towing)"
    crewlog prob team.db --given "\\+ deliver" --likeliest
    """
    from ..prolog.clauses import goal_text

    parameters = how.pop("parameters")
    _check_csv(as_csv, how["why"] or as_json)
    if likeliest and (how["why"] or as_csv or how["limit"]):
        raise click.UsageError("--likeliest goes with none of --why, --csv and --limit")
    goals = [text for text in (how["goal"], how["given"]) if text is not None]
    both = ", ".join(f"({goal_text(text)})" for text in goals) or "true"
    with open_kb(kb_path, sandbox=sandbox) as kb:
        if likeliest:
            echo_answer(kb.likeliest(both, seconds=how["seconds"], **parameters), as_json)
        elif (answers := kb.prob(**how, **parameters)) and how["why"] and not as_json:
            _echo_influences(answers)
        else:
            _echo_answers(answers, as_csv, as_json)
        for suggestion in kb.suggestions(both, **parameters):
            note(suggestion)


def _check_csv(as_csv: bool, as_other: bool) -> None:
    if as_csv and as_other:
        raise click.UsageError("--csv goes with neither --why nor --json")


def _echo_influences(answers: list[dict[str, Any]]) -> None:
    from ..prolog.terms import shown

    for answer in answers:
        influences = answer.pop("why")
        cells = {k: in_full(v) if isinstance(v, float) else shown(v) for k, v in answer.items()}
        click.echo(", ".join(f"{key} = {cell}" for key, cell in cells.items()))
        for influence in influences:
            click.echo(indent(str(influence), "  "))


def _echo_answers(answers: list[dict[str, Any]], as_csv: bool, as_json: bool) -> None:
    from ..prolog.terms import shown

    if as_json:
        echo_json(answers)
        return
    keys = {key: None for answer in answers for key in answer}
    variables = sorted(keys, key=lambda key: key[0].islower())  # Constraints and truth go last.
    if variables == ["truth"] and not as_csv:
        click.echo("true" if {} in answers else "undefined")
        return
    values = (map(_with_conditions(answer).get, variables) for answer in answers)
    rows = ([v if isinstance(v, str | int | float) else shown(v) for v in row] for row in values)
    if as_csv:
        from ..readers.tables.table import write_csv

        if variables:
            write_csv(sys.stdout, variables, rows)
    elif variables:
        echo_table(variables, ([_cell(value) for value in row] for row in rows))
    else:
        click.echo("true" if answers else "false")


def _with_conditions(answer: dict[str, Any]) -> dict[str, Any]:
    return {"truth": "true", **answer, "constraints": ", ".join(answer.get("constraints", ()))}


def _cell(value: str | float) -> str:
    return in_full(value) if isinstance(value, float) else str(value)
