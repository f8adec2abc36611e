"""`crewlog learn`, `tell`, `forget` and `backup`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .common import (
    echo_answer,
    echo_json,
    json_option,
    kb_argument,
    note,
    open_kb,
    progress_bar,
    sandbox_option,
)
from .executions import key_values, open_to_add
from .review import afterwards_option, beforehand_option, settle

_COLUMNS = (
    "robot",
    "process",
    "case",
    "start",
    "end",
    "time",
    "duration",
    "outcome",
    "lifecycle",
    "instance",
    "place",
    "dropoff",
)


_READING_OPTIONS = (
    *(click.option(f"--{c}", metavar="COLUMN", help=f"The log's {c} column.") for c in _COLUMNS),
    click.option(
        "--fill", metavar="COLUMN=VALUE", multiple=True, help="A value for rows with none."
    ),
    click.option(
        "--leave-out", metavar="COLUMN=VALUE", multiple=True, help="Rows not to learn from."
    ),
    click.option(
        "--text",
        metavar="COLUMN",
        multiple=True,
        help="A column of text, even where it looks like numbers.",
    ),
    click.option(
        "--failed-if", metavar="COLUMN", help="A column where any code but 0 is a failure."
    ),
    click.option("--success", metavar="WORD", multiple=True, help="An outcome that means success."),
    click.option("--failure", metavar="WORD", multiple=True, help="An outcome that means failure."),
    click.option(
        "--day-first/--month-first", default=None, help="How to read a date like 01/02/2024."
    ),
    click.option(
        "--time-unit",
        type=click.Choice(["ns", "us", "ms", "s", "min", "h", "days"]),
        help="What times that are plain numbers count.",
    ),
    click.option("--encoding", metavar="NAME", help="The encoding of the text, such as cp1250."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)


timezone_option = click.option(
    "--timezone", metavar="ZONE", help="The KB's time zone from now on, such as Europe/Berlin."
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a log. `read_options` gathers their values."""
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command


def read_options(given: dict[str, Any]) -> dict[str, Any]:
    """A command's options as `KnowledgeBase.learn` takes them."""
    columns = {column: given[column] for column in _COLUMNS if given[column] is not None}
    others = {name: value for name, value in given.items() if name not in _COLUMNS}
    return {**others, "columns": columns, "fill": key_values(given["fill"])}


@click.command()
@kb_argument
@click.argument("files", metavar="FILE...", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--replace", is_flag=True, help="Forget what was learned under the same name.")
@click.option("--add", is_flag=True, help="Keep what was learned under the same name as well.")
@click.option("--current", is_flag=True, help="The reports are of the mission in hand.")
@click.option(
    "--dry-run", is_flag=True, help="Show how the files would be read, and learn nothing."
)
@click.option("--strict", is_flag=True, help="Refuse a file rather than skip a line of it.")
@click.option(
    "--format",
    type=click.Choice(["reports", "treebank", "log", "rules", "ontology", "map"]),
    help="What the files hold, if their names and content do not say.",
)
@reading_options
@afterwards_option
@beforehand_option
@timezone_option
@click.option("--relation", metavar="NAME", help="Read a table as the facts of this relation.")
@click.option(
    "--method",
    type=click.Choice(["poisson", "hals"]),
    help="The decomposition: the default, or the paper's Algorithm 1.",
)
@click.option("--rank", type=int, help="The decomposition's rank, which it otherwise chooses.")
@click.option("--seed", type=int, help="The seed of the fit.")
@sandbox_option
@json_option
def learn(
    kb_path: str,
    files: tuple[str, ...],
    afterwards: tuple[str, ...],
    beforehand: tuple[str, ...],
    timezone: str | None,
    sandbox: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Read reports, logs, facts, rules or maps, and fit.

    A FILE of - is standard input. With no FILE, refit the KB on all that it has been told.
    """
    sources = [sys.stdin.buffer if file == "-" else file for file in files]
    # A dry run leaves no file behind, so a KB that does not exist yet is tried in memory.
    path = None if options["dry_run"] and files and not Path(kb_path).exists() else kb_path
    kept_zone = None if options["dry_run"] and path else timezone
    with (
        open_kb(path, create=bool(files), sandbox=sandbox, timezone=kept_zone) as kb,
        progress_bar() as progress,
    ):
        if timezone and timezone != kb.timezone.key:  # As in a dry run, or from the REPL.
            options["timezone"] = timezone
        learned = kb.learn(*sources, progress=progress, **read_options(options))
        if not options["dry_run"]:
            settle(kb, afterwards, beforehand)
    if as_json:
        echo_json(learned)
    else:
        click.echo("\n".join(learned.summary()))
    for remark in learned.remarks():
        note(remark)


@click.command()
@kb_argument
@click.argument("text")
@click.option("--time", metavar="TIME", help="When it happened, or began to hold.")
@sandbox_option
@json_option
def tell(kb_path: str, text: str, time: str | None, sandbox: bool, as_json: bool) -> None:
    """Add one statement, fact or rule.

    \b
    crewlog tell team.db "Robot ugv2 failed grasping object o7"
    crewlog tell team.db "busy(ugv1)"
    """
    with open_to_add(kb_path, sandbox=sandbox) as kb:
        told = kb.tell(text, time=time)
        echo_answer(told, as_json)
        for remark in told.notes:
            note(remark)


@click.command()
@kb_argument
@click.argument("what", required=False)
@click.option("--time", metavar="TIME", help="When the state ceased to hold. By default, now.")
@click.option(
    "--before",
    metavar="TIME",
    help="In place of WHAT: all that was over by this time, or older than 90d.",
)
@json_option
def forget(
    kb_path: str, what: str | None, time: str | None, before: str | None, as_json: bool
) -> None:
    """Remove a fact, or all that came from a file.

    WHAT may also be an execution's id, a rule, a statement (its latest report goes), or `told`
    for all that was told.
    """
    with open_kb(kb_path) as kb:
        echo_answer(kb.forget(what, time=time, before=before), as_json)


@click.command()
@kb_argument
@click.argument("file", type=click.Path(dir_okay=False))
def backup(kb_path: str, file: str) -> None:
    """Copy the KB to a new file, even while it is served."""
    with open_kb(kb_path) as kb:
        kb.backup(file)
