import random
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.examples.recycling.plant import PROCESSES, ROBOTS, Teacher, lessons, skills


@pytest.fixture(scope="session")
def chances():
    return skills(np.random.default_rng(0))


@pytest.fixture(scope="session")
def log(chances):
    def make(seed, cases=120):
        """Even robots hand over to even ones, and odd to odd."""
        rng, rows = random.Random(seed), []
        for case in range(cases):
            for step in range(3):
                robot = rng.randrange(case % 2, len(ROBOTS), 2)
                process = rng.randrange(len(PROCESSES))
                rows.append(
                    {
                        "case": f"secret-case-{case}",
                        "robot": ROBOTS[robot],
                        "process": PROCESSES[process],
                        "time": 3 * case + step,
                        "outcome": "success"
                        if rng.random() < chances[robot, process]
                        else "failure",
                    }
                )
        return rows

    return make


@pytest.fixture(scope="session")
def originals(tmp_path_factory, log):
    folder = tmp_path_factory.mktemp("sites")
    for seed, site in enumerate(["north", "south", "west"]):
        teachers = [Teacher("secret-teacher"), Teacher("secret-careless", 0.8 * (seed == 0))]
        with KnowledgeBase(folder / f"{site}.db") as kb:
            kb.learn(log(seed))
            kb.release()  # So that every copy has the same noise.
            shown = lessons(teachers, "sorting", 80, np.random.default_rng(seed))
            kb.imitate(shown, name="sorting", held_out=0)
    return sorted(folder.iterdir())


@pytest.fixture
def copies(originals, tmp_path):
    def make(folder="sites"):
        (tmp_path / folder).mkdir()
        return [shutil.copy(path, tmp_path / folder) for path in originals]

    return make


class Process(subprocess.Popen):
    def wait_for(self, text):
        heard = []
        for line in self.stderr:
            if text in line:
                return
            heard.append(line)
        pytest.fail(f"it ended without saying {text!r}:\n{''.join(heard)}")


@pytest.fixture
def start(tmp_path):
    """Starts a program, which is killed at the end of the test."""
    with ExitStack() as stack:

        def started(*command):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(Process(list(map(str, command)), cwd=tmp_path, **pipes))
            stack.callback(process.kill)
            return process

        yield started


@pytest.fixture
def answers():
    def of(path):
        """Numbers that depend on each kind of shared model."""
        with KnowledgeBase(path) as kb:
            fiber = dict(kb.fiber("handover", "agv1", "lifting", None, "cutting"))
            return np.concatenate(
                [
                    [fiber[robot] for robot in ROBOTS],
                    [kb.success(robot, "cutting") for robot in ROBOTS],
                    kb.policy("sorting").log_chances(np.eye(8)).ravel(),
                ]
            )

    return of
