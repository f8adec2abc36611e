"""The public logs, read with no options, against counts that are made here in another way."""

import csv
import gzip
import re
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

import pytest

from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions


def rows_of(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def counts(evidence, relation):
    return Counter(tuple(map(str.lower, args)) for args in evidence.spelled(relation))


@pytest.mark.parametrize(
    ("name", "case", "robot", "process", "times"),
    [
        (
            "Production.csv",
            "Case ID",
            "Resource",
            "Activity",
            ["Start Timestamp", "Complete Timestamp"],
        ),
        ("receipt.csv", "case:concept:name", "org:resource", "concept:name", ["time:timestamp"]),
        ("tale_agriculture.csv", "casename", "robot", "activity", ["time"]),
    ],
)
def test_csv_executions_and_handovers(data, evidence, name, case, robot, process, times):
    rows, cases = rows_of(data / "logs" / name), defaultdict(list)
    total, rows = len(rows), [row for row in rows if row[robot] not in ("Start", "End")]
    rows.sort(key=lambda row: [datetime.fromisoformat(row[t].replace("/", "-")) for t in times])
    for row in rows:
        cases[row[case]].append((row[robot].lower(), row[process].lower()))
    log = read_log(data / "logs" / name)
    assert (log.rows, log.records, log.skipped) == (total, len(rows), [])
    assert counts(evidence(log), "process") == Counter(
        step for steps in cases.values() for step in steps
    )
    handovers = Counter(a + b for steps in cases.values() for a, b in pairwise(steps))
    assert counts(evidence(log), "handover") == handovers


def test_receipt_gives_the_same_atoms_in_both_forms(data, atoms):
    as_csv, as_xes = (read_log(data / "logs" / f"receipt.{end}") for end in ("csv", "xes.gz"))
    assert atoms(as_csv) == atoms(as_xes)


@pytest.mark.parametrize("name", ["Production.csv", "Production.xes.gz"])
def test_production_without_its_artificial_rows(data, evidence, name):
    assert "not read as an outcome: 'Qty_Rejected'" in read_log(data / "logs" / name).notes[-1]
    log = read_log(data / "logs" / name, LogOptions(failed_if="Qty_Rejected"))
    real = [row for row in rows_of(data / "logs/Production.csv") if row["Qty_Rejected"].isdigit()]
    assert (log.records, *map(len, evidence(log).names.values())) == (4503, 46, 24)
    outcomes = evidence(log).atoms["process"]["outcome"].tolist()
    assert Counter(zip(evidence(log).spelled("process"), outcomes, strict=True)) == Counter(
        ((row["Resource"], row["Activity"]), -1 if int(row["Qty_Rejected"]) else 1) for row in real
    )


def test_bpic2012(data):
    path = data / "logs" / "bpic2012.xes.gz"
    executions, nameless, events = Counter(), 0, 0
    attributes = re.compile(
        r'key="(org:resource|concept:name|lifecycle:\w+)" value="([^"]*)'
    ).findall
    for trace in gzip.decompress(path.read_bytes()).decode().split("<trace>")[1:]:
        running = Counter()
        for text in trace.split("<event>")[1:]:
            event = dict(attributes(text))
            step = event.get("org:resource"), event["concept:name"].lower()
            events += 1
            if step[0] is None:
                nameless += 1
            elif event["lifecycle:transition"] == "START":
                running[step] += 1
                executions[step] += 1
            elif event["lifecycle:transition"] == "COMPLETE":
                if running[step]:
                    running[step] -= 1
                else:
                    executions[step] += 1
    log = read_log(path)
    assert (log.rows, len(log.skipped)) == (events, nameless) == (262_200, 18_010)
    robots, processes, rows, _ = log.content
    pairs = rows[["robot", "process"]].tolist()
    assert Counter((robots[r], processes[p].lower()) for r, p in pairs) == executions
