"""What it costs to add executions to a KB and to find them again, on simulated logs.

python benchmarks/executions.py [growth] [files] [overlap] [million] [recording] [positions] [told]
"""

import io
import re
import resource
import sqlite3
import statistics
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import apart, chosen, duration, median_seconds, table, timed

from crewlog import KnowledgeBase
from crewlog.kb.storage.parts import StateChange, StateChanges, StateFact

HEADER = "case,robot,process,start,end,outcome,place,load,battery,shift,ticket\n"
FIRST = 1.77e9


def lines(count, seed=0, robots=50, processes=20):
    """A fleet that starts a job every five seconds, in cases of five."""
    rng = np.random.default_rng(seed)
    robot, process = rng.integers(robots, size=count), rng.integers(processes, size=count)
    failed = rng.random(count) < rng.beta(1, 8, (robots, processes))[robot, process]
    start = (FIRST + 5 * np.arange(count)).astype("datetime64[s]")
    columns = (
        robot,
        process,
        start.astype(str),
        (start + rng.integers(1, 9, count)).astype(str),
        np.where(failed, "failed", "ok"),
        rng.integers(40, size=count),
        rng.integers(60, size=count),
        rng.integers(1000, size=count) / 10,
    )
    rows = enumerate(zip(*(column.tolist() for column in columns), strict=True))
    return [
        f"c{n // 5},r{r},p{p},{t},{end},{how},bay{at},{load},{battery},s{n // 5760 % 3},T{n}\n"
        for n, (r, p, t, end, how, at, load, battery) in rows
    ]


@cache
def warm_up():
    """Imports and compiled code are loaded before anything is timed."""
    with KnowledgeBase() as kb:
        kb.learn(io.StringIO(HEADER + "".join(lines(30_000, seed=9))))


def growth(folder):
    rows, log = lines(200_005), folder / "log.csv"
    log.write_text(HEADER + "".join(rows[:200_000]))
    warm_up()
    with KnowledgeBase(folder / "growth.db") as kb:
        first, later = timed(lambda: kb.learn(log))[1], []
        for row in rows[200_000:]:
            with log.open("a") as stream:
                stream.write(row)
            later.append(timed(lambda: kb.learn(log))[1])
        assert kb.info().executions == len(rows)
    one = statistics.median(later)
    row = [duration(first), duration(one), f"1/{first / one:.0f}"]
    table("A log of 200,000 rows", ["First learn", "One more row", "Share"], [row])


def files(folder):
    rows = lines(10_000)
    (whole := folder / "whole.csv").write_text(HEADER + "".join(rows))
    parts = [folder / f"part{n}.csv" for n in range(1000)]
    for n, part in enumerate(parts):
        part.write_text(HEADER + "".join(rows[10 * n : 10 * n + 10]))
    warm_up()
    seconds = []
    for name, sources in (("one.db", [whole]), ("many.db", parts)):
        with KnowledgeBase(folder / name) as kb:
            seconds.append(timed(lambda: kb.learn(*sources))[1])  # noqa: B023
            assert kb.info().executions == len(rows)
    row = [*map(duration, seconds), f"{seconds[1] / seconds[0]:.1f}x"]
    table("10,000 rows in one learn", ["One file", "1,000 files", "Ratio"], [row])


def overlap(folder):
    """A second file with the same executions, but for a tenth that are new."""
    rows, results = lines(110_000), []
    (first := folder / "first.csv").write_text(HEADER + "".join(rows[:100_000]))
    warm_up()
    for precision, kept in (("second", 19), ("minute", 16), ("day", 10)):
        text = re.sub(rf"(?=\d{{4}}-)(.{{{kept}}}).{{{19 - kept}}}", r"\1", "".join(rows[10_000:]))
        (second := folder / f"{precision}.csv").write_text(HEADER + text)
        with KnowledgeBase(auto_refit=False) as kb:
            seconds = [timed(partial(kb.learn, file))[1] for file in (first, second)]
            results.append([precision, *map(duration, seconds), kb.info().executions - 100_000])
    header = ["The second is timed to the", "First file", "Second file", "Gained, of 10,000"]
    table("Two files of 100,000 rows that overlap, with no fit", header, results)


def recording(folder):
    """With no fits, which run in the background, so that the call alone is timed."""
    rows, results = lines(100_300), []
    keys = HEADER.strip().split(",")
    for size in (1_000, 10_000, 100_000):
        (log := folder / f"{size}.csv").write_text(HEADER + "".join(rows[:size]))
        calls = [dict(zip(keys, row.strip().split(","), strict=True)) for row in rows[size:][:300]]
        with KnowledgeBase(folder / f"{size}.db", auto_refit=False) as kb:
            kb.learn(log)
            records = [partial(kb.record, **call, id=call["ticket"]) for call in calls]
            medians = [statistics.median(timed(call)[1] for call in records) for _ in range(2)]
        results.append([f"{size:,}", *map(duration, medians)])
    table("`record`, with an id and six keys", ["Executions", "A new one", "A retry"], results)


