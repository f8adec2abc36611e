"""`crewlog info` and `export`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from .common import echo_answer, json_option, kb_argument, open_kb, write_output

if TYPE_CHECKING:
    from ..kb.inspection import ExportFormat


@click.command()
@kb_argument
@json_option
def info(kb_path: str, as_json: bool) -> None:
    """Show sources, relations and what goes together."""
    with open_kb(kb_path) as kb:
        echo_answer(kb.info(), as_json)


@click.command()
@kb_argument
@click.option("--format", type=click.Choice(["prolog", "treebank", "csv"]), default="prolog")
@click.option("-o", "--output", type=click.Path(dir_okay=False), default="-")
def export(kb_path: str, format: ExportFormat, output: str) -> None:
    """Write the KB as Prolog facts, a treebank, a table or PDDL."""
    with open_kb(kb_path) as kb:
        write_output(output, kb.export(format))
