r"""Python values as Prolog text, and Prolog's replies as Python values. Needs no Prolog running.

>>> print(fact_text("at", ["UGV1", "dock"]))
at('UGV1', dock).
>>> print(term_text(["it's", 2**70, Term("-", ("a", 0.5))]))
['it\'s',1180591620717411303424,'-'('a',0.5)]
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

from ..errors import InputError, LimitError

MAX_DEPTH = 256
"""How deeply a term may nest, going in or coming out. A list's length does not count."""


class Term(NamedTuple):
    """A compound term. The exceptions are lists, and a pair `A-B`, which comes back as a tuple."""

    name: str
    args: tuple[Any, ...]

    def __str__(self) -> str:
        return shown(self)


class Variable(NamedTuple):
    """A variable that an answer shares between places, or constrains."""

    name: str

    def __str__(self) -> str:
        return self.name


class String(str):
    """Text that Prolog has in double quotes, and that is no atom."""

    __slots__ = ()


class _AnsweredString(str):
    """A string in an answer. It is shown in double quotes; as a parameter it is like any `str`."""

    __slots__ = ()


_PLAIN = re.compile(r"[a-z][a-zA-Z0-9_]*")
_SPECIAL = re.compile(r"['\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ESCAPES = {"'": r"\'", "\\": r"\\", "\n": r"\n", "\t": r"\t"}
_OPERATOR = re.compile(
    "as|discontiguous|div|divmod|dynamic|initialization|is|meta_predicate|mod|module_transparent"
    "|multifile|public|rdiv|rem|table|tnot|thread_initialization|thread_local|volatile|xor"
)
_INFIX = re.compile(r"[-+*/^:]|\*\*|->|is|\\?==?|=[:\\]=|@?(?:<|>|=<|>=)")


def quote(name: str) -> str:
    """A name as an atom, in quotes only where it needs them."""
    return name if _PLAIN.fullmatch(name) and not _OPERATOR.fullmatch(name) else _quoted(name)


def _quoted(name: str) -> str:
    if name.isidentifier():
        return f"'{name}'"
    return f"'{_SPECIAL.sub(_escape, name)}'"


def _escape(match: re.Match[str]) -> str:
    if "\ud800" <= match[0] <= "\udfff":
        raise InputError(f"{match.string!r:.80} has bytes that are not text")
    return _ESCAPES.get(match[0], f"\\x{ord(match[0]):x}\\")


def fact_text(name: str, args: Iterable[object]) -> str:
    """A fact as a person would write it, with its full stop."""
    listed = ", ".join(map(shown, args))
    return f"{quote(name)}({listed})." if listed else f"{quote(name)}."


def shown(value: object) -> str:
    """A value as a person would write it in Prolog.

    >>> print(shown([("UGV1", 0.5), Term("=<", (Term("+", (1, None)), 2)), Term("f", ("a b",))]))
    ['UGV1'-0.5, (1+_)=<2, f('a b')]
    """
    match value:
        case String() | _AnsweredString():
            return term_text(String(value))
        case str():
            return quote(value)
        case Variable(name):
            return name
        case Term("[|]", (head, tail)):
            items = [head]
            while isinstance(tail, Term) and tail.name == "[|]":
                head, tail = tail.args
                items.append(head)
            return f"[{', '.join(map(shown, items))}|{shown(tail)}]"
        case Term("\\+", (goal,)):
            return f"\\+ {_operand(goal)}"
        case Term("{}", (content,)):
            return f"{{{shown(content)}}}"
        case Term("," | ";" as name, (left, right)):
            return f"({shown(left)}{', ' if name == ',' else ' ; '}{shown(right)})"
        case Term(name, (left, right)) if _INFIX.fullmatch(name):
            return f"{_operand(left)}{' is ' if name == 'is' else name}{_operand(right)}"
        case Term(name, args):
            return f"{quote(name)}({', '.join(map(shown, args))})"
        case tuple((left, right)):
            return f"{_operand(left)}-{_operand(right)}"
        case list() | tuple():
            return f"[{', '.join(map(shown, value))}]"
    return term_text(value)


def _operand(value: object) -> str:
    text = shown(value)
    is_operation = type(value) is tuple or (
        isinstance(value, Term) and _INFIX.fullmatch(value.name)
    )
    return f"({text})" if is_operation or text[0] == "-" else text


def term_text(value: object, depth: int = MAX_DEPTH) -> str:
    """Text is an atom, None is a variable, and any sequence is a list."""
    if type(value) is String:
        return '"{}"'.format(_quoted(value)[1:-1].replace('"', '\\"'))
    if isinstance(value, str):
        return _quoted(value)
    if value is None:
        return "_"
    if isinstance(value, float):
        return _float_text(float(value))
    if type(value) is int:
        return hex(value) if value.bit_length() > 10_000 else str(value)
    if depth <= 0:
        raise LimitError(f"a term is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Term):
        return f"{_quoted(value.name)}({','.join([term_text(a, depth - 1) for a in value.args])})"
    if isinstance(value, Variable):
        return f"_V{value.name.encode().hex()}"
    if isinstance(value, list | tuple | Set):
        return f"[{','.join([term_text(item, depth - 1) for item in value])}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        return term_text(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes):
        return term_text(list(value), depth)
    raise InputError(f"Prolog takes text, numbers, lists and terms, not a {type(value).__name__}")


def _float_text(number: float) -> str:
    if math.isfinite(number):
        text = repr(number)
        return text if "." in text else text.replace("e", ".0e")
    return "1.5NaN" if math.isnan(number) else "1.0Inf" if number > 0 else "-1.0Inf"


def decoded(text: str) -> Any:
    """A term that `bridge.pl` has encoded: JSON, except that its escapes are Prolog's."""
    if "\\" in text:
        text = _PROLOG_ESCAPE.sub(lambda match: _json_escape(match[0]), text)
    try:
        return _decode(text)[0]
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise LimitError("an answer holds a number with too many digits") from error


_PROLOG_ESCAPE = re.compile(r"\\(?:x[0-9A-F]+\\|u[0-9A-F]{4}|U[0-9A-F]{8}|.)")


@lru_cache(1024)
def _json_escape(escape: str) -> str:
    if len(escape) > 2:
        character = chr(int(escape[2:].rstrip("\\"), 16))
        return json.dumps(character, ensure_ascii=False)[1:-1]
    return {r"\'": "'", r"\a": "\a", r"\v": "\v"}.get(escape, escape)


def _compound(entry: dict[str, Any]) -> object:
    ((name, args),) = entry.items()
    if args is None:
        return float(name)
    if name == "$variable":
        return Variable(args[0])
    if name == "$string":
        return _AnsweredString(args[0])
    return tuple(args) if name == "-" and len(args) == 2 else Term(name, tuple(args))


_decode = json.JSONDecoder(object_hook=_compound, strict=False).raw_decode
