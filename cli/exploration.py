"""`crewlog explore` and `crewlog mission`."""

from __future__ import annotations

from typing import Any

import click

from .common import (
    echo_answer,
    json_option,
    kb_argument,
    note,
    open_kb,
    progress_bar,
    sandbox_option,
)


def _starts(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    starts: dict[str, str] = {}
    for text in given:
        robot, _, place = map(str.strip, text.partition("="))
        if not (robot and place):
            raise click.BadParameter(f"expected ROBOT=PLACE, found {text!r}")
        if starts.setdefault(robot, place) != place:
            raise click.BadParameter(f"{robot} has two starts")
    return starts


@click.command()
@kb_argument
@click.option(
    "--start",
    "starts",
    metavar="ROBOT=PLACE",
    multiple=True,
    callback=_starts,
    help="Where a robot sets out from, in place of at/2. The robot may be new.",
)
@click.option(
    "--goal",
    "goals",
    metavar="PLACE",
    multiple=True,
    help="A place to visit. By default, every unexplored place.",
)
@click.option("--return", "return_to_start", is_flag=True, help="End each route where it began.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="How long to search for better routes, when there are more than 12 goals.",
)
@json_option
@sandbox_option
def explore(
    kb_path: str, goals: tuple[str, ...], as_json: bool, sandbox: bool, **options: Any
) -> None:
    """Plan routes that cover the goals soonest.

    The team is every free robot whose position is known. To replan, tell what has changed and ask
    again.
    """
    with open_kb(kb_path, sandbox=sandbox) as kb, progress_bar() as progress:
        plan = kb.explore(goals=goals or None, progress=progress, **options)
    echo_answer(plan, as_json)


@click.command()
@kb_argument
def mission(kb_path: str) -> None:
    """Start a new mission, with no place visited.

    Everything that was reported stays as evidence.
    """
    with open_kb(kb_path) as kb:
        note(f"Mission {kb.new_mission()} has begun. No place is visited yet.")
