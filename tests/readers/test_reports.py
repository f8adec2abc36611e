import random
import re
from datetime import UTC, datetime
from functools import partial

import pytest
from nltk import Tree
from nltk.corpus.reader import BracketParseCorpusReader

from crewlog.errors import CrewlogWarning, InputError, LimitError
from crewlog.grammar.terms import DeclaredTerm
from crewlog.grammar.treebank import is_treebank
from crewlog.grammar.vocabulary import MAX_WORDS
from crewlog.readers.reports.lines import read_reports, treebank

read_treebank = partial(read_reports, has_trees=True)
MEANINGS = {
    "Robot r1 docked": "process(r1,docking)",
    "Robot spot1 inspected valve v3": "process(spot1,inspecting) target(spot1,inspecting,v3)",
    "Robot r1 failed opening door d2": "-process(r1,opening) target(r1,opening,d2)",
    "Robot r1 failed to pick up can c1 due to low battery": (
        "-process(r1,picking_up) target(r1,picking_up,c1)"
    ),
    "Robot r1 failed to start pump p1": "-process(r1,starting) target(r1,starting,p1)",
    "Robot r1 completed climbing stair s4 in area a2": (
        "+process(r1,climbing) target(r1,climbing,s4) spatial(s4,in,a2)"
    ),
    "Robot r1 successfully landed on pad p1": "+process(r1,landing) location(r1,landing,on,p1)",
    "Robot r1 managed to dock": "+process(r1,docking)",
    "Robot r1 succeeded in docking": "+process(r1,docking)",
    "Robot r1 flew to area a3": "process(r1,flying) destination(r1,flying,a3)",
    "Robot r1 moved from building a to room north": (
        "process(r1,moving) origin(r1,moving,a) destination(r1,moving,north)"
    ),
    "Robot r1 moved from l1_a to wp63": (
        "process(r1,moving) origin(r1,moving,l1_a) destination(r1,moving,wp63)"
    ),
    "Robot r1 returned to the charging station": (
        "process(r1,returning) destination(r1,returning,charging_station)"
    ),
    "Robot r1 held lid l1 of box b1 on top of table t1": (
        "process(r1,holding) target(r1,holding,l1) spatial(l1,of,b1) spatial(b1,on_top_of,t1)"
    ),
    "Robot r3 followed robot r5 along corridor c9": (
        "process(r3,following) target_robot(r3,following,r5) location(r3,following,along,c9)"
    ),
    "Robot r3 sent map m8 of area a5 to robot r1": (
        "process(r3,sending) target(r3,sending,m8) spatial(m8,of,a5) "
        "relative_to(r3,sending,to,r1) send_process(r3,m8,a5,r1)"
    ),
    "Robot r3 failed sending map m8 to robot r1": (
        "-process(r3,sending) target(r3,sending,m8) relative_to(r3,sending,to,r1)"
    ),
    "Robot r1 requested map m1 from robot r2": (
        "process(r1,requesting) target(r1,requesting,m1) relative_to(r1,requesting,from,r2) "
        "request_process(r1,m1,none,r2)"
    ),
    "Robot r1 carried box b1 from robot r2 to robot r3": (
        "process(r1,carrying) target(r1,carrying,b1) relative_to(r1,carrying,from,r2) "
        "relative_to(r1,carrying,to,r3)"
    ),
    "Robot r1 switched off light l1": "process(r1,switching_off) target(r1,switching_off,l1)",
    "Robot r1 turned on pump p1": "process(r1,turning_on) target(r1,turning_on,p1)",
    "Robot r1 switched from moving to building b1 to mapping due to the loss of the map": (
        "switch(r1,moving,mapping,loss_of_map) destination(r1,moving,b1)"
    ),
    "Robot r5 inhibited wifi connection lost while moving": (
        "inhibition(r5,wifi_connection_lost,moving)"
    ),
    "Robot r1 docked after robot r2 failed charging": (
        "process(r1,docking) -process(r2,charging) before(r2,charging,r1,docking) "
        "handover(r2,charging,r1,docking)"
    ),
    "Robot r1 flew equal robot r2 drove meets robot r3 swam": (
        "process(r1,flying) process(r2,driving) process(r3,swimming) equal(r1,flying,r2,driving) "
        "equal(r2,driving,r1,flying) meet(r2,driving,r3,swimming) handover(r2,driving,r3,swimming)"
    ),
}
DOCKED = "(S (APP (RP (RobotNoun Robot) (RobotID r1)) (PP (Process docked))))"


def atoms(reports, kinds=False):
    """The atoms in order, with a sign before an execution whose outcome is marked."""
    evidence = reports.evidence
    return sorted(
        f"{'-+'[outcome > 0] if outcome else ''}{relation}({','.join(args)})"
        for relation, rows in evidence.atoms.items()
        if kinds or relation != "object_kind"
        for args, outcome in zip(evidence.spelled(relation), rows["outcome"].tolist(), strict=True)
    )


