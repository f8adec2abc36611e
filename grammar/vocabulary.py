"""The words of a statement, and the stand-in that a grammar sees for each.

A word that the paper's grammar names stands for itself. Any other stands for its class.

>>> vocabulary = Vocabulary([DeclaredTerm("object", "fire extinguisher")])
>>> words, shape = vocabulary.read("Robot r1 put fire extinguisher f2 on top of table B.")
>>> words
['Robot', 'r1', 'put', 'fire_extinguisher', 'f2', 'on_top_of', 'table', 'B']
>>> shape
'robot NAME VERB NOUN ITEM PREP NOUN LETTER'
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, lru_cache
from typing import TypeVar

from ..errors import LimitError
from ..spellings import name_key
from .classes import BY_VERB, IDIOMS, NOT_ROBOTS, ROBOTS, STAND_INS, TASKS, VERB_OF_NOUN
from .terms import DECLARATIONS, JUNK, MAX_CHARACTERS, DeclaredTerm, declared
from .verbs import MISHAP_CLASSES, WORK
from .words import is_participle, is_past, participle, process_key

MAX_WORDS = 250
"""Words in one statement, which also bounds the depth of its tree."""
TOO_LONG = f"a statement may have at most {MAX_WORDS} words and {MAX_CHARACTERS:,} characters"

_BY_KIND = {"robot": "robot", "object": "NOUN", "name": "NAME", "preposition": "PREP"}
_PLAIN_NOUNS = frozenset(noun for noun in NOT_ROBOTS.split() if not is_participle(noun))
_BY_STEM = dict.fromkeys(NOT_ROBOTS.split(), "ITEM") | dict.fromkeys(ROBOTS.split(), "NAME")
_WORK = {process_key(verb) for verb in (*WORK, *TASKS.split())}
_WORK |= {process_key(participle(word)) for word in (*VERB_OF_NOUN, *IDIOMS)}
_PHRASAL = declared(
    "@process turning on, switching on, powering on, plugging in, dropping off, handing over"
)

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_PAUSE = re.compile(r"(?:[,;:.!](?!\S)|[()[\]\u2013\u2014]|\s-+\s)[\s,;:.!()[\]]*")
_POSSESSIVE = re.compile(r"(?<=\w)'s\b", re.IGNORECASE)
_MAY_DOUBLE = re.compile("[aeiou][^aeiouwxy]ing$")
_REMEMBERED = 50_000

T = TypeVar("T")
Places = frozenset[tuple[int, int]]
"""For each phrase that has a word, the number of its words before that one and after it."""


class Vocabulary:
    """The built-in words, the declared terms, and English for the rest.

    `processes` are those that a KB has already, which a statement may name by a noun.
    """

    def __init__(self, terms: Iterable[DeclaredTerm] = (), processes: Container[str] = ()) -> None:
        self._terms = dict(STAND_INS)
        self._known = processes
        self._processes: dict[tuple[str, ...], list[str]] = {}
        # A phrase is looked for only around one long word of it, its cue: by key, and as written.
        self._phrases = dict(_built_in_phrases())
        self._cues: dict[str, Places] = {}
        self._stand_ins = Memo(self._classify)
        self._stand_in, self._has_no_cue = self._stand_ins.__getitem__, self._cues.keys().isdisjoint
        self._phrase_classes = Memo(self._classify_phrase)
        self.declare([*_PHRASAL, *terms])

    def declare(self, terms: Iterable[DeclaredTerm]) -> None:
        for kind, text in (term for term in terms if term.kind not in DECLARATIONS):
            if kind == "process":
                stems, words = _declared_process(text)
                self._processes[stems] = words
                _add_phrase(self._phrases, stems)
            else:
                key = name_key(_masked(text))
                self._terms[key] = _BY_KIND[kind]
                _add_phrase(self._phrases, key.split("_"))
        self._stand_ins.clear()
        self._phrase_classes.clear()

    def stand_in(self, word: str) -> str:
        return self._stand_ins[_masked(word)]

    def read(self, statement: str) -> tuple[list[str], str]:
        """A statement's words, with those of a phrase joined into one, and its shape.

        Any punctuation between words becomes a comma, which is a word of its own.
        """
        statement = statement.rstrip(".!;, ")
        if len(statement) > MAX_CHARACTERS or len(words := statement.split()) > MAX_WORDS:
            raise LimitError(TOO_LONG)
        stand_ins = list(map(self._stand_in, masks := _masked(statement).split()))
        if "junk" in (shape := " ".join(stand_ins)):
            statement = _POSSESSIVE.sub(r" \g<0>", statement.replace("\u2019", "'"))
            statement = _PAUSE.sub(" , ", statement).strip(", ")
            words, masks = statement.split(), _masked(statement).split()
            shape = " ".join(stand_ins := list(map(self._stand_in, masks)))
        if self._has_no_cue(masks):
            return words, shape
        # In the paper's trees each word of a stimulus, such as "battery low", is a leaf.
        kept_apart = MISHAP_CLASSES if "inhibited" in shape or "switched" in shape else ()
        for start, stop, stand_in in reversed(self._phrases_in(masks)):
            if stand_in not in kept_apart:
                words[start:stop] = ["_".join(words[start:stop])]
                stand_ins[start:stop] = [stand_in]
        return words, " ".join(stand_ins)

    def process(self, phrase: str) -> str:
        """The name of the process that a verb or a noun stands for. A space parts their words.

        >>> [Vocabulary().process(said) for said in ("Picked up", "climb", "final inspection")]
        ['picking_up', 'climbing', 'inspection']
        """
        key, last = name_key(phrase), name_key(phrase.rpartition(" ")[2])
        if words := self._processes.get(_uninflected(key)):
            return "_".join(words)
        if key != last and self.stand_in(last) != "PARTICLE":
            return key if key in self._known else self.process(last)
        if key in VERB_OF_NOUN or key in TASKS.split():
            return key
        return IDIOMS.get(key) or "_".join(_ing_form(key.split("_")))

    def is_process(self, phrase: str) -> bool:
        """Whether a verb or a noun is known to name a process: in the KB, declared, or as work."""
        name = self.process(phrase)
        return (
            any(is_work(word) for word in (name, name.partition("_")[0]))
            or any(word in self._known for word in (name, phrase))
            or _uninflected(name) in self._processes
        )

    def _classify(self, word: str) -> str:
        key = name_key(word)
        if places := [p for cue in {key, process_key(key)} for p in self._phrases.get(cue, ())]:
            self._cues[word] = frozenset(places)
        stand_in = self._terms.get(key)
        if JUNK.search(word) and (stand_in is None or word.strip("_") != word):
            return "junk"
        if stand_in in ("HARM", "MISHAP_OR_DEED") and key != "lost":
            # A team may well have a process of dropping or flipping things.
            is_process = key in self._known or _uninflected(key) in self._processes
            return "VERB" if is_process else stand_in
        if stand_in:
            return stand_in
        if process := self._processes.get(_uninflected(key)):
            pairs = zip(key.split("_"), process, strict=True)
            verb = next((said for said, named in pairs if is_participle(named)), "")
            return _verb_form(verb) or "DEED"
        if len(key) == 1 or any(map(str.isdigit, key)):
            return _identifier_class(key)
        stand_in = _english_class(key)
        return "DEED" if stand_in in ("NOUN", "ADJ") and key in self._known else stand_in

    def _phrases_in(self, words: list[str]) -> list[tuple[int, int, str]]:
        """Each phrase's start, stop and stand-in. Of two that overlap, the first or longer wins."""
        found = []
        cues, classes = self._cues, self._phrase_classes
        for at, word in enumerate(words):
            if word in cues:
                for before, after in cues[word]:
                    if before <= at < len(words) - after:
                        start, stop = at - before, at + after + 1
                        if stand_in := classes["_".join(words[start:stop])]:
                            found.append((start, stop, stand_in))
        if len(found) < 2:
            return found
        chosen: list[tuple[int, int, str]] = []
        for phrase in sorted(found, key=lambda one: (one[0], -one[1])):
            if not chosen or chosen[-1][1] <= phrase[0]:
                chosen.append(phrase)
        return chosen

    def _classify_phrase(self, phrase: str) -> str:
        """The stand-in of words that are joined by underscores, if they are one term."""
        key = name_key(phrase)
        is_term = key in self._terms or _uninflected(key) in self._processes
        return self._stand_ins[phrase] if is_term else ""


