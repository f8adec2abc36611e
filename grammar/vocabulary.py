"""The words of a statement, and the stand-in that the grammar sees for each.

A word that the grammar names stands for itself. Any other stands for its class, in capitals.

>>> vocabulary = Vocabulary([Term("object", "fire extinguisher")])
>>> words, shape = vocabulary.read("Robot r1 put fire extinguisher f2 on top of table B.")
>>> words
['Robot', 'r1', 'put', 'fire_extinguisher', 'f2', 'on_top_of', 'table', 'B']
>>> shape
'robot CODE VERB NOUN CODE PREP NOUN CODE'
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import InputError, LimitError
from .lexicon import entries, verbs
from .words import is_participle, is_past, is_present, name_key, participle, process_key

MAX_WORDS = 250
"""Words in one statement, which also bounds the depth of its tree."""

OPERATORS = {
    word: relation
    for relation in ("meet", "overlap", "start", "finish", "equal")
    for word in (relation, relation + ("es" if relation == "finish" else "s"))
} | {"before": "before", "after": "after", "during": "during", "while": "during"}
"""The temporal constraint that each word states."""

_CLOSED = {
    "PREP": """aboard above across against along alongside around at atop behind below beneath
        beside beyond for inside into near on onto outside over past through throughout toward
        towards under underneath upon via with within on_top_of in_front_of in_back_of next_to
        close_to out_of left_of right_of to_the_left_of to_the_right_of""",
    "PARTICLE": "up down off out back away",
    "a": "a an",
    "completed": "completed completes finished",
    "failed": "failed fails",
    "switched": "switched switches",
    "inhibited": "inhibited inhibits",
    "due_to": "due_to because_of owing_to",
    "joiner": "and but or then if unless until when because",
    # These would pass for verbs or names, and turn a denial or a remark into a deed.
    "other": """am is are was were been has had having does did could would should may might must
        will shall cannot no not none nothing never without by it its that this which who
        today yesterday tomorrow here there""",
}
_NAMED = """robot the from to of in successfully failed_to managed managed_to succeeded
    succeeded_in"""
_STAND_INS = {word: word for word in (*_NAMED.split(), *OPERATORS)} | {
    word: stand_in for stand_in, words in _CLOSED.items() for word in words.split()
}
_NO_DEEDS = """appearing attempting becoming deciding declining expecting failing forgetting hoping
    intending needing neglecting refusing seeming trying wanting wishing"""
_BY_VERB = {"sending": "SEND", "requesting": "REQUEST"} | dict.fromkeys(_NO_DEEDS.split(), "other")
_BY_KIND = {"robot": "robot", "object": "NOUN", "name": "CODE", "preposition": "PREP"}
KINDS = ("process", *_BY_KIND)

_CODE = re.compile(r"[^\W\d]*\d\w*|[^\W_]")
_JUNK = re.compile(r"""^[\W_]|[-.:/']$|[\0-\x1f\ufffd"“”!?,;=|\\<>()[\]{}]|['\u2019][st]$""")
_REMEMBERED = 50_000


class Term(NamedTuple):
    """Words that a user declares to act as one, of one of `KINDS`."""

    kind: str
    text: str


_PHRASAL = [Term("process", f"{verb} on") for verb in ("turning", "switching", "powering")]


def declared(directive: str) -> list[Term]:
    """The terms on a directive line.

    >>> declared("@process spot welding, plugging in")
    [Term(kind='process', text='spot welding'), Term(kind='process', text='plugging in')]
    """
    kind, listed = re.split(r"[\s:]+|$", directive.removeprefix("@").strip(), maxsplit=1)
    if kind.lower() not in KINDS:
        raise InputError(f"expected one of @{', @'.join(KINDS)}, found {'@' + kind[:40]!r}")
    phrases = [phrase.split() for phrase in listed.rstrip(".").split(",")]
    for words in phrases:
        if not words or any(map(_JUNK.search, words)):
            found = " ".join(words)[:40]
            raise InputError(f"expected terms between commas after @{kind}, found {found!r}")
    return [Term(kind.lower(), " ".join(words)) for words in phrases]


class Vocabulary(dict[str, str]):
    """The stand-in for each word, worked out when the word is first met."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        self._terms = dict(_STAND_INS)
        self._processes: set[tuple[str, ...]] = set()
        # A phrase is looked for only around its longest word, its cue. These map a cue, by its key
        # and as it is written, to the number of words before it and in all.
        self._phrases: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._cues: dict[str, set[tuple[int, int]]] = {}
        for phrase in _STAND_INS.keys() - _NAMED.split():
            self._look_for(phrase)
        self.declare([*_PHRASAL, *terms])

    def declare(self, terms: Iterable[Term]) -> None:
        for kind, text in terms:
            self._look_for(name_key(text))
            if kind == "process":
                self._processes.add(_uninflected(text))
            else:
                self._terms[name_key(text)] = _BY_KIND[kind]
        self.clear()

    def read(self, statement: str) -> tuple[list[str], str]:
        """A statement's words, with those of a phrase joined into one, and its shape."""
        words = statement.rstrip(".!;, ").replace(", ", " ").split(maxsplit=MAX_WORDS)
        if len(words) > MAX_WORDS:
            raise LimitError(f"a statement may have at most {MAX_WORDS} words")
        shape = " ".join(map(self.__getitem__, words))
        if not self._cues.keys().isdisjoint(words):
            words = self._joined(words)
            shape = " ".join(map(self.__getitem__, words))
        return words, shape

    def __missing__(self, word: str) -> str:
        if _CODE.fullmatch(word) and (key := word.casefold()) not in self._terms:
            stand_in = "CODE"
        else:
            stand_in, key = self._classify(name_key(word), word), process_key(word)
        if key in self._phrases:
            self._cues[word] = self._phrases[key]
        if len(self) < _REMEMBERED or stand_in != "CODE":
            self[word] = stand_in
        return stand_in

    def _classify(self, key: str, word: str) -> str:
        if _JUNK.search(word):
            return "junk"
        if key in self._terms:
            return self._terms[key]
        parts = key.split("_")
        if _uninflected(key) in self._processes:
            return next((form for form in map(_verb_form, parts) if form), "NOUN")
        if any(map(str.isdigit, key)):
            return "CODE"
        if _STAND_INS.get(parts[0]) == "other" or _is_adverb(key):
            return "other"
        form = _BY_VERB.get(participle(parts[0])) or _verb_form(parts[0])
        return form or ("ADJ" if key in entries("adj") else "NOUN")

    def _look_for(self, phrase: str) -> None:
        words = phrase.split("_")
        if len(words) > 1:
            cue = max(words, key=len)
            self._phrases[process_key(cue)].add((words.index(cue), len(words)))

    def _joined(self, words: list[str]) -> list[str]:
        places = [
            (at - before, -length)
            for at, word in enumerate(words)
            for before, length in self._cues.get(word, ())
            if before <= at
        ]
        joined: list[str] = []
        done = 0
        for start, length in sorted(places):  # Leftmost first, then longest.
            phrase = "_".join(words[start : start - length])
            if start >= done and self._is_term(phrase):
                joined += [*words[done:start], phrase]
                done = start - length
        return joined + words[done:]

    def _is_term(self, phrase: str) -> bool:
        return name_key(phrase) in self._terms or _uninflected(phrase) in self._processes


def _uninflected(phrase: str) -> tuple[str, ...]:
    return tuple(map(process_key, name_key(phrase).split("_")))


def _verb_form(word: str) -> str | None:
    if is_participle(word):
        return "ING"
    if is_past(word):  # An -ed word that is in no dictionary may be a name, as Alfred is.
        known = not word.endswith("ed") or word[:-2] in verbs() or word[:-1] in verbs()
        return "VERB" if known or word[:-3] in verbs() else "ED"
    return "VERB" if is_present(word) else None


def _is_adverb(word: str) -> bool:
    return word in entries("adv") and not any(word in entries(other) for other in ("noun", "adj"))
