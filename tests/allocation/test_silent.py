import pytest

from crewlog import InputError


@pytest.fixture
def watched(kb, learn):
    return learn(
        kb,
        "reports.txt",
        *["Robot ugv2 inhibited wifi connection lost while moving"] * 18,
        *["Robot ugv2 switched from moving to returning due to battery low"] * 2,
        *["Robot ugv1 switched from moving to waiting due to wifi connection lost"] * 6,
        "Robot ugv3 moved",
    )


def test_the_tensors_are_weighted_by_their_totals(watched):
    continuing, hypotheses = watched.silent("UGV2", doing="move")
    assert continuing == pytest.approx(0.9, abs=0.06)
    assert [(h.stimulus, h.response, h.process, h.reports) for h in hypotheses[:2]] == [
        ("wifi_connection_lost", "continued", "moving", 18),
        ("battery_low", "switched", "returning", 2),
    ]
    assert sum(h.probability for h in hypotheses) == pytest.approx(1)
    assert sum(h.probability for h in hypotheses if h.process == "moving") == pytest.approx(
        continuing
    )
    assert watched.silent("ugv1", doing="moving").continuing < 0.3


def test_the_user_says_which_stimuli_explain_a_silence(watched):
    silence = watched.silent("ugv2", doing="moving", stimuli="battery low")
    assert silence.continuing < 0.2
    assert {hypothesis.stimulus for hypothesis in silence.hypotheses} == {"battery_low"}
    with pytest.raises(InputError, match="did you mean 'battery_low'"):
        watched.silent("ugv2", doing="moving", stimuli=["batery low"])


def test_a_robot_with_no_such_reports_is_judged_by_the_team(watched):
    watched.tell("speed(ugv4, 1)")
    for robot in ("ugv3", "ugv4"):
        silence = watched.silent(robot, doing="moving")
        assert silence.continuing == pytest.approx(18 / 26, abs=0.05)
        assert not any(hypothesis.seen for hypothesis in silence.hypotheses)


def test_with_no_stimuli_nothing_is_invented(rescue):
    with pytest.raises(InputError, match="silence says nothing"):
        rescue.silent("ugv1", doing="driving")


def test_a_ground_robot_is_not_thought_to_have_flown_off(rescue, learn):
    learn(rescue, "r.txt", *["Robot uav1 switched from mapping to flying due to smoke"] * 5)
    hypotheses = rescue.silent("ugv1", doing="mapping").hypotheses
    assert {h.process for h in hypotheses} == {"mapping", "driving", "grasping"}
    assert sum(h.probability for h in hypotheses) == pytest.approx(1)