class Memo(dict[str, T]):
    """A function's results, which are forgotten when there are too many."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, key: str) -> T:
        if len(self) > _REMEMBERED:
            self.clear()
        value = self[key] = self._function(key)
        return value


@cache
def _built_in_phrases() -> dict[str, Places]:
    phrases: dict[str, Places] = {}
    for key, stand_in in STAND_INS.items():
        if key != stand_in or key == "due_to":  # "failed to" stays two words.
            _add_phrase(phrases, key.split("_"))
    return phrases


def _add_phrase(phrases: dict[str, Places], words: Sequence[str]) -> None:
    if len(words) > 1:
        cue = max(words, key=lambda word: (STAND_INS.get(word) != "PREP", len(word)))
        place = words.index(cue), len(words) - 1 - words.index(cue)
        phrases[cue] = phrases.get(cue, frozenset()) | {place}


def _masked(text: str) -> str:
    """With 0 for each digit, a million identifiers are a handful of words to look up."""
    return text.encode("utf-8", "replace").translate(_ZEROS).decode()


@lru_cache(_REMEMBERED)
def _uninflected(key: str) -> tuple[str, ...]:
    return tuple(map(process_key, _masked(key).split("_")))


@lru_cache(_REMEMBERED)
def _declared_process(text: str) -> tuple[tuple[str, ...], list[str]]:
    """What all the inflections of a process have in common, and the words of its name."""
    words = name_key(text).split("_")
    is_named = any(map(is_participle, words)) or words[-1] in VERB_OF_NOUN
    return _uninflected(name_key(text)), words if is_named else _ing_form(words)


def _ing_form(words: list[str]) -> list[str]:
    verb = next((at for at, word in enumerate(words) if is_past(word) or is_participle(word)), 0)
    return [*words[:verb], _spelled_participle(words[verb]), *words[verb + 1 :]]


def _spelled_participle(word: str) -> str:
    """A verb's -ing form, with its last letter doubled where the dictionary knows no other way.

    >>> [_spelled_participle(word) for word in ("transfer", "open", "began")]
    ['transferring', 'opening', 'beginning']
    """
    by_rule = participle(word)
    if by_rule == word or word.endswith(("e", "ed")) or not _MAY_DOUBLE.search(by_rule):
        return by_rule
    doubled = by_rule[:-3] + by_rule[-4:]
    is_verb = ["VERB" in parts_of_speech(spelling) for spelling in (by_rule, doubled)]
    return doubled if is_verb == [False, True] else by_rule


def parts_of_speech(word: str) -> dict[str, tuple[str, ...]]:
    """For each of NOUN, VERB, ADJ and ADV that a lower-case word can be, its plain forms."""
    from lemminflect import getAllLemmas  # It imports spaCy, where that is installed.

    lemmas: dict[str, tuple[str, ...]] = getAllLemmas(word)
    return lemmas


def is_work(verb: str) -> bool:
    """Whether a word is a form of a verb of work, or of one that redoes or undoes it.

    >>> [is_work(word) for word in ("landed", "Swept", "re-scanning", "ditched", "inpsected")]
    [True, True, True, False, False]
    """
    stems = (key := name_key(verb)), re.sub("^(re|un)-?", "", key)
    return any(process_key(participle(stem)) in _WORK for stem in stems)


def _identifier_class(key: str) -> str:
    """NAME for ugv1, which is a robot; ITEM for d2 and door2, which are not; CODE if in doubt."""
    if key[0].isdigit():
        return "MEASURE" if re.fullmatch(r"[0.]+(%|[ck]?m|kg|s|min)|[0:]+:00", key) else "NUMBER"
    if len(key) == 1:
        return "LETTER"
    stem = re.split(r"[\W\d_]", key)[0]
    return _BY_STEM.get(stem, "ITEM" if len(stem) == 1 else "CODE")


@lru_cache(_REMEMBERED)
def _english_class(key: str) -> str:
    first = key.split("_")[0]
    if STAND_INS.get(first) in ("other", "NO", "NOT", "NEVER", "BE", "HAVE", "CANNOT"):
        return "other"
    if key in _PLAIN_NOUNS:
        return "NOUN"
    # The dictionary takes a tenth of a second to load, and has nothing to add to "docked".
    parts = {} if _is_regular_work(key) else parts_of_speech(key)
    if "ADV" in parts and parts.keys().isdisjoint(("NOUN", "ADJ")):
        return "ADVERB" if key.endswith("ly") else "other"
    form, special = _verb_form(first), BY_VERB.get(participle(first))
    if special == "STATE":
        return {"ING": "STATE_ING", None: "NOUN"}.get(form, special)
    if special in ("SEND", "REQUEST") and form == "ING":
        return special + form
    return special or form or ("ADJ" if "ADJ" in parts else "NOUN")


def _is_regular_work(word: str) -> bool:
    return (is_participle(word) or (word.endswith("ed") and is_past(word))) and is_work(word)


def _verb_form(word: str) -> str | None:
    if is_participle(word):
        return "ING"
    if _is_regular_work(word):
        return "VERB"
    verbs = parts_of_speech(word).get("VERB", ())
    if is_past(word):
        if word.endswith("ed"):  # One that is in no dictionary may be a name, as Alfred is.
            return "VERB" if verbs else "ED"
        return "VERB_OR_NOUN" if "NOUN" in parts_of_speech(word) else "VERB"
    return "PRESENT" if word.endswith("s") and verbs and word not in verbs else None
