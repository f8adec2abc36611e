"""Reports in everyday English."""

from functools import partial
from pathlib import Path

import pytest

from crewlog.readers.reports.constants import KnownNames
from crewlog.readers.reports.lines import read_reports, treebank

read_treebank = partial(read_reports, has_trees=True)
SIGNS = {-1: "-", 0: "", 1: "+", 2: "?"}
LABELLED = Path(__file__).parents[2] / "benchmarks" / "field_lines" / "development.txt"


def summary(reports, keys=("target", "place", "cause")):
    """Each execution with its context, and then each event."""
    executions, atoms = reports.executions, reports.evidence.atoms
    context = {key: executions.context[key].values() for key in keys if key in executions.context}
    said = [
        f"{executions.robots[robot]} {SIGNS[outcome]}{executions.processes[process]}"
        + "".join(f" {key}={of[at]}" for key, of in context.items() if of[at] is not None)
        for at, (robot, process, outcome) in enumerate(
            executions.rows[["robot", "process", "outcome"]].tolist()
        )
    ]
    events = reports.evidence.spelled("happened_to") if "happened_to" in atoms else ()
    return "; ".join([*said, *(f"{robot} !{event}" for robot, event in events)])


def read(text, **options):
    return read_reports(text.split("\n"), "log", strict=True, **options)


MEANINGS = {
    "amr4 docked": "amr4 +docking",
    "Robot amr4 docked": "amr4 docking",
    "Drone 2 landed safely on the pad": "Drone_2 +landing place=pad",
    "amr4 couldn\u2019t open door 3": "amr4 -opening target=door_3",
    "amr4 was unable to dock because it was dark": "amr4 -docking cause=dark",
    "Robot amr4 failed docking due to a flat battery": "amr4 -docking cause=low_battery",
    "amr4 timed out driving to bay 2": "amr4 -driving place=bay_2 cause=timeout",
    "amr4 gave up the search (thick smoke)": "amr4 -searching cause=thick_smoke",
    "Robot amr4 failed to finish the climb": "amr4 -climbing",
    "amr4: pickup failed, gripper jammed": "amr4 -pickup cause=gripper_jammed",
    "amr4 failed to dock twice": "amr4 -docking; amr4 -docking",
    "amr4 tried to dock but the pad was occupied": "amr4 -docking cause=pad_occupied",
    "amr4 found the lid and failed to lift it": (
        "amr4 +finding target=lid; amr4 -lifting target=lid"
    ),
    "Bay B was swept by amr4 and amr5": "amr4 +sweeping target=B; amr5 +sweeping target=B",
    "amr4's attempt to dock failed": "amr4 -docking",
    "amr4 aborted the mapping task": "amr4 -mapping",
    "amr4 fell while trying to dock": "amr4 -docking cause=fall; amr4 !fall",
    "The plate was dropped by amr4": "amr4 !drop",
    "Lost comms with amr4": "amr4 !link_lost",
    "amr4 scanned bay 2, no issues": "amr4 +scanning target=bay_2",
    "amr4 couldnt dock, no power": "amr4 -docking cause=no_power",
    "amr4 towing failed - hitch not latched": "amr4 -towing cause=hitch_not_latched",
    "amr4 docked at inbound today": "amr4 +docking place=inbound",
    "amr4 failed to frobnicate": "amr4 -frobnicating",
    "amr4 finished the scan with errors": "amr4 ?scanning",
    "amr4 scanned the wrong pallet": "amr4 ?scanning target=wrong_pallet",
    "amr4 failed to dock, wrong charger": "amr4 -docking cause=wrong_charger",
    "amr4 stopped sweeping": "amr4 ?sweeping",
    "amr4 skidded, abandoned the ascent": "amr4 -ascent cause=slip; amr4 !slip",
    "amr4 toppled while crossing the sill": "amr4 -crossing target=sill cause=fall; amr4 !fall",
    "amr4 lost wifi while sweeping": "amr4 ?sweeping; amr4 !link_lost",
    "Robot amr4 crashed": "amr4 !crash",
    "amr4 flipped": "amr4 !fall",
    "amr4 flipped the plate": "amr4 +flipping target=plate",
    "amr4 dropped the plate": "amr4 !drop",
    "amr4 dropped off the plate": "amr4 +dropping_off target=plate",
    "Operator towed amr4 out": "amr4 !intervention",
    "amr4 climbed the stairs of building A": "amr4 +climbing target=building_A_stairs place=A",
    "amr4 climbed the building A stairs": "amr4 +climbing target=building_A_stairs place=A",
}


@pytest.mark.parametrize("line", MEANINGS)
def test_what_a_line_means(line):
    assert summary(read(line)) == MEANINGS[line]


