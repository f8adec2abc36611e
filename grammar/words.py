"""The forms of English verbs, and when two spellings are one process.

The forms follow the rules of spelling and a list of the irregular verbs. No dictionary is needed,
so they work as well for "teleoperate" and "geotag" as for "move".

>>> [participle(word) for word in ("flew", "plans", "plane", "geotagged", "teleoperate")]
['flying', 'planning', 'planing', 'geotagging', 'teleoperating']
>>> {process_key(name) for name in ("pick_up", "Picked up", "picks up", "picking_up")}
{'picking_up'}
>>> process_key("left_arm") == process_key("leave_arm")
False
"""

from __future__ import annotations

import re
from functools import lru_cache

from ..spellings import name_key

_IRREGULAR = """
    agree agreed, arise arose arisen, awake awoke awoken, beat beat beaten, become became,
    begin began begun, bend bent, bind bound, bite bit bitten, bleed bled, blow blew blown,
    break broke broken, breed bred, bring brought, broadcast broadcast, build built, burn burnt,
    burst burst, buy bought, cast cast, catch caught, choose chose chosen, cling clung,
    come came, creep crept, cut cut, deal dealt, dig dug, dive dove, do did done,
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, flee fled, fling flung, fly flew flown,
    forecast forecast, forget forgot forgotten, free freed, freeze froze frozen, get got gotten,
    give gave given, go went gone, grind ground, grow grew grown, guarantee guaranteed,
    hang hung, hear heard, hide hid hidden, hit hit, hoe hoed, hold held, keep kept, kneel knelt,
    know knew known, lay laid, lead led, lean leant, leap leapt, learn learnt, leave left,
    lend lent, let let, light lit, lose lost, make made, mean meant, meet met, mislay mislaid,
    misread misread, mow mown, offset offset, overcome overcame, overfly overflew overflown,
    override overrode overridden, overrun overran, oversee oversaw overseen, overshoot overshot,
    overtake overtook overtaken, overwrite overwrote overwritten, pay paid, put put, quit quit,
    read read, rebuild rebuilt, redo redid redone, redraw redrew redrawn, remake remade,
    rerun reran, resend resent, reset reset, retake retook retaken, rewind rewound,
    rewrite rewrote rewritten, ride rode ridden, ring rang rung, rise rose risen, run ran,
    saw sawn, say said, see saw seen, seek sought, sell sold, send sent, set set, sew sewn,
    shake shook shaken, shear shorn, shed shed, shine shone, shoot shot, show shown,
    shrink shrank shrunk, shut shut, sing sang sung, sink sank sunk, sit sat, ski skied,
    sleep slept, slide slid, sling slung, slit slit, sow sown, speak spoke spoken, speed sped,
    spend spent, spill spilt, spin spun, split split, spread spread, spring sprang sprung,
    stand stood, steal stole stolen, stick stuck, strike struck, string strung, sweep swept,
    swim swam swum, swing swung, take took taken, taxi taxied, teach taught, tear tore torn,
    tell told, think thought, throw threw thrown, thrust thrust, tread trod trodden,
    understand understood, undergo underwent undergone, undertake undertook undertaken,
    undo undid undone, unfreeze unfroze unfrozen, unstick unstuck, unwind unwound,
    wake woke woken, wear wore worn, weave wove woven, win won, wind wound,
    withdraw withdrew withdrawn, withstand withstood, write wrote written"""
IRREGULAR_PASTS = {
    past: verb for verb, *pasts in map(str.split, _IRREGULAR.split(",")) for past in pasts
}
"""The verb of each past form that is not simply its stem and -ed."""

_ONLY_LOOKS_PAST = re.compile(r".*eed|[ei]mbed|.*shred|.*sled")
_ONLY_LOOKS_PRESENT = re.compile(r".*[su]s|.*sis|alias|axis|bias|canvas|gas|lens|news")
_VOWEL = re.compile("[aeiouy]")
_SHORT_SYLLABLE = re.compile("(?:s?qu|[^aeiou]+)[aeiou][^aeiouwxy]")
_ALSO_PAST = """bent bit bound broken dove felt fell frozen ground led left lit rose rung sat saw
    shot spoke stuck thought wound"""
"""Words in their own right that are also the past of another verb: a saw, the left arm, an LED."""
_ONE_LETTER_OFF = """aide bast bath breath caste cloth envelope lath lung past rout secret severe
    sheath singe sooth suite swath unit wreath"""
"""Words that would share their -ing form with a commoner verb: routing is to route, not to rout."""
# Doubling after the first syllable varies (traveling, travelling), but refilling is not refiling.
_DOUBLED = re.compile(r"(.*[aeiou][^aeiou]*[aeiou](\w))\2(?<!ill)ing")


def is_participle(word: str) -> bool:
    """Whether a lower-case word is an -ing form, as "bringing" is and "bring" is not."""
    return word.endswith("ing") and bool(_VOWEL.search(word[:-3]))


def is_past(word: str) -> bool:
    """Whether a lower-case word is a past form, as "fed" and "docked" are and "feed" is not."""
    is_regular = word.endswith("ed") and _VOWEL.search(word[:-2])
    return word in IRREGULAR_PASTS or bool(is_regular and not _ONLY_LOOKS_PAST.fullmatch(word))


def participle(word: str) -> str:
    """The -ing form of any form of a lower-case verb."""
    if "-" in word:
        prefix, _, word = word.rpartition("-")
        return f"{prefix}-{participle(word)}"
    if is_participle(word) or not (word.isascii() and word.isalpha() and _VOWEL.search(word)):
        return word
    if word in IRREGULAR_PASTS:
        return plain_participle(IRREGULAR_PASTS[word])
    if is_past(word):
        return re.sub("i$", "y", word[:-2]) + "ing"
    if word.endswith("s") and not _ONLY_LOOKS_PRESENT.fullmatch(word):
        word = re.sub("(?<=[dg]o)es$|s$", "", word)
    return plain_participle(word)


def plain_participle(verb: str) -> str:
    """The -ing form of a verb's plain form.

    The last letter is doubled only in a word of one syllable, since in a longer word that depends
    on the stress (opening, beginning) and on the country (traveling, travelling).
    """
    if _SHORT_SYLLABLE.fullmatch(verb):
        return verb + verb[-1] + "ing"
    return re.sub("(?<=[^eoy])e$", "", re.sub("ie$", "y", verb)) + "ing"


@lru_cache(maxsize=1 << 16)
def process_key(name: str) -> str:
    """As `name_key`, and the first word may also be any plain inflection of one verb."""
    verb, gap, rest = name_key(name).partition("_")
    if verb not in _ONE_LETTER_OFF.split():
        verb = plain_participle(verb) if verb in _ALSO_PAST.split() else participle(verb)
    if doubled := _DOUBLED.fullmatch(verb):
        verb = doubled[1] + "ing"
    return verb + gap + rest
