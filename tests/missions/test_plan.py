"""`plan` on a KB, through each interface."""

import json
from random import Random

import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import CrewlogWarning, InputError, QueryError

DELIVER = """
deliver :- attempt(R, picking, [place=dock]), carry(R).
carry(R) :- attempt(R, towing, [place=ramp]).
carry(R) :- attempt(R, towing, [place=aisle]).
"""
SITE = "from,to,cost\nyard,dock,200\ndock,ramp,10\ndock,aisle,30\nramp,dock,10\naisle,dock,30\n"


def rows(robot, process, wins, seconds, count=40, **context):
    return [
        {"robot": robot, "process": process, "outcome": n % 10 < wins, "duration": seconds}
        | context
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    log = []
    for robot, wins in (("amr1", 9), ("amr2", 6)):
        log += rows(robot, "picking", wins, 20, place="dock")
        log += rows(robot, "towing", wins - 3, 30, place="ramp")
        log += rows(robot, "towing", wins, 90, place="aisle")
    with KnowledgeBase(tmp_path_factory.mktemp("missions") / "team.db") as kb:
        kb.learn(log)
        kb.tell(DELIVER)
    return kb.path.read_bytes()


@pytest.fixture
def kb(learned, tmp_path):
    (tmp_path / "team.db").write_bytes(learned)
    with KnowledgeBase(tmp_path / "team.db") as kb:
        yield kb


@pytest.fixture
def mapped(kb, tmp_path):
    (tmp_path / "site.csv").write_text(SITE)
    kb.learn(tmp_path / "site.csv")
    kb.tell("at(amr1, dock). at(amr2, dock).")
    return kb


def test_four_robots_that_can_stand_in_for_each_other_still_get_an_optimal_plan(kb):
    for robot, wins in (("amr3", 8), ("amr4", 7)):
        kb.learn(rows(robot, "picking", wins, 30) + rows(robot, "towing", wins, 60, place="aisle"))
    plan = kb.plan("deliver", deadline=150, tries=2)
    assert not plan._graph.is_whole
    assert plan.optimal
    assert "cut short" not in str(plan)


def test_with_one_try_the_chance_is_that_of_prob(kb):
    kb.tell(
        """
        dry :- \\+ rain.
        0.3::rain.
        0.2::lift; 0.5::stairs.
        weather :- dry, attempt(_, towing, [place=ramp]).
        weather :- rain, (lift ; stairs), deliver.
        either :- ( attempt(amr2, picking) -> attempt(amr1, towing) ; attempt(amr2, towing) ).
        long :- attempt(_, picking), attempt(_, towing), attempt(_, picking, [try=2]),
                attempt(_, towing, [try=2]), attempt(_, picking, [try=3]), deliver.
        lane(dock, ramp). lane(ramp, dock). lane(ramp, aisle). lane(dock, aisle).
        reach(Place, Place).
        reach(From, To) :- lane(From, Next), attempt(amr2, towing, [place=Next]), reach(Next, To).
        """
    )
    for goal in ("deliver", "carry(_)", "weather", "either", "long", "reach(dock, aisle)"):
        [answer] = kb.prob(goal)
        assert 0 < answer["probability"] < 1
        assert kb.plan(goal, tries=1).chance == pytest.approx(answer["probability"], abs=1e-9)
    assert str(kb.plan("weather").next).startswith("check")


def test_evidence_counts_as_an_outcome(kb):
    kb.tell("evidence(attempt(amr1, picking, [place=dock]), true).")
    plan = kb.plan("deliver", tries=1)
    assert plan.next[:2] == ("amr1", "towing")
    assert plan.chance == pytest.approx(kb.prob("deliver")[0]["probability"])
    kb.tell("evidence(carry(amr2), true).")
    with pytest.raises(QueryError, match="evidence only of single"):
        kb.plan("deliver")


def test_the_deadline_decides_between_a_quick_way_and_a_sure_one(kb):
    def way(deadline):
        return kb.plan("carry(R)", deadline, tries=1, R="amr1").next.context["place"]

    assert (way(40), way(100), way(None)) == ("ramp", "aisle", "ramp")
    late = kb.plan("deliver", deadline=10)
    assert (late.chance, late.next) == (0, None)
    assert "quick enough" in str(late)
    assert str(kb.plan("deliver", 100).after(False, 101)).endswith("give up, out of time")


def test_travel_waits_and_rules_choose_the_robot(mapped):
    assert mapped.plan("deliver").next.robot == "amr1"
    towing = mapped.plan("deliver").after(True).next
    assert (towing.context, towing.seconds) == ({"place": "ramp"}, pytest.approx(40, abs=1))
    for fact in ("at(amr1, yard)", "free_at(amr1, 500)", "cannot(amr1, picking)"):
        mapped.tell(fact)
        assert mapped.plan("deliver", now=0).next.robot == "amr2"
        mapped.forget(fact)
        mapped.tell("at(amr1, dock)")
    plan = mapped.plan("deliver")
    mapped.close()
    assert plan.after(False).after(True).next.process == "towing"


def test_an_unreachable_goal_says_which_step_has_nobody(mapped):
    mapped.tell("cannot(amr1, towing, Context) :- member(place=ramp, Context).")
    mapped.tell("blocked(dock, ramp). blocked(dock, aisle).")
    plan = mapped.plan("deliver")
    assert (plan.chance, plan.next, plan.done) == (0, None, False)
    ramp, aisle = plan.obstacles
    assert ramp.startswith("Nobody can do towing (place=ramp): amr1 is forbidden by cannot/3; amr2")
    assert aisle.startswith("Nobody can do towing (place=aisle): each of amr1 and amr2")
    assert "no proof" in str(mapped.plan("1 > 2"))
    with pytest.warns(CrewlogWarning, match="only fails. Nobody can do towing"):
        assert "<AlwaysFailure />" in plan.behaviour_tree()


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ("attempt(_, twoing)", "no process is called 'twoing'; did you mean 'towing'"),
        ("attempt(rover, towing)", "no robot is called 'rover'"),
        ("attempt(_, towing, [place=rmap])", "the map has no place 'rmap'"),
        ("attempt(_, towing, [place=dock, dropoff=roof])", "the map has no place 'roof'"),
        ("attempt(_, towing, [dropoff=ramp])", "needs a place to start at"),
    ],
)
def test_work_with_an_unknown_name_is_left_out_and_named(mapped, slip, cause):
    [obstacle] = mapped.plan(slip).obstacles
    assert cause in obstacle
    sound = "attempt(amr1, towing, [place=aisle])"
    with pytest.warns(CrewlogWarning, match=cause):
        assert mapped.plan(f"{slip} ; {sound}").chance == mapped.plan(sound).chance


