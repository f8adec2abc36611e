"""`crewlog plan`."""

from __future__ import annotations

from typing import Any

import click

from .common import echo_answer, json_option, kb_argument, open_kb, sandbox_option


def _outcome(text: str) -> str | tuple[str, float]:
    """`failed`, or with its seconds `failed:90`."""
    outcome, colon, seconds = text.partition(":")
    return (outcome, float(seconds)) if colon else outcome


@click.command()
@kb_argument
@click.argument("goal")
@click.option("--deadline", type=float, metavar="S", help="The seconds that the mission may take.")
@click.option(
    "--tries", default=3, show_default=True, metavar="N", help="How often one attempt may be made."
)
@click.option("--now", metavar="TIME", help="When the mission starts; by default this moment.")
@click.option(
    "--after",
    type=_outcome,
    metavar="succeeded|failed[:S]",
    multiple=True,
    help="Show the plan from this outcome of its next attempt on, which took S seconds.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "btcpp"]),
    default="text",
    help="A short tree to read, or BehaviorTree.CPP 4 XML.",
)
@json_option
@sandbox_option
def plan(kb_path: str, form: str, as_json: bool, sandbox: bool, **mission: Any) -> None:
    """Plan the attempts that make a goal true, with their fallbacks.

    The plan has the best chance by the deadline, and then the least expected time.
    """
    if as_json and form == "btcpp":
        raise click.UsageError("give --json or --format btcpp, not both")
    with open_kb(kb_path, sandbox=sandbox) as kb:
        found = kb.plan(mission.pop("goal"), **mission)
    if form == "btcpp":
        click.echo(found.behaviour_tree(), nl=False)
    else:
        echo_answer(found, as_json)
