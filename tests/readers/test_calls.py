"""Executions that a program hands over one by one."""

import pytest

from crewlog.readers.calls import read_calls


@pytest.mark.parametrize(
    ("given", "outcome", "context"),
    [
        ({"status": "failed"}, -1, ["outcome_word"]),
        ({"success": True}, 1, ["outcome_word"]),
        ({"outcome": "ok", "status": "failed"}, 1, ["outcome_word", "status"]),
        ({"result": 1, "state": "TX"}, 0, ["result", "state"]),
    ],
)
def test_an_outcome_may_stand_under_a_logs_other_headings(given, outcome, context):
    executions = read_calls([{"robot": "a", "process": "x", **given}])
    assert (executions.rows["outcome"].tolist(), list(executions.context)) == ([outcome], context)
