"""Learning 100,000 and a million simulated statements or log rows, and asking the stored KB.

    python benchmarks/scale.py [statements] [rows]

Every figure is of a whole `crewlog` process. Each statement names an object of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import duration, table

VERBS = [
    ("grasped", "grasping"), ("inspected", "inspecting"), ("opened", "opening"),
    ("lifted", "lifting"), ("mapped", "mapping"), ("cleaned", "cleaning"), ("pushed", "pushing"),
    ("scanned", "scanning"), ("painted", "painting"), ("welded", "welding"),
]  # fmt: skip
ROBOTS = 200


def work(size):
    """Robots of ten types, each type with its own favourite processes."""
    rng = np.random.default_rng(0)
    robots = rng.integers(ROBOTS, size=size)
    processes = (robots + rng.geometric(0.4, size)) % len(VERBS)
    return zip(robots.tolist(), processes.tolist(), rng.random(size).tolist(), strict=True)


def statements(size):
    for n, (robot, process, luck) in enumerate(work(size)):
        past, participle = VERBS[process]
        if luck < 0.2:
            partner = f"robot r{(robot + int(luck * 100)) % ROBOTS} {VERBS[process - 1][0]}"
            yield f"Robot r{robot} {past} box b{n} before {partner} box b{n}\n"
        else:
            outcome = "failed" if luck < 0.3 else "completed"
            yield f"Robot r{robot} {outcome} {participle} box b{n} in area a{n % 50}\n"


def log_rows(size):
    yield "case,robot,process,start,end,outcome\n"
    clock = np.datetime64("2026-01-01T00:00:00") + 10 * np.arange(size + 1)
    times = np.datetime_as_string(clock).tolist()
    for n, (robot, process, luck) in enumerate(work(size)):
        outcome = "failed" if luck < 0.1 else "ok"
        yield f"c{n // 20},r{robot},{VERBS[process][1]},{times[n]},{times[n + 1]},{outcome}\n"


def process_cost(*args):
    """The seconds and the peak gigabytes of one run of crewlog."""
    launcher = (
        "import os, subprocess, sys; "
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "_, status, usage = os.wait4(child.pid, 0); print(usage.ru_maxrss); sys.exit(bool(status))"
    )  # A child's peak starts from its parent's, so the parent has to be small.
    started = time.perf_counter()
    command = [sys.executable, "-S", "-c", launcher, sys.executable, "-m", "crewlog", *args]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, int(done.stdout) / 1e6


def measure(name, lines, file):
    first = None
    for size in (100_000, 1_000_000):
        with Path(file).open("w") as stream:
            stream.writelines(lines(size))
        kb = f"{name}-{size}.db"
        seconds, gigabytes = process_cost("learn", kb, file)
        first = first or seconds
        goal = "score(process(R, grasping), S), process(R, grasping)"
        answer, _ = process_cost("query", kb, goal, "--limit", "1")
        yield (
            f"{size:,} {name}",
            duration(seconds),
            f"{seconds / first:.1f}x",
            f"{gigabytes:.2f} GB",
            f"{Path(kb).stat().st_size / 1e6:.0f} MB",
            duration(answer),
        )


PARTS = {"statements": (statements, "a.txt"), "rows": (log_rows, "a.csv")}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("warm.txt").write_text("".join(statements(5000)))
        process_cost("learn", "warm.db", "warm.txt")  # Compiles the kernels.
        table(
            "Learning at scale (simulated)",
            ["input", "learn", "against 100,000", "peak memory", "KB file", "first answer"],
            (row for name in sys.argv[1:] or PARTS for row in measure(name, *PARTS[name])),
        )