@pytest.mark.parametrize(
    "line",
    [
        "amr4 will dock",
        "amr4 planned to dock",
        "amr4 almost crashed",
        "amr4 did not fall",
        "amr4 has not docked",
        "amr4 looks fine",
        "amr4 docked, not confirmed",
        "amr4 sent to bay 2",
        "amr4 washed the pump and the housing",
        "amr4 tried again",
        "amr4 somersaulted",
        "amr4 is smoking",
        "amr4 started leaking",
        "amr4 inpsected bay 2",
        "amr4 docked and wobbled",
        "amr4 inspects bay 2 next week",
        "Door2 failed to open",
        "D2 opened",
        "Docked, then amr4 left",
        "amr4 docked" + " and docked" * 40,
    ],
)
def test_what_may_mean_something_else_is_skipped(line):
    reports = read_reports([line], "")
    assert (len(reports.skipped), reports.evidence.size, reports.executions.size) == (1, 0, 0)


def test_robots_that_work_together_and_clauses_that_follow_one_another():
    atoms = read(
        "r1 and r2 lifted the beam\nr1 docked, then charged\nr3 sent the map to r1"
    ).evidence
    assert list(atoms.spelled("equal")) == [
        ("r1", "lifting", "r2", "lifting"),
        ("r2", "lifting", "r1", "lifting"),
    ]
    assert list(atoms.spelled("before")) == [("r1", "docking", "r1", "charging")]
    assert list(atoms.spelled("send_process")) == [("r3", "map", "none", "r1")]


def test_a_beginning_and_its_end_are_one_execution():
    reports = read(
        "09:00 r1 started climbing the ramp\n09:01 r2 started mapping area a1\n"
        "09:02 r1 slipped, aborted the climb\n09:03 r2 finished mapping area a2"
    )
    assert summary(reports) == (
        "r1 -climbing target=ramp cause=slip; r2 ?mapping target=a1; "
        "r2 +mapping target=a2; r1 !slip"
    )
    assert reports.executions.rows[["line", "seconds"]][0].tolist() == (1, 120)
    assert reports.executions.context["outcome_word"].values() == ["aborted", "started", "finished"]


def test_amounts():
    reports = read("1970-01-01 01:00 r1 docked in 2 min, battery at 35%\nr1 drove 30 m")
    assert reports.executions.rows[["start", "end", "seconds"]][0].tolist() == (3480, 3600, 120)
    assert summary(reports, ["battery", "measure"]) == (
        "r1 +docking battery=35; r1 +driving measure=30_m"
    )


def test_a_word_is_a_robot_once_it_is_known_to_be():
    lines = "Bruno followed picker2\nBruno dropped the ball"
    known = KnownNames({"Bruno", "picker2"}, {"dropped"})
    assert list(read(lines, known=known).evidence.spelled("target_robot")) == [
        ("Bruno", "following", "picker2")
    ]
    assert summary(read(lines, known=known)).endswith("Bruno +dropping target=ball")
    assert summary(read("Robot Bruno docked\nBruno crashed")) == "Bruno docking; Bruno !crash"


def test_a_rare_verb_is_a_process_once_it_is_known_to_be():
    [skipped] = read_reports(["r1 shucked the corn"], "").skipped
    assert "'@process shucking'" in skipped.cause
    for earlier in ("@process shucking", "r2 failed to shuck", "Robot r2 shucked"):
        assert summary(read(f"{earlier}\nr1 shucked")).endswith("r1 +shucking")
    assert summary(read("r1 shucked", known=KnownNames(processes={"shucking"}))) == "r1 +shucking"


def test_a_known_process_of_two_words_is_pointed_out_and_can_be_declared():
    line, known = "r1 failed cart tow", KnownNames(processes={"cart tow"})
    assert "'@process cart tow'" in read_reports([line], "", known=known).skipped[0].cause
    assert summary(read(f"@process cart tow\n{line}", known=known)) == "r1 -carting_tow"


def test_a_closing_remark_is_kept():
    reports = read("r1 searched room 2, no victims found\nr1 photographed the roof, 12 images")
    assert reports.executions.context["remark"].values() == ["no_victims_found", "12_images"]


def test_things_that_share_a_word_are_different_objects():
    reports = read(
        "Robot r1 opened door 1 in area 1\nRobot r1 mapped building A\nRobot r1 mapped area A\n"
        "Robot r1 opened door 1 of building B\nRobot r1 opened the door on floor 2"
    )
    assert [target for *_, target in reports.evidence.spelled("target")] == [
        "door_1",
        "A",
        "area_A",
        "building_B_door_1",
        "floor_2_door",
    ]
    assert ("door_1", "in", "area_1") in reports.evidence.spelled("spatial")


def test_a_line_with_no_readable_time_leaves_no_trace():
    reports = read_reports(["2024-03-01 r1 failed to open d1", "2024-13-45 r2 opened d2 twice"], "")
    assert summary(reports) == "r1 -opening target=d1"
    assert reports.evidence.names["object"] == ["d1"]


def test_everyday_trees_read_back_the_same():
    lines = [line.partition(" =>")[0] for line in LABELLED.read_text().splitlines()[::3]]
    reports = read_reports([*lines, *MEANINGS], "")
    known = KnownNames(reports.evidence.names["robot"])
    trees = "".join(treebank(reports.statements.values(), known=known)).splitlines()
    assert summary(read_treebank(trees, "", strict=True)) == summary(reports)
