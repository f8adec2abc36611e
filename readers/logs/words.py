"""The words in which logs say how an execution ended, and where in its life it is.

>>> [meaning("GoalStatus.STATUS_SUCCEEDED").outcome.name, meaning("In progress").phase.name]
['SUCCEEDED', 'RUNNING']
"""

from __future__ import annotations

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...errors import InputError
from ...records.evidence import Outcome
from .options import LogOptions


class Phase(IntEnum):
    """What a row is to its execution."""

    WHOLE = 0
    START = 1
    RUNNING = 2  # It has started, and may say so again and again.
    END = 3
    ABORT = 4  # Ends an execution that has started, and is none by itself.
    REASSIGN = 5  # Gives it to another robot.
    OTHER = 6


class Meaning(NamedTuple):
    phase: Phase
    outcome: Outcome = Outcome.UNMARKED


SUCCESS = Meaning(Phase.END, Outcome.SUCCEEDED)
FAILURE = Meaning(Phase.END, Outcome.FAILED)
NEITHER = Meaning(Phase.END, Outcome.UNKNOWN)
ABORTED = Meaning(Phase.ABORT, Outcome.UNKNOWN)
OVER = Meaning(Phase.END)

ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}

# Each pattern is for a word's key. Those with dots are the states of BPAF, which XES adopts.
_WORDS = {
    r"success(ful(ly)?)?|succeed(s|ed)?|ok(ay)?|complete[ds]?|done|finishe[ds]|pass(es|ed)?"
    r"|good|(completed|finished)successfully|(closed\.)?completed\.success": SUCCESS,
    r"fail(s|ed|ure)?|unsuccessful|error(s|ed)?|fault(ed)?|abort(s|ed)?|time(d|s)?out|no?t?ok"
    r"|bad|(closed\.)?completed\.failed|closed\.cancelled\.error": FAILURE,
    r"start(s|ed|ing)?|beg[iau]n(s|ning)?|initiali[sz]ing": Meaning(Phase.START),
    r"running|active|executing|underway|inprogress|ongoing|working|cancell?ing"
    r"|open\.running(\.inprogress)?": Meaning(Phase.RUNNING),
    r"end(s|ed)?|finish|stop(s|ped)?|close[ds]?|completion|closed\.completed": OVER,
    r"cancel(s|l?ed|lation)?|preempt(s|ed)?|interrupt(s|ed)?|kill(s|ed)?|terminate[ds]?"
    r"|skipped|unknown": NEITHER,
    r"(ate|pi)abort(ed)?|closed\.cancelled(\.\w+)?": ABORTED,
    r"reassign(s|ed|ing|ment)?": Meaning(Phase.REASSIGN),
    r"schedul(e[ds]?|ing)|assign(s|ed|ing|ment)?|suspend(s|ed|ing)?|resum(e[ds]?|ing)"
    r"|paus(e[ds]?|ing)|withdr[ae]w[sn]?|(auto|manual)skip(ped)?|(en)?queued?|pending|waiting"
    r"|created|planned|standby|accepted|dispatched|notstarted"
    r"|open(\.notrunning[\w.]*|\.running\.suspended)?": Meaning(Phase.OTHER),
}  # fmt: skip
_ENUM_PREFIX = re.compile(r"(\w+(\.|::))*((goal_?|task_?|action_?)?(status|state|result)_)?")
_REASON = re.compile(r"\s*(:\s|\(|\s-\s).*")


@lru_cache(maxsize=4096)
def word_key(word: str) -> str:
    """What is left of a word without letter case, spacing and a last full stop."""
    plain = re.sub(r"\.0*$|!$", "", unicodedata.normalize("NFKC", word).casefold().strip())
    return re.sub(r"(?<=\w)[ _-](?=\w)", "", plain)


@lru_cache(maxsize=4096)
def meaning(word: str, *, is_lifecycle: bool = False) -> Meaning | None:
    """What a word says, in an outcome column or a lifecycle column. None if it is not known.

    It may be an enum's member, as in `Status.FAILED`, or have a reason, as in `failed: no path`.
    """
    bare = _REASON.sub("", word[:200].casefold())
    for key in dict.fromkeys(map(word_key, (bare, _ENUM_PREFIX.sub("", bare, count=1)))):
        if is_lifecycle and key in ("complete", "unknown"):  # As XES's standard model uses them.
            return OVER if key == "complete" else Meaning(Phase.OTHER)
        for pattern, meant in _WORDS.items():
            if re.fullmatch(pattern, key):
                return ABORTED if is_lifecycle and meant == NEITHER else meant
    return None


def outcome_of(word: str) -> Outcome | None:
    """The outcome of one whole execution, by a word that stands alone. None if it names none."""
    if (answer := ANSWERS.get(word_key(word))) is not None:
        return Outcome.SUCCEEDED if answer else Outcome.FAILED
    meant = meaning(word)
    if meant is None or meant.phase in (Phase.OTHER, Phase.REASSIGN):
        return None
    return meant.outcome or Outcome.UNKNOWN


def is_answer(word: str, heading: str) -> bool:
    """Whether a word is a plain yes or no. A `result` of 1 may be anything."""
    is_code = word_key(word).isdigit() and re.search("status|state|result", heading)
    return word_key(word) in ANSWERS and not is_code


def declared_meanings(options: LogOptions) -> dict[str, Meaning]:
    """The user's own words, by their keys."""
    good, bad = set(map(word_key, options.success)), set(map(word_key, options.failure))
    for word in good & bad:
        raise InputError(f"the outcome {word!r} cannot mean both success and failure")
    return dict.fromkeys(sorted(good), SUCCESS) | dict.fromkeys(sorted(bad), FAILURE)
