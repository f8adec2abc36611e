"""When two spellings are one process.

>>> {process_key(name) for name in ("pick_up", "Picked up", "picks up", "picking_up")}
{'picking_up'}
>>> process_key("left_arm") == process_key("leave_arm")
False
"""

from __future__ import annotations

import re
from functools import lru_cache

from ..spellings import name_key
from .inflection import participle, plain_participle

_ALSO_PAST = """bent bit bound broken dove felt fell frozen ground led left lit rose rung sat saw
    shot spoke stuck thought wound"""
"""Words in their own right that are also the past of another verb: a saw, the left arm, an LED."""
_ONE_LETTER_OFF = """aide bast bath breath caste cloth envelope lath lung past rout secret severe
    sheath singe sooth suite swath unit wreath"""
"""Words that would share their -ing form with a commoner verb: routing is to route, not to rout."""
_OWN_KEYS = {word: plain_participle(word) for word in _ALSO_PAST.split()} | {
    word: word for word in _ONE_LETTER_OFF.split()
}
# Doubling after the first syllable varies (traveling, travelling), but refilling is not refiling.
_DOUBLED = re.compile(r"(.*[aeiou][^aeiou]*[aeiou](\w))\2(?<!ill)ing")


@lru_cache(maxsize=1 << 16)
def process_key(name: str) -> str:
    """As `name_key`, and the first word may also be any plain inflection of one verb."""
    verb, gap, rest = name_key(name).partition("_")
    verb = _OWN_KEYS.get(verb) or participle(verb)
    if doubled := _DOUBLED.fullmatch(verb):
        verb = doubled[1] + "ing"
    return verb + gap + rest
