"""Executions that a program hands over one by one, as keyword arguments or JSON objects.

>>> executions = read_calls([{"robot": "ugv1", "process": "lift", "outcome": "ok", "Load kg": 4}])
>>> {key: column.values() for key, column in executions.context.items()}
{'outcome_word': ['ok'], 'load_kg': [4]}
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from typing import Any

from ..errors import InputError, LimitError
from ..records.executions import CASE, ENDS, OUTCOME_WORD, Executions, Value, context_key
from ..records.identity import RELATED, value_hashes
from ..records.times import precision_of, seconds_of
from ..records.values import context_value, text_of
from .logs.options import COLUMNS
from .logs.words import FAILURE, SUCCESS, Phase, is_answer, meaning, outcome_of

OWN_ID = "id"
"""The context key of a caller's own id for an execution."""

MAX_KEYS = 200


def read_calls(records: Iterable[Mapping[str, Any]], zone: tzinfo = UTC) -> Executions:
    """Read executions, each with a `robot` and a `process`.

    One may also have an `outcome`, a `start` or `time`, an `end` and `seconds`. With no `outcome`,
    a key such as `status` stands for it if it says success or failure. Other keys are context.

    Raises:
        InputError: A name is missing, or an outcome or a time cannot be read.
    """
    read = [_read(record, zone) for record in records]
    executions = Executions.of((fields for fields, _ in read), [context for _, context in read])
    if ids := executions.context.get(OWN_ID):
        executions.rows["instance"] = value_hashes(ids)
    return executions


def _read(
    record: Mapping[str, Any], zone: tzinfo
) -> tuple[dict[str, Any], dict[str, Value | None]]:
    given = {context_key(text_of(key)): value for key, value in record.items() if value is not None}
    if len(given) > MAX_KEYS:
        raise LimitError(f"an execution may have at most {MAX_KEYS} keys")
    if "" in given or len(given) < sum(value is not None for value in record.values()):
        raise InputError(f"each key needs a name of its own, unlike {', '.join(map(str, record))}")
    fields: dict[str, Any] = {sort: text_of(given.pop(sort, "")) for sort in ("robot", "process")}
    for sort, name in fields.items():
        if not name:
            raise InputError(f"an execution needs a {sort}")
    fields |= _times(given, zone)
    stated = (key for key in COLUMNS["outcome"] if key in given and _is_outcome(key, given[key]))
    if (word := context_value(given.pop(next(stated, "outcome"), None))) is not None:
        if (outcome := outcome_of(str(word))) is None:
            raise InputError(f"{word!r} is not a known outcome; say succeeded, failed or unknown")
        fields["outcome"], given = outcome, {OUTCOME_WORD: word, **given}
        if (meant := meaning(str(word))) and meant.phase in (Phase.START, Phase.RUNNING):
            fields["running"] = True
    is_placed = CASE in given or not math.isnan(fields["start"]) or not math.isnan(fields["end"])
    fields["chain"] = RELATED * is_placed
    return fields, {key: context_value(value, key) for key, value in given.items()}


def _is_outcome(key: str, value: object) -> bool:
    word = str(value)
    return key == "outcome" or is_answer(word, key) or meaning(word) in (SUCCESS, FAILURE)


def _times(given: dict[str, Any], zone: tzinfo) -> dict[str, float]:
    """Takes the times out of a record. Any two of start, end and seconds give the third."""
    if "time" in given and "start" not in given:
        given["start"] = given.pop("time")
    times = {key: given.pop(key) for key in ENDS if key in given}
    start, end = (seconds_of(times[key], zone=zone) if key in times else math.nan for key in ENDS)
    seconds = end - start
    key = next((key for key in ("seconds", "duration") if key in given), None)
    if key and math.isnan(seconds):
        taken = context_value(given.pop(key))
        if not isinstance(taken, float) or not taken < 1e11:
            raise InputError(f"{key} is a number of seconds, not {taken!r}")
        seconds = taken
        start, end = (end - seconds, end) if math.isnan(start) else (start, start + seconds)
    if seconds < 0:
        raise InputError("the execution ends before it starts")
    precisions = {f"{key}_precision": precision_of(time) for key, time in times.items()}
    return {"start": start, "end": end, "seconds": seconds, **precisions}
