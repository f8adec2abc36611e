"""The commands that say who should do what."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from .common import (
    another_option,
    echo_answer,
    json_option,
    kb_argument,
    note,
    open_kb,
    progress_bar,
    sandbox_option,
    without_option,
    write_output,
)
from .executions import key_values
from .review import since_option, until_option

_EXPERIENCE = "no outcome of {} is known, so this ranks by experience and is no chance of success"
_LEFT_OUT = 10

_why_option = click.option("--why", is_flag=True, help="Give the rules and reports behind it.")
_patience_option = click.option(
    "--patience",
    type=float,
    metavar="SECONDS",
    help="The travel time that halves a score.  [default: the longest trip, plus the work]",
)


@click.command()
@kb_argument
@click.argument("process")
@click.option("--with", "with_", metavar="ROBOT[:PROCESS]", help="To work together with a robot.")
@click.option("--before", metavar="ROBOT:PROCESS", help="To work before a robot does a process.")
@click.option("--after", metavar="ROBOT:PROCESS", help="To work after a robot does a process.")
@click.option("--at", metavar="PLACE", help="Weigh the way there, and leave out who cannot go.")
@click.option(
    "--given",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _context, _option, pairs: key_values(pairs),
    help="The context of the work, such as payload=40; may be repeated.",
)
@_patience_option
@_why_option
@click.option("--why-not", metavar="ROBOT", help="Say only where this robot stands, and why.")
@sandbox_option
@json_option
def who(
    kb_path: str, why: bool, why_not: str | None, sandbox: bool, as_json: bool, **question: Any
) -> None:
    """Rank the eligible robots for a process."""
    with open_kb(kb_path, sandbox=sandbox) as kb:
        if why_not is not None:
            echo_answer(kb.why_not(why_not, **question), as_json)
            return
        ranking = kb.who(why=why, **question)
    if ranking and ranking[0].basis == "experience":
        note(_EXPERIENCE.format(ranking[0].process))
    echo_answer(ranking, as_json)
    _note_left_out([f"{robot} {reason}" for robot, reason in ranking.left_out.items()], why)


@click.command()
@kb_argument
@click.argument("robot")
@sandbox_option
@json_option
def roles(kb_path: str, robot: str, sandbox: bool, as_json: bool) -> None:
    """Rank the processes that a robot is best at."""
    with open_kb(kb_path, sandbox=sandbox) as kb:
        ranking = kb.roles(robot)
    if unmarked := [role.process for role in ranking if role.basis == "experience"]:
        note(_EXPERIENCE.format(_some(unmarked)))
    echo_answer(ranking, as_json)
    _note_left_out([f"{process}: it {reason}" for process, reason in ranking.left_out.items()])


@click.command()
@kb_argument
@click.argument("robot")
@click.option("--doing", required=True, metavar="PROCESS", help="What it was last doing.")
@click.option(
    "--stimulus",
    "stimuli",
    multiple=True,
    metavar="STIMULUS",
    help="One that could explain the silence; may be repeated.  [default: any]",
)
@json_option
def silent(kb_path: str, robot: str, doing: str, stimuli: tuple[str, ...], as_json: bool) -> None:
    """Say what a robot out of contact is probably doing."""
    with open_kb(kb_path) as kb:
        echo_answer(kb.silent(robot, doing, stimuli=stimuli), as_json)


@click.command()
@kb_argument
@click.argument(
    "tasks", metavar="TASKS.csv", type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@click.option("--max-tasks", default=1, metavar="N", help="Let a robot do up to N, in order.")
@click.option(
    "--previous",
    metavar="FILE.json",
    type=click.Path(exists=True, dir_okay=False),
    help="An earlier answer, saved with --json, to change as little as can be.",
)
@click.option("--now", metavar="TIME", help="When the plan starts.  [default: this moment]")
@click.option(
    "--failure-cost",
    type=float,
    metavar="SECONDS",
    help="What one failure costs, beyond its retry.  [default: learned]",
)
@click.option("--min-chance", type=float, metavar="P", help="Send no robot whose chance is lower.")
@without_option
@another_option
@click.option(
    "--reserve",
    default=20.0,
    metavar="PERCENT",
    show_default=True,
    help="No task takes a battery below this.",
)
@click.option(
    "--patience",
    type=float,
    metavar="SECONDS",
    help="Where no time is known: the travel time that halves a score.",
)
@click.option("--seconds", default=10.0, show_default=True, help="How long to take at most.")
@click.option(
    "--gantt", metavar="FILE.svg", type=click.Path(dir_okay=False), help="Draw the plan too."
)
@_why_option
@sandbox_option
@json_option
def allocate(
    kb_path: str, tasks: str, gantt: str | None, sandbox: bool, as_json: bool, **options: Any
) -> None:
    """Decide who does which task, in what order and when.

    TASKS.csv, or - for standard input, has the columns task and process. It may have robots (how
    many together), place, dropoff, release, deadline, seconds, priority (higher first), after,
    pin, exclude, and any context that the log has.
    """
    inputs = [path for path in (tasks, options["previous"]) if path not in (None, "-")]
    if gantt and Path(gantt).exists() and any(Path(gantt).samefile(path) for path in inputs):
        raise click.ClickException(f"{gantt} is an input, so it is not written over")
    with open_kb(kb_path, sandbox=sandbox) as kb:
        allocation = kb.allocate(sys.stdin.buffer if tasks == "-" else tasks, **options)
        if gantt:
            write_output(gantt, allocation.gantt(), kb)
    if unmarked := sorted({one.process for one in allocation.assignments if one.chance is None}):
        some = _some(unmarked)
        note(f"no outcome of {some} is known, so experience stands in for the chance of success")
    if not allocation.optimal:
        note("this is the best plan found, and was not shown to be the best there is")
    if gantt != "-":
        echo_answer(allocation, as_json)


@click.command()
@kb_argument
@since_option
@until_option
@click.option(
    "--against",
    type=click.Choice(["logged", "nearest"]),
    default="logged",
    show_default=True,
    help="The baseline: the logged choices, or the nearest idle robot.",
)
@another_option
@without_option
@click.option(
    "--serviced",
    multiple=True,
    metavar="ROBOT",
    help="Let a robot do as well as its peers; may be repeated.",
)
@click.option("--demand", default=1.0, metavar="TIMES", help="The work, such as 1.3 for 30% more.")
@click.option("--seed", default=0, help="Decides the luck that the log does not.")
@sandbox_option
@json_option
def replay(kb_path: str, sandbox: bool, as_json: bool, **options: Any) -> None:
    """Say what crewlog's dispatch would have saved last week.

    It plays the period's jobs again, beside the logged dispatch, and changes nothing in the KB.
    """
    with open_kb(kb_path, sandbox=sandbox) as kb, progress_bar() as progress:
        result = kb.replay(**options, progress=progress)
    echo_answer(result, as_json)


def _note_left_out(reasons: list[str], every: bool = False) -> None:
    shown = reasons if every else reasons[:_LEFT_OUT]
    for reason in shown:
        note(f"left out: {reason}")
    if len(shown) < len(reasons):
        note(f"left out: {len(reasons) - len(shown):,} more")


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" or {len(names) - 3:,} more" if len(names) > 3 else "")
