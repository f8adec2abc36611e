"""Sites share kinds of robot, and a name of two kinds is two robots."""

import random

import pytest

from crewlog import KnowledgeBase
from crewlog.federation.local import federate
from crewlog.federation.preview import preview

CLIMBS = {"legged": 0.95, "wheeled": 0.25}


def site(kinds, climbs=150, told=True):
    rng, kb = random.Random(str(kinds)), KnowledgeBase()
    work = {"climbing": climbs, "towing": 20}
    kb.learn(
        [
            {"robot": robot, "process": process, "outcome": rng.random() < chance}
            for robot, kind in kinds.items()
            for process, chance in (("climbing", CLIMBS[kind]), ("towing", 0.8))
            for _ in range(work[process])
        ]
        + [{"robot": "guest", "process": "climbing"}]
    )
    if told:
        tell_kinds(kb, kinds)
    return kb


def tell_kinds(kb, kinds):
    kb.tell(" ".join(f"robot_kind({robot}, {kind})." for robot, kind in kinds.items()))


@pytest.fixture(scope="module")
def newcomer():
    others = [site({"robot1": "legged", f"cart{n}": "wheeled"}) for n in range(2)]
    new = site({"robot1": "wheeled", "spot": "legged"}, climbs=0)
    federate([*others, new])
    return new


def test_a_new_site_starts_from_the_record_of_each_kind_whatever_its_names(newcomer):
    assert newcomer.success("spot", "climbing") == pytest.approx(0.95, abs=0.06)
    assert newcomer.success("robot1", "climbing") == pytest.approx(0.25, abs=0.1)


def test_so_does_a_robot_that_has_done_nothing(newcomer):
    newcomer.tell("robot_kind(trolley, wheeled)")
    assert newcomer.success("trolley", "climbing") < 0.45


def test_why_says_that_the_chance_comes_from_other_sites(newcomer):
    assert "other sites" in str(newcomer.why_not("spot", "climbing"))


@pytest.mark.parametrize("is_told_late", [False, True])
def test_the_name_of_a_robot_with_a_kind_does_not_leave(is_told_late):
    kinds = {"rex": "legged", "fido": "legged"}
    with site(kinds, 20, told=not is_told_late) as kb:
        kb.release(20)
        tell_kinds(kb, kinds)
        sent = preview(kb, 20)
    assert "rex" not in str(sent)
    [release] = sent.tallies
    pairs = zip(release["robots"], release["counts"], strict=True)
    assert sum(sum(map(sum, row)) for label, row in pairs if label == "kind:legged") == 80
