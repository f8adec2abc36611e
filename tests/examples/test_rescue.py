import re
import runpy
from collections import Counter
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest

from crewlog import KnowledgeBase
from crewlog.examples.rescue import story, town

SCRIPT = Path(__file__).parents[2] / "benchmarks/rescue_mission/simulator.py"
simulator = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
run_mission, Nearest, Reallocating = (
    simulator.run_mission,
    simulator.Nearest,
    simulator.Reallocating,
)


@pytest.fixture
def kb():
    with KnowledgeBase() as learned:
        sources = learned.learn(town.REPORTS, town.MAP, town.RULES).sources
        assert not any(source.skipped for source in sources)
        yield learned


def told(act, kb):
    lines = []
    act(kb, lines.append)
    return "\n".join(lines)


def test_the_shipped_reports_are_what_the_simulator_writes():
    assert town.REPORTS.read_text().splitlines() == list(simulator.reports())


def test_the_demo_tells_the_papers_story_and_leaves_a_kb(tmp_path):
    text = told(story.play, tmp_path / "demo.db")
    assert "ugv3 comes first" in text
    assert "Logic alone misses ugv4" in text
    assert re.search(r"prob\(searched.*\n\n(  R = \w+, P = 0\.\d+\n){5}", text)
    played = re.findall(r"> (\w+ \w+)", text.partition("goes silent")[0])
    assert played[:2] == ["uav1 mapping", "ugv1 climbing"]
    assert played.count("uav1 mapping") == 1  # ugv2 climbs well enough without a map.
    assert re.search(r"evidence\n +wifi_connection_lost +carried on", text)
    assert "nothing is reallocated" in text
    with KnowledgeBase(tmp_path / "demo.db") as kept:
        assert [answer["R"] for answer in kept.query(story.EXAMPLE_1)] == ["ugv3", "ugv2"]
        assert [answer["R"] for answer in kept.query(story.EXAMPLE_2)] == ["ugv3", "ugv2", "ugv4"]
        assert kept.explore().unreachable == []
        assert len(kept.query("building(B), visited(B)")) == 3


def test_other_reports_give_another_story(kb, tmp_path):
    other = "Robot ugv2 switched from moving to returning due to wifi connection lost\n"
    (tmp_path / "other.txt").write_text(other * 200)
    grounded = {"robot": "uav1", "process": "mapping", "outcome": False, "duration": 40}
    kb.learn(tmp_path / "other.txt", [*town.drills(20), *[grounded] * 300])
    assert "> uav1 mapping" not in told(story.search, kb)
    assert "building F is reallocated" in told(story.lose_contact, kb)


def test_the_simulator_and_the_rules_agree_on_access_and_speed(kb):
    for robot in town.ROBOTS:
        routes = kb.query("building(B), route(R, base0, B, _, S)", R=robot)
        assert {route["B"]: route["S"] for route in routes} == pytest.approx(
            {
                building: simulator.travel_seconds(robot, simulator.BASE, building)
                for building in simulator.BUILDINGS
                if simulator.way_in(robot, building)
            }
        )


def test_the_kb_learns_who_climbs_well_and_who_carries_on(kb):
    assert kb.success("ugv2", "climbing") > kb.success("ugv1", "climbing") + 0.1
    assert kb.silent("ugv2", doing="moving").continuing > 0.5
    assert kb.silent("ugv1", doing="moving").continuing < 0.5


@pytest.mark.parametrize("team", [Nearest, Reallocating])
def test_a_simple_team_explores_every_building_and_counts_its_failures(team):
    for seed in range(30):
        outcome = run_mission(team(), seed)
        assert outcome == run_mission(team(), seed)
        explored = Counter(report[-1] for report in outcome.reports if "exploring" in report)
        assert sorted(explored) == list("ABCDEFGHI")
        assert team is Reallocating or set(explored.values()) == {1}
        assert outcome.failed_attempts == sum("failed" in report for report in outcome.reports)


def test_asking_crewlog_is_quicker_than_going_to_the_nearest(kb):
    gains = [
        run_mission(Nearest(), seed).seconds - run_mission(simulator.AsksCrewlog(kb), seed).seconds
        for seed in range(15)
    ]
    assert fmean(gains) > 0
