"""Every command and method through each interface, on small inputs and on larger ones.

Python and Prolog are timed on an open KB, the REPL as one round trip over a pipe, and the command
line as a whole process, beside a process that only imports numpy.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import DATA, duration, median_seconds, table, timed

from crewlog import KnowledgeBase
from crewlog.examples.rescue.story import play
from crewlog.federation.local import federate
from crewlog.imitation.controllers import library
from crewlog.prolog.terms import quote

CREWLOG = Path(sys.executable).with_name("crewlog")
# An installed package has its bytecode compiled.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
LOGS = DATA / "logs"


class Job(NamedTuple):
    name: str
    python: Callable[[], object] | None = None
    goal: str | None = None
    command: tuple[str, ...] = ()
    slow: bool = False
    """Timed once, not as a median."""


def run(*command):
    subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True)


def importing_numpy():
    return median_seconds(partial(run, sys.executable, "-c", "import numpy"), 15)


def measured(kb, jobs, floor):
    arguments = [CREWLOG, "repl", kb.path, "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(arguments, env=ENVIRONMENT, **pipes) as repl:

        def through_repl(goal):
            print(goal, file=repl.stdin)
            if (reply := repl.stdout.readline())[0] != "[":
                raise RuntimeError(reply)

        for name, python, goal, command, slow in jobs:
            seconds = (lambda work: timed(work)[1]) if slow else partial(median_seconds, repeats=3)
            whole = command and seconds(partial(run, CREWLOG, command[0], kb.path, *command[1:]))
            yield (
                name,
                duration(seconds(python)) if python else "",
                duration(seconds(partial(kb.query, goal))) if goal else "",
                duration(seconds(partial(through_repl, goal))) if goal else "",
                f"{duration(whole)} ({whole / floor:.1f}x)" if whole else "",
            )


def compare(title, kb, jobs):
    floor = importing_numpy()
    header = ["", "Python", "Prolog", "REPL", f"CLI (`import numpy`: {duration(floor)})"]
    table(title, header, measured(kb, jobs, floor))


def team_jobs(kb):
    [busiest] = kb.query("best(N, count(process(R, P), N))", limit=1)
    robot, process = busiest["R"], busiest["P"]
    r, p = quote(robot), quote(process)
    tasks = [{"task": n, "process": a["P"]} for n, a in enumerate(kb.query("sort_of(P, process)"))]
    write_csv("tasks.csv", tasks)
    fiber, top = (
        f"fiber(handover({r}, {p}, _, {p}), F)",
        "limit(10, score(handover(A, B, C, D), S))",
    )
    fact = f"process({r}, {p})"
    return [
        Job("count", partial(kb.count, "process", robot, process), f"count({fact}, N)"),
        Job("score", partial(kb.score, "process", robot, process), f"score({fact}, S)"),
        Job("fiber", partial(kb.fiber, "handover", robot, process, None, process), fiber),
        Job("top 10, four unbound", lambda: list(kb.solutions(top)), top, ("query", top)),
        Job("why", partial(kb.why, fact), f"why({fact}, W)", ("query", fact, "--why")),
        Job("who", partial(kb.who, process), f"eligible(R, {p})", ("who", process)),
        Job(
            "who, with reasons", partial(kb.who, process, why=True), None, ("who", process, "--why")
        ),
        Job("why not", partial(kb.why_not, robot, process), f"ineligible({r}, {p}, O)"),
        Job("roles", partial(kb.roles, robot), f"eligible({r}, P)", ("roles", robot)),
        Job("allocate", partial(kb.allocate, tasks), None, ("allocate", "tasks.csv")),
        Job("pddl", kb.pddl, None, ("export", "--format", "pddl")),
        Job("info", kb.info, None, ("info",)),
        Job("export", kb.export, None, ("export",), slow=True),
        Job("tell", partial(kb.tell, fact), None, ("tell", fact)),
        Job("tell, then who", lambda: (kb.tell(fact), kb.who(process))),
        Job("tell, then forget state", lambda: (kb.tell(f"busy({r})"), kb.forget(f"busy({r})"))),
        Job("refit", kb.learn, None, ("learn",), slow=True),
    ]


def judging_jobs(kb):
    return [
        Job("evaluate", kb.evaluate, None, ("evaluate",), slow=True),
        Job("report", kb.report, None, ("report", "-o", "report.html"), slow=True),
    ]


def write_csv(path, rows):
    with Path(path).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def tenfold(log, *columns):
    """The log ten times over, each copy with cases and robots of its own."""
    with log.open() as stream:
        rows = list(csv.DictReader(stream))
    copies = [row | {c: f"{row[c]}-{n}" for c in columns} for n in range(10) for row in rows]
    return Path(write_csv(f"{log.stem}-x10.csv", copies))


def on_the_demo():
    play(Path("demo.db"), lambda _: None)
    floor = importing_numpy()
    commands = [(CREWLOG, "--help"), (CREWLOG, "who", "demo.db", "grasping"), (CREWLOG, "demo")]
    times = [median_seconds(partial(run, *c), 1 if c[1] == "demo" else 15) for c in commands]
    table(
        "Start-up",
        ["Whole process", "Time", f"Against `import numpy` ({duration(floor)})"],
        [
            (f"`crewlog {' '.join(command[1:])}`", duration(seconds), f"{seconds / floor:.1f}x")
            for command, seconds in zip(commands, times, strict=True)
        ],
    )
    with KnowledgeBase("demo.db") as kb:
        silent = ("silent", "ugv2", "--doing", "moving")
        own = [
            Job("success", partial(kb.success, "ugv1", "climbing"), "success(ugv1, climbing, P)"),
            Job("silent", partial(kb.silent, "ugv2", "moving"), None, silent),
            Job("explore", kb.explore, None, ("explore",)),
        ]
        compare("The demo (simulated)", kb, own + team_jobs(kb) + judging_jobs(kb))


def on_a_log(log, judged=False):
    with KnowledgeBase(f"{log.name}.db") as kb:
        learned, seconds = timed(partial(kb.learn, log))
        size = f"{learned.sources[0].records:,} executions by {learned.robots} robots"
        jobs = team_jobs(kb) + (judging_jobs(kb) if judged else [])
        compare(f"{log.name}: {size}, learned in {duration(seconds)}", kb, jobs)


def on_a_simulated_site(scale):
    """A grid map and a watched team, of `scale` times the usual size."""
    rng, side = np.random.default_rng(scale), round((100 * scale) ** 0.5)
    edges = [
        {"from": f"p{x}_{y}", "to": f"p{x + dx}_{y + dy}", "cost": rng.uniform(1, 9), "two_way": 1}
        for x, y in np.ndindex(side, side)
        for dx, dy in ((0, 1), (1, 0))
    ]
    positions = []
    for episode in range(4 * scale):
        team, visitor = rng.uniform(-1, 1, (4, 2)), rng.uniform(-1, 1, (1, 2))
        behaviour = "cyclic_pursuit" if visitor[0, 0] > 0 else "circle_formation"
        for tick in range(100):
            agents = [*rng.normal(team, 0.01), *visitor]
            for name, (x, y) in zip("abcdv", agents, strict=True):
                role = "environment" if name == "v" else "robot"
                where = {"robot": name, "role": role, "x": x, "y": y}
                positions.append({"episode": episode, "time": tick / 10, **where})
            team += 0.1 * library()[behaviour if tick < 70 else "leader_follower"](team, visitor)
    write_csv("positions.csv", positions)

    def together():
        sites = [shutil.copy(kb.path, f"site{n}.db") for n in range(2)]
        federate([KnowledgeBase(site) for site in sites])

    with KnowledgeBase(f"site-{scale}.db") as kb:
        kb.learn(write_csv("grid.csv", edges))
        kb.tell("at(a, p0_0). at(b, p0_0). at(c, p5_5).")
        state, values = [0.3, 0.1], ("0.3", "0.1")
        correct = partial(kb.correct, "guard", state, "cyclic_pursuit")
        jobs = [
            Job("route", None, f"route(a, p0_0, p{side}_{side - 1}, Path, Cost)"),
            Job("graph", kb.graph),
            Job("explore", kb.explore, None, ("explore",), slow=True),
            Job("new mission", kb.new_mission, None, ("mission",)),
            Job(
                "observe",
                partial(kb.observe, "positions.csv"),
                None,
                ("observe", "positions.csv"),
                True,
            ),
            Job("segments", kb.segments, None, ("segments",)),
            Job(
                "imitate",
                partial(kb.imitate, name="guard"),
                None,
                ("imitate", "--name", "guard"),
                True,
            ),
            Job("policies", kb.policies, None, ("policies",)),
            Job(
                "decide",
                partial(kb.decide, "guard", state),
                f"policy(guard, {state}, B, P)",
                ("decide", "guard", *values),
            ),
            Job("doubts", partial(kb.doubts, "guard"), None, ("doubts", "guard")),
            Job("correct", correct, None, ("correct", "guard", "cyclic_pursuit", *values), True),
            Job("federate, two sites", together, slow=True),
        ]
        size = f"{len(kb.graph()):,} places and {len(positions):,} positions"
        compare(f"A simulated site: {size}", kb, jobs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        on_the_demo()
        on_a_log(LOGS / "Production.csv", judged=True)
        on_a_log(
            tenfold(LOGS / "Production.csv", "Case ID", "Resource", "org:resource"), judged=True
        )
        on_a_log(LOGS / "tale_agriculture.csv")
        on_a_log(tenfold(LOGS / "tale_agriculture.csv", "casename", "robot"))
        on_a_log(LOGS / "bpic2012.xes.gz")
        for scale in (1, 10):
            on_a_simulated_site(scale)
