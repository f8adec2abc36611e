"""`attempt/2,3` and `likely/1`: what was learned, as uncertain facts."""

import random

import pytest

from crewlog import KnowledgeBase
from crewlog.errors import InputError, QueryError
from crewlog.prolog.terms import Term

ROBOTS = ("ra", "rb", "rc")


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    """Simulated: one picking job in five is hard for all, and towing fails on the ramp."""
    rng, rows = random.Random(0), []
    for job in range(300):
        chance, place = 0.05 if rng.random() < 0.2 else 0.95, rng.choice(["ramp", "aisle"])
        rows += [(f"j{job}", robot, "picking", "dock", chance) for robot in ROBOTS]
        rows.append((f"t{job}", ROBOTS[job % 3], "towing", place, 0.4 if place == "ramp" else 0.9))
    path = tmp_path_factory.mktemp("fleet") / "fleet.db"
    with KnowledgeBase(path) as kb:
        kb.learn(
            {"case": c, "robot": r, "process": w, "place": p, "outcome": int(rng.random() < chance)}
            for c, r, w, p, chance in rows
        )
    return path


@pytest.fixture
def kb(log_file, tmp_path):
    (tmp_path / "fleet.db").write_bytes(log_file.read_bytes())
    with KnowledgeBase(tmp_path / "fleet.db", auto_refit=False) as opened:
        yield opened


def chance(kb, goal, given=None):
    [answer] = kb.prob(goal, given)
    return answer["probability"]


def test_a_shared_step_counts_once(kb):
    kb.tell(
        "deliver :- attempt(ra, picking), attempt(ra, towing, [place=ramp])."
        " deliver :- attempt(ra, picking, []), attempt(ra, towing, [place=aisle])."
    )
    ramp, aisle = (kb.success("ra", "towing", place=p) for p in ("ramp", "aisle"))
    assert ramp < 0.6 < aisle
    either = 1 - (1 - ramp) * (1 - aisle)
    assert chance(kb, "deliver") == pytest.approx(kb.success("ra", "picking") * either)


def test_the_spelling_of_a_context_makes_no_other_attempt(kb):
    once = chance(kb, "attempt(ra, towing, [place=ramp])")
    both = "attempt(ra, towing, [place=ramp]), attempt(ra, towing, ['Place'='Ramp'])"
    assert chance(kb, both) == once
    assert kb.plan(both, tries=1).chance == pytest.approx(once)
    kb.tell("cannot(ra, towing, Context) :- member(place=ramp, Context).")
    assert chance(kb, "attempt(ra, towing, ['Place'='Ramp'])") == 0


def test_a_rule_that_no_context_would_match_is_pointed_out(kb):
    [note] = kb.tell("cannot(ra, _, C) :- member(places=ramp, C).").notes
    assert "no log has the key places; did you mean place?" in note
    assert kb.tell("cannot(ra, _, C) :- member(place=ramp, C), member(load=40, C).").notes == []
    with pytest.raises(InputError, match="value of place in single quotes"):
        kb.tell('cannot(ra, _, C) :- member(place="ramp", C).')


def test_a_robot_that_never_did_the_work_may_not_be_able_to(kb):
    kb.learn([{"robot": "rd", "process": "picking", "outcome": "ok"}] * 40)
    goal, if_able = "attempt(rd, towing)", kb.success("rd", "towing")
    able = chance(kb, goal) / if_able
    assert 0 < able < 0.8
    twice = chance(kb, f"{goal} ; attempt(rd, towing, [try=2])")
    assert twice == pytest.approx(able * (1 - (1 - if_able) ** 2))
    assert kb.plan(goal).chance == pytest.approx(able * if_able)
    assert kb.plan("attempt(_, towing)").next.robot != "rd"
    kb.tell("can(rd, towing).")
    assert chance(kb, goal) == pytest.approx(if_able)


def test_another_try_is_another_attempt(kb):
    once = chance(kb, "attempt(ra, towing, [place=ramp, try=1])")
    both = "attempt(ra, towing, [place=ramp, try=1]), attempt(ra, towing, [try={}, place=ramp])"
    assert chance(kb, both.format(1)) == pytest.approx(once)
    assert chance(kb, both.format(2)) == pytest.approx(once**2)


def test_only_eligible_robots_attempt(kb):
    assert {answer["R"] for answer in kb.prob("attempt(R, towing, [place=ramp])")} == {*ROBOTS}
    kb.tell("busy(ra). cannot(rb, _, Context) :- memberchk(place=ramp, Context).")
    assert [answer["R"] for answer in kb.prob("attempt(R, towing, [place=ramp])")] == ["rc"]
    assert chance(kb, "attempt(ra, towing)") == 0
    assert chance(kb, "attempt(rb, towing)") > 0


