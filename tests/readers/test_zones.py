"""Times with no zone, across both changes of daylight saving, and how precise a column is."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.readers.streams import StreamReader
from crewlog.readers.tables.table import Column
from crewlog.readers.tables.times import read_times

BERLIN = LogOptions(timezone="Europe/Berlin")
CHANGES = [
    ("Europe/Berlin", datetime(2026, 3, 29, 1, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2026, 10, 25, 1, tzinfo=UTC)),
    ("America/New_York", datetime(2026, 11, 1, 6, tzinfo=UTC)),
    ("America/Santiago", datetime(2026, 4, 5, 3, tzinfo=UTC)),  # At midnight.
    ("Australia/Lord_Howe", datetime(2026, 4, 4, 15, tzinfo=UTC)),  # By half an hour.
]


def jobs(zone, change):
    """Jobs one after another: their start, their seconds, and the clock at each end."""
    rng, start = random.Random(0), change - timedelta(hours=3)
    while start < change + timedelta(hours=3):
        end = start + timedelta(seconds=rng.randrange(60, 1200))
        shown = (
            f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}" for moment in (start, end)
        )
        yield start.timestamp(), (end - start).total_seconds(), *shown
        start = end


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_jobs_have_their_true_length(zone, change):
    _, seconds, starts, ends = zip(*jobs(zone, change), strict=True)
    rows = [
        {"robot": "a", "process": "x", "start": s, "end": e}
        for s, e in zip(starts, ends, strict=True)
    ]
    assert read_log(rows, LogOptions(timezone=zone)).content.rows["seconds"].tolist() == list(
        seconds
    )


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_the_order_of_events_shows_when_the_clocks_went_back(zone, change):
    lines = ["robot,process,lifecycle,time\n"]
    for *_, start, end in jobs(zone, change):
        lines += [f"a,x,start,{start}\n", f"a,x,complete,{end}\n"]
    rows = read_log("".join(lines).encode(), LogOptions(timezone=zone)).content.rows
    assert rows[["start", "seconds"]].tolist() == [job[:2] for job in jobs(zone, change)]


def test_a_stream_remembers_that_the_clocks_went_back():
    reader = StreamReader("pipe", BERLIN)
    reader.read(b"robot,process,time\n" + b"a,x,2026-10-24 12:00\n" * 120)
    starts = [
        reader.read(f"a,x,2026-10-25 {time}\n".encode()).executions.rows["start"][0]
        for time in ("02:50", "02:00", "02:10", "02:20", "02:30")
    ]
    assert [start - starts[0] for start in starts] == [0, 600, 1200, 1800, 2400]


def read(*texts, zone="Europe/Berlin", unit=None):
    return read_times([Column("x", texts, range(len(texts)), "")], None, unit, ZoneInfo(zone))[0]


@pytest.mark.parametrize(
    ("text", "how"),
    [
        ("2026-07-01 14:00", {}),
        ("2026-07-01 12:00Z", {}),
        ("2026-07-01 14:00 CEST", {"zone": "Asia/Tokyo"}),
        ("2026-07-01 17:30 IST", {"zone": "Asia/Kolkata"}),
        ("2026-07-01 13:00 IST", {"zone": "Europe/Dublin"}),
        ("1782907200", {}),
        ("46204.58333333333", {"unit": "days"}),
    ],
)
def test_spellings_of_one_noon(text, how):
    assert read(text, **how).seconds.tolist() == [datetime(2026, 7, 1, 12, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize(
    ("texts", "seconds"),
    [
        (["2026-07-01"], 86400),
        (["2026-07-01 00:00:00", "2026-07-02 00:00:00"], 86400),
        (["2026-07-01 00:00:00"], 1),
        (["13/07/2026 9:05", "13/07/2026 10:00"], 60),
        (["2026-07-01T09:05:00Z", "2026-07-01T09:05:00.25Z"], 1e-3),
        (["1782907200", "1782907260"], 1),
    ],
)
def test_a_column_is_as_precise_as_it_is_written(texts, seconds):
    assert read(*texts).precision == seconds
