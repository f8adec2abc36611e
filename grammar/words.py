"""When two spellings are one name.

>>> name_key("Turning & Milling") == name_key("turning_&_milling")
True
>>> {process_key(name) for name in ("pick_up", "Picked up", "picks up", "picking_up")}
{'picking_up'}
"""

from __future__ import annotations

import re
from functools import lru_cache
from unicodedata import normalize

from .lexicon import irregular_pasts, verbs


def name_key(name: str) -> str:
    """What is left of a name when letter case and space against underscore do not matter."""
    return "_".join(normalize("NFC", name.casefold()).replace("_", " ").split())


@lru_cache(maxsize=1 << 16)
def process_key(name: str) -> str:
    """The same for a process, whatever the inflection of its first word."""
    verb, gap, rest = name_key(name).partition("_")
    verb = participle(verb)
    # Past the first syllable, doubling varies (traveling, travelling) but for refiling, refilling.
    doubled = re.fullmatch(r"(.*[aeiou][^aeiou]*[aeiou](\w))\2ing", verb)
    if doubled and f"{doubled[1]}ing" not in verbs().get(f"{doubled[1]}e", ""):
        verb = doubled[1] + "ing"
    return verb + gap + rest


def is_participle(word: str) -> bool:
    """Whether a lower-case word is an -ing form, as "bringing" is and "bring" is not."""
    return word.endswith("ing") and _has_vowel(word[:-3])


def is_past(word: str) -> bool:
    """Whether a lower-case word is a past form, as "fed" and "docked" are and "feed" is not."""
    regular = word.endswith("ed") and _has_vowel(word[:-2]) and word not in verbs()
    return regular or word in irregular_pasts()


def is_present(word: str) -> bool:
    """Whether a lower-case word is the -s form of a verb that the lexicon knows."""
    return word.endswith("s") and word not in verbs() and _without_s(word) in verbs()


def participle(word: str) -> str:
    """The -ing form of any inflection of a lower-case verb, also of one that is in no dictionary.

    >>> [participle(word) for word in ("flew", "plans", "plane", "geotagged", "teleoperate")]
    ['flying', 'planning', 'planing', 'geotagging', 'teleoperating']
    """
    if "-" in word:
        prefix, _, word = word.rpartition("-")
        return f"{prefix}-{participle(word)}"
    if is_participle(word) or not (word.isascii() and word.isalpha() and _has_vowel(word)):
        return word
    if word in irregular_pasts():
        word = irregular_pasts()[word]
    elif is_past(word):
        return re.sub("i$", "y", word[:-2]) + "ing"
    elif word not in verbs():
        word = _without_s(word)
    if listed := verbs().get(word, ",,").split(",")[2]:
        return listed.partition("/")[0]
    if re.fullmatch("[^aeiou]+[aeiou][^aeiouwxy]", word):
        return word + word[-1] + "ing"
    return re.sub("(?<=[^eoy])e$", "", word) + "ing"


def _without_s(word: str) -> str:
    if not word.endswith("s") or word.endswith("ss"):
        return word
    if word[:-1] in verbs():
        return word[:-1]
    return re.sub("(?<=[hosxz])es$|s$", "", re.sub("ies$", "y", word))


def _has_vowel(letters: str) -> bool:
    return not set(letters).isdisjoint("aeiouy")
