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
from functools import lru_cache
from typing import NamedTuple

from ..errors import InputError, LimitError
from .lexicon import entries, verbs
from .words import is_participle, is_past, is_present, name_key, participle, process_key

MAX_WORDS = 250
"""Words in one statement, which also bounds the depth of its tree."""
MAX_CHARACTERS = 10_000
"""Characters in one statement or directive."""
TOO_LONG = f"a statement may have at most {MAX_WORDS} words and {MAX_CHARACTERS:,} characters"

OPERATORS = {
    word: relation
    for relation in ("meet", "overlap", "start", "finish", "equal")
    for word in (relation, relation + ("es" if relation == "finish" else "s"))
} | {"before": "before", "after": "after", "during": "during", "while": "during"}
"""The temporal constraint that each word states."""

_CLOSED = {
    "PREP": """aboard above across against along alongside around at atop behind below beneath
        beside beyond for in inside into near on onto outside over past through throughout toward
        towards under underneath upon via with within on_top_of in_front_of in_back_of next_to
        close_to out_of left_of right_of to_the_left_of to_the_right_of""",
    "PARTICLE": "up down off out back away",
    "BELONGING": """arm base battery camera connection controller fleet gripper motor operator
        sensor signal software status system team wheel""",
    "a": "a an",
    "completed": "completed completes finished succeeded_in",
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
_NAMED = "robot the from to of successfully failed_to managed managed_to"
_STAND_INS = {word: word for word in (*_NAMED.split(), *OPERATORS)} | {
    word: stand_in for stand_in, words in _CLOSED.items() for word in words.split()
}
_PHRASES = [phrase for phrase in " ".join(_CLOSED.values()).split() if "_" in phrase]
_NO_DEEDS = """appearing attempting becoming deciding declining expecting failing forgetting hoping
    intending needing neglecting refusing seeming succeeding trying wanting wishing"""
_BY_VERB = {"sending": "SEND", "requesting": "REQUEST"} | dict.fromkeys(_NO_DEEDS.split(), "other")
_BY_KIND = {"robot": "robot", "object": "NOUN", "name": "CODE", "preposition": "PREP"}
_DECLARABLE = ("other", "BELONGING", "PREP", "PARTICLE")
KINDS = ("process", *_BY_KIND)

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_JUNK = re.compile(r"""^[\W_]|[-.:/']$|[\0-\x1f\ufffd"“”!?,;=|\\<>()[\]{}]|['\u2019][st]$""")
_REMEMBERED = 50_000


class Term(NamedTuple):
    """Words that a user declares to act as one, of one of `KINDS`."""

    kind: str
    text: str


_PHRASAL = [
    Term("process", text) for text in ("turning on", "switching on", "powering on", "plugging in")
]


def declared(directive: str) -> list[Term]:
    """The terms on a directive line.

    >>> declared("@process spot welding, plugging in")
    [Term(kind='process', text='spot welding'), Term(kind='process', text='plugging in')]
    """
    if len(directive) > MAX_CHARACTERS:
        raise LimitError(f"a directive may have at most {MAX_CHARACTERS:,} characters")
    kind, listed = re.split(r"[\s:]+|$", directive.removeprefix("@").strip(), maxsplit=1)
    if kind.lower() not in KINDS:
        raise InputError(f"expected one of @{', @'.join(KINDS)}, found {'@' + kind[:40]!r}")
    phrases = [phrase.split() for phrase in listed.rstrip(".").split(",")]
    for words in phrases:
        if not words or any(_JUNK.search(_masked(word)) for word in words):
            found = " ".join(words)[:40]
            raise InputError(f"expected terms between commas after @{kind}, found {found!r}")
        if _STAND_INS.get(name_key(" ".join(words)), "other") not in _DECLARABLE:
            raise InputError(f"{' '.join(words)!r} has a meaning in the grammar already")
    return [Term(kind.lower(), " ".join(words)) for words in phrases]


class Vocabulary:
    """The built-in words, the declared terms, and English for the rest."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        self._terms = dict(_STAND_INS)
        self._processes: dict[tuple[str, ...], list[str]] = {}
        # A phrase is looked for only around its longest word, its cue. These map a cue, by its key
        # and as it is written, to the number of the phrase's words before it and in all.
        self._phrases: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._cues: dict[str, set[tuple[int, int]]] = {}
        self._stand_in = lru_cache(_REMEMBERED)(self._meet)
        self._is_term = lru_cache(_REMEMBERED)(self._names_term)
        for phrase in _PHRASES:
            self._look_for(phrase)
        self.declare([*_PHRASAL, *terms])

    def declare(self, terms: Iterable[Term]) -> None:
        for kind, text in terms:
            key = name_key(_masked(text))
            self._look_for(key)
            if kind == "process":
                words = name_key(text).split("_")
                is_named = any(map(is_participle, words))
                self._processes[_uninflected(key)] = words if is_named else _ing_form(words)
            else:
                self._terms[key] = _BY_KIND[kind]
        self._stand_in.cache_clear()
        self._is_term.cache_clear()

    def stand_in(self, word: str) -> str:
        return self._stand_in(_masked(word))

    def read(self, statement: str) -> tuple[list[str], str]:
        """A statement's words, with those of a phrase joined into one, and its shape."""
        statement = statement.rstrip(".!;, ").replace(", ", " ")
        if len(statement) > MAX_CHARACTERS or len(words := statement.split()) > MAX_WORDS:
            raise LimitError(TOO_LONG)
        masks = _masked(statement).split()
        stand_ins = list(map(self._stand_in, masks))
        if not self._cues.keys().isdisjoint(masks):
            for span in reversed(self._spans(masks)):
                words[span] = ["_".join(words[span])]
                stand_ins[span] = [self._stand_in("_".join(masks[span]))]
        return words, " ".join(stand_ins)

    def constant(self, sort: str, phrase: str) -> str:
        """The name that words give to anything but a robot or an object, which keep theirs.

        >>> Vocabulary().constant("process", "Picked_up")
        'picking_up'
        >>> Vocabulary().constant("stimulus", "loss_of_the_GPS")
        'loss_of_gps'
        """
        key = name_key(phrase)
        words = key.split("_")
        if sort == "process":
            words = self._processes.get(_uninflected(key)) or _ing_form(words)
        elif sort == "stimulus":
            words[:-1] = (word for word in words[:-1] if word not in ("the", "a", "an"))
        return "_".join(words)

    def _meet(self, word: str) -> str:
        if places := self._phrases.get(process_key(word)):
            self._cues[word] = places
        key = name_key(word)
        parts = key.split("_")
        if _JUNK.search(word):
            return "junk"
        if key in self._terms:
            return self._terms[key]
        if process := self._processes.get(_uninflected(key)):
            verbs_said = (
                said for said, named in zip(parts, process, strict=True) if is_participle(named)
            )
            return _verb_form(next(verbs_said, "")) or "NOUN"
        if len(key) == 1 or any(map(str.isdigit, key)):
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

    def _spans(self, words: list[str]) -> list[slice]:
        """Where the phrases are. Of two that overlap, the first is taken, or else the longer."""
        found = [
            (at - before, before - at - length)
            for at, word in enumerate(words)
            if word in self._cues
            for before, length in self._cues[word]
            if before <= at and self._is_term("_".join(words[at - before : at - before + length]))
        ]
        spans: list[slice] = []
        for start, minus_stop in sorted(found):
            if not spans or spans[-1].stop <= start:
                spans.append(slice(start, -minus_stop))
        return spans

    def _names_term(self, phrase: str) -> bool:
        key = name_key(phrase)
        return key in self._terms or _uninflected(key) in self._processes


def _masked(text: str) -> str:
    """With 0 for each digit, a million identifiers are a handful of words to look up."""
    return text.encode(errors="replace").translate(_ZEROS).decode()


def _uninflected(key: str) -> tuple[str, ...]:
    return tuple(map(process_key, _masked(key).split("_")))


def _ing_form(words: list[str]) -> list[str]:
    verb = next((at for at, word in enumerate(words) if is_past(word) or is_participle(word)), 0)
    return [*words[:verb], participle(words[verb]), *words[verb + 1 :]]


def _verb_form(word: str) -> str | None:
    if is_participle(word):
        return "ING"
    if is_past(word):  # An -ed word that is in no dictionary may be a name, as Alfred is.
        known = not word.endswith("ed") or word[:-2] in verbs() or word[:-1] in verbs()
        return "VERB" if known or word[:-3] in verbs() else "ED"
    return "VERB" if is_present(word) else None


def _is_adverb(word: str) -> bool:
    return word in entries("adv") and not any(word in entries(other) for other in ("noun", "adj"))
