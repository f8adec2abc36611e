"""Python values as names and context."""

from __future__ import annotations

import json
import math
import re
from datetime import date, timedelta
from numbers import Real

from ..errors import LimitError
from .executions import Value

MAX_TEXT = 10_000
"""Characters in a name, a key or a value."""

_VERSION = re.compile(r"(?:^|_)(?:sw|hw|fw|software|os|app)?(version|firmware)")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def is_version(key: str) -> bool:
    """Whether a key's values are text even where they look like numbers, as 1.10 is not 1.1."""
    return bool(_VERSION.search(key.lower()))


def context_value(value: object, key: str = "") -> Value | None:
    """A value as a log would have given it under a key: a number, a text, or None for none."""
    if isinstance(value, str | int | float) and is_version(key) and value == value:
        return text_of(value) or None
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bool) or type(value).__name__ == "bool":  # numpy's is no subclass.
        return str(value).lower()
    if isinstance(value, Real) and not abs(value) > 2**53:  # type: ignore[operator]
        return None if math.isnan(value) else float(value)
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, default=str)
    text = "" if value is None else value.isoformat() if isinstance(value, date) else text_of(value)
    return float(text) if _NUMBER.fullmatch(text) else text or None


def text_of(value: object) -> str:
    """A name or a key, without padding or characters that cannot be stored."""
    if len(text := str(value).strip()) > MAX_TEXT:
        raise LimitError(f"a name, key or value may have at most {MAX_TEXT:,} characters")
    return text.replace("\0", "").encode(errors="replace").decode()
