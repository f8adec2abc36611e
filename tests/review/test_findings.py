import csv
import json
import random
from collections import Counter

import pytest
from click.testing import CliRunner

from crewlog import InputError, KnowledgeBase
from crewlog.cli.main import main

DAY = 86400


def found(kb, rows, **period):
    kb.learn(rows)
    return kb.review(**period).findings


def about(findings):
    return [(of.kind, of.robots, of.process, of.context) for of in findings]


def test_the_warehouse_gives_up_its_four_troubles_and_no_more(warehouse):
    truth, _, kb = warehouse
    findings = kb.review().findings
    assert about(findings) == [
        ("context", truth.weak_on_ramp, None, {"dropoff": truth.ramp}),
        ("context", truth.weak_with_loads[:-1], None, {"load": {"min": 30}}),
        ("worse", [truth.worn], None, {}),
        ("better", [truth.repaired], None, {}),
    ]
    assert findings[2].since == pytest.approx(truth.worn_at, abs=DAY)
    assert findings[3].since == pytest.approx(truth.repaired_at, abs=DAY)
    assert findings[0].cost > findings[1].cost > findings[2].cost > 0 > findings[3].cost


def test_figures_and_lines_agree_with_the_file(warehouse):
    truth, rows, kb = warehouse
    review = kb.review()
    ramp = review.findings[0]

    def on_ramp(row):
        return row["robot"] in truth.weak_on_ramp and row["dropoff"] in truth.ramp

    week = [row for row in rows if row["start"] >= review.since]
    outcomes = [row["outcome"] for row in week if on_ramp(row)]
    assert ramp.these[:3] == (len(outcomes), outcomes.count("succeeded"), outcomes.count("failed"))
    cited = [rows[int(line.rpartition(":")[2]) - 2] for line in ramp.lines]
    assert len(cited) == 20
    assert all(on_ramp(row) and row["outcome"] == "failed" and row in week for row in cited)
    for robot, period, before in review.robots:
        own = [row["start"] for row in rows if row["robot"] == robot]
        assert period.executions == sum(start >= review.since for start in own)
        earliest = 2 * review.since - review.until
        assert before.executions == sum(earliest <= start < review.since for start in own)


def test_the_command_prints_words_or_json(warehouse):
    truth, _, kb = warehouse
    words, data = (
        CliRunner().invoke(main, ["review", str(kb.path), *options]).stdout
        for options in ([], ["--since", "3d", "--json"])
    )
    assert f"3. {truth.worn} fails more often since" in words
    assert "when load is 30 or more" in words
    review = json.loads(data)
    assert review["until"] - review["since"] == pytest.approx(3 * DAY, abs=1)
    assert {"kind", "robots", "process", "context", "since", "lines"} < review["findings"][0].keys()


def test_steady_fleets_seldom_have_a_finding(fleet):
    def unequal(row, day):
        row["risk"] = 0.03 * (1 + int(row["robot"][1])) * (1 + (row["process"] == "lift")) / 2

    alarms = 0
    for seed in range(12):
        with KnowledgeBase(auto_refit=False) as kb:
            alarms += bool(found(kb, fleet(unequal, per_day=60, seed=seed)))
    assert alarms <= 1


@pytest.mark.parametrize("seed", range(3))
def test_where_robots_retry_in_vain_one_more_burst_is_no_news(kb, fleet, seed):
    rng, stuck_at = random.Random(seed), {}

    def retries(row, day):
        work = stuck_at.pop(row["robot"], {})
        row |= work | {"risk": float(rng.random() < (0.7 if work else 0.03))}
        if row["risk"]:
            stuck_at[row["robot"]] = {key: row[key] for key in ("process", "place", "battery")}

    assert found(kb, fleet(retries)) == []


