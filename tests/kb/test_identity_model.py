"""Any history, however it is reported, counts once: the KB against a model of a few lines."""

import os
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crewlog import KnowledgeBase
from crewlog.kb.ingest.add_reports import add_reports, prepared
from crewlog.kb.storage.parts import Source
from crewlog.records.executions import Executions, Precision
from crewlog.records.merge import merge
from crewlog.records.names import Constants
from crewlog.records.reports import Reported

EXAMPLES = int(os.environ.get("CREWLOG_EXAMPLES", "30"))
SEEDED = {
    "deadline": None,
    "derandomize": True,
    "suppress_health_check": list(HealthCheck),
}
JOBS = 10
WIDTHS = {"day": 10, "minute": 16, "second": 19, "millisecond": 23}


def job(n):
    """The true history. Jobs share robots, minutes and days, and each starts as the last ends."""
    start = datetime(2026, 3, 2, 23, 58, 45, 125_000) + timedelta(seconds=20 * n)
    return {
        "robot": f"r{int(n % 5 == 4)}",
        "process": "tow",
        "start": start,
        "end": start + timedelta(seconds=20),
        "outcome": "failed" if n % 3 == 0 else "succeeded",
        "load": n,
    }


def report(n, precision, has_end, id_key):
    told = job(n)
    for end in ("start", "end"):
        told[end] = told[end].isoformat(" ", "milliseconds")[: WIDTHS[precision]]
    return {k: v for k, v in told.items() if has_end or k != "end"} | (
        {id_key: n} if id_key else {}
    )


class Run:
    """A KB, and the model: each source is a set of jobs, and the KB holds their union."""

    def __init__(self):
        self.kb, self.sources, self.styles, self.names = self.opened(), {}, {}, 0

    def opened(self):
        return KnowledgeBase("team.db", auto_refit=False, timezone="Europe/Berlin")

    def known(self):
        return set().union(*self.sources.values())

    def new_name(self, ending):
        self.names += 1
        return f"file{self.names}{ending}"

    def write(self, name, jobs, style):
        precision, has_end, has_id = self.styles[name] = style
        rows = [report(n, precision, has_end, has_id and "task_id") for n in jobs]
        lines = [rows[0], *(row.values() for row in rows)]
        Path(name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))

    def learn(self, name, jobs, how="learn"):
        new = set(jobs) - self.known()
        learned = getattr(self.kb, how)(name)
        assert sum(source.records for source in learned.sources) == len(new)
        self.sources[name] = list(jobs)

    def file(self, jobs, style):
        self.write(name := self.new_name(".csv"), jobs, style)
        self.learn(name, jobs)

    def feed(self, jobs, style):
        jobs = list(dict.fromkeys([*self.sources.get("live.csv", ()), *jobs]))
        self.write("live.csv", jobs, self.styles.get("live.csv", style))
        self.learn("live.csv", jobs, "follow")

    def rotate(self, jobs, style):
        if set(jobs).isdisjoint(self.sources.get("live.csv", jobs)):
            Path("live.csv").rename(old := self.new_name("").replace("file", "live.csv."))
            self.sources[old] = self.sources.pop("live.csv")
            self.feed(jobs, style)

    def record(self, jobs, style):
        self.kb.record_all(report(n, *style[:2], style[2] and "id") for n in jobs)
        self.sources["told"] = [*self.sources.get("told", ()), *jobs]

    def stream(self, jobs, style):
        rows = [report(n, "second", True, "id") for n in jobs]
        assert self.kb.receive(rows, stream="pipe") == len(set(jobs) - self.known())
        self.sources["pipe"] = [*self.sources.get("pipe", ()), *jobs]

    def export(self, jobs, style):
        if self.known():
            Path(name := self.new_name(".csv")).write_text(self.kb.export("csv"))
            self.learn(name, self.known())

    def forget(self, jobs, style):
        if self.sources:
            self.kb.forget(name := sorted(self.sources)[jobs[0] % len(self.sources)])
            del self.sources[name]
            Path(name).unlink(missing_ok=True)

    def reopen(self, jobs, style):
        self.kb.close()
        self.kb = self.opened()


