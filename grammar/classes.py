"""The words and phrases that the grammars know, under the stand-in of each class.

Any other word stands for its part of speech. The words of a phrase are joined by underscores.
"""

from __future__ import annotations

from .verbs import MISHAP_CLASSES

OPERATORS = {
    word: relation
    for relation in ("meet", "overlap", "start", "finish", "equal")
    for word in (relation, relation + ("es" if relation == "finish" else "s"))
} | {"before": "before", "after": "after", "during": "during", "while": "during"}
"""The temporal constraint that each word states."""

_COUNTED = "two three four five six seven eight nine ten"
COUNTS = {word: count for count, word in enumerate(_COUNTED.split(), 2)}
SECONDS = {
    unit: seconds
    for seconds, units in {
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hrs hour hours",
    }.items()
    for unit in units.split()
}
"""How long each unit of time is."""

IDIOMS = {
    "made_it": "reaching",
    "made_it_up": "climbing",
    "made_it_down": "descending",
    "made_it_across": "crossing",
    "made_it_back": "returning",
}
"""The process that each phrase reports a success at."""

_NOUNS_OF_VERBS = """
    alignment aligning, analysis analysing, ascent ascending, assembly assembling,
    calibration calibrating, collection collecting, delivery delivering, deployment deploying,
    descent descending, detection detecting, disassembly disassembling, disinfection disinfecting,
    drop-off dropping_off, dropoff dropping_off, evacuation evacuating, excavation excavating,
    exploration exploring, extraction extracting, flight flying, handoff handing_off,
    handover handing_over, identification identifying, insertion inserting, inspection inspecting,
    installation installing, irrigation irrigating, localisation localising,
    localization localizing, manipulation manipulating, measurement measuring,
    navigation navigating, pick-up picking_up, pickup picking_up, placement placing,
    recovery recovering, removal removing, replenishment replenishing, retrieval retrieving,
    take-off taking_off, takeoff taking_off, transmission transmitting, traversal traversing"""
VERB_OF_NOUN = dict(map(str.split, _NOUNS_OF_VERBS.split(",")))
"""The nouns that name a process, each with the -ing form of its verb."""

TASKS = "job maneuver manoeuvre mission operation task"
"""Nouns that add nothing to a process, as in "the mapping task", and are one when alone."""

_KINDS = """agv amr asv auv bot cobot crawler drone forklift humanoid quad quadruped rov rover
    tug uas uav ugv usv"""
_MODELS = """anymal atlas baxter dingo husky jackal nao panda pepper sawyer spot tiago
    turtlebot warthog"""
ROBOTS = f"r robot {_KINDS} {_MODELS}"
"""Words that make a name such as ugv2 that of a robot."""
NOT_ROBOTS = """aisle alarm area batch battery bay belt bin box build building cam camera cell
    charger checkpoint conveyor day dock door elevator err error floor gate goal gps gripper host
    imu item job joint lane level lidar lift line link map mission motor node obj object order
    pad pallet part pump rack room route row run sector sensor server shelf site stage station
    step task test ticket tote trial user valve waypoint wheel wp zone"""
"""Words that make a name such as door2 that of a thing, unless a robot is known to have it."""

