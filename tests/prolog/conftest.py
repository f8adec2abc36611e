import subprocess
import sys
import textwrap

import pytest

from crewlog import KnowledgeBase

REPORTS = """\
robot,process,outcome
UGV1,grasping,success
UGV1,grasping,success
UGV1,moving,success
ugv2,grasping,failure
ugv2,moving,success
Tiny Robot,moving,success
uav1,flying,success
"""
PARTNERS = """\
equal('UGV1', grasping, ugv2, grasping).
equal('UGV1', moving, 'Tiny Robot', moving).
"""


@pytest.fixture(scope="session")
def team_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (folder / "log.csv").write_text(REPORTS)
    (folder / "partners.pl").write_text(PARTNERS)
    with KnowledgeBase(folder / "team.db") as kb:
        kb.learn(folder / "log.csv", folder / "partners.pl")
    return folder / "team.db"


@pytest.fixture
def path(team_file, tmp_path):
    """A KB file of four robots, for this test alone."""
    copy = tmp_path / "team.db"
    copy.write_bytes(team_file.read_bytes())
    return copy


@pytest.fixture
def kb(path):
    with KnowledgeBase(path) as opened:
        yield opened


@pytest.fixture
def values(kb):
    """The value of the only variable in each answer to a goal."""
    return lambda goal, **given: [v for answer in kb.query(goal, **given) for v in answer.values()]


@pytest.fixture
def host(tmp_path):
    """Runs a script as a program that embeds crewlog. It must end well and quietly."""

    def run(script, *args, env=None):
        file = tmp_path / "host.py"
        file.write_text(f"from crewlog import *\n{textwrap.dedent(script)}")
        done = subprocess.run(
            [sys.executable, "-W", "ignore::DeprecationWarning", file, *args],
            capture_output=True,
            text=True,
            env=env,
            timeout=120,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run