STEPS = st.tuples(
    st.sampled_from(["file", "feed", "record", "stream", "rotate", "export", "forget", "reopen"]),
    st.lists(st.integers(0, JOBS - 1), min_size=1, max_size=6, unique=True),
    st.tuples(st.sampled_from(list(WIDTHS)), st.booleans(), st.booleans()),
)


@settings(max_examples=EXAMPLES, **SEEDED)
@given(st.lists(STEPS, min_size=4, max_size=10))
def test_the_kb_holds_each_job_once_and_says_what_it_gained(steps):
    with TemporaryDirectory() as folder, chdir(folder):
        run, ids = Run(), {}
        for step, jobs, style in steps:
            getattr(run, step)(jobs, style)
            found = run.kb.executions()
            assert sorted((e["load"], e["outcome"]) for e in found) == [
                (n, job(n)["outcome"]) for n in sorted(run.known())
            ]
            assert all(ids.get(e["load"], e["id"]) == e["id"] for e in found)
            ids = {e["load"]: e["id"] for e in found}
        run.kb.close()


VAGUE = st.fixed_dictionaries(
    {
        "start": st.sampled_from([np.nan, 0, 1, 60]),
        "end": st.sampled_from([np.nan, 61, 120]),
        "outcome": st.sampled_from([-1, 0, 1]),
        "instance": st.sampled_from([0, 0, 1, 2]),
        "shift": st.sampled_from([None, "day", "night"]),
    }
)
SOURCES = st.lists(
    st.tuples(
        st.sampled_from([Precision.DAY, Precision.MINUTE, Precision.SECOND]),
        st.lists(VAGUE, min_size=1, max_size=3),
    ),
    min_size=2,
    max_size=4,
)


def as_executions(sources):
    """Some sources' reports, with the number of each one's source and a text for each."""
    rows, numbers, texts = [], [], []
    for number, (precision, reports) in enumerate(sources):
        for told in reports:
            row = {"robot": "r1", "process": "tow", "outcome": told["outcome"]}
            step = {Precision.DAY: 86400, Precision.MINUTE: 60}.get(precision, 1)
            for end in ("start", "end"):
                row[end] = 20_000 * 86400 + told[end] // step * step
                row[f"{end}_precision"] = 0 if np.isnan(told[end]) else precision
            rows.append((row | {"instance": told["instance"]}, {"shift": told["shift"]}))
            numbers.append(number)
            texts.append(str(rows[-1]))
    return Executions.of(*zip(*rows, strict=True)), numbers, texts


def grouped(sources):
    """The executions that some sources make, each as the sorted texts of its reports."""
    reports, numbers, texts = as_executions(sources)
    groups = merge(reports, numbers, Constants(), UTC).tolist()
    assert len(set(zip(groups, numbers, strict=True))) == len(texts)  # None joins its own source.
    return sorted(
        sorted(np.array(texts)[np.array(groups) == group].tolist()) for group in set(groups)
    )


@settings(max_examples=4 * EXAMPLES, **SEEDED)
@given(SOURCES, st.randoms())
def test_the_order_makes_no_difference_even_where_reports_are_vague(sources, random):
    shuffled = [(of, random.sample(rows, len(rows))) for of, rows in sources]
    random.shuffle(shuffled)
    assert grouped(shuffled) == grouped(sources)


@settings(max_examples=EXAMPLES, **SEEDED)
@given(SOURCES)
def test_adding_and_forgetting_one_by_one_gives_what_the_rule_makes_of_all(sources):
    with KnowledgeBase(auto_refit=False, timezone="UTC") as kb:
        for number, source in enumerate(sources):
            reports, *_ = as_executions([source])
            with kb._session.writing() as journal:
                key = journal.add(Source("log", name=f"s{number}")).key
                reported = Reported.of(None, prepared(journal.world, reports, number))
                add_reports(journal, reported, key, None, number)
        assert len(kb.executions()) == len(grouped(sources))
        kb.forget("s0")
        assert len(kb.executions()) == len(grouped(sources[1:]))
