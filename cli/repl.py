"""The `repl` command: a Prolog toplevel for people, and a line protocol for programs."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from ..errors import CrewlogError, InputError
from .common import echo_answer, echo_json, json_option, kb_argument, note, open_kb, sandbox_option
from .query import seconds_option

if TYPE_CHECKING:
    from ..kb.knowledge_base import KnowledgeBase

_HISTORY_LINES = 1000
_MOST_COMPLETIONS = 200
_COMMANDS = {
    ":tell": ("TEXT", "Add a statement, fact or rule"),
    ":forget": ("WHAT", "Remove a fact, a rule or a file"),
    ":why": ("GOAL", "Show the first proof of a goal"),
    ":help": ("[NAME]", "Show this, or the predicates with NAME in their name"),
    ":quit": ("", "Leave; so do halt. and Ctrl-D"),
}
_HELP = """End a goal with a full stop. After an answer, ; asks for another and Enter stops.
Tab completes predicates and constants. Ctrl-C stops a goal.
"""


@click.command()
@kb_argument
@seconds_option
@sandbox_option
@json_option
def repl(kb_path: str, seconds: float | None, sandbox: bool, as_json: bool) -> None:
    """Ask goals one after another, with :tell, :forget and :help.

    With --json, each line in is one goal or command, and gets one line out: its answers, or
    {"error": message}.
    """
    with open_kb(kb_path, sandbox=sandbox) as kb:
        toplevel = _Toplevel(kb, seconds, as_json)
        if toplevel.interactive:
            note("Type :help for help, or Ctrl-D to leave.")
            with _line_editing(kb):
                toplevel.run()
        else:
            toplevel.run()


class _Toplevel:
    def __init__(self, kb: KnowledgeBase, seconds: float | None, as_json: bool) -> None:
        self._kb, self._seconds, self._as_json = kb, seconds, as_json
        self.interactive = sys.stdin.isatty() and not as_json
        self._unread = ""

    def run(self) -> None:
        while True:
            try:
                if (entry := self._read()).startswith(":"):
                    self._obey(entry)
                elif self.interactive and entry.rstrip(". ") in ("halt", "quit", "exit"):
                    return
                elif entry.rstrip(". ") == "help":
                    self._help("")
                elif entry:
                    self._ask(entry)
            except EOFError:
                return
            except KeyboardInterrupt:
                if not self.interactive:
                    raise
                self._unread = ""
                note("\nInterrupted.")
            except (CrewlogError, UnicodeError) as error:
                if self._as_json:
                    echo_json({"error": str(error)})
                else:
                    note(f"Error: {error}")

    def _read(self) -> str:
        """A command, or a goal up to its full stop."""
        from ..prolog.clauses import first_clause

        text, self._unread = self._unread or self._line("?- "), ""
        if self._as_json or text.lstrip().startswith(":"):
            return text.strip()
        while True:
            goal, following = first_clause(text)
            if following is not None:
                text, self._unread = text[:following], text[following:]
                return text.strip()
            if not goal:
                return ""
            try:
                text += "\n" + self._line("|    ")
            except EOFError:
                return "" if self.interactive else text

    def _line(self, prompt: str) -> str:
        if self.interactive:
            return input(prompt)
        if not (line := sys.stdin.buffer.readline()):
            raise EOFError
        return line.decode("utf-8-sig")

    def _obey(self, entry: str) -> None:
        command, _, argument = entry.partition(" ")
        match command.rstrip("."), argument.strip():
            case ":tell", text if text:
                told = self._kb.tell(text)
                echo_answer(told, self._as_json)
                for remark in told.notes:
                    note(remark)
            case ":forget", what if what:
                echo_answer(self._kb.forget(what), self._as_json)
            case ":why", goal if goal:
                proofs = self._kb.why(goal, limit=1, seconds=self._seconds)
                echo_answer(proofs if self._as_json else [*proofs, "false."][0], self._as_json)
            case ":help", name:
                self._help(name.rstrip(".").partition("/")[0])
            case ":quit", _:
                raise EOFError
            case _:
                usages = (f"{name} {takes}".strip() for name, (takes, _) in _COMMANDS.items())
                raise InputError(f"the commands are {', '.join(usages)}")

    def _help(self, name: str) -> None:
        found = {s: text for s, text in self._kb.predicates().items() if name in _name_in(s)}
        if self._as_json:
            echo_json(found)
            return
        if not found:
            raise InputError(f"no predicate has {name!r} in its name")
        formatter = click.HelpFormatter()
        if not name:
            formatter.write(f"{_HELP}\n")
            formatter.write_dl([(f"{c} {takes}", text) for c, (takes, text) in _COMMANDS.items()])
            formatter.write_paragraph()
        formatter.write_dl(list(found.items()))
        click.echo(formatter.getvalue())

    def _ask(self, goal: str) -> None:
        for suggestion in self._kb.suggestions(goal):
            note(suggestion)
        if self.interactive:
            self._ask_lazily(goal)
        elif self._as_json:
            echo_json(self._kb.query(goal, seconds=self._seconds))
        else:
            answers = self._kb.query(goal, seconds=self._seconds)
            click.echo((" ;\n".join(map(_bindings, answers)) or "false") + ".\n")

    def _ask_lazily(self, goal: str) -> None:
        with closing(self._kb.solutions(goal, seconds=self._seconds)) as solutions:
            for answer in solutions:
                click.echo(_bindings(answer), nl=False)
                if solutions.finished or not _wants_more():
                    click.echo(".\n")
                    return
                click.echo(" ;")
        click.echo("false.\n")


def _bindings(answer: dict[str, Any]) -> str:
    from ..prolog.terms import shown

    return ",\n".join(f"{name} = {shown(value)}" for name, value in answer.items()) or "true"


def _wants_more() -> bool:
    try:
        return click.getchar()[:1] in (";", " ", "\t", "n", "r")
    except EOFError:
        return False


def _name_in(signature: str) -> str:
    return signature.partition("(")[0]


@contextmanager
def _line_editing(kb: KnowledgeBase) -> Iterator[None]:
    """History and completion, where Python has readline."""
    from pathlib import Path

    try:
        import readline
    except ImportError:
        yield
        return

    matches: list[str | None] = []

    def complete(word: str, position: int) -> str | None:
        if position == 0:
            matches[:] = [*_completions(kb, word), None]
        return matches[position]

    readline.set_completer(complete)
    readline.set_completer_delims(" \t\n()[],;=\\+|^")
    is_editline = "libedit" in (readline.__doc__ or "")
    readline.parse_and_bind("bind ^I rl_complete" if is_editline else "tab: complete")
    readline.set_history_length(_HISTORY_LINES)
    history = Path(click.get_app_dir("crewlog"), "history")
    with suppress(OSError):
        readline.read_history_file(history)
    try:
        yield
    finally:
        with suppress(OSError):
            history.parent.mkdir(parents=True, exist_ok=True)
            readline.write_history_file(history)


def _completions(kb: KnowledgeBase, word: str) -> list[str]:
    from ..prolog.terms import quote

    words = [*_COMMANDS, *(_name_in(s) + "(" * ("(" in s) for s in kb.predicates())]
    goal = "sort_of(Constant, _), sub_atom_icasechk(Constant, 0, Start)"
    constants = kb.query(goal, limit=_MOST_COMPLETIONS, Start=word.lstrip("'"))
    return [w for w in words if w.startswith(word)] + [quote(c["Constant"]) for c in constants]