def test_harder_work_does_not_make_a_robot_worse(kb, fleet):
    def moved(row, day):
        if row["robot"] == "r1" and day > 22:
            row["process"] = "lift"
        row["risk"] = 0.2 if row["process"] == "lift" else 0.02

    assert found(kb, fleet(moved)) == []


def test_wear_at_one_process_names_it(kb, fleet, day):
    def worn(row, day):
        row["risk"] += 0.6 * (row["robot"] == "r2" and row["process"] == "lift" and day > 24)

    findings = found(kb, fleet(worn))
    assert about(findings) == [("worse", ["r2"], "lift", {})]
    assert findings[0].since == pytest.approx(day(24), abs=3 * DAY)  # It lifts 8 times a day.


def test_robots_that_broke_on_different_days_get_their_own_dates(kb, fleet, day):
    def broken(row, day):
        row["risk"] = float(day > {"r1": 23, "r4": 27}.get(row["robot"], 99))

    findings = found(kb, fleet(broken))
    assert [(of.kind, of.robots) for of in findings] == [("worse", ["r1"]), ("worse", ["r4"])]
    assert [of.since for of in findings] == pytest.approx([day(23), day(27)], abs=DAY / 4)


def test_a_bad_day_for_everyone_is_one_finding_with_an_end(kb, fleet, day):
    def outage(row, day):
        row["risk"] += 0.5 * (24 < day < 25)

    (finding,) = found(kb, fleet(outage))
    assert (finding.kind, len(finding.robots)) == ("worse", 6)
    assert (finding.since, finding.until) == pytest.approx((day(24), day(25)), abs=DAY / 8)
    assert finding.headline.startswith("Robots across the fleet failed more often from Thu 29 Jan")
    assert kb.review(until=day(23)).findings == []


def test_a_robot_that_got_worse_twice_has_both_dates(kb, fleet, day):
    def declining(row, day):
        row["risk"] += (row["robot"] == "r1") * (0.3 * (day > 14) + 0.65 * (day > 26))

    findings = found(kb, fleet(declining))
    assert {(of.kind, *of.robots) for of in findings} == {("worse", "r1")}
    assert sorted(of.since for of in findings) == pytest.approx([day(14), day(26)], abs=DAY)


def test_a_slower_robot(kb, fleet, day):
    def dragging(row, day):
        row["seconds"] *= 1.5 if row["robot"] == "r3" and day > 24 else 1

    (finding,) = found(kb, fleet(dragging))
    assert (finding.kind, finding.robots) == ("slower", ["r3"])
    assert finding.since == pytest.approx(day(24), abs=DAY / 2)
    assert 40 < int(finding.detail.split("took ")[1].split("%")[0]) < 65


def test_a_place_that_went_bad_this_week_and_a_low_battery(kb, fleet, day):
    def troubles(row, day):
        row["risk"] += 0.5 * (row["place"] == "c" and day > 21) + 0.3 * (row["battery"] < 20)

    place, battery = found(kb, fleet(troubles))
    assert (place.kind, place.context, len(place.robots)) == ("context", {"place": ["c"]}, 6)
    assert (place.since, battery.since) == (pytest.approx(day(21), abs=DAY), None)
    assert battery.context == {"battery": {"max": pytest.approx(20, abs=1)}}


def test_robots_that_fail_at_different_places_are_named_apart(kb, fleet):
    def each_its_own(row, day):
        row["risk"] += 0.7 * ((row["robot"], row["place"]) in [("r1", "a"), ("r2", "b")])

    assert sorted(about(found(kb, fleet(each_its_own)))) == [
        ("context", ["r1"], None, {"place": ["a"]}),
        ("context", ["r2"], None, {"place": ["b"]}),
    ]


def test_numbered_places_are_not_taken_for_amounts(kb, fleet):
    def aisles(row, day):
        row["aisle"] = "abcdefgh".index(row.pop("place")) + 1
        row["risk"] += 0.4 * (row["aisle"] in (2, 7))

    assert [of.context for of in found(kb, fleet(aisles))] == [{"aisle": [2, 7]}]


