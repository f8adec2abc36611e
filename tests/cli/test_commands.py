import json
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner

from crewlog.cli.main import main

CREWLOG = str(Path(sys.executable).with_name("crewlog"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("Robot r1 completed lifting box b1\nNothing to add\n")
    return lambda *args, **how: CliRunner().invoke(main, args, catch_exceptions=False, **how)


def test_answers_go_to_stdout_and_remarks_to_stderr(run):
    result = run("learn", "team.db", "a.txt", "--json")
    assert json.loads(result.stdout)["sources"][0]["records"] == 1
    assert result.stderr.startswith("a.txt:2: skipped")


def test_learn_reads_standard_input_and_named_columns(run):
    log = "Who;What\nr1;lift\nStart;Start\n"
    options = ["--robot", "Who", "--process", "What", "--leave-out", "What=Start"]
    assert run("learn", "team.db", "-", *options, input=log).exit_code == 0
    assert json.loads(run("query", "team.db", "process(R, _)", "--json").stdout) == [{"R": "r1"}]


@pytest.mark.parametrize(
    "args",
    [
        ("info",),
        ("query", "true"),
        ("who", "lifting"),
        ("export",),
        ("forget", "a.txt"),
        ("learn",),
        ("learn", "missing.csv"),
        ("tell", "nonsense"),
    ],
)
def test_a_command_that_fails_creates_no_file(run, args):
    result = run(args[0], "typo.db", *args[1:])
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ")
    assert [path.name for path in Path().iterdir()] == ["a.txt"]


def test_a_demo_that_cannot_run_keeps_no_file(run, monkeypatch):
    monkeypatch.setattr("crewlog.prolog.clauses.MAX_CLAUSE_CHARACTERS", 10)
    assert run("demo", "--keep", "demo.db").exit_code == 1
    assert not Path("demo.db").exists()


def test_output_never_lands_on_a_kb(run):
    run("learn", "team.db", "a.txt")
    assert run("export", "team.db", "-o", "team.db").exit_code == 1
    assert "process(robot, process)" in run("info", "team.db").stdout


def test_a_csv_file_gets_a_table(run):
    run("learn", "team.db", "a.txt")
    run("export", "team.db", "-o", "out.CSV")
    assert Path("out.CSV").read_text() == run("export", "team.db", "--format", "csv").stdout


def test_learn_draws_a_bar_on_a_terminal_only(run):
    assert "%" not in run("learn", "piped.db", "a.txt").output
    screen = pexpect.run(f"{CREWLOG} learn team.db a.txt", encoding="utf-8", timeout=120)
    assert "100%" in screen
    assert "a.txt: 1 statement, 1 skipped" in screen


def modules_imported(*args):
    command = [sys.executable, "-X", "importtime", CREWLOG, *args]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_help_and_questions_import_nothing_heavy(run):
    run("learn", "team.db", "a.txt")
    assert "numpy" not in modules_imported("--help")
    heavy = {"numba", "tensorly", "scipy", "networkx", "lark", "jax"}
    assert not heavy & modules_imported("query", "team.db", "score(process(R, lifting), S)")
    assert not heavy & modules_imported("who", "team.db", "lifting")


def test_the_shell_completes_commands():
    asked = {"_CREWLOG_COMPLETE": "bash_complete", "COMP_WORDS": "crewlog lea", "COMP_CWORD": "1"}
    assert subprocess.check_output([CREWLOG], env=asked, text=True) == "plain,learn\n"
