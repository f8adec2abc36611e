"""The `repl` command: a Prolog toplevel for people, and a line protocol for programs."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import CrewlogError, InputError, LimitError
from .common import echo_answer, echo_json, json_option, kb_argument, note, open_kb, sandbox_option
from .query import seconds_option

if TYPE_CHECKING:
    from ..kb.knowledge_base import KnowledgeBase

_HISTORY_LINES = 1000
_MOST_COMPLETIONS = 200
_COMMANDS = {
    ":tell": ("TEXT", "Add a statement, fact or rule"),
    ":forget": ("WHAT", "Remove a fact, a rule or a file"),
    ":load": ("FILE...", "Learn files, in place of their earlier versions; so does [file]."),
    ":reload": ("", "Load again the KB's rule files that have changed; so does make."),
    ":prob": ("GOAL ...", "Give probabilities, as the command of that name does"),
    ":who": ("PROCESS ...", "Rank the eligible robots, likewise"),
    ":allocate": ("TASKS ...", "Assign a file of tasks, likewise"),
    ":plan": ("GOAL ...", "Plan a mission, likewise"),
    ":review": ("...", "Say what has changed of late, likewise"),
    ":why": ("GOAL", "Show the first proof of a goal"),
    ":help": ("[NAME]", "Show this, or the predicates with NAME in their name"),
    ":quit": ("", "Leave; so do halt. and Ctrl-D"),
}
_HELP = """End a goal with a full stop. After an answer, ; asks for another and Enter stops.
Tab completes predicates and constants. Ctrl-C stops a goal.
listing(Name) shows clauses, and time(Goal) what a goal takes.
"""
_HELP_ON = re.compile(r"(?:help|apropos)(?:\('?([^()']*)'?\))?")
_DIRECTIVE = re.compile(r"(?:use_module|ensure_loaded)\(library\(.*\)|op\([^()]*\)", re.DOTALL)
_LISTING = re.compile(r"listing(?:\([^()]*\))?")
_REWRITE = """term_string(_Term, Text, [variable_names(_Named)]), term_variables(_Term, _Variables),
    maplist([_V, '_'=_V]>>true, _Variables, _Unnamed), append(_Named, _Unnamed, _Names),
    _Options = [quoted(true), priority(699), spacing(next_argument), variable_names(_Names)],
    format(atom(Written), "~W", [_Term, _Options])"""


@click.command()
@kb_argument
@seconds_option
@sandbox_option
@json_option
def repl(kb_path: str, seconds: float | None, sandbox: bool, as_json: bool) -> None:
    """Ask goals one after another, with :load, :tell, :who and more; see :help.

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
                self._take(self._read())
            except EOFError:
                return
            except (KeyboardInterrupt, click.Abort):
                if not self.interactive:
                    raise
                self._unread = ""
                note("\nInterrupted.")
            except click.ClickException as error:
                self._show_error(error.format_message())
            except (CrewlogError, UnicodeError, OSError) as error:
                if isinstance(error, BrokenPipeError):
                    raise
                self._show_error(str(error))

    def _show_error(self, message: str) -> None:
        if self._as_json:
            echo_json({"error": message})
        else:
            note(f"Error: {message}")

    def _take(self, entry: str) -> None:
        """Carry out a command, or what swipl's toplevel has in its place; or else ask a goal."""
        goal = entry.rstrip(". ")
        if entry.startswith(":-") or _DIRECTIVE.fullmatch(goal):
            self._tell(f":- {goal.removeprefix(':-').strip()}.")
        elif entry.startswith(":"):
            self._obey(entry)
        elif self.interactive and goal in ("halt", "quit", "exit"):
            raise EOFError
        elif topic := _HELP_ON.fullmatch(goal):
            self._help(topic[1] or "")
        elif goal == "make":
            self._reload()
        elif _LISTING.fullmatch(goal):
            asked = f"with_output_to(string(Text__), {goal})"
            [answer] = self._kb.query(asked, seconds=self._seconds)
            echo_answer(answer["Text__"].removesuffix("\n"), self._as_json)
        elif files := self._consulted(goal):
            self._load(files)
        elif entry:
            self._ask(entry)

    def _consulted(self, goal: str) -> list[str]:
        """The files of `consult(File)` or `[File, ...]`."""
        from ..prolog.terms import Term

        def path(term: object) -> str:
            match term:
                case Term("/", (folder, name)):
                    return f"{path(folder)}/{path(name)}"
            return str(term)

        if not goal.startswith(("[", "consult(", "reconsult(")):
            return []
        loads = "( is_list(_Goal) -> _Given = _Goal ; _Goal =.. [_, _Given] )"
        asked = f"catch(term_to_atom(_Goal, Text), _, fail), ground(_Goal), {loads}"
        answers = self._kb.query(f"{asked}, flatten(_Given, Files)", Text=goal)
        return [path(file) for answer in answers for file in answer["Files"]]

    def _tell(self, text: str) -> None:
        told = self._kb.tell(text)
        echo_answer(told, self._as_json)
        for remark in told.notes:
            note(remark)

    def _load(self, files: list[str]) -> None:
        paths = [Path(file).expanduser() for file in files]
        found = (p if p.suffix or p.is_file() else p.with_name(f"{p.name}.pl") for p in paths)
        echo_answer(self._kb.learn(*found), self._as_json)

    def _reload(self) -> None:
        from ..readers.formats import holds_rules

        files = [file.resolve() for file in self._kb.files() if holds_rules(file.name)]
        if not (found := [_as_typed(file) for file in files if file.is_file()]):
            raise InputError("there is no rule file to load again; use :load FILE")
        for missing in (file for file in files if not file.is_file()):
            note(f"{missing} is gone, so the KB keeps what it had from it")
        self._load(found)

    def _run(self, name: str, arguments: list[str]) -> None:
        """Run one of crewlog's commands on the open KB."""
        root = click.get_current_context().find_root()
        assert isinstance(root.command, click.Group)
        command = root.command.resolve_command(root, [name])[1]
        assert command
        assert command.callback
        known = {"kb_path": str(self._kb.path), "sandbox": self._kb.sandbox}
        known |= {"as_json": True} if self._as_json else {}
        given = {p.name: known[p.name] for p in command.params if p.name in known}
        click.Command(
            name,
            params=[parameter for parameter in command.params if parameter.name not in given],
            callback=partial(command.callback, **given),
            help=command.help,
        ).main(arguments, f":{name}", standalone_mode=False, obj=self._kb)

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
                self._tell(text)
            case ":load", files if files:
                self._load(_words(files))
            case ":reload", "":
                self._reload()
            case ((":prob" | ":plan") as name, arguments):
                self._run(name[1:], _goal_and_options(arguments))
            case ((":who" | ":allocate" | ":review") as name, arguments):
                self._run(name[1:], _words(arguments))
            case ":forget", what if what:
                echo_answer(self._kb.forget(what), self._as_json)
            case ":why", goal if goal:
                proofs = self._kb.why(goal, limit=1, seconds=self._seconds)
                echo_answer(proofs if self._as_json else [*proofs, "false."][0], self._as_json)
            case ":help", name:
                self._help(name.rstrip("."))
            case ":quit", _:
                raise EOFError
            case _:
                usages = (f"{name} {takes}".strip() for name, (takes, _) in _COMMANDS.items())
                raise InputError(f"the commands are {', '.join(usages)}")

    def _help(self, topic: str) -> None:
        name = topic.partition("/")[0]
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
            click.echo((" ;\n".join(map(self._bindings, answers)) or "false") + ".\n")

    def _ask_lazily(self, goal: str) -> None:
        with closing(self._kb.solutions(goal, seconds=self._seconds)) as solutions:
            for answer in solutions:
                click.echo(self._bindings(answer), nl=False)
                if solutions.finished or not _wants_more():
                    click.echo(".\n")
                    return
                click.echo(" ;")
        click.echo("false.\n")

    def _bindings(self, answer: dict[str, Any]) -> str:
        values = {name: value for name, value in answer.items() if not name[0].islower()}
        lines = [f"{name} = {self._written(value)}" for name, value in values.items()]
        lines += answer.get("constraints", ())
        if "truth" in answer:
            lines.append(answer["truth"])
        return ",\n".join(lines) or "true"

    def _written(self, value: object) -> str:
        """A value as swipl's toplevel writes it. Only Prolog knows the KB's operators."""
        from ..prolog.terms import shown

        text = shown(value)
        if not isinstance(value, str | int | float):
            with suppress(LimitError):  # A goal may read only so many brackets.
                text = self._kb.query(_REWRITE, Text=text)[0]["Written"]
        return text


def _as_typed(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _words(text: str) -> list[str]:
    """Arguments as a shell would split them, without a closing full stop."""
    try:
        return shlex.split(text.removesuffix("."))
    except ValueError as error:
        raise InputError(str(error).lower()) from None


def _goal_and_options(text: str) -> list[str]:
    """A goal and then options. Each value is as it was typed, but for double quotes around it.

    >>> _goal_and_options("at(R, 'Bay 2') --why --given rain, wet -n 1.")
    ["at(R, 'Bay 2')", '--why', '--given', 'rain, wet', '-n', '1']
    """
    pieces = re.split(r"(?:^|\s)(--[a-z-]+|-n(?= *[0-9]))=?", text.removesuffix("."))
    return [re.sub(r'^"([^"]*)"$', r"\1", piece.strip()) for piece in pieces if piece.strip()]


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