@pytest.mark.parametrize(("key", "fine"), [("error_code", "E0"), ("note", None), ("code", 0)])
def test_an_error_code_is_a_cause_and_no_finding(kb, fleet, key, fine):
    rows = fleet()
    for row in rows:
        row[key] = fine if row["outcome"] == "ok" else 12 if row["place"] < "g" else 40
    assert found(kb, rows) == []
    causes = kb.review().causes
    assert [(cause.key, cause.value) for cause in causes] == [(key, 12), (key, 40)]
    assert sum(cause.failures for cause in causes) == kb.review().period.failed


def test_a_key_that_tells_the_outcome_is_shown_apart_until_it_is_settled(fleet, tmp_path):
    def ramp(row, day):
        row["place"], row["risk"] = ("ramp", 1) if row["place"] == "a" else ("dock", 0)

    rows, path = fleet(ramp, per_day=30), tmp_path / "fleet.db"
    for row in rows:
        row["material_used"] = row["battery"] * (1 if row["outcome"] == "failed" else 50)
    with KnowledgeBase(path, auto_refit=False) as kb:
        assert found(kb, rows) == []
        assert [of.key for of in kb.review().suspects] == ["place", "material_used"]
        assert "place is typically ramp in failures and dock in successes" in str(kb.review())

    def review(*options):
        return CliRunner().invoke(main, ["review", str(path), *options])

    assert "did you mean 'material_used'" in review("--afterwards", "materal_used").stderr
    assert review("--afterwards", "Material used", "--beforehand", "place").exit_code == 0
    assert "when place is ramp" in review().stdout
    assert "material_used" not in review().stdout
    assert "when place is ramp" not in review("--afterwards", "place").stdout
    assert "when place is ramp" in review("--beforehand", "place").stdout


def test_a_robot_that_always_failed_is_named_though_nothing_changed(kb, fleet):
    def hopeless(row, day):
        row["risk"] = 1 if row["robot"] == "r5" else 0.05

    (finding,) = found(kb, fleet(hopeless))
    assert (finding.robots, finding.headline) == (["r5"], "r5 mostly fails")


def test_idle_robots_but_not_retired_ones(kb, fleet, day):
    rng = random.Random(0)

    def neglected(row, day):
        has_stopped = row["robot"] in ("r1", "r2") and day > 24
        if has_stopped or (row["robot"] == "r3" and day > 21 and rng.random() < 0.9):
            row["robot"] = "r0"

    kb.learn(fleet(neglected))
    kb.tell("retired(r2). at(spare, dock).")
    idle = {of.robots[0]: of for of in kb.review().findings}
    assert {robot: of.kind for robot, of in idle.items()} == dict.fromkeys(
        ["r1", "r3", "spare"], "idle"
    )
    assert idle["r1"].since == pytest.approx(day(24), abs=DAY / 4)
    assert idle["r3"].headline == "r3 gets little work"


def test_a_log_with_no_times_is_reviewed_whole(kb, fleet):
    def undated(row, day):
        del row["start"]
        row["risk"] += 0.4 * (row["place"] == "c")

    assert [of.context for of in found(kb, fleet(undated, per_day=30))] == [{"place": ["c"]}]
    assert kb.review().since is None
    with pytest.raises(InputError, match="no execution has a time"):
        kb.review(since="7d")


def test_undated_executions_among_dated_ones_are_counted_aloud(kb, fleet):
    kb.learn(fleet(per_day=5), [{"robot": "r1", "process": "lift", "outcome": "ok"}] * 3)
    assert "Left out for having no time: 3 executions." in str(kb.review())


