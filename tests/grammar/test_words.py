import csv
import gzip
import re

import pytest

from crewlog.grammar.lexicon import verbs
from crewlog.grammar.words import name_key, process_key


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


def test_the_forms_of_nearly_every_verb_in_the_lexicon_agree():
    spellings = [
        [verb, *(form.partition("/")[0] for form in forms.split(",") if form)]
        for verb, forms in verbs().items()
    ]
    plain = [forms for forms in spellings if "".join(forms).isalpha()]
    disagreeing = [forms for forms in plain if len(set(map(process_key, forms))) > 1]
    assert len(plain) > 6000
    assert len(disagreeing) < len(plain) / 200


def test_the_activities_of_real_logs_stay_apart(data):
    columns = {"Production": "Activity", "receipt": "concept:name", "tale_agriculture": "activity"}
    activities = set()
    for log, column in columns.items():
        with (data / "logs" / f"{log}.csv").open() as file:
            activities |= {row[column] for row in csv.DictReader(file)}
    with gzip.open(data / "logs" / "bpic2012.xes.gz", "rt") as file:
        activities |= set(re.findall(r'"concept:name" value="([AOW]_[^"]+)', file.read()))
    assert len(set(map(process_key, activities))) == len(activities) == 93
