"""Tasks, as the systems that write logs also write them."""

import io
from zoneinfo import ZoneInfo

import pytest

from crewlog.errors import InputError
from crewlog.readers.tasks import TaskSetting, read_tasks
from crewlog.records.names import Names
from crewlog.spellings import name_key

SETTING = TaskSetting(Names(name_key), False, ["zone"], 1.8e9, ZoneInfo("UTC"))


def test_tasks_may_have_a_logs_headings():
    [task], unused = read_tasks(io.StringIO("Job ID,Task Type,Zone\nj1,Scan,North\n"), SETTING)
    assert (task.task, task.process, task.context, unused) == ("j1", "Scan", {"zone": "North"}, [])


def test_a_deadline_that_is_no_time_names_the_remedy():
    with pytest.raises(InputError, match="'10 min' is not a time; give dates, or seconds from now"):
        read_tasks([{"task": "t", "process": "x", "deadline": "10 min"}], SETTING)
