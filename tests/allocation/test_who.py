import pytest

from crewlog import CrewlogWarning, InputError, KnowledgeBase, QueryError


def robots(ranking):
    return [candidate.robot for candidate in ranking]


def test_often_is_not_well(team):
    kb = team({"busybody": {"grasping": (40, 160)}, "ace": {"grasping": (8, 1)}})
    ace, busybody = kb.who("grasped")
    assert (ace.robot, ace.attempts, ace.failures, ace.seen) == ("ace", 9, 1, True)
    assert busybody.chance == pytest.approx(0.2, abs=0.03)
    assert busybody.interval[0] < 0.2 < busybody.interval[1] < ace.interval[0]


def test_python_and_prolog_agree(rescue):
    rescue.tell("capability(newcomer, arm)")
    for process in ("driving", "grasping", "flying"):
        answers = rescue.query("eligible(R, P), success(R, P, S)", P=process)
        chances = {one.robot: one.chance for one in rescue.who(process)}
        assert {answer["R"]: answer["S"] for answer in answers} == chances
        assert chances["newcomer"] == rescue.success("Newcomer", process)
    chances = [answer["S"] for answer in rescue.query("success(R, P, S)")]
    assert chances == sorted(chances, reverse=True)
    assert rescue.query("success(nobody, driving, S)") == []


def test_an_untried_pair_leans_on_its_own_kind(team):
    lifter = {"lifting": (11, 1), "towing": (12, 0), "scanning": (2, 10), "welding": (11, 1)}
    scout = {"lifting": (1, 11), "towing": (2, 10), "scanning": (12, 0), "welding": (1, 11)}
    record = {
        f"{name}{n}": dict(kind) for name, kind in (("l", lifter), ("s", scout)) for n in "123"
    }
    del record["l1"]["welding"], record["s1"]["welding"]
    kb = team(record)
    ranking = {one.robot: one for one in kb.who("welding", why=True)}
    assert ranking["l1"].chance > 0.75 > 0.25 > ranking["s1"].chance
    assert not ranking["l1"].seen
    assert [line.split()[2] for line in ranking["l1"].why if "leans" in line] == ["l2", "l3"]
    proof = str(kb.why("success(l1, welding, _)")[0])
    assert "succ_process(l2, welding)" in proof
    assert "s2" not in proof


def test_a_told_outcome_moves_the_answer_at_once(rescue):
    chance = rescue.success("ugv1", "grasping")
    rescue.tell("Robot ugv1 failed grasping")
    assert rescue.success("ugv1", "grasping") < chance
    rescue.tell("Robot ugv9 completed welding")
    rescue.tell("Robot ugv1 failed welding")
    ranking = rescue.who("welding")
    assert robots(sorted(ranking, key=lambda one: -one.chance))[::3] == ["ugv9", "ugv1"]
    with KnowledgeBase(rescue.path) as reopened:
        assert [one.chance for one in reopened.who("welding")] == pytest.approx(
            [one.chance for one in ranking]
        )


def test_the_order_of_a_log_does_not_matter(team):
    record = {"a": {"x": (3, 1), "y": (0, 2)}, "b": {"x": (1, 4)}, "c": {"y": (5, 1)}}
    backwards = {robot: dict(reversed(record[robot].items())) for robot in reversed(record)}
    assert team(record).who("x") == team(backwards).who("x")


def test_without_outcomes_no_probability_is_invented(kb):
    kb.learn({"robot": robot, "process": "mapping"} for robot in "abbb")
    assert [(one.robot, one.basis, one.chance) for one in kb.who("mapping")] == [
        ("b", "experience", None),
        ("a", "experience", None),
    ]
    with pytest.raises(QueryError, match="no execution is marked"):
        kb.success("a", "mapping")
    with pytest.warns(CrewlogWarning, match="no execution is marked"):
        assert kb.query("success(a, mapping, P)") == []


def test_rules_and_the_record_decide_who_is_eligible(rescue):
    assert robots(rescue.who("flying")) == ["uav1"]
    for fact in ("can(ugv1, flying)", "can(ugv2, flying)", "cannot(ugv2, flying)", "busy(uav1)"):
        rescue.tell(fact)
    ranking = rescue.who("flying")
    assert robots(ranking) == ["ugv1"]
    assert ranking.left_out == {"uav1": "is busy", "UGV2": "is forbidden by cannot/2"}
    assert rescue.query("eligible(R, flying)") == [{"R": "ugv1"}]
    rescue.tell("retired(ugv1)")
    assert str(rescue.who("flying")) == "no robot is eligible"


def test_work_that_nobody_has_done_goes_to_those_that_can(rescue):
    rescue.tell("can(ugv1, welding)")
    assert [(one.robot, one.seen) for one in rescue.who("welding")] == [("ugv1", False)]


