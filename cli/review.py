"""`crewlog review` and `report`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..errors import InputError
from .common import echo_answer, json_option, kb_argument, open_kb, write_output

if TYPE_CHECKING:
    from ..kb.knowledge_base import KnowledgeBase

since_option = click.option(
    "--since", metavar="TIME", help="The period's start, or its length: 7d by default."
)
until_option = click.option(
    "--until", metavar="TIME", help="The period's end. By default, the latest execution."
)
afterwards_option = click.option(
    "--afterwards",
    metavar="COLUMN",
    multiple=True,
    help="Tell the KB that a column is known only after an attempt, and so is no reason.",
)
beforehand_option = click.option(
    "--beforehand",
    metavar="COLUMN",
    multiple=True,
    help="Tell the KB that a column is known before an attempt, and so may be a reason.",
)


def settle(kb: KnowledgeBase, afterwards: Sequence[str], beforehand: Sequence[str]) -> None:
    """Tell `afterwards/1` and `beforehand/1` of some columns, each in place of the other."""
    from ..prolog.terms import fact_text
    from ..records.executions import context_key
    from ..records.names import Names

    if not afterwards and not beforehand:
        return
    keys = Names(context_key, kb.info().context)
    after, before = ([keys.known("column", name) for name in of] for of in (afterwards, beforehand))
    if both := sorted({*after} & {*before}):
        raise InputError(f"{both[0]} cannot be known both beforehand and only afterwards")
    for key in (*after, *before):
        word, other = ("afterwards", "beforehand")[:: 1 if key in after else -1]
        with suppress(InputError):
            kb.forget(fact_text(other, [key]))
        kb.tell(fact_text(word, [key]))


@click.command()
@kb_argument
@since_option
@until_option
@afterwards_option
@beforehand_option
@json_option
def review(
    kb_path: str,
    since: str | None,
    until: str | None,
    afterwards: Sequence[str],
    beforehand: Sequence[str],
    as_json: bool,
) -> None:
    """Find what changed last week, and where it fails.

    It names the robots that got worse, better or slower, the context in which failures gather,
    and the robots that get no work, most costly first.
    """
    with open_kb(kb_path) as kb:
        settle(kb, afterwards, beforehand)
        echo_answer(kb.review(since, until), as_json)


@click.command()
@kb_argument
@click.option("-o", "--output", type=click.Path(), required=True, help="The HTML file to write.")
@since_option
@until_option
def report(kb_path: str, output: str, since: str | None, until: str | None) -> None:
    """Write the review as one self-contained page."""
    with open_kb(kb_path) as kb:
        write_output(output, kb.report(since, until), kb)
