"""What the commands share. Answers go to standard output, and all else to standard error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..kb.knowledge_base import KnowledgeBase

kb_argument = click.argument("kb_path", metavar="KB", type=click.Path(dir_okay=False))
without_option = click.option(
    "--without", multiple=True, metavar="ROBOT", help="Leave a robot out; may be repeated."
)
another_option = click.option(
    "--another", multiple=True, metavar="ROBOT", help="Add a copy of one; may be repeated."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
sandbox_option = click.option(
    "--sandbox/--no-sandbox",
    default=True,
    help="Without the sandbox, goals and the KB's rules may do all that Prolog can.",
)


@contextmanager
def open_kb(
    path: str | None, *, create: bool = False, sandbox: bool = True, timezone: str | None = None
) -> Iterator[KnowledgeBase]:
    """Open a KB for a command. One that a failed command created is removed again.

    A command that is run from the REPL gets the REPL's KB, which stays open.
    """
    from pathlib import Path

    from ..kb.knowledge_base import KnowledgeBase

    context = click.get_current_context(silent=True)
    if context and isinstance(context.obj, KnowledgeBase):
        yield context.obj
        return
    is_new = path and not Path(path).exists()
    with KnowledgeBase(path, create=create, sandbox=sandbox, timezone=timezone) as kb:
        try:
            yield kb
        except BaseException:
            if path and is_new and kb.is_empty():
                Path(path).unlink()
            raise


def note(text: str) -> None:
    click.echo(text, err=True)


def write_output(path: str, text: str, kb: KnowledgeBase) -> None:
    """Write a file whole or not at all, and never over a KB or a file that this one learned from.

    A path of - is standard output.
    """
    import os
    import shutil
    from pathlib import Path

    file = Path(path).resolve()
    if path == "-" or (Path(path).exists() and not file.is_file()):
        with click.open_file(path, "w", encoding="utf-8") as stream:
            stream.write(text)
        return
    if file.exists():
        with file.open("rb") as existing:
            if existing.read(16) == b"SQLite format 3\0":
                raise click.ClickException(f"{path} is a database, and is not written over")
        if any(source.exists() and source.samefile(file) for source in kb.files()):
            raise click.ClickException(f"the KB learned from {path}, so it is not written over")
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        raise click.ClickException(f"{path} cannot be written: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def echo_json(value: object) -> None:
    from ..plain import to_json

    click.echo(to_json(value))


def echo_answer(answer: object, as_json: bool) -> None:
    """Print a result that has a readable `str`."""
    if as_json:
        echo_json(answer)
    else:
        click.echo(str(answer))


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from ..tabulation import tabulated

    click.echo(tabulated(header, rows))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A function of the stage and the share done, which draws a bar when on a terminal."""
    steps = 1000
    with click.progressbar(
        length=steps,
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_eta=False,
    ) as bar:

        def show(stage: str, done: float) -> None:
            bar.label = stage
            bar.update(max(round(done * steps) - bar.pos, 0))

        yield show
