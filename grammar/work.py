"""The verbs that name work, which a robot does on purpose.

"UAV3 ditched" has the form of "UAV3 landed", and a typo looks like a new verb. Mishaps and typos
cannot all be listed, so everyday English takes only a known verb for a process.

>>> [is_work(word) for word in ("landed", "Swept", "re-scanning", "ditched", "inpsected")]
[True, True, True, False, False]
"""

from __future__ import annotations

import re

from ..spellings import name_key
from .classes import IDIOMS, TASKS, VERB_OF_NOUN
from .inflection import participle
from .words import process_key

_MOVING = """advance align anchor approach arrive ascend avoid back board bypass circle climb come
    crawl cross cruise depart descend dive dock drive enter escort exit fly follow go guide head
    home hover jump land launch lead leave loiter moor move navigate orbit overtake park patrol
    proceed reach relocate reposition reroute retreat return reverse ride rotate route sail shuttle
    squeeze stand steer submerge surface swim taxi touch transit travel traverse turn undock visit
    walk"""
_HANDLING = """arrange attach bag box bring bundle carry clamp close collect connect consolidate
    convey couple crate decant deliver depalletise depalletize deploy deposit dispatch dispense
    distribute drag dump empty exchange extend extract feed ferry fetch fill flip fold free gather
    give grab grasp grip hand handle hang haul hitch hoist hold induct insert kit label lay lift
    load lock lower manipulate mount open pack package palletise palletize pick place plug position
    pour press pull push put raise receive recover release remove replace replenish retract retrieve
    scoop serve set shelve ship shut sort stack stage stock store stow strap supply swap tag take
    tow transfer transport tug wrap"""
_SENSING = """acquire analyse analyze assess audit calibrate capture check classify confirm count
    cover detect diagnose discover estimate examine explore film find gauge geotag grade guard
    identify image inspect inventory investigate listen localise localize locate log map mark
    measure meter monitor observe photograph probe read recognise recognize record sample scan scout
    screen search see sense spot survey test trace track validate verify watch weigh"""
_MAKING = """apply assemble bend blast bolt bond bore braze breach buff build cap cast chop coat
    compact cook cut deburr demolish dig disassemble dismantle dredge drill dry engrave excavate
    fasten fit fix form glue grind hammer heat install join laminate level loosen machine mill mix
    mold mould nail paint patch pave plaster polish prepare print pump punch repair rivet sand screw
    seal service sew shovel slice solder stamp stir stitch tape tighten torque trim weld wire"""
_TENDING = """aerate assist bale clean clear cultivate decontaminate defuse disarm disinfect dose
    douse dust evacuate extinguish fertilise fertilize flush fumigate harrow harvest help herd hoe
    irrigate milk mop mow mulch plant plough plow pollinate prune rake rescue rinse sanitise
    sanitize scrub seed shear sow spray spread sterilise sterilize sweep tend thin till transplant
    treat vacuum wash water weed wipe"""
_OPERATING = """activate adjust alert announce answer arm broadcast call charge compute deactivate
    download fuel greet illuminate initialise initialize notify operate pair plan power process
    publish query relay request resend save select send share signal stream switch sync teach
    transmit update upload warn"""

_KEYS = {
    process_key(verb)
    for verbs in (_MOVING, _HANDLING, _SENSING, _MAKING, _TENDING, _OPERATING, TASKS)
    for verb in verbs.split()
} | {process_key(participle(word)) for word in (*VERB_OF_NOUN, *IDIOMS)}


def is_work(verb: str) -> bool:
    """Whether a word is a form of such a verb, or of one that redoes or undoes it."""
    key = name_key(verb)
    stems = (key, re.sub("^(re|un)-?", "", key))
    return any(process_key(participle(stem)) in _KEYS for stem in stems)
