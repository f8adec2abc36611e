"""Each format of log, and tables of facts."""

import gzip
import json
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pyarrow.parquet
import pytest

from crewlog.errors import InputError, LimitError
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions

ROWS = [
    {"case": "1", "robot": "ugv1", "process": "a & b", "time": "2024-03-01T10:00:00+01:00"},
    {"case": "1", "robot": "Zoë", "process": "moving", "time": "2024-03-01T09:30:00Z"},
    {"case": "2", "robot": "ugv1", "process": "moving", "time": "2024-03-01T11:00:00Z"},
]
XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
<global scope="event"><string key="org:resource" value="UNKNOWN"/></global>
<trace><event>
  <string key="org:resource" value="ugv1"><string key="org:resource" value="nested"/></string>
  <string value="a &amp; b" key="concept:name"/>
  <date key="time:timestamp" value="2024-03-01T10:00:00+01:00"/>
</event><event>
  <string key="org:resource" value="Zoë"/><string key="concept:name" value="moving"/>
  <date key="time:timestamp" value="2024-03-01T09:30:00Z"/>
</event><string key="concept:name" value="1"/></trace>
<trace><event>
  <string key="org:resource" value="ugv1"/><string key="concept:name" value="moving"/>
  <date key="time:timestamp" value="2024-03-01T11:00:00Z"/>