def read(text, **options):
    return read_reports(text.split("\n"), "reports.txt", **options)


@pytest.mark.parametrize("statement", MEANINGS)
def test_what_a_statement_means(statement):
    assert atoms(read(statement, strict=True)) == sorted(MEANINGS[statement].split())


@pytest.mark.parametrize(
    ("word", "relation"),
    [
        *[(word, word) for word in ("before", "during", "meet", "overlap", "start", "finish")],
        *[(f"{word}s", word) for word in ("meet", "overlap", "start", "equal")],
        ("finishes", "finish"),
        ("while", "during"),
    ],
)
def test_temporal_operators(word, relation):
    found = atoms(read(f"Robot r1 mapped area a1 {word} the robot r2 docked"))
    assert f"{relation}(r1,mapping,r2,docking)" in found
    assert ("handover(r1,mapping,r2,docking)" in found) == (relation in ("before", "meet"))


def with_articles(text):
    return re.sub(r"(?i)(?<!the )\b(robot|area|door|map|box|valve) (?=\w+\d)", r"the \1 ", text)


@pytest.mark.parametrize(
    "retype",
    [
        str.upper,
        str.lower,
        str.title,
        with_articles,
        lambda text: text.replace(" ", " \t\xa0"),
        lambda text: text.replace(" after", ", after").replace("on top of", "on_top_of"),
        "{}.\r\n".format,
        "  {} !".format,
        "- {}".format,
        "\x1b[1;32m{}\x1b[0m".format,
        "12. {}.".format,
        "{}  # checked".format,
        "[2024-03-01 12:00:03] {}".format,
    ],
)
def test_the_way_it_is_typed_does_not_matter(retype):
    retyped = read_reports(map(retype, MEANINGS), "", strict=True)
    clean = read_reports(MEANINGS, "")
    assert sorted(map(str.lower, atoms(retyped, kinds=True))) == atoms(clean, kinds=True)


@pytest.mark.parametrize(
    "name", ["UGV1", "tinyRobot1", "A", "a", "7", "Atlas", "Alfred", "r-2.b", "робот", "रोबोट"]
)
def test_identifiers_keep_their_spelling(name):
    reports = read(f"Robot {name} followed robot {name} to building B.")
    assert reports.evidence.names["robot"] == [name]
    assert reports.evidence.names["object"] == ["B"]


def test_objects_have_kinds():
    reports = read("Robot r1 put a red box b1 in the Building A")
    assert list(reports.evidence.spelled("object_kind")) == [("b1", "red_box"), ("A", "building")]


def test_rows_are_in_the_order_of_the_file():
    reports = read(
        "# day one\nRobot r2 mapped area a1\n\nRobot r1 docked\n"
        "Robot r3 mapped area a2 before robot r4 docked before robot r5 mapped area a3"
    )
    assert reports.evidence.atoms["process"]["line"].tolist() == [2, 4, 5, 5, 5]
    assert reports.evidence.atoms["process"]["args"][:, 0].tolist() == [0, 1, 2, 3, 4]
    assert reports.evidence.names["robot"] == ["r2", "r1", "r3", "r4", "r5"]
    assert list(reports.statements) == [2, 4, 5]


@pytest.mark.parametrize(
    "noise",
    [
        "Robot r1 almost hit wall w1",
        "Robot r1 grasped no object o1",
        "Robot r1 grasped nothing",
        "Robot r1 failed task t1",
        "Robot r1 succeeded",
        "Robot r1 docked?",
        "Robot r1 reported low battery",
        "Robot r1 docked before robot r2",
        "Robot r1 switched from moving to mapping",
        "Robot r1 switched from moving to mapping due to smoke before robot r2 docked",
        "Robot r1's arm moved",
        "Robot not docked",
        "Robot battery died",
        "The robot has docked",
        "The robot suddenly stopped",
        "The robot got stuck",
        "If robot r1 docked",
        "Door d1 opened",
        "2024-13-45 Robot r1 docked",
        "Robot r\x001 docked",
        "Robot r\ud8001 docked",
        "...",
    ],
)
def test_noise_is_skipped_and_leaves_no_trace(noise):
    reports = read(noise)
    assert [skipped.line for skipped in reports.skipped] == [1]
    assert (atoms(reports), reports.statements) == ([], {})
    assert not any(reports.evidence.names.values())


