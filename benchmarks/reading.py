"""How fast event logs are read: `python benchmarks/reading.py [PART...]`.

Each read runs in a fresh process, after its imports, so that peak memory is the reader's own.
"""

import csv
import json
import random
import resource
import statistics
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from harness import DATA, apart, chosen, duration, spread, table, timed

XES = DATA / "logs" / "bpic2012.xes.gz"
MILLION = 1_000_000
ISO, DAY_FIRST = "%Y-%m-%dT%H:%M:%S.%fZ", "%d/%m/%Y %H:%M:%S"


def with_crewlog(path):
    import pyarrow.compute
    import pyarrow.csv  # noqa: F401

    from crewlog.readers.logs.formats import read_log

    log, seconds = timed(lambda: read_log(path))
    return log.records, seconds


def with_pandas(path, spelling):
    import pandas

    form = "ISO8601" if spelling == ISO else spelling
    frame, seconds = timed(
        lambda: pandas.read_csv(path, parse_dates=["start", "end"], date_format=form)
    )
    assert frame["end"].dtype.kind == "M", "the dates were not parsed"
    return len(frame), seconds


def with_pm4py(path):
    import pm4py

    frame, seconds = timed(lambda: pm4py.read_xes(str(path), show_progress_bar=False))
    return len(frame), seconds


def measured(read, *args):
    """Records, seconds and peak megabytes."""
    return *read(*args), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def side_by_side(peer, path, *args, repeats=3):
    """The median times and peak memory of the peer and crewlog, which take turns."""
    runs = [
        (apart(measured, peer, path, *args), apart(measured, with_crewlog, path))
        for _ in range(repeats)
    ]
    theirs, ours = (statistics.median(run[side][1] for run in runs) for side in (0, 1))
    memory = [f"{megabytes} MB" for _, _, megabytes in runs[0]]
    return duration(theirs), duration(ours), f"{theirs / ours:.1f}x", *memory


def simulated(count, spelling=ISO, has_context=False):
    """Executions by 50 robots of 30 processes, in cases of 20, which last a minute on average."""
    rng, now = random.Random(0), datetime(2024, 3, 13)
    for number in range(count):
        now += timedelta(seconds=rng.expovariate(1 / 60))
        row = {
            "case": f"mission{number // 20}",
            "robot": f"ugv{rng.randrange(50)}",
            "process": f"task{rng.randrange(30)}",
            "start": now.strftime(spelling),
            "end": (now + timedelta(seconds=rng.uniform(10, 110))).strftime(spelling),
            "outcome": "success" if rng.random() < 0.9 else "failed",
        }
        if has_context:
            row |= {
                "place": f"bay{rng.randrange(200)}",
                "shift": rng.choice(["early", "late", "night"]),
                "battery": rng.randrange(101),
                "load": round(rng.uniform(0, 50), 2),
                "distance": rng.uniform(1, 300),
            }
        yield row


def lifecycle_rows(count):
    for row in simulated(count // 2):
        start, end, outcome = row.pop("start"), row.pop("end"), row.pop("outcome")
        yield {**row, "time": start, "lifecycle": "start", "outcome": ""}
        yield {**row, "time": end, "lifecycle": "complete", "outcome": outcome}


def vehicle_states(count):
    """Ten VDA 5050 states for each execution, as `mosquitto_sub -F %J` prints them."""
    for number, row in enumerate(simulated(count // 10)):
        ending = "FINISHED" if row["outcome"] == "success" else "FAILED"
        for status, time in [("RUNNING", row["start"])] * 7 + [(ending, row["end"])] * 3:
            action = {"actionId": number, "actionType": row["process"], "actionStatus": status}
            state = {"serialNumber": row["robot"], "timestamp": time, "orderId": row["case"]}
            topic = f"uagv/v2/acme/{row['robot']}/state"
            yield {"topic": topic, "payload": {**state, "actionStates": [action]}}


LOGS = {
    "iso.csv": (simulated, MILLION),
    "context.csv": (simulated, MILLION, ISO, True),
    "day_first.csv": (simulated, MILLION, DAY_FIRST),
    "ten.csv": (simulated, 10),
    "small.csv": (simulated, 2000),
    "lifecycle.csv": (lifecycle_rows, MILLION),
    "iso.jsonl": (simulated, MILLION),
    "vehicles.jsonl": (vehicle_states, MILLION),
}
"""What makes the rows of each file, and its arguments."""


def write(path):
    make, *args = LOGS[path.name]
    rows = make(*args)
    with path.open("w", newline="") as stream:
        if path.suffix == ".jsonl":
            stream.writelines(f"{json.dumps(row)}\n" for row in rows)
        else:
            first, writer = next(rows), csv.writer(stream)
            writer.writerows((first, first.values()))
            writer.writerows(row.values() for row in rows)


def as_parquet(source):
    import pyarrow.csv
    import pyarrow.parquet

    path = source.with_suffix(".parquet")
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(source), path)
    return path


def written(folder, *names):
    """The paths of some files. Other processes write them, as a child inherits its peak memory."""
    paths = [Path(folder, name) for name in names]
    spread(write, [path for path in paths if not path.exists()])
    return paths


def beside_pandas(folder):
    logs = {
        "iso.csv": ("ISO dates", ISO),
        "context.csv": ("ISO dates, five context columns", ISO),
        "day_first.csv": ("Day-first dates", DAY_FIRST),
    }
    paths = zip(written(folder, *logs), logs.values(), strict=True)
    header = ["Log", "pandas", "crewlog", "Speed", "pandas memory", "crewlog memory"]
    rows = ((name, *side_by_side(with_pandas, path, spelling)) for path, (name, spelling) in paths)
    table("A million simulated CSV rows", header, rows)


def other_logs(folder):
    logs = {
        "ten.csv": "CSV",
        "small.csv": "CSV",
        "lifecycle.csv": "CSV, start and complete rows",
        "iso.csv": "Parquet",
        "iso.jsonl": "JSON Lines",
        "vehicles.jsonl": "VDA 5050 capture",
    }

    def row(path):
        name, count = logs[path.name], LOGS[path.name][1]
        if name == "Parquet":
            path = apart(as_parquet, path)
        records, seconds, megabytes = apart(measured, with_crewlog, path)
        return name, f"{count:,}", f"{records:,}", duration(seconds), f"{megabytes} MB"

    header = ["Log", "Rows", "Executions", "Time", "Peak memory"]
    table("Simulated logs", header, map(row, written(folder, *logs)))


def xes(_folder):
    header = ["Log", "pm4py", "crewlog", "Speed", "pm4py memory", "crewlog memory"]
    table("XES", header, [(XES.name, *side_by_side(with_pm4py, XES, repeats=1))])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in chosen(beside_pandas, other_logs, xes):
            part(scratch)
