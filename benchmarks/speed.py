"""Every command, method, predicate and route, when nothing is cached, at two sizes.

python benchmarks/speed.py [start] [log] [tenfold_log] [site] [tenfold_site]
"""

import asyncio
import csv
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import DATA, chosen, duration, median_seconds, table, timed

from crewlog import KnowledgeBase
from crewlog.imitation.controllers import library
from crewlog.prolog.terms import quote
from crewlog.service.operations import OPERATIONS
from service import Client, serving

# An installed package has its bytecode compiled.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
CREWLOG = [sys.executable, "-m", "crewlog"]
PRODUCTION = DATA / "logs" / "Production.csv"


class Job(NamedTuple):
    name: str
    method: str = ""
    arguments: dict = {}  # noqa: RUF012
    goal: str = ""
    command: tuple[str, ...] = ()
    slow: bool = False
    """It fits or searches, so it is timed once in Python and once as a command."""


def run(*command):
    subprocess.run(command, capture_output=True, check=True)


@contextmanager
def repl_on(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*CREWLOG, "repl", path, "--json"], **pipes) as repl:

        def ask(goal):
            print(goal, file=repl.stdin)
            if (reply := repl.stdout.readline())[0] != "[":
                raise RuntimeError(reply)

        yield ask


def measured(path, jobs, change):
    with repl_on(path) as repl, serving(path) as (port, _), asyncio.Runner() as loop:
        for name, method, arguments, goal, command, slow in jobs:
            with KnowledgeBase(path, auto_refit=False) as kb:

                def after_a_change(work, kb=kb):
                    work()
                    return duration(
                        statistics.median(change(kb) and timed(work)[1] for _ in range(3))
                    )

                python = (
                    partial(getattr(kb, method), **arguments) if method else partial(kb.query, goal)
                )
                row = [name, duration(timed(python)[1]), "", "", "", "", "", ""]
                if not slow:
                    row[2:4] = after_a_change(python), duration(median_seconds(python, 3))
                if goal:
                    row[4:6] = (after_a_change(partial(ask, goal)) for ask in (kb.query, repl))
                if method in OPERATIONS and not slow:
                    # A new connection, since the service closes one that is idle for long.
                    call = partial(Client(port).call, method, arguments)
                    row[6] = after_a_change(lambda call=call: loop.run(call()))
            if command:
                whole = partial(run, *CREWLOG, command[0], path, *command[1:])
                row[7] = duration(min(timed(whole)[1] for _ in range(1 if slow else 2)))
            yield row


def compare(title, path, jobs, change):
    header = ["", "First call", "After a change", "Again", "Prolog", "REPL", "HTTP", "Command"]
    table(title, header, measured(path, jobs, change))


