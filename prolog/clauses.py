"""Prolog text as data. Nothing in it is run.

>>> program = read_program("busy('UGV1').\\ncannot(R, flying) :- wheeled(R).", "rules.pl")
>>> program.facts, program.rules
([('busy', ('UGV1',), 1)], [('cannot(R, flying) :- wheeled(R).', 2)])
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from ..errors import InputError, LimitError, QueryError
from .terms import MAX_DEPTH, String, Term, quote, term_text

MAX_CLAUSE_CHARACTERS = 2**20

Constant = str | int | float


class ReadClauses(NamedTuple):
    relations: dict[str, tuple[str, ...]]
    """The sorts of each relation declared as `:- relation(carried(robot, payload, place)).`"""
    facts: list[tuple[str, tuple[Constant, ...], int]]
    """The name, arguments and line of each fact whose arguments are all names or numbers."""
    rules: list[tuple[str, int]]
    """The text and line of every other clause and directive."""
    facts_before: list[int]
    """For each rule, how many facts precede it. Lines alone do not give the order of clauses."""
    state: list[tuple[str, int]]
    """The name and arity in each `:- state(battery/2).` The directive is among the rules too."""


_GAP = r"(?:\s+|%[^\n]*|/\*.*?\*/)*+"
_STOP = r"\.(?![^\s%])"
_ESCAPE = r"\\(?:x[0-9a-fA-F]+\\?|[0-7]+\\?|.)"
_CONSTANT = r"[a-z][a-zA-Z0-9_]*+|'[^'\\\n]*+'|-?[0-9]{1,18}+(?:\.[0-9]{1,30})?"

_SKIP_GAP = re.compile(_GAP, re.DOTALL)
_CONSTANTS = re.compile(_CONSTANT)
_PLAIN_FACT = re.compile(
    rf"([a-z][a-zA-Z0-9_]*+)\(((?:{_CONSTANT})(?:, *(?:{_CONSTANT}))*+)\){_STOP}{_GAP}", re.DOTALL
)
_PROBABILISTIC = re.compile(r"[01]\.[0-9]+ *::.*")
"""Surely a rule, and on one line, so a syntax error can wait until the program is loaded."""
_SHORT_CLAUSE = re.compile(rf"((?:[^.%'\"`/]|\.[0-9]){{1,{MAX_DEPTH}}}+)(?<=[\w)\]]){_STOP}")
"""With no comment or quotes, and too short to nest too deeply. It need not be read by tokens."""
_TOKEN = re.compile(
    rf"""(?P<gap>\s+|%[^\n]*|/\*.*?(?:\*/|\Z)) | (?P<stop>{_STOP})
    | (?P<open>[(\[{{]) | (?P<close>[)\]}}])
    | 0'(?:''|{_ESCAPE}|.) | [0-9]+'\w+ | \w+ | [-+*/\\^<>=~:.?@\#&$]+
    | (?P<mark>['"`]) (?:{_ESCAPE}|(?!(?P=mark)).)*+ (?P=mark)? | .""",
    re.DOTALL | re.VERBOSE,
)


def first_clause(text: str, start: int = 0) -> tuple[str, int | None]:
    """The clause at `start` without its full stop, and where the next begins (None if no stop).

    >>> first_clause("p('a. b'). % c\\nq.")
    ("p('a. b')", 15)
    """
    if short := _SHORT_CLAUSE.match(text, start):
        return short[1], _after_gap(text, short.end())
    depth, end = 0, start
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "stop":
            return text[start:end], _after_gap(text, token.end())
        if token.lastgroup != "gap" or (token[0].startswith("/*") and token[0][2:][-2:] != "*/"):
            end = token.end()
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth > MAX_DEPTH:  # Prolog's reader would overflow the C stack.
            raise LimitError(f"a term is nested more than {MAX_DEPTH} deep")
        if end - start > MAX_CLAUSE_CHARACTERS:
            raise LimitError(f"a clause is longer than {MAX_CLAUSE_CHARACTERS:,} characters")
    return text[start:end], None


def goal_text(text: str) -> str:
    """A goal as it was typed, without the `?-` and the full stop that it may have."""
    goal, following = first_clause(text)
    if following is not None and following < len(text):
        raise QueryError("text follows the goal's full stop; join goals with a comma")
    if not (goal := goal.lstrip().removeprefix("?-").lstrip()):
        raise QueryError("the goal is empty")
    return goal


def arguments(fact: str) -> list[str] | None:
    """The text of each argument, if a clause is one compound term and nothing more.

    >>> arguments("pose(r1, [1, 2])."), arguments("p(a) :- q(b).")
    (['r1', '[1, 2]'], None)
    """
    depth, cuts = 0, []
    for token in _TOKEN.finditer(fact):
        depth += token.lastgroup == "open"
        if depth == 1 and (token[0] == "," or token.lastgroup in ("open", "close")):
            cuts.append(token.start())
        depth -= token.lastgroup == "close"
        if cuts and not depth:
            break
    if not cuts or fact[cuts[0]] != "(" or fact[cuts[-1] + 1 :].strip() not in ("", "."):
        return None
    return [fact[start + 1 : end].strip() for start, end in pairwise(cuts)]


def respelled(clause: str, spellings: Mapping[str, str]) -> str:
    """A clause with other names for some of its atoms, wherever they are not functors.

    >>> respelled("r1(X) :- busy(r1), at('r1', X).", {"r1": "R1"})
    "r1(X) :- busy('R1'), at('R1', X)."
    """
    written = {w: new for old, new in spellings.items() for w in (quote(old), f"'{old}'")}

    def replaced(token: re.Match[str]) -> str:
        is_functor = clause.startswith("(", token.end())
        return quote(written[token[0]]) if token[0] in written and not is_functor else token[0]

    return _TOKEN.sub(replaced, clause) if written else clause


def _after_gap(text: str, start: int) -> int:
    gap = _SKIP_GAP.match(text, start)
    return gap.end() if gap else start


def read_program(
    text: str, source: str | None = None, operators: Iterable[str] = ()
) -> ReadClauses:
    """Sort the clauses of a text. The last one may lack its full stop.

    `operators` is the earlier rules of which `declares_operators` holds.
    """
    program = ReadClauses({}, [], [], [], [])
    syntax = list(operators)
    start = _after_gap(text, 0)
    line = 1 + text.count("\n", 0, start)
    constants = _ParsedConstants().__getitem__
    while start < len(text):
        # Most of a large file is plain facts, which are read here ten times faster than in Prolog.
        if fact := _PLAIN_FACT.match(text, start):
            program.facts.append(
                (fact[1], tuple(map(constants, _CONSTANTS.findall(fact[2]))), line)
            )
            end = fact.end()
        else:
            try:
                clause, following = first_clause(text, start)
                _add(program, clause, line, syntax)
            except InputError as error:
                raise type(error)(error.cause, source, error.line or line) from None
            end = following or len(text)
        line += text.count("\n", start, end)
        start = end
    return program


class _ParsedConstants(dict[str, Constant]):
    def __missing__(self, token: str) -> Constant:
        if token[0] == "'" or token[0].isalpha():
            return self.setdefault(token, token.strip("'"))
        return float(token) if "." in token else int(token)


_OPERATORS = re.compile(r":-\s*(?:op|module|use_module|ensure_loaded)\(")
_STRINGS = re.compile(r":-\s*set_prolog_flag\(")


def declares_operators(rule: str) -> bool:
    """Whether a rule is a directive that may change how later clauses are read."""
    return bool(_OPERATORS.match(rule))


def _add(program: ReadClauses, clause: str, line: int, syntax: list[str]) -> None:
    """`syntax` is the directives that say how to read the clause, and may gain it."""
    from .bridge import PrologError, call

    if not syntax and _PROBABILISTIC.fullmatch(clause):
        _add_rule(program, clause, line)
        return
    try:
        kind: Term = call(f"(crewlog_reader:clause_kind({term_text(clause)},{term_text(syntax)}))")
    except PrologError as error:
        before = clause[: error.place or 0]
        raise InputError(str(error), line=line + before.count("\n")) from None
    match kind:
        case Term("fact", (name, args)):
            values = (String(arg.args[0]) if isinstance(arg, Term) else arg for arg in args)
            program.facts.append((name, tuple(values), line))
        case Term("relation", (name, sorts)):
            if program.relations.setdefault(name, tuple(sorts)) != tuple(sorts):
                raise InputError(f"the relation {name} is declared twice, with different sorts")
        case Term("state", (indicators,)):
            for _, (name, arity) in indicators:
                program.state.append((name, arity))
                _add_rule(program, f":- state({quote(name)}/{arity})", line)
        case _:
            _add_rule(program, clause, line)
            if declares_operators(clause) or _STRINGS.match(clause):
                syntax.append(clause)


def _add_rule(program: ReadClauses, clause: str, line: int) -> None:
    program.rules.append((f"{clause}{' .' if clause[-1] in _SYMBOLS else '.'}", line))
    program.facts_before.append(len(program.facts))


_STATE = re.compile(r":- state\('?(\w+)'?/(\d+)\)\.")


def declared_state(rule: str) -> tuple[str, int] | None:
    """The name and arity that a rule of `read_program` declares as state. Needs no Prolog.

    >>> declared_state(":- state(battery/2).")
    ('battery', 2)
    """
    match = _STATE.fullmatch(rule)
    return (match[1], int(match[2])) if match else None


_SYMBOLS = r"-+*/\^<>=~:.?@#&$"