def test_why_not_cites_the_rule(rescue, learn):
    learn(
        rescue,
        "rules.pl",
        "capability(ugv1, arm).",
        r"cannot(R, grasping) :- \+ capability(R, arm).",
    )
    explanation = rescue.why_not("ugv2", "grasping")
    assert explanation.rank is None
    assert "rules.pl:2" in str(explanation)
    assert "none of its 38 executions is flying" in str(rescue.why_not("ugv1", "flying"))
    assert rescue.why_not("ugv1", "mapping").rank == 3


def test_why_cites_each_report(kb, learn):
    learn(kb, "day.txt", *["Robot r1 completed docking", "Robot r1 failed docking"] * 2)
    [one] = kb.who("docking", why=True)
    assert one.why[1:] == ["succeeded 2 times (day.txt:1, 3)", "failed 2 times (day.txt:2, 4)"]


def test_roles_ignore_being_busy(rescue):
    rescue.tell("busy(ugv1)")
    roles = rescue.roles("ugv1")
    assert [role.process for role in roles] == ["driving", "grasping", "mapping"]
    assert list(roles.left_out) == ["flying"]


def test_partners_follow_the_record_together(kb, learn):
    learn(
        kb,
        "day.txt",
        *["Robot uav1 mapped area a1 before robot ugv1 explored area a1"] * 3,
        *["Robot ugv2 mapped area a2 after robot ugv1 explored area a2"] * 5,
        "Robot ugv1 mapped area a3",
    )
    before = kb.who("mapping", before="ugv1:exploring", why=True)
    assert [(one.robot, one.seen) for one in before] == [("uav1", True), ("ugv2", False)]
    assert "worked before ugv1 exploring 3 times (day.txt:1, 2, 3)" in before[0].why
    assert robots(kb.who("mapping", after=("ugv1", "exploring"))) == ["ugv2", "uav1"]
    assert "ugv1" not in robots(kb.who("mapping", with_="ugv1"))


def test_a_familiar_partner_that_mostly_fails_loses(team, learn):
    kb = team(
        {"lead": {"lifting": (9, 1)}, "pal": {"lifting": (45, 55)}, "new": {"lifting": (28, 22)}}
    )
    learn(kb, "pairs.pl", *["equal(lead, lifting, pal, lifting)."] * 30)
    assert [(one.robot, one.together) for one in kb.who("lifting", with_="lead")] == [
        ("new", 0),
        ("pal", 30),
    ]


def test_durations_are_medians_or_scaled_by_pace(team):
    kb = team(
        {"hare": {"a": (3, 0, 10), "b": (3, 0, 100), "c": (1, 0)}, "tortoise": {"a": (1, 0, 40)}}
    )
    seconds = {(a["R"], a["P"]): a["S"] for a in kb.query("duration(R, P, S)")}
    assert seconds == {
        ("hare", "a"): 10,
        ("hare", "b"): 100,
        ("tortoise", "a"): 40,
        ("tortoise", "b"): pytest.approx(400, rel=0.1),  # A pace from one try is shrunk a little.
    }


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"process": "grapsing"}, "did you mean 'grasping'"),
        ({"process": "driving", "with_": "ugv7"}, "no robot is called 'ugv7'"),
        ({"process": "driving", "before": "ugv1:singing"}, "no process is called 'singing'"),
        ({"process": "driving", "with_": "ugv1", "after": "uav1:flying"}, "one partner"),
        ({"process": "driving", "at": "roof"}, "no map"),
        ({"process": "driving", "patience": 0}, "above 0"),
    ],
)
def test_bad_questions(rescue, question, message):
    with pytest.raises(InputError, match=message):
        rescue.who(**question)


def test_told_outcomes_count_about_as_much_as_after_a_refit(rescue):
    for _ in range(10):
        rescue.tell("Robot ugv1 failed grasping")
    at_once = rescue.success("ugv1", "grasping")
    rescue.learn()
    assert at_once == pytest.approx(rescue.success("ugv1", "grasping"), abs=0.15)
    assert at_once < 0.2


@pytest.mark.parametrize(
    "report",
    [
        "Robot uav1 switched from mapping to grasping due to smoke",
        "Robot uav1 switched from grasping to mapping due to smoke",
        "Robot uav1 inhibited smoke while grasping",
    ],
)
def test_any_report_of_a_robot_at_some_work_shows_that_it_does_it(rescue, report):
    assert {"R": "uav1", "P": "grasping"} in rescue.query("never_does(R, P)")
    rescue.tell(report)
    assert "uav1" in robots(rescue.who("grasping"))
