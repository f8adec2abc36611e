import math
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewlog.errors import InputError
from crewlog.readers.tables.table import Column
from crewlog.readers.tables.times import times
from crewlog.readers.tables.values import numbers

MOMENT = datetime(2024, 3, 14, 15, 9, 26, tzinfo=UTC).timestamp()


def column(*texts):
    return Column("x", list(texts), range(2, len(texts) + 2), "f.csv")


def seconds(*texts, **how):
    return times([column(*texts)], **how)[0].tolist()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.5", "-2e3", "1.234"], [1.5, -2000, 1.234]),
        (["1,5", "1,234", "1.234"], [1.5, 1.234, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1\xa0234,5", "0,125"], [1234.5, 0.125]),
        (["1,5", "\N{MINUS SIGN}2.5"], [1.5, -2.5]),
        (["", "NA", "?", "1.234"], [math.nan, math.nan, math.nan, 1.234]),
    ],
)
def test_numbers(texts, expected):
    assert numbers(column(*texts)).tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234", "could be 1234 or 1.234"),
        ("about 3", "is not a number"),
        ("inf", "is not a number"),
        ("#DIV/0!", "is not a number"),
    ],
)
def test_doubtful_numbers_are_refused_with_their_line(text, message):
    with pytest.raises(InputError, match=f"f.csv:3: x '{text}' {message}"):
        numbers(column("7", text))


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T15:09:26Z",
        "2024-03-14 16:09:26.000000000+01:00",
        "2024/03/14 15:09:26.000",
        "14/03/2024 15:09:26",
        "3/14/24 3:09:26 PM",
        "14.03.2024 15:09:26",
        "14 Mar 2024 15:09:26",
        "14-Mar-24 15:09:26",
        "March 14, 2024, 3:09:26 pm",
        "Thu Mar 14 15:09:26 2024",
        "Thu, 14 Mar 2024 20:39:26 +0530",
        "2024-03-14 16:09:26 CET",
        "2024-03-14 17:09:26 UTC+2",
        "2024-03-14 15:09:26 UTC",
        "Thu Mar 14 2024 16:09:26 GMT+0100 (Central European Standard Time)",
        "2024-03-14T16:09:26+01:00[Europe/Berlin]",
        "20240314150926",
        "1710428966",
        "1710428966000",
        "1710428966000000",
        "1710428966000000000",
    ],
)
def test_spellings_of_one_moment(text):
    assert seconds(text) == pytest.approx([MOMENT], abs=1e-5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%d %b %Y %I:%M:%S,%f %p", "%Y/%m/%d %H:%M:%S.%f"]),
)
def test_written_times_read_back(moment, spelling):
    expected = moment.replace(tzinfo=UTC).timestamp()
    assert seconds(moment.strftime(spelling), day_first=True) == pytest.approx([expected], abs=1e-5)


def test_a_log_may_keep_its_own_clock():
    assert seconds("0", "12,5") == [0, 12.5]
    assert seconds("9:30", "10:00:01") == [34200, 36001]
    assert seconds("2", unit="min") == [120]


def test_one_telling_date_settles_every_column():
    start, end = times([column("01/02/1970"), column("13/02/1970")]) / 86400
    assert (start[0], end[0]) == (31, 43)
    assert seconds("01/02/1970", day_first=False) == [86400]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/01/2024", "01/02/2024"], "'01/02/2024' could be day-first .* --day-first"),
        (["13/01/2024", "01/13/2024"], "is not a time"),
        (["2024-03-14 10:00", "2024-03-14 10:00Z"], "has a time zone where most"),
        (["2024-03-14 10:00Z", "2024-03-14 10:00 IST"], "is not a time"),
        (["2024-03-14", "24-03-14"], "is not a time"),
        (["2024-03-14", "12"], "is not a time"),
        (["2024-03-14", "2024-02-30"], "is not a time"),
        (["", "52000000000"], "is too large for seconds; .* --time-unit"),
        (["1", "-1e308"], "is not a time"),
        (["", "45352.4167"], "could be a spreadsheet's date .* --time-unit"),
    ],
)
def test_doubtful_times_are_refused_with_their_line(texts, message):
    with pytest.raises(InputError, match=f"f.csv:3: x .*{message}"):
        seconds(*texts)
