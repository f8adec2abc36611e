"""The verbs of work, which a robot does on purpose, and of mishaps, none of which is a skill.

"UAV3 ditched" has the form of "UAV3 landed", and a typo looks like a new verb. Mishaps and typos
cannot all be listed, so everyday English takes only a known verb for a process.

>>> EVENTS["tipped_over"], EVENTS["lost_comms"]
('fall', 'link_lost')
"""

from __future__ import annotations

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
WORK = " ".join((_MOVING, _HANDLING, _SENSING, _MAKING, _TENDING, _OPERATING)).split()


def _lost(things: str) -> str:
    return " ".join(
        f"lost_{thing} lost_its_{thing} lost_the_{thing} {thing}_lost" for thing in things.split()
    )


_LINKS = """comms communication communications connection connectivity contact link network signal
    telemetry wifi wi-fi radio_contact radio_link wifi_connection wifi_signal"""
_BEARINGS = "gps localisation localization tracking"

_MISHAPS = {
    # It ends what the robot was doing.
    "ACCIDENT": {
        "crash": "crashed crashes crash-landed ditched",
        "fall": """fell falls fallen fell_over tipped_over toppled toppled_over rolled_over
            flipped_over overturned capsized""",
        "stuck": "stuck trapped bogged_down stranded entangled wedged high-centered high-centred",
        "stall": "stalled stalls froze frozen",
        "fault": """broke_down broken_down malfunctioned faulted errored errored_out glitched died
            stopped_working caught_fire exploded shorted_out""",
        "low_battery": """ran_out_of_battery ran_out_of_power ran_out_of_charge battery_died
            battery_ran_out ran_low_on_battery lost_power""",
    },
    # The robot may have carried on.
    "MISHAP": {
        "slip": "slipped slips skidded stumbled lost_traction lost_balance",
        "collision": "collided collides",
        "jam": "jammed clogged",
        "drift": "drifted drifted_off_course veered veered_off_course strayed",
        "link_lost": f"{_lost(_LINKS)} offline went_offline dropped_offline stopped_responding",
        "localisation_lost": f"{_lost(_BEARINGS)} got_lost lost_its_way mislocalised mislocalized",
        "emergency_stop": "e-stopped estopped",
        "overheating": "overheated overheats",
        "back_online": """back_online came_back_online regained_comms regained_connection
            regained_contact regained_signal""",
    },
    # It happened to the robot, unless it has an object: "r1 flipped", but "r1 flipped the part".
    "MISHAP_OR_DEED": {
        "fall": "flipped tripped sank",
        "link_lost": "disconnected",
        "back_online": "reconnected",
        "reboot": "rebooted restarted",
        "shutdown": "shut_down powered_down",
        "blocked": "blocked obstructed",
    },
    # It has an object, and was not meant.
    "HARM": {
        "drop": "dropped drops spilled spilt",
        "collision": """hit struck bumped bumped_into ran_into scraped_against clipped rammed
            knocked_over ran_over smashed""",
        "fault": "damaged broke broken scratched",
        "loss": "lost misplaced",
        "overshoot": "overshot overran",
    },
    # A noun.
    "TROUBLE": {
        "crash": "crash",
        "fall": "fall",
        "slip": "slip",
        "stall": "stall",
        "collision": "collision",
        "fault": "fault malfunction",
        "low_battery": "low_battery battery_low flat_battery dead_battery",
        "emergency_stop": "e-stop estop emergency_stop",
        "timeout": "timeout",
    },
}

MISHAP_CLASSES = {stand_in: " ".join(events.values()) for stand_in, events in _MISHAPS.items()}
"""The words and phrases that each stand-in is for."""

EVENTS = {
    word: event
    for events in _MISHAPS.values()
    for event, words in events.items()
    for word in words.split()
} | {"timed_out": "timeout", "times_out": "timeout", "failure": "fault", "error": "fault"}
"""The one name of the event that each word or phrase reports."""