def test_a_key_counts_for_travel_however_it_is_spelled(mapped):
    plan = mapped.plan("attempt(amr1, towing, ['Place'=aisle])")
    assert plan.next.seconds == pytest.approx(30 + 90, abs=1)


def test_prolog_gets_a_checked_fact_as_a_term(kb):
    kb.tell("0.3::open('Gate 1').")
    for goal in ("open('Gate 1')", "\\+ open('Gate 1')"):
        assert kb.query(f"plan({goal}, _Plan), member(next=check({goal}), _Plan)")
    assert "0.30 yes: done" in str(kb.plan("open(_)"))


def test_failures_that_stick_to_a_job_make_a_retry_less_likely():
    rng = Random(0)
    log = [
        {"robot": robot, "process": "grasping", "case": f"j{job}", "outcome": rng.random() < chance}
        for job in range(150)
        for chance in [0.1 if rng.random() < 0.3 else 0.9]
        for robot in ("arm1", "arm2", "arm1", "arm2")
    ]
    with KnowledgeBase() as kb:
        kb.learn(log)
        for goal in ("attempt(_, grasping, [case=new])", "attempt(arm1, grasping)"):
            plan = kb.plan(goal)
            assert plan.after(False).next.chance < plan.next.chance - 0.2
            assert plan.seconds is None
            assert kb.plan(goal, tries=1).chance == pytest.approx(kb.prob(goal)[0]["probability"])
        with pytest.raises(InputError, match="no log times grasping"):
            kb.plan(goal, deadline=60)


ENTER = """
enter :- attempt(ugv, climbing, [mapped=no]).
enter :- attempt(H, mapping), H \\== ugv, attempt(ugv, climbing, [mapped=yes]).
"""


