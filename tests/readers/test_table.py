import csv
import io
import random
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewlog.errors import InputError, LimitError
from crewlog.readers.logs.formats import read_log
from crewlog.readers.tables import text
from crewlog.readers.tables.files import read_table
from crewlog.readers.tables.table import write_csv

WANTED = {"robot": ["robot", "agent id"], "process": ["process"]}
CLEAN = "robot,process,cost\nNA,picking up,1\nugv2,moving,2\n"
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("1", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "declared": "sep=^\n" + CLEAN.replace(",", "^"),
    "title": "Shift log, hall 2\n\n" + CLEAN,
    "padded title": "Shift log,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "last separator": CLEAN.replace("1\n", "1,\n"),
    "last separators": CLEAN.replace("\n", ",\n").replace("cost,", "cost"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "short row": CLEAN.replace(",2", ""),
    "joined": CLEAN.replace("ugv2", "robot,process,cost\nugv2"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "coloured": CLEAN.replace("ugv2", "\x1b[31mugv2\x1b[0m"),
}


def pairs(table):
    return [(row["robot"], row["process"]) for _, row in table.rows()]


@pytest.mark.parametrize("wanted", [WANTED, {}], ids=["wanted", "any"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(saved, form, wanted):
    table = read_table(saved(SAVED_AS[form]), wanted, others=True)
    assert pairs(table) == [("NA", "picking up"), ("ugv2", "moving")]


def test_headings_are_found_in_any_spelling(saved):
    table = read_table(saved("PROCESS   Agent_ID\nmoving   ugv1\n"), WANTED)
    assert pairs(table) == [("ugv1", "moving")]


def test_a_row_with_a_remark_is_not_taken_for_the_header(saved):
    table = read_table(saved("robot,process,\na,x,\nb,y,see above\n"), {}, others=True)
    assert pairs(table) == [("a", "x"), ("b", "y")]


def test_lines_count_titles_gaps_and_breaks_in_cells(saved):
    table = read_table(saved('Title\nrobot,process\na,"x\ny"\n\nb,z\n'), WANTED)
    assert list(table.lines) == [3, 6]


def test_a_file_of_numbers_may_have_no_header(saved):
    table = read_table(saved("1.5,2,left\n1.5,2,left\n"), {"y": ["3"]}, others=True, headless=True)
    assert list(table.rows()) == [(line, {"y": "left", "1": "1.5", "2": "2"}) for line in (1, 2)]
    titled = read_table(saved("Report,,\n,,\n1.5,2,left\n3,4,up\n"), {}, headless=True)
    assert (titled.header, list(titled.lines)) == (["1", "2", "3"], [3, 4])
    assert read_table(saved("0,1,y\n5,6,left\n"), {}, headless=True).header == ["0", "1", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("robot,job\na,b\n", "no process column: expected 'process', found 'robot', 'job'"),
        ("robot,robot,process\n", ":1: two columns are called 'robot'"),
        ("robot,process\na,b\na,b,c\n", ":3: has 3 cells under 2 headings"),
        ('robot,process\na,"b\nc,d\n', ":2: has a quote that is left open"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), WANTED, required=WANTED)


def test_a_huge_row_is_refused(saved):
    with pytest.raises(InputError, match=":2: is longer than the 1,048,576 bytes"):
        read_table(saved("robot,process\na," + "b" * 3_000_000 + "\n"), WANTED)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_rows_may_be_short_padded_or_over_several_lines_and_blocks(saved, monkeypatch, ending):
    rows = 'robot,process\na,"x\n\ny"\nb,z,\nc\n\nd,"p,q"\ne, "r,s" \nf,5" nail'
    path, cells = saved(rows.replace("\n", ending)), ["x\n\ny", "z", "", "p,q", "r,s", '5" nail']
    for size in (1, 14, 20, 30, 1000):
        monkeypatch.setattr(text, "RUN", size)
        table = read_table(path, WANTED)
        assert pairs(table) == list(zip("abcdef", cells, strict=True))
        assert list(table.lines) == [2, 5, 6, 8, 9, 10]


def test_a_long_file_gives_what_the_csv_module_does(saved, monkeypatch):
    monkeypatch.setattr(text, "RUN", 4000)
    rng, stream = random.Random(0), io.StringIO()
    odd = ["", " a ", "é", "'=1", "x,y", 'a "b"', "two\nlines"]
    rows = [
        (rng.choice(odd if rng.random() < 0.003 else "abc"), f"step {number}")
        for number in range(9000)
    ]
    csv.writer(stream).writerows([WANTED, *rows[:5000], WANTED, [], *rows[5000:]])
    table = read_table(saved(stream.getvalue()), WANTED)
    expected = [(robot.strip().lstrip("'"), step) for robot, step in rows]
    assert pairs(table) == expected
    assert table.columns["robot"].cells.distinct[0] == list(dict(expected))
    assert table.lines[-1] == stream.getvalue().count("\n")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %I:%M:%S %p"])
def test_a_log_of_many_blocks_gives_what_one_block_does(saved, monkeypatch, spelling):
    first = datetime(2024, 3, 13)
    rows = (
        f"r{n % 7},x,{first + timedelta(0, 97 * n):{spelling}},{n / 8},{n:05},{n % 3}"
        for n in range(1500)
    )
    path = saved("\n".join(["robot,process,start,load,serial,bay", *rows, "r1,x,,,,"]))
    whole = read_log(path).content
    monkeypatch.setattr(text, "RUN", 4000)
    in_blocks = read_log(path).content
    assert in_blocks.rows.tobytes() == whole.rows.tobytes()
    assert whole.rows["start"][1499] - whole.rows["start"][0] == 97 * 1499
    values = {key: column.values()[-2:] for key, column in in_blocks.context.items()}
    assert values == {"load": [1499 / 8, None], "serial": ["01499", None], "bay": [2, None]}


def test_reading_imports_no_pandas_and_survives_a_fork(saved):
    program = """
import os, sys
from crewlog.readers.logs.formats import read_log
read_log(sys.argv[1])
if not os.fork():
    os._exit(read_log(sys.argv[1]).records // 5)
print(os.waitstatus_to_exitcode(os.wait()[1]), "pandas" in sys.modules)
"""
    path = saved("robot,process,date,start,end,load\na,x,14.03.2024,9:00,9:05,3\n" * 500)
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, timeout=60)
    assert result.stdout.split() == [b"100", b"False"]


def test_dicts_may_differ_in_their_keys():
    rows = [{"robot": "a"}] * 600 + [{"Robot": 7.0, "process": "x"}, {"robot": None}]
    assert pairs(read_table(rows, WANTED))[599:] == [("a", ""), ("7", "x"), ("", "")]


def test_rows_that_each_have_a_key_of_their_own_are_refused_early():
    rows = iter([{"robot": "a", f"key{number}": 1} for number in range(4000)])
    with pytest.raises(LimitError, match="at most 2,048 different keys"):
        read_table(rows, WANTED)
    assert next(rows, None)


def test_a_wide_table_may_be_quoted(saved):
    rows = (",".join(f'"{mark}{number}"' for number in range(1200)) for mark in "hv")
    assert (
        read_table(saved("\n".join(rows)), {"last": ["h1199"]}).columns["last"].texts[0] == "v1199"
    )


def test_a_frame_is_read_with_its_gaps():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"Agent ID": [1, None], "process": ["NA", pandas.NA]})
    assert pairs(read_table(frame, WANTED)) == [("1", "NA"), ("", "")]


@pytest.mark.parametrize("source", [{"robot": ["a"]}, 7, [["a", "b"]]])
def test_other_objects_are_refused(source):
    with pytest.raises(InputError, match=r"expected a path|a row maps column names"):
        read_table(source, WANTED)


def test_written_text_is_never_a_formula():
    stream = io.StringIO()
    write_csv(stream, ["=a", "b"], [["+1", -1], ["\t@x", "a\r=b"]])
    cells = list(csv.reader(io.StringIO(stream.getvalue())))
    assert cells == [["'=a", "b"], ["'+1", "-1"], ["'\t@x", "a\n=b"]]


def test_written_names_read_back(saved):
    names, stream = [("=1+1", "'=x"), ("'tis", "-")], io.StringIO()
    write_csv(stream, ["robot", "process"], names)
    assert pairs(read_table(saved(stream.getvalue()), WANTED)) == names


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(*[st.text("ab,;\t|\"'\\\n é具").map("x{}x".format)] * 2), max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_names_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows([("robot", "process"), *rows])
    assert pairs(read_table(path, WANTED)) == rows
