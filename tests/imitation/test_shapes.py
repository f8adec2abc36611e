"""Teams that run textbook controllers, which are not the built-in ones, at other sizes."""

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.imitation.controllers import library

PLAN = ["circle_formation", "cyclic_pursuit", "cone_formation", "unknown", "leader_follower"]
SECONDS, TICK = 24, 0.2


def write_log(path, size, radius, centre, speed, turn=1):
    rng, rank = np.random.default_rng(0), np.arange(size)
    team = centre + radius * rng.uniform(-1, 1, (size, 2)) @ [1, 1j]
    wing = np.minimum(rank, size - rank)
    wedge = 0.7 * radius * wing * np.exp(0.25j * np.pi * np.where(rank == wing, 1, -1))
    rows = ["time,robot,x,y"]
    for tick, behaviour in enumerate(np.repeat(PLAN, SECONDS / TICK)):
        ahead, behind, out = np.roll(team, -1) - team, np.roll(team, 1) - team, team - centre
        chase = ahead * np.exp(-1j * turn * np.pi / size) * 0.15 / np.sin(np.pi / size)
        velocity = {
            "circle_formation": radius * np.exp(2j * np.pi * turn * rank / size) - out,
            "cyclic_pursuit": chase + (1.5 * radius / abs(out) - 1) * out,
            "cone_formation": team[0] - wedge - team,
            "unknown": speed * np.exp(1j * (2.1 * rank + 2 * np.sin(0.7 * tick * TICK + rank))),
            "leader_follower": 2 * behind * (1 - 0.6 * radius / abs(behind)),
        }[behaviour]
        if behaviour in ("cone_formation", "leader_follower"):
            velocity[0] = 2 * radius - out[0]
        team = team + TICK * velocity * speed / np.maximum(abs(velocity), speed)
        for robot, z in enumerate(team + rng.normal(0, radius / 100, (size, 2)) @ [1, 1j]):
            rows.append(f"{tick * TICK:.1f},r{robot},{z.real:.4f},{z.imag:.4f}")
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize(
    ("size", "radius", "centre", "speed", "turn"),
    [(4, 2, 10 + 5j, 1.5, 1), (8, 1, 2 - 1j, 0.6, -1), (5, 0.1, 0j, 0.06, 1)],
    ids=["elsewhere", "clockwise", "small and slow"],
)
def test_parameters_are_measured_on_the_log(tmp_path, size, radius, centre, speed, turn):
    with KnowledgeBase() as kb:
        observed = kb.observe(write_log(tmp_path / "run.csv", size, radius, centre, speed, turn))
    for phase, behaviour in enumerate(PLAN):
        late = (phase + 0.7) * SECONDS
        assert [s.behaviour for s in observed.segments if s.start <= late < s.end] == [behaviour]
    pursuit, cone = observed.measured["cyclic_pursuit"], observed.measured["cone_formation"]
    assert pursuit["centre"] == pytest.approx([centre.real, centre.imag], abs=radius / 20)
    assert (pursuit["radius"], pursuit["rate"]) == pytest.approx((1.5 * radius, 0.3 * turn), 0.1)
    assert (cone["spacing"], cone["angle"]) == pytest.approx((0.7 * radius, 90), 0.1)
    assert "Measured for cyclic_pursuit: centre=" in str(observed)


def test_a_parameter_that_was_set_stays(tmp_path):
    log = write_log(tmp_path / "run.csv", 4, 2, 0j, 1.5)
    with KnowledgeBase() as kb:
        observed = kb.observe(log, controllers=library({"circle_formation.radius": 9}))
    assert "radius" not in observed.measured["circle_formation"]
    assert all(s.end - s.start < 3 for s in observed.segments if s.behaviour == "circle_formation")
