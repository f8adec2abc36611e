import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from crewlog.cli.main import main


@pytest.fixture
def run(rescue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command, *args: CliRunner().invoke(main, [command, "team.db", *args])


def test_who_and_roles(run, rescue):
    result = run("who", "fly", "--json", "--why")
    [one] = json.loads(result.stdout)
    assert (one["robot"], one["score"]) == ("uav1", rescue.success("uav1", "flying"))
    assert "left out: ugv1 has a long record" in result.stderr
    assert run("who", "map", "--why-not", "ugv1").stdout.startswith("ugv1 is number 3 of 3")
    assert run("roles", "ugv1").stdout.splitlines()[1].startswith("driving")
    assert run("who", "singing").stderr == "Error: no process is called 'singing'\n"


def test_an_allocation_can_be_fed_back(run, rescue, tmp_path):
    (tmp_path / "tasks.csv").write_text("task,process\nscan,mapping\nhaul,driving\n")
    (tmp_path / "old.json").write_text(run("allocate", "tasks.csv", "--json").stdout)
    rescue.tell("busy(uav1)")
    answer = json.loads(run("allocate", "tasks.csv", "--previous", "old.json", "--json").stdout)
    assert [one["robots"] for one in answer["assignments"]] == [["ugv1"], ["UGV2"]]
    assert (answer["moved"], answer["unassigned"]) == (["scan"], [])


def test_a_chart_is_not_written_over_the_tasks(run, tmp_path):
    (tmp_path / "tasks.csv").write_text(tasks := "task,process\nscan,mapping\n")
    assert "is an input" in run("allocate", "tasks.csv", "--gantt", "./tasks.csv").stderr
    assert (tmp_path / "tasks.csv").read_text() == tasks


def test_silent(run, rescue):
    rescue.tell("Robot ugv1 inhibited wifi connection lost while driving")
    answer = json.loads(run("silent", "ugv1", "--doing", "driving", "--json").stdout)
    assert answer["hypotheses"][0]["probability"] == answer["continuing"] > 0.5
    assert "carried on driving" in run("silent", "ugv1", "--doing", "driving").stdout


def test_asking_who_imports_nothing_heavy(rescue):
    code = (
        "import sys, crewlog; crewlog.KnowledgeBase(sys.argv[1]).who('mapping');"
        "print({'scipy', 'numba', 'lark', 'networkx'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, rescue.path], text=True) == "set()\n"
    )


def test_a_small_allocation_from_standard_input_loads_no_heavy_solver(rescue):
    code = (
        "import sys; from crewlog.cli.main import main;"
        "main(['allocate', sys.argv[1], '-'], standalone_mode=False);"
        "print({'highspy', 'numba', 'pyvrp'} & set(sys.modules))"
    )
    tasks = "task,process,deadline\nscan,mapping,60\nhaul,driving,\n"
    lines = subprocess.check_output(
        [sys.executable, "-c", code, rescue.path], input=tasks, text=True
    ).splitlines()
    assert (lines[1].split()[:2], lines[-1]) == (["scan", "uav1"], "set()")
