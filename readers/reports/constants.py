"""From the phrases of statements to the constants and values that they stand for."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Container
from itertools import count
from typing import NamedTuple

from ...grammar.classes import COUNTS, SECONDS, VERB_OF_NOUN
from ...grammar.semantics import LETTERED
from ...grammar.verbs import EVENTS
from ...grammar.vocabulary import Memo, Vocabulary
from ...grammar.words import process_key
from ...spellings import name_key

_AMOUNT = re.compile(r"(\d+\.?\d*|[a-z]+(?=_))_?(\D*)")
_ARTICLES = ("the", "a", "an")
_FILLERS = (*_ARTICLES, "it", "its", "is", "are", "was", "were", "had", "got")


class KnownNames(NamedTuple):
    """The names that a KB has already, by which it understands a statement."""

    robots: Container[str] = ()
    processes: Container[str] = ()
    kind_of: Callable[[str], str | None] = lambda _: None
    """The kind of the object that has an identifier, if there is such an object."""


class Phrases(dict[str, dict[str, int]]):
    """For each sort, the number of the constant that each phrase names, from 0 as they come.

    A process is numbered by its phrase, since its name depends on the rest of the file.
    """

    def __init__(self, known: KnownNames) -> None:
        self._known, self._kinds = known, dict[str, str]()
        self.constants = defaultdict[str, dict[str, int]](lambda: defaultdict(count().__next__))
        self.update({sort: self.constants[sort] for sort in ("robot", "object", "process")})
        self[LETTERED] = Memo(lambda phrase: self["object"][self._lettered(*phrase.split())])

    def __missing__(self, sort: str) -> dict[str, int]:
        numbers = self.constants[sort]
        return self.setdefault(sort, Memo(lambda phrase: numbers[constant(sort, phrase)]))

    def _lettered(self, noun: str, identifier: str) -> str:
        """Names "building A" A, and then "area A", which is another thing, area_A."""
        if (key := name_key(identifier)) not in self._kinds:
            self._kinds[key] = self._known.kind_of(identifier) or noun
        first, own = (name_key(kind).rpartition("_")[2] for kind in (self._kinds[key], noun))
        return identifier if first == own else f"{noun}_{identifier}"


def constant(sort: str, phrase: str) -> str:
    """The name that words give to anything but a robot, an object or a process.

    >>> constant("stimulus", "loss of the GPS"), constant("event", "it tipped_over")
    ('loss_of_gps', 'fall')
    """
    if sort == "outcome_word":
        return phrase.replace("_", " ").removesuffix(" to")
    words = name_key(phrase).split("_")
    ignored = {"stimulus": _ARTICLES, "event": _FILLERS}.get(sort, ())
    name = "_".join([*(word for word in words[:-1] if word not in ignored), words[-1]])
    return EVENTS.get("_".join(words), EVENTS.get(name, name)) if sort == "event" else name


def processes(
    phrases: list[str], vocabulary: Vocabulary, known: KnownNames
) -> tuple[list[str], list[str]]:
    """The process that each phrase names, and a note on each that was given another's name.

    A noun and its verb are one process. It keeps the name that the KB has, or else the verb's.

    >>> known = KnownNames(processes=["delivery"])
    >>> processes(["inspection", "inspected", "delivered"], Vocabulary(), known)[0]
    ['inspecting', 'inspecting', 'delivery']
    """
    said = list(map(vocabulary.process, phrases))
    verbs = {process_key(name): name for name in said}
    chosen = {}
    for name in dict.fromkeys(name for name in said if name not in known.processes):
        key = process_key(verb := VERB_OF_NOUN.get(name, name))
        nouns = (noun for noun, its_verb in VERB_OF_NOUN.items() if process_key(its_verb) == key)
        in_kb = (other for other in (verb, *nouns) if other in known.processes)
        chosen[name] = next(in_kb, verbs.get(key, name))
    notes = [
        f"{name!r} is read as the process {other!r}"
        for name, other in chosen.items()
        if process_key(name) != process_key(other)
    ]
    return [chosen.get(name, name) for name in said], notes


def number_in(phrase: str) -> float:
    """The number at the start of a phrase, or NaN.

    >>> [number_in(phrase) for phrase in ("40%", "three_times", "twice", "2.5_min", "14:32")]
    [40.0, 3.0, 2.0, 2.5, nan]
    """
    if not (amount := _AMOUNT.fullmatch(phrase.replace("twice", "2"))):
        return math.nan
    return float({"one": 1, **COUNTS}.get(amount[1]) or amount[1])


def seconds_in(phrase: str) -> float:
    amount = _AMOUNT.fullmatch(phrase)
    return number_in(phrase) * SECONDS.get(amount[2], math.nan) if amount else math.nan
