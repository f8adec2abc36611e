"""`crewlog allocate`."""

from __future__ import annotations

import sys
from typing import Any

import click

from .common import (
    another_option,
    echo_answer,
    json_option,
    kb_argument,
    note,
    open_kb,
    sandbox_option,
    without_option,
    write_output,
)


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
@click.option("--why", is_flag=True, help="Give the rules and reports behind it.")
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
    with open_kb(kb_path, sandbox=sandbox) as kb:
        allocation = kb.allocate(sys.stdin.buffer if tasks == "-" else tasks, **options)
        if gantt:
            write_output(gantt, allocation.gantt(), kb)
    if unmarked := sorted({one.process for one in allocation.assignments if one.chance is None}):
        some = ", ".join(unmarked[:3]) + f" or {len(unmarked) - 3:,} more" * (len(unmarked) > 3)
        note(f"no outcome of {some} is known, so experience stands in for the chance of success")
    if not allocation.optimal:
        note("this is the best plan found, and was not shown to be the best there is")
    if gantt != "-":
        echo_answer(allocation, as_json)