@pytest.mark.parametrize("mark", ["#", "%", "//"])
def test_comments_are_neither_read_nor_counted(mark):
    assert read(f"{mark} Robot r1 docked")[1:4] == ({}, [], [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("All clear", "expected a robot at the start, found 'All clear'"),
        ("Robot r1 failed", "expected an -ing verb after 'failed', found the end"),
        ("Robot r1 inhibited noise", "'while' after 'noise', found the end"),
        ("Robot r1 docked after robot r2 is up", "an -ing verb after 'is', found 'up'"),
        ("Bruno docked", "a line such as '@name Bruno'"),
        ("r1 could open the door", "'could' does not say whether the robot did it"),
        ("@same pick", "two or more names"),
        ("@thing red box", "expected one of @process, @robot, @object, @name, @preposition"),
        ("@object", "expected terms between commas"),
        ("@name from", "'from' has a meaning in the grammar already"),
    ],
)
def test_strict_reading_names_the_line_and_the_cause(text, cause):
    with pytest.raises(InputError, match=rf"^reports.txt:2: .*{re.escape(cause)}"):
        read(f"Robot r1 docked\n{text}", strict=True)


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-13T14:05:09Z ",
        "2024-03-13 15:05:09+01:00 - ",
        "[2024-03-13 14:05:09.000] ",
        "(2024/03/13 14:05:09) ",
        "2024-03-13 14:05:09\t",
        "2024-03-13 14:05:09;",
        "2024-03-13 14:05:09,",
        "13.03.2024 15:05:09 CET: ",
        "3/13/2024 2:05:09 PM | ",
        "Wed, 13 Mar 2024 14:05:09 GMT ",
        "March 13th, 2024 14:05:09 ",
        "[1710338709.0]: ",
        "1710338709000 ",
    ],
)
def test_a_leading_timestamp_is_the_time_of_each_atom(stamp):
    reports = read(f"{stamp}The robot r1 mapped area a1\nRobot r1 mapped area a2", strict=True)
    moment = datetime(2024, 3, 13, 14, 5, 9, tzinfo=UTC).timestamp()
    for rows in reports.evidence.atoms.values():
        assert rows["time"].tolist() == pytest.approx([moment, float("nan")], abs=1e-3, nan_ok=True)


def test_a_date_that_could_be_two_is_not_guessed():
    text = "01/02/1970 Robot r1 docked"
    with pytest.raises(InputError, match=r"reports.txt:1: .*day-first or month-first"):
        read(text)
    assert read(text, day_first=False).evidence.atoms["process"]["time"].tolist() == [86400]


DECLARING = """@object fire extinguisher, CO2 sensor
@process spot welding, checking tires, zoom in
@robot drone, ground vehicle
@name Big Bird
@preposition astride
Drone Big Bird spot welded fire extinguisher f1 astride co2 sensor s1
Ground vehicle g1 failed to spot weld
Robot r1 failed to check tires
Robot r1 zoomed in camera c1"""


def test_declared_terms():
    reports = read(DECLARING, strict=True)
    assert atoms(reports, kinds=True) == [
        "-process(g1,spot_welding)",
        "-process(r1,checking_tires)",
        "object_kind(c1,camera)",
        "object_kind(f1,fire_extinguisher)",
        "object_kind(s1,co2_sensor)",
        "process(Big_Bird,spot_welding)",
        "process(r1,zooming_in)",
        "spatial(f1,astride,s1)",
        "target(Big_Bird,spot_welding,f1)",
        "target(r1,zooming_in,c1)",
    ]
    later = read_reports(reports.statements.values(), "later", terms=reports.terms)
    assert (atoms(later), later.terms) == (atoms(reports), [])
    assert read("Ground vehicle g1 docked").skipped


def test_a_declared_noun_does_not_capture_a_verb():
    reports = read(
        "Robot r1 charged station s1", terms=[DeclaredTerm("object", "charging station")]
    )
    assert atoms(reports) == ["process(r1,charging)", "target(r1,charging,s1)"]


def test_the_longest_statement_is_read_and_a_longer_one_refused():
    longest = f"Robot r1 inhibited {'noise ' * (MAX_WORDS - 5)}while moving"
    trees = "".join(treebank([longest])).splitlines()
    assert atoms(read_treebank(trees, "", strict=True)) == atoms(read(longest)) != []
    for text in (f"{longest} up", f"Robot {'r' * 10**6} docked", f"@object {'x' * 10**6}"):
        with pytest.raises(LimitError, match="at most"):
            read(text, strict=True)
    with pytest.raises(LimitError, match="nodes"):
        read_treebank(["(S " * 10**5], "", strict=True)


def test_a_treebank_reads_back_the_same():
    stamped = [f"2024-03-01 12:{minute:02} {text}." for minute, text in enumerate(MEANINGS)]
    reports = read_reports([*stamped, *DECLARING.split("\n")], "")
    text = "".join(treebank(reports.statements.values(), reports.terms))
    again = read_treebank(text.replace("# ", "#\xa0").splitlines(), "", strict=True)
    assert is_treebank(text)
    assert not is_treebank("\n".join(stamped))
    assert again.terms == reports.terms
    assert again.evidence.names == reports.evidence.names
    for relation, rows in reports.evidence.atoms.items():
        for field in ("args", "time", "outcome"):
            assert again.evidence.atoms[relation][field].tobytes() == rows[field].tobytes()
    twice = "".join(treebank(again.statements.values(), again.terms))
    assert re.findall(r"(?m)^\(.*", twice) == re.findall(r"(?m)^\(.*", text)