def team_jobs(kb):
    [busiest] = kb.query("best(N, count(process(R, P), N))", limit=1)
    pair = {"robot": busiest["R"], "process": busiest["P"]}
    robot, process = pair.values()
    r, p = quote(robot), quote(process)
    processes = kb.query("sort_of(P, process)")
    tasks = [{"task": f"t{n}", "process": answer["P"]} for n, answer in enumerate(processes)]
    write_csv("tasks.csv", tasks)
    fact, top = f"process({r}, {p})", "limit(10, score(handover(A, B, C, D), S))"
    before = f"limit(10, (execution(E, {r}, _), outcome(E, failed), previous(E, B)))"
    who, given = {"process": process}, {"process": process, "given": {"report_type": "D"}}
    kb.tell(f"two_steps :- attempt(_, {p}), attempt(_, {quote(tasks[0]['process'])}, [try=2]).")
    guess = f"likely(handover({r}, {p}, R, {p}))"
    mission = {"goal": "two_steps"}
    failures = {"robot": robot, "outcome": "failed"}
    return pair, [
        Job("count", goal=f"count({fact}, N)"),
        Job("score", goal=f"score({fact}, S)"),
        Job("fiber", goal=f"fiber(handover({r}, {p}, _, {p}), F)"),
        Job("top 10, four unbound", goal=top, command=("query", top)),
        Job("why", goal=f"why({fact}, W)", command=("query", fact, "--why")),
        Job("before each failure", goal=before, command=("query", before)),
        Job(
            "executions",
            "executions",
            failures,
            command=("executions", "--robot", robot, "--outcome", "failed"),
        ),
        Job("success", "success", pair, f"success({r}, {p}, S)"),
        Job("duration", "duration", pair, f"duration({r}, {p}, S)"),
        Job("who", "who", who, f"who({p}, R, S)", ("who", process)),
        Job("who, with context", "who", given),
        Job("who, with reasons", "who", {**who, "why": True}, command=("who", process, "--why")),
        Job("why not", "why_not", pair, f"ineligible({r}, {p}, O)"),
        Job("roles", "roles", {"robot": robot}, f"eligible({r}, P)", ("roles", robot)),
        Job("allocate", "allocate", {"tasks": tasks}, command=("allocate", "tasks.csv")),
        Job("prob", "prob", mission, "prob(two_steps, P)", ("prob", "two_steps")),
        Job("prob of a guess", "prob", {"goal": guess}, f"prob({guess}, P)", ("prob", guess)),
        Job("plan", "plan", mission, "plan(two_steps, Plan)", ("plan", "two_steps")),
        Job("replay", "replay", command=("replay",), slow=True),
        Job("review", "review", command=("review",)),
        Job("info", "info", command=("info",)),
        Job("record", "record", {**pair, "outcome": "ok"}, command=("record", robot, process)),
        Job("tell state", "tell", {"text": f"speed({r}, 2)"}, command=("tell", f"speed({r}, 2)")),
        Job("pddl", "pddl", command=("export", "--format", "pddl"), slow=True),
        Job("export", "export", command=("export",), slow=True),
        Job("report", "report", command=("report", "-o", "report.html"), slow=True),
        Job("refit", "learn", command=("learn",), slow=True),
        Job("evaluate", "evaluate", slow=True),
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


def start():
    with PRODUCTION.open() as log:
        Path("small.csv").write_text("".join(log.readlines()[:2001]))

    def learn():
        Path("small.db").unlink(missing_ok=True)
        run(*CREWLOG, "learn", "small.db", "small.csv", "--failed-if", "Qty_Rejected")

    jobs = {
        "`import numpy`": partial(run, sys.executable, "-c", "import numpy"),
        "`crewlog --help`": partial(run, *CREWLOG, "--help"),
        "`crewlog learn`, 2,000 rows": learn,
        "`crewlog who`": partial(run, *CREWLOG, "who", "small.db", "Packing"),
    }
    rows = ([name, duration(median_seconds(job))] for name, job in jobs.items())
    table("Start-up", ["Whole process", "Time"], rows)


def log(file=PRODUCTION):
    path = Path(f"{file.stem}.db")
    with KnowledgeBase(path) as kb:
        learned, seconds = timed(partial(kb.learn, file, failed_if="Qty_Rejected"))
        pair, jobs = team_jobs(kb)
        clock = iter(np.arange(1e6) * 600 + kb.executions(since="1d")[-1]["end"])
    size = f"{learned.sources[0].records:,} executions by {learned.robots} robots"
    title = f"{file.name}: {size}, learned in {duration(seconds)}"
    compare(
        title,
        path,
        jobs,
        lambda kb: kb.record(**pair, outcome="ok", start=next(clock), seconds=300),
    )


def tenfold_log():
    log(tenfold(PRODUCTION, "Case ID", "Resource", "org:resource"))


def tenfold_site():
    site(10)


def site(scale=1):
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

    path, state = Path(f"site-{scale}.db"), {"name": "guard", "state": [0.3, 0.1]}
    with KnowledgeBase(path) as kb:
        kb.learn(write_csv("grid.csv", edges))
        kb.tell("at(a, p0_0). at(b, p0_0). at(c, p5_5).")
        kb.tell("Robot a switched from driving to docking due to battery low")
        size = f"{len(kb.graph()):,} places and {len(positions):,} positions"
    jobs = [
        Job("route", goal=f"route(a, p0_0, p{side}_{side - 1}, Path, Cost)"),
        Job("graph", "graph"),
        Job("explore", "explore", command=("explore",), slow=True),
        Job("new mission", "new_mission", command=("mission",)),
        Job(
            "observe", "observe", {"file": "positions.csv"}, "", ("observe", "positions.csv"), True
        ),
        Job("segments", "segments", command=("segments",)),
        Job("silent", "silent", {"robot": "a", "doing": "driving"}),
        Job("imitate", "imitate", {"name": "guard"}, "", ("imitate", "--name", "guard"), True),
        Job("policies", "policies", command=("policies",)),
        Job(
            "decide",
            "decide",
            state,
            "policy(guard, [0.3, 0.1], B, P)",
            ("decide", "guard", "0.3", "0.1"),
        ),
        Job("doubts", "doubts", {"name": "guard"}, command=("doubts", "guard")),
        Job("correct", "correct", {**state, "behaviour": "cyclic_pursuit"}, slow=True),
    ]
    compare(
        f"A simulated site: {size}", path, jobs, lambda kb: kb.tell("at(b, p0_1). at(b, p0_0).")
    )


if __name__ == "__main__":
    for part in chosen(start, log, tenfold_log, site, tenfold_site):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            part()
