"""`crewlog record` and `executions`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import echo_json, echo_table, json_option, kb_argument, note, open_kb

if TYPE_CHECKING:
    from ..kb.knowledge_base import KnowledgeBase


def key_values(pairs: Sequence[str]) -> dict[str, str]:
    """Arguments of the form KEY=VALUE."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise click.UsageError(f"{pair!r} is not of the form KEY=VALUE")
        if values.setdefault(key.strip(), value) != value:
            raise click.UsageError(f"{key} is given twice")
    return values


@contextmanager
def open_to_add(path: str, *, sandbox: bool = True) -> Iterator[KnowledgeBase]:
    """Open a KB, or make it and say which zone it has taken, unless that is UTC."""
    is_new = not Path(path).exists()
    with open_kb(path, create=True, sandbox=sandbox) as kb:
        yield kb
        if is_new and not kb.timezone.key.endswith("UTC"):
            note(f"the KB's time zone is this machine's, {kb.timezone}; learn --timezone sets one")


@click.command()
@kb_argument
@click.argument("robot")
@click.argument("process")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@json_option
def record(kb_path: str, robot: str, process: str, pairs: tuple[str, ...], as_json: bool) -> None:
    """Add one execution, and print its id.

    The keys outcome, start, end and seconds say how it went. Any other is context.

    \b
    crewlog record team.db ugv1 climbing outcome=failed start=2026-03-02T09:00 place=ramp
    """
    given = key_values(pairs)
    if twice := given.keys() & {"robot", "process"}:
        raise click.UsageError(f"{twice.pop()} is given twice")
    with open_to_add(kb_path) as kb:
        (echo_json if as_json else click.echo)(kb.record(robot, process, **given))


@click.command()
@kb_argument
@click.option("--robot", help="Only this robot's.")
@click.option("--process", help="Only those of this process.")
@click.option("--outcome", help="Only those that ended so: succeeded, failed or unknown.")
@click.option("--since", metavar="TIME", help="From this time on, or for the last 7d or 12h.")
@click.option("--until", metavar="TIME", help="Before this time.")
@click.option("--where", metavar="KEY=VALUE", multiple=True, help="Only those with this context.")
@json_option
def executions(kb_path: str, where: tuple[str, ...], as_json: bool, **filters: str | None) -> None:
    """List what was done, oldest first."""
    from ..records.times import readable

    given = {key: value for key, value in filters.items() if value is not None}
    context = key_values(where)
    if twice := given.keys() & context.keys():
        raise click.UsageError(f"{twice.pop()} is given twice")
    with open_kb(kb_path) as kb:
        found, zone = kb.executions(**given, **context), kb.timezone
    if as_json:
        echo_json(found)
    elif not found:
        note("No execution matches.")
    else:
        for row in found:
            row |= {
                end: readable(row[end], zone) for end in ("start", "end") if row[end] is not None
            }
        keys = list(dict.fromkeys(key for row in found for key in row if row[key] is not None))
        cells = ([None if row.get(key) is None else str(row[key]) for key in keys] for row in found)
        echo_table(keys, cells)