@pytest.mark.parametrize(("wins", "first"), [(9, "mapping"), (3, "climbing")])
def test_a_supporting_step_is_taken_when_it_pays(wins, first):
    with KnowledgeBase() as kb:
        log = rows("ugv", "climbing", 3, 60, mapped="no") + rows("uav", "mapping", 9, 30)
        kb.learn(log + rows("ugv", "climbing", wins, 60, mapped="yes"))
        kb.tell(ENTER)
        assert kb.plan("enter").next.process == first


@pytest.mark.parametrize("usual", ["uav1", "uav2"])
def test_the_fiber_picks_among_helpers_that_are_alike(usual):
    with KnowledgeBase() as kb:
        log = rows("ugv", "climbing", 2, 60, mapped="no") + rows(
            "ugv", "climbing", 9, 60, mapped="yes"
        )
        kb.learn(log + rows("uav1", "mapping", 9, 30) + rows("uav2", "mapping", 9, 30))
        for _ in range(3):
            for helper in ("uav1", "uav2"):
                helped = "ugv" if helper == usual else "rover"
                kb.tell(f"Robot {helper} mapped area a1 before robot {helped} climbed the stairs")
        kb.tell(ENTER + "cannot(rover, mapping).")
        kb.learn()
        assert kb.plan("enter").next[:2] == (usual, "mapping")


@pytest.mark.parametrize(
    "options",
    [
        {"goal": None},
        {"tries": 0},
        {"tries": 1.5},
        {"deadline": -1},
        {"deadline": "soon"},
        {"now": "x"},
        {"after": [0]},
        {"after": [("failed", "12")]},
    ],
)
def test_bad_arguments(kb, options):
    with pytest.raises(InputError):
        kb.plan(**{"goal": "deliver"} | options)


def test_prolog_and_the_command_line_agree_with_python(kb):
    plan = kb.plan("deliver", 200, 2).after(False).after(True, 45)
    [answer] = kb.query(
        "plan(deliver, [deadline=200, tries=2, after=[failed, succeeded-45]], _Plan),"
        "member(chance=P, _Plan), member(next=attempt(R, _, _), _Plan),"
        "member(tree=try(_, First, _, _), _Plan)"
    )
    assert answer == {"P": plan.chance, "R": plan.next.robot, "First": plan.next.chance}
    with pytest.raises(QueryError, match="no option dedline, but has deadline"):
        kb.query("plan(deliver, [dedline=5], _)")

    def run(*more):
        options = "--deadline=200", "--tries=2", "--after=failed", "--after=succeeded:45"
        return CliRunner().invoke(main, ["plan", str(kb.path), "deliver", *options, *more]).stdout

    assert run() == f"{plan}\n"
    assert run("--format", "btcpp") == plan.behaviour_tree()
    shown = json.loads(run("--json"))
    assert (shown["chance"], shown["tree"]["attempt"]) == (plan.chance, shown["next"])


def test_the_repl_takes_a_goal_as_it_is_typed(kb):
    goal = "member(R, [amr1, 'Amr2']), R \\== amr1, carry(R)"
    typed = CliRunner().invoke(main, ["repl", str(kb.path)], input=f":plan {goal} --tries 1.\n")
    assert str(kb.plan(goal, tries=1)) in typed.output


@pytest.mark.parametrize("timeout", [None, 300])
def test_a_failure_takes_as_long_as_the_log_shows(timeout):
    log = rows("amr", "towing", 5, 30, place="ramp") + rows("amr", "towing", 8, 90, place="aisle")
    with KnowledgeBase() as kb:
        kb.learn(
            [row | {"duration": timeout} if timeout and not row["outcome"] else row for row in log]
        )
        for place, seconds in (("ramp", 30), ("aisle", 90)):
            failed = kb.plan(f"attempt(amr, towing, [place={place}])").after(False)
            assert failed.elapsed == pytest.approx(timeout or seconds, rel=0.1)


def test_a_robot_ends_at_its_dropoff(mapped):
    plan = mapped.plan(
        "attempt(amr1, picking, [place=dock, dropoff=aisle]), attempt(amr1, towing, [place=ramp])"
    )
    seconds = plan.next.seconds, plan.after(True).next.seconds
    assert seconds == pytest.approx((20 + 30, 30 + 10 + 30), abs=1)
