"""`crewlog info` and `export`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

from .common import echo_answer, json_option, kb_argument, note, open_kb, write_output

if TYPE_CHECKING:
    from ..kb.knowledge_base import ExportFormat


@click.command()
@kb_argument
@json_option
def info(kb_path: str, as_json: bool) -> None:
    """Show sources, relations and what goes together."""
    with open_kb(kb_path) as kb:
        echo_answer(kb.info(), as_json)


@click.command()
@kb_argument
@click.option(
    "--format",
    type=click.Choice(["prolog", "treebank", "csv", "pddl"]),
    help="Facts and rules, statements with trees, executions, or a planning problem. "
    "By default csv for a .csv file, and otherwise prolog.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    default="-",
    help="The file to write, or for PDDL the folder. By default, standard output.",
)
@click.option("--tasks", type=click.Path(), help="For PDDL: the tasks. By default, every process.")
@click.option("--reuse", is_flag=True, help="For PDDL: a robot may do more than one task.")
def export(
    kb_path: str,
    format: ExportFormat | Literal["pddl"] | None,
    output: str,
    tasks: str | None,
    reuse: bool,
) -> None:
    """Write the KB as Prolog facts, a treebank, a table or PDDL."""
    format = format or ("csv" if output.lower().endswith(".csv") else "prolog")
    if format != "pddl" and (tasks or reuse):
        raise click.UsageError("--tasks and --reuse go with --format pddl")
    with open_kb(kb_path) as kb:
        if format != "pddl":
            write_output(output, kb.export(format), kb)
            return
        pddl = kb.pddl(tasks, reuse=reuse)
    if output == "-":
        click.echo(pddl.domain + pddl.problem, nl=False)
    else:
        pddl.write(output)
    for task, reason in pddl.left_out.items():
        note(f"{task} is left out: {reason}")
