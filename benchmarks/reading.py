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
from itertools import islice
from pathlib import Path

from harness import DATA, apart, chosen, duration, table, timed

XES = DATA / "logs" / "bpic2012.xes.gz"
REPEATS = 3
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


def side_by_side(peer, path, *args):
    """The median times and peak memory of the peer and crewlog, which take turns."""
    runs = [
        (apart(measured, peer, path, *args), apart(measured, with_crewlog, path))
        for _ in range(REPEATS)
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


def with_lifecycle(executions):
    for row in executions:
        start, end, outcome = row.pop("start"), row.pop("end"), row.pop("outcome")
        yield {**row, "time": start, "lifecycle": "start", "outcome": ""}
        yield {**row, "time": end, "lifecycle": "complete", "outcome": outcome}


def as_vehicle_states(executions):
    """Ten VDA 5050 states for each execution, as `mosquitto_sub -F %J` prints them."""
    for number, row in enumerate(executions):
        ending = "FINISHED" if row["outcome"] == "success" else "FAILED"
        for status, time in [("RUNNING", row["start"])] * 7 + [(ending, row["end"])] * 3:
            action = {"actionId": number, "actionType": row["process"], "actionStatus": status}
            state = {"serialNumber": row["robot"], "timestamp": time, "orderId": row["case"]}
            topic = f"uagv/v2/acme/{row['robot']}/state"
            yield {"topic": topic, "payload": {**state, "actionStates": [action]}}


def write(path, rows):
    if path.suffix == ".parquet":
        import pyarrow.csv
        import pyarrow.parquet

        typed = pyarrow.csv.read_csv(write(path.with_suffix(".csv"), rows))
        pyarrow.parquet.write_table(typed, path)
    elif path.suffix == ".jsonl":
        with path.open("w") as stream:
            stream.writelines(f"{json.dumps(row)}\n" for row in rows)
    else:
        with path.open("w", newline="") as stream:
            [first], writer = islice(rows, 1), csv.writer(stream)
            writer.writerows((first, first.values()))
            writer.writerows(row.values() for row in rows)
    return path


def written(path, make, *args):
    """Run apart, since a child process starts with its parent's peak memory."""
    return write(path, make(*args))


def lifecycle_rows(count):
    return with_lifecycle(simulated(count // 2))


def vehicle_states(count):
    return as_vehicle_states(simulated(count // 10))


def beside_pandas(name, spelling, has_context=False):
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "log.csv"), simulated(MILLION, spelling, has_context))
        row = name, *side_by_side(with_pandas, path, spelling)
    header = ["Log", "pandas", "crewlog", "Speed", "pandas memory", "crewlog memory"]
    table("A million simulated CSV rows", header, [row])


def alone(*logs):
    def rows(folder):
        for name, suffix, make, count in logs:
            path = apart(written, Path(folder, f"log{suffix}"), make, count)
            records, seconds, megabytes = apart(measured, with_crewlog, path)
            yield name, f"{count:,}", f"{records:,}", duration(seconds), f"{megabytes} MB"

    with tempfile.TemporaryDirectory() as folder:
        table("Simulated logs", ["Log", "Rows", "Executions", "Time", "Peak memory"], rows(folder))


def iso():
    beside_pandas("ISO dates", ISO)


def context():
    beside_pandas("ISO dates, five context columns", ISO, has_context=True)


def day_first():
    beside_pandas("Day-first dates", DAY_FIRST)


def tables():
    alone(
        ("CSV", ".csv", simulated, 10),
        ("CSV", ".csv", simulated, 2000),
        ("CSV, start and complete rows", ".csv", lifecycle_rows, MILLION),
        ("Parquet", ".parquet", simulated, MILLION),
    )


def json_lines():
    alone(("JSON Lines", ".jsonl", simulated, MILLION))


def vda5050():
    alone(("VDA 5050 capture", ".jsonl", vehicle_states, MILLION))


def xes():
    header = ["Log", "pm4py", "crewlog", "Speed", "pm4py memory", "crewlog memory"]
    table("XES", header, [(XES.name, *side_by_side(with_pm4py, XES))])


if __name__ == "__main__":
    for part in chosen(iso, context, day_first, tables, json_lines, vda5050, xes):
        part()
