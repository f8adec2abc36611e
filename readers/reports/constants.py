"""From the phrases of statements to the constants and values that they stand for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container
from itertools import count
from typing import NamedTuple

from ...grammar.classes import VERB_OF_NOUN
from ...grammar.mishaps import EVENTS
from ...grammar.patterns import LETTERED
from ...grammar.vocabulary import Vocabulary
from ...grammar.words import process_key
from ...spellings import name_key

_ARTICLES = ("the", "a", "an")
_FILLERS = (*_ARTICLES, "it", "its", "is", "are", "was", "were", "had", "got")


class KnownNames(NamedTuple):
    """The names that a KB has already, by which it understands a statement."""

    robots: Container[str] = ()
    processes: Container[str] = ()
    kind_of: Callable[[str], str | None] = lambda _: None
    """The kind of the object that has an identifier, if there is such an object."""


class Phrases(dict[str, dict[str, int]]):
    """For each sort, a number for each phrase, in the order in which they are first looked up."""

    def __init__(self, known: KnownNames) -> None:
        self[LETTERED] = _Lettered(self["object"], known)

    def __missing__(self, sort: str) -> dict[str, int]:
        return self.setdefault(sort, defaultdict(count().__next__))


class _Lettered(dict[str, int]):
    """Numbers "building A" as the object A, and then "area A", another thing, as area_A."""

    def __init__(self, objects: dict[str, int], known: KnownNames) -> None:
        self._objects, self._known = objects, known
        self._kinds: dict[str, str] = {}

    def __missing__(self, phrase: str) -> int:
        noun, identifier = phrase.split()
        key = name_key(identifier)
        if key not in self._kinds:
            self._kinds[key] = self._known.kind_of(identifier) or noun
        is_first = _head(self._kinds[key]) == _head(noun)
        self[phrase] = self._objects[identifier if is_first else f"{noun}_{identifier}"]
        return self[phrase]


def _head(noun: str) -> str:
    return name_key(noun).rpartition("_")[2]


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
        verb = process_key(VERB_OF_NOUN.get(name, name))
        candidates = [VERB_OF_NOUN.get(name, name), *_NOUNS_OF_VERB.get(verb, ())]
        in_kb = [other for other in candidates if other in known.processes]
        chosen[name] = in_kb[0] if in_kb else verbs.get(verb, name)
    notes = [
        f"{name!r} is read as the process {other!r}"
        for name, other in chosen.items()
        if process_key(name) != process_key(other)
    ]
    return [chosen.get(name, name) for name in said], notes


_NOUNS_OF_VERB = {
    process_key(verb): [noun for noun, its_verb in VERB_OF_NOUN.items() if its_verb == verb]
    for verb in VERB_OF_NOUN.values()
}
