"""A KB of each released format opens whole. The files hold made-up teams, and never change."""

import shutil
from pathlib import Path

import pytest

from crewlog import KnowledgeBase


@pytest.fixture
def format_1(write):
    with KnowledgeBase(shutil.copy(Path(__file__).with_name("format-1.db"), "old.db")) as kb:
        yield kb


def check_contents(kb):
    assert kb.count("process", "ugv1", "lifting") == kb.count("succ_process", "ugv2", "tow") == 9
    assert kb.query("duration(ugv1, lift, D)") == [{"D": 5}]
    assert kb.query("carried(R, P)") == [{"R": "UGV1", "P": "Crate"}]
    assert "reports.txt:2" in str(kb.why("process(ugv1, opening)")[0])
    assert kb.query("cannot(R, dock)") == [{"R": "UGV3"}]
    assert kb.query("at(R, P), route(R, P, loft, _, Cost)") == [
        {"R": "UGV1", "P": "yard", "Cost": 15}
    ]
    assert kb.query("visited(P)") == [{"P": "hall"}]
    assert [segment.behaviour for segment in kb.segments()] == ["cyclic_pursuit"]
    assert kb.decide("brake", [1.8]).behaviour == "go"
    assert len(kb.demonstrations("brake")) == 40
    assert "Robot ugv2 completed towing" in kb.export("treebank")
    assert "shared" in [source.kind for source in kb.info().sources]


def test_format_1_answers_from_its_stored_models(format_1):
    check_contents(format_1)
    best = format_1.fiber("handover", "ugv1", "lift", None, "tow")[0]
    assert best == ("UGV2", pytest.approx(0.9686, abs=1e-4))
    assert format_1.success("ugv1", "lift") == pytest.approx(0.8412, abs=1e-4)


def test_format_1_goes_on_learning(format_1, write):
    reports = [
        "@object fire door",
        "Robot ugv1 opened fire door d1",
        "Robot uav1 inhibited wifi lost while flying",
        "Robot uav1 landed",
    ]
    learned = format_1.learn(write("reports.txt", *reports, "Robot uav1 scanned fire door d2"))
    assert (learned.sources[0].status, learned.sources[0].records) == ("grew", 1)
    assert format_1.query("process(uav1, P)") == [{"P": "scanning"}]  # Landing was forgotten.
    check_contents(format_1)