def test_nltk_reads_a_treebank_and_what_nltk_writes_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    text = "".join(treebank(MEANINGS))
    (tmp_path / "team.mrg").write_text(text)
    trees = list(
        BracketParseCorpusReader(str(tmp_path), "team.mrg", comment_char="#").parsed_sents()
    )
    assert trees == [Tree.fromstring(line) for line in text.splitlines()[1::2]]
    written = "\n".join(tree.pformat(margin=40) for tree in trees)
    assert is_treebank(written)
    assert atoms(read_treebank(written.split("\n"), "", strict=True)) == atoms(
        read_reports(MEANINGS, "")
    )


@pytest.mark.parametrize(
    "text",
    [
        f"Robot r1 docked\n{DOCKED}",
        f"Robot r1 docked.\t{DOCKED}",
        f"( {DOCKED} )",
        f"(\n\t{DOCKED}\n)",
        f"(ROOT\n  {DOCKED})",
        f"(S (TTP {DOCKED[3:]})",
        DOCKED.lower(),
    ],
)
def test_layouts_of_a_treebank(text):
    assert is_treebank(text)
    reports = read_treebank(f"{text}\n\n{text}".split("\n"), "", strict=True)
    assert atoms(reports) == ["process(r1,docking)"] * 2


def test_a_tree_needs_no_declared_terms():
    tree = """(S (APP (RP (RobotNoun Drone) (RobotID d1)) (PP (Process spot welded)
        (TP (OP (ObjNoun fire extinguisher) (ObjectID f1))))))"""
    reports = read_treebank(tree.split("\n"), "", strict=True)
    assert atoms(reports) == ["process(d1,spot_welding)", "target(d1,spot_welding,f1)"]
    with pytest.warns(CrewlogWarning, match="left out 'Drone d1"):
        assert list(treebank(reports.statements.values())) == []


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (DOCKED[:-2], "expected 2 more ')' at the end of the tree"),
        (DOCKED + ")", "expected a labelled bracket, found ')'"),
        (DOCKED.replace("(PP", "(VP"), "expected PP over 'docked'"),
        (DOCKED.replace("(RobotID r1)", ""), "expected the robot's identifier after 'Robot'"),
        ("Robot r1 flew\nRobot r1 docked", "expected a bracketed tree after the statement"),
    ],
)
def test_a_broken_tree_costs_only_itself(broken, cause):
    reports = read_treebank([DOCKED, *broken.split("\n"), DOCKED], "")
    assert atoms(reports) == ["process(r1,docking)"] * 2
    [skipped] = reports.skipped
    assert skipped.line == 2
    assert skipped.cause.startswith(cause)


def mutants(texts, seed, count):
    """Texts with a few words dropped, or swapped for others that the parsers know or dread."""
    rng = random.Random(seed)
    split = [re.findall(r"[()]|[^\s()]+", text) for text in texts]
    odd = ["a", "the", "to", "start", "up", "before_", "_", "(", ")", "@", "#", "1.", "ß", "\t(S"]
    pool = [word for words in split for word in words]
    for _ in range(count):
        words = list(rng.choice(split))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(words) + 1)
            words[at : at + rng.randint(0, 1)] = rng.sample(
                rng.choice([pool, odd]), rng.randint(0, 2)
            )
        yield " ".join(words)


@pytest.mark.parametrize(("seed", "count"), [(0, 500)])
def test_any_line_is_admitted_or_skipped_and_its_tree_means_the_same(seed, count):
    lines = [line for line in mutants(MEANINGS, seed, count) if line.strip()[:1] not in "#@"]
    reports = read_reports(lines, "")
    skipped = [skipped.line for skipped in reports.skipped]
    assert sorted([*reports.statements, *skipped]) == list(range(1, len(lines) + 1))
    assert len(reports.statements) > count / 20
    trees = "".join(treebank(reports.statements.values())).splitlines()
    assert atoms(read_treebank(trees, "", strict=True), kinds=True) == atoms(reports, kinds=True)


@pytest.mark.parametrize(("seed", "count"), [(0, 2000)])
def test_any_tree_is_admitted_or_skipped(seed, count):
    trees = "".join(treebank(MEANINGS)).splitlines()[1::2]
    reports = read_treebank(mutants(trees, seed, count), "")
    assert min(len(reports.statements), len(reports.skipped)) > count / 50
    assert all(name for names in reports.evidence.names.values() for name in names)