def test_what_is_recorded_with_no_time_counts_as_of_then(kb):
    for outcome in ["ok"] * 40 + ["failed"] * 15:
        kb.record("r1", "lift", outcome)
    findings = kb.review().findings
    assert about(findings) == [("worse", ["r1"], None, {})]
    assert len(executions_of(kb, findings[0])) == 15


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ({"since": "last week"}, "is not a time"),
        ({"since": "7"}, "needs a unit or a date, such as 7d"),
        ({"since": "2d", "until": "3d"}, "must be after since"),
        ({"since": "2031-01-01"}, "after the latest execution"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(kb, fleet, period, cause):
    kb.learn(fleet(per_day=2))
    with pytest.raises(InputError, match=cause):
        kb.review(**period)


@pytest.mark.parametrize("seed", range(30))
def test_any_small_log_has_a_review_and_a_page(kb, seed):
    rng = random.Random(seed)
    choices = {
        "robot": ["r1", "r2", "r3"],
        "process": ["lift", "scan"],
        "outcome": ["ok", "failed", "failed", "canceled"],
        "start": [1.8e9, 1.8e9 + 5, 1.8e9 + 9 * DAY] if seed % 3 else [0, 7, 50],
        "seconds": [0, 4, 1e6],
        "load": [None, 1, 2, 2.5, 7, "heavy"],
    }
    choices = {key: rng.sample(of, rng.randint(1, len(of))) for key, of in choices.items()}
    rows = [{key: rng.choice(of) for key, of in choices.items()} for _ in range(1 + seed * 4)]
    kb.learn(rows)
    for period in ({}, {"since": "1s"}, {"until": "1s"}):
        review = kb.review(**period)
        assert sum(of.period.executions for of in review.robots) == review.period.executions
        assert review.dates in str(review)
    assert "<h2>Findings</h2>" in kb.report()


def test_a_name_cannot_take_over_the_terminal(kb, fleet):
    def hostile(row, day):
        if row["robot"] == "r5":
            row["robot"], row["risk"] = "r\x1b[2J", 1

    assert found(kb, fleet(hostile, per_day=30))
    assert "\x1b" not in str(kb.review())


def test_findings_on_a_real_robot_agree_with_its_file(kb, data):
    kb.learn(data / "outcomes/strands.csv")
    review = kb.review()
    with (data / "outcomes/strands.csv").open() as stream:
        week = [row for row in csv.DictReader(stream) if float(row["start"]) >= review.since]
    edges = {of.process: of.these for of in review.findings if of.kind == "context"}
    assert "CorpLockOutside_CorpLockInside" in edges
    for edge, these in edges.items():
        outcomes = [row["outcome"] for row in week if row["process"] == edge]
        assert (these.executions, these.failed) == (len(outcomes), outcomes.count("0"))


def executions_of(kb, finding):
    return {answer["E"] for answer in kb.query(finding.goal)}


def test_conjunctions_are_found_once_and_their_goals_give_their_executions(kb, fleet):
    last = {}

    def troubles(row, day):
        row["risk"] += 0.7 * (row["process"] == "lift" and last.get(row["robot"]) == "scan")
        row["risk"] += (
            0.7 * (row["process"] == "carry" and row["place"] in "ab") * (row["battery"] < 50)
        )
        last[row["robot"]] = row["process"]

    after, low = findings = found(kb, fleet(troubles))
    assert (after.process, after.context) == ("lift", {"previous_process": ["scan"]})
    assert (low.process, low.context["place"]) == ("carry", ["a", "b"])
    assert low.context["battery"] == {"max": pytest.approx(50, abs=2)}
    for finding in findings:
        assert len(executions_of(kb, finding)) == finding.these.executions


def test_a_rule_keeps_those_robots_from_that_work_alone(kb, fleet):
    def weak(row, day):
        row["place"] = {"a": "Ramp's end"}.get(row["place"], row["place"])
        row["risk"] += 0.6 * (row["robot"] in ("r1", "r4") and row["place"] == "Ramp's end")
        row["risk"] += 0.3 * (row["place"] == "h")

    some, everyone = sorted(found(kb, fleet(weak)), key=lambda of: len(of.robots))
    assert everyone.rule is None  # Nobody would be left to do it.
    assert len(executions_of(kb, some)) == some.these.executions
    kb.tell(some.rule)
    assert set(kb.who("lift", given={"place": "Ramp's end"}).left_out) == {"r1", "r4"}
    assert not kb.who("lift", given={"place": "b"}).left_out


def test_a_new_trouble_of_some_robots_at_some_places_is_one_finding(kb, fleet, day):
    def troubled(row, day):
        row["risk"] += 0.5 * (
            row["robot"] in ("r0", "r2", "r3") and row["place"] < "d" and day > 19
        )

    findings = found(kb, fleet(troubled))
    assert about(findings) == [("context", ["r0", "r2", "r3"], None, {"place": ["a", "b", "c"]})]
    assert findings[0].since == pytest.approx(day(19), abs=DAY)


def test_a_failure_that_two_findings_cover_is_charged_once(kb, fleet):
    def both(row, day):
        row["risk"] = [0.01, 0.4, 0.95][(row["place"] in "abc") + (row["battery"] < 45)]

    findings = found(kb, fleet(both, per_day=60))
    failed = kb.review().period.failed
    assert sum(of.these.failed for of in findings) > failed >= sum(of.cost for of in findings)


def test_a_load_that_only_some_robots_got_is_to_blame_for_all(kb, fleet):
    rng = random.Random(0)

    def dispatched(row, day):
        row["load"] = rng.randint(100, 220) if row["robot"] < "r2" else rng.randint(1, 140)
        row["risk"] += 0.15 * (row["load"] > 150)

    (finding,) = found(kb, fleet(dispatched))
    assert (len(finding.robots), finding.rule) == (6, None)
    assert finding.context == {"load": {"min": pytest.approx(150, abs=10)}}


@pytest.mark.parametrize(
    ("usual", "risk"),
    [(0.03, lambda day: 0.3), (0.01, lambda day: 0.1), (0.03, lambda day: 0.03 + day / 100)],
)
def test_a_robot_that_is_clearly_worse_than_its_like_is_a_finding_at_any_rate(
    kb, fleet, usual, risk
):
    def lagging(row, day):
        row["risk"] = risk(day) if row["robot"] == "r2" else usual

    (finding,) = found(kb, fleet(lagging))
    assert (finding.robots, finding.rule) == (["r2"], "cannot(r2, _, _).")


def test_bad_hours_are_those_of_the_kbs_zone(fleet):
    def lunch(row, day):
        row["risk"] += 0.3 * (11 <= day % 1 * 24 < 13)

    with KnowledgeBase(auto_refit=False, timezone="Europe/Berlin") as kb:
        (finding,) = found(kb, fleet(lunch))
        assert finding.context == {"hour": [12, 13]}
        assert len(executions_of(kb, finding)) == finding.these.executions
        assert kb.review().dates.endswith("00:51 Europe/Berlin")


@pytest.mark.parametrize(("first_day", "factor"), [(20, 1.4), (-1, 2)])
def test_trips_to_one_floor_are_slower(kb, fleet, day, first_day, factor):
    def lift(row, day):
        row["floor"] = "abcdefgh".index(row.pop("place")) // 2
        row["seconds"] *= factor if row["floor"] == 2 and day > first_day else 1
        row["seconds"] *= row["battery"] / 50  # An amount may take time.

    (finding,) = found(kb, fleet(lift))
    assert (finding.kind, finding.context, len(finding.robots)) == ("slower", {"floor": [2]}, 6)
    assert finding.since == (pytest.approx(day(20), abs=DAY) if first_day > 0 else None)


def test_before_this_period_counts_the_robots_that_are_named(warehouse):
    _, rows, kb = warehouse
    review = kb.review(since="3d")
    (heavy,) = (of for of in review.findings if "load" in of.context)
    earlier = [
        row["outcome"]
        for row in rows
        if row["robot"] in heavy.robots and row["load"] >= 30 and row["start"] < review.since
    ]
    assert f"Before this period, {earlier.count('failed')} of {len(earlier):,} " in heavy.detail


@pytest.mark.parametrize("when", [{}, {"start": 1.9e9}])
def test_a_stray_record_long_after_the_log_moves_no_period(kb, fleet, when):
    def hopeless(row, day):
        row["risk"] += 0.5 * (row["robot"] == "r5")

    kb.learn(fleet(hopeless, per_day=20))
    before = kb.review()
    kb.record("r1", "lift", "ok", **when)
    after = kb.review()
    assert (after.span, after.findings) == (before.span, before.findings)
    assert "After this period: 1 execution." in str(after)
    assert kb.review(since=after.until + 1).period.executions == 1


def test_the_column_that_decides_the_outcome_is_no_cause(kb, fleet):
    rows = fleet(per_day=30)
    for number, row in enumerate(rows):
        row["rejects"] = (row.pop("outcome") == "failed") * (1 + number % 3)
    kb.learn(rows, failed_if="rejects")
    review = kb.review()
    assert review.period.failed
    assert review.causes == review.suspects == review.findings == []


@pytest.mark.parametrize("seed", range(2))
def test_wear_since_saturday_is_no_trouble_with_weekends(kb, fleet, seed):
    def worn(row, day):
        row["risk"] += 0.6 * (row["robot"] == "r2" and day > 26) + 0.5 * (row["robot"] < "r2") * (
            day < 20
        )

    findings = found(kb, fleet(worn, seed=seed))
    assert about(findings)[0] == ("worse", ["r2"], None, {})


@pytest.mark.parametrize("seed", range(3))
def test_wear_is_found_plainly_on_a_robot_that_has_another_trouble(kb, fleet, seed):
    def both(row, day):
        is_weak = row["robot"] in ("r1", "r2") and row["battery"] < 45
        row["risk"] = 0.5 if is_weak or (row["robot"] == "r2" and day > 26) else 0.04

    weak, worn = found(kb, fleet(both, seed=seed))
    assert (weak.robots, list(weak.context)) == (["r1", "r2"], ["battery"])
    assert about([worn]) == [("worse", ["r2"], None, {})]


def test_wear_is_found_though_no_failure_follows_another(kb, fleet):
    done = Counter()

    def worn(row, day):
        done[row["robot"]] += 1
        of_twenty = 8 if row["robot"] == "r2" and day > 24 else 1
        row["risk"] = float(done[row["robot"]] * of_twenty % 20 < of_twenty)

    assert about(found(kb, fleet(worn))) == [("worse", ["r2"], None, {})]


@pytest.mark.parametrize("seed", range(4))
def test_a_robot_that_got_a_little_worse_is_not_named_with_a_worn_one(kb, fleet, seed):
    def worn(row, day):
        row["risk"] = {"r1": 0.15, "r2": 0.5}.get(row["robot"], 0.03) if day > 23 else 0.03

    assert found(kb, fleet(worn, robots=4, per_day=50, seed=seed))[0].robots == ["r2"]


def test_a_load_that_is_most_of_a_few_robots_work_is_found(kb, fleet):
    """In this fleet it shows in no robot alone, nor in all of them together."""
    rng = random.Random(seed := 7)

    def dispatched(row, day):
        number = int(row["robot"][1:])
        row["load"] = rng.randint(1, 15) if number > 7 else rng.randint(40, 150)
        row["load"] = rng.randint(151, 220) if number < 3 and rng.random() < 0.8 else row["load"]
        row["risk"] = 0.17 if row["load"] > 150 else 0.045

    (finding,) = found(kb, fleet(dispatched, robots=18, per_day=400, seed=seed), since="28d")
    assert finding.context == {"load": {"min": pytest.approx(150, abs=15)}}
