import pytest


def visited(kb):
    return [answer["P"] for answer in kb.query("visited(P)")]


@pytest.mark.parametrize("place", ["B", "buildingB", "building_b", "Building B"])
def test_a_report_finds_the_place_as_the_map_spells_it(kb, write, place):
    kb.learn(write("map.csv", f"from,to\nbase,{place}"))
    kb.tell("Robot r1 explored building B")
    assert visited(kb) == [place]
    assert kb.query("unexplored(P)") == [{"P": "base"}]


@pytest.mark.parametrize(
    ("report", "places"),
    [
        ("Robot ugv completed exploring the hall", ["hall"]),
        ("Robot ugv moved from the yard to the hall", ["hall"]),
        ("Robot uav flew to room attic", ["attic"]),
        ("Robot ugv arrived at the hall", ["hall"]),
        ("Robot uav flew over the hall", []),
        ("Robot ugv failed exploring the hall", []),
        ("Robot ugv failed moving to the hall", []),
        ("Robot uav mapped the hall before robot ugv explored the loft", ["loft"]),
        ("Robot uav explored the attic before robot ugv failed exploring the loft", ["attic"]),
        ("Robot ugv switched from moving to the hall to returning due to battery low", []),
        ("Robot ugv inhibited battery low while moving to the hall", []),
        ("Robot ugv explored the moon", []),
    ],
)
def test_what_counts_as_a_visit(site, report, places):
    site.tell(report)
    assert visited(site) == places


def test_history_visits_nothing_and_a_new_mission_starts_afresh(site, write):
    site.learn(write("old.txt", "Robot ugv explored the loft"))
    assert visited(site) == []
    site.tell("Robot uav explored the attic")
    site.learn(write("today.txt", "Robot ugv explored the hall"), current=True)
    assert visited(site) == ["hall", "attic"]

    assert site.new_mission() == 2
    assert visited(site) == []
    assert site.query("count(process(uav, exploring), N)") == [{"N": 1}]
    site.tell("Robot ugv explored the loft")
    assert visited(site) == ["loft"]


def test_a_report_counts_once_the_map_is_learned(kb, write):
    kb.tell("Robot r1 moved to area a2")
    kb.learn(write("map.csv", "from,to\na1,a2"))
    assert visited(kb) == ["a2"]


def test_a_place_is_visited_at_the_second_attempt(site):
    site.tell("Robot ugv failed exploring the hall")
    site.tell("Robot ugv explored the hall")
    assert visited(site) == ["hall"]


def test_a_log_that_grows_in_a_new_mission_visits_only_its_new_places(site, write):
    first = "Robot ugv explored the loft\n"
    site.learn(write("log.txt", first), current=True)
    site.new_mission()
    site.learn(write("log.txt", f"{first}Robot ugv explored the hall\n"), current=True)
    assert visited(site) == ["hall"]