</event></trace></log>"""
FILES = {
    "log.csv": "\n".join(",".join(row) for row in (ROWS[0], *map(dict.values, ROWS))),
    "log.xes": XES,
    "log.jsonl": "\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"version": 2, "events": ROWS}, indent=1),
    "one_after_another.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "nested.jsonl": "\n".join(json.dumps(r | {"robot": {"name": r["robot"]}}) for r in ROWS),
}


def task(number, status, robot="tinyRobot1", fleet="tiny", end=9000):
    return {
        "booking": {"id": f"patrol.dispatch-{number}"},
        "category": "patrol",
        "assigned_to": {"group": fleet, "name": robot},
        "unix_millis_start_time": 1000,
        "unix_millis_finish_time": end,
        "status": status,
    }


def json_lines(*messages):
    return "".join(f"{json.dumps(message)}\n" for message in messages)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_atoms_by_any_name(saved, atoms, name):
    expected = atoms(read_log(ROWS))
    assert expected["handover", "ugv1", "a & b", "Zoë", "moving"] == 1
    content = FILES[name].encode()
    for path in saved(content, name), saved(gzip.compress(content), f"{name.upper()}.gz"):
        assert atoms(read_log(path)) == expected
    assert atoms(read_log(saved(content, "spooled"), name="standard input")) == expected


def test_a_frame_with_typed_columns_gives_them_too(atoms):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(ROWS).astype({"case": int})
    frame["time"] = pandas.to_datetime(frame["time"], utc=True)
    assert atoms(read_log(frame)) == atoms(read_log(ROWS))


@pytest.mark.parametrize(
    ("name", "lines"), [("log.xes", [4, 8, 12]), ("indented.json", [2, 8, 14])]
)
def test_executions_cite_their_lines(evidence, saved, name, lines):
    assert evidence(read_log(saved(FILES[name], name))).atoms["process"]["line"].tolist() == lines


def test_broken_json_lines_are_skipped(saved):
    log = read_log(saved(f'{{"rob\n7\n\n{FILES["log.jsonl"][:-9]}', "log.jsonl"))
    assert log.records == 2
    assert [(line, cause[:11]) for line, cause in log.skipped] == [
        (1, "is not JSON"),
        (2, "is not a JS"),
        (6, "is cut shor"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("a.xes", XES[:-9], InputError, ":15: is not well-formed XML"),
        ("a.xes", "<html/>", InputError, "is not XES"),
        ("a.xes", "<log/>", InputError, "has no rows"),
        ("a.xes", XES.replace("UTF-8", "x-y"), InputError, "cannot be decoded"),
        ("a.xes", '<!DOCTYPE log [<!ENTITY a "b">]><log/>', InputError, "XML entity"),
        ("a.xes", "<log>" + "<a>" * 999, LimitError, "nested at most"),
        ("a.xes", "<log>" + "<event>" * 999, LimitError, "nested at most"),
        ("a.xes", '<log a="' + "x" * 3_000_000, LimitError, "a tag may have at most"),
        ("a.json", '[\n{"robot": "a"},\n{"robot"}]', InputError, ":3: is not JSON"),
        ("a.json", "[" * 100_000, LimitError, "nested too deeply"),
        ("a.jsonl", '{"a":' * 100_000 + "}", InputError, "nested too deeply"),
        ("a.jsonl", '{"a":' + "9" * 9999 + "}", InputError, "too long"),
        ("a.json", "[]", InputError, "has no rows"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_refusals(saved, name, content, error, message):
    with pytest.raises(error, match=message):
        read_log(saved(content, name))


def xes(*events, head=""):
    def written(event):
        return "".join(f'<string key="{key}" value="{value}"/>' for key, value in event.items())

    rows = "\n".join(f"<event>{written({'org:resource': 'r1', **e})}</event>" for e in events)
    return f"<log>{head}<trace>{rows}</trace></log>"


@pytest.mark.parametrize(
    ("classifiers", "process"),
    [
        ({}, "e1"),
        ({"Step": "Step"}, "weld"),
        ({"Resource": "Resource", "By tool": "'Tool Id'", "Activity": "Step"}, "weld"),
        ({"Activity": "Step 'Tool Id' lifecycle:transition"}, "weld t2"),
        ({"Activity": "Absent"}, "e1"),
        ({"Resource classifier": "org:resource"}, "e1"),
    ],
)
def test_the_classifier_names_an_xes_process_or_else_the_standard_key(saved, classifiers, process):
    head = "".join(f'<classifier name="{n}" keys="{keys}"/>' for n, keys in classifiers.items())
    event = {"concept:name": "e1", "Step": "weld", "Tool Id": "t2", "process": "Assembly"}
    log = read_log(saved(xes(event, head=head), "a.xes"))
    assert log.content.processes == [process]
    assert "to use 'process', say --process" in log.notes[0]


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("Closed.Completed.Success", 1),
        ("Closed.Completed.Failed", -1),
        ("Closed.Cancelled.Error", -1),
        ("Closed.Cancelled.Obsolete", 2),
    ],
)
def test_bpaf_states_are_one_execution(saved, ending, outcome):
    states = ["Open.NotRunning.Ready", "Open.Running.InProgress", "Open.Running.Suspended"]
    events = [
        {"concept:name": "weld", "lifecycle:state": state, "time:timestamp": time}
        for time, state in enumerate([*states, "Open.Running.InProgress", ending])
    ]
    rows = read_log(saved(xes(*events), "a.xes")).content.rows
    assert rows[["seconds", "outcome"]].tolist() == [(3, outcome)]


def typed_rows():
    return [{**row, "time": datetime.fromisoformat(row["time"]).astimezone(UTC)} for row in ROWS]


def test_parquet_keeps_its_types(tmp_path, atoms):
    rows = [
        row
        | {"robot": {"name": row["robot"]}, "load": load, "took": timedelta(0, 2), "raw": b"\xff"}
        for row, load in zip(typed_rows(), [1.5, None, float("nan")], strict=True)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "log", row_group_size=2)
    log = read_log(tmp_path / "log")
    assert atoms(log) == atoms(read_log(ROWS))
    assert log.content.rows["start"].tolist() == read_log(ROWS).content.rows["start"].tolist()
    context = {key: column.values() for key, column in log.content.context.items()}
    assert (context["load"], context["took"][0], context["raw"][0]) == ([1.5, None, None], 2, "ff")


def test_a_workbook_is_read_from_the_sheet_that_holds_the_log(tmp_path, atoms):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Notes"])
    sheet, path = book.create_sheet("March"), tmp_path / "log.xlsx"
    for row in [[], ["Shift log"], list(ROWS[0])]:
        sheet.append([None, *row])
    for row in typed_rows():
        sheet.append(
            [None, int(row["case"]), row["robot"], row["process"], row["time"].replace(tzinfo=None)]
        )
    sheet.merge_cells("B4:B5")
    book.save(path)
    log = read_log(path)
    assert atoms(log) == atoms(read_log(ROWS))
    assert log.content.rows["line"].tolist() == [4, 5, 6]
    assert log.notes == ["read the sheet 'March' and not 'Sheet'; see --sheet"]
    assert read_log(path, LogOptions(sheet="March")).notes == []
    with pytest.raises(InputError, match="no sheet 'April' among 'Sheet', 'March'"):
        read_log(path, LogOptions(sheet="April"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.xlsx", b"PK\3\4broken", "not a workbook"), ("a", b"PAR1\x15broken", "not a Parquet file")],
)
def test_damaged_binary_tables_are_named(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(content, name))


def test_a_guessed_code_page_is_named_and_can_be_set(saved):
    path = saved("robot,process\nŁukasz,welding\n".encode("cp1250"))
    [note] = read_log(path).notes
    assert "'£ukasz'" in note
    assert "--encoding" in note
    log = read_log(path, LogOptions(encoding="cp1250"))
    assert (log.content.robots, log.notes) == (["Łukasz"], [])
    for encoding, message in (
        ("utf-8", "no text in the file's encoding"),
        ("rot13", "no encoding is called"),
    ):
        with pytest.raises(InputError, match=message):
            read_log(path, LogOptions(encoding=encoding))


@pytest.mark.parametrize("last", [b"b,wel", b'b,x,"slipped, an', b"b", "Zoë".encode()[:-1]])
def test_a_row_caught_half_written_is_skipped(saved, last):
    log = read_log(saved("robot,process,cause\nZoë,welding,\n".encode() + last))
    assert log.records == 1
    assert log.skipped == [(3, "is cut short, as if it was still being written")]


def test_an_empty_last_row_costs_no_other(saved):
    assert read_log(saved("robot,process,cause\na,x,\nb,y,\n,")).records == 2


def test_a_header_declares_a_relation(saved):
    path = saved("Robot 1,Payload,Robot 2\nUGV1,Box,uav\nuav,box,ugv1\nuav,,uav\n")
    log = read_log(path, LogOptions(relation="passed"))
    assert log.content.sorts == {"passed": ("robot", "payload", "robot")}
    assert list(log.content.spelled("passed")) == [("UGV1", "Box", "uav"), ("uav", "box", "ugv1")]
    assert log.skipped == [(4, "names no Payload")]


def test_a_declared_relation_finds_its_columns(saved):
    path = saved("day;payload;agent\nMon;box;a\nSun;bag;b\n")
    options = LogOptions(relation="carried", leave_out=["day=sun"])
    log = read_log(path, options, signatures={"carried": ("robot", "payload")})
    assert list(log.content.spelled("carried")) == [("a", "box")]
    with pytest.raises(InputError, match="lacks place among 'day'"):
        read_log(path, options, signatures={"carried": ("robot", "place")})


@pytest.mark.parametrize(
    ("relation", "message"),
    [("Two words", "lower case"), ("equal", "another name"), ("seen", "is the header missing")],
)
def test_unusable_relations_are_refused(relation, message):
    with pytest.raises(InputError, match=message):
        read_log([{"robot": "a", "12": "b"}], LogOptions(relation=relation))


@pytest.mark.parametrize("name", [*FILES, "rmf.jsonl"])
def test_a_mangled_file_is_read_or_refused_and_nothing_else(evidence, saved, name):
    rng = random.Random(name)
    whole = FILES.get(name, json_lines(task(1, "completed"), task(2, "failed"))).encode()
    scraps = [b"", b"\n", b'"', b",", b"\0", b"\xff", b"[", b"{}", b"<", b"9" * 20, b"null", b"-"]
    read = 0
    for _ in range(80):
        at = rng.randrange(len(whole))
        mangled = whole[:at] + rng.choice(scraps) + whole[at + rng.randrange(4) :]
        with suppress(InputError):
            log = read_log(saved(mangled, name))
            read += 1
            assert log.records == len(list(evidence(log).spelled("process"))) <= 3
    assert read
