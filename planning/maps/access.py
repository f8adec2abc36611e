"""Who may use an edge: capabilities joined by `&`, `|` and `~`. Such text is parsed, never run.

>>> admits("stairs | (Roof Hole & ~heavy)", {"roof_hole"})
True
>>> admits("", set()), admits("~allowedside_a", {"allowedside_a"})
(True, False)
"""

from __future__ import annotations

import ast
import re
from collections.abc import Set

from ...errors import InputError, LimitError
from ...spellings import name_key

MAX_ACCESS = 400
"""Characters in the access of one edge."""

_OPEN = frozenset(
    {"", "true", "none", "any", "all", "-", "*", "n/a", "nan"}
    | {"yes", "permissive", "public", "designated"}  # As OpenStreetMap says it.
)
_WORDS = {"and": "&", "or": "|", "not": "~"}
_NAME = re.compile(r"\w[\w.\- ]*")


def checked(access: str) -> str:
    """An access as it is stored, which is empty if anyone may pass."""
    if len(access) > MAX_ACCESS:
        raise LimitError(f"an access may have at most {MAX_ACCESS} characters")
    access = " ".join(access.split())
    admits(access, set())
    return "" if access.lower() in _OPEN else access


def all_of(*accesses: str) -> str:
    """The access of those who meet each of these."""
    needs = list(dict.fromkeys(filter(None, accesses)))
    return " & ".join(f"({need})" if "|" in need and len(needs) > 1 else need for need in needs)


def any_of(*accesses: str) -> str:
    """The access of those who meet one of these."""
    is_open = any(access.strip().lower() in _OPEN for access in accesses)
    return "" if is_open else " | ".join(dict.fromkeys(accesses))


def admits(access: str, capabilities: Set[str]) -> bool:
    """Whether a robot may pass. Its capabilities are given by their name keys."""
    if access.lower() in _OPEN:
        return True
    held = {*capabilities, "true"}
    symbols = re.sub(
        r"(?i)(?<![\w.-])(and|or|not)(?![\w.-])", lambda m: _WORDS[m[1].lower()], access
    )
    formula = _NAME.sub(lambda name: f"{name_key(name[0].strip()) in held} ", symbols)
    try:
        if re.fullmatch(r"[\w &|~()]*", formula):
            return _truth(ast.parse(formula.strip(), mode="eval").body)
    except SyntaxError:
        pass
    raise InputError(
        f"access {access[:60]!r} cannot be read; write 'a | b' for either capability, "
        "'a & b' for both and '~a' for its lack"
    )


def _truth(formula: ast.expr) -> bool:
    match formula:
        case ast.Constant(bool(truth)):
            return truth
        case ast.UnaryOp(ast.Invert(), operand):
            return not _truth(operand)
        case ast.BinOp(left, ast.BitAnd(), right):
            return _truth(left) & _truth(right)
        case ast.BinOp(left, ast.BitOr(), right):
            return _truth(left) | _truth(right)
    raise SyntaxError
