"""The real reason for a failure, through the KB: the job, unlogged context, the load, wear."""

import json
import subprocess
import sys

import numpy as np
import pytest

from crewlog import CrewlogWarning, KnowledgeBase

MONDAY = 1_772_409_600


def execution(n, robot, process, won, **context):
    return {
        "robot": robot,
        "process": process,
        "start": MONDAY + 600 * n,
        "outcome": bool(won),
    } | context


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def kb():
    with KnowledgeBase() as kb:
        yield kb


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    """Grasping fails after washing, driving on the ramp with a load, and all work for two hours."""
    rng, last, rows = np.random.default_rng(0), {}, []
    for n in range(3000):
        robot, process = f"r{rng.integers(3)}", str(rng.choice(["washing", "grasping", "driving"]))
        place, load = str(rng.choice(["ramp", "hall"])), int(rng.integers(1, 41))
        is_hard = (last.get(robot), process) == ("washing", "grasping")
        is_hard |= (process, place) == ("driving", "ramp") and load > 25
        chance = 0.2 if is_hard else 0.55 if n // 6 % 24 in (11, 12) else 0.95
        rows.append(execution(n, robot, process, rng.random() < chance, place=place, load=load))
        last[robot] = process
    with KnowledgeBase(tmp_path_factory.mktemp("kitchen") / "kb.db", timezone="Asia/Tokyo") as kb:
        kb.learn(rows)
        yield kb


def test_a_conjunction_has_its_whole_effect_and_no_more(kitchen):
    def chance(process, place, load):
        return kitchen.success("r0", process, place=place, load=load, previous_process="driving")

    assert chance("driving", "ramp", 35) == pytest.approx(0.2, abs=0.1)
    for easy in (("driving", "ramp", 15), ("driving", "hall", 35), ("washing", "ramp", 35)):
        assert chance(*easy) > 0.83


def test_the_hour_is_that_of_the_kbs_zone(kitchen):
    times = "2026-04-01T20:30", "2026-04-01T11:30"
    bad, good = (kitchen.success("r0", "washing", time=time) for time in times)
    assert bad < 0.75 < 0.85 < good
    assert kitchen.success("r0", "washing", hour=20) < 0.75


def test_what_a_robot_just_did_counts_unless_the_question_says(kitchen):
    kitchen.record(**execution(3000, "r1", "washing", True))
    kitchen.record(**execution(3001, "r2", "driving", True))
    ranked = {one.robot: one for one in kitchen.who("grasping", why=True)}
    assert ranked["r1"].chance == pytest.approx(0.2, abs=0.08)
    assert any("with previous_process washing" in line for line in ranked["r1"].why)
    assert (
        ranked["r2"].chance > 0.83 < kitchen.success("r1", "grasping", previous_process="driving")
    )


def test_a_cold_question_needs_no_fit(kitchen):
    program = f"""if True:
        import sys, crewlog
        kb = crewlog.KnowledgeBase({str(kitchen.path)!r})
        print(kb.success("r0", "driving", place="ramp", load=35))
        print("scipy" in sys.modules)
    """
    chance, is_imported = subprocess.check_output(
        [sys.executable, "-c", program], text=True
    ).split()
    assert float(chance) == pytest.approx(
        kitchen.success("r0", "driving", place="ramp", load=35), abs=1e-3
    )
    assert is_imported == "False"


def test_a_hard_job_is_hard_for_all_and_ruins_no_robot(kb, rng):
    rows = []
    for case in range(800):
        is_hopeless, robot = rng.random() < 0.15, f"r{case % 2}"
        for _ in range(3):
            won = not is_hopeless and rng.random() < 0.9
            rows.append(execution(len(rows), robot, "picking", won, case=case))
            if won:
                break
    kb.learn(rows)
    fresh = kb.success("r0", "picking")
    assert fresh == pytest.approx(0.765, abs=0.05)
    assert kb.success("r0", "picking", case="stuck") == pytest.approx(fresh)
    for n in range(8):
        kb.record(**execution(len(rows) + n, "r0", "picking", False, case="stuck"))
    assert kb.success("r0", "picking") == pytest.approx(fresh, abs=0.03)
    best = kb.who("picking", given={"case": "stuck"}, why=True)[0]
    assert best.chance < 0.15
    assert best.why[-1].endswith("8 of 8 attempts failed in this case")
    assert kb.success("r0", "picking", case=rows[-1]["case"]) != pytest.approx(fresh, abs=0.05)