def test_attempts_on_one_case_share_its_difficulty(kb):
    assert chance(kb, r"\+ attempt(_, picking)") < 0.03
    nobody = r"\+ attempt(_, picking, [case=new])"
    assert chance(kb, nobody) == pytest.approx(0.17, abs=0.05)
    second, first = (f"attempt({robot}, picking, [case=new])" for robot in ("rb", "ra"))
    after_failure = chance(kb, second, rf"\+ {first}")
    assert after_failure < 0.4
    [most, *_] = kb.prob(second, rf"\+ {first}", why=True)[0]["why"]
    assert (most.fact, most.if_true, most.if_false) == (second, pytest.approx(1), 0)

    facts, probability = kb.likeliest(rf"\+ {first}, ({second} ; \+ {second})")
    assert [fact.name for fact in facts] == ["\\+", "\\+"]
    assert probability == pytest.approx(chance(kb, rf"\+ {first}, \+ {second}"))

    kb.record("ra", "picking", False, case="new")
    assert chance(kb, second) == pytest.approx(after_failure, abs=0.05)


def test_a_goal_asked_again_follows_each_record(kb):
    kb.tell(
        "flies :- process(R, flying), attempt(R, towing)."
        " stuck(R) :- success(R, towing, C), C < 0.6."
    )
    goals = ["attempt(ra, towing)", "flies", "stuck(ra)"]
    before = [chance(kb, goal) for goal in goals]
    assert before[1:] == [0, 0]
    kb.record("ra", "flying", True)
    for _ in range(40):
        kb.record("ra", "towing", False)
        assert chance(kb, goals[0]) == pytest.approx(kb.success("ra", "towing"))
        assert chance(kb, goals[1]) == chance(kb, goals[0])
        assert chance(kb, goals[2]) == (kb.success("ra", "towing") < 0.6)
    assert chance(kb, goals[2]) == 1


def test_a_goal_asked_again_follows_the_robots_that_are_known(kb):
    def robots():
        return {answer["R"] for answer in kb.prob("attempt(R, towing)")}

    assert robots() == set(ROBOTS)
    kb.record("rd", "towing", True)
    assert robots() == {*ROBOTS, "rd"}
    kb.forget("process(rd, towing)")
    assert robots() == {answer["R"] for answer in kb.query("eligible(R, towing)")}


def test_a_goal_that_throws_dice_is_grounded_afresh(kb):
    kb.tell("P::lucky :- P is random_float.")
    assert chance(kb, "lucky") != chance(kb, "lucky")


@pytest.mark.parametrize("context", ["[place=_]", "[ramp]", "[place=ramp, place=aisle]", "ramp"])
def test_a_context_is_a_list_of_keys_and_values(kb, context):
    with pytest.raises(QueryError, match="list of Key=Value"):
        kb.prob(f"attempt(ra, towing, {context})")


@pytest.fixture(scope="module")
def guessing():
    """Two groups of parts that fit within their group, of which a fifth is unreported."""
    rng = random.Random(0)
    pairs = [(a, b) for a in range(24) for b in range(24) if a % 2 == b % 2 and rng.random() < 0.8]
    with KnowledgeBase() as kb:
        facts = " ".join(f"fits(p{a}, p{b})." for a, b in pairs if (a, b) != (0, 2))
        kb.tell(f":- relation(fits(part, part)). {facts}")
        kb.learn()
        yield kb


def test_a_guess_is_as_likely_as_the_reports_make_it(guessing):
    [reported, *_] = guessing.query("fits(p0, Y)")
    assert chance(guessing, f"likely(fits(p0, {reported['Y']}))") == 1
    assert (
        1
        > chance(guessing, "likely(fits(p0, p2))")
        > 0.3
        > chance(guessing, "likely(fits(p0, p1))")
    )
    [influence] = guessing.prob("likely(fits(p0, p2))", why=True)[0]["why"]
    assert influence.raised_by
    assert all(guessing.query(step.goal) for step in influence.raised_by)


def test_guesses_chain_within_the_stated_error(guessing):
    def fit(a, b):
        [answer] = guessing.prob("likely(Atom)", Atom=Term("fits", (a, b)))
        return answer["probability"]

    missed = 1
    for middle in (f"p{n}" for n in range(24)):
        missed *= 1 - fit("p0", middle) * fit(middle, "p1")
    answers = guessing.prob("likely(fits(p0, _X)), likely(fits(_X, Y))")
    [answer] = [answer for answer in answers if answer["Y"] == "p1"]
    assert answer["probability"] == pytest.approx(1 - missed, abs=answer.get("error", 0) + 1e-9)