def positions(folder):
    """200 vehicles, each of which is told to be somewhere else 2,500 times."""
    rng, seconds = np.random.default_rng(0), []
    with KnowledgeBase(path := folder / "positions.db") as kb:
        kb.record_all(
            {"robot": f"r{n}", "process": "tow", "outcome": n % 9 > 0} for n in range(200)
        )
        with kb._session.writing() as journal:  # All but the last hundred rounds, in one go.
            for first in range(0, 2400, 100):
                bays = np.ndenumerate(rng.integers(40, size=(100, 200)))
                facts = ((first + n, StateFact("at", [f"r{r}"], f"bay{b}")) for (n, r), b in bays)
                changes = (StateChange(FIRST + 60 * step, fact, True) for step, fact in facts)
                journal.add(StateChanges.of(changes))
        for step in range(100):
            states = [{"robot": f"r{n}", "at": f"bay{(step + n) % 40}"} for n in range(200)]
            seconds.append(timed(partial(kb.update_robots, states))[1])
    row = [duration(statistics.median(seconds))]
    for arguments in (["who", path, "tow"], ["query", path, f"held_at(at(r7, P), {FIRST + 9e4})"]):
        command = [sys.executable, "-m", "crewlog", *arguments]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        row.append(duration(median_seconds(run, 3)))
    header = ["`update_robots` of 200", "`crewlog who`", "`crewlog query` of `held_at/2`", "File"]
    table("500,000 told positions", header, [[*row, f"{path.stat().st_size / 2**20:.0f} MB"]])


def write_million(log):
    log.write_text(HEADER + "".join(lines(1_000_000)))


def learn_million(path, log):
    with KnowledgeBase(path) as kb:
        seconds = timed(lambda: kb.learn(log))[1]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def million(folder):
    log, path = folder / "million.csv", folder / "million.db"
    apart(write_million, log)
    seconds, gigabytes = apart(learn_million, path, log)
    who = [sys.executable, "-m", "crewlog", "who", path, "p3"]
    cold = median_seconds(lambda: subprocess.run(who, check=True, capture_output=True), 3)
    size = f"{path.stat().st_size / 2**20:.0f} MB"
    row = [duration(seconds), f"{gigabytes:.2f} GB", size, duration(cold)]
    table("A million executions", ["Learn", "Peak memory", "File", "`crewlog who`"], [row])

    db = sqlite3.connect(folder / "peer.db")
    db.execute(f"CREATE TABLE log ({', '.join(f'[{name}]' for name in HEADER.strip().split(','))})")
    with log.open() as stream:
        db.executemany(f"INSERT INTO log VALUES (?{', ?' * 10})", (r.split(",") for r in stream))
    db.execute("CREATE INDEX by_robot ON log (robot, outcome, start)")
    db.row_factory = sqlite3.Row
    select = "SELECT * FROM log WHERE robot = ? AND outcome = 'failed' AND start >= ? AND start < ?"
    plain = "execution(E, R, _), outcome(E, failed), started(E, T), T >= A, T < B"
    filtered = "executions([robot=R, outcome=failed, since=A, until=B], E)"

    def iso(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()[:19]

    with KnowledgeBase(path) as kb:
        ways = {
            "SQLite, indexed": lambda r, a, b: list(
                map(dict, db.execute(select, (r, iso(a), iso(b))))
            ),
            "`kb.executions`": lambda r, a, b: kb.executions(r, outcome="failed", since=a, until=b),
            "`executions/2`": lambda r, a, b: kb.query(filtered, R=r, A=a, B=b),
            "`execution/3`, `outcome/2`, `started/2`": lambda r, a, b: kb.query(
                plain, R=r, A=a, B=b
            ),
        }
        days = [(f"r{n}", FIRST + 86400 * n, FIRST + 86400 * (n + 1)) for n in range(11)]
        runs = {name: [timed(lambda: way(*day)) for day in days] for name, way in ways.items()}  # noqa: B023
    assert len({tuple(len(found) for found, _ in of_way) for of_way in runs.values()}) == 1
    rows = [
        (name, duration(of_way[0][1]), duration(statistics.median(s for _, s in of_way[1:])))
        for name, of_way in runs.items()
    ]
    table("One robot's failures of one day", ["Way", "First call", "Another robot and day"], rows)


def error(kb, truth, pairs):
    return statistics.fmean(abs(kb.success(f"r{r}", f"p{p}") - truth[r, p]) for r, p in pairs)


def told(folder):
    """Robots and processes of four kinds each, with two in three of the pairs tried."""
    rows = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        truth = rng.choice([0.15, 0.9], (4, 4))[np.arange(24) % 4][:, np.arange(12) % 4]
        tried, untried = np.split(rng.permutation(np.argwhere(truth)), [192])
        with KnowledgeBase(folder / f"told{seed}.db") as kb:
            seconds = []
            for robot, process in rng.choice(tried, 2000):
                call = f"r{robot}", f"p{process}", rng.random() < truth[robot, process]
                seconds.append(timed(lambda: kb.record(*call))[1])  # noqa: B023

            as_told = error(kb, truth, untried)
            kb.learn()
            rows.append(
                [
                    seed,
                    f"{as_told:.3f}",
                    f"{error(kb, truth, untried):.3f}",
                    duration(statistics.median(seconds)),
                ]
            )
    header = ["Seed", "Error on untried pairs", "After a refit", "`record`"]
    table("A KB that was only told 2,000 executions", header, rows)


if __name__ == "__main__":
    for part in chosen(growth, files, overlap, million, recording, positions, told):
        with TemporaryDirectory() as place:
            part(Path(place))
