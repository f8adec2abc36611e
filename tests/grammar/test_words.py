import csv
import gzip
import re

import pytest
from lemminflect import getAllInflections

from crewlog.grammar.words import process_key
from crewlog.spellings import name_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("UGV1", "ugv1"),
        ("Round  Q.C.", "round_q.c."),
        ("STRASSE", "straße"),
        ("РОБОТ ДВА", "робот_два"),
        ("cafe\u0301", "café"),
    ],
)
def test_case_and_spacing_do_not_matter(one, other):
    assert name_key(one) == name_key(other)
    assert process_key(one) == process_key(other)


@pytest.mark.parametrize(
    "forms",
    [
        "move moved moves moving MOVE",
        "pick_up picked_up picks_up picking_up",
        "fly flew flown flies flying",
        "send sent sending",
        "build built builds building",
        "hold held holding",
        "take_off took_off taking_off",
        "carry carried carries carrying",
        "weed weeded weeds weeding",
        "feed fed feeding",
        "bring brought bringing",
        "tie tied tying",
        "press pressed presses pressing",
        "travel traveled travelled traveling travelling",
        "program programmed programming",
        "teleoperate teleoperated teleoperates teleoperating",
        "geotag geotagged geotags geotagging",
        "undock undocked undocks undocking",
        "re-plan re-planned re-planning",
        "find found finding",
        "bore bored boring",
    ],
)
def test_any_inflection_finds_a_process(forms):
    assert len({process_key(form) for form in forms.split()}) == 1


def test_different_processes_stay_apart():
    names = (
        "mapping mopping taping tapping planing planning inspection inspecting filing filling "
        "refiling refilling singing singeing move? move! move_box move_boxes 抓取 移动 t1 t2"
    )
    assert len({process_key(name) for name in names.split()}) == len(names.split())


@pytest.mark.parametrize(
    "pair",
    ["LED_check lead_check", "left_arm leave_arm", "saw see", "route rout", "ground grind"],
)
def test_words_that_only_look_like_forms_of_one_verb_stay_apart(pair):
    assert len(set(map(process_key, pair.split()))) == 2


def test_the_rules_of_spelling_agree_with_a_dictionary():
    verbs = """align approach assemble begin bias carry catch charge clean close control cross cut
        deliver die dig do drop dry embed equip fix focus free go grab grip hoe lay level
        mix occupy open pass patrol plug quit refuel release reset rescue run saw scan seed
        sew shred spray squat stop submit sweep taxi tow transfer unplug use visit weigh wrap"""
    for verb in verbs.split():
        forms = {spellings[0] for spellings in getAllInflections(verb, "VERB").values()}
        assert {process_key(form) for form in forms} == {process_key(verb)}, forms


def test_the_activities_of_real_logs_stay_apart(data):
    columns = {"Production": "Activity", "receipt": "concept:name", "tale_agriculture": "activity"}
    activities = set()
    for log, column in columns.items():
        with (data / "logs" / f"{log}.csv").open() as file:
            activities |= {row[column] for row in csv.DictReader(file)}
    with gzip.open(data / "logs" / "bpic2012.xes.gz", "rt") as file:
        activities |= set(re.findall(r'"concept:name" value="([AOW]_[^"]+)', file.read()))
    assert len(set(map(process_key, activities))) == len(activities) == 93
