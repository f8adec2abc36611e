"""`crewlog replay`."""

from __future__ import annotations

from typing import Any

import click

from .common import (
    another_option,
    echo_answer,
    json_option,
    kb_argument,
    open_kb,
    progress_bar,
    sandbox_option,
    without_option,
)
from .review import since_option, until_option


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