_FUNCTION_WORDS = {
    "a": "a an",
    "DETERMINER": "its their his her another some any all several each every",
    "IT": "it them they",
    "AT": "at in inside on",
    "PREP": """aboard above across against along alongside around atop behind below beneath beside
        beyond into near onto outside over past through throughout toward towards under underneath
        upon within on_top_of in_front_of in_back_of next_to close_to out_of left_of right_of
        to_the_left_of to_the_right_of""",
    "WITH": "with via using",
    "FOR": "for",
    "BY": "by",
    "PARTICLE": "up down off out back away",
    "DIRECTION": "home north south east west upstairs downstairs",
    "due_to": "due_to because_of owing_to caused_by as_a_result_of on_account_of",
    "BECAUSE": "because",
    "SINCE": "since as",
    "AND": "and &",
    "BUT": "but so however",
    "THEN": "then",
    "BOTH": "both",
    "NEITHER": "neither",
    "NOR": "nor",
    "COULD": "could",
    "COMMA": ",",
    "POSSESSIVE": "'s",
    "BE": "is are was were be been",
    "HAVE": "has have had",
    "GOT": "got gets became went_into suffered experienced",
    "HAD_TO": "had_to forced_to",
    "NO": "no",
    "NOT": "not",
    "NEVER": "never",
    "TOO": "too",
    "joiner": "or if unless until when",
    # These would pass for verbs or names, and turn a denial or a remark into a deed.
    "other": """am having does would should may might must will shall none nothing without
        that this which who yesterday tomorrow here there almost nearly barely hardly maybe
        perhaps possibly probably apparently reportedly supposedly allegedly plans_to planned_to
        prepared_to preparing_to waits_to waiting_to removed_from cleared_for
        next_week next_month next_shift last_night last_week last_month""",
}
_OUTCOME_WORDS = {
    "completed": "completed completes finished succeeded_in",
    "SUCCEEDED": "succeeded succeeds",
    "COMPLETE": "complete done successful success ok okay",
    "ABLE": "able",
    "MANAGE": "manage",
    "WELL": """safely correctly properly cleanly smoothly as_planned without_incident without_issue
        without_issues without_problems without_any_problems without_any_issues without_trouble
        with_no_problems with_no_issues no_problems no_issues all_normal all_clear
        all_good all_ok""",
    "MADE_IT": " ".join(IDIOMS),
    "failed": "failed fails",
    "ABORTED": """aborted aborts abandoned abandons gave_up gives_up given_up gave_up_on botched
        missed""",
    "ABORT": "abort abandon give_up",
    "TIMED_OUT": "timed_out times_out",
    "CANNOT": """cannot can't could_not couldn't did_not didn't does_not doesn't would_not wouldn't
        won't cant couldnt didnt doesnt wouldnt wont""",
    "UNABLE": "unable not_able wasn't_able weren't_able isn't_able refused",
    "UNSUCCESSFUL": "unsuccessful not_successful no_luck no_success",
    "FAILURE": "failure error",
    "BADLY": "unsuccessfully incorrectly wrongly improperly without_success in_vain",
    "PARTLY": """partially partly with_errors with_an_error with_faults with_a_fault with_problems
        with_issues""",
    "WRONG": "wrong incorrect",
    "STARTED": "started began begun begins resumed resumes continued continues",
    "STOPPED": """stopped stops paused pauses halted cancelled canceled interrupted suspended
        postponed skipped""",
    "TRIED": "tried tries trying attempted attempting retried retrying reattempted struggled",
}
_CONTENT_WORDS = {
    "ROBOTS": "robots",
    "KIND": _KINDS,
    "MODEL": _MODELS,
    "PERSON": "operator technician engineer supervisor",
    "BATTERY": "battery",
    "BELONGING": """arm base camera connection controller fleet gripper lidar motor sensor signal
        software status system team wheel""",
    "DEED": f"""{" ".join(VERB_OF_NOUN)} approach charge check climb dive download grasp harvest
        launch lift move patrol pick recharge repair rescue return scan search survey sweep test
        transfer transport traverse upload""",
    "MADE": "made performed conducted executed carried_out did passed perform",
    "HANDLED": """teleoperated teleoped freed towed rescued recovered reset pushed pulled carried
        driven""",
    "switched": "switched switches",
    "inhibited": "inhibited inhibits",
    "ADVERB": """again also already just still finally eventually later together jointly now
        unfortunately meanwhile afterwards itself today overnight this_morning this_afternoon
        this_evening""",
    "MANUALLY": "manually",
    "ALONG_WITH": "together_with along_with",
    "TIMES": " ".join(["twice 0_times 00_times", *(f"{count}_times" for count in COUNTS)]),
    "COUNT": " ".join(["one", *COUNTS]),
    "UNIT": " ".join(unit for unit in SECONDS if len(unit) > 1) + " cm km metres meters kg percent",
    "ATTEMPT": "attempt attempts try retries",
    "TASK": TASKS,
    "ADJ": "first third fourth fifth last next",
    "LEVEL": "info warn warning",
}
_NAMED = "robot the from to of successfully failed_to managed managed_to"

STAND_INS = {word: word for word in (*_NAMED.split(), *OPERATORS)} | {
    word: stand_in
    for classes in (_FUNCTION_WORDS, _OUTCOME_WORDS, _CONTENT_WORDS, MISHAP_CLASSES)
    for stand_in, words in classes.items()
    for word in words.split()
}
"""The stand-in of each word and phrase."""

_NO_DEEDS = """appearing attempting becoming deciding declining expecting failing forgetting hoping
    intending needing neglecting refusing seeming succeeding trying wanting wishing colliding
    crashing falling losing overheating slipping stalling"""
_STATES = """asking assigning being belonging claiming containing costing feeling getting idling
    indicating keeping knowing lacking lasting looking missing owning pending remaining reporting
    requiring saying scheduling showing sounding staying supposing telling thinking weighing
    working"""
BY_VERB = (
    {"sending": "SEND", "requesting": "REQUEST"}
    | dict.fromkeys(_NO_DEEDS.split(), "other")
    | dict.fromkeys(_STATES.split(), "STATE")
)
"""The stand-in of every form of some verbs. A verb of state says only how a robot is."""

_COARSER = {
    "CODE": "NAME ITEM LETTER NUMBER MEASURE",
    "NOUN": """DEED DIRECTION KIND MODEL ROBOTS TROUBLE FAILURE COUNT UNIT LEVEL TASK""",
    "BELONGING": "BATTERY PERSON",
    "VERB": "VERB_OR_NOUN PRESENT HANDLED STATE GOT",
    "ING": "STATE_ING",
    "SEND": "SENDING",
    "REQUEST": "REQUESTING",
    "PREP": "AT WITH FOR",
    "joiner": "AND BUT THEN BECAUSE COMMA",
}
IN_PAPER = {fine: coarse for coarse, classes in _COARSER.items() for fine in classes.split()}
"""The class that the paper's grammar sees, where everyday English needs a finer one."""
