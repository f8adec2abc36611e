import re
from xml.etree import ElementTree

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.examples.perimeter import arena
from crewlog.examples.perimeter.story import play


def test_defenders_keep_to_the_arena_their_speed_and_their_distance():
    for episode in arena.simulate(arena.expert, 6, 2, seed=0, record=True).episodes:
        for agents in (episode.defenders, episode.intruders):
            assert (agents == agents.clip(*arena.CORNERS)).all()
            steps = np.linalg.norm(np.diff(agents, axis=0), axis=-1)
            assert steps.max() < arena.TOP_SPEED * arena.TICK + 0.003
        gaps = np.linalg.norm(episode.defenders[:, None] - episode.defenders[:, :, None], axis=-1)
        assert (gaps + np.eye(5)).min() > arena.BARRIER - 0.01


def test_the_demo_learns_to_defend_and_overwrites_nothing(tmp_path, monkeypatch):
    pytest.importorskip("jax")
    (tmp_path / "perimeter.svg").write_text("mine")
    said = []
    play(tmp_path / "demo.db", said.append)

    rates = [float(rate) for rate in re.findall(r"(?m)^  \w+ \w* +([\d.]+)%$", "\n".join(said))]
    expert, imitator, *fixed = rates
    assert imitator < expert + 3
    assert min(fixed) > expert + 15
    assert (tmp_path / "perimeter.svg").read_text() == "mine"
    assert len(ElementTree.parse(tmp_path / "perimeter-2.svg").findall("{*}g")) == 4
    with KnowledgeBase(tmp_path / "demo.db") as kb:
        monkeypatch.setattr("crewlog.imitation.training.STEPS", 10)
        features = kb.imitate(name="aware", robot_state=True, held_out=0, hidden=[2]).features
    assert features[3:5] == ["intruder2_y", "defender1_x"]