def test_heavy_loads_that_went_to_few_robots_get_the_blame(kb, rng):
    rows = []
    for n, robot in enumerate(rng.integers(6, size=5000).tolist()):
        is_heavy = robot < 2 and rng.random() < 0.8
        load = int(rng.integers(151, 220) if is_heavy else rng.integers(40, 151))
        rows.append(
            execution(
                n, f"t{robot}", "towing", rng.random() > (0.2 if is_heavy else 0.04), load=load
            )
        )
    kb.learn(rows)
    for robot in ("t0", "t5"):
        assert kb.success(robot, "towing", load=80) == pytest.approx(0.96, abs=0.03)
        assert kb.success(robot, "towing", load=200) == pytest.approx(0.8, abs=0.06)


def test_wear_is_followed_until_a_service_and_rest_does_not_undo_it(kb):
    rng = np.random.default_rng(1)
    kb.learn(
        execution(n, f"r{n % 4}", "lifting", rng.random() > 0.03 + 0.4 * n / 4000 * (n % 4 == 0))
        for n in range(4000)
    )
    worn = kb.success("r0", "lifting")
    assert worn == pytest.approx(0.57, abs=0.1)
    kb.record(**execution(50_000, "r1", "lifting", True))
    assert kb.success("r0", "lifting") == pytest.approx(worn, abs=0.02)
    assert any("its trend lowers it" in line for line in kb.who("lifting", why=True)[-1].why)
    kb.tell(f"serviced(r0, {MONDAY + 600 * 40_000})")
    assert kb.success("r0", "lifting") > 0.85


def test_told_state_is_each_robots_own_context_until_it_is_known_only_afterwards(kb, rng):
    charges = rng.integers(5, 100, 800).tolist()
    kb.learn(
        execution(
            n, f"r{n % 2}", "lifting", rng.random() < (0.4 if charge < 25 else 0.95), battery=charge
        )
        for n, charge in enumerate(charges)
    )
    average = kb.success("r0", "lifting")
    kb.tell("battery(r0, 10). battery(r1, 90).")
    assert kb.success("r0", "lifting") < 0.55 < 0.88 < kb.success("r1", "lifting")
    assert kb.success("r0", "lifting", battery=90) > 0.88
    kb.tell("afterwards(battery)")
    with pytest.warns(CrewlogWarning, match="known only afterwards"):
        assert kb.success("r0", "lifting", battery=10) == pytest.approx(average)


def test_evaluate_scores_every_held_out_attempt(kb, rng, write):
    rows = [execution(n, "r0", "lifting", won) for n, won in enumerate(rng.random(5000) < 0.9)]
    kb.learn(rows[:300])
    later = write("later.jsonl", "\n".join(map(json.dumps, rows[300:])))
    assert kb.evaluate(later).forecasts.chances.attempts == 4700


@pytest.mark.parametrize("count", [330, 700, 1400])
def test_a_rare_trouble_of_one_robot_is_neither_diluted_nor_shared(kb, rng, count):
    places = rng.choice(["ramp", "hall", "dock"], count, p=[0.12, 0.44, 0.44]).tolist()
    for_each = ((n, f"r{n % 4}", place) for n, place in enumerate(places))
    kb.learn(
        execution(
            n,
            robot,
            "towing",
            rng.random() < (0.15 if (robot, place) == ("r0", "ramp") else 0.9),
            place=place,
        )
        for n, robot, place in for_each
    )
    *others, last = kb.who("towing", given={"place": "ramp"})
    assert last.robot == "r0"
    assert last.chance < 0.45 < 0.72 < others[-1].chance


def test_a_late_trouble_of_some_robots_at_some_places_has_its_whole_effect(kb, rng):
    rows = []
    for n, (robot, place) in enumerate(rng.integers((16, 12), size=(8000, 2)).tolist()):
        chance = 0.5 if robot < 4 and place < 3 and n > 6500 else 0.95
        rows.append(execution(n, f"r{robot}", "towing", rng.random() < chance, place=f"p{place}"))
    kb.learn(rows)
    for robot in ("r0", "r3"):
        assert kb.success(robot, "towing", place="p1") == pytest.approx(0.5, abs=0.1)
        assert kb.success(robot, "towing") == pytest.approx(0.84, abs=0.06)
        assert kb.success(robot, "towing", place="p7") > 0.9
    assert kb.success("r9", "towing", place="p1") > 0.9
    assert kb.success("r0", "towing", place="p1", time=MONDAY + 600 * 5000) > 0.9


def test_a_short_outage_of_the_whole_team_is_over_by_the_next_attempt(kb):
    kb.learn(
        execution(n, robot, "grasping" if n < 30 else "exploring", n % 10 < won)
        for robot, won in [("ugv1", 9), ("ugv2", 7), ("ugv3", 2)]
        for n in range(60)
    )
    best, second, _ = kb.who("exploring")
    assert (best.robot, second.robot) == ("ugv1", "ugv2")
    assert best.chance > 0.7
    assert best.chance == pytest.approx(
        kb.success("ugv1", "exploring", MONDAY + 600 * 60), abs=0.01
    )
